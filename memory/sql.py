"""What the bot's store may use to share memory's database.

Its tables may cascade from these, and it may select from them. Only memory writes to them.
"""

from memory.erasure.scrubber import request_scrub
from memory.scope.scope import CustomerWrite, set_staff_access
from memory.store.changes import has_changes, take_changes
from memory.store.database import Database
from memory.store.tables import customers, messages, procedures, promises, tickets
from memory.store.types import UtcDateTime, new_key

__all__ = [
    "CustomerWrite",
    "Database",
    "UtcDateTime",
    "customers",
    "has_changes",
    "messages",
    "new_key",
    "procedures",
    "promises",
    "request_scrub",
    "set_staff_access",
    "take_changes",
    "tickets",
]  # fmt: skip
