"""The work that a ticket gives rise to.

Answers, posts, summaries and staff cards each have a line of their own for each ticket, so a
slow one never holds up another kind.
"""

from enum import StrEnum

from bot.jobs.job import Job
from memory.records import Closure


class Reason(StrEnum):
    """Why a ticket went to staff."""

    ASKED = "asked"
    FRUSTRATED = "frustrated"
    NOTHING_NEW = "nothing_new"
    NOTHING_TO_QUOTE = "nothing_to_quote"
    REFUSED = "refused"
    FAILED = "failed"
    SPEND_LIMIT = "spend_limit"
    CAME_BACK = "came_back"  # reopened after an engineer had taken it


class TicketJob(Job):
    ticket_key: str


class Compose(TicketJob):
    uses_model = True
    max_attempts = 4  # someone is waiting, so a person is called after about ten seconds

    turn: int


class ThreadPost(TicketJob):
    @property
    def key(self) -> str:
        return f"thread:{self.ticket_key}"


class Deliver(ThreadPost):
    message_key: str


class AnnounceHandOff(ThreadPost):
    reason: Reason


class AskForRating(ThreadPost):
    pass


class StaffPost(TicketJob):
    @property
    def key(self) -> str:
        return f"staff:{self.ticket_key}"


class OfferDraft(StaffPost):
    message_key: str


class WithdrawDraft(StaffPost):
    message_key: str | None  # None keeps the words, because they are being sent
    card_ts: str | None
    verdict: str  # mrkdwn that takes the draft's place


class BriefStaff(StaffPost):
    reason: Reason


class Forward(StaffPost):
    """Staff cannot open a DM, so what is said after a hand-off is copied under the brief."""

    message_key: str


class Remind(StaffPost):
    pass


class AskApproval(StaffPost):
    approval_key: str


class RunApproved(TicketJob):
    approval_key: str


class Record(TicketJob):
    """Tell memory that the ticket resolved or, with no closure, that it reopened."""

    closure: Closure | None
    fix_failed: bool = False


class Learn(TicketJob):
    uses_model = True


class Tell(Job):
    """A message in our own words, to one person or else to staff."""

    text: str  # mrkdwn
    user: str | None = None
    by_dm: bool = False  # the staff channel did not work
    erasure: str | None = None  # an erasure to approve or decline

    @property
    def key(self) -> str:
        return f"tell:{self.user}:{self.by_dm}"


class Chore(Job):
    singleton = True

    @property
    def key(self) -> str:
        return type(self).__name__


class Routine(Chore):
    """Puts itself off for ever, so that one replica runs it each time."""

    max_attempts = 1_000_000


class Sweep(Routine):
    pass


class Reindex(Routine):
    pass


class Maintain(Routine):
    pass


class FinishErasures(Chore):
    pass


class Propose(Chore):
    procedure_id: str

    @property
    def key(self) -> str:
        return f"propose:{self.procedure_id}"


class CatchUp(Job):
    channel_key: str

    @property
    def key(self) -> str:
        return f"catch-up:{self.channel_key}"
