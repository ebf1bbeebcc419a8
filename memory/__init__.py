"""Per-customer memory. docs/python.md says which calls are public, and the rest are private."""

from importlib import import_module
from typing import TYPE_CHECKING

from memory.errors import (
    CasekeepError,
    ErasedError,
    InvalidInputError,
    NotFoundError,
    StaleError,
    StoreError,
)
from memory.records import (
    Clock,
    Closure,
    Customer,
    EntityKind,
    Message,
    Review,
    Role,
    Scratchpad,
    StatedEntity,
    StatedTie,
    Summary,
    Ticket,
    TicketKind,
    TicketOutcome,
    ToolResult,
    Verdict,
    utc_now,
)
from memory.records.accounts import Account, Note, NoteKind
from memory.records.issues import (
    Issue,
    IssueHit,
    IssueKind,
    IssueLink,
    IssueState,
    LinkState,
    TrackerState,
)
from memory.records.lessons import (
    Entity,
    Fact,
    Hop,
    Page,
    Procedure,
    ProcedureStatus,
    Promise,
    Section,
    Tie,
)
from memory.records.results import (
    Answer,
    Brief,
    Context,
    CustomerHit,
    CustomerOverview,
    DocChanges,
    DocOverview,
    Erasure,
    Intent,
    Item,
    ItemKind,
    Maintenance,
    ProcedureHit,
    Recall,
    Receipt,
    Remark,
    Remembered,
    SectionHit,
    Source,
    Stored,
    TicketHit,
)
from memory.visibility import (
    CUSTOMER_VIEW,
    EVERYTHING,
    STAFF_VIEW,
    Audience,
    Circle,
    StaffAccess,
    View,
)

if TYPE_CHECKING:
    from memory.manager import CustomerMemory, MemoryManager
    from memory.tickets.proposals import Extractor

__all__ = [
    "CUSTOMER_VIEW",
    "EVERYTHING",
    "STAFF_VIEW",
    "Account",
    "Answer",
    "Audience",
    "Brief",
    "CasekeepError",
    "Circle",
    "Clock",
    "Closure",
    "Context",
    "Customer",
    "CustomerHit",
    "CustomerMemory",
    "CustomerOverview",
    "DocChanges",
    "DocOverview",
    "Entity",
    "EntityKind",
    "ErasedError",
    "Erasure",
    "Extractor",
    "Fact",
    "Hop",
    "Intent",
    "InvalidInputError",
    "Issue",
    "IssueHit",
    "IssueKind",
    "IssueLink",
    "IssueState",
    "Item",
    "ItemKind",
    "LinkState",
    "Maintenance",
    "MemoryManager",
    "Message",
    "NotFoundError",
    "Note",
    "NoteKind",
    "Page",
    "Procedure",
    "ProcedureHit",
    "ProcedureStatus",
    "Promise",
    "Recall",
    "Receipt",
    "Remark",
    "Remembered",
    "Review",
    "Role",
    "Scratchpad",
    "Section",
    "SectionHit",
    "Source",
    "StaffAccess",
    "StaleError",
    "StatedEntity",
    "StatedTie",
    "StoreError",
    "Stored",
    "Summary",
    "Ticket",
    "TicketHit",
    "TicketKind",
    "TicketOutcome",
    "Tie",
    "ToolResult",
    "TrackerState",
    "Verdict",
    "View",
    "utc_now",
]  # fmt: skip

# These bring SQLAlchemy and NumPy with them, which `casekeep --help` should not wait for.
_LAZY = {
    "CustomerMemory": "memory.manager",
    "Extractor": "memory.tickets.proposals",
    "MemoryManager": "memory.manager",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> type:
        if name not in _LAZY:
            raise AttributeError(f"module 'memory' has no attribute {name!r}")
        return getattr(import_module(_LAZY[name]), name)
