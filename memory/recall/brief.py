"""What anyone should know about a customer before answering them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache
from heapq import nlargest
from operator import attrgetter
from typing import Any

from sqlalchemy import (
    JSON,
    ColumnElement,
    CompoundSelect,
    Select,
    bindparam,
    cast,
    func,
    literal,
    null,
    select,
    union_all,
)

from memory.promises import open_promises
from memory.recall.visible import VisibleMemory
from memory.records import TicketOutcome
from memory.records.lessons import Promise
from memory.records.results import Brief, Remark
from memory.store.rows import AnyRow
from memory.store.tables import UtcDateTime, tickets
from memory.store.tickets import shown_by
from memory.text.words import one_line
from memory.visibility import Circle, View

RECENT = 3  # tickets
_MOST_LINES = 5
_MOST_DECISIONS = 12
_MOST_REMARKED = 50  # tickets that are read for decisions, and for preferences, since many repeat
_MOST_FACTS = 60  # about what fills a block that holds nothing else


async def read_brief(visible: VisibleMemory, current_ticket: str | None = None) -> Brief:
    view, as_of = visible.view, visible.as_of
    values = {"customer": visible.key, "reader_room": view.room, "as_of": as_of}
    async with visible.services.database.read() as connection:
        rows = (await connection.execute(_tickets(view.circles, bool(as_of)), values)).all()
        is_owed = visible.has_open_promises or as_of
        promised = await open_promises(connection, visible.key, as_of) if is_owed else []
    parts = defaultdict(list)
    for row in sorted(rows, key=attrgetter("created_at", "id"), reverse=True):
        parts[row.part].append(row)

    still_open = (_remark(row.subject, row) for row in parts["open"] if row.id != current_ticket)
    shown = [each for each in promised if view.shows(each.audience, each.staff_access)]
    decisions = (_remark(text, row) for row in parts["decisions"] for text in row.texts)
    noted = (Remark(each.text, each.at, each.tickets, each.key) for each in visible.notes)
    recent = [_recent(row, as_of) for row in parts["recent"] if row.id != current_ticket]
    preferences = (
        _remark(f"They prefer: {text}", row) for row in parts["preferences"] for text in row.texts
    )
    facts = nlargest(_MOST_FACTS, visible.facts, key=attrgetter("is_constraint", "valid_from"))
    return Brief(
        open_tickets=_first(still_open),
        promises=tuple(map(_promise, sorted(shown, key=attrgetter("made_at"), reverse=True))),
        environment=tuple(facts),
        decisions=_first(decisions, _MOST_DECISIONS),
        notes=(*_first(_failures(visible), 3), *noted, *_first(preferences)),
        recent=tuple(recent[:RECENT]),
    )


@cache
def _tickets(circles: frozenset[Circle], has_as_of: bool) -> CompoundSelect[Any]:
    """One statement for the tickets behind each part of the brief. Each part has its own index."""
    ours = (tickets.c.customer_key == bindparam("customer")) & shown_by(View(circles))
    resolved_at = tickets.c.resolved_at
    is_open: ColumnElement[bool] = resolved_at.is_(None)
    has_remarks: ColumnElement[bool] = tickets.c.has_remarks.is_(True)
    if has_as_of:
        as_of = bindparam("as_of", type_=UtcDateTime)
        ours &= tickets.c.created_at < as_of
        is_open |= resolved_at >= as_of
        has_remarks &= func.coalesce(resolved_at, tickets.c.updated_at) < as_of

    def part(name: str, which: Any, limit: int | None, texts: Any = None) -> Select[Any]:
        query = select(
            literal(name).label("part"),
            *tickets.c["id", "subject", "outcome", "created_at", "resolved_at"],
            (cast(null(), JSON) if texts is None else texts).label("texts"),
        )
        newest = query.where(ours, which).order_by(tickets.c.created_at.desc()).limit(limit)
        return select(newest.subquery())

    def remarks(name: str) -> Select[Any]:
        has_some = tickets.c.summary[(name, 0)].as_string().is_not(None)
        return part(name, has_remarks & has_some, _MOST_REMARKED, tickets.c.summary[name])

    return union_all(
        remarks("decisions"),
        remarks("preferences"),
        part("open", is_open & tickets.c.significant, _MOST_LINES + 1),
        part("recent", tickets.c.significant, RECENT + 1),
    )


def _failures(visible: VisibleMemory) -> Iterator[Remark]:
    """The procedures that failed the last time that they were tried, most recent first."""
    failing = [outcomes for outcomes in visible.outcomes.values() if not outcomes[-1].worked]
    for outcomes in sorted(failing, key=lambda outcomes: outcomes[-1].at, reverse=True):
        first, last = outcomes[0], outcomes[-1]
        if known := visible.known(last.procedure_key):
            steps = one_line(" ".join(known.procedure.steps), 140)
            text = f"Already failed for them: {one_line(known.procedure.name, 80)} ({steps})"
            yield Remark(text, last.at, tuple(dict.fromkeys([last.ticket_id, first.ticket_id])))


def _promise(promise: Promise) -> Remark:
    ids = (promise.ticket_id,) if promise.ticket_id else ()
    return Remark(promise.sentence, promise.made_at, ids, promise.id)


def _recent(row: AnyRow, as_of: datetime | None) -> Remark:
    """Only its subject, since a fix that is given with every question would be misapplied."""
    is_open = row.resolved_at is None or (as_of and row.resolved_at >= as_of)
    state = "open" if is_open else "closed" if row.outcome == TicketOutcome.UNKNOWN else row.outcome
    return Remark(f"({state}) {one_line(row.subject, 200)}", row.created_at, (row.id,))


def _remark(text: str, row: AnyRow) -> Remark:
    at = row.created_at if row.part == "open" else row.resolved_at or row.created_at
    return Remark(one_line(text, 400), at, (row.id,))


def _first(remarks: Iterable[Remark], limit: int = _MOST_LINES) -> tuple[Remark, ...]:
    distinct: dict[str, Remark] = {}
    for remark in remarks:
        distinct.setdefault(remark.text.casefold(), remark)
        if len(distinct) == limit:
            break
    return tuple(distinct.values())
