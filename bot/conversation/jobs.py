"""The jobs that `step` queues for a ticket.

Answers, posts and summaries have separate queue keys for each ticket, so a slow job never holds up
one of another kind.
"""

from bot.jobs.job import TicketJob
from memory import Closure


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
    turn: int


class DiscardDraft(TicketJob):
    """Take an answer that will not be sent out of memory."""

    kind = "DiscardDraft"

    message_key: str


class SaveResolution(TicketJob):
    """Tell memory that the ticket resolved or, with no closure, that it reopened."""

    kind = "Record"
    closure: Closure | None
    fix_failed: bool = False


class Learn(TicketJob):
    kind = "Learn"
    uses_model = True
