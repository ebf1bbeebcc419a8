"""Reads what a report needs from the store."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, case, exists, func, select, true

from bot.domain.effects import Milestone
from bot.reports.records import (
    INDIVIDUALS,
    AskedTicket,
    Charge,
    ReportAccount,
    ReportPeriod,
    Spend,
    Topic,
)
from bot.reports.report import Report, compile_report
from bot.reports.ticket_result import MilestoneRow, read_result
from bot.store.tables import milestones, threads, usage
from memory import Circle, Customer, Role
from memory.manager import MemoryManager
from memory.sql import customers, messages, tickets
from memory.text import one_line

Rows = Sequence[Row[Any]]

_TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_ACCOUNT = (customers.c.id.label("customer_id"), customers.c.name, customers.c.is_person)
_TOPIC = (*tickets.c["id", "subject", "created_at", "url", "circle"], *_ACCOUNT)


async def load_report(
    memory: MemoryManager, weeks: int, customer: Customer | None, *, quote_private: bool
) -> Report:
    period = ReportPeriod.last(weeks, memory.clock())
    ours = customers.c.key == customer.key if customer else true()
    queries = _asked(period), _events(period), _charges(period), _insights(period)
    async with memory.database.read() as conn:
        asked, events, charges, insights = [
            (await conn.execute(query.where(ours))).all() for query in queries
        ]
    return await asyncio.to_thread(
        lambda: compile_report(
            period,
            list(_requests(asked, events)),
            [Charge(row.week, _account(row) if row.name else None, _spend(row)) for row in charges],
            _problems(insights),
            customer=customer.name if customer else None,
            quote_private=quote_private,
        )
    )


async def spent_on(memory: MemoryManager, ticket_key: str) -> Spend:
    query = select(*_sums(usage.c)).where(usage.c.ticket_key == ticket_key)
    async with memory.database.read() as conn:
        return _spend((await conn.execute(query)).one())


def _asked_in(period: ReportPeriod) -> ColumnElement[bool]:
    """A bare "hello" in a DM is answered too, but it is not a significant ticket."""
    asks = milestones.alias()
    keys = select(asks.c.ticket_key).where(
        asks.c.kind == Milestone.ASKED, asks.c.at >= period.start
    )
    return tickets.c.key.in_(keys) & tickets.c.significant


def _asked(period: ReportPeriod) -> Select[Any]:
    engineer_spoke = exists().where(
        messages.c.ticket_key == tickets.c.key, messages.c.role == Role.AGENT, ~messages.c.private
    )
    return (
        select(
            *tickets.c["key", "kind"],
            threads.c.waiting_since,
            engineer_spoke.label("spoke"),
            _rated_answer().label("rated_answer"),
            *_TOPIC,
        )
        .select_from(tickets.join(customers).join(threads, threads.c.ticket_key == tickets.c.key))
        .where(_asked_in(period))
    )


def _rated_answer() -> ColumnElement[str]:
    disliked_at = select(func.max(milestones.c.at)).where(
        milestones.c.ticket_key == messages.c.ticket_key,
        milestones.c.kind == Milestone.RATED,
        milestones.c.detail == "down",
    )
    return (
        select(messages.c.text)
        .where(messages.c.ticket_key == tickets.c.key, messages.c.role != Role.CUSTOMER)
        .where(~messages.c.private, ~messages.c.draft)
        .where(messages.c.at <= disliked_at.scalar_subquery())
        .order_by(messages.c.at.desc())
        .limit(1)
        .scalar_subquery()
    )


def _events(period: ReportPeriod) -> Select[Any]:
    return (
        select(*milestones.c["ticket_key", "kind", "at", "detail"])
        .select_from(milestones.join(tickets).join(customers))
        .where(_asked_in(period))
        .order_by(milestones.c.id)
    )


def _charges(period: ReportPeriod) -> Select[Any]:
    # The two databases have no date function in common.
    newest_first = reversed(list(enumerate(period.mondays)))
    week = case(*((usage.c.at >= monday, number) for number, monday in newest_first))
    calls = select(usage, week.label("week")).where(usage.c.at >= period.start).subquery()
    paid_for = calls.outerjoin(tickets, calls.c.ticket_key == tickets.c.key).outerjoin(customers)
    groups = (calls.c.week, *_ACCOUNT)
    return select(*groups, *_sums(calls.c)).select_from(paid_for).group_by(*groups)


def _sums(calls: Any) -> list[ColumnElement[Any]]:
    return [
        func.count().label("calls"),
        func.count(calls.dollars).label("priced"),
        *(func.coalesce(func.sum(calls[name]), 0).label(name) for name in (*_TOKENS, "dollars")),
    ]


def _insights(period: ReportPeriod) -> Select[Any]:
    recent = tickets.alias()
    alive = select(recent.c.insight).where(recent.c.created_at >= period.start)
    return (
        select(tickets.c.insight, *_TOPIC)
        .join_from(tickets, customers)
        .where(tickets.c.insight.in_(alive.where(recent.c.insight.is_not(None))))
    )


def _requests(asked: Rows, events: Rows) -> Iterator[AskedTicket]:
    histories = defaultdict(list)
    for row in events:
        histories[row.ticket_key].append(MilestoneRow(Milestone(row.kind), row.at, row.detail))
    for row in asked:
        if result := read_result(histories[row.key], engineer_spoke=row.spoke):
            yield AskedTicket(
                _account(row),
                _topic(row),
                result,
                row.waiting_since is not None,
                row.kind,
                one_line(row.rated_answer or "", 500),
            )


def _problems(rows: Rows) -> list[list[Topic]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.customer_id, row.insight].append(_topic(row))
    return list(groups.values())


def _account(row: Row[Any]) -> ReportAccount:
    return INDIVIDUALS if row.is_person else ReportAccount(row.customer_id, row.name)


def _topic(row: Row[Any]) -> Topic:
    return Topic(row.id, row.name, row.subject, row.created_at, row.url, row.circle == Circle.ROOM)


def _spend(row: Row[Any]) -> Spend:
    return Spend(
        calls=row.calls,
        **{name: int(getattr(row, name)) for name in _TOKENS},
        dollars=float(row.dollars),
        unpriced_calls=row.calls - row.priced,
    )
