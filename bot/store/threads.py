"""Threads, and which of them each Slack message belongs to."""

from dataclasses import dataclass, fields
from datetime import datetime
from enum import StrEnum
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import (
    ColumnElement,
    Row,
    bindparam,
    delete,
    exists,
    insert,
    select,
    update,
)
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation.thread import CheckMarks, History, Question, State, Thread, Triage
from bot.store.approvals import ApprovalStage
from bot.store.channels import key_of
from bot.store.tables import answers, approvals, channels, insert_if_new, jobs, posts, threads
from memory import Audience, Circle
from memory.sql import promises


class PostKind(StrEnum):
    TOP = "top"  # a top-level message
    REPLY = "reply"
    CARD = "card"  # ours, for staff; replies under it are private notes
    DRAFT = "draft"  # the card of a draft, while it has its buttons
    NOTE = "note"

    @property
    def is_card(self) -> bool:
        return self in (PostKind.CARD, PostKind.DRAFT)


@dataclass(frozen=True, slots=True)
class Located:
    """A Slack message that we know, and its thread."""

    thread: Thread
    kind: PostKind
    message_id: str | None


_ADD = insert_if_new(threads)
_ADD_POST = insert(posts)
_GET = select(threads).where(threads.c.ticket_key == bindparam("key"))
_LOCK = _GET.with_for_update()
_SAVE = update(threads).where(threads.c.ticket_key == bindparam("key"))
_POST = (posts.c.channel_key == bindparam("channel")) & (posts.c.ts == bindparam("posted"))
_LOCATE = (
    select(threads, posts.c.kind, posts.c.message_id)
    .join(posts, posts.c.ticket_key == threads.c.ticket_key)
    .where(_POST)
)
_LATEST = (
    select(threads)
    .where(threads.c.channel_key == bindparam("channel"), threads.c.asker == bindparam("person"))
    .order_by(threads.c.top_ts.desc())
    .limit(1)
)
_POSTED = (
    select(posts.c.ts)
    .where(posts.c.ticket_key == bindparam("key"), posts.c.kind == bindparam("kind"))
    .order_by(posts.c.ts)
)
_CLOSE_DRAFT_CARDS = (
    update(posts)
    .where(posts.c.ticket_key == bindparam("ticket"), posts.c.kind == PostKind.DRAFT)
    .where(
        ~exists().where(answers.c.ticket_key == posts.c.ticket_key, answers.c.card_ts == posts.c.ts)
    )
    .values(kind=PostKind.CARD)
    .returning(posts.c.ts)
)
UNRESOLVED = threads.c.state.in_([state for state in State if state is not State.RESOLVED])
# These two are `Case.is_personal` and `Case.is_hidden_from_staff`. They need a join to `channels`.
IS_PERSONAL = (threads.c.circle == Circle.ROOM) & channels.c.link_mode.is_(None)
IS_HIDDEN_FROM_STAFF = IS_PERSONAL & ~threads.c.went_to_staff
# This is `Case.staff_may_read`, which also covers a linked private channel.
STAFF_MAY_READ = (threads.c.circle != Circle.ROOM) | threads.c.went_to_staff
_NAMES = threads.c.keys()
_PLAIN_FIELDS = [field.name for field in fields(Thread) if field.name in _NAMES]
_HISTORY_FIELDS = [field.name for field in fields(History)]
_QUESTIONS = TypeAdapter(tuple[Question, ...])
_TRIAGE = TypeAdapter(Triage)
_CHECK_MARKS = TypeAdapter(CheckMarks)


async def get(conn: AsyncConnection, ticket_key: str, *, lock: bool = False) -> Thread | None:
    row = (await conn.execute(_LOCK if lock else _GET, {"key": ticket_key})).first()
    return None if row is None else thread_of(row)


async def add(conn: AsyncConnection, thread: Thread) -> bool:
    """False if its ticket already has a thread."""
    return (await conn.execute(_ADD[conn.dialect.name], _values(thread))).rowcount == 1


async def save(conn: AsyncConnection, thread: Thread, before: Thread) -> None:
    """Only what changed, since each column that is named has its indexes rewritten."""
    stored = _values(before)
    if changed := {name: new for name, new in _values(thread).items() if new != stored[name]}:
        await conn.execute(_SAVE, {"key": thread.ticket_key, **changed})


async def locate(conn: AsyncConnection, channel_key: str, ts: str) -> Located | None:
    row = (await conn.execute(_LOCATE, {"channel": channel_key, "posted": ts})).first()
    return None if row is None else located_of(row)


async def locate_in(conn: AsyncConnection, slack_id: str, ts: str) -> Located | None:
    """Like `locate`, for a channel that is known by its Slack id."""
    return await locate(conn, await key_of(conn, slack_id) or "", ts)


async def rooted_at(conn: AsyncConnection, channel_key: str, ts: str) -> list[Thread]:
    return await _where(conn, threads.c.channel_key == channel_key, threads.c.root_ts == ts)


async def latest(conn: AsyncConnection, channel_key: str, asker: str) -> Thread | None:
    row = (await conn.execute(_LATEST, {"channel": channel_key, "person": asker})).first()
    return None if row is None else thread_of(row)


async def add_post(
    conn: AsyncConnection,
    ticket_key: str,
    channel_key: str,
    ts: str,
    kind: PostKind,
    message_id: str | None = None,
) -> None:
    where = {"channel_key": channel_key, "ts": ts}
    await conn.execute(
        _ADD_POST, {**where, "ticket_key": ticket_key, "kind": kind, "message_id": message_id}
    )


async def drop_post(conn: AsyncConnection, ticket_key: str, ts: str) -> None:
    await conn.execute(delete(posts).where(posts.c.ticket_key == ticket_key, posts.c.ts == ts))


async def posted(conn: AsyncConnection, ticket_key: str, kind: PostKind) -> list[str]:
    """The `ts` of a ticket's messages of one kind, oldest first."""
    return list(await conn.scalars(_POSTED, {"key": ticket_key, "kind": kind}))


async def close_draft_cards(conn: AsyncConnection, ticket_key: str) -> list[str]:
    """Mark the cards whose drafts are gone as closed, and return the `ts` of each."""
    return list(await conn.scalars(_CLOSE_DRAFT_CARDS, {"ticket": ticket_key}))


async def unresolved_of(conn: AsyncConnection, customer_key: str) -> list[Thread]:
    return await _where(conn, threads.c.customer_key == customer_key, UNRESOLVED)


async def in_channel(conn: AsyncConnection, channel_key: str) -> list[Thread]:
    return await _where(conn, threads.c.channel_key == channel_key)


async def active_channels(conn: AsyncConnection, since: datetime) -> set[str]:
    return set(await conn.scalars(select(threads.c.channel_key).where(_active(since)).distinct()))


async def active_in(conn: AsyncConnection, channel_key: str, since: datetime) -> list[Thread]:
    return await _where(conn, threads.c.channel_key == channel_key, _active(since))


async def waiting(conn: AsyncConnection) -> list[Thread]:
    return await _where(conn, UNRESOLVED, threads.c.waiting_since.is_not(None))


async def idle(conn: AsyncConnection, before: datetime) -> list[Thread]:
    """Quiet since then, and owed no answer, approval or promise."""
    undecided = exists().where(
        approvals.c.ticket_key == threads.c.ticket_key, approvals.c.stage == ApprovalStage.WAITING
    )
    promised = exists().where(
        promises.c.ticket_key == threads.c.ticket_key, promises.c.ours, promises.c.done_at.is_(None)
    )
    quiet = (threads.c.active_at < before) & threads.c.waiting_since.is_(None)
    return await _where(conn, UNRESOLVED, quiet, ~undecided, ~promised)


async def due_reminders(conn: AsyncConnection, now: datetime) -> list[Thread]:
    return await _where(conn, UNRESOLVED, threads.c.remind_at <= now)


async def stranded(conn: AsyncConnection) -> list[Thread]:
    """Threads whose due answer has no job and no draft, as when an erasure took the draft."""
    has_job = exists().where(jobs.c.ticket_key == threads.c.ticket_key, jobs.c.failed_at.is_(None))
    has_draft = exists().where(
        answers.c.ticket_key == threads.c.ticket_key, answers.c.turn == threads.c.turn
    )
    return await _where(conn, UNRESOLVED, threads.c.owed, ~has_job, ~has_draft)


async def needs_summary(conn: AsyncConnection, customer_key: str, ticket_id: str) -> str | None:
    """The ticket's key, if it came from Slack and no job for it is waiting or has failed."""
    has_job = exists().where(jobs.c.ticket_key == threads.c.ticket_key)
    this = (threads.c.customer_key == customer_key) & (threads.c.ticket_id == ticket_id)
    return next((thread.ticket_key for thread in await _where(conn, this, ~has_job)), None)


def _active(since: datetime) -> ColumnElement[bool]:
    return UNRESOLVED | (threads.c.active_at > since)


async def _where(conn: AsyncConnection, *conditions: ColumnElement[bool]) -> list[Thread]:
    found = select(threads).where(*conditions).order_by(threads.c.root_ts)
    return [thread_of(row) for row in await conn.execute(found)]


def located_of(row: Row[Any]) -> Located:
    return Located(thread_of(row), PostKind(row.kind), row.message_id)


def _values(thread: Thread) -> dict[str, Any]:
    marks, triage = thread.check_marks, thread.triage
    return {
        **{name: getattr(thread, name) for name in _PLAIN_FIELDS},
        **{name: getattr(thread.history, name) for name in _HISTORY_FIELDS},
        "owed": thread.answer_due,
        "circle": thread.audience.circle,
        "room": thread.audience.room,
        "questions": _QUESTIONS.dump_python(thread.questions, mode="json") or None,
        "triage": triage and _TRIAGE.dump_python(triage, mode="json"),
        "check_marks": marks and _CHECK_MARKS.dump_python(marks, mode="json"),
    }


def thread_of(row: Row[Any]) -> Thread:
    """From a row that starts with the table's columns."""
    values = dict(zip(_NAMES, row, strict=False))
    marks, triage = values.pop("check_marks"), values.pop("triage")
    return Thread(
        audience=Audience(Circle(values.pop("circle")), values.pop("room")),
        history=History(*(values.pop(name) for name in _HISTORY_FIELDS)),
        answer_due=values.pop("owed"),
        state=State(values.pop("state")),
        questions=_QUESTIONS.validate_python(values.pop("questions") or ()),
        triage=triage and _TRIAGE.validate_python(triage),
        check_marks=marks and _CHECK_MARKS.validate_python(marks),
        **values,
    )
