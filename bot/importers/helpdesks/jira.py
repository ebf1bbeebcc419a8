"""Jira and Jira Service Management: issues, and the comments of both APIs."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import AliasChoices, AliasPath, Field

from bot.importers.helpdesks.read_context import ReadContext
from bot.importers.jira_markup import from_document, from_wiki
from bot.importers.json_records import JsonRecord
from bot.importers.read_results import ImportEntry, ImportNote, ReadResult
from bot.importers.ticket_rules import (
    SEVERAL_CUSTOMERS,
    UNKNOWN_VISIBILITY,
    assemble,
    audience_of,
    declared_public,
    jira_verdict,
    owner_named,
)
from bot.importers.vendor_model import Moment, OptionalMoment, VendorModel
from bot.text.normal_forms import tidy
from memory import Message, Role

NAME = "Jira"
TICKETS_FILE = "the issues from /rest/api/2/search"

_NO_COMMENTS = ImportNote(
    "Some Jira issues came without comments. Search with fields=*all, or save "
    "/rest/api/2/issue/KEY/comment for each in the same folder, and import again."
)
_COMMENT_URL = re.compile(r"/(?:issue|request)/([\w-]+)/comment")


class _Person(VendorModel):
    id: str = Field("", validation_alias=AliasChoices("accountId", "name", "key", "displayName"))
    name: str = Field("", alias="displayName")
    email: str = Field("", alias="emailAddress")
    kind: str = Field("", alias="accountType")


class _Comment(VendorModel):
    id: str = ""
    author: _Person = _Person()
    body: str | dict[str, Any] = ""
    created: Moment = Field(
        validation_alias=AliasChoices(AliasPath("created", "iso8601"), "created")
    )
    public: bool | None = None
    portal_shows_it: bool | None = Field(None, alias="jsdPublic")
    visibility: dict[str, Any] | None = None
    properties: tuple[dict[str, Any], ...] = ()

    def is_public(self, project_type: str) -> bool | None:
        """None if it does not say. Outside a service desk, `jsdPublic` is true for everything."""
        if self.visibility:
            return False
        for each in self.properties:
            match each:
                case {"key": "sd.public.comment", "value": {"internal": internal}}:
                    return internal in (False, "false")
        if self.public is None and project_type in ("", "service_desk"):
            return self.portal_shows_it
        return False if self.portal_shows_it is False else self.public


class _Link(VendorModel):
    """Of two duplicates, the one that has the link as outward is the copy."""

    kind: str = Field("", validation_alias=AliasPath("type", "name"))
    outward: str = Field("", validation_alias=AliasPath("outwardIssue", "key"))


class _Fields(VendorModel):
    summary: str = ""
    description: str | dict[str, Any] = ""
    environment: str | dict[str, Any] = ""
    created: Moment
    resolutiondate: OptionalMoment = None
    resolution: str = Field("", validation_alias=AliasPath("resolution", "name"))
    issuelinks: tuple[_Link, ...] = ()
    status: str = Field("", validation_alias=AliasPath("status", "name"))
    category: str = Field("", validation_alias=AliasPath("status", "statusCategory", "key"))
    project_type: str = Field("", validation_alias=AliasPath("project", "projectTypeKey"))
    type: str = Field("", validation_alias=AliasPath("issuetype", "name"))
    reporter: _Person = _Person()
    comments: list[_Comment] | None = Field(None, validation_alias=AliasPath("comment", "comments"))
    security: dict[str, Any] | None = None


class _Issue(VendorModel):
    id: str = ""
    key: str
    url: str = Field("", alias="self")
    fields: _Fields


def is_ticket(record: JsonRecord) -> bool:
    return "key" in record.value and isinstance(record.value.get("fields"), dict)


def is_companion(record: JsonRecord) -> bool:
    return {"body", "author", "created"} <= record.value.keys()


def file(record: JsonRecord, context: ReadContext) -> None:
    links = record.value.get("self") or record.value.get("_links")
    if is_companion(record) and (issue := _COMMENT_URL.search(str(links))):
        context.file("jira comment", issue[1], record)


def read(record: JsonRecord, context: ReadContext) -> Iterator[ReadResult]:
    issue = context.parse(_Issue, record.value)
    fields, reporter = issue.fields, issue.fields.reporter
    comments = list(fields.comments or ())
    for key in (issue.id, issue.key):
        comments += context.filed(_Comment, "jira comment", key)
    if fields.comments is None and not comments:
        yield _NO_COMMENTS
    text = _text(fields.description)
    if environment := _text(fields.environment):
        text = f"{text}\n\nEnvironment: {environment}".strip()
    author = reporter.id or "customer"
    messages = [Message("0", author, Role.CUSTOMER, text, fields.created, tidy(reporter.name))]
    for position, comment in enumerate(comments, 1):
        is_public = comment.is_public(fields.project_type)
        message = Message(
            id=comment.id or f"comment-{position}",
            author=comment.author.id or "agent",
            author_name=tidy(comment.author.name),
            role=_role(comment.author, reporter),
            text=_text(comment.body),
            at=comment.created,
            private=not is_public,
        )
        if is_public is None and context.options.public_comments:
            message = declared_public(message)
        elif is_public is None:
            yield UNKNOWN_VISIBILITY
        messages.append(message)
    site, is_api, _ = issue.url.partition("/rest/")
    looks_done = bool(fields.resolutiondate) or fields.status in ("Done", "Resolved", "Closed")
    originals = [e.outward for e in fields.issuelinks if e.outward and "duplicat" in e.kind.lower()]
    whole = assemble(
        issue.key,
        fields.summary,
        fields.created,
        messages,
        resolved=fields.category == "done" if fields.category else looks_done,
        resolved_at=fields.resolutiondate,
        resolution=jira_verdict(tidy(fields.resolution), originals),
        kind=fields.type,
        url=f"{site}/browse/{issue.key}" if is_api else None,
        audience=audience_of(internal=bool(fields.security)),
    )
    organizations = organizations_in(record.value["fields"])
    if len(organizations) > 1:
        yield SEVERAL_CUSTOMERS
    owner = owner_named(organizations[0]["name"]) if organizations else None
    yield ImportEntry(record.place, owner, whole, reporter.email or reporter.name)


def _text(body: str | dict[str, Any]) -> str:
    return from_wiki(body) if isinstance(body, str) else from_document(body)


def _role(author: _Person, reporter: _Person) -> Role:
    if author.kind == "app":
        return Role.BOT
    is_customer = author.kind == "customer" or (author.id and author.id == reporter.id)
    return Role.CUSTOMER if is_customer else Role.AGENT


def organizations_in(fields: dict[str, Any]) -> list[Any]:
    """Finds the Organizations field by its link, since its number differs from site to site."""
    for name, value in fields.items():
        match value:
            case [{"name": str()} as first, *_]:
                if name == "organizations" or "/organization/" in str(first.get("_links")):
                    return list(value)
    return []
