"""Tells every linked thread an issue's news, and closes the issue. Each has a preview first."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from bot.conversation import hooks, threads
from bot.conversation.cases import Case, Cases
from bot.conversation.events import Resolved
from bot.conversation.updates import UpdatePoster, is_reachable
from bot.features.issues import views
from bot.features.issues.records import live_issue
from bot.runtime import feature
from bot.runtime.requests import Caller
from bot.slack.blocks import checkboxes, fingerprint
from memory import (
    Closure,
    InvalidInputError,
    Issue,
    IssueKind,
    IssueLink,
    IssueState,
    LinkState,
    MemoryManager,
    NotFoundError,
    Promise,
)
from memory.sql import new_key
from memory.text import counted

MOST_PROMISES = 30  # their ids travel with the text, in a button's value


@dataclass(frozen=True, slots=True)
class IssueNews:
    memory: MemoryManager
    cases: Cases
    updates: UpdatePoster

    @feature.button("update_all", staff=True)
    async def ask_for_update(self, caller: Caller, key: str) -> None:
        issue = await self._to_update(key)
        is_first_word = issue.kind is IssueKind.OUTAGE and not issue.news
        field = {"What to post in each thread": issue.wording if is_first_word else ""}
        promised = (await self._promises(await self._linked(key)))[:MOST_PROMISES]
        choices = {each.id: f"{each.customer}: {each.text}" for each in promised}
        kept = checkboxes("kept", "Promises that this keeps", choices)
        await caller.open_modal("Update all", "Preview", "preview_update", key, field, *kept)

    @feature.button("preview_update", staff=True)
    async def preview(self, caller: Caller, key: str) -> None:
        await self._to_update(key)
        if not (text := await self.memory.issues.check_wording(caller.click.text)):
            raise InvalidInputError("The text was empty.")
        kept, links = caller.chosen("kept"), await self._linked(key)
        reachable = {case.key for case in await self._reachable(links)}
        value = f"{key} {','.join([new_key(), *kept])} {text}"
        await caller.tell(views.preview(text, links, reachable, len(kept), value))

    @feature.button("post_update", staff=True)
    async def post(self, caller: Caller, value: str) -> None:
        key, ids, text = value.split(" ", 2)
        update_id, *kept = ids.split(",")
        issue = await self._to_update(key)
        cases = await self._reachable(await self._linked(key))
        state = IssueState.OPEN if issue.state is IssueState.SUGGESTED else issue.state
        async with caller.lease.holding() as conn:
            if is_new := await self.updates.queue_once(conn, update_id, text, cases):
                await self.memory.issues.change(issue, state=state, news=text, connection=conn)
        for id in kept:  # also on a second run, in case the first was cut short
            with suppress(NotFoundError):
                await self.memory.promises.done(id, private=True)
        if not is_new:
            raise InvalidInputError("That update has already been posted.")
        await caller.tell(
            f"The update is on its way to {counted(len(cases), 'thread')}.", replace=True
        )

    @feature.button("resolve_all", staff=True)
    @feature.button("close_issue", staff=True)
    async def close(self, caller: Caller, value: str) -> None:
        """Shows what would close, until staff confirm that very list.

        The issue closes last, so that a run which is cut short leaves it in sight.
        """
        key, _, confirmed = value.partition(" ")
        issue, now = await live_issue(self.memory, key), self.memory.clock()
        closing, staying = await self._sort_tickets(issue)
        if confirmed != (digest := fingerprint([each.ticket_key for each in closing])):
            changed = ["Nothing was closed, because its tickets have changed."] if confirmed else []
            preview = views.closing(issue, closing, staying, f"{key} {digest}")
            await caller.tell(*changed, preview, replace=bool(confirmed))
            return
        for each in closing:
            async with caller.lease.holding() as conn:
                thread = await threads.get(conn, each.ticket_key, lock=True)
                if thread and not thread.oldest_request_at:
                    await self.cases.apply(conn, each.ticket_key, Resolved(now, Closure.STAFF))
        await self.memory.issues.change(issue, state=IssueState.CLOSED, changed_by=caller.person.id)
        await caller.tell(f"Closed, with {counted(len(closing), 'ticket')}.", replace=True)

    @feature.button("stop_telling", staff=True)
    async def stop_telling(self, caller: Caller, key: str) -> None:
        """A closed issue's last update may be "we are on it", which no longer holds."""
        await self.memory.issues.change(await self.memory.issues.get(key), news="")

    @hooks.before_learning
    async def keep_out_of_fixes(self, case: Case) -> None:
        """What staff said during an outage was true then, and is no fix to offer later."""
        linked = await self.memory.issues.of_ticket(case.key)
        if any(each.kind is IssueKind.OUTAGE and (each.wording or each.news) for each in linked):
            tickets = case.unfiltered_memory.tickets
            ticket = await tickets.get(case.thread.ticket_id)
            if ticket.resolved_at and ticket.review is None:
                await tickets.reject_fix(ticket.id)

    async def _to_update(self, key: str) -> Issue:
        """A closed issue can still have news, as when it was closed before anyone was told."""
        issue = await self.memory.issues.get(key)
        return issue if issue.state is IssueState.CLOSED else await live_issue(self.memory, key)

    async def _linked(self, key: str) -> list[IssueLink]:
        return [e for e in await self.memory.issues.links(key) if e.state is LinkState.LINKED]

    async def _reachable(self, links: Sequence[IssueLink]) -> list[Case]:
        """An imported ticket has no thread."""
        found = [await self.cases.find(each.ticket_key) for each in links]
        return [case for case in found if case and is_reachable(case)]

    async def _promises(self, links: Sequence[IssueLink]) -> list[Promise]:
        theirs = {(each.customer_id, each.ticket_id) for each in links}
        still_open = await self.memory.promises.list(ours=True, private=True)
        return [each for each in still_open if (each.customer, each.ticket_id) in theirs]

    async def _sort_tickets(self, issue: Issue) -> tuple[list[IssueLink], list[IssueLink]]:
        """Of its unresolved tickets, those that can close with it, and those still owed more."""
        closing, staying = list[IssueLink](), list[IssueLink]()
        links = await self._linked(issue.key)
        promised = {(each.customer, each.ticket_id) for each in await self._promises(links)}
        for each in links:
            if (case := await self.cases.find(each.ticket_key)) and not case.thread.resolved:
                others = (
                    e for e in await self.memory.issues.of_ticket(case.key) if e.key != issue.key
                )
                is_owed = (
                    case.thread.oldest_request_at
                    or (each.customer_id, each.ticket_id) in promised
                    or any(other.state is IssueState.OPEN for other in others)
                )
                (staying if is_owed else closing).append(each)
        return closing, staying
