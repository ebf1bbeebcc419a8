"""Per-customer memory. docs/python.md says which calls are public, and the rest are private."""

from importlib import import_module
from typing import TYPE_CHECKING

from memory.errors import CasekeepError as CasekeepError
from memory.errors import ErasedError as ErasedError
from memory.errors import InvalidInputError as InvalidInputError
from memory.errors import NotFoundError as NotFoundError
from memory.errors import StaleError as StaleError
from memory.errors import StoreError as StoreError
from memory.records import Clock as Clock
from memory.records import Closure as Closure
from memory.records import Customer as Customer
from memory.records import EntityKind as EntityKind
from memory.records import Message as Message
from memory.records import Review as Review
from memory.records import Role as Role
from memory.records import Scratchpad as Scratchpad
from memory.records import StatedEntity as StatedEntity
from memory.records import StatedTie as StatedTie
from memory.records import Summary as Summary
from memory.records import Ticket as Ticket
from memory.records import TicketKind as TicketKind
from memory.records import TicketOutcome as TicketOutcome
from memory.records import ToolResult as ToolResult
from memory.records import Verdict as Verdict
from memory.records import utc_now as utc_now
from memory.records.accounts import Account as Account
from memory.records.accounts import Note as Note
from memory.records.accounts import NoteKind as NoteKind
from memory.records.issues import Issue as Issue
from memory.records.issues import IssueHit as IssueHit
from memory.records.issues import IssueKind as IssueKind
from memory.records.issues import IssueLink as IssueLink
from memory.records.issues import IssueState as IssueState
from memory.records.issues import LinkState as LinkState
from memory.records.issues import TrackerState as TrackerState
from memory.records.lessons import Entity as Entity
from memory.records.lessons import Fact as Fact
from memory.records.lessons import Hop as Hop
from memory.records.lessons import Page as Page
from memory.records.lessons import Procedure as Procedure
from memory.records.lessons import ProcedureStatus as ProcedureStatus
from memory.records.lessons import Promise as Promise
from memory.records.lessons import Section as Section
from memory.records.lessons import Tie as Tie
from memory.records.results import Answer as Answer
from memory.records.results import Brief as Brief
from memory.records.results import Context as Context
from memory.records.results import CustomerHit as CustomerHit
from memory.records.results import CustomerOverview as CustomerOverview
from memory.records.results import DocChanges as DocChanges
from memory.records.results import DocOverview as DocOverview
from memory.records.results import Erasure as Erasure
from memory.records.results import Intent as Intent
from memory.records.results import Item as Item
from memory.records.results import ItemKind as ItemKind
from memory.records.results import Maintenance as Maintenance
from memory.records.results import ProcedureHit as ProcedureHit
from memory.records.results import Recall as Recall
from memory.records.results import Receipt as Receipt
from memory.records.results import Remark as Remark
from memory.records.results import Remembered as Remembered
from memory.records.results import SectionHit as SectionHit
from memory.records.results import Source as Source
from memory.records.results import Stored as Stored
from memory.records.results import TicketHit as TicketHit
from memory.visibility import CUSTOMER_VIEW as CUSTOMER_VIEW
from memory.visibility import EVERYTHING as EVERYTHING
from memory.visibility import STAFF_VIEW as STAFF_VIEW
from memory.visibility import Audience as Audience
from memory.visibility import Circle as Circle
from memory.visibility import StaffAccess as StaffAccess
from memory.visibility import View as View

if TYPE_CHECKING:
    from memory.manager import CustomerMemory as CustomerMemory
    from memory.manager import MemoryManager as MemoryManager
    from memory.tickets.proposals import Extractor as Extractor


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
