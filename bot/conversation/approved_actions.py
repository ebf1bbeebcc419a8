"""Tool calls that staff must approve. Each is made at most once."""

import json
from dataclasses import dataclass, replace

from bot.agent.mcp.offers import McpResult
from bot.agent.mcp.servers import McpServers
from bot.conversation.cases import Case, Cases
from bot.conversation.events import ApprovalEnded
from bot.conversation.job_types import AskApproval, Notify, RunApproved
from bot.conversation.transitions import Transitions, finishing
from bot.jobs.queue import Lease, Queue
from bot.slack.markup import escape, link
from bot.slack.staff_notifier import StaffNotifier
from bot.slack.views import staff as views
from bot.store import approvals
from bot.store.approvals import Approval, ApprovalStage
from bot.store.cards import Card, CardKind
from memory import StaleError, ToolResult

_DECLINED = McpResult("Support staff declined this action. It was not carried out.", failed=True)
_UNKNOWN = McpResult(
    "Staff approved this action, but it was interrupted and may or may not have happened. "
    "Staff have been asked to check. It will not be tried again.",
    failed=True,
)


@dataclass(frozen=True, slots=True)
class ApprovedActions:
    cases: Cases
    transitions: Transitions
    queue: Queue
    staff: StaffNotifier
    servers: McpServers

    async def ask(self, job: AskApproval, lease: Lease) -> None:
        case = await self.cases.get(job.ticket_key)
        if found := await self._load(case, job.approval_key):
            content = views.approval(case.heading, found[1], job.approval_key)
            card = Card(job.ticket_key, CardKind.APPROVAL, job.approval_key)
            await self.staff.finish_with_card(lease, card, content)

    async def run(self, job: RunApproved, lease: Lease) -> None:
        case = await self.cases.get(job.ticket_key)
        found = await self._load(case, job.approval_key)
        if found is None:
            await self._report_erased(case, lease)
            return
        approval, call = found
        result = await self._call_once(case, lease, approval, call)
        if result:
            case = await self._log_result(case, approval, call, result)

        async with finishing(lease, case) as tx:
            ended = ApprovalEnded(self.queue.clock())
            transition = await self.transitions.apply(tx.connection, job.ticket_key, ended)
            bot_reports_it = transition.after.answer_due
            if result is _UNKNOWN or not (bot_reports_it or result is _DECLINED):
                text = (
                    f"`{escape(call.tool)}` for {link(case.url, 'this thread')} {_ending(result)}."
                )
                await self.queue.put(tx.connection, Notify(text=text, ticket_key=job.ticket_key))

    async def _call_once(
        self, case: Case, lease: Lease, approval: Approval, call: ToolResult
    ) -> McpResult | None:
        """None if an earlier run has already logged the result."""
        async with lease.holding() as conn:
            stages = ApprovalStage.APPROVED, ApprovalStage.STARTED
            is_first = await approvals.advance(conn, approval.key, *stages)
        if is_first:
            arguments = json.loads(call.arguments)
            return await self.servers.call(call.tool, arguments, customer_id=case.customer.id)
        if call.text:
            return None
        return _DECLINED if approval.stage is ApprovalStage.DECLINED else _UNKNOWN

    async def _log_result(
        self, case: Case, approval: Approval, call: ToolResult, result: McpResult
    ) -> Case:
        """In its own transaction, so that a result that cannot be repeated survives a retry."""
        text = result.text or "Done."
        done = replace(call, text=text, failed=result.failed, at=self.queue.clock())
        try:
            await case.unfiltered_memory.tool_log.add(case.thread.ticket_id, done)
        except StaleError:  # something of this customer's was erased, which may be unrelated
            case = await self.cases.get(approval.ticket_key)
            if await self._load(case, approval.key):
                await case.unfiltered_memory.tool_log.add(case.thread.ticket_id, done)
        return case

    async def _report_erased(self, case: Case, lease: Lease) -> None:
        """An erasure removes every call that was written with the erased record in the prompt."""
        text = (
            f"The action for {link(case.url, 'this thread')} was *not* run: it drew on something "
            "that has since been erased. Do it by hand, or mention me there to have it proposed "
            "again."
        )
        ticket_key = case.thread.ticket_key
        async with finishing(lease, case) as tx:
            ended = ApprovalEnded(self.queue.clock(), erased=True)
            await self.transitions.apply(tx.connection, ticket_key, ended)
            await self.queue.put(tx.connection, Notify(text=text, ticket_key=ticket_key))

    async def _load(self, case: Case, key: str) -> tuple[Approval, ToolResult] | None:
        async with self.queue.database.read() as conn:
            approval = await approvals.get(conn, key)
        if approval is None:
            return None
        call = await case.unfiltered_memory.tool_log.get(case.thread.ticket_id, approval.result_id)
        return None if call is None else (approval, call)


def _ending(result: McpResult | None) -> str:
    if result is _UNKNOWN:
        return "was interrupted, and may or may not have run"
    return "ran and failed" if result and result.failed else "ran"
