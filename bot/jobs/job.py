"""What a job is, and the ways in which its handler can put it off."""

from datetime import timedelta
from typing import ClassVar

from pydantic import BaseModel, ConfigDict


class Job(BaseModel):
    """A row in the queue. Jobs that share a key run one at a time, oldest first."""

    model_config = ConfigDict(frozen=True)

    kind: ClassVar[str]  # the name stored in the queue, which must never change
    max_attempts: ClassVar[int] = 12  # with the backoff, about 20 minutes
    uses_model: ClassVar[bool] = False  # fewer of these run at once
    steps_aside: ClassVar[bool] = False  # if it keeps failing, later jobs with its key go ahead
    waits_out_outages: ClassVar[bool] = False  # an outage of Slack uses up none of its attempts
    singleton: ClassVar[bool] = False  # at most one with its key is ever queued

    ticket_key: str | None = None  # the job is erased with this ticket

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.ticket_key}"


class Later(Exception):  # noqa: N818 - it is not an error
    """Run the job again after a while, without counting this as an attempt."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class JobError(Exception):
    """A failure that we understand. `cause` is a code, and `reason` is the service's own words."""

    def __init__(
        self, cause: str, *, permanent: bool = False, wait: float = 0, reason: str = ""
    ) -> None:
        super().__init__(f"{cause}: {reason}" if reason else cause)
        self.cause = cause
        self.permanent = permanent
        self.wait = wait


class LeaseLostError(Exception):
    """The job was erased, or another worker has taken it over. Stop, and write nothing."""


class TicketJob(Job):
    ticket_key: str


class SingletonJob(Job):
    """At most one is queued at a time."""

    singleton = True

    @property
    def key(self) -> str:
        return self.kind


class Routine(SingletonJob):
    """A repeating job. It reschedules its single row, so only one process runs it at a time."""

    max_attempts = 1_000_000
    every: ClassVar[timedelta]
    runs_at_start: ClassVar[bool] = False  # otherwise a routine that is queued keeps its time
