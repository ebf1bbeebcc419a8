"""Restarts the bot in a large workspace whose Slack enforces its rate tiers, in real time.

    python -m benchmarks.catching_up [--channels 1000] [--threads 2000] [--seconds 150]

It stops after `--seconds`, long before every room is read, and fails if a target is missed.
"""

import argparse
import asyncio
import json
import logging
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from random import Random

from bot import logs
from bot.conversation import threads
from bot.conversation.thread import Thread
from bot.sandbox.slack.records import SlackChannel, SlackMessage
from bot.slack.ids import moment, ticket_id
from bot.store.channels import Channels
from bot.store.mode import Mode
from bot.store.tables import PostKind
from memory import Message, Role
from tests.support.world import SSO, World

RECENTLY_ACTIVE = 50  # channels, with a ticket from the last day; the others' are two days old
MISSED = 10  # requests in those: half at the top level, and half in an open thread
LIVE_EVERY = 10  # seconds
MOST_REFUSED, FOUND_WITHIN = 0.01, 120


async def open_thread(world: World, channel: SlackChannel) -> SlackMessage:
    """Stores a question and its answer directly, since the bot would take minutes over them."""
    slack, memory, now = world.slack, world.memory, world.clock()
    root = await slack.post(world.dana, channel, SSO)
    answer = SlackMessage(channel, slack.bot, slack.new_ts(), "Try", root.ts)
    slack.timeline.add(answer)
    room = await Channels(memory.database).find(channel.id)
    customer = await memory.add_customer(channel.name)
    async with (theirs := memory.for_customer(customer)).transaction() as tx:
        ticket = await theirs.tickets.open(
            ticket_id(channel.id, root.ts),
            subject=SSO,
            created_at=now,
            audience=room.audience,
            messages=[Message(root.ts, world.dana.id, Role.CUSTOMER, SSO, moment(root.ts))],
            tx=tx,
        )
        conn, thread = (
            tx.connection,
            Thread.begin(ticket, customer, room, root.user.id, root.ts, now),
        )
        await threads.add(conn, thread)
        await threads.add_post(conn, ticket.key, room.key, root.ts, PostKind.TOP, root.ts)
        await threads.add_post(conn, ticket.key, room.key, answer.ts, PostKind.REPLY)
    return root


async def fill(world: World, channels: int, open_threads: int) -> list[SlackMessage]:
    """Returns one open thread in each recently active channel, the least recent first."""
    store = Channels(world.memory.database)
    rooms = [world.slack.add_channel(f"ext-{n}", connect=True) for n in range(channels)]
    for each in rooms:
        linked = await store.link(each.id, each.name, Mode.AUTO, world.clock())
        await store.change(linked, shared=True, checked_at=world.clock())
    Random(1).shuffle(rooms)  # so that neither ids nor Slack's listing give the order away
    for number in range(open_threads - RECENTLY_ACTIVE):
        await open_thread(world, rooms[number % channels])
    world.clock.advance(days=2)
    return [await open_thread(world, each) for each in rooms[:RECENTLY_ACTIVE]]


async def seconds_to_answer(world: World, post: SlackMessage, began: float, within: float) -> float:
    def is_answered() -> bool:
        return any(each.ts > post.ts for each in world.slack.answers(post))

    try:
        await world.slack.until(is_answered, within=within)
    except TimeoutError:
        return float("inf")
    return round(time.monotonic() - began, 1)


async def measure(world: World, options: argparse.Namespace) -> dict[str, object]:
    slack = world.slack
    slack.events.drop()
    recent = await fill(world, options.channels, options.threads)
    await world.stop()
    world.clock.advance(hours=1)
    missed = [
        await slack.post(world.dana, root if number % 2 else root.channel, "Exports fail too, why?")
        for number, root in enumerate(recent[:: RECENTLY_ACTIVE // MISSED])
    ]
    await slack.events.resume()
    world.harness.enforce_tiers()
    slack.calls.clear()

    began, live = time.monotonic(), []
    await world.start()
    found = asyncio.gather(*(seconds_to_answer(world, m, began, options.seconds) for m in missed))
    while (asked_at := time.monotonic()) - began < options.seconds:
        question = await slack.post(world.gus, world.globex, SSO)
        live.append(await seconds_to_answer(world, question, asked_at, LIVE_EVERY))
        await asyncio.sleep(asked_at + LIVE_EVERY - time.monotonic())
    return {
        "calls": len(slack.calls),
        "refused": sum(each.error == "ratelimited" for each in slack.calls),
        "by_method": dict(Counter(each.method for each in slack.calls).most_common()),
        "seconds_to_answer_live": sorted(live),
        "seconds_to_answer_missed": sorted(await found),
    }


async def main(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory(prefix="casekeep-") as folder:
        async with World.open(Path(folder) / "data") as world:
            report = await measure(world, options)
    print(json.dumps(report))
    if (
        report["refused"] >= MOST_REFUSED * report["calls"]
        or max(report["seconds_to_answer_live"]) > LIVE_EVERY
        or max(report["seconds_to_answer_missed"]) > FOUND_WITHIN
    ):
        sys.exit("A target was missed.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    for name, default in {"channels": 1000, "threads": 2000, "seconds": 150}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    logs.configure(logging.ERROR)
    asyncio.run(main(parser.parse_args()))
