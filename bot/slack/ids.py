"""Ticket ids, times and links, derived from Slack's channel ids and `ts` values."""

import hashlib
import re
from datetime import UTC, datetime, timedelta

SLACK_USER = "USLACK"  # the author of Slack's own notices
SLACKBOT = "USLACKBOT"  # sends notices too, but also brings e-mails into a channel


def ticket_id(channel: str, ts: str) -> str:
    """The id of a thread's ticket. An export of the thread gets the same, so it is stored once."""
    return "S-" + hashlib.sha256(f"{channel}:{ts}".encode()).hexdigest()[:10]


def is_slack_ticket(id: str) -> bool:
    return re.fullmatch(r"S-[0-9a-f]{10}", id) is not None


def file_result_id(file_id: str) -> str:
    """The id of a shared file's entry in its ticket's tool log."""
    return f"file-{file_id}"


def moment(ts: str) -> datetime:
    """The time of a `ts`, which has more digits than a float can keep."""
    seconds, _, fraction = ts.partition(".")
    micros = int(fraction.ljust(6, "0")[:6])
    return datetime.fromtimestamp(int(seconds), UTC) + timedelta(microseconds=micros)


def to_ts(at: datetime) -> str:
    return f"{int(at.timestamp())}.{at.microsecond:06d}"


def permalink(workspace_url: str, channel: str, ts: str) -> str:
    return f"{workspace_url.rstrip('/')}/archives/{channel}/p{ts.replace('.', '')}"


def is_permalink(url: str | None) -> bool:
    return re.search(r"/archives/[CDG]\w+/p\d+", url or "") is not None


def is_user_id(author: str) -> bool:
    """False for the names and addresses that authors have in imported tickets."""
    return re.fullmatch(r"[UW][A-Z0-9]{6,}", author) is not None
