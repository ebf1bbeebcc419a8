"""What a measurement returns, and how calls are timed."""

import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

T = TypeVar("T")


@dataclass(frozen=True)
class Row:
    measure: str
    result: str
    target: str = ""
    met: bool | None = None  # None where there is no target


def percentile(values: Sequence[float], share: float = 50) -> float:
    return float(np.percentile(values, share))


def ms(seconds: Sequence[float], share: float = 50) -> str:
    value = percentile(seconds, share) * 1000
    return f"{value:,.{1 if value < 100 else 0}f} ms"


def ratio(slow: Sequence[float], fast: Sequence[float]) -> float:
    return percentile(slow) / percentile(fast)


def compared(measure: str, slow: Sequence[float], fast: Sequence[float], most: float) -> Row:
    times = ratio(slow, fast)
    result = f"p50 {ms(slow)} against {ms(fast)}: {times:.2f}x"
    return Row(measure, result, f"at most {most}x", times <= most)


async def timed(call: Awaitable[object]) -> float:
    """In processor time, over all threads, so that other work on the machine counts for less."""
    started = time.process_time()
    await call
    return time.process_time() - started


async def in_turn(
    calls: Mapping[str, Callable[[T], Awaitable[object]]], inputs: Sequence[T]
) -> dict[str, list[float]]:
    """The calls take turns, so that a busy moment falls on all alike. Each is warmed up first."""
    for call in calls.values():
        await call(inputs[0])
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    for number, each in enumerate(inputs):
        for name in list(calls)[:: -1 if number % 2 else 1]:
            seconds[name].append(await timed(calls[name](each)))
    return seconds
