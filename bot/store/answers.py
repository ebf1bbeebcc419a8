"""Answers on their way to a thread. The words are a draft message in memory."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import Row, bindparam, delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.store.tables import answers


class Stage(StrEnum):
    REVIEW = "review"  # a draft that waits for staff
    READY = "ready"
    POSTED = "posted"


class Grounding(StrEnum):
    STRONG = "strong"  # memory held what is very likely the same problem
    SOURCED = "sourced"  # a procedure, a doc or a tool
    NONE = "none"


@dataclass(frozen=True, slots=True)
class Answer:
    message_key: str
    ticket_key: str
    turn: int
    stage: Stage
    shown: tuple[str, ...]  # keys of the sources that are linked under it
    grounding: Grounding
    resolves: bool = False
    sender: str | None = None  # who sent the draft
    card_ts: str | None = None  # its card in the staff channel


_THIS = answers.c.message_key == bindparam("key")
_GET = select(answers).where(_THIS)
_CHANGE = update(answers).where(_THIS)
_IN_REVIEW = select(answers).where(answers.c.stage == Stage.REVIEW)
_OF_TICKET = _IN_REVIEW.where(answers.c.ticket_key == bindparam("ticket"))


async def add(conn: AsyncConnection, answer: Answer) -> None:
    await conn.execute(insert(answers), asdict(answer))


async def get(conn: AsyncConnection, message_key: str) -> Answer | None:
    row = (await conn.execute(_GET, {"key": message_key})).first()
    return None if row is None else _answer(row)


async def change(conn: AsyncConnection, message_key: str, **values: object) -> None:
    await conn.execute(_CHANGE, {"key": message_key, **values})


async def remove(conn: AsyncConnection, message_key: str) -> None:
    await conn.execute(delete(answers).where(_THIS), {"key": message_key})


async def in_review(conn: AsyncConnection, ticket_key: str | None = None) -> list[Answer]:
    rows = await conn.execute(_OF_TICKET if ticket_key else _IN_REVIEW, {"ticket": ticket_key})
    return [_answer(row) for row in rows]


def _answer(row: Row[Any]) -> Answer:
    typed: dict[str, Any] = {
        "stage": Stage(row.stage),
        "shown": tuple(row.shown),
        "grounding": Grounding(row.grounding),
    }
    return Answer(**(row._asdict() | typed))
