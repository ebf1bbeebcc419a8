"""What a check found, and what an operator can do about each cause of failure."""

import re
from dataclasses import dataclass
from enum import StrEnum

_BUG = "This may be a bug. Please report it, with this line."
# By the start of the cause. The first that fits is given.
_FIXES = {
    ("claude:http_401", "claude:http_403", "claude:credentials"): (
        "Check ANTHROPIC_API_KEY, or your cloud's credentials."
    ),
    ("claude:http_404",): "Check CASEKEEP_MODEL and CASEKEEP_SUMMARY_MODEL.",
    ("claude:http_400",): (
        "If the reason names a tool, take it out of CASEKEEP_MCP_CONFIG. Otherwise check your "
        "spend limit at Anthropic, and that the model takes tools and structured output."
    ),
    ("claude:http_402", "claude:http_429"): "Check your credit and your limits at Anthropic.",
    ("claude:invalid_output", "claude:max_tokens", "claude:refusal"): (
        "The model's output could not be used. If it keeps happening, try another model."
    ),
    ("claude:",): "Check Anthropic's status page, and the network.",
    ("slack:not_in_channel", "slack:channel_not_found"): "Invite the bot to the channel.",
    ("slack:restricted_action",): "Let the bot post there, in the channel's posting permissions.",
    ("slack:ratelimited",): "Try again in a minute.",
    ("slack:is_archived",): "Unarchive the channel.",
    ("slack:missing_scope",): "Update the app from `casekeep manifest`, and reinstall it.",
    ("slack:invalid_auth", "slack:token_", "slack:account_inactive"): "Check SLACK_BOT_TOKEN.",
    ("slack:unreachable", "slack:http_", "slack:timeout"): (
        "Check Slack's status page, and the network."
    ),
    ("slack:invalid_blocks", "slack:block_mismatch"): (
        "The bot falls back to plainer cards. Please report this line as a bug."
    ),
    ("slack:",): "Look this error up in Slack's API reference.",
    ("no_staff_to_tell",): "Set CASEKEEP_STAFF or CASEKEEP_STAFF_CHANNEL.",
    ("staff_channel",): "Set CASEKEEP_STAFF_CHANNEL to a channel that is not shared or linked.",
    ("StoreError",): "Check the disk's free space, or the database server.",
}


class CheckStatus(StrEnum):
    OK = "ok"
    SKIPPED = "skipped"
    WARNING = "warning"  # it works, mends itself, or is not set up yet
    FAILURE = "failure"  # something that is set up does not work


@dataclass(frozen=True, slots=True)
class CheckResult:
    status: CheckStatus
    detail: str
    fix: str | None = None


def ok(detail: str) -> CheckResult:
    return CheckResult(CheckStatus.OK, detail)


def skipped(detail: str) -> CheckResult:
    return CheckResult(CheckStatus.SKIPPED, detail)


def warning(detail: str, fix: str) -> CheckResult:
    return CheckResult(CheckStatus.WARNING, detail, fix)


def failure(detail: str, fix: str) -> CheckResult:
    return CheckResult(CheckStatus.FAILURE, detail, fix)


def failure_from(message: object, fix: str = "Mend that, and run this again.") -> CheckResult:
    """Our error messages give the cause in their first sentence, and the fix in the rest."""
    cause, *rest = re.split(r"(?<=\.) (?![^(]*\))", str(message), maxsplit=1)  # not in brackets
    return failure(cause, rest[0] if rest else fix)


def fix_for(cause: str) -> str:
    return next((fix for starts, fix in _FIXES.items() if cause.startswith(starts)), _BUG)
