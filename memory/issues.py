"""Known issues: an outage, a bug or a feature request that several customers wait for.

Staff's wording is recalled for every customer. The title and the linked tickets are staff's alone.
"""

import asyncio
import builtins
import re
from collections.abc import Collection, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from typing import Any

from sqlalchemy import ColumnElement, distinct, exists, func, insert, literal, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from memory import limits
from memory.errors import InvalidInputError, NotFoundError
from memory.procedures.names import check_for_everyone
from memory.recall.shelves import OwnShelf
from memory.records.issues import Issue, IssueKind, IssueLink, IssueState, LinkState, TrackerState
from memory.scope import Services, team_changed
from memory.search.documents import TEAM, Kind
from memory.store.rows import columns_of, note_changes, record_of
from memory.store.tables import customers, issue_links, issues, new_key, tickets
from memory.text import MASK
from memory.text.masking import mask

LONGEST_WORDING = 1400  # an update travels in a button's value, which holds 2,000 characters
_LONGEST_TITLE = 200
_LONGEST_URL = 500

_COUNTS = (
    select(
        issue_links.c.issue_key,
        func.count().label("tickets"),
        func.count(distinct(tickets.c.customer_key)).label("customers"),
    )
    .join_from(issue_links, tickets)
    .where(issue_links.c.state == LinkState.LINKED)
    .group_by(issue_links.c.issue_key)
    .subquery()
)
_ISSUES = (
    select(issues, *_COUNTS.c["tickets", "customers"])
    .outerjoin(_COUNTS, _COUNTS.c.issue_key == issues.c.key)
    .order_by(_COUNTS.c.customers.desc().nulls_last(), issues.c.opened_at.desc())
)
_LINKS = (
    select(issue_links, *tickets.c["subject", "url", "created_at", "staff_access"])
    .add_columns(tickets.c.id.label("ticket_id"))
    .add_columns(customers.c.id.label("customer_id"), customers.c.name.label("customer_name"))
    .join_from(issue_links, tickets)
    .join(customers)
    .where(issue_links.c.state != LinkState.REJECTED)
    .order_by(tickets.c.created_at, tickets.c.id)
)


def has_open_issue(ticket_key: ColumnElement[str]) -> ColumnElement[bool]:
    return exists().where(
        issue_links.c.ticket_key == ticket_key,
        issue_links.c.state == LinkState.LINKED,
        issue_links.c.issue_key == issues.c.key,
        issues.c.state == IssueState.OPEN,
    )


class Issues:
    """Show what this returns to staff alone. A write takes `connection` to join a transaction."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._database = services.database

    async def add(
        self,
        kind: IssueKind,
        title: str,
        *,
        wording: str = "",
        url: str | None = None,
        state: IssueState = IssueState.OPEN,
        connection: AsyncConnection | None = None,
    ) -> Issue:
        key = new_key()
        issue = Issue(f"K-{key[:8]}", key, kind, state, self._services.now())
        async with self._writing(connection) as writing:
            await writing.execute(insert(issues), columns_of(issue, issues))
            return await self.change(
                issue, title=title, wording=wording, url=url, connection=writing
            )

    async def get(self, id: str) -> Issue:
        """By its id or its key."""
        id = limits.check_id(id.strip(), "An issue's id")
        named = (func.lower(issues.c.id) == id.lower()) | (issues.c.key == id)
        if not (found := await self._where(named)):
            raise NotFoundError(f"There is no issue {id!r}. List the issues to see their ids.")
        return found[0]

    async def list(self, *states: IssueState) -> builtins.list[Issue]:
        """The open ones by default. Those with the most customers come first."""
        return await self._where(issues.c.state.in_(states or [IssueState.OPEN]))

    async def of_ticket(self, ticket_key: str) -> builtins.list[Issue]:
        """Those that it is linked to, open or closed."""
        links = select(issue_links.c.issue_key).filter_by(
            ticket_key=ticket_key, state=LinkState.LINKED
        )
        is_known = issues.c.state.in_([IssueState.OPEN, IssueState.CLOSED])
        return await self._where(issues.c.key.in_(links) & is_known)

    async def unannounced(self) -> builtins.list[Issue]:
        """The new ones, and those that have changed state in their tracker."""
        is_news = issues.c.announced != func.coalesce(issues.c.tracker_state, TrackerState.OPEN)
        is_live = issues.c.state.in_([IssueState.SUGGESTED, IssueState.OPEN])
        return await self._where(is_live & is_news)

    async def like(self, text: str, limit: int = 3) -> builtins.list[tuple[Issue, bool]]:
        """The open issues that resemble a report, best first, and whether each does strongly."""
        team, search = OwnShelf(self._services, TEAM), self._services.search
        lessons = await team.lessons()
        still_open = {key for key, each in lessons.issues.items() if each.state is IssueState.OPEN}
        if not (still_open and text.strip()):
            return []
        query = await search.query(text, self._services.now())
        shelf = await search.shelf(team, lessons.revisions)
        matches = await asyncio.to_thread(shelf.ranked, Kind.ISSUE, query, still_open, limit)
        return [(lessons.issues[match.key], match.strong) for match in matches]

    async def change(
        self, issue: Issue, *, connection: AsyncConnection | None = None, **values: Any
    ) -> Issue:
        """Sets these fields, unless the issue's state has changed since it was read."""
        values |= _cleaned(values)
        if values.get("url", issue.url) != issue.url:  # what the old tracker said no longer holds
            values = {"tracker_id": None, "tracker_state": None} | values
        async with self._writing(connection) as writing:
            if public := [values[name] for name in ("wording", "news") if values.get(name)]:
                await check_for_everyone(writing, *public)
            await team_changed(writing)
            this = (issues.c.key == issue.key) & (issues.c.state == issue.state)
            if not (await writing.execute(update(issues).where(this).values(values))).rowcount:
                raise NotFoundError("Someone else has just acted on that issue. Look at it again.")
            await note_changes(writing, [issue.key])
        return replace(issue, **values)

    async def check_wording(self, text: str) -> str:
        """The text as it would be stored. Refuses one that not every customer may read."""
        text = _cleaned_wording(text)
        async with self._database.read() as connection:
            await check_for_everyone(connection, text)
        return text

    async def link(
        self,
        issue_key: str,
        ticket_keys: Collection[str],
        state: LinkState = LinkState.LINKED,
        *,
        overrule: bool = True,
        connection: AsyncConnection | None = None,
    ) -> None:
        """Without `overrule`, what staff have decided about a ticket stands."""
        known = select(literal(issue_key), tickets.c.key, literal(state.value))
        known = known.where(tickets.c.key.in_(ticket_keys))  # one may have been erased
        statement = self._database.insert(issue_links).from_select(issue_links.c.keys(), known)
        is_open_question = None if overrule else issue_links.c.state == LinkState.SUGGESTED
        async with self._writing(connection) as writing:
            await writing.execute(
                statement.on_conflict_do_update(
                    index_elements=issue_links.primary_key.columns,
                    set_={"state": state},
                    where=is_open_question,
                )
            )
            await note_changes(writing, [issue_key, *ticket_keys])

    async def links(self, *issue_keys: str) -> builtins.list[IssueLink]:
        """The linked and the suggested tickets of these issues, oldest first."""
        query = _LINKS.where(issue_links.c.issue_key.in_(issue_keys))
        return [record_of(IssueLink, row) for row in await self._database.rows(query)]

    async def _where(self, condition: ColumnElement[bool]) -> builtins.list[Issue]:
        return [record_of(Issue, r) for r in await self._database.rows(_ISSUES.where(condition))]

    def _writing(
        self, connection: AsyncConnection | None
    ) -> AbstractAsyncContextManager[AsyncConnection]:
        return nullcontext(connection) if connection else self._database.write()


def _cleaned(values: Mapping[str, Any]) -> dict[str, Any]:
    """The texts among the values, as they are stored."""
    cleaned: dict[str, Any] = {}
    for name in {"wording", "news"} & values.keys():
        cleaned[name] = _cleaned_wording(values[name])
    if "title" in values:
        title = limits.check_length(values["title"], _LONGEST_TITLE, "An issue's title")
        cleaned["title"] = " ".join(mask(title).split())
        if not cleaned["title"]:
            raise InvalidInputError("An issue needs a title, such as 'CSV exports time out'.")
    if "url" in values:
        url = limits.check_length((values["url"] or "").strip(), _LONGEST_URL, "An issue's URL")
        if url and (not re.fullmatch(r"https?://\S+", url) or mask(url) != url):
            raise InvalidInputError("An issue's URL starts with https://, and holds no secret.")
        cleaned["url"] = url or None
    return cleaned


def _cleaned_wording(text: str) -> str:
    text = limits.check_length(text.strip(), LONGEST_WORDING, "A text for customers")
    if MASK in mask(text):
        raise InvalidInputError("That text seems to hold a secret. Reword it.")
    return text
