"""Parcelwise, an invented shipping service. Its past tickets go through the real bot."""

from dataclasses import dataclass

from bot.sandbox.clock import StoryClock
from bot.sandbox.company import Company
from bot.sandbox.harness import Harness
from bot.settings import QUOTING
from bot.store.mode import Mode
from memory import Section

DAYS = 35  # how far back the history reaches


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
    company = Company(harness, "Parcelwise")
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
