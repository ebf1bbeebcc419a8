"""A known issue, and its links to tickets."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from memory.visibility import StaffAccess


class IssueKind(StrEnum):
    OUTAGE = "outage"
    BUG = "bug"
    REQUEST = "request"


class IssueState(StrEnum):
    SUGGESTED = "suggested"  # reports look alike, and staff have yet to decide
    OPEN = "open"
    CLOSED = "closed"
    DISMISSED = "dismissed"


class TrackerState(StrEnum):
    OPEN = "open"
    FIXED = "fixed"  # which is not the same as released
    WONT_FIX = "wont_fix"
    DUPLICATE = "duplicate"
    CLOSED = "closed"  # for a reason that is not known, so it may or may not be fixed
    NOT_VISIBLE = "not_visible"  # deleted, or out of the token's reach


class LinkState(StrEnum):
    SUGGESTED = "suggested"  # it only looks like the issue
    LINKED = "linked"
    REJECTED = "rejected"  # by staff, so it is not suggested again


@dataclass(frozen=True, slots=True)
class Issue:
    id: str
    key: str
    kind: IssueKind
    state: IssueState
    opened_at: datetime
    title: str = ""  # for staff
    wording: str = ""  # for every customer
    news: str = ""  # staff's latest update, for every customer
    url: str | None = None  # in a tracker
    tracker_id: str | None = None  # the tracker's permanent one, which outlasts a move
    tracker_state: TrackerState | None = None
    announced: str = ""  # what staff last had a card about: "open", or a tracker's state
    changed_by: str | None = None  # who opened, closed or dismissed it
    tickets: int = 0
    customers: int = 0

    @property
    def public_text(self) -> str:
        """What a customer may be told now. Once it is closed, only its last news still holds."""
        if self.state is IssueState.OPEN:
            return "\n\n".join(filter(None, dict.fromkeys([self.wording, self.news])))
        still_holds = self.state is IssueState.CLOSED and self.kind is not IssueKind.OUTAGE
        return self.news if still_holds else ""

    def as_hit(self, *, strong: bool) -> "IssueHit":
        is_open = self.state is IssueState.OPEN
        return IssueHit(self.id, self.key, self.kind, self.public_text, is_open, strong)


@dataclass(frozen=True, slots=True)
class IssueLink:
    issue_key: str
    state: LinkState
    ticket_key: str
    ticket_id: str
    subject: str
    created_at: datetime
    staff_access: StaffAccess  # how much of this may be shown
    customer_id: str
    customer_name: str
    url: str | None = None


@dataclass(frozen=True, slots=True)
class IssueHit:
    """As much of an issue as any customer may read."""

    id: str
    key: str
    kind: IssueKind
    text: str
    is_open: bool
    strong: bool
