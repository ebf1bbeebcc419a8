"""Starts, edits and lists issues. Each gets a card, and another when its tracker closes it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation import hooks
from bot.features.issues import views
from bot.importing.sync.tracker_links import tracker_links
from bot.jobs.job import Routine
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.cards import Card, Cards
from bot.runtime.listings import HomePlace, Listing
from bot.runtime.requests import Caller
from bot.slack.blocks import Content, context
from bot.slack.message_text import plain
from bot.slack.people import Person
from memory import (
    InvalidInputError,
    Issue,
    IssueKind,
    IssueState,
    LinkState,
    MemoryManager,
    NotFoundError,
    TrackerState,
)
from memory.text import one_line

ISSUE_CARD = "issue"  # its subject is the issue's key
MOST_LISTED = 20
MOST_OFFERED = 10
_OUTAGE_LOOKS_BACK = timedelta(hours=24)
_ALIKE = 0.5  # on the scale of `MemoryManager.likeness`


class AnnounceIssues(Routine):
    kind = "AnnounceIssues"
    every = timedelta(seconds=10)  # the command line and the trackers change issues too


@dataclass(frozen=True, slots=True)
class KnownIssues:
    memory: MemoryManager
    queue: Queue
    cards: Cards

    @feature.job(AnnounceIssues)
    async def announce_news(self, job: AnnounceIssues, lease: Lease) -> None:
        for issue in await self.memory.issues.unannounced():
            if issue.state is IssueState.OPEN and not issue.announced:
                await look_back(self.memory, issue)
            with suppress(NotFoundError):  # it has just changed, so the next run will see to it
                async with lease.holding() as conn:
                    await announce(conn, self.memory, self.cards, issue)
        await self.cards.follow_memory()

    @feature.card(ISSUE_CARD)
    async def card(self, card: Card) -> Content | None:
        try:
            issue = await self.memory.issues.get(card.subject)
        except NotFoundError:  # a backup from before it was restored
            return None
        return views.card(issue, await self.memory.issues.links(issue.key))

    @hooks.home_parts
    async def on_home(self, person: Person, place: HomePlace) -> list[Listing | Content]:
        found = await self.memory.issues.list(IssueState.SUGGESTED, IssueState.OPEN)
        found.sort(key=lambda each: each.kind is not IssueKind.OUTAGE)
        return [Listing("issues", "Known issues", found, views.row)]

    @feature.command(
        "memory issues",
        "`{memory} issues` lists the known issues; `issue <title>` starts one.",
        staff=True,
        bare=True,
    )
    async def show_all(self, caller: Caller, _: str) -> None:
        found = await self.memory.issues.list()
        listing = Content.of(f"Open issues: {len(found)}" if found else "No issue is open.")
        listing += Content.join(views.row(each, has_buttons=False) for each in found[:MOST_LISTED])
        if len(found) > MOST_LISTED:
            listing += [context("The rest are on my Home tab.")]
        await caller.tell(listing)

    @feature.button("show_issue", staff=True)
    async def show(self, caller: Caller, key: str) -> None:
        await caller.tell(Card(ISSUE_CARD, (await self.memory.issues.get(key)).key))

    @feature.command("memory issue", staff=True)
    async def start(self, caller: Caller, text: str) -> None:
        """Its link may be among the words."""
        text = plain(text, {})
        url = next(iter(tracker_links(text) or re.findall(r"https?://[^\s)]+", text)), None)
        title = re.sub(r"\(?https?://\S+", "", text).strip() or text
        async with caller.lease.finishing() as conn:
            issue = await self.memory.issues.add(IssueKind.BUG, title, url=url, connection=conn)
            await self.queue.make_due(conn, AnnounceIssues())
        lead = Content.of("Started. Press *Edit* to set its kind, and what customers are told.")
        await caller.tell(lead + views.row(issue))

    @feature.button("edit_issue", staff=True)
    async def edit(self, caller: Caller, key: str) -> None:
        inputs = views.inputs(await live_issue(self.memory, key))
        await caller.open_modal("Edit the issue", "Save", "save_issue", key, {}, *inputs)

    @feature.button("save_issue", staff=True)
    async def save(self, caller: Caller, key: str) -> None:
        issue, fields = await live_issue(self.memory, key), caller.click.fields
        values: dict[str, Any] = {name: fields[name] for name in ("title", "wording", "url")}
        issue = await self.memory.issues.change(issue, kind=IssueKind(fields["kind"]), **values)
        await look_back(self.memory, issue)

    @feature.button("declare_incident", staff=True)
    async def ask_for_wording(self, caller: Caller, key: str) -> None:
        await live_issue(self.memory, key)
        field = {views.WORDING: ""}
        await caller.open_modal("Declare incident", "Declare", "declare_with_wording", key, field)

    @feature.button("declare_with_wording", staff=True)
    async def declare(self, caller: Caller, key: str) -> None:
        issue, wording = await live_issue(self.memory, key), caller.click.text
        if issue.wording:
            raise InvalidInputError("Someone has just declared it.")
        issue = await self.memory.issues.change(
            issue,
            state=IssueState.OPEN,
            title=one_line(wording, 80) if issue.title == views.UNNAMED else issue.title,
            wording=wording,
            changed_by=caller.person.id,
        )
        await look_back(self.memory, issue)
        await caller.tell("Declared. To tell those who have reported it already, use *Update all*.")

    @feature.button("dismiss_incident", staff=True)
    async def dismiss(self, caller: Caller, key: str) -> None:
        issue, by = await live_issue(self.memory, key), caller.person.id
        await self.memory.issues.change(issue, state=IssueState.DISMISSED, changed_by=by)


async def live_issue(memory: MemoryManager, key: str) -> Issue:
    issue = await memory.issues.get(key)
    if issue.state not in (IssueState.SUGGESTED, IssueState.OPEN):
        raise NotFoundError("That issue has been closed.")
    return issue


async def announce(
    conn: AsyncConnection, memory: MemoryManager, cards: Cards, issue: Issue
) -> None:
    news = issue.tracker_state or TrackerState.OPEN
    await memory.issues.change(issue, announced=news, connection=conn)
    await cards.add(conn, Card(ISSUE_CARD, issue.key))


async def look_back(memory: MemoryManager, issue: Issue) -> None:
    """Suggests any customer's tickets that look like the issue, or like its first report."""
    links = await memory.issues.links(issue.key)
    reports = [each.subject for each in links if each.state is LinkState.LINKED]
    since = issue.opened_at - _OUTAGE_LOOKS_BACK if issue.kind is IssueKind.OUTAGE else None
    found = []
    for text in filter(None, [f"{issue.title}\n{issue.wording}", *reports[:1]]):
        hits = [each.ticket for each in await memory.search(text, limit=MOST_OFFERED, since=since)]
        [scores] = await memory.likeness([text], [hit.summary or hit.subject for hit in hits])
        found += [
            h.key for h, score in zip(hits, scores, strict=True) if h.strong or score >= _ALIKE
        ]
    await memory.issues.link(issue.key, found, LinkState.SUGGESTED, overrule=False)
