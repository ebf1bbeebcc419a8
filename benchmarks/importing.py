"""Does importing scale? Ten times the tickets should take ten times as long, in the same memory.

python benchmarks/importing.py [--tickets 50000] [--words 60] [--customers 50]
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

CUSTOMERS = 50
VOCABULARY = (
    "login export invoice webhook sync report upload token certificate timeout fails slow missing "
    "after before upgrade region admin user queue retry limit error restart setting browser since"
)


def write_tickets(path: Path, count: int, words: int, customers: int) -> None:
    chance, vocabulary = random.Random(7), VOCABULARY.split()

    def text(length: int) -> str:
        return " ".join(chance.choices(vocabulary, k=length))

    with path.open("w") as file:
        for number in range(count):
            at = (datetime(2024, 1, 1, tzinfo=UTC) + timedelta(minutes=number)).isoformat()
            ticket = {
                "id": f"T-{number}",
                "customer": f"customer-{chance.randrange(customers)}",
                "created_at": at,
                "subject": text(5),
                "messages": [
                    {"author": role, "role": role, "text": text(words // 2), "ts": at}
                    for role in ("customer", "agent")
                ],
            }
            file.write(json.dumps(ticket) + "\n")


def measure(count: int, words: int, customers: int) -> tuple[float, int]:
    """Processor seconds and peak memory of the real command, indexing included."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tickets.jsonl")
        write_tickets(path, count, words, customers)
        env = os.environ | {"CASEKEEP_DATA_DIR": f"{folder}/data", "CASEKEEP_DATABASE_URL": ""}
        command = [str(Path(sys.executable).with_name("casekeep")), "import", str(path), "--json"]
        started = time.perf_counter()
        with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE) as process:
            assert process.stdout
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        waited = time.perf_counter() - started
    if status or json.loads(output)["imported"] != count:
        sys.exit(f"The import of {count:,} tickets failed.")
    seconds = usage.ru_utime + usage.ru_stime
    megabytes = usage.ru_maxrss // (1024**2 if sys.platform == "darwin" else 1024)
    print(
        f"{count:>7,} tickets  {seconds:7.1f} s ({waited:.0f} s on the clock)  {megabytes:5,} MB",
        flush=True,
    )
    return seconds, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tickets", type=int, default=50_000, help="in the larger run")
    parser.add_argument("--words", type=int, default=60, help="in each ticket")
    parser.add_argument("--customers", type=int, default=CUSTOMERS, help="in both runs")
    arguments = parser.parse_args()
    small = measure(arguments.tickets // 10, arguments.words, arguments.customers)
    large = measure(arguments.tickets, arguments.words, arguments.customers)
    slower, larger = large[0] / small[0], large[1] / small[1]
    print(f"10 times the tickets: {slower:.1f} times the time, {larger:.2f} times the memory")


if __name__ == "__main__":
    main()
