"""Answers one question from a customer's memory, the playbook and the docs. It only reads."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from sqlalchemy.ext.asyncio import AsyncConnection

from memory.entities import Graph, Tied
from memory.procedures.rows import with_outcomes, with_track_records
from memory.recall import candidates, sections
from memory.recall.block import with_block
from memory.recall.brief import read_brief
from memory.recall.candidates import Candidates
from memory.recall.shelves import Lessons, OwnShelf, procedure_key
from memory.recall.visible import VisibleMemory, load_visible
from memory.records import Closure, Summary, Ticket, quoted_summary, ticket_text
from memory.records.issues import IssueHit
from memory.records.lessons import Fact
from memory.records.results import ProcedureHit, Recall, Remark, TicketHit
from memory.scope import Scope
from memory.search.documents import TEAM, Kind, Match
from memory.search.procedures import best_procedures
from memory.search.query import Query
from memory.search.shelf import Shelf
from memory.store.rows import record_of
from memory.store.tables import child_key, tickets
from memory.store.tickets import Conditions, load_ticket, shown_by, ticket_rows
from memory.text.words import keywords, one_line

_MOST_FACTS = 5
_MOST_ISSUES = 2
_MOST_OUTAGES = 2


@dataclass(slots=True)
class _Ranked:
    tickets: Sequence[Match] = ()
    facts: Sequence[Fact] = ()
    procedure: ProcedureHit | None = None
    sections: Sequence[Match] = ()
    issues: Sequence[Match] = ()


async def recall(
    scope: Scope,
    text: str,
    as_of: datetime | None,
    ticket: str | Ticket | None,
    limit: int,
    filters: Conditions,
    without: Collection[str],
) -> Recall:
    services, visible = scope.services, await load_visible(scope, as_of)
    ticket_key = partial(child_key, visible.key, "ticket")
    ticket_id = ticket.id if isinstance(ticket, Ticket) else ticket
    answering = ticket_key(ticket_id) if ticket_id else ""

    ranked = _Ranked()
    if text.strip():
        if isinstance(ticket, str):
            ticket = next(iter(await _headers(scope, [answering])), None)
        if ticket and visible.view.shows(ticket.audience, ticket.staff_access):
            text = _with_topic(ticket, text) if visible.is_past(ticket.created_at) else text
        ranked = await _search(visible, text, limit, filters, answering)
    elif filters:
        wanted = [*filters, tickets.c.customer_key == visible.key, tickets.c.key != answering]
        if as_of:
            wanted.append(tickets.c.created_at < as_of)
        ranked = _Ranked(await candidates.newest(services, scope.view, limit, wanted))

    overview = await read_brief(visible, ticket_id)
    async with services.database.read() as connection:
        matched = await _matched(connection, ranked.tickets, text, as_of)
        hits = [hit_of(*each) for each in matched]
        if text.strip() and visible.lessons.has_entities:
            where = [shown_by(scope.view), tickets.c.key.not_in([answering, *without]), *filters]
            if as_of:
                where.append(tickets.c.updated_at < as_of)
            graph = Graph(connection, visible.key, where, visible.aliases)
            hits += map(_tied_hit, await graph.follow(text, [each for each, _ in matched]))
        procedure = await _with_track_record(connection, visible, ranked.procedure)
        docs = await sections.section_hits(connection, visible.team, ranked.sections)
    failed = _with_failed_fix(visible)
    found = Recall(
        tickets=tuple(replace(hit, fix=()) if hit.key in failed else hit for hit in hits),
        facts=tuple({fact.id: fact for fact in (*ranked.facts, *overview.environment)}.values()),
        procedure=procedure,
        docs=tuple(docs),
        issues=() if as_of else _issue_hits(visible.team, ranked.issues),
        brief=overview,
        keyword_only=services.search.keyword_only,
    )
    if without:
        found = await _leave_out(scope, found, without, ticket_key)
    return with_block(found, ticket_key, as_of)


async def _search(
    visible: VisibleMemory, text: str, limit: int, filters: Conditions, answering: str
) -> _Ranked:
    search, ours, teams = visible.services.search, None, None
    query = await search.query(text, visible.now)
    if visible.key:
        ours = await candidates.of_customer(visible, query, limit, filters, skip=answering)
    if visible.team.revisions:
        teams = await search.shelf(OwnShelf(visible.services, TEAM), visible.team.revisions)
    rank = partial(_rank, visible, query, ours, teams, limit)
    is_small = all(shelf.is_small for shelf in (ours and ours.shelf, teams) if shelf)
    return rank() if is_small else await asyncio.to_thread(rank)


async def _leave_out(
    scope: Scope, found: Recall, keys: Collection[str], ticket_key: Callable[[str], str]
) -> Recall:
    """Drops these records, whatever gives the same steps, and tickets reached through them."""
    procedure = found.procedure.procedure if found.procedure else None
    steps = {each.fix for each in await _headers(scope, keys) if each.fix}
    if procedure and procedure.key in keys:
        steps.add(procedure.steps)

    def stays(hit: TicketHit) -> bool:
        quoted = {hit.key, *(hop.tie.ticket_key for hop in hit.via)}
        return quoted.isdisjoint(keys) and hit.fix not in steps

    def kept(remarks: Sequence[Remark]) -> tuple[Remark, ...]:
        return tuple(e for e in remarks if not any(ticket_key(id) in keys for id in e.tickets))

    return replace(
        found,
        brief=replace(found.brief, recent=kept(found.brief.recent), notes=kept(found.brief.notes)),
        tickets=tuple(filter(stays, found.tickets)),
        procedure=None if procedure and procedure.steps in steps else found.procedure,
        docs=tuple(each for each in found.docs if each.section.key not in keys),
    )


async def _headers(scope: Scope, keys: Collection[str]) -> list[Ticket]:
    """These tickets, without their messages."""
    async with scope.services.database.read() as connection:
        return [record_of(Ticket, row) for row in await ticket_rows(connection, keys)]


def _with_topic(ticket: Ticket, text: str) -> str:
    """Adds the ticket's topic, since "what do you recommend?" alone would match nothing."""
    topic = (ticket.subject.rstrip("…"), ticket.scratchpad.intent, *ticket.scratchpad.entities)
    said = " ".join(text[:10_000].split())
    new = [each for each in topic if ticket_text.has_words(each) and each not in said]
    return f"{one_line(' '.join(new), 400)}\n{text}".strip()


def _rank(
    visible: VisibleMemory, query: Query, ours: Candidates | None, teams: Shelf | None, limit: int
) -> _Ranked:
    ranked, shelves = _Ranked(), list[tuple[Shelf, Collection[str]]]()
    if ours:
        facts = {fact.id: fact for fact in visible.facts}
        ranked.tickets = ours.ranked(query, visible.view, limit)
        relevant = ours.shelf.ranked(Kind.FACT, query, facts, _MOST_FACTS)
        ranked.facts = [facts[match.key] for match in relevant]
        shelves.append((ours.shelf, visible.trigger_keys))
    if teams:
        readable = visible.team.readable_sections(visible.view)
        ranked.sections = teams.ranked(Kind.SECTION, query, readable, sections.CANDIDATES)
        ranked.issues = teams.ranked(Kind.ISSUE, query, visible.team.public_issues, _MOST_ISSUES)
        shelves.append((teams, visible.team.procedures))

    for match in best_procedures(query, shelves, procedure_key):
        procedure = visible.offered(procedure_key(match.key))
        if procedure and _matches_well_enough(visible, match, ranked):
            ranked.procedure = ProcedureHit(procedure, match.score, match.strong)
            break
    return ranked


def _issue_hits(team: Lessons, matches: Sequence[Match]) -> tuple[IssueHit, ...]:
    """An outage is given whatever was asked, since its reports often share no word with it."""
    is_strong = {match.key: match.strong for match in matches}
    keys = dict.fromkeys([*is_strong, *(each.key for each in team.outages[:_MOST_OUTAGES])])
    return tuple(team.issues[key].as_hit(strong=is_strong.get(key, False)) for key in keys)


def _matches_well_enough(visible: VisibleMemory, match: Match, ranked: _Ranked) -> bool:
    """A procedure learned from one ticket is just that ticket's fix, so it needs a strong match."""
    key = procedure_key(match.key)
    solved = visible.solved_by(key)
    if key not in visible.learned or len(solved) > 1:
        return True
    if solved:
        return any(ticket.strong and ticket.key in solved for ticket in ranked.tickets)
    return match.strong


def _with_failed_fix(visible: VisibleMemory) -> set[str]:
    """Returns the tickets whose fix became a procedure that is now retired or withheld."""
    failed = (key for key in visible.outcomes if visible.known(key) and not visible.offered(key))
    return {ticket for key in failed for ticket in visible.solved_by(key)}


async def _with_track_record(
    connection: AsyncConnection, visible: VisibleMemory, hit: ProcedureHit | None
) -> ProcedureHit | None:
    if hit is None:
        return None
    if hit.procedure.key in visible.learned:
        tries = visible.outcomes.get(hit.procedure.key, [])
        return replace(hit, procedure=with_outcomes(hit.procedure, tries))
    (procedure,) = await with_track_records(connection, [hit.procedure], visible.as_of)
    return replace(hit, procedure=procedure)


async def _matched(
    connection: AsyncConnection, matches: Sequence[Match], text: str, as_of: datetime | None
) -> list[tuple[Ticket, Match]]:
    """The matches' tickets, without their messages unless they must be cut back to `as_of`."""
    rows = {row.key: row for row in await ticket_rows(connection, [m.key for m in matches])}
    found = []
    for match in matches:
        if (row := rows.get(match.key)) is None:
            continue
        if as_of is None or row.updated_at < as_of:
            found.append((record_of(Ticket, row), match))
        elif (whole := await load_ticket(connection, match.key)) and (
            earlier := _as_it_was(whole, match, text, as_of)
        ):
            found.append(earlier)
    return found


def _tied_hit(tied: Tied) -> TicketHit:
    *path, own = tied.via
    hit = hit_of(tied.ticket, Match(tied.ticket.key, excerpt=own.tie.quote))
    return replace(hit, via=tuple(path) or (own,))


def hit_of(ticket: Ticket, match: Match) -> TicketHit:
    summary = ticket.summary or Summary("")
    return TicketHit(
        id=ticket.id,
        key=ticket.key,
        created_at=ticket.created_at,
        subject=ticket.subject,
        summary=summary.text,
        fix=summary.fix,
        excerpt=match.excerpt,
        score=match.score,
        strong=match.strong,
        resolved=ticket.resolved_at is not None,
        url=ticket.url,
        assumed=ticket.closure is Closure.ASSUMED,
        outcome=ticket.outcome,
        reusable=summary.reusable,
        failed_attempts=summary.failed_attempts,
        kind=ticket.kind,
        ending=() if summary.fix else summary.said,
        verdict=quoted_summary.verdict(ticket),
        unread=ticket.is_unread,
    )


def _as_it_was(
    ticket: Ticket, match: Match, text: str, as_of: datetime
) -> tuple[Ticket, Match] | None:
    """Cuts a ticket back to `as_of`. None if only its later messages match the query."""
    said = [m for m in ticket_text.public(ticket.messages) if m.at < as_of]
    earlier = replace(ticket, messages=tuple(said), resolution=None)
    if ticket.resolved_at is None or ticket.resolved_at >= as_of:
        earlier = replace(earlier, resolved_at=None, closure=None, summary=None)
    else:
        earlier = earlier.with_summary(quoted_summary.summarize(earlier))
    if not text.strip():
        return earlier, match
    asked = keywords(text[:4000])
    passages = [message.text[:4000] for message in said] + [ticket.subject]
    best = max(passages, key=lambda passage: len(asked & keywords(passage)))
    known = asked & keywords(" ".join(passages))
    if not known:
        return None
    strong = match.strong and 2 * len(known) >= len(asked & keywords(match.excerpt))
    return earlier, replace(match, excerpt=one_line(best, 400), strong=strong)
