"""The rows of threads, of their Slack messages, of their answers and of their milestones."""

from dataclasses import asdict, dataclass, fields
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Row, bindparam, delete, insert, select, text, update
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.agent.turn import Grounding
from bot.conversation.events import Milestone
from bot.conversation.thread import (
    AnswerStage,
    CheckMarks,
    History,
    OutgoingAnswer,
    Question,
    State,
    Thread,
    Triage,
)
from bot.store.tables import PostKind, answers, insert_if_new, milestones, posts, threads
from memory import Audience, Circle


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


_RECORD = insert(milestones)
_SAVE_ANSWER = text(
    f"INSERT INTO answers ({', '.join(answers.c.keys())}) VALUES (:{', :'.join(answers.c.keys())}) "
    "ON CONFLICT (message_key) DO UPDATE SET stage = excluded.stage, sender = excluded.sender"
).bindparams(*[bindparam(column.name, type_=column.type) for column in answers.c])
UNRESOLVED = threads.c.state.in_([state for state in State if state is not State.RESOLVED])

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


async def rooted_at(conn: AsyncConnection, channel_key: str, ts: str) -> list[Thread]:
    return await where(conn, threads.c.channel_key == channel_key, threads.c.root_ts == ts)


async def latest(conn: AsyncConnection, channel_key: str, asker: str) -> Thread | None:
    row = (await conn.execute(_LATEST, {"channel": channel_key, "person": asker})).first()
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
    where = {"channel_key": channel_key, "ts": ts}
    await conn.execute(
        _ADD_POST, {**where, "ticket_key": ticket_key, "kind": kind, "message_id": message_id}
    )


async def drop_post(conn: AsyncConnection, ticket_key: str, ts: str) -> None:
    await conn.execute(delete(posts).where(posts.c.ticket_key == ticket_key, posts.c.ts == ts))


async def posted(conn: AsyncConnection, ticket_key: str, kind: PostKind) -> list[str]:
    """The `ts` of a ticket's messages of one kind, oldest first."""
    return list(await conn.scalars(_POSTED, {"key": ticket_key, "kind": kind}))


async def record_milestone(
    conn: AsyncConnection, ticket_key: str, kind: Milestone, at: datetime, detail: str = ""
) -> None:
    await conn.execute(
        _RECORD, {"ticket_key": ticket_key, "kind": kind, "at": at, "detail": detail}
    )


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
    mapping = row._mapping
    values = {column.name: mapping[column] for column in answers.c}
    values["stage"] = AnswerStage(values["stage"])
    values["shown"] = tuple(values["shown"])
    values["grounding"] = Grounding(values["grounding"])
    return OutgoingAnswer(**values)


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
