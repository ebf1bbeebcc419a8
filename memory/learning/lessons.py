"""Learns from a ticket. The slow reading holds no lock, and one write follows it."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any

from sqlalchemy import select, update

from memory.core.intent import Intent
from memory.core.records import Closure, Promise, Role, Summary, Ticket
from memory.entities import record_mentions
from memory.learning import attribution, promise_log, taught_procedures
from memory.learning.extractor import Extractor
from memory.learning.kinds import add_kinds
from memory.learning.summarizer import Background, Lesson, summarize
from memory.recall.visible_memory import VisibleMemory, load_visible
from memory.rules import quoted_summary, ticket_text
from memory.rules.reconcile import Claim
from memory.rules.ticket_text import NOTHING_ASKED
from memory.scope.scope import CustomerWrite, Scope
from memory.store import citations
from memory.store.changes import note_changes
from memory.store.key_queries import delete_in, insert_all
from memory.store.lesson_rows import claim_columns, load_claims
from memory.store.promise_rows import load_promises
from memory.store.tables import claims, promises, tickets
from memory.store.ticket_rows import Learning, load_ticket
from memory.store.types import child_key
from memory.text.masking import BLANK

_MOST_FACTS = 100
_MOST_PROMISES = 30
_MOST_PLEASANTRIES = 4


async def learn(
    scope: Scope, ticket_id: str, extractor: Extractor | None, *, even_if_open: bool = False
) -> bool:
    async with scope.services.database.read() as connection:
        key = child_key(await scope.key(connection), "ticket", ticket_id)
        ticket = await load_ticket(connection, key)
        state = await connection.scalar(select(tickets.c.learning).where(tickets.c.key == key))
    if ticket is None:
        return False
    is_small_talk = await _is_small_talk(scope, ticket)
    extractor = None if is_small_talk else extractor
    if ticket.resolved_at is None and not (even_if_open and extractor):
        return False
    if state == Learning.DONE and not (extractor and ticket.is_unread):
        return False
    visible = await load_visible(replace(scope, view=ticket.audience.view))
    if extractor:
        background = await asyncio.to_thread(_background, visible, await visible.promises(), ticket)
        lesson = await summarize(ticket, extractor, background)
        lesson = replace(lesson, claims=await _with_policy_marked(scope, lesson.claims))
    else:
        lesson = Lesson(NOTHING_ASKED if is_small_talk else quoted_summary.summarize(ticket))
    verdicts = await asyncio.to_thread(
        attribution.attribute, visible, replace(ticket, summary=lesson.summary), lesson.verdicts
    )
    async with scope.write() as change:
        if (current := await change.find_ticket(ticket_id)) is None:
            return False
        if _has_changed(ticket, current):
            await change.connection.execute(
                update(tickets).where(tickets.c.key == key).values(learning=Learning.STALE)
            )
            return False
        current = await _keep_summary(change, current, lesson.summary)
        if extractor:
            await _keep_promises(change, current, lesson)
            await _keep_claims(change, current, lesson)
        if current.resolved_at:
            await taught_procedures.record(change, current, verdicts, lesson.fix_name)
        await change.lessons_changed()
    if current.kind is None:
        await add_kinds(scope, tickets.c.key == key)
    return True


async def _is_small_talk(scope: Scope, ticket: Ticket) -> bool:
    """Whether staff had no part in it, and the customer only greeted or thanked us."""
    if not ticket_text.is_significant(replace(ticket, summary=None)):
        return True
    said = [each for each in ticket.messages if each.role is not Role.BOT]
    is_ours = ticket.resolution or ticket.shared or any(m.role is Role.AGENT for m in said)
    if is_ours or ticket.closure is Closure.IMPORTED or not 0 < len(said) <= _MOST_PLEASANTRIES:
        return False
    intents = await scope.services.search.classifier.intents([each.text for each in said])
    return all(intent in (Intent.THANKS, Intent.BOILERPLATE) for intent in intents)


def _background(visible: VisibleMemory, promised: Sequence[Promise], ticket: Ticket) -> Background:
    """Leaves out the facts of this ticket's last summary, because the new one replaces them."""
    stored = visible.lessons.claims
    own = {claim.id for claim in stored if claim.from_summary and claim.ticket_id == ticket.id}
    facts = [fact for fact in visible.facts if fact.id not in own]
    newest = sorted(promised, key=lambda each: each.made_at, reverse=True)
    return Background(
        facts=sorted(facts, key=lambda fact: fact.valid_from)[-_MOST_FACTS:],
        promises=[each for each in newest if not each.done_at][:_MOST_PROMISES],
        done=[each for each in newest if each.done_at and each.ticket_id == ticket.id],
        procedures=attribution.candidates(visible, ticket),
    )


async def _with_policy_marked(scope: Scope, found: Sequence[Claim]) -> list[Claim]:
    """Marks a customer's claim about our policy that the model took for a plain fact."""
    statements = [f"{claim.key}: {claim.value}" for claim in found]
    marks = await scope.services.search.policy.about_us(statements, judged=True)
    return [
        replace(claim, about_us=True) if about_us and claim.role is Role.CUSTOMER else claim
        for claim, about_us in zip(found, marks, strict=True)
    ]


def _has_changed(read: Ticket, current: Ticket) -> bool:
    """Whether a summary of `read` is out of date. New small talk or bot messages do not count."""
    before, now = (
        {(m.id, m.text) for m in ticket_text.public(t.messages)} for t in (read, current)
    )
    by_people = (m for m in ticket_text.substantial(current.messages) if m.role is not Role.BOT)
    is_same_thread = before <= now and all((m.id, m.text) in before for m in by_people)
    ending = attrgetter("key", "resolved_at", "closure", "resolution")
    return not is_same_thread or ending(read) != ending(current)


async def _keep_summary(change: CustomerWrite, ticket: Ticket, summary: Summary) -> Ticket:
    """Only a fix that was given after staff's review needs a new review."""
    given_at = [each.at for each in ticket.messages if each.id in summary.fix_messages]
    if ticket.review and given_at and max(given_at) > ticket.review.at:
        ticket = replace(ticket, review=None)
    if change.tombstones and not summary.extractive:
        blanked = partial(change.tombstones.without_facts, at=ticket.created_at)
        summary = await asyncio.to_thread(_each_text, summary, blanked)
    ticket = ticket.with_summary(summary)
    is_to_review = ticket.fix or (ticket.is_unread and ticket_text.staff_replies(ticket))
    waits = is_to_review and ticket.review is None and ticket.closure is not Closure.IMPORTED
    await change.save(
        ticket, learning=Learning.DONE, unreviewed_since=change.now if waits else None
    )
    await record_mentions(change, [ticket])
    if ticket.closure is not Closure.IMPORTED:
        await note_changes(change.connection, [ticket.key])
    return ticket


def _each_text(summary: Summary, change: Callable[[str], str]) -> Summary:
    lists = ("fix", "topics", "decisions", "preferences", "failed_attempts")
    changed: dict[str, Any] = {name: tuple(map(change, getattr(summary, name))) for name in lists}
    return replace(summary, text=change(summary.text), outcome=change(summary.outcome), **changed)


async def _keep_promises(change: CustomerWrite, ticket: Ticket, lesson: Lesson) -> None:
    """A message's promise may have been recorded already in other words, and is not added again."""
    ours = promises.c.ticket_key == ticket.key
    known = {(each.message_id, each.due) for each in await load_promises(change.connection, ours)}
    await promise_log.add(
        change, [each for each in lesson.promises if (each.message_id, each.due) not in known]
    )
    await promise_log.close(change, [each.id for each in lesson.kept])


async def _keep_claims(change: CustomerWrite, ticket: Ticket, lesson: Lesson) -> None:
    """A model's summary replaces the facts of its earlier one."""
    connection, customer_key = change.connection, change.customer.key
    ours = claims.c.customer_key == customer_key
    stored = await load_claims(connection, customer_key, claims.c.ticket_key == ticket.key)
    found = {claim.identity: claim for claim in lesson.claims}
    # The model could not see a passage that was blanked with another fact.
    rereadable = [c for c in stored if c.from_summary and c.quote != BLANK]
    dropped = [c.id for c in rereadable if c.identity not in found]
    await delete_in(connection, claims.c.id, dropped, ours)
    await citations.redirect(connection, customer_key, dropped, [ticket.key])
    for old in stored:
        if new := found.pop(old.identity, None):
            await connection.execute(
                update(claims)
                .where(ours, claims.c.id == old.id)
                .values(about_us=old.about_us or new.about_us, is_constraint=new.is_constraint)
            )
    new_claims = (each for each in found.values() if not change.tombstones.refuses_claim(each))
    await insert_all(connection, claims, [claim_columns(c, customer_key) for c in new_claims])
