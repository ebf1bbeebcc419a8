"""Staff's verdicts on tool calls and on procedures."""

from dataclasses import dataclass

from bot.conversation import job_types
from bot.conversation.access import require_staff
from bot.conversation.cases import Cases
from bot.jobs.queue import Queue
from bot.slack.blocks import ActionId, excerpt, mention
from bot.slack.outbox import Outbox
from bot.slack.views import procedures as procedure_views
from bot.slack.views import staff as views
from bot.staff.caller import Caller, RequestHandler
from bot.store import approvals
from bot.store.approvals import ApprovalStage
from memory import MemoryManager, NotFoundError, ProcedureStatus


@dataclass(frozen=True, slots=True)
class ReviewButtons:
    cases: Cases
    memory: MemoryManager
    queue: Queue
    outbox: Outbox

    @property
    def clicks(self) -> dict[str, RequestHandler]:
        return {
            ActionId.APPROVE_TOOL: self.approve_tool,
            ActionId.APPROVE_TOOL_ANYWAY: self.approve_tool_anyway,
            ActionId.DECLINE_TOOL: self.decline_tool,
            ActionId.APPROVE_PROCEDURE: self.approve_procedure,
            ActionId.EDIT_PROCEDURE: self.edit_procedure,
            ActionId.SAVE_PROCEDURE: self.save_procedure,
            ActionId.RETIRE_PROCEDURE: self.retire_procedure,
        }

    async def approve_tool(self, caller: Caller, key: str) -> None:
        require_staff(caller.person)
        async with self.memory.database.read() as conn:
            approval = await approvals.get(conn, key)
        if approval and approval.stage is ApprovalStage.WAITING:
            case = await self.cases.get(approval.ticket_key)
            if case.thread.resolved:  # the customer may have said "never mind"
                await caller.tell(views.approve_anyway(case.heading, key))
                return
        await self.approve_tool_anyway(caller, key)

    async def approve_tool_anyway(self, caller: Caller, key: str) -> None:
        await self._decide(caller, key, ApprovalStage.APPROVED)

    async def decline_tool(self, caller: Caller, key: str) -> None:
        await self._decide(caller, key, ApprovalStage.DECLINED)

    async def list_procedures(self, caller: Caller, _: str) -> None:
        require_staff(caller.person)
        await caller.tell(procedure_views.listing(await self.memory.playbook.list()))

    async def approve_procedure(self, caller: Caller, procedure_id: str) -> None:
        require_staff(caller.person)
        procedure = await self.memory.playbook.approve(procedure_id, by=caller.person.id)
        whom = (
            "all customers" if procedure.status is ProcedureStatus.APPROVED else "its own customer"
        )
        name = excerpt(procedure.name, 150)
        await caller.replace_clicked(f"{mention(caller.person.id)} approved *{name}* for {whom}.")

    async def edit_procedure(self, caller: Caller, procedure_id: str) -> None:
        require_staff(caller.person)
        procedure, click = await self.memory.playbook.get(procedure_id), caller.click
        card_ts = "" if click.response_url else click.message_ts or ""
        fields = {"Name": procedure.name, "Steps, one on each line": "\n".join(procedure.steps)}
        await caller.open_modal(
            "Edit the procedure",
            "Save",
            ActionId.SAVE_PROCEDURE,
            f"{card_ts} {procedure_id}",
            fields,
        )

    async def save_procedure(self, caller: Caller, value: str) -> None:
        """Saving does not approve: the card shows the new words, with its buttons."""
        require_staff(caller.person)
        card_ts, _, procedure_id = value.partition(" ")
        name, _, steps = caller.click.text.partition("\n\n")
        procedure = await self.memory.playbook.edit(
            procedure_id, name=name, steps=steps.splitlines()
        )
        card = procedure_views.review(procedure)
        if card_ts:
            await self.outbox.replace(caller.channel.slack_id, card_ts, card)
        else:
            await caller.tell(card)

    async def retire_procedure(self, caller: Caller, procedure_id: str) -> None:
        require_staff(caller.person)
        name = excerpt((await self.memory.playbook.retire(procedure_id)).name, 150)
        await caller.replace_clicked(f"{mention(caller.person.id)} retired *{name}*.")

    async def _decide(self, caller: Caller, key: str, verdict: ApprovalStage) -> None:
        require_staff(caller.person)
        async with caller.lease.finishing() as conn:
            approval = await approvals.get(conn, key)
            if approval is None or not await approvals.advance(
                conn, key, ApprovalStage.WAITING, verdict
            ):
                raise NotFoundError("That has already been decided, or its ticket was erased.")
            run = job_types.RunApproved(ticket_key=approval.ticket_key, approval_key=key)
            await self.queue.put(conn, run)
        case = await self.cases.get(approval.ticket_key)
        await caller.replace_clicked(
            f"{mention(caller.person.id)} {verdict} an action for {case.heading}"
        )
