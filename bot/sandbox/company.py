"""Who and what the sandbox offers to play: the support team, and a channel for each customer."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import StrEnum

from bot.sandbox.harness import Harness
from bot.sandbox.slack.records import SlackChannel, SlackUser
from bot.store import pause
from bot.store.channels import Channel
from bot.store.mode import Mode
from memory import NotFoundError

HOME = "home"  # stands for the Home tab where a channel's id is expected


class Persona(StrEnum):
    CUSTOMER = "customer"
    ENGINEER = "engineer"


@dataclass(frozen=True, slots=True)
class SandboxAccount:
    customer_id: str
    channel: SlackChannel
    contact: SlackUser
    mode: Mode
    original: Channel | None  # the real channel that this one stands in for


@dataclass(frozen=True, slots=True)
class Position:
    """Where the page is looking, and as whom."""

    channel: str = ""
    part: Persona = Persona.CUSTOMER
    thread: str = ""  # the `ts` of the open thread, or of a message in it
    words: str = ""  # on Home, the text to scroll to


@dataclass(frozen=True, slots=True)
class Suggestion:
    title: str
    hint: str
    play: Callable[[], Awaitable[Position]]


class Company:
    def __init__(self, harness: Harness, name: str) -> None:
        self.harness = harness
        self.name = name
        self.engineer = harness.slack.add_user("Sam")
        self.staff = (self.engineer, harness.slack.add_user("Priya"))
        self.accounts: dict[str, SandboxAccount] = {}  # by channel id
        self.suggestions: list[Suggestion] = []
        self._linked: set[str] = set()
        self._linking = asyncio.Lock()
        self._playing = asyncio.Lock()
        harness.slack.dm(self.engineer)

    async def start(self, **changes: object) -> None:
        await self.harness.start(
            http=False, casekeep_staff=tuple(each.id for each in self.staff), **changes
        )

    def add_account(
        self,
        customer_id: str,
        contact: str,
        mode: Mode = Mode.AUTO,
        original: Channel | None = None,
    ) -> SandboxAccount:
        slack = self.harness.slack
        shared = original is None or original.shared or original.checked_at is None
        kind = "external" if shared else "guest" if original and original.has_guests else "member"
        name = "-".join(re.findall(r"\w+", customer_id.lower())) or "customer"
        channel = slack.add_channel(
            original.name if original and original.name else f"ext-{name}",
            private=bool(original and original.private),
            connect=shared,
        )
        user = slack.add_user(contact, kind, organization=customer_id)
        self.accounts[channel.id] = SandboxAccount(customer_id, channel, user, mode, original)
        return self.accounts[channel.id]

    def account(self, customer_id: str) -> SandboxAccount:
        return next(each for each in self.accounts.values() if each.customer_id == customer_id)

    async def play(self, title: str) -> Position:
        """Play a thing to try, after undoing any pause or change of link that would stop it."""
        suggestion = next((each for each in self.suggestions if each.title == title), None)
        if suggestion is None:
            raise NotFoundError("There is no such thing to try. Reload the page.")
        async with self._playing:
            await self.harness.settle()
            async with self.harness.memory.database.write() as connection:
                await pause.switch(connection, on=False)
            for account in self.accounts.values():
                await self._link(account)
            return await suggestion.play()

    async def enter(self, channel_id: str) -> SlackChannel:
        """A channel is linked when first entered, since a store may hold thousands of customers."""
        if channel_id == HOME:
            return self.harness.slack.dm(self.engineer)
        if (channel := self.harness.slack.channels.get(channel_id)) is None:
            raise NotFoundError("There is no such channel. Reload the page.")
        async with self._linking:
            if channel_id in self.accounts and channel_id not in self._linked:
                await self._link(self.accounts[channel_id])
                self._linked.add(channel_id)
        return channel

    def cast(self, channel: SlackChannel) -> dict[Persona, SlackUser]:
        """Who can be played in this channel."""
        if account := self.accounts.get(channel.id):
            return {Persona.CUSTOMER: account.contact, Persona.ENGINEER: self.engineer}
        if channel.dm_with is None or channel.dm_with in self.staff:
            return {Persona.ENGINEER: channel.dm_with or self.engineer}
        return {Persona.CUSTOMER: channel.dm_with}

    def actor(self, channel: SlackChannel, part: Persona) -> SlackUser:
        cast = self.cast(channel)
        return cast.get(part) or next(iter(cast.values()))

    async def _link(self, account: SandboxAccount) -> None:
        await self.harness.link(account.channel, account.customer_id, account.mode)
        channels, original = self.harness.bot.channels, account.original
        if original and (linked := await channels.find(account.channel.id)):
            # With the real channel's readers, it recalls just what that channel would.
            await channels.change(linked, room=original.room, has_guests=original.has_guests)
