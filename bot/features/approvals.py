"""Tool calls that staff must approve. Each is made at most once.

The call itself is a line of memory's tool log, whose key the approval shares.
"""

import json
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Row, Table, exists, func, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.agent.mcp.servers import McpServers
from bot.agent.tools.tool import Result
from bot.agent.turn import Turn
from bot.conversation import hooks
from bot.conversation.cases import Case, Cases
from bot.conversation.events import ApprovalEnded, JobGaveUp
from bot.conversation.ticket_cards import heading
from bot.jobs.job import TicketJob
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.cards import Card, Cards
from bot.runtime.requests import Caller
from bot.runtime.staff import Notify
from bot.slack.blocks import SECTION_LIMIT, Block, Content, actions, button, mention, plain_text
from bot.slack.markup import escape, link, split
from bot.store.tables import metadata, owned_by, required, threads
from memory import NotFoundError, StaleError, ToolResult
from memory.sql import tickets

CARD = "approval"  # its detail says who decided
_DECLINED = Result("Support staff declined this action. It was not carried out.", failed=True)
_UNKNOWN = Result(
    "Staff approved this action, but it was interrupted and may or may not have happened. "
    "Staff have been asked to check. It will not be tried again.",
    failed=True,
)


approvals = Table(
    "approvals",
    metadata,
    required("key", primary_key=True),
    owned_by("ticket_key", tickets),
    required("result_id"),
    required("stage"),
)


class ApprovalStage(StrEnum):
    WAITING = "waiting"
    APPROVED = "approved"
    DECLINED = "declined"
    STARTED = "started"  # written before the call is made, so that it is never made twice
    IN_DOUBT = "in_doubt"  # the store that knew whether it was made has been lost


approvals.info["if_in_doubt"] = (
    update(approvals)
    .where(approvals.c.stage.in_([ApprovalStage.WAITING, ApprovalStage.APPROVED]))
    .values(stage=ApprovalStage.IN_DOUBT)
)


Approval = Row[*tuple[Any, ...]]  # of `approvals`


class RunApproved(TicketJob):
    kind = "RunApproved"
    approval_key: str


@dataclass(frozen=True, slots=True)
class Approvals:
    queue: Queue
    cases: Cases
    cards: Cards
    servers: McpServers

    @hooks.turn_saved
    async def ask(self, conn: AsyncConnection, case: Case, turn: Turn) -> None:
        for call in turn.approvals:
            if not await conn.scalar(select(approvals.c.key).filter_by(key=call.key)):
                row = {"key": call.key, "ticket_key": case.key, "result_id": call.id}
                await conn.execute(insert(approvals), row | {"stage": ApprovalStage.WAITING})
                await self.cards.add(conn, Card(CARD, call.key, case.key))

    @feature.card(CARD)
    async def card(self, card: Card) -> Content | None:
        approval = await self._get(card.subject)
        if not (approval and (case := await self.cases.find(approval.ticket_key))):
            return None
        if approval.stage == ApprovalStage.IN_DOUBT:
            lead = "A backup was restored, so I cannot tell whether an action ran. Check it for"
            return Content.of(f"{lead} {heading(case)}").showing(case.key)
        if approval.stage != ApprovalStage.WAITING:
            verdict = card.detail or "Staff have decided on"
            return Content.of(f"{verdict} an action for {heading(case)}").showing(case.key)
        if call := await _call_of(case, approval):
            content = Content.of(f"May I run `{escape(call.tool)}` for {heading(case)}?")
            content += _arguments(call)
        else:  # it keeps its buttons, because the ticket waits until one is pressed
            lead = "What I asked to run has been erased, so either button only closes this:"
            content = Content.of(f"{lead} {heading(case)}")
        buttons = actions(
            button("Approve", "approve_tool", approval.key, "primary"),
            button("Decline", "decline_tool", approval.key, "danger"),
        )
        content += [buttons]
        return content.showing(case.key, approval.key)

    @feature.button("approve_tool", staff=True)
    async def approve(self, caller: Caller, key: str) -> None:
        approval = await self._get(key)
        if approval and approval.stage == ApprovalStage.WAITING:
            case = await self.cases.for_caller(caller, approval.ticket_key)
            if case.thread.resolved:  # the customer may have said "never mind"
                lead = "Nothing has run. The ticket was resolved after I asked, so read it first:"
                anyway = actions(button("Approve anyway", "approve_tool_anyway", key))
                await caller.tell(Content.of(f"{lead} {heading(case)}", anyway))
                return
        await self._decide(caller, key, ApprovalStage.APPROVED)

    @feature.button("approve_tool_anyway", staff=True)
    async def approve_anyway(self, caller: Caller, key: str) -> None:
        await self._decide(caller, key, ApprovalStage.APPROVED)
        await caller.tell("Approved.", replace=True)

    @feature.button("decline_tool", staff=True)
    async def decline(self, caller: Caller, key: str) -> None:
        await self._decide(caller, key, ApprovalStage.DECLINED)

    @feature.job(RunApproved)
    async def run(self, job: RunApproved, lease: Lease) -> None:
        case = await self.cases.get(job.ticket_key)
        approval = await self._get(job.approval_key)
        if not (approval and (call := await _call_of(case, approval))):
            await self._report_erased(case, lease)
            return
        result = await self._call_once(case, lease, approval, call)
        if result:
            case = await self._log_result(case, approval, call, result)

        async with case.finishing(lease) as tx:
            ended = ApprovalEnded(self.queue.clock())
            transition = await self.cases.apply(tx.connection, job.ticket_key, ended)
            bot_reports_it = transition.after.answer_due
            if result is _UNKNOWN or not (bot_reports_it or result is _DECLINED):
                text = (
                    f"`{escape(call.tool)}` for {link(case.url, 'this thread')} {_ending(result)}."
                )
                await self.queue.put(tx.connection, Notify(text=text, ticket_key=job.ticket_key))

    @feature.failure(RunApproved)
    async def give_up(self, conn: AsyncConnection, job: RunApproved, cause: str) -> None:
        event = JobGaveUp(self.queue.clock(), was_answering=False)
        await self.cases.apply(conn, job.ticket_key, event)

    @hooks.still_owed
    async def is_undecided(self) -> ColumnElement[bool]:
        is_waiting = approvals.c.stage == ApprovalStage.WAITING
        return exists().where(approvals.c.ticket_key == threads.c.ticket_key, is_waiting)

    @hooks.waiting_counts
    async def count(self) -> dict[str, int]:
        query = select(func.count()).where(approvals.c.stage == ApprovalStage.WAITING)
        async with self.queue.database.read() as conn:
            return {"actions to approve": await conn.scalar(query) or 0}

    async def _decide(self, caller: Caller, key: str, verdict: ApprovalStage) -> None:
        approval = await self._get(key)
        async with caller.lease.finishing() as conn:
            if not (approval and await _advance(conn, key, ApprovalStage.WAITING, verdict)):
                raise NotFoundError("That has already been decided, or its ticket was erased.")
            await self.queue.put(
                conn, RunApproved(ticket_key=approval.ticket_key, approval_key=key)
            )
            await self.cards.redraw(
                conn, CARD, key, detail=f"{mention(caller.person.id)} {verdict}"
            )

    async def _call_once(
        self, case: Case, lease: Lease, approval: Approval, call: ToolResult
    ) -> Result | None:
        """None if an earlier run has already logged the result."""
        async with lease.holding() as conn:
            stages = ApprovalStage.APPROVED, ApprovalStage.STARTED
            is_first = await _advance(conn, approval.key, *stages)
        if is_first:
            arguments = json.loads(call.arguments)
            return await self.servers.call(call.tool, arguments, customer_id=case.customer.id)
        if call.text:
            return None
        return _DECLINED if approval.stage == ApprovalStage.DECLINED else _UNKNOWN

    async def _log_result(
        self, case: Case, approval: Approval, call: ToolResult, result: Result
    ) -> Case:
        """In its own transaction, so that a result that cannot be repeated survives a retry."""
        text = result.text or "Done."
        done = replace(call, text=text, failed=result.failed, at=self.queue.clock())
        try:
            await case.unfiltered_memory.tool_log.add(case.thread.ticket_id, done)
        except StaleError:  # something of this customer's was erased, which may be unrelated
            case = await self.cases.get(approval.ticket_key)
            if await _call_of(case, approval):
                await case.unfiltered_memory.tool_log.add(case.thread.ticket_id, done)
        return case

    async def _report_erased(self, case: Case, lease: Lease) -> None:
        """An erasure removes every call that was written with the erased record in the prompt."""
        text = (
            f"The action for {link(case.url, 'this thread')} was *not* run: it drew on something "
            "that has since been erased. Do it by hand, or mention me there to have it proposed "
            "again."
        )
        async with case.finishing(lease) as tx:
            ended = ApprovalEnded(self.queue.clock(), erased=True)
            await self.cases.apply(tx.connection, case.key, ended)
            await self.queue.put(tx.connection, Notify(text=text, ticket_key=case.key))

    async def _get(self, key: str) -> Approval | None:
        async with self.queue.database.read() as conn:
            return (await conn.execute(select(approvals).filter_by(key=key))).first()


async def _call_of(case: Case, approval: Approval) -> ToolResult | None:
    return await case.unfiltered_memory.tool_log.get(case.thread.ticket_id, approval.result_id)


async def _advance(
    conn: AsyncConnection, key: str, before: ApprovalStage, after: ApprovalStage
) -> bool:
    """Move it from one stage to the next. False if it is no longer at `before`."""
    this = update(approvals).where(approvals.c.key == key, approvals.c.stage == before)
    return (await conn.execute(this.values(stage=after))).rowcount == 1


def _arguments(call: ToolResult) -> list[Block]:
    """Plain text, since a backtick in an argument could end a code block and hide the rest."""
    shown = json.dumps(json.loads(call.arguments), ensure_ascii=False, indent=1)
    return [
        {"type": "section", "text": plain_text(escape(part)) | {"emoji": False}}
        for part in split(shown, SECTION_LIMIT // 5)
    ]


def _ending(result: Result | None) -> str:
    if result is _UNKNOWN:
        return "was interrupted, and may or may not have run"
    return "ran and failed" if result and result.failed else "ran"
