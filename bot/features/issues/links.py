"""Links tickets to issues. The model or staff decide, and likeness only suggests."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.agent.turn import Turn
from bot.conversation import hooks
from bot.conversation.cases import Case, Cases
from bot.conversation.events import EngineerWrote, NoteWritten
from bot.conversation.thread import Thread
from bot.conversation.ticket_cards import heading, problem_in
from bot.features.issues import views
from bot.features.issues.records import ISSUE_CARD, AnnounceIssues, live_issue
from bot.importing.sync.tracker_links import is_same_issue, tracker_links
from bot.jobs.job import TicketJob
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.cards import Card, Cards
from bot.runtime.requests import Caller
from bot.slack.blocks import Content, actions, button, menus
from bot.slack.markup import link
from bot.store.tables import threads
from memory import (
    InvalidInputError,
    Issue,
    IssueKind,
    LinkState,
    MemoryManager,
    StaffAccess,
    Ticket,
)
from memory.sql import has_open_issue

CARD = "tracker_link"  # its subject is the id of the message that has the link


class OfferLink(TicketJob):
    kind = "OfferLink"

    message_id: str


@dataclass(frozen=True, slots=True)
class IssueLinks:
    memory: MemoryManager
    queue: Queue
    cases: Cases
    cards: Cards

    @hooks.turn_saved
    async def link_for_model(self, conn: AsyncConnection, case: Case, turn: Turn) -> None:
        for key in turn.linked_issues:
            await self.memory.issues.link(key, [case.key], overrule=False, connection=conn)

    @hooks.still_owed
    async def is_open(self) -> ColumnElement[bool]:
        return has_open_issue(threads.c.ticket_key)

    @hooks.on_open_card
    async def on_card(self, case: Case, ticket: Ticket) -> Content:
        linked = await self.memory.issues.of_ticket(case.key)
        content = Content.join(views.mention_of(each, "Linked to") for each in linked)
        for issue, _ in [] if linked else await self.memory.issues.like(problem_in(ticket), 2):
            link = button("Link", "confirm_link", f"{issue.key} {case.key}")
            content += views.mention_of(issue, "It may be", link)
        content += [actions(button("Link to issue", "link_to_issue", case.key))]
        return content

    @feature.effect(EngineerWrote)
    @feature.effect(NoteWritten)
    async def look_for_link(
        self, conn: AsyncConnection, thread: Thread, wrote: EngineerWrote | NoteWritten
    ) -> None:
        job = OfferLink(ticket_key=thread.ticket_key, message_id=wrote.message_id)
        await self.queue.put(conn, job, customer_key=thread.customer_key)

    @feature.job(OfferLink)
    async def offer(self, job: OfferLink, lease: Lease) -> None:
        case = await self.cases.get(job.ticket_key)
        if await _url_in(case, job.message_id):
            async with lease.finishing() as conn:
                card = Card(CARD, job.message_id, case.key, owner=case.thread.owner)
                await self.cards.add(conn, card)

    @feature.card(CARD)
    async def offer_card(self, card: Card) -> Content | None:
        case = await self.cases.find(card.ticket_key or "")
        if not (case and (url := await _url_in(case, card.subject))):
            return None
        if issue := _with_url(await self.memory.issues.of_ticket(case.key), url):
            linked = Content.of(heading(case)) + views.mention_of(issue, "Linked to")
            return linked.showing(case.key) if card.places else None
        what = link(url, url) if case.staff_access is StaffAccess.READABLE else "A tracker's issue"
        offer = button("Link to issue", "link_to_issue", f"{case.key} {card.subject}", "primary")
        text = f"{what} came up with {heading(case)}. Link it, and I will keep track of who waits."
        return Content.of(text, actions(offer)).showing(case.key)

    @feature.button("link_to_issue", staff=True)
    async def choose_issue(self, caller: Caller, value: str) -> None:
        ticket_key, _, message_id = value.partition(" ")
        url = await _url_in(await self.cases.for_caller(caller, ticket_key), message_id)
        still_open = await self.memory.issues.list()
        if url and (issue := _with_url(still_open, url)):
            await self.memory.issues.link(issue.key, [ticket_key])
            return
        choices = {each.key: f"{each.id} {each.title}" for each in still_open}
        inputs = menus("issue", "An open issue, or else start one below", choices)
        inputs += views.inputs(url=url or "")
        await caller.open_modal("Link to issue", "Link", "save_link", ticket_key, {}, *inputs)

    @feature.button("save_link", staff=True)
    async def save(self, caller: Caller, ticket_key: str) -> None:
        fields, known = caller.click.fields, self.memory.issues
        await self.cases.for_caller(caller, ticket_key)
        if len(chosen := caller.chosen("issue")) > 1:
            raise InvalidInputError("Choose one issue only.")
        if chosen:
            [key] = chosen
            issue = await live_issue(self.memory, key)
            if fields["url"] and not issue.url:
                await known.change(issue, url=fields["url"])
            await self.decide(caller, f"{key} {ticket_key}")
            return
        async with caller.lease.finishing() as conn:
            issue = await known.add(
                IssueKind(fields["kind"]),
                fields["title"],
                wording=fields["wording"],
                url=fields["url"],
                connection=conn,
            )
            await known.link(issue.key, [ticket_key], connection=conn)
            await self.queue.make_due(conn, AnnounceIssues())

    @feature.button("confirm_link", staff=True)
    @feature.button("reject_link", staff=True)
    async def decide(self, caller: Caller, value: str) -> None:
        """The value is an issue's key, and then those of tickets."""
        key, *ticket_keys = value.split()
        state = LinkState.REJECTED if caller.click.action == "reject_link" else LinkState.LINKED
        await live_issue(self.memory, key)
        await self.memory.issues.link(key, ticket_keys, state)
        await caller.update_copy(Card(ISSUE_CARD, key))


async def _url_in(case: Case, message_id: str) -> str | None:
    ticket = await case.unfiltered_memory.tickets.get(case.thread.ticket_id)
    message = ticket.message(message_id)
    return next(iter(tracker_links(message.text)), None) if message else None


def _with_url(issues: Sequence[Issue], url: str) -> Issue | None:
    return next((each for each in issues if each.url and is_same_issue(each.url, url)), None)
