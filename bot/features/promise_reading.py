"""Reads what engineers wrote for the promises that it makes and keeps."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import structlog
from pydantic import BaseModel
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.agent.models import Models
from bot.agent.proof import proof_of
from bot.conversation.cases import Cases
from bot.conversation.events import EngineerWrote
from bot.conversation.thread import Thread
from bot.jobs.job import Later, TicketJob
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.cards import Cards
from memory import (
    CustomerMemory,
    ErasedError,
    InvalidInputError,
    Message,
    NotFoundError,
    Role,
    StaleError,
    Ticket,
)
from memory.records import ticket_text
from memory.records.grounding import is_quote
from memory.text import one_line
from memory.tickets.proposals import Extractor
from prompts.promises import promise_input, promise_instructions

# It outlasts the pauses of one exchange, and a ticket that resolves meanwhile needs no reading.
QUIET_AFTER = timedelta(minutes=20)
LONGEST_WAIT = timedelta(hours=1)  # below `promises.LEAST_AGE`, so that no reminder is late
MOST_EARLIER = 4  # messages that the model reads with a new one
MOST_KNOWN = 20  # open promises that it reads
LONGEST_MESSAGE = 6000

log = structlog.get_logger()


class ReadPromises(TicketJob):
    """One waits for each ticket, and reads this message and all that engineers wrote after it."""

    kind = "ReadPromises"
    uses_model = True
    singleton = True

    message_id: str


class MadePromise(BaseModel):
    quote: str
    text: str
    due: date | None


class FulfilledPromise(BaseModel):
    quote: str
    promise_id: str


class PromiseReading(BaseModel):
    made: list[MadePromise]
    kept: list[FulfilledPromise]


@dataclass(frozen=True, slots=True)
class PromiseReader:
    queue: Queue
    cases: Cases
    cards: Cards
    models: Models

    @feature.effect(EngineerWrote)
    async def read_later(self, conn: AsyncConnection, thread: Thread, wrote: EngineerWrote) -> None:
        job = ReadPromises(ticket_key=thread.ticket_key, message_id=wrote.message_id)
        delay = QUIET_AFTER.total_seconds()
        await self.queue.put(conn, job, delay=delay, customer_key=thread.customer_key)

    @feature.job(ReadPromises)
    async def read(self, job: ReadPromises, lease: Lease) -> None:
        """The summary model reads the messages, once the thread is quiet. Nothing is posted."""
        if (extractor := await self.models.extractor_within_limit(job.ticket_key)) is None:
            return
        case, now = await self.cases.get(job.ticket_key), self.queue.clock()
        first_seen = lease.progress.setdefault("first_seen", now.timestamp())
        wait = (case.thread.active_at + QUIET_AFTER - now).total_seconds()
        if wait > 0 and now.timestamp() - first_seen < LONGEST_WAIT.total_seconds():
            raise Later(wait)
        await lease.admit_another()
        if case.thread.resolved or not case.thread.belongs_in(case.channel):
            return  # the summary of a resolved ticket has its promises
        memory = case.for_thread
        ticket = await memory.tickets.get(case.thread.ticket_id)
        said = ticket_text.public(ticket.messages)
        # If that message has been deleted, nothing says where to start, so all are read.
        since = first.at if (first := ticket.message(job.message_id)) else ticket.created_at
        unread, named, still_open = [], set(), await memory.promises.list()
        for message in (each for each in said if each.role is Role.AGENT and each.at >= since):
            # A turn names the promises that its draft makes, but not those that it keeps.
            may_keep_one = any(each.message_id != message.id for each in still_open)
            if await _add_named_promises(memory, ticket, message):
                named.add(message.id)
            if message.id not in named or may_keep_one:
                unread.append(message)
        if unread:
            await _read_with_model(extractor, memory, ticket, unread, named)
        await self.cards.follow_memory()


async def _add_named_promises(memory: CustomerMemory, ticket: Ticket, message: Message) -> bool:
    """False unless it is a draft that was sent as written, and all that its turn named is kept."""
    named, added = (await proof_of(memory, ticket.id, message.id)).promises, 0
    for each in named or ():
        with _skipping_if_refused():
            await memory.promises.add(
                each.text,
                due=each.due,
                ticket_id=ticket.id,
                message_id=message.id,
                quote=ticket_text.own_words(message.text),
            )
            added += 1
    return named is not None and added == len(named)


async def _read_with_model(
    extractor: Extractor,
    memory: CustomerMemory,
    ticket: Ticket,
    unread: Sequence[Message],
    named: set[str],
) -> None:
    """`named` has the ids of the messages whose own promises are all recorded already."""
    said = ticket_text.public(ticket.messages)
    known = await memory.promises.list(done=True)
    newest = sorted((each for each in known if not each.done_at), key=lambda each: each.made_at)
    text = promise_input(
        [
            (each.role, each.at, each.text[:LONGEST_MESSAGE], True)
            if each in unread
            else (each.role, each.at, one_line(each.text, 400), False)
            for each in said[max(said.index(unread[0]) - MOST_EARLIER, 0) :]
        ],
        promises=[f"{each.id}: {each.sentence}" for each in newest[-MOST_KNOWN:]],
    )
    reading = await extractor.extract(promise_instructions(), text, PromiseReading)

    def evidence(quote: str) -> dict[str, Any]:
        holder = next((e for e in unread if is_quote(quote, e.text)), unread[-1])
        return {"ticket_id": ticket.id, "message_id": holder.id, "quote": quote}

    # A summary or an earlier reading may have recorded a promise in other words.
    recorded = {(each.message_id, each.due) for each in known if each.ticket_id == ticket.id}
    for made in reading.made:
        found = evidence(made.quote)
        if found["message_id"] not in named and (found["message_id"], made.due) not in recorded:
            with _skipping_if_refused():
                await memory.promises.add(made.text, due=made.due, **found)
    for kept in reading.kept:
        with _skipping_if_refused():
            await memory.promises.done(kept.promise_id, **evidence(kept.quote))


@contextmanager
def _skipping_if_refused() -> Iterator[None]:
    """Memory checks each quote against the message. What it refuses is dropped."""
    try:
        yield
    except StaleError:
        raise
    except (InvalidInputError, NotFoundError, ErasedError) as error:
        log.info("promise_refused", cause=type(error).__name__)
