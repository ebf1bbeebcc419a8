"""The rules, and the edits that they rest on."""

from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import Boolean, ColumnElement, Table, Text, select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.store.tables import metadata, owned_by, required
from memory import InvalidInputError, MemoryManager, StaffAccess
from memory.sql import UtcDateTime, messages, tickets
from memory.text import MASK, mask

CARD = "rule"  # its subject is the rule's key
LONGEST_RULE = 300
MOST_EDITS = 30
EVIDENCE = ("first_edit", "second_edit", "third_edit")


class RuleState(StrEnum):
    PROPOSED = "proposed"
    DECLINED = "declined"
    APPROVED = "approved"
    RETIRED = "retired"


draft_edits = Table(
    "draft_edits",
    metadata,
    owned_by("key", messages, primary_key=True),  # the original, which stays an unsent draft
    owned_by("message_key", messages),  # what was sent
    required("is_new", Boolean),  # no model has read it
)

# Until staff approve a rule, its words come from tickets, so it is erased with any of its edits.
house_rules = Table(
    "house_rules",
    metadata,
    required("key", primary_key=True),
    required("text", Text),
    required("state"),
    required("at", UtcDateTime),
    *(owned_by(name, draft_edits, nullable=True) for name in EVIDENCE),
)

_originals = messages.alias()
_EDITS = (
    select(*draft_edits.c["key", "is_new"], *tickets.c["key", "url"])
    .add_columns(_originals.c.text, messages.c.text)
    .join_from(draft_edits, _originals, _originals.c.key == draft_edits.c.key)
    .join(messages, messages.c.key == draft_edits.c.message_key)
    .join(tickets, tickets.c.key == messages.c.ticket_key)
    .where(tickets.c.staff_access == StaffAccess.READABLE, ~messages.c.draft)
    .order_by(messages.c.at.desc())
    .limit(MOST_EDITS)
)


class Edit(NamedTuple):
    key: str
    is_new: bool
    ticket_key: str
    url: str | None
    original: str
    sent: str


async def load_edits(conn: AsyncConnection, *where: ColumnElement[bool]) -> list[Edit]:
    """The newest of those that were sent and that staff may read, oldest first."""
    return [Edit._make(row) for row in await conn.execute(_EDITS.where(*where))][::-1]


async def checked(memory: MemoryManager, text: str) -> str:
    """The text as it would be stored. Refuses one that may not shape every customer's answers."""
    text = " ".join(text.split())
    if not 0 < len(text) <= LONGEST_RULE:
        raise InvalidInputError(f"A rule must be 1 to {LONGEST_RULE} characters.")
    if MASK in mask(text):
        raise InvalidInputError("That text seems to hold a secret. Reword it.")
    await memory.check_for_everyone(text)
    return text
