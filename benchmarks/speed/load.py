"""The bot under steady traffic: whether it keeps up, and what that takes."""

import asyncio
import gc
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed.bot_process import BotProcess, Sample
from benchmarks.speed.figures import Row, ms, percentile
from benchmarks.speed.traffic import Traffic

ACK_SECONDS = 3
MOST_MEGABYTES = 750
_LAST_ANSWERS_SECONDS = 30
_SAMPLES = 150
_SPANS = 5


@dataclass(frozen=True)
class LoadRun:
    traffic: Traffic
    samples: list[Sample]
    seconds: float

    @property
    def backlog(self) -> list[float]:
        """The median of each fifth of the run."""
        return [percentile([each.backlog for each in span]) for span in self._spans()]

    @property
    def megabytes(self) -> list[float]:
        """The peak of each fifth of the run."""
        return [max(each.megabytes for each in span) for span in self._spans()]

    @property
    def cores(self) -> float:
        first, *_, last = self.samples
        return (last.processor_seconds - first.processor_seconds) / self.seconds

    @property
    def kept_up(self) -> bool:
        _, unanswered = self.traffic.reply_times()
        lost = unanswered or self.samples[-1].failed_jobs or self.traffic.slack.link.missed_acks
        return not lost and self.backlog[-1] <= 1.25 * self.backlog[1] + 5

    def _spans(self) -> list[list[Sample]]:
        size = (len(self.samples) - 1) // _SPANS
        return [self.samples[1 + size * n : 1 + size * (n + 1)] for n in range(_SPANS)]


async def measure(folder: Path, seconds: float, rates: Sequence[float]) -> list[Row]:
    runs = [await run(folder / str(number), seconds, rate) for number, rate in enumerate(rates)]
    return [row for each in runs for row in _rows(each)]


async def run(folder: Path, seconds: float, rate: float) -> LoadRun:
    folder.mkdir()
    async with BotProcess.connect(folder) as bot:
        await bot.ready()
        gc.collect()
        gc.freeze()  # a pause in this process would be counted against the bot
        async with asyncio.TaskGroup() as group:
            group.create_task(bot.traffic.play(seconds, rate))
            samples = await _watch(bot, seconds)
        await bot.traffic.finish(_LAST_ANSWERS_SECONDS)
    return LoadRun(bot.traffic, samples, seconds)


def series(values: list[float]) -> str:
    return ", ".join(f"{value:,.0f}" for value in values)


async def _watch(bot: BotProcess, seconds: float) -> list[Sample]:
    count = min(_SAMPLES, max(_SPANS, int(seconds) // _SPANS * _SPANS))
    started, samples = time.monotonic(), []
    for number in range(count + 1):
        await asyncio.sleep(started + seconds * number / count - time.monotonic())
        samples.append(await bot.sample())
    return samples


def _rows(run: LoadRun) -> list[Row]:
    traffic, seconds, memory = run.traffic, run.seconds, run.megabytes
    link, sent, events = traffic.slack.link, traffic.sent, len(traffic.slack.events.deliveries)
    shares, unanswered = traffic.reply_times()
    shares = [each - traffic.model_seconds for each in shares]
    reply = f"p50 {ms(shares)}, p99 {ms(shares, 99)}" if shares else "unknown"
    cost = f", {1000 * run.cores * seconds / sent.total():.0f} ms a message"
    every = f"each {seconds / _SPANS:.0f} s"
    return [
        Row(
            f"Load: {sent.total() / seconds:.1f} messages a second for {seconds:.0f} s",
            ", ".join(f"{count:,} {kind}" for kind, count in sent.items())
            + f"; {events / seconds:.0f} events a second with Slack's echoes of our own posts",
        ),
        Row(
            "Load: acks",
            f"{link.missed_acks} missed; p50 {ms(link.ack_latencies)}, "
            f"p99 {ms(link.ack_latencies, 99)}, slowest {ms(link.ack_latencies, 100)}",
            f"all inside {ACK_SECONDS} s",
            not link.missed_acks,
        ),
        Row(
            f"Load: jobs running or due, median of {every}",
            f"{series(run.backlog)}; {unanswered} questions unanswered, "
            f"{run.samples[-1].failed_jobs:.0f} jobs failed",
            "not growing",
            run.kept_up,
        ),
        Row(
            f"Load: resident memory, peak of {every}",
            f"{series(memory)} MB",
            f"flat, under {MOST_MEGABYTES} MB",
            max(memory) < MOST_MEGABYTES and memory[-1] <= 1.1 * memory[1],
        ),
        Row("Load: our share of the reply time", f"{reply}, over the {len(shares):,} answered"),
        Row("Load: the bot's processor time", f"{run.cores:.2f} cores{'' if unanswered else cost}"),
    ]
