"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")
TIME = sa.DateTime(timezone=True)


def _parent(table: str) -> sa.ForeignKey:
    return sa.ForeignKey(f"{table}.key", ondelete="CASCADE")


def upgrade() -> None:
    op.create_table(
        "channels",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("slack_id", sa.String, nullable=False, unique=True),
        sa.Column("former_id", sa.String, index=True),
        sa.Column("room", sa.String, nullable=False),
        sa.Column("since", TIME, nullable=False),
        sa.Column("account", sa.String),
        sa.Column("link_mode", sa.String),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("direct", sa.Boolean, nullable=False),
        sa.Column("private", sa.Boolean, nullable=False),
        sa.Column("shared", sa.Boolean, nullable=False),
        sa.Column("has_guests", sa.Boolean, nullable=False),
        sa.Column("checked_at", TIME),
        sa.Column("shared_at", TIME),
        sa.Column("caught_up_at", TIME),
    )
    op.create_table(
        "threads",
        sa.Column("ticket_key", sa.String, _parent("tickets"), primary_key=True),
        sa.Column("ticket_id", sa.String, nullable=False),
        sa.Column("customer_key", sa.String, _parent("customers"), nullable=False, index=True),
        sa.Column("channel_key", sa.String, nullable=False),
        sa.Column("circle", sa.String, nullable=False),
        sa.Column("room", sa.String, nullable=False),
        sa.Column("asker", sa.String, nullable=False),
        sa.Column("root_ts", sa.String, nullable=False),
        sa.Column("reply_ts", sa.String),
        sa.Column("top_ts", sa.String, nullable=False),
        sa.Column("active_at", TIME, nullable=False),
        sa.Column("linked_to", sa.String),
        sa.Column("state", sa.String, nullable=False, index=True),
        sa.Column("turn", sa.Integer, nullable=False),
        sa.Column("owed", sa.Boolean, nullable=False),
        sa.Column("invited", sa.Boolean, nullable=False),
        sa.Column("spoke", sa.Boolean, nullable=False),
        sa.Column("asked", sa.Boolean, nullable=False),
        sa.Column("taken", sa.Boolean, nullable=False),
        sa.Column("needs_person", sa.Boolean, nullable=False),
        sa.Column("went_to_staff", sa.Boolean, nullable=False),
        sa.Column("assumed", sa.Boolean, nullable=False),
        sa.Column("rating_asked", sa.Boolean, nullable=False),
        sa.Column("deleted", sa.Boolean, nullable=False),
        sa.Column("waiting_since", TIME),
        sa.Column("remind_at", TIME),
        sa.Index("ix_threads_latest", "channel_key", "asker", "top_ts"),
        sa.Index("ix_threads_root", "channel_key", "root_ts"),
    )
    op.create_table(
        "posts",
        sa.Column("channel_key", sa.String, primary_key=True),
        sa.Column("ts", sa.String, primary_key=True),
        sa.Column("ticket_key", sa.String, _parent("tickets"), nullable=False, index=True),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("message_id", sa.String),
    )
    op.create_table(
        "answers",
        sa.Column("message_key", sa.String, _parent("messages"), primary_key=True),
        sa.Column("ticket_key", sa.String, _parent("tickets"), nullable=False, index=True),
        sa.Column("turn", sa.Integer, nullable=False),
        sa.Column("stage", sa.String, nullable=False),
        sa.Column("shown", sa.JSON, nullable=False),
        sa.Column("grounding", sa.String, nullable=False),
        sa.Column("resolves", sa.Boolean, nullable=False),
        sa.Column("sender", sa.String),
        sa.Column("card_ts", sa.String),
    )
    op.create_table(
        "approvals",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("ticket_key", sa.String, _parent("tickets"), nullable=False, index=True),
        sa.Column("result_id", sa.String, nullable=False),
        sa.Column("stage", sa.String, nullable=False),
    )
    op.create_table(
        "milestones",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("ticket_key", sa.String, _parent("tickets"), nullable=False, index=True),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("detail", sa.String, nullable=False),
        sa.Column("at", TIME, nullable=False, index=True),
    )
    op.create_table(
        "usage",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("ticket_key", sa.String, _parent("tickets"), index=True),
        sa.Column("at", TIME, nullable=False),
        sa.Column("model", sa.String, nullable=False),
        sa.Column("input_tokens", sa.Integer, nullable=False),
        sa.Column("output_tokens", sa.Integer, nullable=False),
        sa.Column("cache_read_tokens", sa.Integer, nullable=False),
        sa.Column("cache_write_tokens", sa.Integer, nullable=False),
        sa.Column("dollars", sa.Float),
    )
    op.create_table(
        "spend",
        sa.Column("day", sa.Date, primary_key=True),
        sa.Column("dollars", sa.Float, nullable=False),
    )
    op.create_table("switches", sa.Column("name", sa.String, primary_key=True))
    op.create_table(
        "seen",
        sa.Column("digest", sa.String, primary_key=True),
        sa.Column("at", TIME, nullable=False, index=True),
    )
    op.create_table(
        "jobs",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("key", sa.String, nullable=False),
        sa.Column("payload", sa.JSON, nullable=False),
        sa.Column("customer_key", sa.String, _parent("customers"), index=True),
        sa.Column("ticket_key", sa.String, _parent("tickets"), index=True),
        sa.Column("author", sa.String),
        sa.Column("singleton", sa.String, unique=True),
        sa.Column("run_at", TIME, nullable=False, index=True),
        sa.Column("lease", sa.String),
        sa.Column("progress", sa.JSON, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("failed_at", TIME),
        sa.Column("error", sa.String),
        sa.Index("ix_jobs_order", "key", "id"),
        sqlite_autoincrement=True,
    )
