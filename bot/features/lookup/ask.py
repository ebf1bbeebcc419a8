"""`/memory ask CUSTOMER QUESTION`, and a mention under a card. Only the asker sees the answer.

It only reads memory: no ticket is opened, and nothing is learned.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.agent.models import Models
from bot.agent.tools.lookups import ticket_text
from bot.agent.trim import trim
from bot.agent.turn import is_named
from bot.conversation.cases import Cases
from bot.jobs.job import JobError
from bot.runtime import feature
from bot.runtime.customers import CustomerLookup
from bot.runtime.requests import Caller
from bot.slack.blocks import Content, bullets, excerpt, prose
from bot.slack.markup import link
from bot.slack.memory_views import brief, cited, fact_line, gist, ticket_link
from bot.slack.message_text import plain
from bot.store.accounts import load_account
from memory import (
    Account,
    Customer,
    CustomerMemory,
    InvalidInputError,
    MemoryManager,
    Message,
    Recall,
    Role,
    Ticket,
    TicketHit,
)

_SUM_UP = "Sum up this ticket."


@dataclass(frozen=True, slots=True)
class AskCommand:
    lookup: CustomerLookup
    cases: Cases
    memory: MemoryManager
    models: Models

    @feature.command(
        "memory ask",
        "`{memory} ask <customer> <question>` answers from their memory, for you alone.",
        staff=True,
    )
    async def run(self, caller: Caller, text: str) -> None:
        named, question = await self.lookup.split_name(caller, text)
        if not question or not (named or caller.channel.account):
            raise InvalidInputError(
                "Start with a customer that I know, and then ask: `ask acme what is still open?`"
            )
        subject, _ = await self.lookup.subject_in(caller, text)
        await self._answer(caller, subject.customer, subject.memory, plain(question, {}), None)

    @feature.command("ask", staff=True)
    async def under_card(self, caller: Caller, question: str) -> None:
        case = await self.cases.get(caller.request.ticket_key or "")
        ticket = await case.for_staff.tickets.get(case.thread.ticket_id)
        await self._answer(caller, case.customer, case.for_staff, question or _SUM_UP, ticket)

    async def _answer(
        self,
        caller: Caller,
        customer: Customer,
        memory: CustomerMemory,
        question: str,
        ticket: Ticket | None,
    ) -> None:
        query = f"{ticket.subject}\n{question}" if ticket else question
        recall = await memory.recall(query, ticket=ticket)
        person, now = caller.person, self.memory.clock()
        why_no_answer = "I have no model to write an answer."
        if await self.models.is_over_limit():
            why_no_answer = "Today's spending limit is reached."
        elif self.models.advise:
            # A question such as "what should I know?" resembles no ticket.
            page = await load_account(self.memory, customer, memory.view)
            asked = Message("question", person.id, Role.AGENT, question, now, person.name)
            remembered = _remembered(page, recall, ticket)
            try:
                text = await self.models.advise(asked, remembered, ticket.key if ticket else None)
            except JobError:
                why_no_answer = "The model did not answer."
            else:
                sources = await memory.describe(_cited(text, recall, page.recent, ticket))
                lead = f"About *{excerpt(customer.name, 100)}*, for you alone:"
                await caller.tell(Content.of(lead, prose(text)[0], *cited(sources)))
                return
        await caller.tell(_recalled(customer, recall, why_no_answer))


def _remembered(page: Account, recall: Recall, ticket: Ticket | None) -> str:
    parts = [f"The customer's page: {page.text}", recall.text]
    if ticket:
        parts.append(f"The question is about this ticket:\n{trim(ticket_text(ticket))}")
    return "\n\n".join(filter(None, parts))


def _cited(
    text: str, recall: Recall, newest: Sequence[TicketHit], ticket: Ticket | None
) -> list[str]:
    """The keys of what the answer names, and of the strong matches."""
    names = {hit.id: hit.key for hit in (*recall.tickets, *newest)}
    for found in recall.docs:
        names |= dict.fromkeys([found.section.document, found.section.heading], found.section.key)
    keys = [key for name, key in names.items() if is_named(name, text)]
    keys += [hit.key for hit in recall.tickets if hit.strong]
    return list(dict.fromkeys([*keys, *([ticket.key] if ticket else [])]))


def _recalled(customer: Customer, recall: Recall, why_no_answer: str) -> Content:
    """What a private question recalled, for when no model can answer it."""
    tickets = [f"{ticket_link(hit)}: {gist(hit, 500)}" for hit in recall.tickets]
    docs = [link(each.section.url, each.section.heading) for each in recall.docs[:3]]
    procedures = [recall.procedure.procedure] if recall.procedure else []
    found = [
        *bullets("Tickets", tickets),
        *bullets(
            "Facts", [fact_line(f) for f in recall.facts if f not in recall.brief.environment]
        ),
        *bullets(
            "Procedure", [excerpt(" ".join([f"{p.name}:", *p.steps]), 900) for p in procedures]
        ),
        *bullets("Docs", docs),
        *brief(recall.brief, 1000),
    ]
    what = "This is what" if found else "There is nothing that"
    return Content.of(
        f"{why_no_answer} {what} I recall for *{excerpt(customer.name, 100)}*.", *found
    )
