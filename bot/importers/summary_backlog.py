"""Has the model learn from imported tickets, and says beforehand what that would cost."""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime

from bot.agent.prices import cost
from bot.domain.job import JobError
from bot.importers.tally import Tally
from memory import ErasedError, Ticket
from memory.admin import ticket_text
from memory.learning.extractor import Extractor
from memory.manager import MemoryManager
from memory.text import estimate_tokens

_PROMPT_TOKENS = 1_500  # the instructions and the schema
_REPLY_TOKENS = 500
_AT_ONCE = 4
_ATTEMPTS = 3
_FAILURES_IN_A_ROW = 5  # by then the fault is the key's or the service's, and not a ticket's


@dataclass(slots=True)
class SummaryBacklog:
    """The tickets that no model has read yet."""

    keeps_ids: bool
    ids: dict[str, list[tuple[datetime, str]]] = field(default_factory=dict)  # by customer
    count: int = 0
    tokens: int = 0

    def add(self, customer_id: str, ticket: Ticket, unchanged: Ticket | None) -> None:
        if not ((unchanged or ticket).is_unread and ticket_text.is_significant(ticket)):
            return
        self.count += 1
        self.tokens += _PROMPT_TOKENS + sum(
            estimate_tokens(m.text) for m in ticket_text.public(ticket.messages)
        )
        if self.keeps_ids:
            self.ids.setdefault(customer_id, []).append((ticket.created_at, ticket.id))

    def dollars(self, model: str) -> float | None:
        return cost(model, self.tokens, self.count * _REPLY_TOKENS)


async def summarize(
    memory: MemoryManager,
    backlog: SummaryBacklog,
    extractor: Extractor,
    tally: Tally,
    progress: Callable[[], None],
) -> None:
    """Summarizes the backlog. Each summary is stored at once, so a later run skips it.

    A customer's tickets are read one at a time, oldest first, so that the model sees the keys of
    the facts so far and reuses them. Several customers are read at once.
    """
    in_a_row = 0

    async def work(waiting: Iterator[tuple[str, str]]) -> None:
        nonlocal in_a_row
        while in_a_row < _FAILURES_IN_A_ROW and (ids := next(waiting, None)):
            try:
                learned = await _learn(memory, *ids, extractor)
            except JobError as error:
                in_a_row += 1
                tally.summaries_failed += 1
                tally.add_note(
                    f"Summarizing failed ({error.cause}). The tickets are searchable meanwhile. "
                    "See `casekeep doctor`, then import again to do only what is left."
                )
            else:
                in_a_row = 0
                tally.summarized += learned
            progress()

    customers = iter(backlog.ids.items())
    await asyncio.gather(*(work(_in_date_order(customers)) for _ in range(_AT_ONCE)))


def _in_date_order(
    customers: Iterator[tuple[str, list[tuple[datetime, str]]]],
) -> Iterator[tuple[str, str]]:
    for customer, tickets in customers:
        yield from ((customer, id) for _, id in sorted(tickets))


async def _learn(memory: MemoryManager, customer: str, ticket: str, extractor: Extractor) -> bool:
    attempt = 1
    while True:
        try:
            tickets = memory.for_customer(customer).tickets
            return await tickets.learn(ticket, extractor, even_if_open=True)
        except ErasedError:
            return False
        except JobError as error:
            if error.permanent or attempt == _ATTEMPTS:
                raise
            await asyncio.sleep(error.wait or attempt)
            attempt += 1
