"""Working memory: a ticket's messages, its scratchpad, and the context made from them."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import reduce

from sqlalchemy import bindparam, case, delete, exists, insert, select, update

from memory.erasure import edits, ledger
from memory.errors import ErasedError, NotFoundError
from memory.limits import offload
from memory.records import Message, Role, Scratchpad, Ticket, quoted_summary, ticket_text
from memory.records.results import Context
from memory.scope import UPDATE_TICKET, CustomerWrite, Scope, no_ticket
from memory.store.citations import sources_column
from memory.store.rows import from_json, insert_all, to_json
from memory.store.tables import UtcDateTime, child_key, messages, tickets
from memory.store.tickets import (
    MESSAGES,
    Learning,
    load_ticket,
    load_ticket_and_fold,
    message_columns,
    message_of,
    ticket_columns_off_loop,
)
from memory.text.masking import mask
from memory.tickets import rolling_summary, sanitizer
from memory.tickets.proposals import Extractor
from memory.tickets.rolling_summary import Fold
from memory.visibility import Audience

_THIS = messages.c.key == bindparam("message")
_OURS = exists().where(
    tickets.c.key == messages.c.ticket_key, tickets.c.customer_key == bindparam("customer")
)
_MESSAGE = MESSAGES.where(_THIS, _OURS)
_DISCARD = delete(messages).where(_THIS, _OURS, messages.c.draft)
_DELIVER = (
    update(messages)
    .where(_THIS, _OURS, messages.c.draft)
    .returning(messages, sources_column(bindparam("message")))
)
_AT = bindparam("at", type_=UtcDateTime)
_TOUCH = UPDATE_TICKET.values(
    updated_at=case((tickets.c.updated_at < _AT, _AT), else_=tickets.c.updated_at)
)
# Inserts nothing if the ticket is missing. A failed foreign key would end PostgreSQL's transaction.
_ADD_DRAFT = insert(messages).from_select(
    messages.c.keys(),
    select(*(bindparam(column.name, type_=column.type) for column in messages.c)).where(
        exists().where(tickets.c.key == bindparam("ticket_key")),
        ~exists().where(messages.c.key == bindparam("key")),
    ),
)


class WorkingMemory:
    """Writes take `tx`, a transaction from the same handle. A refused write leaves it usable."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    async def open(
        self,
        id: str,
        *,
        subject: str,
        created_at: datetime,
        audience: Audience = Audience(),  # noqa: B008 (frozen)
        url: str | None = None,
        author: str | None = None,
        messages: Sequence[Message] = (),
        tx: CustomerWrite | None = None,
    ) -> Ticket:
        """The new ticket, or the one that already has this id. `messages` are added to either."""
        subject = await sanitizer.premask(subject)
        ticket = Ticket(id, subject, created_at, audience, url=url, author=author)
        ticket = sanitizer.clean_ticket(ticket)
        first = [await sanitizer.prepare_message(message) for message in messages]
        async with self._scope.write(tx) as change:
            ticket = replace(ticket, key=change.key("ticket", id))
            first = [_without_erased(change, id, message) for message in first]
            if created := await _create(change, ticket, first):
                return ticket_text.seen_by(created, self._scope.view)
            if (stored := await change.find_ticket(id)) is None:
                raise ErasedError("That ticket was erased, so it is not stored again.")
            for message in first:
                stored = await _append(change, stored, message)
        shown = self._scope.view.shows(stored.audience, stored.staff_access)
        return ticket_text.seen_by(stored, self._scope.view) if shown else ticket

    async def get(self, id: str) -> Ticket:
        return (await self._load(id))[0]

    async def add(
        self, ticket_id: str, message: Message, *, tx: CustomerWrite | None = None
    ) -> Message:
        """The message as stored. If its id is known, the one stored before."""
        message = await sanitizer.prepare_message(message)
        async with self._scope.write(tx) as change:
            message = _without_erased(change, ticket_id, message)
            if message.draft and await _add_draft(change, ticket_id, message):
                return message
            ticket = await _append(change, await change.ticket(ticket_id), message)
        return next(each for each in ticket.messages if each.key == message.key)

    async def message(self, key: str) -> Message | None:
        """Any of the customer's messages, whatever the view, since drafts are posted from here."""
        async with self._scope.read() as (connection, customer_key):
            where = {"message": key, "customer": customer_key}
            row = (await connection.execute(_MESSAGE, where)).first()
        return message_of(row) if row else None

    async def deliver(
        self,
        key: str,
        *,
        at: datetime,
        text: str | None = None,
        author: str | None = None,
        author_name: str | None = None,
        tx: CustomerWrite | None = None,
    ) -> Message:
        """Records that a draft was sent. With an author, it counts as that agent's words."""
        values: dict[str, object] = {"draft": False, "at": at}
        if text:
            values["text"] = str(await sanitizer.premask(text))
        if author:
            name = mask(author_name or "")
            values |= {"role": Role.AGENT, "author": mask(author), "author_name": name}
        async with self._scope.write(tx) as change:
            connection, where = change.connection, {"message": key, "customer": change.customer.key}
            values["position"] = change.next_position()
            if row := (await connection.execute(_DELIVER, where | values)).first():
                await _after_delivery(change, row.ticket_key, message_of(row))
            elif (row := (await connection.execute(_MESSAGE, where)).first()) is None:
                raise NotFoundError("That draft is gone: it was discarded or erased.")
        return message_of(row)

    async def discard(self, key: str, *, tx: CustomerWrite | None = None) -> None:
        """Deletes a draft. A message that was sent stays."""
        async with self._scope.write(tx) as change:
            where = {"message": key, "customer": change.customer.key}
            if (await change.connection.execute(_DISCARD, where)).rowcount:
                await change.citations.drop([key])

    async def edit(
        self,
        ticket_id: str,
        message_id: str,
        text: str,
        *,
        at: datetime | None = None,
        tx: CustomerWrite | None = None,
    ) -> bool:
        """Changes a message's text. `at` is when its author did, so that a late edit is ignored.

        False if there is no such message, or if it already says this or has a newer edit.
        """
        text = str(await sanitizer.premask(text))
        async with self._scope.write(tx) as change:
            return await edits.edit(change, ticket_id, message_id, text, at)

    async def delete(
        self, ticket_id: str, message_id: str, *, tx: CustomerWrite | None = None
    ) -> None:
        """Deletes a message for good, even if it has not arrived yet."""
        async with self._scope.write(tx) as change:
            await edits.delete(change, ticket_id, message_id)

    async def note(
        self, ticket_id: str, scratchpad: Scratchpad, *, sources: Sequence[str] = ()
    ) -> None:
        """Replaces the scratchpad. It is cleared when any of its `sources` is erased."""
        value = to_json(await asyncio.to_thread(sanitizer.masked, scratchpad))
        async with self._scope.write() as change:
            key = change.key("ticket", ticket_id)
            if not await change.update(tickets, tickets.c.key == key, scratchpad=value):
                raise no_ticket(ticket_id)
            await change.citations.add({key: sources})

    async def context(self, ticket_id: str, extractor: Extractor | None = None) -> Context:
        """The ticket's public messages, with the older ones of a long thread summarized."""
        ticket, stored = await self._load(ticket_id)
        said = ticket_text.public(ticket.messages)
        fold = from_json(Fold, stored) if stored else Fold()
        fold = fold if fold.fits(said) else Fold()
        rest = said[fold.count :]
        if more := await offload(lambda: rolling_summary.due(rest), sum(len(m.text) for m in rest)):
            fold = await rolling_summary.extend(fold, rest[:more], extractor)
            async with self._scope.write() as change:
                now = ticket_text.public((await change.ticket(ticket_id)).messages)
                if now[: fold.count] == said[: fold.count]:
                    await change.update(tickets, tickets.c.key == ticket.key, folded=to_json(fold))
        opening = ticket_text.question(said[: fold.count])
        return Context(replace(ticket, messages=said), opening, fold.text, said[fold.count :])

    async def _load(self, id: str) -> tuple[Ticket, object]:
        async with self._scope.read() as (connection, customer_key):
            key = child_key(customer_key, "ticket", id)
            ticket, fold = await load_ticket_and_fold(connection, key)
        if ticket is None or not self._scope.view.shows(ticket.audience, ticket.staff_access):
            raise no_ticket(id)
        return ticket_text.seen_by(ticket, self._scope.view), fold


def _without_erased(change: CustomerWrite, ticket_id: str, message: Message) -> Message:
    """The message with its key, and without anything that has been erased."""
    remains = change.tombstones.what_remains(ticket_id, message)
    if remains is None:
        raise ErasedError("That message was erased, so it is not stored again.")
    return replace(remains, key=change.key("message", ticket_id, message.id))


async def _create(change: CustomerWrite, ticket: Ticket, first: list[Message]) -> Ticket | None:
    """Stores a new ticket with its first messages. None if it exists already, or was erased."""
    if change.tombstones.covers_ticket(ticket):
        return None
    first = list({message.key: message for message in first}.values())
    ticket = reduce(_with_message, first, ticket)
    await change.create_customer()
    row = {
        "customer_key": change.customer.key,
        "learning": Learning.PENDING,
        "origin": ledger.bare_origin(ticket),
        "revision": change.version,
        **await ticket_columns_off_loop(ticket),
    }
    if not (await change.connection.execute(change.database.insert_new(tickets), row)).rowcount:
        return None
    await _insert(change, ticket.key, first)
    return ticket


async def _append(change: CustomerWrite, ticket: Ticket, message: Message) -> Ticket:
    if any(each.key == message.key for each in ticket.messages):
        return ticket
    await _insert(change, ticket.key, [message])
    return await _save_with(change, ticket, message)


async def _insert(change: CustomerWrite, ticket_key: str, new: Sequence[Message]) -> None:
    rows = [message_columns(message, ticket_key, change.next_position()) for message in new]
    await insert_all(change.connection, messages, rows)
    await change.citations.add({message.key: message.sources for message in new}, is_new=True)


async def _add_draft(change: CustomerWrite, ticket_id: str, draft: Message) -> bool:
    """A draft changes nothing else in its ticket, so the ticket need not be loaded."""
    row = message_columns(draft, change.key("ticket", ticket_id), change.next_position())
    added = bool((await change.connection.execute(_ADD_DRAFT, row)).rowcount)
    if added:
        await change.citations.add({draft.key: draft.sources}, is_new=True)
    return added


async def _after_delivery(change: CustomerWrite, ticket_key: str, message: Message) -> None:
    if message.role is Role.BOT:  # nothing is derived from the bot's own words
        values = {"ticket": ticket_key, "at": message.at, "revision": change.version}
        await change.connection.execute(_TOUCH, values)
    elif ticket := await load_ticket(change.connection, ticket_key):
        await _save_with(change, ticket, message)


async def _save_with(change: CustomerWrite, ticket: Ticket, message: Message) -> Ticket:
    """Brings the ticket's own row up to date with a message that has just been stored."""
    ticket = _with_message(ticket, message)
    is_news = message.role is not Role.BOT and ticket_text.substantial([message])
    if ticket.resolved_at and is_news:  # such as a fix, told afterwards
        if ticket.is_unread:
            ticket = ticket.with_summary(quoted_summary.summarize(ticket))
        await change.unlearn([ticket.key])
    await change.save(ticket)
    return ticket


def _with_message(ticket: Ticket, message: Message) -> Ticket:
    others = (each for each in ticket.messages if each.key != message.key)
    said = tuple(sorted((*others, message), key=lambda each: each.at))
    ticket = replace(ticket, messages=said)
    if message.draft:
        return ticket
    ticket = ticket_text.with_subject(ticket)
    if ticket.author is None and message.role is Role.CUSTOMER:
        ticket = replace(ticket, author=message.author)
    return ticket
