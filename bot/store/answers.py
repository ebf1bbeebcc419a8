"""The rows of answers and drafts."""

from dataclasses import asdict
from typing import Any

from sqlalchemy import Row, bindparam, delete, select, text, update
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.agent.turn import Grounding
from bot.conversation.thread import AnswerStage, OutgoingAnswer
from bot.store.tables import answers
from memory.sql import messages

_THIS = answers.c.message_key == bindparam("key")
_GET = select(answers).where(_THIS)
_SAVE = text(
    f"INSERT INTO answers ({', '.join(answers.c.keys())}) VALUES (:{', :'.join(answers.c.keys())}) "
    "ON CONFLICT (message_key) DO UPDATE SET stage = excluded.stage, sender = excluded.sender"
).bindparams(*[bindparam(column.name, type_=column.type) for column in answers.c])
_CHANGE = update(answers).where(_THIS)
_IN_REVIEW = select(answers).where(answers.c.stage == AnswerStage.REVIEW)
_OF_TICKET = _IN_REVIEW.where(answers.c.ticket_key == bindparam("ticket"))


async def save(conn: AsyncConnection, answer: OutgoingAnswer) -> None:
    """Add the answer, or move a known one on to its next stage."""
    await conn.execute(_SAVE, asdict(answer))


async def get(conn: AsyncConnection, message_key: str) -> OutgoingAnswer | None:
    row = (await conn.execute(_GET, {"key": message_key})).first()
    return None if row is None else answer_of(row)


async def newest_posted(
    conn: AsyncConnection, ticket_key: str, message_id: str | None = None
) -> OutgoingAnswer | None:
    """With `message_id`, only the answer that has this id in memory."""
    query = select(answers).join(messages, messages.c.key == answers.c.message_key)
    query = query.where(answers.c.ticket_key == ticket_key, answers.c.stage == AnswerStage.POSTED)
    if message_id:
        query = query.where(messages.c.id == message_id)
    row = (await conn.execute(query.order_by(answers.c.turn.desc()).limit(1))).first()
    return None if row is None else answer_of(row)


async def set_card(conn: AsyncConnection, message_key: str, card_ts: str | None) -> bool:
    """False if the draft has been withdrawn meanwhile."""
    return (await conn.execute(_CHANGE, {"key": message_key, "card_ts": card_ts})).rowcount == 1


async def remove(conn: AsyncConnection, message_key: str) -> None:
    await conn.execute(delete(answers).where(_THIS), {"key": message_key})


async def in_review(conn: AsyncConnection, ticket_key: str | None = None) -> list[OutgoingAnswer]:
    rows = await conn.execute(_OF_TICKET if ticket_key else _IN_REVIEW, {"ticket": ticket_key})
    return [answer_of(row) for row in rows]


def answer_of(row: Row[Any]) -> OutgoingAnswer:
    mapping = row._mapping
    values = {column.name: mapping[column] for column in answers.c}
    values["stage"] = AnswerStage(values["stage"])
    values["shown"] = tuple(values["shown"])
    values["grounding"] = Grounding(values["grounding"])
    return OutgoingAnswer(**values)
