"""A thread with its channel and its customer, in one read. Nearly every job starts here."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Row, bindparam, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation.events import Milestone
from bot.conversation.thread import OutgoingAnswer, Thread
from bot.slack.events import intake_key
from bot.store import incidents, pause, poor_ratings, spending
from bot.store.answers import answer_of
from bot.store.channels import CHANNEL_COLUMNS, Channel, channel_of
from bot.store.tables import answers, channels, jobs, milestones, posts, threads
from bot.store.threads import PostKind, thread_of
from memory import Customer
from memory.sql import customers, messages, tickets

CUSTOMER_COLUMNS = [customers.c[field.name] for field in fields(Customer)]
_GET = (
    select(threads, *CHANNEL_COLUMNS, *CUSTOMER_COLUMNS, pause.IS_ON.label("paused"))
    .join_from(threads, channels, channels.c.key == threads.c.channel_key)
    .join(customers, customers.c.key == threads.c.customer_key)
    .where(threads.c.ticket_key == bindparam("ticket"))
)

_theirs = threads.alias("theirs")
_COMPOSED_SINCE = (
    select(func.count())
    .join_from(_theirs, milestones, milestones.c.ticket_key == _theirs.c.ticket_key)
    .where(_theirs.c.customer_key == threads.c.customer_key)
    .where(_theirs.c.active_at > bindparam("since"))
    .where(milestones.c.kind == Milestone.COMPOSED, milestones.c.at > bindparam("since"))
)
_WITH_LIMITS = _GET.add_columns(
    _COMPOSED_SINCE.scalar_subquery(),
    spending.SPENT.scalar_subquery(),
    poor_ratings.WITHHELD.scalar_subquery(),
    incidents.ANY_DECLARED,
)

_UNREAD_EVENTS = select(func.count()).where(
    jobs.c.key == intake_key("") + channels.c.slack_id,
    jobs.c.id <= bindparam("place"),
    jobs.c.failed_at.is_(None),
)
_NEWEST_REPLY = select(func.max(posts.c.ts)).where(
    posts.c.ticket_key == threads.c.ticket_key, posts.c.kind == PostKind.REPLY
)
_WITH_TRAFFIC = (
    _GET.add_columns(answers, *messages.c["id", "text", "at"])
    .add_columns(_UNREAD_EVENTS.scalar_subquery(), _NEWEST_REPLY.scalar_subquery())
    .outerjoin(answers, answers.c.message_key == bindparam("answer"))
    .outerjoin(messages, messages.c.key == answers.c.message_key)
)


@dataclass(frozen=True, slots=True)
class CaseRow:
    thread: Thread
    channel: Channel
    customer: Customer
    paused: bool


@dataclass(frozen=True, slots=True)
class AnswerLimits:
    """What may hold back the next answer: the limits used so far, poor ratings and incidents."""

    answers_this_hour: int  # for this customer
    dollars_today: float
    withheld: frozenset[str]  # keys of the sources of answers that this customer rated down
    during_incident: bool  # one is declared, whoever it affects


@dataclass(frozen=True, slots=True)
class AnswerToPost:
    answer: OutgoingAnswer
    message_id: str
    text: str
    begun_at: datetime  # when the responder began to write it


@dataclass(frozen=True, slots=True)
class Traffic:
    """What must be known before posting to a thread."""

    unread_events: int  # in its channel, queued before the job that wants to post
    newest_ts: str
    to_post: AnswerToPost | None  # the answer that was asked for, unless it is gone


async def get(conn: AsyncConnection, ticket_key: str) -> CaseRow | None:
    row = (await conn.execute(_GET, {"ticket": ticket_key})).first()
    return None if row is None else _case(row)


async def get_with_limits(
    conn: AsyncConnection, ticket_key: str, now: datetime
) -> tuple[CaseRow, AnswerLimits] | None:
    values = {"ticket": ticket_key, "since": now - timedelta(hours=1), "day": now.date()}
    row = (await conn.execute(_WITH_LIMITS, values)).first()
    if row is None:
        return None
    composed, dollars, withheld, during_incident = row[-4:]
    sources = frozenset((withheld or "").split())
    return _case(row), AnswerLimits(composed, dollars or 0, sources, during_incident)


async def get_with_traffic(
    conn: AsyncConnection, ticket_key: str, place: int, message_key: str | None
) -> tuple[CaseRow, Traffic] | None:
    where = {"ticket": ticket_key, "place": place, "answer": message_key}
    if (row := (await conn.execute(_WITH_TRAFFIC, where)).first()) is None:
        return None
    message_id, text, at, unread, newest_reply = row[-5:]
    to_post = AnswerToPost(answer_of(row), message_id, text, at) if message_id else None
    return _case(row), Traffic(unread, max(row.top_ts, newest_reply or ""), to_post)


async def stored_posts(
    conn: AsyncConnection, thread: Thread, stamps: Sequence[str]
) -> dict[str, tuple[str, str]]:
    """The ticket's key and the text of each of these posts that the thread's readers may see."""
    is_it = (messages.c.ticket_key == posts.c.ticket_key) & (messages.c.id == posts.c.message_id)
    query = (
        select(posts.c.ts, posts.c.ticket_key, messages.c.text)
        .join_from(posts, messages, is_it)
        .join(threads, threads.c.ticket_key == posts.c.ticket_key)
        .where(posts.c.channel_key == thread.channel_key, posts.c.ts.in_(stamps))
        .where(
            threads.c.customer_key == thread.customer_key, threads.c.room == thread.audience.room
        )
    )
    return {ts: (key, text) for ts, key, text in await conn.execute(query)}


async def owner_of(conn: AsyncConnection, ticket_key: str) -> tuple[Customer, str] | None:
    """A ticket's customer and its id. It need not have a thread."""
    query = select(*CUSTOMER_COLUMNS, tickets.c.id).join_from(tickets, customers)
    row = (await conn.execute(query.where(tickets.c.key == ticket_key))).first()
    return None if row is None else (customer_of(row), row[-1])


def _case(row: Row[Any]) -> CaseRow:
    return CaseRow(thread_of(row), channel_of(row), customer_of(row), row.paused)


def customer_of(row: Row[*tuple[Any, ...]]) -> Customer:
    mapping = row._mapping
    return Customer(*(mapping[column] for column in CUSTOMER_COLUMNS))
