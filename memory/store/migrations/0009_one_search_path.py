"""Stores each ticket's terms and indexes the brief's tickets. The archive is no longer needed."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op

from memory.text import packed_terms

revision = "0009"
down_revision = "0008"

_BATCH = 500

tickets = sa.table(
    "tickets",
    *map(sa.column, ("key", "subject", "resolution", "resolved_at", "insight")),
    sa.column("summary", sa.JSON),
    sa.column("has_remarks", sa.Boolean),
    sa.column("terms", sa.LargeBinary),
)
messages = sa.table(
    "messages",
    *map(sa.column, ("ticket_key", "role", "text")),
    sa.column("private", sa.Boolean),
    sa.column("draft", sa.Boolean),
)


def upgrade() -> None:
    op.drop_column("tickets", "archive_terms")
    op.add_column(
        "tickets", sa.Column("has_remarks", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.add_column("tickets", sa.Column("terms", sa.LargeBinary))

    page = first = sa.select(*tickets.c["key", "subject", "resolution", "summary"])
    while rows := op.get_bind().execute(page.order_by(tickets.c.key).limit(_BATCH)).all():
        _fill(rows)
        page = first.where(tickets.c.key > rows[-1].key)

    op.drop_index("ix_tickets_changes", "tickets")
    listed = ["customer_key", "revision", "key", "significant", "circle", "room", "staff_access"]
    op.create_index("ix_tickets_listing", "tickets", listed)
    for name, which in {
        "ix_tickets_open": sa.column("resolved_at").is_(None),
        "ix_tickets_remarks": sa.column("has_remarks", sa.Boolean).is_(True),
        "ix_tickets_recurring": sa.column("insight").is_not(None),
    }.items():
        columns = ["customer_key", "created_at"]
        op.create_index(name, "tickets", columns, sqlite_where=which, postgresql_where=which)


def _fill(rows: Sequence[Any]) -> None:
    theirs = messages.c.ticket_key.in_([row.key for row in rows])
    by_people = sa.select(messages).where(theirs, messages.c.role != "bot", ~messages.c.draft)
    said = defaultdict(list)
    for message in op.get_bind().execute(by_people):
        said[message.ticket_key, message.private].append(message.text)

    values = []
    for row in rows:
        summary = row.summary or {}
        public = [row.subject, *said[row.key, False], row.resolution or ""]
        if summary and not summary.get("extractive"):
            public.append(summary["text"])
            public += (line for n in ("fix", "decisions", "topics") for line in summary.get(n, ()))
        terms = packed_terms("\n".join(public), "\n".join(said[row.key, True]))
        has_remarks = bool(summary.get("decisions") or summary.get("preferences"))
        values.append({"ticket": row.key, "terms": terms, "has_remarks": has_remarks})
    op.get_bind().execute(tickets.update().where(tickets.c.key == sa.bindparam("ticket")), values)
