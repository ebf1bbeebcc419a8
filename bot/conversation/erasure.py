"""Erasure, including the one place where the bot holds people's words: events in the queue.

Most of those cascade from a customer or a ticket. But an event may be queued before we know whose
it is, and a failed one stays for good. So the queue is cleared first, and memory's scrub covers it.
"""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from sqlalchemy import delete, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.jobs.queue import Queue
from bot.runtime.staff import Notify
from bot.slack.events import Click, Command, Edited, Posted
from bot.slack.ids import is_user_id, ticket_id
from bot.store.channels import Channels, named
from bot.store.tables import channels, jobs, posts
from memory import (
    EVERYTHING,
    Circle,
    ItemKind,
    MemoryManager,
    NotFoundError,
    Promise,
    Receipt,
    View,
)
from memory.sql import customers, messages, request_scrub, tickets
from memory.text import BLANK, day

_POSTS = (Posted.kind, Edited.kind)
_REQUESTS = (Command.kind, Click.kind)
_PROSE = {"text", "name", "title", "value", "pretext", "fallback", "footer"}
_DISTINCTIVE = 4  # characters; a shorter value, such as "yes", gives nothing away


@dataclass(frozen=True, slots=True)
class Words:
    job_id: int
    author: str | None
    ticket_id: str | None  # the ticket that they would join or start
    payload: dict[str, Any]


async def erase(
    memory: MemoryManager,
    customer_id: str,
    *,
    item: str | None = None,
    person: str | None = None,
    fact_key: str | None = None,
    requested_by: str,
    view: View = EVERYTHING,
    request: str | None = None,
) -> Receipt:
    """Erase as memory does, and also from what the channels said before they were linked."""
    erase_from = partial(
        memory.erase,
        item=item,
        person=person,
        fact_key=fact_key,
        requested_by=requested_by,
        view=view,
        request=request,
    )
    # Earlier accounts come first: once the account itself is gone, a retry would not get this far.
    is_wide = item is None and fact_key is None
    earlier = await Channels(memory.database).earlier_accounts(customer_id) if is_wide else []
    receipts: list[Receipt] = []
    promised = [p for each in (*earlier, customer_id) for p in await _open_promises(memory, each)]
    for each in (*earlier, customer_id):
        if fact_key is not None:
            values = await memory.for_customer(each, view).facts.values(fact_key)
            await _clear_values(memory, each, values)
        elif item is None:
            await _clear_speakers(memory, each, person)
        elif person is None:
            await _clear_item(memory, each, item.strip(), view)
        try:
            receipts.append(await erase_from(each))
        except NotFoundError:  # a person may have spoken only before the link, or only after
            if each == customer_id and not receipts:
                raise
    await _tell_owners(memory, promised, requested_by)
    await renew_linked_accounts(memory)
    return replace(
        receipts[-1],
        counts=dict(sum((Counter(each.counts) for each in receipts), Counter[str]())),
        answers=tuple(answer for each in receipts for answer in each.answers),
        mentions=tuple(id for each in receipts for id in each.mentions),
    )


async def renew_linked_accounts(memory: MemoryManager) -> None:
    """Create an empty customer for each link whose account was erased."""
    present = set(await memory.customer_ids())
    for channel in await Channels(memory.database).linked():
        if channel.account and channel.account not in present:
            await memory.add_customer(channel.account)


async def _open_promises(memory: MemoryManager, customer_id: str) -> list[Promise]:
    return [each for each in await memory.for_customer(customer_id).promises.list() if each.ours]


async def _tell_owners(memory: MemoryManager, promised: list[Promise], requested_by: str) -> None:
    """Whoever owed a promise that has been erased hears of it, without its words."""
    holders = {each.customer for each in promised}
    left = {each.id for id in holders for each in await _open_promises(memory, id)}
    queue = Queue(memory.database, memory.clock)
    for promise in promised:
        owner = promise.owner if promise.owner and is_user_id(promise.owner) else None
        if promise.id not in left and owner not in (None, requested_by):
            due = f", due {promise.due}," if promise.due else ""
            text = (
                f"A promise that you made on {day(promise.made_at)}{due} has been erased on "
                "request, so I will not remind you of it."
            )
            if promise.url and promise.audience.circle is not Circle.ROOM:
                text += f" It was in <{promise.url}|this thread>."
            async with memory.database.write() as conn:
                await queue.put(conn, Notify(text=text, user=owner))


async def _clear_speakers(memory: MemoryManager, customer_id: str, person: str | None) -> None:
    """One person's words at this customer or, with no person, everyone's."""
    async with memory.database.write() as conn:
        if not await conn.scalar(select(customers.c.key).where(customers.c.id == customer_id)):
            return  # memory will refuse
        queued = await _queued_words(conn, customer_id)
        if person is not None and person != customer_id:
            authors = {person, *await _authors_named(conn, customer_id, person)}
            queued = [each for each in queued if each.author in authors]
        await _drop(conn, queued)


async def _authors_named(conn: AsyncConnection, customer_id: str, name: str) -> set[str]:
    """The authors that go by this name, since memory erases a person by either."""
    query = select(messages.c.author, messages.c.author_name).distinct()
    query = query.select_from(messages.join(tickets).join(customers))
    rows = await conn.execute(query.where(customers.c.id == customer_id))
    return {row.author for row in rows if name.casefold() in {each.casefold() for each in row}}


async def _clear_item(memory: MemoryManager, customer_id: str, name: str, view: View) -> None:
    near = await memory.for_customer(customer_id, view).find(name, 2) if name else []
    exact = [each for each in near if name in (each.id, each.key)]
    if len(exact) != 1:
        return  # memory will refuse
    [item] = exact
    if item.kind is ItemKind.TICKET:
        async with memory.database.write() as conn:
            queued = await _queued_words(conn, customer_id)
            await _drop(conn, [each for each in queued if each.ticket_id == item.id])
    elif value := await memory.for_customer(customer_id).facts.value(item.key):
        await _clear_values(memory, customer_id, [value])


async def _clear_values(memory: MemoryManager, customer_id: str, values: list[str]) -> None:
    """Blanks facts in queued messages, which stay because they are still owed an answer."""
    async with memory.database.write() as conn:
        for value in (each for each in values if len(each.encode()) >= _DISTINCTIVE):
            pattern = re.compile(rf"(?ai)(?<!\w){re.escape(value)}(?!\w)")
            for each in await _queued_words(conn, customer_id):
                field = "post" if "post" in each.payload else "text"
                payload = each.payload | {field: _blank(each.payload[field], pattern, field)}
                if payload != each.payload:
                    await conn.execute(
                        update(jobs).filter_by(id=each.job_id).values(payload=payload)
                    )


async def _drop(conn: AsyncConnection, queued: list[Words]) -> None:
    for each in queued:
        await conn.execute(delete(jobs).where(jobs.c.id == each.job_id))


async def _queued_words(conn: AsyncConnection, customer_id: str) -> list[Words]:
    """The jobs that hold this customer's words, whether waiting, running or failed."""
    found = []
    typed = select(*jobs.c["id", "kind", "payload"]).where(jobs.c.kind.in_(_POSTS + _REQUESTS))
    for job_id, kind, payload in (await conn.execute(typed)).all():
        if kind in _POSTS:
            author = payload["post"]["user"]
            ticket, owner = await _place_of_post(conn, payload["channel"], payload["post"])
        elif payload["text"]:
            author = payload["user"]
            ticket, owner = await _place_of_request(conn, payload, customer_id)
        else:
            continue
        if (owner or author) == customer_id:
            found.append(Words(job_id, author, ticket, payload))
    return found


async def retract_queued(conn: AsyncConnection, channel: str, ts: str) -> None:
    """For a message that was deleted in Slack while it, or an edit of it, was still queued."""
    queued = await conn.execute(select(*jobs.c["id", "payload"]).where(jobs.c.kind.in_(_POSTS)))
    ids = [id for id, event in queued if (event["channel"], event["post"]["ts"]) == (channel, ts)]
    if ids:
        await conn.execute(delete(jobs).where(jobs.c.id.in_(ids)))
        await request_scrub(conn)


async def _place_of_post(
    conn: AsyncConnection, channel: str, post: dict[str, Any]
) -> tuple[str | None, str | None]:
    """The ids of its ticket and its customer. With no customer, it is its author's own."""
    root = post["thread_ts"] or post["ts"]
    known = select(posts.c.ticket_key).join(channels, channels.c.key == posts.c.channel_key)
    known = known.where(named(channel), posts.c.ts == root)
    found = await _ticket_among(conn, known)
    return found or (ticket_id(channel, root), await _account(conn, channel))


async def _place_of_request(
    conn: AsyncConnection, request: dict[str, Any], customer_id: str
) -> tuple[str | None, str | None]:
    """An edit names its draft or its ticket. A command may name the customer, from any channel."""
    if "value" in request:
        draft = select(messages.c.ticket_key).where(messages.c.key == request["value"])
        found = await _ticket_among(conn, draft) or await _ticket_among(conn, [request["value"]])
        return found or (None, None)
    opening = re.split(r"[\s<@|>]+", request["text"].strip(), maxsplit=2)[:2]
    return None, customer_id if customer_id in opening else await _account(conn, request["channel"])


async def _ticket_among(conn: AsyncConnection, keys: Any) -> tuple[str, str] | None:
    query = select(tickets.c.id, customers.c.id).join_from(tickets, customers)
    row = (await conn.execute(query.where(tickets.c.key.in_(keys)))).first()
    return None if row is None else (row[0], row[1])


async def _account(conn: AsyncConnection, channel: str) -> str | None:
    account: str | None = await conn.scalar(select(channels.c.account).where(named(channel)))
    return account


def _blank(value: object, pattern: re.Pattern[str], key: str) -> object:
    if isinstance(value, dict):
        return {name: _blank(each, pattern, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_blank(each, pattern, key) for each in value]
    return pattern.sub(BLANK, value) if isinstance(value, str) and key in _PROSE else value
