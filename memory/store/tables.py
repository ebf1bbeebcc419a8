"""The schema, alike on SQLite and PostgreSQL. Every row about a customer cascades from theirs."""

import hashlib
import json
import secrets
from datetime import datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Date,
    DateTime,
    Dialect,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
    TypeDecorator,
    false,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from memory.records import in_utc

metadata = MetaData()

salts = Table("salts", metadata, Column("value", String, primary_key=True))


class UtcDateTime(TypeDecorator[datetime]):
    """SQLite drops the zone, so times are converted on the way in and labelled on the way out."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and in_utc(value)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and in_utc(value)


class JsonObject(FunctionElement[Any]):
    """An aggregate that gathers the rows' names and values into one JSON object."""

    type = JSON()
    inherit_cache = True


@compiles(JsonObject)
def _json_object(element: JsonObject, compiler: SQLCompiler, **options: Any) -> str:
    name = "json_group_object" if compiler.dialect.name == "sqlite" else "json_object_agg"
    return f"{name}({compiler.process(element.clauses, **options)})"


def new_key() -> str:
    return secrets.token_hex(12)


def child_key(parent: str, *names: str) -> str:
    """Derives a record's key from its owner's key and its name.

    The owner's key is random, so a customer who is erased and created again shares no keys with the
    old one. An export can also cite records by name, and a restore find their keys in any order.
    """
    return hashlib.blake2b(json.dumps([parent, *names]).encode(), digest_size=12).hexdigest()


def _required(name: str, kind: Any = String) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _key() -> Column[str]:
    return Column("key", String, primary_key=True)


def _owner(name: str, table: str, *, nullable: bool = False, **options: Any) -> Column[str]:
    parent = ForeignKey(f"{table}.key", ondelete="CASCADE")
    return Column(name, String, parent, nullable=nullable, index=True, **options)


def _audience() -> tuple[Column[str], Column[str]]:
    return _required("circle"), Column("room", String)


customers = Table(
    "customers",
    metadata,
    _key(),
    Column("id", String, nullable=False, unique=True),
    _required("name"),
    _required("is_person", Boolean),
    _required("created_at", UtcDateTime),
    _required("generation", Integer),
    _required("version", BigInteger),  # counts transactions
    _required("lessons_version", BigInteger),  # the version that last changed more than tickets
    Column("consolidated", String),  # a digest of what a model last read for their page
)

# The ids that lead to a customer: their own, and those of customers that were joined to them.
customer_names = Table(
    "customer_names",
    metadata,
    Column("id", String, primary_key=True),
    Column("folded", String, nullable=False, index=True),  # an older store can have one twice
    _owner("customer_key", "customers"),
)

tickets = Table(
    "tickets",
    metadata,
    _key(),
    _owner("customer_key", "customers"),
    _required("id"),
    Column("origin", String, nullable=False, index=True),  # the same under any customer
    _required("subject", Text),
    Column("author", String),
    Column("url", String),
    *_audience(),
    Column("staff_access", Integer, nullable=False, server_default="0"),
    _required("created_at", UtcDateTime),
    _required("updated_at", UtcDateTime),
    Column("resolved_at", UtcDateTime),
    Column("reopened_at", UtcDateTime),
    Column("closure", String),
    Column("resolution", Text),
    Column("summary", JSON(none_as_null=True)),
    Column("scratchpad", JSON(none_as_null=True)),
    Column("folded", JSON(none_as_null=True)),  # the rolling summary of a long thread
    _required("learning"),
    _required("significant", Boolean),
    _required("revision", BigInteger),  # the customer's version when it last changed
    Column("review", JSON(none_as_null=True)),
    Column("unreviewed_since", UtcDateTime, index=True),  # when a fix began to wait for staff
    Column("kind", String),
    Column("outcome", String, nullable=False, server_default="open"),
    # Whether its summary has a decision or a preference, which the brief shows.
    Column("has_remarks", Boolean, nullable=False, server_default=false()),
    Column("terms", LargeBinary),  # hashes of its words, for a search by keyword
    Index("ix_tickets_newest", "customer_key", "created_at"),
    # Every recall lists the customer's tickets, and this spares it from reading their rows.
    Index(
        "ix_tickets_listing",
        "customer_key",
        "revision",
        "key",
        "significant",
        "circle",
        "room",
        "staff_access",
    ),
)

# These keep the brief quick however many tickets a customer has.
for _name, _which in {
    "ix_tickets_open": tickets.c.resolved_at.is_(None),
    "ix_tickets_remarks": tickets.c.has_remarks.is_(True),
}.items():
    Index(
        _name,
        *tickets.c["customer_key", "created_at"],
        sqlite_where=_which,
        postgresql_where=_which,
    )

messages = Table(
    "messages",
    metadata,
    _key(),
    _owner("ticket_key", "tickets"),
    _required("id"),
    _required("position", BigInteger),  # orders messages of the same instant
    _required("author"),
    _required("author_name"),
    _required("role"),
    _required("text", Text),
    _required("at", UtcDateTime),
    _required("private", Boolean),
    _required("draft", Boolean),
    Column("edited_at", UtcDateTime),
    Column("cited", JSON(none_as_null=True)),
)

# Which tickets' summaries name which entities.
mentions = Table(
    "mentions",
    metadata,
    Column("ticket_key", String, ForeignKey("tickets.key", ondelete="CASCADE"), primary_key=True),
    Column("name", String, primary_key=True),
    _required("customer_key"),
    Index("ix_mentions_names", "customer_key", "name"),
    sqlite_with_rowid=False,
)

tool_results = Table(
    "tool_results",
    metadata,
    _key(),
    _owner("ticket_key", "tickets"),
    _required("id"),
    _required("position", BigInteger),
    _required("tool"),
    _required("arguments", Text),
    _required("at", UtcDateTime),
    _required("failed", Boolean),
    Column("message_id", String),
    _required("text", Text),
)

claims = Table(
    "claims",
    metadata,
    _owner("customer_key", "customers", primary_key=True),
    Column("id", String, primary_key=True),
    _required("key"),
    _required("value", Text),
    _required("since", UtcDateTime),
    _required("stated_at", UtcDateTime),
    _required("speaker"),
    _required("role"),
    _owner("ticket_key", "tickets", nullable=True),
    Column("message_id", String),
    *_audience(),
    _required("replaces", Boolean),
    _required("about_us", Boolean),
    _required("from_summary", Boolean),
    _required("ended", Boolean),
    _required("is_constraint", Boolean),
    Column("quote", Text, nullable=False, server_default=""),
    Column("lapsed_at", UtcDateTime),
    Column("lapsed_by", String),
    Column("merged_from", String),
    Index("ix_claims_recent", "customer_key", "key", "role", "stated_at"),
)

promises = Table(
    "promises",
    metadata,
    Column("id", String, primary_key=True),
    _owner("customer_key", "customers"),
    _owner("ticket_key", "tickets", nullable=True),
    Column("message_id", String),
    _required("text", Text),
    _required("made_at", UtcDateTime),
    Column("owner", String),
    Column("due", Date),
    _required("ours", Boolean),
    *_audience(),
    Column("done_at", UtcDateTime, index=True),
)

procedures = Table(
    "procedures",
    metadata,
    _key(),
    _owner("customer_key", "customers", nullable=True),  # none once it is in the playbook
    _owner("ticket_key", "tickets", nullable=True),  # where its steps come from
    _required("id"),
    _required("name", Text),
    _required("steps", JSON),
    _required("triggers", JSON),
    _required("status"),
    *_audience(),
    _required("created_at", UtcDateTime),
    Column("copy_of", String),  # the key of the learned procedure that it generalizes
    Column("approved_by", String),
    Column("flag", String),
    _required("announced", Boolean),
    Column("reworded", Boolean, nullable=False, server_default=false()),  # by staff
)

outcomes = Table(
    "outcomes",
    metadata,
    _owner("procedure_key", "procedures", primary_key=True),
    _owner("ticket_key", "tickets", primary_key=True),
    _required("worked", Boolean),
    _required("at", UtcDateTime),
    Column("request", Text),  # what the customer asked, which becomes a trigger
)

flags = Table(
    "flags",
    metadata,
    _owner("procedure_key", "procedures", primary_key=True),
    _owner("customer_key", "customers", primary_key=True),
    Column("reason", String, primary_key=True),
    _owner("ticket_key", "tickets", nullable=True),  # set when the model saw the conflict
)

pages = Table(
    "pages",
    metadata,
    _key(),
    _owner("customer_key", "customers"),
    _required("path"),
    _required("text", Text),
    *_audience(),
    _required("updated_at", UtcDateTime),
    _required("tickets", JSON),
)

# The lines of a customer's page. Each cites what it draws on, and goes with any of that.
notes = Table(
    "notes",
    metadata,
    _key(),
    _owner("customer_key", "customers"),
    _required("position", Integer),
    _required("kind"),
    _required("text", Text),
    _required("at", UtcDateTime),
    *_audience(),
    _required("tickets", JSON),
)

citations = Table(
    "citations",
    metadata,
    Column("citer", String, primary_key=True),  # a message, tool result, page or ticket's notes
    Column("source", String, primary_key=True, index=True),
    _required("position", Integer),
    _owner("customer_key", "customers"),
)

team = Table(
    "team",
    metadata,
    _key(),
    _required("version", BigInteger),  # counts writes to the playbook and the docs
)

sections = Table(
    "sections",
    metadata,
    _key(),
    _required("origin"),
    Column("document", String, nullable=False, index=True),
    _required("position", Integer),
    _required("heading", Text),
    _required("text", Text),
    Column("url", String),
    _required("staff_only", Boolean),
    _required("updated_at", UtcDateTime),
    _required("revision", BigInteger),
    Column("correction", Text),  # staff's words, which stand in for the text
)

issues = Table(
    "issues",
    metadata,
    _key(),
    Column("id", String, nullable=False, unique=True),
    _required("kind"),
    Column("state", String, nullable=False, index=True),
    _required("opened_at", UtcDateTime),
    _required("title", Text),
    _required("wording", Text),
    _required("news", Text),
    Column("url", String),
    Column("tracker_id", String),
    Column("tracker_state", String),
    _required("announced"),
    Column("changed_by", String),
)

issue_links = Table(
    "issue_links",
    metadata,
    _owner("issue_key", "issues", primary_key=True),
    _owner("ticket_key", "tickets", primary_key=True),
    _required("state"),
)


erasures = Table(
    "erasures",
    metadata,
    _key(),
    _required("customer_digest"),
    Column("request_digest", String, index=True),
    _required("scope"),
    _required("requested_by"),
    _required("requested_at", UtcDateTime),
)

tombstones = Table(
    "tombstones",
    metadata,
    _owner("erasure_key", "erasures", primary_key=True),
    Column("digest", String, primary_key=True),
    Column("customer_digest", String, nullable=False, index=True),
    _required("cutoff", UtcDateTime),  # the tombstone covers records older than this
)

# Insert these tables' rows into an older copy of the store, in this order and skipping those it
# has, and `finish_erasures` erases there again.
LEDGER = (salts, erasures, tombstones)

# Not part of the ledger, because it says what was done to this copy of the data.
applied_erasures = Table(
    "applied_erasures",
    metadata,
    _owner("erasure_key", "erasures", primary_key=True),
    _required("counts", JSON),
    Column("finished_at", UtcDateTime),
)

# Requests to clear deleted text out of the files. `shelf` is the key of the customer concerned.
scrubs = Table("scrubs", metadata, _key(), _required("shelf"))

# The keys of records that have changed or gone, until the bot has redrawn what showed them.
changes = Table("changes", metadata, _key())
