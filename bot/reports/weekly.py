"""What needs attention after a week: breaches, issues, overdue promises and unhappier customers."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from statistics import median
from zoneinfo import ZoneInfo

from sqlalchemy import select

from bot.conversation.events import Milestone
from bot.reports.figures import INDIVIDUALS, WEEK, AskedTicket, ReportAccount, Share, last_monday
from bot.reports.report import ACCOUNT, Rows, account_of, grouped, load_requests, only
from bot.slack.ids import is_user_id
from bot.store.tables import milestones
from memory import Customer, IssueKind, LinkState, MemoryManager
from memory.sql import customers, tickets

MOST_ISSUES = 5
LEAST_TICKETS = 3  # in each of the two weeks
_LEAST_RATINGS_LOST = 2
_LEAST_SHARE_LOST = 0.2
_LEAST_TIMES_LONGER = 1.5
_LEAST_SECONDS_LONGER = 600
_IMPORTED_PROMISE_COUNTS_FOR = timedelta(days=30)  # an import brings some that are years overdue


@dataclass(frozen=True, slots=True)
class Breaches:
    customer: str  # a name, as in the records below
    count: int
    urgent: int


@dataclass(frozen=True, slots=True)
class WidespreadIssue:
    id: str
    kind: IssueKind
    title: str
    customers: int


@dataclass(frozen=True, slots=True)
class OverduePromise:
    id: str
    customer: str
    text: str
    due: date


@dataclass(frozen=True, slots=True)
class WorseRatings:
    customer: str
    helpful: Share
    helpful_before: Share


@dataclass(frozen=True, slots=True)
class WorseWaits:
    customer: str
    median_seconds: float
    median_seconds_before: float


@dataclass(frozen=True, slots=True)
class WeeklyReview:
    """It holds nothing that staff may not read, and names accounts but never a person."""

    start: datetime
    end: datetime
    breaches: tuple[Breaches, ...]  # most first
    issues: tuple[WidespreadIssue, ...]  # most customers first
    overdue_promises: tuple[OverduePromise, ...]  # longest overdue first
    worse_ratings: tuple[WorseRatings, ...]
    worse_waits: tuple[WorseWaits, ...]


async def load_review(
    memory: MemoryManager, as_of: datetime, zone: ZoneInfo, customer: Customer | None = None
) -> tuple[WeeklyReview, set[str]]:
    """The last whole week before `as_of`, and the keys of the records that it rests on."""
    as_of = as_of.astimezone(zone)
    end = last_monday(as_of)
    start = end - WEEK
    breached = await _breached(memory, start, end, customer)
    issues, issue_keys = await _widespread(memory, as_of, customer)
    promises = await _overdue(memory, as_of.date(), customer)
    requests = await load_requests(memory, start - WEEK, customer)
    ratings, waits, compared = await asyncio.to_thread(got_worse, requests, start, as_of)
    review = WeeklyReview(start, end, _count(breached), issues, promises, ratings, waits)
    return review, {*(e.key for e in breached), *issue_keys, *(e.id for e in promises), *compared}


def got_worse(
    requests: Sequence[AskedTicket], start: datetime, as_of: datetime
) -> tuple[tuple[WorseRatings, ...], tuple[WorseWaits, ...], list[str]]:
    """Compares each account's week with the one before. Also returns the keys of their tickets."""
    ratings, waits, keys = [], [], []
    theirs = grouped(requests, lambda request: request.account)
    for account in sorted(theirs.keys() - {INDIVIDUALS}, key=lambda each: each.name):
        before, during = (_asked_in_week(theirs[account], each) for each in (start - WEEK, start))
        if rated := _worse_ratings(account, before, during):
            ratings.append(rated)
        if waited := _worse_waits(account, before, during, as_of):
            waits.append(waited)
        if rated or waited:
            keys += [each.key for each in (*before, *during)]
    return tuple(ratings), tuple(waits), keys


def _asked_in_week(requests: Sequence[AskedTicket], start: datetime) -> list[AskedTicket]:
    return [each for each in requests if start <= each.result.asked_at < start + WEEK]


def _worse_ratings(
    account: ReportAccount, before: Sequence[AskedTicket], during: Sequence[AskedTicket]
) -> WorseRatings | None:
    was, now = (
        Share.among(each.result.helpful for each in week if each.result.helpful is not None)
        for week in (before, during)
    )
    if min(was.of, now.of) < LEAST_TICKETS:
        return None
    lost = was.count * now.of / was.of - now.count  # thumbs up, against the earlier share
    is_worse = lost >= max(_LEAST_RATINGS_LOST, _LEAST_SHARE_LOST * now.of)
    return WorseRatings(account.name, now, was) if is_worse else None


def _worse_waits(
    account: ReportAccount,
    before: Sequence[AskedTicket],
    during: Sequence[AskedTicket],
    as_of: datetime,
) -> WorseWaits | None:
    earlier, later = (list(_waits(week, as_of)) for week in (before, during))
    if min(len(earlier), len(later)) < LEAST_TICKETS:
        return None
    was, now = median(earlier), median(later)
    is_worse = now >= max(was * _LEAST_TIMES_LONGER, was + _LEAST_SECONDS_LONGER)
    return WorseWaits(account.name, now, was) if is_worse else None


def _waits(requests: Sequence[AskedTicket], as_of: datetime) -> Iterator[float]:
    """A ticket that is still unanswered counts too, or ignoring a customer would look good."""
    for each in requests:
        if each.result.seconds_to_answer is not None:
            yield each.result.seconds_to_answer
        elif each.waits_for_us:
            yield (as_of - each.result.asked_at).total_seconds()


async def _breached(
    memory: MemoryManager, start: datetime, end: datetime, customer: Customer | None
) -> Rows:
    query = (
        select(tickets.c.key, milestones.c.detail, *ACCOUNT)
        .select_from(milestones.join(tickets).join(customers))
        .where(milestones.c.kind == Milestone.BREACHED)
        .where(milestones.c.at >= start, milestones.c.at < end)
        .where(only(customer))
    )
    async with memory.database.read() as conn:
        return (await conn.execute(query)).all()


def _count(breached: Rows) -> tuple[Breaches, ...]:
    counts = [
        Breaches(account.name, len(rows), sum(row.detail == "urgent" for row in rows))
        for account, rows in grouped(breached, account_of).items()
    ]
    return tuple(sorted(counts, key=lambda each: (-each.count, each.customer)))


async def _widespread(
    memory: MemoryManager, as_of: datetime, customer: Customer | None
) -> tuple[tuple[WidespreadIssue, ...], list[str]]:
    """Also returns the keys of those issues and of their tickets."""
    found = [e for e in await memory.issues.list() if e.customers and e.opened_at <= as_of]
    links = await memory.issues.links(*(each.key for each in found))
    linked = grouped((e for e in links if e.state is LinkState.LINKED), lambda e: e.issue_key)
    if customer:
        found = [e for e in found if any(t.customer_id == customer.id for t in linked[e.key])]
    found = found[:MOST_ISSUES]
    keys = [key for e in found for key in (e.key, *(t.ticket_key for t in linked[e.key]))]
    return tuple(WidespreadIssue(e.id, e.kind, e.title, e.customers) for e in found), keys


async def _overdue(
    memory: MemoryManager, today: date, customer: Customer | None
) -> tuple[OverduePromise, ...]:
    promises = await memory.promises.list(due_by=today - timedelta(days=1), ours=True, private=True)
    theirs = select(*ACCOUNT).where(customers.c.id.in_({each.customer for each in promises}))
    async with memory.database.read() as conn:
        accounts = {row.customer_id: account_of(row) for row in await conn.execute(theirs)}
    overdue = []
    for each in promises:
        account = accounts.get(each.customer)  # none, if it has just been erased
        if not (account and each.due) or (customer and each.customer != customer.id):
            continue
        if is_user_id(each.owner or "") or today - each.due <= _IMPORTED_PROMISE_COUNTS_FOR:
            # The words of a promise to one person may well name them.
            text = "Something promised to one person" if account == INDIVIDUALS else each.text
            overdue.append(OverduePromise(each.id, account.name, text, each.due))
    return tuple(overdue)
