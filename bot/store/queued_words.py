"""Finds the jobs that hold what someone typed, and works out whose they are."""

import re
from dataclasses import dataclass
from typing import Any

from sqlalchemy import delete, select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.slack import events as slack_events
from bot.slack.ids import ticket_id
from bot.store.channels import named
from bot.store.tables import channels, jobs, posts
from memory.sql import customers, messages, request_scrub, tickets
from memory.text import BLANK

_POSTS = (slack_events.Posted.kind, slack_events.Edited.kind)
_REQUESTS = (slack_events.Command.kind, slack_events.Click.kind)
_PROSE = {"text", "name", "title", "value", "pretext", "fallback", "footer"}
_DISTINCTIVE = 4  # characters; a shorter value, such as "yes", gives nothing away


@dataclass(frozen=True, slots=True)
class Words:
    job_id: int
    author: str | None
    ticket_id: str | None  # the ticket that they would join or start
    payload: dict[str, Any]

    def without(self, phrase: str) -> dict[str, Any]:
        if len(phrase.encode()) < _DISTINCTIVE:
            return self.payload
        pattern = re.compile(rf"(?ai)(?<!\w){re.escape(phrase)}(?!\w)")
        field = "post" if "post" in self.payload else "text"
        return self.payload | {field: _blank(self.payload[field], pattern, field)}


async def of_customer(conn: AsyncConnection, customer_id: str) -> list[Words]:
    """The jobs that hold this customer's words, whether waiting, running or failed."""
    found = []
    typed = select(*jobs.c["id", "kind", "payload"]).where(jobs.c.kind.in_(_POSTS + _REQUESTS))
    for job_id, kind, payload in (await conn.execute(typed)).all():
        if kind in _POSTS:
            author = payload["post"]["user"]
            ticket, owner = await _place_of_post(conn, payload["channel"], payload["post"])
        elif payload["text"]:
            author = payload["user"]
            ticket, owner = await _place_of_request(conn, payload, customer_id)
        else:
            continue
        if (owner or author) == customer_id:
            found.append(Words(job_id, author, ticket, payload))
    return found


async def retract(conn: AsyncConnection, channel: str, ts: str) -> None:
    """For a message that was deleted in Slack while it, or an edit of it, was still queued."""
    queued = await conn.execute(select(*jobs.c["id", "payload"]).where(jobs.c.kind.in_(_POSTS)))
    ids = [id for id, event in queued if (event["channel"], event["post"]["ts"]) == (channel, ts)]
    if ids:
        await conn.execute(delete(jobs).where(jobs.c.id.in_(ids)))
        await request_scrub(conn)


async def _place_of_post(
    conn: AsyncConnection, channel: str, post: dict[str, Any]
) -> tuple[str | None, str | None]:
    """The ids of its ticket and its customer. With no customer, it is its author's own."""
    root = post["thread_ts"] or post["ts"]
    known = select(posts.c.ticket_key).join(channels, channels.c.key == posts.c.channel_key)
    known = known.where(named(channel), posts.c.ts == root)
    return await _ticket_among(conn, known) or (
        ticket_id(channel, root),
        await _account(conn, channel),
    )


async def _place_of_request(
    conn: AsyncConnection, request: dict[str, Any], customer_id: str
) -> tuple[str | None, str | None]:
    """An edit names its draft or its ticket. A command may name the customer, from any channel."""
    if "value" in request:
        draft = select(messages.c.ticket_key).where(messages.c.key == request["value"])
        found = await _ticket_among(conn, draft) or await _ticket_among(conn, [request["value"]])
        return found or (None, None)
    opening = re.split(r"[\s<@|>]+", request["text"].strip(), maxsplit=2)[:2]
    return None, customer_id if customer_id in opening else await _account(conn, request["channel"])


async def _ticket_among(conn: AsyncConnection, keys: Any) -> tuple[str, str] | None:
    query = select(tickets.c.id, customers.c.id).join_from(tickets, customers)
    row = (await conn.execute(query.where(tickets.c.key.in_(keys)))).first()
    return None if row is None else (row[0], row[1])


async def _account(conn: AsyncConnection, channel: str) -> str | None:
    account: str | None = await conn.scalar(select(channels.c.account).where(named(channel)))
    return account


def _blank(value: object, pattern: re.Pattern[str], key: str) -> object:
    if isinstance(value, dict):
        return {name: _blank(each, pattern, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_blank(each, pattern, key) for each in value]
    return pattern.sub(BLANK, value) if isinstance(value, str) and key in _PROSE else value
