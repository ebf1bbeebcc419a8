"""Keeps staff's edits to drafts, and has a model propose the rules on which they agree."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import structlog
from pydantic import BaseModel, Field
from sqlalchemy import insert, select, update

from bot.agent.models import Models
from bot.conversation import hooks
from bot.conversation.cases import Case
from bot.conversation.jobs import ThreadPost
from bot.features.rules.records import (
    CARD,
    EVIDENCE,
    LONGEST_RULE,
    Edit,
    RuleState,
    checked,
    draft_edits,
    house_rules,
    load_edits,
)
from bot.jobs.job import JobError, TicketJob
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.cards import Card, Cards
from bot.runtime.staff import Staff
from memory import InvalidInputError, MemoryManager, Message
from memory.sql import CustomerWrite, new_key
from memory.text import clip
from prompts.teaching import rule_input, rule_instructions

MOST_PROPOSED = 3  # by one call
_LONGEST_DRAFT = 1500

log = structlog.get_logger()


class ProposedRule(BaseModel):
    text: str
    edits: list[int] = Field(description="The numbers of three edits that agree on it.")


class ProposedRules(BaseModel):
    rules: list[ProposedRule]


class AfterEdit(ThreadPost):
    """Waits its turn behind the post. Until then, staff may read even a private room's ticket."""

    kind = "AfterEdit"


class ProposeRules(TicketJob):
    kind = "ProposeRules"
    uses_model = True

    @property
    def key(self) -> str:
        """They run one at a time, so that no edit is new to two of them."""
        return self.kind


@dataclass(frozen=True, slots=True)
class RuleProposals:
    memory: MemoryManager
    queue: Queue
    cards: Cards
    staff: Staff
    models: Models

    @hooks.draft_edited
    async def keep(self, tx: CustomerWrite, case: Case, draft: Message, sent: Message) -> None:
        """The copy cites what the draft did, so an erasure of any of that takes the copy too."""
        if self.models.extractor_for(case.key) is None:
            return
        copy = replace(draft, id=f"{draft.id}-original", key="")
        copy = await case.unfiltered_memory.tickets.add(case.thread.ticket_id, copy, tx=tx)
        row = {"key": copy.key, "message_key": sent.key, "is_new": True}
        await tx.connection.execute(tx.database.insert_new(draft_edits), row)
        await self.queue.put(tx.connection, AfterEdit(ticket_key=case.key))

    @feature.job(AfterEdit)
    async def after_edit(self, job: AfterEdit, lease: Lease) -> None:
        async with lease.finishing() as conn:
            await self.queue.put(conn, ProposeRules(ticket_key=job.ticket_key))

    @feature.job(ProposeRules)
    async def propose(self, job: ProposeRules, lease: Lease) -> None:
        async with self.memory.database.read() as conn:
            edits = await load_edits(conn)
            known = list(await conn.scalars(select(house_rules.c.text).order_by(house_rules.c.at)))
        if sum(each.is_new for each in edits) < len(EVIDENCE):
            return
        if (extractor := await self.models.extractor_within_limit(job.ticket_key)) is None:
            return
        instructions = rule_instructions(MOST_PROPOSED, LONGEST_RULE)
        try:
            reply = await extractor.extract(instructions, _input(edits, known), ProposedRules)
        except JobError as error:  # the edits stay new, so the next one brings another try
            log.warning("rules_not_proposed", cause=error.cause)
            return
        rules = await self._supported(reply.rules[:MOST_PROPOSED], edits, known)
        await self._save(lease, edits, rules)

    async def _supported(
        self, proposed: Sequence[ProposedRule], edits: Sequence[Edit], known: Sequence[str]
    ) -> dict[str, list[Edit]]:
        """Each new rule that passes the checks, with its evidence."""
        found, seen = {}, {text.casefold() for text in known}
        for rule in proposed:
            with suppress(InvalidInputError):
                text = await checked(self.memory, rule.text)
                if text.casefold() not in seen and (evidence := _evidence(rule, edits)):
                    seen.add(text.casefold())
                    found[text] = evidence
        return found

    async def _save(
        self, lease: Lease, edits: Sequence[Edit], rules: dict[str, list[Edit]]
    ) -> None:
        were_read = draft_edits.c.key.in_([each.key for each in edits])
        async with lease.finishing() as conn:
            if set(await load_edits(conn, were_read)) != set(edits):
                return  # some of what the model read has been erased or hidden since
            await conn.execute(update(draft_edits).where(were_read).values(is_new=False))
            for text, evidence in rules.items():
                key, now = new_key(), self.memory.clock()
                row = {"key": key, "text": text, "state": RuleState.PROPOSED, "at": now}
                row |= {name: edit.key for name, edit in zip(EVIDENCE, evidence, strict=True)}
                await conn.execute(insert(house_rules), row)
                if self.staff.channel_id:  # otherwise it waits in `/memory rules`
                    await self.cards.add(conn, Card(CARD, key))


def _input(edits: Sequence[Edit], known: Sequence[str]) -> str:
    numbers = {key: n for n, key in enumerate(dict.fromkeys(e.ticket_key for e in edits), 1)}
    rows = [
        (numbers[e.ticket_key], clip(e.original, _LONGEST_DRAFT), clip(e.sent, _LONGEST_DRAFT))
        for e in edits
    ]
    return rule_input(rows, known)


def _evidence(rule: ProposedRule, edits: Sequence[Edit]) -> list[Edit]:
    """Three edits from different tickets, or none if the rule lacks them or invents one."""
    if not all(1 <= number <= len(edits) for number in rule.edits):
        return []
    by_ticket = {edits[number - 1].ticket_key: edits[number - 1] for number in rule.edits}
    return list(by_ticket.values())[: len(EVIDENCE)] if len(by_ticket) >= len(EVIDENCE) else []
