"""The kinds of job that the bot queues for itself.

Answers, posts, summaries and staff cards have separate queue keys for each ticket, so a slow job
never holds up one of another kind.
"""

from pydantic import BaseModel

from bot.agent.turn import Reason
from bot.jobs.job import Job, Routine, SingletonJob, TicketJob
from memory import Closure


class HandOffWords(BaseModel, frozen=True):
    """What the model wrote for the customer when it handed off. It is a draft in memory."""

    message_key: str
    shown: tuple[str, ...]  # keys of the sources to link under it
    tells_of_hand_off: bool  # otherwise our own notice follows it


class Compose(TicketJob):
    kind = "Compose"
    uses_model = True
    max_attempts = 4  # someone is waiting, so a person is called after about ten seconds

    turn: int


class ThreadPost(TicketJob):
    @property
    def key(self) -> str:
        return f"thread:{self.ticket_key}"


class Deliver(ThreadPost):
    kind = "Deliver"
    message_key: str
    turn: int | None = None  # release 0.1.0 did not store it


class AnnounceHandOff(ThreadPost):
    kind = "AnnounceHandOff"
    reason: Reason
    words: HandOffWords | None = None


class AskForRating(ThreadPost):
    kind = "AskForRating"


class PostUpdate(ThreadPost):
    """Staff's update on an incident. It is the same for every customer, and names none."""

    kind = "PostUpdate"
    update_id: str
    text: str


class StaffPost(TicketJob):
    @property
    def key(self) -> str:
        return f"staff:{self.ticket_key}"


class OfferDraft(StaffPost):
    kind = "OfferDraft"
    message_key: str


class WithdrawDraft(StaffPost):
    kind = "WithdrawDraft"
    message_key: str | None  # None keeps the words, because they are being sent
    card_ts: str | None
    verdict: str  # mrkdwn that takes the draft's place


class PostHandOffCard(StaffPost):
    kind = "BriefStaff"
    reason: Reason


class RefreshCards(StaffPost):
    """Redraw the ticket's cards, so that they show how it stands now."""

    kind = "RefreshCards"


class ReportRating(StaffPost):
    kind = "ReportRating"
    rating_key: str


class Forward(StaffPost):
    """Copy a customer's message under the hand-off's card, as when staff cannot open a DM."""

    kind = "Forward"
    message_key: str


class Remind(StaffPost):
    kind = "Remind"


class AskApproval(StaffPost):
    kind = "AskApproval"
    approval_key: str


class RunApproved(TicketJob):
    kind = "RunApproved"
    approval_key: str


class SaveResolution(TicketJob):
    """Tell memory that the ticket resolved or, with no closure, that it reopened."""

    kind = "Record"
    closure: Closure | None
    fix_failed: bool = False


class Learn(TicketJob):
    kind = "Learn"
    uses_model = True


class ReadPromises(TicketJob):
    kind = "ReadPromises"
    uses_model = True

    message_id: str  # an engineer's


class RemindOfPromise(Job):
    kind = "RemindOfPromise"
    promise_id: str

    @property
    def key(self) -> str:
        return f"promise:{self.promise_id}"


class Notify(Job):
    """A message in our own words, to one person or else to staff."""

    kind = "Tell"
    text: str  # mrkdwn
    user: str | None = None
    by_dm: bool = False  # the staff channel did not work
    erasure: str | None = None  # an erasure to approve or decline

    @property
    def key(self) -> str:
        return f"tell:{self.user}:{self.by_dm}"


class Sweep(Routine):
    kind = "Sweep"


class Reindex(Routine):
    kind = "Reindex"


class Maintain(Routine):
    kind = "Maintain"


class Sync(Routine):
    kind = "Sync"


class DetectIncidents(Routine):
    kind = "DetectIncidents"


class DrawIncident(Job):
    """Post an incident's card, or bring it up to date."""

    kind = "DrawIncident"
    incident_key: str

    @property
    def key(self) -> str:
        return f"incident:{self.incident_key}"


class FinishErasures(SingletonJob):
    kind = "FinishErasures"


class RefreshStaleCards(SingletonJob):
    kind = "RefreshStaleCards"


class Propose(SingletonJob):
    kind = "Propose"
    procedure_id: str

    @property
    def key(self) -> str:
        return f"propose:{self.procedure_id}"


class CatchUp(Job):
    kind = "CatchUp"
    channel_key: str

    @property
    def key(self) -> str:
        return f"catch-up:{self.channel_key}"
