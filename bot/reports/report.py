"""Reads a period from the store, and puts its figures together by week, customer and kind."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import dropwhile
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Row, Select, case, exists, func, select, true

from bot.agent.turn import Grounding
from bot.conversation.events import Milestone
from bot.reports.figures import (
    INDIVIDUALS,
    AskedTicket,
    Charge,
    Figures,
    MilestoneRow,
    ReportAccount,
    ReportPeriod,
    Spend,
    Topic,
    measure,
    ticket_result,
)
from bot.store.tables import milestones, threads, usage
from memory import Circle, Customer, MemoryManager, NoteKind, Role
from memory.accounts.alike import FEWEST_ALIKE
from memory.sql import citations, customers, messages, notes, tickets
from memory.text import one_line

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

MOST_LISTED = 50

AnyRow = Row[*tuple[Any, ...]]
Rows = Sequence[AnyRow]

_TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
ACCOUNT = (customers.c.id.label("customer_id"), customers.c.name, customers.c.is_person)
_TOPIC = (*tickets.c["id", "subject", "created_at", "url", "circle"], *ACCOUNT)


@dataclass(frozen=True, slots=True)
class Week:
    start: datetime
    figures: Figures


@dataclass(frozen=True, slots=True)
class CustomerRow:
    id: str | None
    name: str
    figures: Figures


@dataclass(frozen=True, slots=True)
class KindRow:
    kind: str | None  # None for tickets that have none yet
    figures: Figures  # without the cost, which is not kept by kind


@dataclass(frozen=True, slots=True)
class RecurringProblem:
    """Tickets of one customer that memory takes for the same problem."""

    latest: Topic
    in_period: int
    in_all: int
    since: datetime


@dataclass(frozen=True, slots=True)
class BadlyRated:
    """A ticket whose last rating was a thumbs-down, with our last reply before that."""

    topic: Topic
    answer: str


@dataclass(frozen=True, slots=True)
class Report:
    period: ReportPeriod
    customer: str | None  # the name of the only one, if the report is about one
    total: Figures
    weeks: tuple[Week, ...]  # oldest first
    customers: tuple[CustomerRow, ...]  # busiest first
    kinds: tuple[KindRow, ...]  # most frequent first
    recurring: tuple[RecurringProblem, ...]  # most frequent first
    unsourced: tuple[Topic, ...]  # newest first
    badly_rated: tuple[BadlyRated, ...]  # newest first

    @property
    def is_empty(self) -> bool:
        return self.total.is_blank and not self.recurring

    @property
    def active_weeks(self) -> list[Week]:
        """From the first in which anything happened."""
        return list(dropwhile(lambda week: week.figures.is_blank, self.weeks))


def compile_report(
    period: ReportPeriod,
    requests: Sequence[AskedTicket],
    charges: Sequence[Charge],
    problems: Iterable[Sequence[Topic]],
    *,
    customer: str | None = None,
    quote_private: bool = False,
) -> Report:
    """A ticket belongs to the week it was asked in, and a model call to the week it was made in.

    Private tickets always count. `quote_private` says whether their words may be listed.
    """

    def quotable(topics: Iterable[Topic]) -> list[Topic]:
        shown = (topic for topic in topics if quote_private or not topic.private)
        return sorted(shown, key=lambda topic: (topic.at, topic.ticket), reverse=True)

    requests = [request for request in requests if request.result.asked_at >= period.start]
    unsourced = (r.topic for r in requests if r.result.grounding is Grounding.NONE)
    disliked = {r.topic: r.rated_answer for r in requests if r.result.helpful is False}
    return Report(
        period=period,
        customer=customer,
        total=_measure(requests, charges),
        weeks=_by_week(period, requests, charges),
        customers=_by_customer(requests, charges),
        kinds=_by_kind(requests),
        recurring=_recurring(period, map(quotable, problems)),
        unsourced=tuple(quotable(unsourced)[:MOST_LISTED]),
        badly_rated=tuple(BadlyRated(t, disliked[t]) for t in quotable(disliked)[:MOST_LISTED]),
    )


def _by_week(
    period: ReportPeriod, requests: Sequence[AskedTicket], charges: Sequence[Charge]
) -> tuple[Week, ...]:
    asked = grouped(requests, lambda request: period.week_of(request.result.asked_at))
    charged = grouped(charges, lambda charge: charge.week)
    return tuple(
        Week(monday, _measure(asked[week], charged[week]))
        for week, monday in enumerate(period.mondays)
    )


def _by_customer(
    requests: Sequence[AskedTicket], charges: Sequence[Charge]
) -> tuple[CustomerRow, ...]:
    asked = grouped(requests, lambda request: request.account)
    charged = grouped(charges, lambda charge: charge.account)
    accounts: set[ReportAccount] = {*asked, *filter(None, charged)}
    return tuple(
        CustomerRow(account.id, account.name, _measure(asked[account], charged[account]))
        for account in sorted(accounts, key=lambda a: (-len(asked[a]), a.name, a.id or ""))
    )


def _by_kind(requests: Sequence[AskedTicket]) -> tuple[KindRow, ...]:
    asked = grouped(requests, lambda request: request.kind)
    kinds = sorted(asked, key=lambda kind: (-len(asked[kind]), kind or ""))
    return tuple(KindRow(kind, _measure(asked[kind], ())) for kind in kinds)


def _recurring(
    period: ReportPeriod, groups: Iterable[Sequence[Topic]]
) -> tuple[RecurringProblem, ...]:
    problems = [
        RecurringProblem(
            group[0], sum(t.at >= period.start for t in group), len(group), group[-1].at
        )
        for group in groups
        if len(group) >= FEWEST_ALIKE and group[0].at >= period.start
    ]
    problems.sort(key=lambda each: (each.in_period, each.in_all, each.latest.at), reverse=True)
    return tuple(problems[:MOST_LISTED])


def _measure(requests: Sequence[AskedTicket], charges: Sequence[Charge]) -> Figures:
    return measure(requests, sum((charge.spend for charge in charges), Spend()))


def grouped(items: Iterable[T], key: Callable[[T], K]) -> defaultdict[K, list[T]]:
    groups: defaultdict[K, list[T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


async def load_report(
    memory: MemoryManager, weeks: int, customer: Customer | None, *, quote_private: bool
) -> Report:
    period = ReportPeriod.last(weeks, memory.clock())
    requests = await load_requests(memory, period.start, customer)
    async with memory.database.read() as conn:
        paid = (await conn.execute(_charges(period).where(only(customer)))).all()
        alike = (await conn.execute(_alike(period).where(only(customer)))).all()
    charges = [Charge(row.week, account_of(row) if row.name else None, _spend(row)) for row in paid]
    groups = grouped(alike, lambda row: (row.customer_id, row.citer)).values()
    problems = ([*map(_topic, group)] for group in groups)
    name = customer.name if customer else None
    return await asyncio.to_thread(
        compile_report,
        period,
        requests,
        charges,
        problems,
        customer=name,
        quote_private=quote_private,
    )


async def load_requests(
    memory: MemoryManager, since: datetime, customer: Customer | None
) -> list[AskedTicket]:
    """The tickets in which something was asked since then, even if they began earlier."""
    async with memory.database.read() as conn:
        asked = (await conn.execute(_asked(since).where(only(customer)))).all()
        events = (await conn.execute(_events(since).where(only(customer)))).all()
    return await asyncio.to_thread(list, _requests(asked, events))


async def spent_on(memory: MemoryManager, ticket_key: str) -> Spend:
    query = select(*_sums(usage.c)).where(usage.c.ticket_key == ticket_key)
    async with memory.database.read() as conn:
        return _spend((await conn.execute(query)).one())


def only(customer: Customer | None) -> ColumnElement[bool]:
    return customers.c.key == customer.key if customer else true()


def _was_asked(since: datetime) -> ColumnElement[bool]:
    """A bare "hello" in a DM is answered too, but it is not a significant ticket."""
    asks = milestones.alias()
    keys = select(asks.c.ticket_key).where(asks.c.kind == Milestone.ASKED, asks.c.at >= since)
    return tickets.c.key.in_(keys) & tickets.c.significant


def _asked(since: datetime) -> Select[Any]:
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
        .where(_was_asked(since))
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


def _events(since: datetime) -> Select[Any]:
    return (
        select(*milestones.c["ticket_key", "kind", "at", "detail"])
        .select_from(milestones.join(tickets).join(customers))
        .where(_was_asked(since))
        .order_by(milestones.c.id)
    )


def _charges(period: ReportPeriod) -> Select[Any]:
    # The two databases have no date function in common.
    newest_first = reversed(list(enumerate(period.mondays)))
    week = case(*((usage.c.at >= monday, number) for number, monday in newest_first))
    calls = select(usage, week.label("week")).where(usage.c.at >= period.start).subquery()
    paid_for = calls.outerjoin(tickets, calls.c.ticket_key == tickets.c.key).outerjoin(customers)
    groups = (calls.c.week, *ACCOUNT)
    return select(*groups, *_sums(calls.c)).select_from(paid_for).group_by(*groups)


def _sums(calls: Any) -> list[ColumnElement[Any]]:
    return [
        func.count().label("calls"),
        func.count(calls.dollars).label("priced"),
        *(func.coalesce(func.sum(calls[name]), 0).label(name) for name in (*_TOKENS, "dollars")),
    ]


def _alike(period: ReportPeriod) -> Select[Any]:
    is_alive = (notes.c.kind == NoteKind.ALIKE) & (notes.c.at >= period.start)
    return (
        select(citations.c.citer, *_TOPIC)
        .join_from(citations, tickets, tickets.c.key == citations.c.source)
        .join(customers, customers.c.key == tickets.c.customer_key)
        .where(citations.c.citer.in_(select(notes.c.key).where(is_alive)))
    )


def _requests(asked: Rows, events: Rows) -> Iterator[AskedTicket]:
    histories = defaultdict(list)
    for row in events:
        histories[row.ticket_key].append(MilestoneRow(Milestone(row.kind), row.at, row.detail))
    for row in asked:
        if result := ticket_result(histories[row.key], engineer_spoke=row.spoke):
            yield AskedTicket(
                account_of(row),
                _topic(row),
                result,
                row.waiting_since is not None,
                row.kind,
                one_line(row.rated_answer or "", 500),
                row.key,
            )


def account_of(row: AnyRow) -> ReportAccount:
    return INDIVIDUALS if row.is_person else ReportAccount(row.customer_id, row.name)


def _topic(row: AnyRow) -> Topic:
    return Topic(row.id, row.name, row.subject, row.created_at, row.url, row.circle == Circle.ROOM)


def _spend(row: AnyRow) -> Spend:
    return Spend(
        calls=row.calls,
        **{name: int(getattr(row, name)) for name in _TOKENS},
        dollars=float(row.dollars),
        unpriced_calls=row.calls - row.priced,
    )
