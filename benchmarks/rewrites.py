"""Checks that stating a fact costs no more when its key has a long history.

python -m benchmarks.rewrites
"""

import asyncio
import tempfile
import time
from statistics import median

from memory import MemoryManager

REWRITES = 600


async def seconds(memory: MemoryManager, customer: str, number: int) -> float:
    start = time.perf_counter()
    await memory.for_customer(customer).facts.remember("version", f"{number}.0")
    return time.perf_counter() - start


async def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        async with MemoryManager.open(folder) as memory:
            for customer, count in (("short", 30), ("long", REWRITES)):
                for number in range(count):
                    await seconds(memory, customer, number)
            # They take turns, so that both meet the same load on the machine.
            ratios = [
                await seconds(memory, "long", number) / await seconds(memory, "short", number)
                for number in range(REWRITES, REWRITES + 30)
            ]
    print(f"After {REWRITES} rewrites, one more takes {median(ratios):.2f}x the time after 30.")


if __name__ == "__main__":
    asyncio.run(main())
