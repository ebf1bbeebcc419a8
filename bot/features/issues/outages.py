"""Notices when several customers seem to report one outage, and suggests it to staff."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain

from sqlalchemy import bindparam, exists, func, select

from bot.conversation.threads import UNRESOLVED
from bot.features.issues import grouping
from bot.features.issues.grouping import FaultReport, Likeness, likeness_of
from bot.features.issues.records import announce
from bot.jobs.job import Routine
from bot.jobs.queue import Lease
from bot.runtime import feature
from bot.runtime.cards import Cards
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
    select(tickets.c.key, customers.c.id, _QUESTION.label("question"), tickets.c.created_at)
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


class DetectOutages(Routine):
    kind = "DetectOutages"
    every = timedelta(seconds=10)


@dataclass(frozen=True, slots=True)
class Outages:
    memory: MemoryManager
    cards: Cards

    @feature.job(DetectOutages)
    async def detect(self, job: DetectOutages, lease: Lease) -> None:
        """Only one process runs a routine at a time, so replicas make one suggestion."""
        now = self.memory.clock()
        async with self.memory.database.read() as conn:
            live = (await conn.execute(_LIVE_OUTAGES)).all()
            rows = await conn.execute(_NEW_REPORTS, {"since": now - grouping.WINDOW})
            reports = [FaultReport(*row) for row in reversed(rows.all()) if row.question]
            examples = {
                each.key: [*filter(None, await conn.scalars(_EXAMPLES, {"issue": each.key}))]
                for each in (live if reports else ())
            }
        suggested = {each.key: each.newest for each in live if each.state == IssueState.SUGGESTED}
        compared = hashlib.sha256(repr((reports, examples)).encode()).hexdigest()
        if lease.progress.get("compared") != compared:
            await self._gather(lease, reports, examples, suggested)
            lease.progress["compared"] = compared
            return
        for key, newest in suggested.items():
            if newest is None or now - newest > LAPSES_AFTER:
                await self._let_lapse(key)

    async def _gather(
        self,
        lease: Lease,
        reports: Sequence[FaultReport],
        examples: Mapping[str, Sequence[str]],
        suggested: Collection[str],
    ) -> None:
        if not examples and len({e.customer_id for e in reports}) < grouping.FEWEST_CUSTOMERS:
            return
        texts, known = [each.text for each in reports], self.memory.issues
        likeness = await likeness_of(self.memory, texts, [*texts, *chain(*examples.values())])
        others = []
        for report in reports:
            if key := grouping.joined_by(report.text, examples, likeness):
                # Staff confirm a whole suggestion when they declare it, and each report after that.
                state = LinkState.LINKED if key in suggested else LinkState.SUGGESTED
                await known.link(key, [report.ticket_key], state, overrule=False)
            else:
                others.append(report)
        if group := await self._first_group(others, likeness):
            async with lease.holding() as conn:
                new = await known.add(
                    IssueKind.OUTAGE, "Incident", state=IssueState.SUGGESTED, connection=conn
                )
                rest = [each for each in others if each not in group]
                first = {new.key: [each.text for each in group]}
                group += [each for each in rest if grouping.joined_by(each.text, first, likeness)]
                await known.link(new.key, [each.ticket_key for each in group], connection=conn)
                await announce(conn, self.memory, self.cards, new)
        await self.cards.follow_memory()

    async def _first_group(
        self, reports: Sequence[FaultReport], likeness: Likeness
    ) -> list[FaultReport]:
        """Greetings and calls for a person resemble each other too, but describe no fault."""
        while group := grouping.first_group(reports, likeness):
            intents = await self.memory.classify([each.text for each in group])
            if sum(each.asks_nothing or each is Intent.PERSON for each in intents) < len(group) / 2:
                return group
            reports = [each for each in reports if each not in group]
        return []

    async def _let_lapse(self, key: str) -> None:
        issue = await self.memory.issues.get(key)
        if issue.state is IssueState.SUGGESTED:
            with suppress(NotFoundError):  # staff have just declared it
                await self.memory.issues.change(issue, state=IssueState.DISMISSED)
