"""Learns from a ticket. The slow reading holds no lock, and one write follows it."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from heapq import nlargest
from operator import attrgetter
from typing import Any

from sqlalchemy import ColumnElement, bindparam, select, update

from memory.entities import record_mentions
from memory.erasure.secrets import mask_secrets
from memory.facts import add_claims, load_claims
from memory.limits import batches
from memory.procedures import track_record
from memory.procedures.rows import Learned
from memory.procedures.track_record import advice_in, is_fix
from memory.promises import add_promises, close_promises, load_promises
from memory.recall.visible import VisibleMemory, load_visible
from memory.records import (
    Closure,
    Role,
    Summary,
    Ticket,
    TicketOutcome,
    quoted_summary,
    ticket_text,
)
from memory.records.lessons import Claim, Procedure, Promise
from memory.records.results import Intent
from memory.records.ticket_text import NOTHING_ASKED
from memory.scope import CustomerWrite, Scope
from memory.store.rows import delete_in, note_changes
from memory.store.tables import child_key, claims, promises, tickets
from memory.store.tickets import Learning, load_ticket, load_tickets
from memory.text.masking import BLANK
from memory.text.words import keywords, overlap
from memory.tickets.proposals import Extractor
from memory.tickets.summarizer import Background, Lesson, summarize
from memory.visibility import CUSTOMER_VIEW, Circle

_MOST_FACTS = 100
_MOST_PROMISES = 30
_MOST_PLEASANTRIES = 4

_MOST_PROCEDURES = 6
_PASSED_ON = 0.8  # the share of a procedure's keywords in a text that passes it on

_KINDS_AT_ONCE = 200
_SET_KIND = update(tickets).where(tickets.c.key == bindparam("ticket"), tickets.c.kind.is_(None))


async def learn(
    scope: Scope, ticket_id: str, extractor: Extractor | None, *, even_if_open: bool = False
) -> bool:
    async with scope.read() as (connection, customer_key):
        key = child_key(customer_key, "ticket", ticket_id)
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
        known = visible
        if ticket.audience.circle is Circle.MEMBERS:  # guests in its room will read the summary
            view = replace(CUSTOMER_VIEW, room=ticket.audience.room)
            known = await load_visible(replace(scope, view=view))
        background = await asyncio.to_thread(_background, known, await known.promises(), ticket)
        lesson = await summarize(ticket, extractor, background)
        lesson = replace(lesson, claims=await _with_policy_marked(scope, lesson.claims))
    else:
        lesson = Lesson(NOTHING_ASKED if is_small_talk else quoted_summary.summarize(ticket))
    verdicts = await asyncio.to_thread(
        _attribute, visible, replace(ticket, summary=lesson.summary), lesson.verdicts
    )
    async with scope.write() as change:
        if (current := await change.find_ticket(ticket_id)) is None:
            return False
        if _has_changed(ticket, current):
            await change.update(tickets, tickets.c.key == key, learning=Learning.STALE)
            return False
        current = await _keep_summary(change, current, lesson.summary)
        if extractor:
            await _keep_promises(change, current, lesson)
            await _keep_claims(change, current, lesson)
        if current.resolved_at:
            await track_record.record(change, current, verdicts, lesson.fix_name)
        if lesson.secrets:
            await mask_secrets(change, current, lesson.secrets)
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
        procedures=_candidate_procedures(visible, ticket),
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
    await add_promises(
        change, [each for each in lesson.promises if (each.message_id, each.due) not in known]
    )
    await close_promises(change, [each.id for each in lesson.kept])


async def _keep_claims(change: CustomerWrite, ticket: Ticket, lesson: Lesson) -> None:
    """A model's summary replaces the facts of its earlier one."""
    connection, ours = change.connection, change.owns(claims)
    stored = await load_claims(connection, change.customer.key, claims.c.ticket_key == ticket.key)
    found = {claim.identity: claim for claim in lesson.claims}
    # The model could not see a passage that was blanked with another fact.
    rereadable = [c for c in stored if c.from_summary and c.quote != BLANK]
    dropped = [c.id for c in rereadable if c.identity not in found]
    await delete_in(connection, claims.c.id, dropped, ours)
    await change.citations.redirect(dropped, [ticket.key])
    for old in stored:
        if new := found.pop(old.identity, None):
            marks = {"about_us": old.about_us or new.about_us, "is_constraint": new.is_constraint}
            await change.update(claims, ours, claims.c.id == old.id, **marks)
    added = [each for each in found.values() if not change.tombstones.refuses_claim(each)]
    overtaken = select(claims.c.id).where(ours, claims.c.key.in_({each.key for each in added}))
    await note_changes(connection, [*dropped, *await connection.scalars(overtaken)])
    await add_claims(change, added)


def _candidate_procedures(visible: VisibleMemory, ticket: Ticket) -> list[Procedure]:
    """The procedures to ask a model about: those that the bot cited, then the closest by word.

    What this ticket itself taught is left out, so that a new summary can replace it.
    """
    said = keywords(" ".join(each.text[:4000] for each in ticket_text.public(ticket.messages)))
    offered = _offered(visible, ticket)
    others = [each.procedure for each in _known(visible).values() if each.ticket_key != ticket.key]
    worth = {p.key: (p.key in offered, overlap(said, keywords(advice_in(p.steps)))) for p in others}
    return nlargest(_MOST_PROCEDURES, others, key=lambda procedure: worth[procedure.key])


def _attribute(
    visible: VisibleMemory, ticket: Ticket, verdicts: Mapping[str, bool]
) -> dict[str, bool]:
    """Whether each procedure that was tried worked, by key, given the ticket's new summary.

    A model's `verdicts` stand. The rest are found by comparing the steps with the summary's.
    """
    summary = ticket.summary or Summary("")
    offered = _offered(visible, ticket)
    fix = " ".join(summary.fix)
    known = _known(visible).items()
    worked = {key for key, each in known if is_fix(each.procedure.steps, summary.fix)}
    worked |= {key for key, steps in offered.items() if _passes_on(fix, steps)}
    if ticket.outcome is not TicketOutcome.SOLVED:
        worked = set()
        verdicts = {key: False for key, verdict in verdicts.items() if not verdict}
    if not fix and ticket.outcome is not TicketOutcome.UNSOLVED:
        worked |= _confirmed_by_button(ticket, offered)
    failed = {
        key
        for key, steps in offered.items()
        if any(_passes_on(attempt, steps) for attempt in summary.failed_attempts)
    }
    return {**dict.fromkeys(worked, True), **dict.fromkeys(failed, False), **verdicts}


def _known(visible: VisibleMemory) -> dict[str, Learned]:
    return {**visible.team.procedures, **visible.learned}


def _offered(visible: VisibleMemory, ticket: Ticket) -> dict[str, str]:
    """The steps of each procedure that an answer in this ticket cites, by key."""
    cited = (key for each in ticket_text.public(ticket.messages) for key in each.relied_on)
    return {key: advice_in(found.steps) for key in cited if (found := visible.procedure(key))}


def _confirmed_by_button(ticket: Ticket, offered: Mapping[str, str]) -> set[str]:
    """The customer closed the ticket, and our last word had been to pass on these procedures."""
    since = ticket.reopened_at or ticket.created_at
    said = [m for m in ticket_text.public(ticket.messages) if m.at >= since]
    last = next((m for m in reversed(said) if m.sources or m.role is Role.AGENT), None)
    if last is None or ticket.closure is not Closure.CONFIRMED:
        return set()
    return {key for key in offered.keys() & last.relied_on if _passes_on(last.text, offered[key])}


def _passes_on(text: str, steps: str) -> bool:
    wanted = keywords(steps)
    return bool(wanted) and len(wanted & keywords(text[:20_000])) >= _PASSED_ON * len(wanted)


async def add_kinds(scope: Scope, *where: ColumnElement[bool]) -> None:
    """Has the classifier give a kind to each ticket that has none from a helpdesk or a model."""
    database = scope.services.database
    waiting = select(tickets.c.key).where(tickets.c.significant, tickets.c.kind.is_(None), *where)
    async with scope.read() as (connection, customer_key):
        keys = list(await connection.scalars(waiting.filter_by(customer_key=customer_key)))
    for batch in batches(keys, _KINDS_AT_ONCE):
        async with database.read() as connection:
            found = await load_tickets(connection, batch)
        requests = [ticket_text.request(ticket) for ticket in found.values()]
        kinds = await scope.services.search.classifier.kinds(requests)
        rows = [{"ticket": k, "kind": kind} for k, kind in zip(found, kinds, strict=True) if kind]
        if rows:
            async with database.write() as connection:
                await connection.execute(_SET_KIND, rows)
