"""The rules that tickets from every helpdesk follow."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from unicodedata import normalize

from bot.importing.read_results import BadRecordError, ImportNote, Owner
from bot.text.characters import keyword, tidy
from memory import Audience, Circle, Closure, Message, Ticket, TicketKind

UNKNOWN_VISIBILITY = ImportNote(
    "Some comments do not say whether customers could see them, so they are kept as staff notes. "
    "If all were public, import again with --public-comments."
)
SEVERAL_CUSTOMERS = ImportNote(
    "Some tickets are shared with several organizations. Each went to its first one only."
)

_PUBLIC_MAIL = re.compile(
    r"(gmail|googlemail|outlook|hotmail|live|msn|yahoo|ymail|aol|icloud|me|mac|proton|protonmail"
    r"|pm|gmx|web|mail|yandex|qq|163|126|naver|zoho|fastmail|hey|t-online|orange|free|comcast)"
    r"\.(com?\.)?[a-z]{2,3}"
)
# The helpdesks' own types of ticket. Any other, such as "Task", is left to the classifier.
_KINDS = {
    **{kind.value: kind for kind in TicketKind},
    **dict.fromkeys(("incident", "bug", "defect"), TicketKind.PROBLEM),
    **dict.fromkeys(
        ("service request", "feature request", "new feature", "improvement"), TicketKind.REQUEST
    ),
    "refund": TicketKind.BILLING,
}
_PLACEHOLDERS = ("", "n-a", "unknown", "none", "null")
_SEPARATORS = re.compile(r"""\.?[\s!"#$%&()*,/:;<=>?\[\\\]^`{|}~-]+""")


def owner_named(name: str | None) -> Owner | None:
    """The customer of that name. A placeholder or a public mail domain names none."""
    name = " ".join(tidy(name or "").split())
    id = _customer_id(name)
    is_nobody = id in _PLACEHOLDERS or _PUBLIC_MAIL.fullmatch(id.lstrip("@"))
    return None if is_nobody else Owner(id, name)


def _customer_id(name: str) -> str:
    """Both "Acme, Inc." and "ACME Inc" give acme-inc, which a shell needs no quotes for."""
    plain = re.sub("['\u2019]", "", normalize("NFKC", name).casefold())
    return _SEPARATORS.sub("-", plain).strip(".-")


def assemble(
    id: str,
    subject: str | None,
    created_at: datetime,
    messages: Iterable[Message],
    *,
    resolved: bool,
    resolved_at: datetime | None = None,
    resolution: str | None = None,
    url: str | None = None,
    audience: Audience | None = None,
    kind: str = "",
) -> Ticket:
    unique = {message.id: message for message in messages if message.text}
    ordered = tuple(sorted(unique.values(), key=lambda message: message.at))
    subject = " ".join(tidy(subject or "").split())  # memory supplies a missing one
    if not subject and not ordered:
        raise BadRecordError("it has no subject and no text.")
    last = max(created_at, ordered[-1].at) if ordered else created_at
    return Ticket(
        id=id,
        subject=subject,
        created_at=created_at,
        audience=audience or Audience(),
        messages=ordered,
        url=url if url and url.startswith(("https://", "http://")) else None,
        resolved_at=max(resolved_at or last, created_at) if resolved else None,
        closure=Closure.IMPORTED if resolved else None,
        resolution=resolution or None,
        kind=kind_named(kind),
    )


def kind_named(name: str) -> TicketKind | None:
    return _KINDS.get(keyword(name[:40].lower()))


def jira_verdict(name: str, duplicates: Sequence[str]) -> str:
    """Jira's resolution is a verdict, whatever a site calls it. Memory knows one by its start."""
    if name.casefold() in ("", "unresolved"):
        return ""
    original = f" (a duplicate of {', '.join(duplicates[:5])})" if duplicates else ""
    return f"Closed as {name}{original}"


def audience_of(*, internal: bool) -> Audience:
    return Audience(Circle.STAFF if internal else Circle.CUSTOMER)


def declared_public(message: Message) -> Message:
    """The message as public. It gets a new id, in case an earlier import stored it as a note."""
    return replace(message, id=f"{message.id}-public", private=False)
