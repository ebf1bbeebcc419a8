"""Intercom: conversations as the API lists them, and as it gives them one by one."""

from collections.abc import Iterator

from pydantic import AliasChoices, AliasPath, Field

from bot.importing.json_records import JsonRecord
from bot.importing.read_results import ImportEntry, ImportNote, ReadResult
from bot.importing.tickets.reading import (
    Moment,
    OptionalMoment,
    Party,
    ReadContext,
    VendorModel,
    assemble,
)
from bot.text.characters import tidy
from bot.text.html_text import from_html
from memory import Message, Role

NAME = "Intercom"
TICKETS_FILE = "the conversations from /conversations"

_NO_PARTS = ImportNote(
    "Intercom's list of conversations leaves out the replies. Save /conversations/ID for each "
    "in the same folder, and import again."
)
_ROLES = {"user": Role.CUSTOMER, "lead": Role.CUSTOMER, "contact": Role.CUSTOMER, "bot": Role.BOT}
# Intercom keeps adding kinds of part, so any other is taken for a note.
_PUBLIC_PARTS = ("comment", "assignment", "away_mode_assignment", "open", "close", "quick_reply")


class _Author(Party):
    type: str = ""
    from_ai_agent: bool = False


class _Part(VendorModel):
    id: str = ""
    part_type: str = "comment"
    subject: str = ""
    body: str = ""
    author: _Author = _Author()
    redacted: bool = False
    created_at: OptionalMoment = None


class _Parts(VendorModel):
    conversation_parts: tuple[_Part, ...] = ()


class _Conversation(VendorModel):
    id: str
    title: str = ""
    state: str = ""
    open: bool = True
    created_at: Moment
    source: _Part = Field(_Part(), validation_alias=AliasChoices("source", "conversation_message"))
    conversation_parts: _Parts | None = None
    company: Party = Party()
    closed_at: OptionalMoment = Field(
        None, validation_alias=AliasPath("statistics", "last_close_at")
    )


def is_ticket(record: JsonRecord) -> bool:
    value = record.value
    marks = value.keys() & {"conversation_parts", "conversation_message"}
    is_listed = record.listed_as == "conversations" and isinstance(value.get("source"), dict)
    return value.get("type") == "conversation" or bool(marks) or is_listed


def is_companion(record: JsonRecord) -> bool:
    """A whole conversation stands alone, and also completes its entry in a list."""
    return bool(record.value.get("conversation_parts"))


def file(record: JsonRecord, context: ReadContext) -> None:
    if is_companion(record):
        context.file("intercom conversation", record.value.get("id"), record)
    context.file_company(record.value.get("company"))


def read(record: JsonRecord, context: ReadContext) -> Iterator[ReadResult]:
    talk = context.parse(_Conversation, record.value)
    if talk.conversation_parts is None:
        talk = next(iter(context.filed(_Conversation, "intercom conversation", talk.id)), talk)
    if talk.conversation_parts is None:
        yield _NO_PARTS
    parts = [talk.source, *(talk.conversation_parts or _Parts()).conversation_parts]
    messages = [_message(part, str(n), talk) for n, part in enumerate(parts) if not part.redacted]
    whole = assemble(
        talk.id,
        talk.title or from_html(talk.source.subject),
        talk.created_at,
        messages,
        resolved=talk.state == "closed" or not talk.open,
        resolved_at=talk.closed_at,
    )
    owner, asker = context.owner("intercom", "", talk.company), talk.source.author
    yield ImportEntry(record.place, owner, whole, asker.email or asker.name or asker.id)


def _message(part: _Part, position: str, talk: _Conversation) -> Message:
    author = part.author
    role = Role.BOT if author.from_ai_agent else _ROLES.get(author.type, Role.AGENT)
    return Message(
        id=position if part is talk.source else part.id or position,
        author=author.id or role.value,
        author_name=tidy(author.name),
        role=role,
        text=from_html(part.body),
        at=part.created_at or talk.created_at,
        private=role is not Role.CUSTOMER and part.part_type not in _PUBLIC_PARTS,
    )
