"""Erasure, including the one place where the bot holds people's words: events in the queue.

Most of those cascade from a customer or a ticket. But an event may be queued before we know whose
it is, and a failed one stays for good. So the queue is cleared first, and memory's scrub covers it.
"""

from collections import Counter
from dataclasses import replace
from functools import partial

from sqlalchemy import delete, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation.job_types import Notify
from bot.jobs.queue import Queue
from bot.slack.ids import is_user_id
from bot.store import cards, homes, queued_words
from bot.store.channels import Channels
from bot.store.queued_words import Words
from bot.store.tables import jobs
from memory import (
    EVERYTHING,
    Circle,
    Item,
    ItemKind,
    MemoryManager,
    NotFoundError,
    Promise,
    Receipt,
    View,
)
from memory.sql import customers, messages, take_changes, tickets
from memory.text import day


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
        if fact_key is None:
            await _clear_queue(memory, each, item, person, view)
        else:
            await _clear_values(
                memory, each, await memory.for_customer(each, view).facts.values(fact_key)
            )
        try:
            receipts.append(await erase_from(each))
        except NotFoundError:  # a person may have spoken only before the link, or only after
            if each == customer_id and not receipts:
                raise
    await _tell_owners(memory, promised, requested_by)
    await mark_cards_and_homes_stale(memory)
    await renew_linked_accounts(memory)
    return replace(
        receipts[-1],
        counts=dict(sum((Counter(each.counts) for each in receipts), Counter[str]())),
        answers=tuple(answer for each in receipts for answer in each.answers),
        mentions=tuple(id for each in receipts for id in each.mentions),
    )


async def mark_cards_and_homes_stale(memory: MemoryManager) -> None:
    """Marks those that may show what has left memory since the last call."""
    async with memory.database.write() as conn:
        if await take_changes(conn, 10_000):
            everyone = list(await conn.scalars(select(customers.c.key)))
            await cards.mark_stale(conn, everyone)
            await homes.mark_stale(conn, [])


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


async def _clear_queue(
    memory: MemoryManager, customer_id: str, item: str | None, person: str | None, view: View
) -> None:
    if item is None:
        await _clear_speakers(memory, customer_id, person)
    elif person is None and (found := await _find(memory, customer_id, item.strip(), view)):
        await _clear_item(memory, customer_id, found)


async def _clear_speakers(memory: MemoryManager, customer_id: str, person: str | None) -> None:
    """One person's words at this customer or, with no person, everyone's."""
    async with memory.database.write() as conn:
        if not await conn.scalar(select(customers.c.key).where(customers.c.id == customer_id)):
            return  # memory will refuse
        queued = await queued_words.of_customer(conn, customer_id)
        if person not in (None, customer_id):
            authors = {person, *await _authors_named(conn, customer_id, person or "")}
            queued = [each for each in queued if each.author in authors]
        await _drop(conn, queued)


async def _authors_named(conn: AsyncConnection, customer_id: str, name: str) -> set[str]:
    """The authors that go by this name, since memory erases a person by either."""
    query = select(messages.c.author, messages.c.author_name).distinct()
    query = query.select_from(messages.join(tickets).join(customers))
    rows = await conn.execute(query.where(customers.c.id == customer_id))
    return {row.author for row in rows if name.casefold() in {each.casefold() for each in row}}


async def _find(memory: MemoryManager, customer_id: str, name: str, view: View) -> Item | None:
    near = await memory.for_customer(customer_id, view).find(name, 2) if name else []
    exact = [each for each in near if name in (each.id, each.key)]
    return exact[0] if len(exact) == 1 else None


async def _clear_item(memory: MemoryManager, customer_id: str, item: Item) -> None:
    if item.kind is ItemKind.TICKET:
        async with memory.database.write() as conn:
            queued = await queued_words.of_customer(conn, customer_id)
            await _drop(conn, [each for each in queued if each.ticket_id == item.id])
    elif value := await memory.for_customer(customer_id).facts.value(item.key):
        await _clear_values(memory, customer_id, [value])


async def _clear_values(memory: MemoryManager, customer_id: str, values: list[str]) -> None:
    """Blanks facts in queued messages, which stay because they are still owed an answer."""
    async with memory.database.write() as conn:
        for value in values:
            for each in await queued_words.of_customer(conn, customer_id):
                if (payload := each.without(value)) != each.payload:
                    this = update(jobs).where(jobs.c.id == each.job_id)
                    await conn.execute(this.values(payload=payload))


async def _drop(conn: AsyncConnection, queued: list[Words]) -> None:
    for each in queued:
        await conn.execute(delete(jobs).where(jobs.c.id == each.job_id))
