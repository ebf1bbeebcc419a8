"""Building a member of staff's Home in a busy workspace, and what known issues add to a recall."""

from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from random import Random

from sqlalchemy import insert, select, update

from benchmarks.speed import history
from benchmarks.speed.figures import Row, compared, in_turn
from bot.conversation import threads
from bot.conversation.thread import State, Thread
from bot.features.home import Home
from bot.runtime.listings import HomePlace
from bot.sandbox.harness import Harness
from bot.slack.blocks import Content
from bot.slack.people import Person
from bot.store import tables
from bot.store.channels import Channels
from memory import IssueKind, MemoryManager, utc_now
from memory.recall.shelves import OwnShelf
from memory.search.documents import TEAM
from memory.search.index import sync_index
from memory.sql import tickets

_TICKETS_EACH = 100
_ONE_WAITS_IN = 40
_ROUNDS = 100
_TICKETS_AN_ISSUE = 5
_STAFF = [f"U000000{number}" for number in range(5)]


async def measure(folder: Path, vectors: history.QuickVectors, customers: int) -> list[Row]:
    """There are as many open issues as customers, and a second store has none.

    Home reads no vectors, so only the customer who is recalled is indexed. The second store needs
    no other, since a recall costs the same among any number of customers.
    """
    random, today = Random(0), utc_now().date()
    async with (
        Harness.open(folder / "busy", {}) as harness,
        MemoryManager.open(folder / "no-issues") as no_issues,
    ):
        await harness.start()
        await harness.bot.worker.drain(0)  # no routine may run beside the timing
        memory = harness.memory
        for each in (memory, no_issues):
            await vectors.fill(each, "customer-0", _TICKETS_EACH)
        for name in (f"customer-{number}" for number in range(1, customers)):
            theirs = memory.for_customer(name)
            await theirs.tickets.store(history.tickets(name, _TICKETS_EACH))
            await theirs.promises.add("Send the report", due=today, owner=random.choice(_STAFF))
        waiting = await _add_threads(memory, random)
        await _add_issues(memory, vectors, random, customers)

        viewer = Person(_STAFF[0], "Sam", member=True, staff=True)
        home = partial(harness.bot.parts[Home].render, viewer, HomePlace(), Content(""))
        shown = str(await home())
        assert "Overdue" in shown and "I learned this" in shown and "Send the report" in shown
        assert f"*Known issues* ({customers})" in shown
        recall, bare = (each.for_customer("customer-0").recall for each in (memory, no_issues))
        assert (await recall((await memory.issues.list())[0].wording)).issues
        calls = history.with_new_questions({"recall": recall, "bare": bare}, random)
        calls["home"] = lambda _: home()
        seconds = await in_turn(calls, range(_ROUNDS))
    size = f"{customers} customers, {waiting} waiting tickets and {customers} open issues"
    return [
        compared(f"Home at {size}, against one recall", seconds["home"], seconds["recall"], 3),
        compared(
            "That recall, against one with no issues", seconds["recall"], seconds["bare"], 1.2
        ),
    ]


async def _add_issues(
    memory: MemoryManager, vectors: history.QuickVectors, random: Random, count: int
) -> None:
    """Each is worded like the questions, so that a recall has to rank them and show the best."""
    async with memory.database.read() as conn:
        keys = list(await conn.scalars(select(tickets.c.key)))
    for _ in range(count):
        title = history.problem(random)
        wording = f"{title}. {history.advice(random)}"
        issue = await memory.issues.add(IssueKind.BUG, title, wording=wording)
        await memory.issues.link(issue.key, random.sample(keys, _TICKETS_AN_ISSUE))
    team = OwnShelf(memory._services, TEAM)
    await sync_index(team.services.index, team, vectors.model)


async def _add_threads(memory: MemoryManager, random: Random) -> int:
    """Gives every ticket a thread, and returns how many wait. As many fixes wait for a review."""
    now = memory.clock()
    channel = await Channels(memory.database).ensure("C0000001", now)
    async with memory.database.write() as conn:
        stored = await conn.execute(select(*tickets.c["key", "id", "customer_key"]))
        begun = [
            Thread(*row, channel.key, channel.audience, "U1", f"{n}.0", f"{n}.0", f"{n}.0", now)
            for n, row in enumerate(stored)
        ]
        made = [replace(each, state=State.RESOLVED) for each in begun]
        made[::_ONE_WAITS_IN] = waiting = [
            replace(
                each,
                state=State.WITH_STAFF,
                needs_person=True,
                waiting_since=now - timedelta(minutes=random.uniform(1, 300)),
                owner=random.choice([None, None, None, *_STAFF]),
            )
            for each in begun[::_ONE_WAITS_IN]
        ]
        await conn.execute(insert(tables.threads), [threads._values(each) for each in made])
        learned = tickets.c.key.in_([each.ticket_key for each in made[1::_ONE_WAITS_IN]])
        await conn.execute(update(tickets).where(learned).values(unreviewed_since=now))
    return len(waiting)
