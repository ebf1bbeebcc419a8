"""What anyone should know about a customer before answering them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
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
from memory.records.lessons import Promise
from memory.records.results import Brief, Remark
from memory.store.rows import AnyRow
from memory.store.tables import UtcDateTime, tickets
from memory.store.tickets import shown_by
from memory.text.words import one_line
from memory.visibility import Circle, View

RECURRING = 3  # tickets that make an insight
_MOST_LINES = 5
_MOST_PROBLEMS = 3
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
    problems = map(recurrence, recurring(parts["recurring"]).values())
    preferences = (
        _remark(f"They prefer: {text}", row) for row in parts["preferences"] for text in row.texts
    )
    facts = nlargest(_MOST_FACTS, visible.facts, key=attrgetter("is_constraint", "valid_from"))
    return Brief(
        open_tickets=_first(still_open),
        promises=tuple(map(_promise, sorted(shown, key=attrgetter("made_at"), reverse=True))),
        environment=tuple(facts),
        decisions=_first(decisions, _MOST_DECISIONS),
        insights=_first(_failures(visible), 3) + _first(problems) + _first(preferences),
    )


def recurring(newest_first: Iterable[AnyRow]) -> dict[str, list[AnyRow]]:
    """The tickets of each insight."""
    groups: dict[str, list[AnyRow]] = {}
    for row in newest_first:
        if row.insight:
            groups.setdefault(row.insight, []).append(row)
    return {key: rows for key, rows in groups.items() if len(rows) >= RECURRING}


def recurrence(rows: Sequence[AnyRow]) -> Remark:
    text = f"Recurring, {len(rows)} times since {rows[-1].created_at:%Y-%m-%d}: {rows[0].subject}"
    return Remark(one_line(text, 200), rows[0].created_at, tuple(row.id for row in rows))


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
            *tickets.c["id", "subject", "insight", "created_at", "resolved_at"],
            (cast(null(), JSON) if texts is None else texts).label("texts"),
        )
        newest = query.where(ours, which).order_by(tickets.c.created_at.desc()).limit(limit)
        return select(newest.subquery())

    def remarks(name: str) -> Select[Any]:
        has_some = tickets.c.summary[(name, 0)].as_string().is_not(None)
        return part(name, has_remarks & has_some, _MOST_REMARKED, tickets.c.summary[name])

    has_insight = tickets.c.insight.is_not(None)
    latest_problems = (
        select(tickets.c.insight)
        .where(ours, has_insight)
        .group_by(tickets.c.insight)
        .having(func.count() >= RECURRING)
        .order_by(func.max(tickets.c.created_at).desc())
        .limit(_MOST_PROBLEMS)
        .correlate(None)
    )
    return union_all(
        remarks("decisions"),
        remarks("preferences"),
        part("open", is_open & tickets.c.significant, _MOST_LINES + 1),
        part("recurring", has_insight & tickets.c.insight.in_(latest_problems), None),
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
