"""Jira and Jira Service Management: issues, the comments of both APIs, and both kinds of markup."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from pydantic import AliasChoices, AliasPath, Field

from bot.importing.json_records import JsonRecord
from bot.importing.read_results import ImportEntry, ImportNote, ReadResult
from bot.importing.tickets.reading import (
    SEVERAL_CUSTOMERS,
    UNKNOWN_VISIBILITY,
    Moment,
    OptionalMoment,
    Party,
    ReadContext,
    VendorModel,
    assemble,
    declared_public,
    jira_verdict,
)
from bot.text.characters import tidy
from bot.text.html_text import superscript_sign
from memory import Message, Role

NAME = "Jira"
TICKETS_FILE = "the issues from /rest/api/2/search"

_NO_COMMENTS = ImportNote(
    "Some Jira issues came without comments. Search with fields=*all, or save "
    "/rest/api/2/issue/KEY/comment for each in the same folder, and import again."
)
_COMMENT_URL = re.compile(r"/(?:issue|request)/([\w-]+)/comment")

_WIKI_CODE = re.compile(r"\{(code|noformat)(?::[^}\n]{0,200})?\}(.*?)(?:\{\1\}|\Z)", re.DOTALL)
_WIKI = (
    (r"\{-\}([^\n]{1,500}?)\{-\}", r"~~\1~~"),
    (r"\{(?:color|quote|panel|anchor)(?::[^}\n]{0,200})?\}|\{[*_]?\}", ""),
    (r"\{\^\}(\w{1,20})\{\^\}", r"^\1"),
    (r"(?m)^ ?(?:h[1-6]|bq)\. +", ""),
    (r"(?m)^ ?[*#]{1,6} +", "- "),
    (r"(?<![\w*])\*(?=\w)([^*\n]{1,200})(?<=\S)\*(?![\w*])", r"\1"),
    # Struck-out text. The options of a command look alike, but no word of theirs ends in a dash.
    (r"(?<![^\s(|])-(?=[\w$+])((?:(?! -)[^\n]){1,500}?)(?<![\s-])-(?![^\s.,;:!?)|])", r"~~\1~~"),
    (r"\{\{([^{}\n]{1,500})\}\}", r"`\1`"),
    (r"\[~(?:accountid:)?([^\[\]\n]{1,200})\]", r"@\1"),
    (r"\[\^([^\[\]\n]{1,200})\]", r"[file: \1]"),
    (r"\[(https?://[^\[\]|\s]{1,2000})(?:\|\1(?:\|smart-\w+)?)?\]", r"\1"),
    (r"\[([^\[\]|\n]{1,300})\|((?:https?|mailto):[^\[\]|\s]{1,2000})(?:\|[\w -]*)?\]", r"\1 (\2)"),
    (r"(?i)!([^!|\n]{1,200}\.(?:png|jpe?g|gif))(?:\|[^!\n]{0,200})?!", r"[image: \1]"),
)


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
    elif is_ticket(record):
        for company in organizations_in(record.value["fields"])[:1]:
            context.file_company(company)


def read(record: JsonRecord, context: ReadContext) -> Iterator[ReadResult]:
    issue = context.parse(_Issue, record.value)
    fields, reporter = issue.fields, issue.fields.reporter
    comments = list(fields.comments or ())
    for key in (issue.id, issue.key):
        comments += context.filed(_Comment, "jira comment", key)
    if fields.comments is None and not comments:
        yield _NO_COMMENTS
    text = text_of(fields.description)
    if environment := text_of(fields.environment):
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
            text=text_of(comment.body),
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
        internal=bool(fields.security),
    )
    organizations = organizations_in(record.value["fields"])
    if len(organizations) > 1:
        yield SEVERAL_CUSTOMERS
    company = context.parse(Party, organizations[0]) if organizations else Party()
    owner = context.owner("jira", "", company, site if is_api else "")
    yield ImportEntry(record.place, owner, whole, reporter.email or reporter.name)


def text_of(body: str | dict[str, Any]) -> str:
    """Turns wiki markup or Atlassian's document format into text."""
    return from_wiki(body) if isinstance(body, str) else tidy(_node_text(body))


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


def from_wiki(markup: str) -> str:
    """Turns Jira's wiki markup into text. Code is kept as it is."""
    pieces = _WIKI_CODE.split(tidy(markup))  # prose, then macro, code and prose in turn
    parts = [_wiki_prose(pieces[0])]
    for code, prose in zip(pieces[2::3], pieces[3::3], strict=True):
        parts += ["```\n" + code.strip("\n") + "\n```", _wiki_prose(prose)]
    return "\n".join(filter(None, parts))


def _wiki_prose(text: str) -> str:
    for pattern, replacement in _WIKI:
        text = re.sub(pattern, replacement, text)
    return text.strip()


def _node_text(node: Any) -> str:
    match node:
        case {"type": "text", "text": str(text)}:
            return _marked(text, node.get("marks"))
        case {"type": "date", "attrs": {"timestamp": stamp}} if re.fullmatch(
            r"\d{1,13}", str(stamp)
        ):
            return f"{datetime.fromtimestamp(int(stamp) / 1000, UTC):%Y-%m-%d}"
        case {"type": "hardBreak"}:
            return "\n"
        case {"type": "media"}:
            return "[image]"
        case {"type": str(kind), "content": list(children)}:
            attributes = node["attrs"] if isinstance(node.get("attrs"), dict) else {}
            return _block_text(kind, attributes, [_node_text(child) for child in children])
        case {"type": "blockCard" | "embedCard", "attrs": {"url": str(url)}}:
            return f"{url}\n"
        case {"attrs": {"text": str(text)} | {"url": str(text)} | {"shortName": str(text)}}:
            return text  # a mention, a status, a link or an emoji
    return ""


def _marked(text: str, marks: object) -> str:
    for mark in marks if isinstance(marks, list) else ():
        match mark:
            case {"type": "link", "attrs": {"href": str(url)}} if url != text:
                text = f"{text} ({url})"
            case {"type": "strike"}:
                text = f"~~{text}~~"
            case {"type": "subsup", "attrs": {"type": "sup"}}:
                text = superscript_sign(text) + text
    return text


def _block_text(kind: str, attributes: dict[str, Any], parts: list[str]) -> str:
    if kind == "tableRow":
        return " | ".join(" ".join(cell.split()) for cell in parts) + "\n"
    if kind == "orderedList":
        first = order if isinstance(order := attributes.get("order"), int) else 1
        parts = [f"{n}. {item.removeprefix('- ')}" for n, item in enumerate(parts, first)]
    inside = "".join(parts).rstrip("\n")
    if kind == "codeBlock":
        return f"```\n{inside}\n```\n"
    if kind in ("taskItem", "blockTaskItem"):
        return f"- [{'x' if attributes.get('state') == 'DONE' else ' '}] {inside}\n"
    if kind in ("listItem", "decisionItem"):
        return f"- {inside}\n"
    return f"{title}\n{inside}\n" if (title := attributes.get("title")) else f"{inside}\n"
