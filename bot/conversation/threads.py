"""The rows of threads, of their Slack messages, of their answers and of their milestones."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Row, bindparam, delete, insert, select, text, update
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation.events import Milestone
from bot.conversation.thread import AnswerStage, OutgoingAnswer, State, Thread
from bot.store.tables import PostKind, answers, insert_if_new, milestones, posts, threads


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
_POSTED = (
    select(posts.c.ts)
    .where(posts.c.ticket_key == bindparam("key"), posts.c.kind == bindparam("kind"))
    .order_by(posts.c.ts)
)
_RECORD = insert(milestones)
_SAVE_ANSWER = text(
    f"INSERT INTO answers ({', '.join(answers.c.keys())}) VALUES (:{', :'.join(answers.c.keys())}) "
    "ON CONFLICT (message_key) DO UPDATE SET stage = excluded.stage, sender = excluded.sender"
).bindparams(*[bindparam(column.name, type_=column.type) for column in answers.c])
UNRESOLVED = threads.c.state.in_([state for state in State if state is not State.RESOLVED])

_NAMES = threads.c.keys()
_THREAD = TypeAdapter(Thread)
_ANSWER = TypeAdapter(OutgoingAnswer)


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


async def latest(conn: AsyncConnection, channel_key: str, asker: str) -> Thread | None:
    theirs = select(threads).filter_by(channel_key=channel_key, asker=asker)
    row = (await conn.execute(theirs.order_by(threads.c.top_ts.desc()).limit(1))).first()
    return None if row is None else thread_of(row)


async def where(conn: AsyncConnection, *conditions: ColumnElement[bool]) -> list[Thread]:
    found = select(threads).where(*conditions).order_by(threads.c.root_ts)
    return [thread_of(row) for row in await conn.execute(found)]


async def add_post(
    conn: AsyncConnection,
    ticket_key: str,
    channel_key: str,
    ts: str,
    kind: PostKind,
    message_id: str | None = None,
) -> None:
    where = {"channel_key": channel_key, "ts": ts, "ticket_key": ticket_key}
    await conn.execute(_ADD_POST, where | {"kind": kind, "message_id": message_id})


async def drop_post(conn: AsyncConnection, ticket_key: str, ts: str) -> None:
    await conn.execute(delete(posts).where(posts.c.ticket_key == ticket_key, posts.c.ts == ts))


async def posted(conn: AsyncConnection, ticket_key: str, kind: PostKind) -> list[str]:
    """The `ts` of a ticket's messages of one kind, oldest first."""
    return list(await conn.scalars(_POSTED, {"key": ticket_key, "kind": kind}))


async def record_milestone(
    conn: AsyncConnection, ticket_key: str, kind: Milestone, at: datetime, detail: str = ""
) -> None:
    row = {"ticket_key": ticket_key, "kind": kind, "at": at, "detail": detail}
    await conn.execute(_RECORD, row)


async def save_answer(conn: AsyncConnection, answer: OutgoingAnswer) -> None:
    """Add the answer, or move a known one on to its next stage."""
    await conn.execute(_SAVE_ANSWER, asdict(answer))


async def get_answer(conn: AsyncConnection, message_key: str) -> OutgoingAnswer | None:
    row = (await conn.execute(select(answers).where(answers.c.message_key == message_key))).first()
    return None if row is None else answer_of(row)


async def remove_drafts(conn: AsyncConnection, ticket_key: str) -> list[str]:
    """Those that wait for staff. Returns their messages' keys."""
    waiting = (answers.c.ticket_key == ticket_key) & (answers.c.stage == AnswerStage.REVIEW)
    return list(await conn.scalars(delete(answers).where(waiting).returning(answers.c.message_key)))


def answer_of(row: Row[Any]) -> OutgoingAnswer:
    return _ANSWER.validate_python({column.name: row._mapping[column] for column in answers.c})


def located_of(row: Row[Any]) -> Located:
    return Located(thread_of(row), PostKind(row.kind), row.message_id)


def _values(thread: Thread) -> dict[str, Any]:
    values = _THREAD.dump_python(thread)
    values |= _THREAD.dump_python(
        thread, mode="json", include={"questions", "triage", "check_marks"}
    )
    values |= values["audience"] | values["history"]
    values |= {"owed": thread.answer_due, "questions": values["questions"] or None}
    return {name: values[name] for name in _NAMES}


def thread_of(row: Row[Any]) -> Thread:
    """From a row that starts with the table's columns."""
    values = dict(zip(_NAMES, row, strict=False))
    values |= {"answer_due": values["owed"], "questions": values["questions"] or ()}
    # The fields of these two are columns of the same row.
    return _THREAD.validate_python(values | {"audience": values, "history": values})
