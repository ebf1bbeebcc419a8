"""Notices when several customers seem to report one outage, and suggests it to staff."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from datetime import timedelta
from itertools import chain

import structlog
from sqlalchemy import bindparam, exists, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.agent.models import Models
from bot.conversation.threads import UNRESOLVED
from bot.features.issues import grouping
from bot.features.issues.grouping import FaultReport, Likeness
from bot.features.issues.records import announce
from bot.features.issues.views import UNNAMED
from bot.jobs.job import JobError, Routine
from bot.jobs.queue import Lease
from bot.runtime import feature
from bot.runtime.cards import Cards
from bot.slack.blocks import fingerprint
from bot.store.tables import threads
from memory import (
    Intent,
    IssueKind,
    IssueState,
    LinkState,
    MemoryManager,
    NotFoundError,
    Role,
    StaffAccess,
)
from memory.sql import customers, issue_links, issues, messages, tickets
from prompts.outages import OutageReading, outage_input, outage_instructions

LAPSES_AFTER = timedelta(hours=24)  # without a new report, if nobody has declared it
_MOST_NEW = 200  # reports that are compared with each other at once
_GREETING = 20  # characters; a shorter message is a ticket's question only if none is longer

_QUESTION = (
    select(messages.c.text)
    .where(messages.c.ticket_key == tickets.c.key, messages.c.role == Role.CUSTOMER)
    .order_by(~messages.c.text.like("_" * _GREETING + "%"), messages.c.at)
    .limit(1)
    .scalar_subquery()
)
_IS_OUTAGE = issues.c.kind == IssueKind.OUTAGE
_IS_LINKED = issue_links.c.state == LinkState.LINKED
_IS_ACCOUNTED_FOR = exists().where(
    issue_links.c.ticket_key == tickets.c.key,
    issue_links.c.issue_key == issues.c.key,
    _IS_OUTAGE | _IS_LINKED,
)
_NEW_REPORTS = (
    select(tickets.c.key, customers.c.id, _QUESTION.label("question"))
    .join_from(threads, tickets, tickets.c.key == threads.c.ticket_key)
    .join(customers, customers.c.key == threads.c.customer_key)
    .where(UNRESOLVED, tickets.c.staff_access >= StaffAccess.LISTED, tickets.c.significant)
    .where(tickets.c.created_at >= bindparam("since"), ~_IS_ACCOUNTED_FOR)
    .order_by(tickets.c.created_at.desc())
    .limit(_MOST_NEW)
)
_LIVE_OUTAGES = (
    select(*issues.c["key", "state"], func.max(tickets.c.created_at).label("newest"))
    .outerjoin_from(issues, issue_links)
    .outerjoin(tickets)
    .where(_IS_OUTAGE, issues.c.state.in_([IssueState.SUGGESTED, IssueState.OPEN]))
    .group_by(issues.c.key)
)
# Only its first few reports, so that an outage cannot drift.
_EXAMPLES = (
    select(_QUESTION)
    .join_from(issue_links, tickets)
    .where(issue_links.c.issue_key == bindparam("issue"), _IS_LINKED)
    .order_by(tickets.c.created_at)
    .limit(grouping.MOST_EXAMPLES)
)

log = structlog.get_logger()


class DetectOutages(Routine):
    kind = "DetectOutages"
    every = timedelta(seconds=10)


@dataclass(slots=True)
class _Sorting:
    """What one run knows while it sorts the half hour's reports into outages."""

    free: list[FaultReport]  # those that belong to no outage yet
    examples: dict[str, list[str]]  # of each live outage, by its key
    declared: Collection[str]  # keys
    likeness: Likeness

    def take(self, reports: Collection[FaultReport]) -> list[str]:
        self.free = [each for each in self.free if each not in reports]
        return [each.ticket_key for each in reports]


@dataclass(frozen=True, slots=True)
class Outages:
    memory: MemoryManager
    cards: Cards
    models: Models

    @feature.job(DetectOutages)
    async def detect(self, job: DetectOutages, lease: Lease) -> None:
        """Only one process runs a routine at a time, so replicas make one suggestion."""
        async with self.memory.database.read() as conn:
            live = (await conn.execute(_LIVE_OUTAGES)).all()
            reports = await self._reports(conn)
            digests = {each: fingerprint(astuple(each)) for each in reports}  # so an edit is new
            seen = dict.fromkeys(lease.progress.get("seen", ()))
            new = {each for each in reports if digests[each] not in seen}
            examples = {
                each.key: [*filter(None, await conn.scalars(_EXAMPLES, {"issue": each.key}))]
                for each in (live if new else ())
            }
        doubtful: list[FaultReport] = []
        if new and (examples or grouping.has_enough_customers(reports)):
            texts = [*(each.text for each in reports), *chain(*examples.values())]
            declared = {each.key for each in live if each.state == IssueState.OPEN}
            sorting = _Sorting(reports, examples, declared, await Likeness.of(self.memory, texts))
            doubtful = await self._sort_by_likeness(lease, sorting, new)
        # A report that has left is remembered for a while, since its ticket may be reopened.
        current = {*digests.values()}
        left = [each for each in seen if each not in current]
        lease.progress["seen"] = [*left[-_MOST_NEW:], *current]
        if doubtful:
            await self._sort_by_model(lease, sorting, doubtful)
        if new:
            await self.cards.follow_memory()
            return
        for each in live:
            is_stale = each.newest is None or self.memory.clock() - each.newest > LAPSES_AFTER
            if each.state == IssueState.SUGGESTED and is_stale:
                await self._let_lapse(each.key)

    async def _reports(self, conn: AsyncConnection) -> list[FaultReport]:
        rows = await conn.execute(_NEW_REPORTS, {"since": self.memory.clock() - grouping.WINDOW})
        return [FaultReport(*row) for row in reversed(rows.all()) if row.question]

    async def _sort_by_likeness(
        self, lease: Lease, sorting: _Sorting, new: Collection[FaultReport]
    ) -> list[FaultReport]:
        """Returns the reports that it leaves in doubt. They are none, or include a new one."""
        for report in sorting.free:
            if key := grouping.joined_by([report.text], sorting.examples, sorting.likeness):
                await self._join(sorting, key, [report])
        trios = grouping.trios(sorting.free, new, sorting.likeness)
        for trio in trios:
            if trio.strength >= grouping.SURE:
                await self._suggest(lease, sorting, trio.reports)
        return grouping.in_doubt(trios, sorting.free)

    async def _sort_by_model(
        self, lease: Lease, sorting: _Sorting, doubtful: Sequence[FaultReport]
    ) -> None:
        extractor = self.models.extractor_for(doubtful[0].ticket_key)
        if extractor is None or await self.models.is_over_limit():
            return
        await lease.save_progress()  # so that not even a crash has these reports asked about again
        text = outage_input([each.text for each in doubtful])
        try:
            reading = await extractor.extract(outage_instructions(), text, OutageReading)
        except JobError as error:
            log.warning("outage_reading_failed", cause=error.cause, reports=len(doubtful))
            return
        # Meanwhile a report may have been edited, erased, resolved or linked by staff.
        async with self.memory.database.read() as conn:
            sorting.take({*sorting.free} - {*await self._reports(conn)})
        for group in reading.groups(doubtful):
            await self._suggest(lease, sorting, group)

    async def _suggest(self, lease: Lease, sorting: _Sorting, found: Sequence[FaultReport]) -> None:
        group = [each for each in found if each in sorting.free]
        texts = [each.text for each in group]
        if not grouping.has_enough_customers(group) or await self._is_small_talk(texts):
            return
        if key := grouping.joined_by(texts, sorting.examples, sorting.likeness):
            await self._join(sorting, key, group)
            return
        known = self.memory.issues
        async with lease.holding() as conn:
            new = await known.add(
                IssueKind.OUTAGE, UNNAMED, state=IssueState.SUGGESTED, connection=conn
            )
            sorting.examples[new.key] = texts
            alike = [
                each
                for each in sorting.free
                if grouping.joined_by([each.text], {new.key: texts}, sorting.likeness)
            ]
            await known.link(new.key, sorting.take({*group, *alike}), connection=conn)
            await announce(conn, self.memory, self.cards, new)

    async def _join(self, sorting: _Sorting, key: str, reports: Collection[FaultReport]) -> None:
        # Staff confirm a whole suggestion when they declare it, and each report after that.
        state = LinkState.SUGGESTED if key in sorting.declared else LinkState.LINKED
        await self.memory.issues.link(key, sorting.take(reports), state, overrule=False)

    async def _is_small_talk(self, texts: Sequence[str]) -> bool:
        """Greetings and calls for a person resemble each other too, but describe no fault."""
        intents = await self.memory.classify(texts)
        return sum(each.asks_nothing or each is Intent.PERSON for each in intents) >= len(texts) / 2

    async def _let_lapse(self, key: str) -> None:
        issue = await self.memory.issues.get(key)
        if issue.state is IssueState.SUGGESTED:
            with suppress(NotFoundError):  # staff have just declared it
                await self.memory.issues.change(issue, state=IssueState.DISMISSED)
