"""What a check found, and what to do about it."""

from dataclasses import dataclass
from enum import StrEnum


class Status(StrEnum):
    OK = "ok"
    SKIPPED = "skipped"
    WARNING = "warning"  # it works, mends itself, or is not set up yet
    FAILURE = "failure"  # something that is set up does not work


@dataclass(frozen=True, slots=True)
class Finding:
    status: Status
    detail: str
    fix: str | None = None


def ok(detail: str) -> Finding:
    return Finding(Status.OK, detail)


def skipped(detail: str) -> Finding:
    return Finding(Status.SKIPPED, detail)


def warning(detail: str, fix: str) -> Finding:
    return Finding(Status.WARNING, detail, fix)


def failure(detail: str, fix: str) -> Finding:
    return Finding(Status.FAILURE, detail, fix)


def failure_from(message: object, fix: str = "Mend that, and run this again.") -> Finding:
    """Our error messages give the cause in their first sentence, and the fix in the rest."""
    cause, stop, rest = str(message).partition(". ")
    return failure(cause + stop.strip(), rest or fix)
