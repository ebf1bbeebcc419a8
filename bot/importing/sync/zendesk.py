"""Syncs Zendesk's tickets and its help centre's public articles."""

import asyncio
import re
from collections.abc import AsyncIterator
from datetime import datetime
from functools import partial
from itertools import count
from typing import Any

from yarl import URL

from bot.importing.account_fields import AccountFields
from bot.importing.docs.sections import sections
from bot.importing.sync.source_run import HttpStatusError, JsonApi, SourceRun, SyncError
from bot.importing.sync.ticket_mirror import RemoteTicket, TicketMirror, mirror_of
from bot.importing.tickets import zendesk
from bot.store.sync_states import Organization, customers_by_organization
from bot.text.html_text import DocHeading, page_blocks
from memory import InvalidInputError, Section, Stored

_CREDENTIALS = (
    "CASEKEEP_ZENDESK_CLIENT_ID and CASEKEEP_ZENDESK_CLIENT_SECRET, and that an admin owns that "
    "OAuth client"
)
_STORED_AT_ONCE = 500  # each customer among them costs a transaction
_PAGE = {"page[size]": 100}
# The conversation log has a low rate limit of its own, so it is read only where it can say more.
_CHANNELS_WITHOUT_CHAT = {"", "email", "web", "api", "rule", "system", "voice", "mobile"}
_SPEAKERS = {"user": "end-user", "end-user": "end-user", "agent": "agent"}  # any other is a bot


class _Client:
    def __init__(self, run: SourceRun) -> None:
        self._run = run
        self._api = JsonApi(run.session, run.url, "CASEKEEP_ZENDESK_URL", _CREDENTIALS)

    async def get(self, path: str, **query: str | int) -> dict[str, Any]:
        """Asks for a new token once the old one has run out, since it cannot be refreshed."""
        if token := self._run.tokens.get(self._run.url):
            try:
                return await self._get(path, query, token)
            except HttpStatusError as error:
                if error.status != 401:
                    raise
        self._run.tokens[self._run.url] = token = await self._new_token()
        return await self._get(path, query, token)

    async def pages(self, path: str, **query: str | int) -> AsyncIterator[dict[str, Any]]:
        """Follows the links to further pages. Only their query is used, never their host."""
        while True:
            yield (page := await self.get(path, **query))
            has_more = page.get("meta", {}).get("has_more", True)
            link = has_more and (page.get("links", {}).get("next") or page.get("next_page"))
            if not link or (following := {**query, **URL(link).query}) == query:
                return
            query = following

    async def _get(self, path: str, query: dict[str, str | int], token: str) -> dict[str, Any]:
        headers = {"Authorization": f"Bearer {token}"}
        return await self._api.call("GET", f"/api/v2/{path}", params=query, headers=headers)

    async def _new_token(self) -> str:
        grant = {
            "grant_type": "client_credentials",
            "client_id": self._run.settings.secret("casekeep_zendesk_client_id"),
            "client_secret": self._run.settings.secret("casekeep_zendesk_client_secret"),
            "scope": "read",
        }
        try:
            return str((await self._api.call("POST", "/oauth/tokens", json=grant))["access_token"])
        except HttpStatusError as error:
            if error.status == 400:
                raise SyncError(f"No token was given (HTTP 400). Check {_CREDENTIALS}.") from None
            raise


async def update_tickets(run: SourceRun) -> None:
    client, read = _Client(run), count(1)
    organizations: dict[str, dict[str, Any]] = {}
    asked_for = {""}

    async def list_organizations() -> None:
        """All of them, because an organization's customer depends on its namesakes."""
        async for page in client.pages("organizations", **_PAGE):
            new = {
                str(e["id"]): e for e in page["organizations"] if str(e["id"]) not in organizations
            }
            mirror.add_companions("organizations", new.values())
            organizations.update(new)

    async def by_id(id: int) -> RemoteTicket | None:
        return await _whole(client, (await client.get(f"tickets/{id}"))["ticket"])

    async with mirror_of(run, zendesk, partial(client.get, "organizations", **_PAGE)) as mirror:
        await list_organizations()
        await mirror.retry_skipped(by_id)
        while True:
            start = {"cursor": after} if (after := run.cursor.get("after")) else {"start_time": 0}
            page = await client.get("incremental/tickets/cursor", **start)
            live = [ticket for ticket in page["tickets"] if ticket["status"] != "deleted"]
            if unknown := set(map(_organization, live)) - organizations.keys() - asked_for:
                await list_organizations()  # one may have been made since
                asked_for |= unknown
            for first in range(0, len(live), _STORED_AT_ONCE):
                batch = []
                for ticket in live[first : first + _STORED_AT_ONCE]:
                    batch.append(await mirror.or_skip(ticket["id"], _whole(client, ticket)))
                    run.progress("Reading Zendesk", next(read), None)
                await mirror.store(batch)
            await _remove_deleted(mirror, page["tickets"])
            if page.get("after_cursor"):
                await run.save_cursor(after=page["after_cursor"])
            if page["end_of_stream"] or not page.get("after_cursor"):
                break
    await _store_fields(run, organizations)


async def _remove_deleted(mirror: TicketMirror, tickets: list[dict[str, Any]]) -> None:
    """Goes by id and time of creation, which also finds copies from a file."""
    deleted = (ticket for ticket in tickets if ticket["status"] == "deleted")
    created = {ticket["id"]: datetime.fromisoformat(ticket["created_at"]) for ticket in deleted}
    for customer, ticket_id in await mirror.synced.copies_of(created):
        await mirror.remove(customer, ticket_id)


async def _store_fields(run: SourceRun, organizations: dict[str, dict[str, Any]]) -> None:
    """Only for those that are customers here. The cursor's `fields` holds the versions read."""
    customers = await customers_by_organization(run.memory.database)
    accounts, versions = AccountFields(run.memory, zendesk.NAME, is_helpdesk=True), {}
    for id, organization in organizations.items():
        if not (customer := customers.get(Organization("zendesk", run.url, id))):
            continue
        versions[id] = version = organization.get("updated_at")
        if version and version == run.cursor.get("fields", {}).get(id):
            continue
        for name, value in (organization.get("organization_fields") or {}).items():
            try:
                await accounts.store(customer, {name: _field_text(value)})
            except InvalidInputError as error:
                run.notes.append(f"Organization {id}, {name}: {error}")
    if stored := accounts.counts[Stored.IMPORTED]:
        run.counts["facts"] = stored
    await run.save_cursor(fields=versions)


def _field_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return "" if value is None else re.sub(r"T00:00:00(Z|\+00:00)$", "", str(value))


def _organization(ticket: dict[str, Any]) -> str:
    return str(ticket.get("organization_id") or "")


async def _whole(client: _Client, ticket: dict[str, Any]) -> RemoteTicket | None:
    """The ticket with all its comments and chat messages, and their authors."""
    comments, authors = [], []
    async for page in client.pages(f"tickets/{ticket['id']}/comments", include="users", **_PAGE):
        comments += page["comments"]
        authors += page.get("users", [])
    # Every ticket has a comment, so an empty list is a fault and must not delete the stored ones.
    if not comments:
        return None
    channels = {_channel(each) for each in (ticket, *comments)}
    if ticket.get("from_messaging_channel") or not channels <= _CHANNELS_WITHOUT_CHAT:
        log = client.pages(f"tickets/{ticket['id']}/conversation_log", **_PAGE)
        events = [event async for page in log for event in page["events"]]
        if said := [_as_comment(event) for event in events if event["type"].endswith("Message")]:
            # A transcript repeats the messages, as if one person had said them all.
            comments = [each for each in comments if _channel(each) != "chat_transcript"]
            comments += [comment for comment, _ in said]
            authors = [*(author for _, author in said), *authors]
    value = {**ticket, "comments": comments, "collaborator": authors}
    return RemoteTicket(ticket["id"], _organization(ticket), value)


def _channel(record: dict[str, Any]) -> str:
    return str((record.get("via") or {}).get("channel", ""))


def _as_comment(event: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """A chat message and its speaker, in the layouts of a comment and a user."""
    author, content = event["author"], event["content"]
    role = _SPEAKERS.get(author.get("type"))
    person = author.get("zen:support:user_id") or author.get("zen:sunco:user_id")
    id = person if role else zendesk.SYSTEM
    comment = {
        "id": event["id"],
        "author_id": id,
        "body": content.get("text"),
        "html_body": content.get("body"),
        "public": (event.get("metadata") or {}).get("public", True),
        "created_at": event["created_at"],
    }
    return comment, {"id": id, "name": author.get("display_name"), "role": role}


async def update_articles(run: SourceRun) -> None:
    """Lists every article each time, because Zendesk does not report those that are deleted."""
    documents: dict[int, list[Section]] = {}
    try:
        async for page in _Client(run).pages("help_center/incremental/articles", start_time=0):
            if not page["articles"]:
                break
            for article in page["articles"]:
                documents[article["id"]] = await asyncio.to_thread(_public_sections, article)
            run.progress("Reading articles", len(documents), None)
    except HttpStatusError as error:
        # An account may have no help centre. If it has given a token, the address is right.
        if error.status != 404 or documents or run.url not in run.tokens:
            raise
    if documents:
        named = {parts[0].document: parts for parts in documents.values() if parts}
        run.count_docs(await run.memory.docs.store(f"{run.url}/hc", named))
        await run.memory.docs.index(partial(run.progress, "Indexing"))


def _public_sections(article: dict[str, Any]) -> list[Section]:
    if any(article.get(key) for key in ("draft", "user_segment_id", "user_segment_ids")):
        return []
    blocks = [DocHeading(0, article["title"]), *page_blocks(article.get("body") or "")]
    return sections(f"{article['title']} ({article['id']})", blocks, article.get("html_url"))
