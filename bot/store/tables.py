"""The tables that the core uses. A feature defines its own on the same `metadata`.

Every row about a customer cascades from memory's customers, tickets or messages.
`channels` is the exception. A link is configuration and names its account by id, so that erasing
the account leaves its channels pointing at a fresh, empty customer.
"""

from enum import StrEnum
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Date,
    Float,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    String,
    Table,
    false,
)
from sqlalchemy.dialects import postgresql, sqlite

from memory.sql import UtcDateTime, customers, messages, tickets

metadata = MetaData()
Serial = BigInteger().with_variant(Integer, "sqlite")


def required(name: str, type_: Any = String, **options: Any) -> Column[Any]:
    return Column(name, type_, nullable=False, **options)


def owned_by(name: str, owner: Table, **options: Any) -> Column[str]:
    options = {"nullable": False, "index": not options.get("primary_key"), **options}
    return Column(name, String, ForeignKey(owner.c.key, ondelete="CASCADE"), **options)


channels = Table(
    "channels",
    metadata,
    required("key", primary_key=True),
    required("slack_id", unique=True),
    Column("former_id", String, index=True),
    required("room"),
    required("since", UtcDateTime),
    Column("account", String),
    Column("link_mode", String),
    required("name"),
    required("direct", Boolean),
    required("private", Boolean),
    required("shared", Boolean),
    required("has_guests", Boolean),
    Column("checked_at", UtcDateTime),
    Column("shared_at", UtcDateTime),
    Column("caught_up_at", UtcDateTime),
    Column("engineer_posted_at", UtcDateTime),
    Column("listed_at", UtcDateTime),
    Column("widened_at", UtcDateTime),
    Column("organizations", JSON(none_as_null=True)),
    Column("confirmed_organizations", JSON(none_as_null=True)),
    Column("last_account", String),
)

threads = Table(
    "threads",
    metadata,
    owned_by("ticket_key", tickets, primary_key=True),
    required("ticket_id"),
    owned_by("customer_key", customers),
    required("channel_key"),
    required("circle"),
    required("room"),
    required("asker"),
    required("root_ts"),
    Column("reply_ts", String),
    required("top_ts"),
    required("active_at", UtcDateTime),
    Column("linked_to", String),
    required("state", index=True),
    required("turn", Integer),
    required("owed", Boolean),  # Thread.answer_due
    required("invited", Boolean),
    required("spoke", Boolean),
    required("taken", Boolean),
    required("needs_person", Boolean),
    required("went_to_staff", Boolean),
    required("assumed", Boolean),
    required("rating_asked", Boolean),
    required("deleted", Boolean),
    Column("waiting_since", UtcDateTime),
    Column("remind_at", UtcDateTime),
    Column("questions", JSON(none_as_null=True)),
    Column("triage", JSON(none_as_null=True)),
    Column("check_marks", JSON(none_as_null=True)),
    Column("owner", String),
    Column("snoozed_until", UtcDateTime),
    required("has_card", Boolean, server_default=false()),
    required("withdrawn", Boolean, server_default=false()),
    required("reminders", Integer, server_default="0"),
    required("breached", Boolean, server_default=false()),
    required("urgent", Boolean, server_default=false()),
    Index("ix_threads_root", "channel_key", "root_ts"),
    Index("ix_threads_latest", "channel_key", "asker", "top_ts"),
)


class PostKind(StrEnum):
    TOP = "top"  # a top-level message
    REPLY = "reply"
    CARD = "card"  # ours, for staff; replies under it are private notes
    NOTE = "note"


# Which ticket each Slack message belongs to, for replies, edits and reactions.
posts = Table(
    "posts",
    metadata,
    required("channel_key", primary_key=True),
    required("ts", primary_key=True),
    owned_by("ticket_key", tickets),
    required("kind"),
    Column("message_id", String),
)

answers = Table(
    "answers",
    metadata,
    owned_by("message_key", messages, primary_key=True),
    owned_by("ticket_key", tickets),
    required("turn", Integer),
    required("stage"),
    required("shown", JSON),
    required("grounding"),
    required("resolves", Boolean),
    Column("sender", String),
)

cards = Table(
    "cards",
    metadata,
    required("key", primary_key=True),
    required("kind"),
    required("subject", index=True),
    Column("ticket_key", String, index=True),  # no foreign key: the row outlives its ticket
    required("detail"),
    Column("owner", String),
    Column("under", String),
    required("places", JSON),
    required("is_personal", Boolean, server_default=false()),  # a Home tab, or a card in a DM
    required("digest"),
    required("freshness", index=True),
    required("added_at", UtcDateTime),
)

card_records = Table(
    "card_records",
    metadata,
    owned_by("card_key", cards, primary_key=True),
    required("record", primary_key=True, index=True),
)


milestones = Table(
    "milestones",
    metadata,
    Column("id", Serial, primary_key=True),
    owned_by("ticket_key", tickets),
    required("kind"),
    required("detail"),
    required("at", UtcDateTime, index=True),
)

usage = Table(
    "usage",
    metadata,
    Column("id", Serial, primary_key=True),
    owned_by("ticket_key", tickets, nullable=True),
    required("at", UtcDateTime),
    required("model"),
    required("input_tokens", Integer),
    required("output_tokens", Integer),
    required("cache_read_tokens", Integer),
    required("cache_write_tokens", Integer),
    Column("dollars", Float),
)

# Apart from `usage`, so that erasing a customer does not lift the daily limit.
spend = Table(
    "spend", metadata, required("day", Date, primary_key=True), required("dollars", Float)
)

switches = Table("switches", metadata, required("name", primary_key=True))

# Digests of what has already happened: events that Slack may send again, alerts given once.
seen = Table(
    "seen",
    metadata,
    required("digest", primary_key=True),
    required("at", UtcDateTime, index=True),
)

sync_states = Table(
    "sync_states",
    metadata,
    required("name", primary_key=True),
    required("cursor", JSON),
    Column("finished_at", UtcDateTime),
    Column("succeeded_at", UtcDateTime),
    Column("failing_since", UtcDateTime),
    Column("error", String),
    required("staff_told", Boolean),
)

synced_tickets = Table(
    "synced_tickets",
    metadata,
    required("source", primary_key=True),
    required("remote_id", BigInteger, primary_key=True),
    required("organization"),
    owned_by("ticket_key", tickets),
    Index("ix_synced_tickets_organization", "source", "organization"),
)


jobs = Table(
    "jobs",
    metadata,
    Column("id", Serial, primary_key=True),
    required("kind"),
    required("key"),
    required("payload", JSON),
    owned_by("customer_key", customers, nullable=True),
    owned_by("ticket_key", tickets, nullable=True),
    Column("author", String),
    Column("singleton", String, unique=True),
    required("run_at", UtcDateTime, index=True),  # while leased: when the lease ends
    Column("lease", String),
    required("progress", JSON),  # what a run that was cut short had already done
    required("attempts", Integer),
    Column("failed_at", UtcDateTime),
    Column("error", String),
    Index("ix_jobs_order", "key", "id"),
    sqlite_autoincrement=True,
)


def insert_if_new(table: Table) -> dict[str, postgresql.Insert | sqlite.Insert]:
    """An insert that skips a row whose key is taken, by the name of each dialect."""
    return {
        "postgresql": postgresql.insert(table).on_conflict_do_nothing(),
        "sqlite": sqlite.insert(table).on_conflict_do_nothing(),
    }
