"""What the bot's store may use to share memory's database.

Its tables may cascade from these, and it may select from them. Only memory writes to them.
"""

from memory.erasure.ledger import request_scrub
from memory.issues import has_open_issue
from memory.scope import CustomerWrite, set_staff_access
from memory.store import Database
from memory.store.rows import has_changes, take_changes
from memory.store.tables import (
    UtcDateTime,
    citations,
    customers,
    issue_links,
    issues,
    messages,
    new_key,
    notes,
    procedures,
    promises,
    tickets,
    tool_results,
)
from memory.store.tickets import shown_by

__all__ = [
    "CustomerWrite",
    "Database",
    "UtcDateTime",
    "citations",
    "customers",
    "has_changes",
    "has_open_issue",
    "issue_links",
    "issues",
    "messages",
    "new_key",
    "notes",
    "procedures",
    "promises",
    "request_scrub",
    "set_staff_access",
    "shown_by",
    "take_changes",
    "tickets",
    "tool_results",
]  # fmt: skip
