"""Applies what an author or a helpdesk has edited or deleted. The next `maintain` scrubs the files.

An edit replaces the message, and what a machine made from its ticket is made again. What a person
wrote, kept or promised stays, and so do the answers that were sent. A deletion is an erasure.
"""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from memory.erasure.ledger import record_retraction
from memory.erasure.removal import Removal, Targets
from memory.facts import load_claims, undo_unfounded_tidying
from memory.records import Ticket, grounding
from memory.records.lessons import Claim
from memory.scope import CustomerWrite
from memory.store.rows import note_changes
from memory.store.tables import claims, messages
from memory.store.tombstones import FOREVER, Gone
from memory.text.masking import BLANK
from memory.text.words import holds_any, lost_words


async def edit(
    change: CustomerWrite, ticket_id: str, message_id: str, text: str, at: datetime | None
) -> bool:
    ticket = await change.find_ticket(ticket_id)
    old = ticket.message(message_id) if ticket else None
    new = old and change.tombstones.what_remains(ticket_id, replace(old, text=text))
    if ticket is None or old is None or new is None:
        return False
    if at:
        is_newest = messages.c.edited_at.is_(None) | (messages.c.edited_at <= at)
        if not await change.update(messages, messages.c.key == old.key, is_newest, edited_at=at):
            return False
    if new.text == old.text:
        return False
    removal = Removal(change)
    await _reword(change, removal, ticket, {old.id: new.text})
    await record_retraction(change, removal.cutoffs)
    return True


async def delete(change: CustomerWrite, ticket_id: str, message_id: str) -> None:
    name = (Gone.MESSAGE, ticket_id, message_id)
    if not change.tombstones.covers(*name, at=change.now):
        removal = Removal(change)
        await removal.erase(Targets(messages={change.key("message", ticket_id, message_id)}))
        await record_retraction(change, removal.cutoffs | {name: FOREVER})


async def delete_result(change: CustomerWrite, key: str) -> None:
    removal = Removal(change)
    await removal.erase(Targets(tool_results={key}))
    await record_retraction(change, removal.cutoffs)


async def catch_up(change: CustomerWrite, stored: Ticket, current: Ticket) -> bool:
    """Applies what a ticket's source has deleted, reworded or made private since it was stored.

    A message whose audience has changed is only removed, for the caller to store again. So is the
    ticket. Returns whether anything had changed.
    """
    removal = Removal(change, is_mirror=True)
    if stored.audience != current.audience:
        await removal.erase(Targets(tickets={stored.key}))
        return True
    said = {m.id: change.tombstones.what_remains(stored.id, m) for m in current.messages}
    deleted, texts = set(), {}
    for old in stored.messages:
        if (new := said.get(old.id)) is None or new.private != old.private:
            deleted.add(old.key)
        elif new.text != old.text:
            texts[old.id] = new.text
    if texts:
        await _reword(change, removal, stored, texts)
    if deleted:
        await removal.erase(Targets(messages=deleted))
    still_there = {(Gone.MESSAGE, stored.id, id) for id in said}
    cutoffs = {name: at for name, at in removal.cutoffs.items() if name not in still_there}
    await record_retraction(change, cutoffs)
    return bool(texts or deleted)


async def _reword(
    change: CustomerWrite, removal: Removal, before: Ticket, texts: Mapping[str, str]
) -> None:
    """Gives these messages their new texts, by id. A fact stays while its message says it."""
    said = tuple(replace(each, text=texts.get(each.id, each.text)) for each in before.messages)
    old_texts = {each.id: each.text for each in before.messages}
    for message in (each for each in said if each.id in texts):
        await change.update(messages, messages.c.key == message.key, text=message.text)
        stated = (claims.c.ticket_key == before.key) & (claims.c.message_id == message.id)
        for claim in await load_claims(change.connection, change.customer.key, stated):
            await _check_evidence(change, claim, old_texts[message.id], message.text, before.key)
    await removal.remake(before, replace(before, messages=said))
    await removal.finish()


async def _check_evidence(
    change: CustomerWrite, claim: Claim, old: str, text: str, ticket_key: str
) -> None:
    this = (claims.c.ticket_key == ticket_key) & (claims.c.id == claim.id)
    if claim.quote == BLANK or grounding.is_quote(claim.quote, text):
        return
    if not (claim.quote or holds_any([claim.value], lost_words(old, text))):
        return  # a fact that was stored without its quote, and that this edit does not touch
    if grounding.is_quote(claim.value, text):
        await change.update(claims, this, quote=claim.value)
        return
    await change.connection.execute(claims.delete().where(this))
    await undo_unfounded_tidying(change)
    await note_changes(change.connection, [claim.id])
    await change.citations.redirect([claim.id], [ticket_key])
