"""`/memory account CUSTOMER`, and the daily job that writes the pages."""

from dataclasses import dataclass
from datetime import timedelta

from bot.agent.consolidation import consolidate_all
from bot.agent.models import Models
from bot.jobs.job import Routine
from bot.jobs.queue import Lease
from bot.runtime import feature
from bot.runtime.customers import CustomerLookup
from bot.runtime.requests import Caller
from bot.slack.blocks import Content, bullets, excerpt
from bot.slack.markup import escape, link
from bot.store.accounts import load_account
from memory import InvalidInputError, MemoryManager

_LONGEST_SECTION = 2400  # characters, so that a full page fits in one message


class Consolidate(Routine):
    kind = "Consolidate"
    every = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class Accounts:
    memory: MemoryManager
    lookup: CustomerLookup
    models: Models

    @feature.command(
        "memory account",
        "`{memory} account <customer>` shows their page.",
        staff=True,
        bare=True,
    )
    async def show(self, caller: Caller, text: str) -> None:
        named, rest = await self.lookup.split_name(caller, text)
        if rest or not (named or caller.channel.account):
            raise InvalidInputError("Name a customer that I know: `account acme`.")
        subject, _ = await self.lookup.subject_in(caller, text)
        account = await load_account(self.memory, subject.customer, subject.access.view)
        content = Content.of(f"*{excerpt(account.customer.name, 100)}*, for you alone:")
        for heading, lines in account.sections.items():
            shown = [f"{escape(e.text)} {link(e.url, '↗') if e.url else ''}" for e in lines]
            content += bullets(heading, shown, _LONGEST_SECTION)
        await caller.tell(content)

    @feature.job(Consolidate)
    async def consolidate(self, job: Consolidate, lease: Lease) -> None:
        await consolidate_all(self.models)
