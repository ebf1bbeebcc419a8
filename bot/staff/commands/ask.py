"""`/memory ask CUSTOMER QUESTION`, and a mention under a card. Only the asker sees the answer.

It only reads memory: no ticket is opened, and nothing is learned.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from bot.agent.tools.lookups import ticket_text
from bot.agent.trim import trim
from bot.agent.turn import is_named
from bot.conversation.access import require_staff
from bot.conversation.cases import Cases
from bot.jobs.job import JobError
from bot.slack.message_text import plain
from bot.slack.views import recall as views
from bot.staff.caller import Caller
from bot.staff.customer_lookup import CustomerLookup
from bot.store import spending
from memory import (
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
from memory.text import day, one_line

NEWEST_TICKETS = 5  # a question such as "what should I know?" resembles no ticket
_SUM_UP = "Sum up this ticket."

# The question, what is remembered, and the key of the ticket that pays.
Advise = Callable[[Message, str, str | None], Awaitable[str]]


@dataclass(frozen=True, slots=True)
class AskCommand:
    lookup: CustomerLookup
    cases: Cases
    memory: MemoryManager
    advise: Advise | None  # None without a model
    daily_spend: float

    async def run(self, caller: Caller, text: str) -> None:
        require_staff(caller.person)
        named, question = await self.lookup.split_name(caller, text)
        if not question or not (named or caller.channel.account):
            raise InvalidInputError(
                "Start with a customer that I know, and then ask: `ask acme what is still open?`"
            )
        subject, _ = await self.lookup.subject_in(caller, text)
        await self._answer(caller, subject.customer, subject.memory, plain(question, {}), None)

    async def under_card(self, caller: Caller, question: str) -> None:
        require_staff(caller.person)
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
        if (
            self.advise
            and await spending.spent_today(self.memory.database, now) >= self.daily_spend
        ):
            why_no_answer = "Today's spending limit is reached."
        elif self.advise:
            hits = await self.memory.search(customer=customer.id, limit=NEWEST_TICKETS)
            newest = [hit.ticket for hit in hits]
            asked = Message("question", person.id, Role.AGENT, question, now, person.name)
            remembered = _remembered(customer, recall, newest, ticket)
            try:
                text = await self.advise(asked, remembered, ticket.key if ticket else None)
            except JobError:
                why_no_answer = "The model did not answer."
            else:
                sources = await memory.describe(_cited(text, recall, newest, ticket))
                await caller.tell(views.private_answer(customer, text, sources))
                return
        await caller.tell(views.recalled(customer, recall, why_no_answer))


def _remembered(
    customer: Customer, recall: Recall, newest: Sequence[TicketHit], ticket: Ticket | None
) -> str:
    lines = [
        f"- {hit.id} ({day(hit.created_at)}, {hit.outcome}): "
        + one_line(" ".join([hit.summary or hit.subject, hit.conclusion]), 400)
        for hit in newest
    ]
    parts = [f"The customer is {customer.name}.", recall.text]
    parts += ["\n".join(["Their newest tickets:", *lines])] if lines else []
    parts += [f"The question is about this ticket:\n{trim(ticket_text(ticket))}"] if ticket else []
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
