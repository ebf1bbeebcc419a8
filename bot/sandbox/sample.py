"""Parcelwise, an invented shipping service. Its past tickets go through the real bot."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from sqlalchemy import delete, update

from bot.conversation.cases import Cases
from bot.features.issues.outages import DetectOutages
from bot.features.issues.records import AnnounceIssues
from bot.features.ratings import poor_ratings
from bot.sandbox.company import HOME, Company, Persona, Position, Suggestion
from bot.sandbox.harness import Harness, StoryClock, inspect
from bot.sandbox.slack.records import SlackMessage
from bot.settings import QUOTING
from bot.store.mode import Mode
from memory import (
    IssueState,
    NotFoundError,
    Procedure,
    ProcedureStatus,
    Section,
    TicketOutcome,
    TrackerState,
)
from memory.store import tables

DAYS = 35  # how far back the history reaches

_INVOICE_REQUEST = "Can a person look at our March invoice? We were billed twice for one pickup."
_DEPOT_QUESTION = "Which of our depots can use Saturday pickup?"
_DEPOT_PROMISE = "I'll send you the list of depots today."
_BUG = {
    "title": "Manifests drop the last parcel",
    "wording": "The end-of-day manifest PDF can leave out the last parcel. Its CSV is complete.",
}
_BUG_URL = "https://tracker.parcelwise.example/browse/PW-412"
_BUG_REPORT = "Our end-of-day manifest PDF leaves out the last parcel that we booked."
_BUG_AGAIN = "The last parcel of the day is missing from the manifest PDF. Is that known?"
_BUG_PROMISE = "I'll tell you when the fix ships."
_OUTAGE = {
    "Acme": "The shipping API is down: every request to create a shipment returns 503.",
    "Globex": "We get 503 from the shipping API whenever we create a shipment. Is it down?",
    "Initech": "Creating a shipment fails, and the shipping API returns 503 for every request.",
}


@dataclass(frozen=True, slots=True)
class SampleIssue:
    customer: str
    code: str
    first: str  # how it was first reported
    again: str
    fix: str


BLANK_LABELS = SampleIssue(
    "Acme",
    "LBL-207",
    "Labels are printing blank on the Zebra in our Leeds warehouse, and the log shows LBL-207.",
    "Our Zebra is printing blank labels this morning, with LBL-207 in the log.",
    "The printer fell back to EPL. Set its language to ZPL under Printers > Advanced, "
    "then print the batch again.",
)
WEBHOOKS = SampleIssue(
    "Acme",
    "WH-410",
    "Tracking webhooks stopped arriving, and the dashboard shows WH-410 for our endpoint.",
    "No tracking webhooks are arriving since last night. The dashboard says WH-410.",
    "We pause an endpoint after 50 failed deliveries. Open Developers > Webhooks, "
    "press Resume on hooks.acme.example, then replay the missed events.",
)
CUSTOMS = SampleIssue(
    "Initech",
    "CUS-31",
    "Parcels to Norway are rejected with CUS-31, missing commodity code.",
    "Our parcels to Norway are being rejected with CUS-31 again.",
    "Add an HS code to each item under Catalog > Customs, then resubmit the shipments.",
)
SLOW_RATES = SampleIssue(
    "Globex",
    "RQ-504",
    "Rate quotes time out at checkout with RQ-504 since we added two carriers.",
    "Checkout shows RQ-504 again, and rate quotes are timing out.",
    "Turn on parallel quoting under Carriers > Rates, and set the timeout to 3 seconds.",
)
_DOCS = {
    "Billing": [
        Section(
            "Billing",
            "Refunds for unused labels",
            "Void an unused label within 28 days under Shipments > Void. The refund reaches "
            "your balance in three working days.",
        )
    ]
}


async def sample_company(harness: Harness, clock: StoryClock) -> Company:
    company = Company(harness, "Parcelwise", clock)
    company.add_account("Acme", "Dana")
    company.add_account("Globex", "Gus")
    company.add_account("Initech", "Ines", Mode.DRAFT)

    # The history needs no model, so opening the sandbox costs nothing.
    model = harness.settings.casekeep_model
    await company.start(casekeep_model=QUOTING)
    await harness.memory.docs.replace("sample", _DOCS)
    await harness.memory.for_customer("Acme").facts.remember("printers", "Zebra ZT411, in Leeds")
    await harness.memory.for_customer("Acme").facts.remember("plan", "Scale, billed yearly")
    await harness.memory.for_customer("Globex").facts.remember("store", "Shopify")
    history = [(issue, issue.first) for issue in (WEBHOOKS, CUSTOMS, BLANK_LABELS, SLOW_RATES)]
    history.append((WEBHOOKS, WEBHOOKS.again))
    for issue, question in history:
        await solve(company, issue, question)
        clock.skip(DAYS / len(history))
    if model != QUOTING:
        await company.start(casekeep_model=model)
    return company


async def solve(company: Company, issue: SampleIssue, question: str) -> None:
    """Play a whole ticket: the question, the fix and the customer's check mark."""
    harness, account = company.harness, company.account(issue.customer)
    channel = await company.enter(account.channel.id)
    root = await harness.slack.post(account.contact, channel, question)
    await harness.settle()
    if not any(issue.fix in each.visible_text for each in harness.slack.answers(root)):
        await harness.slack.post(company.engineer, root, issue.fix)
    await harness.slack.react(account.contact, root)
    await harness.settle()


class Tour:
    """The sample company's things to try.

    Each one first puts back what it relies on, because the user may have erased, paused or
    approved anything before it.
    """

    def __init__(self, company: Company, clock: StoryClock) -> None:
        self._clock = clock
        self._company = company
        self._harness = company.harness
        self._slack = company.harness.slack

    @property
    def suggestions(self) -> list[Suggestion]:
        return [
            Suggestion("Acme's fault comes back", "It gets the earlier fix", self._repeat),
            Suggestion("Globex asks the same", "It gets nothing of Acme's", self._other_customer),
            Suggestion("Approve a proven fix", "It waits for staff", self._proposal),
            Suggestion("Globex needs that fix", "It helps once approved", self._approved_fix),
            Suggestion("Review a draft", "Initech's answers go to staff first", self._draft),
            Suggestion("Work the queue", "Take, assign or snooze on Home", self._queue),
            Suggestion("Sam makes a promise", "It stays on Home until done", self._promise),
            Suggestion("An outage hits everyone", "Three reports, one card", self._outage),
            Suggestion("A bug is reported twice", "Fixed: Update all, Resolve all", self._bug),
            Suggestion("Recall, then forget", "As Sam, with a receipt", self._recall),
        ]

    async def _repeat(self) -> Position:
        await self._ensure_known(BLANK_LABELS)
        return _thread(await self._ask("Acme", BLANK_LABELS.again))

    async def _other_customer(self) -> Position:
        return _thread(await self._ask("Globex", BLANK_LABELS.again))

    async def _proposal(self) -> Position:
        """Shows a fix that waits for approval. If none does, another fault is solved twice."""
        for issue in (WEBHOOKS, CUSTOMS, SLOW_RATES):
            procedure = await self._ensure_proposed(issue)
            if procedure and procedure.status is ProcedureStatus.PROPOSED:
                return self._card("Approve")
        await self._propose_again(SLOW_RATES)
        return self._card("Approve")

    async def _propose_again(self, issue: SampleIssue) -> None:
        """Undo staff's verdict on a fix, which only the sandbox has a reason to do."""
        memory, procedures = self._harness.memory, tables.procedures
        if procedure := await self._shared_fix(issue):
            await memory.playbook.retire(procedure.id)  # this also drops it from the caches
            async with memory.database.write() as connection:
                await connection.execute(
                    update(procedures)
                    .where(procedures.c.key == procedure.key)
                    .values(status=ProcedureStatus.PROPOSED, announced=False)
                )
        await solve(self._company, issue, issue.again)  # its card follows a resolve

    async def _approved_fix(self) -> Position:
        await self._clear_ratings()
        if procedure := await self._ensure_proposed(WEBHOOKS):
            steps = [step.replace("<host>", "your endpoint") for step in procedure.steps]
            await self._harness.memory.playbook.edit(procedure.id, steps=steps)
            cards = [card for card in self._cards(WEBHOOKS.code) if "Approve" in card.labels]
            for card in cards[-1:]:
                await self._slack.click(self._company.engineer, card, "Approve")
            await self._harness.settle()
            await self._harness.memory.playbook.approve(procedure.id, by=self._company.engineer.id)
        return _thread(await self._ask("Globex", WEBHOOKS.again))

    async def _draft(self) -> Position:
        await self._ensure_known(CUSTOMS)
        await self._ask("Initech", CUSTOMS.again)
        await self._harness.settle()
        return self._card("Send")

    async def _queue(self) -> Position:
        await self._ask("Globex", _INVOICE_REQUEST)
        return await self._home("Unassigned", "March invoice")

    async def _promise(self) -> Position:
        question = await self._ask("Acme", _DEPOT_QUESTION)
        promised = "Send the list of depots with Saturday pickup"
        await self._reply_with_promise(question, _DEPOT_PROMISE, promised, self._clock().date())
        return await self._home("Promises due", "depots with")

    async def _reply_with_promise(
        self, question: SlackMessage, words: str, promised: str, due: date | None = None
    ) -> None:
        """Only a model can read a promise in a message, so without one it is recorded here."""
        await self._harness.settle()
        reply = await self._slack.post(self._company.engineer, question, words)
        await self._harness.settle()
        if (seen := await inspect(self._harness.bot.parts[Cases], reply)) and not seen.promises:
            [message] = [each for each in seen.ticket.messages if each.text == words]
            await seen.case.for_thread.promises.add(
                promised, due=due, ticket_id=seen.ticket.id, message_id=message.id, quote=words
            )

    async def _outage(self) -> Position:
        for customer, report in _OUTAGE.items():
            await self._ask(customer, report)
        await self._company.skip(DetectOutages.every)
        return self._card("Update all")

    async def _bug(self) -> Position:
        """Plays until the tracker says that it is fixed. Telling the customers is left to try."""
        sam, issues = self._company.engineer, self._harness.memory.issues
        for earlier in await issues.list(IssueState.OPEN, IssueState.CLOSED):
            if earlier.url == _BUG_URL:  # so that nothing is known of the bug yet
                await issues.change(earlier, state=IssueState.CLOSED, news="")
        first = await self._ask("Acme", _BUG_REPORT)
        await self._reply_with_promise(first, _BUG_PROMISE, "Say when the manifest fix ships")
        await self._slack.post(sam, first, f"It is a bug on our side: {_BUG_URL}")
        await self._harness.settle()
        await self._slack.click(sam, self._cards("Link to issue")[-1], "Link to issue")
        await self._harness.settle()
        await self._slack.submit(self._slack.modals(sam)[-1], _BUG)
        await self._harness.settle()
        issue = next(each for each in await issues.list() if each.url == _BUG_URL)

        second = await self._ask("Globex", _BUG_AGAIN)
        await self._harness.settle()
        if seen := await inspect(self._harness.bot.parts[Cases], second):
            await issues.link(issue.key, [seen.case.key])  # as Sam would, if no model has
        await self._slack.post(sam, second, "Yes, it is a known bug. The CSV has every parcel.")

        # The sandbox has no tracker to ask, so its answer is recorded here.
        await issues.change(issue, tracker_state=TrackerState.FIXED)
        await self._company.skip(AnnounceIssues.every)
        return self._card("Update all")

    async def _recall(self) -> Position:
        await self._ensure_known(BLANK_LABELS)
        channel = self._company.account("Acme").channel
        command = await self._slack.command(self._company.engineer, channel, "/recall")
        await self._harness.settle()
        return Position(channel.id, Persona.ENGINEER, command.messages[0].ts)

    async def _ask(self, customer: str, question: str) -> SlackMessage:
        account = self._company.account(customer)
        return await self._slack.post(account.contact, account.channel, question)

    async def _ensure_known(self, issue: SampleIssue) -> None:
        await self._clear_ratings()
        found = await self._harness.memory.for_customer(issue.customer).recall(issue.again)
        if not any(
            hit.strong and hit.fix and hit.outcome is TicketOutcome.SOLVED for hit in found.tickets
        ):
            await solve(self._company, issue, issue.first)

    async def _clear_ratings(self) -> None:
        """A fix that a customer rated down is withheld from them until staff have looked."""
        async with self._harness.memory.database.write() as connection:
            await connection.execute(delete(poor_ratings))

    async def _ensure_proposed(self, issue: SampleIssue) -> Procedure | None:
        """A fix is proposed for everyone once it has worked twice."""
        for question in (issue.again, issue.first):
            if await self._shared_fix(issue) is None:
                await solve(self._company, issue, question)
        return await self._shared_fix(issue)

    async def _shared_fix(self, issue: SampleIssue) -> Procedure | None:
        playbook = await self._harness.memory.playbook.list()
        return next((each for each in playbook if issue.code in str(each.triggers)), None)

    async def _home(self, heading: str, words: str) -> Position:
        """Home, at the row with these words, which a long list shows only when it is opened."""
        engineer = self._company.engineer
        await self._harness.settle()
        await self._slack.open_home(engineer)
        await self._harness.settle()
        if (home := self._slack.home(engineer)) and words not in home.visible_text:
            with suppress(NotFoundError):
                await self._slack.click(engineer, home, home.button("Show all", after=heading))
                await self._harness.settle()
        return Position(HOME, Persona.ENGINEER, words=words)

    def _cards(self, words: str) -> list[SlackMessage]:
        cards = self._harness.staff_channel.timeline
        return [card for card in cards if words in card.visible_text or words in card.labels]

    def _card(self, words: str) -> Position:
        """The newest card in the staff channel with these words, or with a button of that label."""
        cards = self._cards(words)
        channel = self._harness.staff_channel
        return Position(channel.id, Persona.ENGINEER, cards[-1].ts if cards else "")


def _thread(root: SlackMessage) -> Position:
    return Position(root.channel.id, Persona.CUSTOMER, root.ts)
