"""Freshdesk: the API's tickets, conversations and companies."""

from collections.abc import Iterator

from pydantic import AliasPath, Field

from bot.importing.json_records import JsonRecord
from bot.importing.read_results import ImportEntry, ImportNote, Omission, ReadResult
from bot.importing.tickets.reading import (
    Moment,
    OptionalMoment,
    Party,
    ReadContext,
    VendorModel,
    assemble,
)
from bot.text.characters import tidy
from bot.text.html_text import from_html, from_text_or_html
from memory import Message, Role

NAME = "Freshdesk"
TICKETS_FILE = "the tickets from /api/v2/tickets?include=description"

_NO_CONVERSATIONS = ImportNote(
    "Some Freshdesk tickets came without replies. Save /api/v2/tickets/ID/conversations for each "
    "in the same folder, and import again."
)
_NO_NAMES = ImportNote(
    "Some Freshdesk companies are known only by number. To use their names, save "
    "/api/v2/companies in the same folder."
)
_RESOLVED = ("4", "5", "resolved", "closed")


class _Conversation(VendorModel):
    id: str = ""
    user_id: str = ""
    body: str = ""
    body_text: str = ""
    incoming: bool = False
    private: bool = True
    created_at: Moment


class _Ticket(VendorModel):
    id: str
    subject: str = ""
    description: str = ""
    description_text: str = ""
    status: str = ""
    type: str = ""
    spam: bool = False
    deleted: bool = False
    created_at: Moment
    updated_at: OptionalMoment = None
    resolved_at: OptionalMoment = Field(None, validation_alias=AliasPath("stats", "resolved_at"))
    closed_at: OptionalMoment = Field(None, validation_alias=AliasPath("stats", "closed_at"))
    requester_id: str = ""
    requester_name: str = ""
    company_id: str = ""
    requester: Party = Party()
    company: Party = Party()
    conversations: tuple[_Conversation, ...] = ()


def is_ticket(record: JsonRecord) -> bool:
    marks = {"description_text", "responder_id", "fr_escalated", "company_id", "conversations"}
    value = record.value
    return "subject" in value and bool(value.keys() & marks or isinstance(value.get("status"), int))


def is_companion(record: JsonRecord) -> bool:
    keys = record.value.keys()
    if "ticket_id" in keys:
        return bool(keys & {"incoming", "private", "body_text"})
    return {"id", "name"} <= keys and ("domains" in keys or record.listed_as == "companies")


def file(record: JsonRecord, context: ReadContext) -> None:
    if "ticket_id" in record.value:
        context.file("freshdesk conversation", record.value["ticket_id"], record)
    elif is_companion(record):
        context.file("freshdesk company", record.value["id"], record)
        context.file_company(record.value)
    else:
        context.file_company(record.value.get("company"))


def read(record: JsonRecord, context: ReadContext) -> Iterator[ReadResult]:
    ticket = context.parse(_Ticket, record.value)
    if ticket.spam or ticket.deleted:
        yield Omission.SPAM
        return
    # A ticket embeds only its first ten conversations, so a companion may hold more.
    replies = [
        *ticket.conversations,
        *context.filed(_Conversation, "freshdesk conversation", ticket.id),
    ]
    if not replies:
        yield _NO_CONVERSATIONS
    requester = ticket.requester_id or ticket.requester.id
    name = tidy(ticket.requester.name or ticket.requester_name)
    text = from_text_or_html(ticket.description) or tidy(ticket.description_text)
    messages = [Message("0", requester or "customer", Role.CUSTOMER, text, ticket.created_at, name)]
    for position, reply in enumerate(replies, 1):
        role = Role.CUSTOMER if reply.incoming else Role.AGENT
        messages.append(
            Message(
                id=reply.id or f"reply-{position}",
                author=reply.user_id or role.value,
                author_name=name if reply.user_id == requester else "",
                role=role,
                text=from_html(reply.body) or tidy(reply.body_text),
                at=reply.created_at,
                private=reply.private,
            )
        )
    owner = context.owner("freshdesk", ticket.company_id, ticket.company)
    if owner and not owner.name and not context.options.customer:
        yield _NO_NAMES
    whole = assemble(
        ticket.id,
        ticket.subject,
        ticket.created_at,
        messages,
        resolved=ticket.status.lower() in _RESOLVED,
        resolved_at=ticket.resolved_at or ticket.closed_at or ticket.updated_at,
        kind=ticket.type,
    )
    yield ImportEntry(record.place, owner, whole, ticket.requester.email or name or requester)
