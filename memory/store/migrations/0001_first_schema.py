"""The first schema."""

import secrets

import sqlalchemy as sa
from alembic import op

from memory.search import pgvector

revision = "0001"
down_revision = None


def _parent(table: str) -> sa.ForeignKey:
    return sa.ForeignKey(f"{table}.key", ondelete="CASCADE")


def upgrade() -> None:
    op.create_table(
        "customers",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("id", sa.String, nullable=False, unique=True),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("is_person", sa.Boolean, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("generation", sa.Integer, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("lessons_version", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "tickets",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("customer_key", sa.String, _parent("customers"), nullable=False, index=True),
        sa.Column("id", sa.String, nullable=False),
        sa.Column("origin", sa.String, nullable=False, index=True),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("author", sa.String),
        sa.Column("url", sa.String),
        sa.Column("circle", sa.String, nullable=False),
        sa.Column("room", sa.String),
        sa.Column("shared", sa.Boolean, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("resolved_at", sa.DateTime(timezone=True)),
        sa.Column("reopened_at", sa.DateTime(timezone=True)),
        sa.Column("closure", sa.String),
        sa.Column("resolution", sa.Text),
        sa.Column("summary", sa.JSON),
        sa.Column("scratchpad", sa.JSON),
        sa.Column("folded", sa.JSON),
        sa.Column("learning", sa.String, nullable=False),
        sa.Column("significant", sa.Boolean, nullable=False),
        sa.Column("insight", sa.String),
        sa.Column("revision", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "messages",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("ticket_key", sa.String, _parent("tickets"), nullable=False, index=True),
        sa.Column("id", sa.String, nullable=False),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("author", sa.String, nullable=False),
        sa.Column("author_name", sa.String, nullable=False),
        sa.Column("role", sa.String, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("private", sa.Boolean, nullable=False),
        sa.Column("draft", sa.Boolean, nullable=False),
    )
    op.create_table(
        "tool_results",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("ticket_key", sa.String, _parent("tickets"), nullable=False, index=True),
        sa.Column("id", sa.String, nullable=False),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("tool", sa.String, nullable=False),
        sa.Column("arguments", sa.Text, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("failed", sa.Boolean, nullable=False),
        sa.Column("message_id", sa.String),
        sa.Column("text", sa.Text, nullable=False),
    )
    op.create_table(
        "claims",
        sa.Column("customer_key", sa.String, _parent("customers"), primary_key=True, index=True),
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("key", sa.String, nullable=False),
        sa.Column("value", sa.Text, nullable=False),
        sa.Column("since", sa.DateTime(timezone=True), nullable=False),
        sa.Column("stated_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("speaker", sa.String, nullable=False),
        sa.Column("role", sa.String, nullable=False),
        sa.Column("ticket_key", sa.String, _parent("tickets"), index=True),
        sa.Column("message_id", sa.String),
        sa.Column("circle", sa.String, nullable=False),
        sa.Column("room", sa.String),
        sa.Column("replaces", sa.Boolean, nullable=False),
        sa.Column("about_us", sa.Boolean, nullable=False),
        sa.Column("from_summary", sa.Boolean, nullable=False),
    )
    op.create_table(
        "procedures",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("customer_key", sa.String, _parent("customers"), index=True),
        sa.Column("ticket_key", sa.String, _parent("tickets"), index=True),
        sa.Column("id", sa.String, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("steps", sa.JSON, nullable=False),
        sa.Column("triggers", sa.JSON, nullable=False),
        sa.Column("status", sa.String, nullable=False),
        sa.Column("circle", sa.String, nullable=False),
        sa.Column("room", sa.String),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("copy_of", sa.String),
        sa.Column("approved_by", sa.String),
        sa.Column("flag", sa.String),
        sa.Column("announced", sa.Boolean, nullable=False),
    )
    op.create_table(
        "outcomes",
        sa.Column("procedure_key", sa.String, _parent("procedures"), primary_key=True, index=True),
        sa.Column("ticket_key", sa.String, _parent("tickets"), primary_key=True, index=True),
        sa.Column("worked", sa.Boolean, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("request", sa.Text),
    )
    op.create_table(
        "flags",
        sa.Column("procedure_key", sa.String, _parent("procedures"), primary_key=True, index=True),
        sa.Column("customer_key", sa.String, _parent("customers"), primary_key=True, index=True),
        sa.Column("reason", sa.String, primary_key=True),
        sa.Column("ticket_key", sa.String, _parent("tickets"), index=True),
    )
    op.create_table(
        "pages",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("customer_key", sa.String, _parent("customers"), nullable=False, index=True),
        sa.Column("path", sa.String, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("circle", sa.String, nullable=False),
        sa.Column("room", sa.String),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("tickets", sa.JSON, nullable=False),
    )
    op.create_table(
        "citations",
        sa.Column("citer", sa.String, primary_key=True),
        sa.Column("source", sa.String, primary_key=True, index=True),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("customer_key", sa.String, _parent("customers"), nullable=False, index=True),
    )
    team = op.create_table(
        "team",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("version", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "sections",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("origin", sa.String, nullable=False),
        sa.Column("document", sa.String, nullable=False, index=True),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("heading", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("url", sa.String),
        sa.Column("staff_only", sa.Boolean, nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
    )
    salts = op.create_table(
        "salts",
        sa.Column("value", sa.String, primary_key=True),
    )
    op.create_table(
        "erasures",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("customer_digest", sa.String, nullable=False),
        sa.Column("request_digest", sa.String, index=True),
        sa.Column("scope", sa.String, nullable=False),
        sa.Column("requested_by", sa.String, nullable=False),
        sa.Column("requested_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "tombstones",
        sa.Column("erasure_key", sa.String, _parent("erasures"), primary_key=True, index=True),
        sa.Column("digest", sa.String, primary_key=True),
        sa.Column("customer_digest", sa.String, nullable=False, index=True),
        sa.Column("cutoff", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "applied_erasures",
        sa.Column("erasure_key", sa.String, _parent("erasures"), primary_key=True, index=True),
        sa.Column("counts", sa.JSON, nullable=False),
        sa.Column("finished_at", sa.DateTime(timezone=True)),
    )
    op.create_table(
        "scrubs",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("shelf", sa.String, nullable=False),
    )
    if op.get_bind().dialect.name == "postgresql":
        pgvector.create(op.get_bind())
    op.create_index("ix_tickets_changes", "tickets", ["customer_key", "revision"])
    op.bulk_insert(team, [{"key": "team", "version": 0}])
    op.bulk_insert(salts, [{"value": secrets.token_hex(32)}])
