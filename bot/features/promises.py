"""Promises: read from engineers' messages, listed, and recalled to their owners when due."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

import structlog
from pydantic import BaseModel
from sqlalchemy import ColumnElement, exists
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.agent.models import Models
from bot.agent.proof import proof_of
from bot.conversation import hooks
from bot.conversation.cases import Cases
from bot.conversation.events import EngineerWrote
from bot.conversation.service_levels import ServiceLevels
from bot.conversation.thread import Thread
from bot.jobs.job import Later, Routine, TicketJob
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.cards import Card, Cards
from bot.runtime.customers import CustomerLookup
from bot.runtime.listings import HomePlace, Listing
from bot.runtime.requests import Caller
from bot.slack.blocks import Content, actions, bullets, button, context, excerpt, mention, section
from bot.slack.ids import is_user_id
from bot.slack.markup import link
from bot.slack.people import People, Person
from bot.store.markers import first_time
from bot.store.tables import threads
from memory import (
    CustomerMemory,
    ErasedError,
    InvalidInputError,
    MemoryManager,
    Message,
    NotFoundError,
    Promise,
    Role,
    StaleError,
    Ticket,
)
from memory.records import ticket_text
from memory.records.grounding import is_quote
from memory.sql import promises as promise_rows
from memory.text import counted, day, one_line
from memory.tickets.proposals import Extractor
from prompts.promises import promise_input, promise_instructions

CARD = "promise"  # its subject is a promise's id, and its detail holds those of any others
# It outlasts the pauses of one exchange, and a ticket that resolves meanwhile needs no reading.
QUIET_AFTER = timedelta(minutes=20)
LONGEST_WAIT = timedelta(hours=1)  # for a thread to be quiet; below `LEAST_AGE`, so none is late
MOST_EARLIER = 4  # messages that the model reads with a new one
MOST_PROMISES = 20
MOST_ON_A_CARD = 15
LONGEST_MESSAGE = 6000
MOST_OVERDUE = timedelta(days=5)  # it must stay below the store's `REMEMBERED_FOR`
LEAST_AGE = timedelta(hours=2)  # so that "I'll do it today" brings no reminder at once

log = structlog.get_logger()


class ReadPromises(TicketJob):
    """One waits for each ticket, and reads this message and all that engineers wrote after it."""

    kind = "ReadPromises"
    uses_model = True
    singleton = True

    message_id: str


class RemindOfPromises(Routine):
    kind = "RemindOfPromises"
    every = timedelta(seconds=30)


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
class Promises:
    memory: MemoryManager
    queue: Queue
    cases: Cases
    cards: Cards
    models: Models
    people: People
    lookup: CustomerLookup
    levels: ServiceLevels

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
        unread, still_open = [], await memory.promises.list()
        for message in (each for each in said if each.role is Role.AGENT and each.at >= since):
            # A turn names the promises that its draft makes, but not those that it keeps.
            may_keep_one = any(each.message_id != message.id for each in still_open)
            if not await _add_named_promises(memory, ticket, message) or may_keep_one:
                unread.append(message)
        if unread:
            await _read_with_model(extractor, memory, ticket, unread)
        await self.cards.follow_memory()

    @hooks.still_owed
    async def has_open_promise(self) -> ColumnElement[bool]:
        is_open = promise_rows.c.ours & promise_rows.c.done_at.is_(None)
        return exists().where(promise_rows.c.ticket_key == threads.c.ticket_key, is_open)

    @feature.job(RemindOfPromises)
    async def remind(self, job: RemindOfPromises, lease: Lease) -> None:
        """Each owner gets one card for the promises that fall due, when their own day begins."""
        now = self.queue.clock()
        tomorrow = now.date() + timedelta(days=1)  # it has begun in Sydney
        by_owner: defaultdict[str | None, list[Promise]] = defaultdict(list)
        for promise in await self.memory.promises.list(
            ours=True, due_by=tomorrow, since=now.date() - MOST_OVERDUE, private=True
        ):
            if now - promise.made_at >= LEAST_AGE:
                by_owner[_owner(promise)].append(promise)
        for owner, promises in by_owner.items():
            today = await self._working_day(owner, now)
            if due := [each.id for each in promises if today and each.due and each.due <= today]:
                async with lease.holding() as conn:
                    if new := [id for id in due if await first_time(conn, f"promise:{id}", now)]:
                        await self.cards.add(
                            conn, Card(CARD, new[0], None, " ".join(new[1:]), owner)
                        )

    async def _working_day(self, owner: str | None, now: datetime) -> date | None:
        """The date where whoever is responsible is at work, or None while nobody is."""
        zones = await self.people.zones_of_responsible(owner)
        at_work = (
            zone or self.levels.timezone for zone in zones if self.levels.is_daytime(now, zone)
        )
        return max((now.astimezone(zone).date() for zone in at_work), default=None)

    @feature.card(CARD)
    async def reminder(self, card: Card) -> Content | None:
        ids = {card.subject, *card.detail.split()}
        due = [each for each in await self.memory.promises.list(private=True) if each.id in ids]
        if not due:
            with suppress(NotFoundError):
                await self.memory.promises.get(card.subject, private=True)
                return Content.of("A promise was due, and it is done.") if card.places else None
            return None
        call = map(mention, await self.people.responsible(_owner(due[0])))
        lead = "A promise is due." if len(due) == 1 else f"{len(due)} promises are due."
        content = Content.of(" ".join([*call, lead])) + Content.join(
            map(self._row, due[:MOST_ON_A_CARD])
        )
        if len(due) > MOST_ON_A_CARD:
            content += [context("The rest appear here as these are done.")]
        return content.showing(*ids)

    @feature.command(
        "memory promises",
        "`{memory} promises [customer]` lists what is promised; `promises done <id>` closes one.",
        staff=True,
        bare=True,
    )
    async def show(self, caller: Caller, text: str) -> None:
        verb, _, promise_id = text.partition(" ")
        if verb.lower() == "done":
            await self.done(caller, promise_id.strip("` "))
            return
        named, _ = await self.lookup.split_name(caller, text)
        if text and not named:
            raise NotFoundError("I know no such customer. Give a customer, or `done` and an id.")
        today = self.memory.clock().date()
        promises = [
            each
            for each in await self.memory.promises.list(private=True)
            if named in (None, each.customer)
        ]
        # Nearest to today first, since an import brings promises that are years overdue.
        promises.sort(key=lambda each: abs((each.due or each.made_at.date()) - today))
        listing = Content.of(
            f"Open promises: {len(promises)}" if promises else "No promise is open."
        )
        listing += Content.join(map(self._row, promises[:MOST_PROMISES]))
        if (rest := len(promises) - MOST_PROMISES) > 0:
            listing += [context(f"…and {rest} more. Name a customer to see theirs.")]
        await caller.tell(listing + _offer_to_close(len(await self.memory.promises.old_imported())))

    @feature.button("keep_promise", staff=True)
    async def done(self, caller: Caller, promise_id: str) -> None:
        promise = await self.memory.promises.done(promise_id, private=True)
        await caller.tell(Content.of(f"Done: {excerpt(promise.text, 500)}").showing(promise.id))

    @hooks.home_parts
    async def on_home(self, person: Person, place: HomePlace) -> list[Listing | Content]:
        old = {each.id for each in await self.memory.promises.old_imported()}
        promises = [
            e for e in await self.memory.promises.list(ours=True, private=True) if e.id not in old
        ]
        promises.sort(key=lambda each: each.owner != person.id)
        listing = Listing("promises", "Promises due", promises, self._row, preview_length=5)
        return [listing, _offer_to_close(len(old))]

    @feature.button("review_old_promises", staff=True)
    async def review_old(self, caller: Caller, _: str) -> None:
        old = await self.memory.promises.old_imported()
        lines = [
            f"*{excerpt(e.customer, 50)}*, {day(e.made_at)}: {excerpt(e.text, 150)}" for e in old
        ]
        close = button(f"Close all {len(old)}", "close_old_promises", str(len(old)), "primary")
        await caller.tell(
            Content("Old promises", [*bullets("Old promises", lines), actions(close)])
        )

    @feature.button("close_old_promises", staff=True)
    async def close_old(self, caller: Caller, count: str) -> None:
        if len(old := await self.memory.promises.old_imported()) != int(count):
            raise InvalidInputError(
                "That list has changed, so nothing was closed. Review it again."
            )
        await self.memory.promises.close(old)
        await caller.tell(f"Closed {counted(len(old), 'promise')}.", replace=True)

    def _row(self, promise: Promise) -> Content:
        today = self.memory.clock().date()
        details = [f"*{excerpt(promise.customer, 100)}*", _due(promise.due, today)]
        if not promise.ours:
            details.append("the customer's")
        if owner := promise.owner:
            details.append(mention(owner) if is_user_id(owner) else excerpt(owner, 100))
        details.append(link(promise.url, promise.id))
        text = f"{excerpt(promise.text, 500)}\n{' · '.join(details)}"
        row = section(text, button("Done", "keep_promise", promise.id))
        return Content("", [row]).showing(promise.id)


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
    extractor: Extractor, memory: CustomerMemory, ticket: Ticket, unread: Sequence[Message]
) -> None:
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
        promises=[f"{each.id}: {each.sentence}" for each in newest[-MOST_PROMISES:]],
    )
    reading = await extractor.extract(promise_instructions(), text, PromiseReading)

    def evidence(quote: str) -> dict[str, Any]:
        holder = next((e for e in unread if is_quote(quote, e.text)), unread[-1])
        return {"ticket_id": ticket.id, "message_id": holder.id, "quote": quote}

    # A summary or an earlier reading may have recorded a promise in other words.
    recorded = {(each.message_id, each.due) for each in known if each.ticket_id == ticket.id}
    for made in reading.made:
        if ((found := evidence(made.quote))["message_id"], made.due) not in recorded:
            with _skipping_if_refused():
                await memory.promises.add(made.text, due=made.due, **found)
    for kept in reading.kept:
        with _skipping_if_refused():
            await memory.promises.done(kept.promise_id, **evidence(kept.quote))


def _owner(promise: Promise) -> str | None:
    """An imported promise's owner is a name, whom Slack cannot reach."""
    return promise.owner if promise.owner and is_user_id(promise.owner) else None


def _offer_to_close(count: int) -> Content:
    text = f"From imported history, and long past their date: {counted(count, 'promise')}."
    return Content(
        "", [section(text, button("Review", "review_old_promises", "-"))] if count else []
    )


def _due(due: date | None, today: date) -> str:
    if due is None:
        return "no date"
    return f"*overdue since {due}*" if due < today else f"due {due}"


@contextmanager
def _skipping_if_refused() -> Iterator[None]:
    """Memory checks each quote against the message. What it refuses is dropped."""
    try:
        yield
    except StaleError:
        raise
    except (InvalidInputError, NotFoundError, ErasedError) as error:
        log.info("promise_refused", cause=type(error).__name__)
