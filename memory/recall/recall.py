"""Answers one question from a customer's memory, the playbook and the docs. It only reads."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from sqlalchemy.ext.asyncio import AsyncConnection

from memory.archive.candidates import shelf_for
from memory.core.records import (
    Brief,
    Closure,
    Fact,
    ProcedureHit,
    Recall,
    Summary,
    Ticket,
    TicketHit,
)
from memory.core.ticket_filter import TicketFilter
from memory.entities import Graph, Tied
from memory.recall.block import with_block
from memory.recall.brief import brief
from memory.recall.visible_memory import VisibleMemory, load_visible, with_archived
from memory.rules import quoted_summary, ticket_text
from memory.scope.scope import Scope
from memory.scope.search_sources import TeamShelf, procedure_key
from memory.search.documents import Match
from memory.search.procedures import best_procedures
from memory.search.query import Query
from memory.search.shelf import Shelf
from memory.store.lesson_rows import with_track_records
from memory.store.tables import tickets
from memory.store.ticket_rows import (
    conditions_of,
    load_ticket,
    newest_keys,
    shown_by,
    ticket_of,
    ticket_rows,
)
from memory.store.types import child_key
from memory.text.words import keywords, one_line

_MOST_FACTS = 5
_MOST_SECTIONS = 2


@dataclass(frozen=True, slots=True)
class _Ranked:
    brief: Brief
    tickets: Sequence[Match] = ()
    facts: Sequence[Fact] = ()
    procedure: ProcedureHit | None = None
    sections: Sequence[Match] = ()


async def recall(
    scope: Scope,
    text: str,
    as_of: datetime | None,
    ticket: str | Ticket | None,
    limit: int,
    wanted: TicketFilter,
    without: Collection[str],
) -> Recall:
    services, search = scope.services, scope.services.search
    visible = await load_visible(scope, as_of)
    snapshot, team = visible.snapshot, visible.team
    ticket_key = partial(child_key, snapshot.key, "ticket")
    ticket_id = ticket.id if isinstance(ticket, Ticket) else ticket
    answering = ticket_key(ticket_id) if ticket_id else None
    filters = conditions_of(wanted)
    where = [*filters, tickets.c.created_at < as_of] if as_of else filters
    allowed = None
    if filters:
        async with services.database.read() as connection:
            keys = await newest_keys(connection, snapshot.key, shown_by(scope.view), *where)
        allowed = dict.fromkeys(keys)  # in order, and quick to look up
    if text.strip():
        if answering and answering in visible.headers:
            text = _with_topic(
                ticket if isinstance(ticket, Ticket) else await _ticket(scope, answering), text
            )
        query = await search.query(text, visible.now)
        ours = teams = None
        if snapshot.key:
            ours, archived = await shelf_for(services, snapshot, query, where, skip=answering)
            visible = await with_archived(scope, visible, archived)
        if team.playbook or team.sections:
            teams = await search.shelf(TeamShelf(services), team.version)
        ranked = await asyncio.to_thread(
            _rank, visible, query, ours, teams, ticket_id, limit, allowed
        )
    else:
        newest = [Match(key, 0.0, False, "") for key in allowed or () if key != answering][:limit]
        ranked = _Ranked(await asyncio.to_thread(brief, visible, ticket_id), newest)

    facts = {fact.id: fact for fact in (*ranked.facts, *ranked.brief.environment)}
    found = Recall(
        facts=tuple(facts.values()), brief=ranked.brief, keyword_only=search.keyword_only
    )
    async with services.database.read() as connection:
        matched = await _matched(connection, ranked.tickets, text, as_of)
        hits = [hit_of(*each) for each in matched]
        if text.strip() and snapshot.lessons.has_entities:
            left_out = tickets.c.key.not_in([answering or "", *without])
            read_by_then = [tickets.c.updated_at < as_of] if as_of else []
            graph = Graph(
                connection, snapshot.key, [shown_by(scope.view), left_out, *filters, *read_by_then]
            )
            hits += map(_tied_hit, await graph.follow(text, [each for each, _ in matched]))
        failed = _with_failed_fix(visible, {hit.key for hit in hits})
        found = replace(
            found,
            tickets=tuple(replace(hit, fix=()) if hit.key in failed else hit for hit in hits),
            procedure=await _with_track_record(connection, visible, ranked.procedure),
            docs=tuple(team.hits(ranked.sections)),
        )
    if without:
        found = await _leave_out(scope, found, without)
    return with_block(found, ticket_key, as_of)


async def _leave_out(scope: Scope, found: Recall, keys: Collection[str]) -> Recall:
    """Drops these records, whatever gives the same steps, and tickets reached through them."""
    procedure = found.procedure.procedure if found.procedure else None
    async with scope.services.database.read() as connection:
        summaries = [ticket_of(row).summary for row in await ticket_rows(connection, keys)]
    steps = {each.fix for each in summaries if each and each.fix}
    if procedure and procedure.key in keys:
        steps.add(procedure.steps)

    def stays(hit: TicketHit) -> bool:
        quoted = {hit.key, *(hop.tie.ticket_key for hop in hit.via)}
        return quoted.isdisjoint(keys) and hit.fix not in steps

    return replace(
        found,
        tickets=tuple(filter(stays, found.tickets)),
        procedure=None if procedure and procedure.steps in steps else found.procedure,
        docs=tuple(each for each in found.docs if each.section.key not in keys),
    )


async def _ticket(scope: Scope, key: str) -> Ticket | None:
    async with scope.services.database.read() as connection:
        return next(map(ticket_of, await ticket_rows(connection, [key])), None)


def _with_topic(ticket: Ticket | None, text: str) -> str:
    """Adds the ticket's topic, since "what do you recommend?" alone would match nothing."""
    if ticket is None:
        return text
    topic = (ticket.subject.rstrip("…"), ticket.scratchpad.intent, *ticket.scratchpad.entities)
    said = " ".join(text[:10_000].split())
    new = [each for each in topic if ticket_text.has_words(each) and each not in said]
    return f"{one_line(' '.join(new), 400)}\n{text}".strip()


def _rank(
    visible: VisibleMemory,
    query: Query,
    ours: Shelf | None,
    teams: Shelf | None,
    ticket_id: str | None,
    limit: int,
    allowed: Collection[str] | None,
) -> _Ranked:
    ranked = _Ranked(brief(visible, ticket_id))
    candidates: list[tuple[Shelf, frozenset[str]]] = []
    if ours:
        among = visible.searchable if allowed is None else visible.searchable.intersection(allowed)
        if ticket_id:
            among -= {child_key(visible.snapshot.key, "ticket", ticket_id)}
        matches = ours.tickets(query, among, private=visible.view.is_staff, limit=limit)
        facts = {fact.id: fact for fact in visible.facts}
        relevant = ours.facts(query, facts, _MOST_FACTS) if facts else []
        ranked = replace(ranked, tickets=matches, facts=[facts[match.key] for match in relevant])
        candidates.append((ours, visible.trigger_keys))
    if teams:
        team = visible.team
        readable = team.readable_sections(visible.view)
        if readable:
            ranked = replace(ranked, sections=teams.sections(query, readable, _MOST_SECTIONS))
        candidates.append((teams, frozenset(team.playbook)))
    candidates = [(shelf, keys) for shelf, keys in candidates if keys]
    for match in best_procedures(query, candidates, procedure_key):
        key = procedure_key(match.key)
        procedure = visible.procedure(key)
        if (
            procedure
            and not visible.withholds(key)
            and _matches_well_enough(visible, match, ranked)
        ):
            return replace(ranked, procedure=ProcedureHit(procedure, match.score, match.strong))
    return ranked


def _matches_well_enough(visible: VisibleMemory, match: Match, ranked: _Ranked) -> bool:
    """A procedure learned from one ticket is just that ticket's fix, so it needs a strong match."""
    key = procedure_key(match.key)
    solved = {outcome.ticket_key for outcome in visible.outcomes.get(key, ()) if outcome.worked}
    if key not in visible.learned or len(solved) > 1:
        return True
    if solved & visible.searchable:
        return any(ticket.strong and ticket.key in solved for ticket in ranked.tickets)
    return match.strong


def _with_failed_fix(visible: VisibleMemory, hits: set[str]) -> frozenset[str]:
    """Returns the hits whose fix became a procedure that is now retired or withheld."""
    return frozenset(
        outcome.ticket_key
        for key, outcomes in visible.outcomes.items()
        for outcome in outcomes
        if outcome.worked
        and outcome.ticket_key in hits
        and (key in visible.learned or key in visible.team.playbook)
        and (visible.procedure(key) is None or visible.withholds(key))
    )


async def _with_track_record(
    connection: AsyncConnection, visible: VisibleMemory, hit: ProcedureHit | None
) -> ProcedureHit | None:
    if hit is None or hit.procedure.key in visible.learned:
        return hit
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
            found.append((ticket_of(row), match))
        elif (whole := await load_ticket(connection, match.key)) and (
            earlier := _as_it_was(whole, match, text, as_of)
        ):
            found.append(earlier)
    return found


def _tied_hit(tied: Tied) -> TicketHit:
    *path, own = tied.via
    hit = hit_of(tied.ticket, Match(tied.ticket.key, 0.0, False, own.tie.quote))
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
