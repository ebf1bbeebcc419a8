"""Per-customer memory. docs/python.md says which calls are public, and the rest are private."""

from importlib import import_module
from typing import TYPE_CHECKING

from memory.core.audience import (
    CUSTOMER_VIEW,
    EVERYTHING,
    STAFF_VIEW,
    Audience,
    Circle,
    StaffAccess,
    View,
)
from memory.core.clock import Clock, utc_now
from memory.core.entities import Entity, EntityKind, Hop, StatedEntity, StatedTie, Tie
from memory.core.errors import (
    CasekeepError,
    ErasedError,
    InvalidInputError,
    NotFoundError,
    StaleError,
    StoreError,
)
from memory.core.intent import Intent
from memory.core.records import (
    Brief,
    Closure,
    Customer,
    Fact,
    Message,
    Page,
    Procedure,
    ProcedureHit,
    ProcedureStatus,
    Promise,
    Recall,
    Remark,
    Review,
    Role,
    Scratchpad,
    Section,
    SectionHit,
    Summary,
    Ticket,
    TicketHit,
    TicketKind,
    TicketOutcome,
    ToolResult,
    Verdict,
)
from memory.core.results import (
    Answer,
    Context,
    CustomerHit,
    CustomerOverview,
    DocChanges,
    DocOverview,
    Erasure,
    Item,
    ItemKind,
    Maintenance,
    Receipt,
    Remembered,
    Stored,
)

if TYPE_CHECKING:
    from memory.customer import CustomerMemory
    from memory.learning.extractor import Extractor
    from memory.manager import MemoryManager

__all__ = [
    "CUSTOMER_VIEW",
    "EVERYTHING",
    "STAFF_VIEW",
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
    "Item",
    "ItemKind",
    "Maintenance",
    "MemoryManager",
    "Message",
    "NotFoundError",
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
    "Verdict",
    "View",
    "utc_now",
]  # fmt: skip

# These bring SQLAlchemy and NumPy with them, which `casekeep --help` should not wait for.
_LAZY = {
    "CustomerMemory": "memory.customer",
    "Extractor": "memory.learning.extractor",
    "MemoryManager": "memory.manager",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> type:
        if name not in _LAZY:
            raise AttributeError(f"module 'memory' has no attribute {name!r}")
        return getattr(import_module(_LAZY[name]), name)
