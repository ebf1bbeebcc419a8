"""Zendesk: the account export, and the API's tickets, comments, users and organizations."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic import AliasPath, Field

from bot.importing.json_records import JsonRecord
from bot.importing.read_results import ImportEntry, ImportNote, Omission, ReadResult
from bot.importing.tickets.reading import (
    Moment,
    OptionalMoment,
    Participants,
    Party,
    ReadContext,
    VendorModel,
    assemble,
)
from bot.text.characters import tidy
from bot.text.html_text import from_html
from memory import Message, Role

NAME = "Zendesk"
TICKETS_FILE = "the tickets from /api/v2/tickets"

_NO_COMMENTS = ImportNote(
    "Some Zendesk tickets came without comments. Save /api/v2/tickets/ID/comments for each "
    "in the same folder, and import again."
)
_NO_NAMES = ImportNote(
    "Some Zendesk organizations are known only by number. To use their names, save "
    "/api/v2/organizations in the same folder."
)
SYSTEM = "-1"  # the author of what triggers and automations write


class _User(Party):
    role: str = ""


class _Comment(VendorModel):
    id: str = ""
    author_id: str = ""
    body: str = ""
    html_body: str = ""
    public: bool = False
    created_at: Moment


class _Ticket(VendorModel):
    id: str
    subject: str = ""
    description: str = ""
    status: str = ""
    type: str = ""
    url: str = ""
    is_public: bool = True
    created_at: Moment
    updated_at: OptionalMoment = None
    solved_at: OptionalMoment = Field(None, validation_alias=AliasPath("dates", "solved_at"))
    requester_id: str = ""
    organization_id: str = ""
    requester: _User = _User()
    assignee: _User = _User()
    organization: Party = Party()
    collaborator: tuple[_User, ...] = ()
    comments: tuple[_Comment, ...] = ()


def is_ticket(record: JsonRecord) -> bool:
    keys = record.value.keys()
    if not keys & {"subject", "description"} or keys & {"responder_id", "description_text"}:
        return False
    marks = {"via", "organization_id", "organization", "submitter_id", "assignee_id", "requester"}
    return bool(keys & marks) or record.listed_as == "tickets" or "comments" in keys


def is_companion(record: JsonRecord) -> bool:
    return _kind(record) is not None


def file(record: JsonRecord, context: ReadContext) -> None:
    value, kind = record.value, _kind(record)
    _note_parties(value, kind, context)
    if kind is None:
        for signature in _signatures(value):
            context.scratch.add("zendesk opening", signature, str(value.get("id")))
    elif kind != "comment":
        context.file(f"zendesk {kind}", value["id"], record)
    elif value.get("ticket_id"):
        context.file("zendesk comment", value["ticket_id"], record)
    elif record.listed_as == "comments":
        page = f"{record.place.file}:{record.page}"
        context.file("zendesk page", page, record)
        context.scratch.add("zendesk page of", _signatures(value)[0], page)


def read(record: JsonRecord, context: ReadContext) -> Iterator[ReadResult]:
    ticket = context.parse(_Ticket, record.value)
    if ticket.status.lower() == "deleted":
        yield Omission.SPAM
        return
    requester = ticket.requester_id or ticket.requester.id
    comments = (
        ticket.comments
        or context.filed(_Comment, "zendesk comment", ticket.id)
        or _page_of(record.value, context)
    )
    if not comments:
        yield _NO_COMMENTS
    comments = sorted(comments, key=lambda comment: comment.created_at)
    messages = [_message(c, str(n), ticket, context) for n, c in enumerate(comments, 1)]
    repeats_description = comments and comments[0].body.strip() == ticket.description.strip()
    if repeats_description or (comments and comments[0].created_at <= ticket.created_at):
        messages[0] = replace(messages[0], id="0")  # as when it was imported without comments
    else:
        opening = _Comment.model_construct(
            author_id=requester,
            body=ticket.description,
            public=ticket.is_public,
            created_at=ticket.created_at,
        )
        messages.insert(0, replace(_message(opening, "0", ticket, context), role=Role.CUSTOMER))
    page = re.sub(r"/api/v2/tickets/(\d+)\.json$", r"/agent/tickets/\1", ticket.url)
    site = ticket.url.partition("/api/")[0] if "/api/" in ticket.url else ""
    owner = context.owner("zendesk", ticket.organization_id, ticket.organization, site)
    if owner and not owner.name and not context.options.customer:
        yield _NO_NAMES
    whole = assemble(
        ticket.id,
        ticket.subject,
        ticket.created_at,
        messages,
        resolved=ticket.status.lower() in ("solved", "closed"),
        resolved_at=ticket.solved_at or ticket.updated_at,
        kind=ticket.type,
        url=page,
        internal=all(message.private for message in messages),
    )
    if next((m.role for m in whole.messages if not m.private), None) is Role.BOT:
        whole = replace(whole, author=requester or None)  # a chat opens with the bot's greeting
    yield ImportEntry(record.place, owner, whole, ticket.requester.email or requester)


def _kind(record: JsonRecord) -> str | None:
    value = record.value
    if "author_id" in value and value.keys() & {"body", "html_body"}:
        return "comment"
    if {"id", "name"} <= value.keys():
        if record.listed_as == "users" or value.get("role") in ("end-user", "agent", "admin"):
            return "user"
        if record.listed_as == "organizations" or "domain_names" in value:
            return "company"
    return None


def _note_parties(value: dict[str, Any], kind: str | None, context: ReadContext) -> None:
    def id_of(party: str) -> str:
        whole = value.get(party)
        return str(value.get(f"{party}_id") or (isinstance(whole, dict) and whole.get("id")) or "")

    context.file_company(value if kind == "company" else value.get("organization"))
    participants = Participants(context.scratch, NAME)
    participants.note_requester(id_of("requester"))
    participants.note_staff(id_of("assignee"))
    comments = [value] if kind == "comment" else value.get("comments")
    for comment in comments if isinstance(comments, list) else ():
        if isinstance(comment, dict) and comment.get("public") is False:
            participants.note_staff(str(comment.get("author_id")))


def _signatures(value: dict[str, Any]) -> list[str]:
    authors = (value[key] for key in ("author_id", "requester_id", "submitter_id") if key in value)
    return [f"{author} at {value.get('created_at')}" for author in authors]


def _page_of(ticket: dict[str, Any], context: ReadContext) -> list[_Comment]:
    """Finds a ticket's saved page of comments, whose first has the ticket's author and time.

    A page that opens several tickets was merged by hand, and joining it could cross customers.
    """
    scratch = context.scratch
    pages = {page for each in _signatures(ticket) for page in scratch.get("zendesk page of", each)}
    comments: list[_Comment] = []
    for page in sorted(page for page in pages if not scratch.get("zendesk merged", page)):
        signatures = (_signatures(value)[0] for _, value in scratch.get("zendesk page", page))
        if len({id for each in signatures for id in scratch.get("zendesk opening", each)}) > 1:
            scratch.add("zendesk merged", page, True)
        else:
            comments += context.filed(_Comment, "zendesk page", page)
    return comments


def _message(comment: _Comment, position: str, ticket: _Ticket, context: ReadContext) -> Message:
    known = [ticket.requester, ticket.assignee, *ticket.collaborator]
    known += context.filed(_User, "zendesk user", comment.author_id)
    author = next((p for p in reversed(known) if p.id == comment.author_id), _User())
    is_requester = comment.author_id == (ticket.requester_id or ticket.requester.id)
    participants = Participants(context.scratch, NAME)
    seems_customer = not author.role and participants.is_customer(comment.author_id)
    role = Role.AGENT
    if comment.author_id == SYSTEM:
        role = Role.BOT
    elif comment.public and (is_requester or author.role == "end-user" or seems_customer):
        role = Role.CUSTOMER
    return Message(
        id=comment.id or position,
        author=comment.author_id or role.value,
        author_name=tidy(author.name),
        role=role,
        text=tidy(comment.body) or from_html(comment.html_body),
        at=comment.created_at,
        private=not comment.public,
    )
