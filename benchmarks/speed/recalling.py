"""Whole recall: against its floor, as the store grows, and as the customer does."""

from pathlib import Path
from random import Random

from benchmarks.speed import history
from benchmarks.speed.figures import Row, compared, in_turn, ms, timed
from memory import MemoryManager, Message, Role
from memory.search.corpus import widened

TICKETS = 50
_QUESTIONS, _LIVE_QUESTIONS = 200, 60


async def measure(
    folder: Path, vectors: history.QuickVectors, neighbours: int, most_tickets: int
) -> list[Row]:
    """The larger store holds ten times as many customers as the smaller."""
    async with (
        MemoryManager.open(folder / "small") as small,
        MemoryManager.open(folder / "large") as large,
        MemoryManager.open(folder / "lopsided") as lopsided,
    ):
        for memory, customers in ((small, neighbours), (large, 10 * neighbours)):
            for number in range(customers):
                await vectors.fill(memory, f"customer-{number}", TICKETS)
                await memory.for_customer(f"customer-{number}").recall("Fill the cache.")
        await vectors.fill(lopsided, "customer-0", most_tickets)

        matrix = widened((await history.ticket_corpus(small, "customer-0")).matrix)

        async def floor(text: str) -> None:
            matrix @ (await vectors.model.embed_afresh([text]))[0]

        def recall_from(memory: MemoryManager):
            async def recall(text: str) -> None:
                found = await memory.for_customer("customer-0").recall(text)
                assert found.tickets, "recall found nothing"

            return recall

        random = Random(0)
        stores = {"small": small, "large": large, "lopsided": lopsided}
        calls = {"floor": floor} | {name: recall_from(each) for name, each in stores.items()}
        first = await timed(calls["lopsided"](history.question(random)))
        seconds = await in_turn(history.with_new_questions(calls, random), range(_QUESTIONS))
        for number in range(_LIVE_QUESTIONS):
            seconds.setdefault("floor, live", []).append(
                await timed(floor(history.question(random)))
            )
            for name in ("small", "lopsided"):
                text = history.question(random)
                await _store(stores[name], f"new-{number}", text)
                seconds.setdefault(f"{name}, live", []).append(await timed(calls[name](text)))

    def row(measure: str, slow: str, fast: str, most: float) -> Row:
        return compared(measure, seconds[slow], seconds[fast], most)

    return [
        row(f"Recall at {TICKETS} tickets, against its floor", "small", "floor", 3),
        row("The same, just after a new ticket is stored", "small, live", "floor, live", 2.5),
        row(
            f"Recall among {10 * neighbours} customers, against {neighbours}", "large", "small", 1.3
        ),
        row(f"Recall at {most_tickets:,} tickets, against {TICKETS}", "lopsided", "small", 5),
        row("The same, each just after a new ticket is stored", "lopsided, live", "small, live", 5),
        Row(f"Recall at {most_tickets:,} tickets, its first load into memory", ms([first])),
    ]


async def _store(memory: MemoryManager, ticket_id: str, text: str) -> None:
    """As the bot does before it answers, so that recall has a change to take in."""
    tickets, now = memory.for_customer("customer-0").tickets, memory.clock()
    await tickets.open(ticket_id, subject="", created_at=now)
    await tickets.add(ticket_id, Message("m0", "customer", Role.CUSTOMER, text, now))
