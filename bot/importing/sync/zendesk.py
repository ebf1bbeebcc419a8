"""Syncs Zendesk's tickets and its help centre's public articles."""

import asyncio
from collections.abc import AsyncIterator
from datetime import datetime
from itertools import count
from typing import Any

from yarl import URL

from bot.importing.docs.sections import sections
from bot.importing.sync.source_run import HttpStatusError, JsonApi, SourceRun, SyncError
from bot.importing.sync.ticket_mirror import RemoteTicket, mirror_of
from bot.importing.tickets import zendesk
from bot.text.html_text import DocHeading, page_blocks
from memory import Section

_CREDENTIALS = (
    "CASEKEEP_ZENDESK_CLIENT_ID and CASEKEEP_ZENDESK_CLIENT_SECRET, and that an admin owns that "
    "OAuth client"
)
_STORED_AT_ONCE = 500  # each customer among them costs a transaction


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
    client, named, read = _Client(run), {""}, count(1)
    async with mirror_of(run, zendesk) as mirror:
        while True:
            start = {"cursor": run.cursor["after"]} if run.cursor else {"start_time": 0}
            page = await client.get("incremental/tickets/cursor", **start)
            live = [ticket for ticket in page["tickets"] if ticket["status"] != "deleted"]
            if not named >= (wanted := set(map(_organization, live))):
                # All of them, because an organization's customer depends on its namesakes.
                async for listed in client.pages("organizations", **{"page[size]": 100}):
                    new = [each for each in listed["organizations"] if str(each["id"]) not in named]
                    mirror.add_companions("organizations", new)
                    named.update(str(each["id"]) for each in new)
                named |= wanted
            for first in range(0, len(live), _STORED_AT_ONCE):
                batch = []
                for ticket in live[first : first + _STORED_AT_ONCE]:
                    batch.append(await _whole(client, ticket))
                    run.progress("Reading Zendesk", next(read), None)
                await mirror.store([ticket for ticket in batch if ticket])
            deleted = (ticket for ticket in page["tickets"] if ticket["status"] == "deleted")
            await mirror.remove({t["id"]: datetime.fromisoformat(t["created_at"]) for t in deleted})
            if page.get("after_cursor"):
                await run.save_cursor(after=page["after_cursor"])
            if page["end_of_stream"] or not page.get("after_cursor"):
                return


def _organization(ticket: dict[str, Any]) -> str:
    return str(ticket.get("organization_id") or "")


async def _whole(client: _Client, ticket: dict[str, Any]) -> RemoteTicket | None:
    """The ticket with all its comments and their authors, or None if it has just been deleted."""
    comments, authors = [], []
    path = f"tickets/{ticket['id']}/comments"
    try:
        async for page in client.pages(path, include="users", **{"page[size]": 100}):
            comments += page["comments"]
            authors += page.get("users", [])
    except HttpStatusError as error:
        if error.status != 404:
            raise
        return None
    value = {**ticket, "comments": comments, "collaborator": authors}
    # Every ticket has a comment, so an empty list is a fault and must not delete the stored ones.
    return RemoteTicket(ticket["id"], _organization(ticket), value) if comments else None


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
        run.count_docs(await run.memory.docs.replace(f"{run.url}/hc", named))


def _public_sections(article: dict[str, Any]) -> list[Section]:
    if any(article.get(key) for key in ("draft", "user_segment_id", "user_segment_ids")):
        return []
    blocks = [DocHeading(0, article["title"]), *page_blocks(article.get("body") or "")]
    return sections(f"{article['title']} ({article['id']})", blocks, article.get("html_url"))
