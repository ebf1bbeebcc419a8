"""Who and what the sandbox offers to play: the support team, and a channel for each customer.

They may come from a copy of the user's store. The original is only ever opened for reading.
"""

import asyncio
import re
import shutil
import sqlite3
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from pathlib import Path

from sqlalchemy import delete

from bot.features.approvals import approvals
from bot.row_copy import replace_rows
from bot.sandbox.harness import Harness, StoryClock
from bot.sandbox.slack.records import SlackChannel, SlackUser
from bot.settings import Settings
from bot.store import tables
from bot.store.channels import Channel, Channels
from bot.store.database import SCHEMAS, open_store
from bot.store.markers import set_paused
from bot.store.mode import Mode
from memory import InvalidInputError, NotFoundError, StoreError
from memory.manager import INDEX_FOLDER
from memory.sql import Database
from memory.store import FILE_NAME, is_migrated, known_revisions
from memory.store.engines import create_engine

HOME = "home"  # stands for the Home tab where a channel's id is expected

# These are emptied in a copy: pending work, and all that ties a ticket to the real Slack.
_LIVE_TABLES = (
    tables.jobs,
    tables.answers,
    approvals,
    tables.cards,
    tables.posts,
    tables.threads,
    tables.channels,
    tables.switches,
    tables.spend,
)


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
    def __init__(self, harness: Harness, name: str, clock: StoryClock | None = None) -> None:
        self.harness = harness
        self.name = name
        self.clock = clock  # the harness's, if the user may move it
        self.engineer = harness.slack.add_user("Sam")
        self.staff = (self.engineer, harness.slack.add_user("Priya"))
        self.accounts: dict[str, SandboxAccount] = {}  # by channel id
        self.suggestions: list[Suggestion] = []
        self._linked: set[str] = set()
        self._linking = asyncio.Lock()
        self._playing = asyncio.Lock()
        harness.slack.dm(self.engineer)

    async def start(self, **changes: object) -> None:
        await self.harness.start(casekeep_staff=tuple(each.id for each in self.staff), **changes)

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
        if not self.accounts:  # one customer's DM is enough to try
            slack.dm(user)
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
                await set_paused(connection, False)
            for account in self.accounts.values():
                await self._link(account)
            return await suggestion.play()

    async def skip(self, span: timedelta) -> None:
        """Moves the clock on, and waits for the bot to do what has become due."""
        if self.clock is None:
            raise InvalidInputError("Only the sample company's clock can be moved.")
        await self.harness.settle()  # or a running job would lose its lease
        self.clock.skip(span / timedelta(days=1))
        await self.harness.settle()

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
        channels, original = self.harness.bot.parts[Channels], account.original
        if original and (linked := await channels.find(account.channel.id)):
            # With the real channel's readers, it recalls just what that channel would.
            await channels.change(linked, room=original.room, has_guests=original.has_guests)


async def copied_company(harness: Harness, original: Settings) -> Company:
    folder = harness.settings.casekeep_data_dir
    if not original.database_url:
        await asyncio.to_thread(_copy_files, original.casekeep_data_dir, folder)
    async with open_store(harness.settings) as memory:
        if original.database_url:
            await _copy_postgres(original.database_url, memory.database)
        channel_of = {each.account: each for each in await Channels(memory.database).all()}
        async with memory.database.write() as conn:
            for table in _LIVE_TABLES:
                await conn.execute(delete(table))
        customers = sorted(await memory.customers(), key=lambda each: -each.tickets)
    company = Company(harness, "Copy of your store")
    for each in customers:
        if not (customer := each.customer).is_person:
            company.add_account(customer.id, customer.name, original=channel_of.get(customer.id))
    if not company.accounts:
        raise _nothing_to_copy("Your store has no customer accounts")
    await company.start()
    return company


def _copy_files(source: Path, target: Path) -> None:
    path = source.resolve() / FILE_NAME
    if not path.is_file():
        raise _nothing_to_copy(f"There is no store in {source}")
    # The index goes first, so it is never newer than the rows. Search mends what is missing.
    with suppress(OSError):
        shutil.copytree(source / INDEX_FOLDER, target / INDEX_FOLDER)
    try:
        with (
            closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as reading,
            closing(sqlite3.connect(target / FILE_NAME)) as writing,
        ):
            reading.backup(writing)  # one snapshot, whatever a running bot writes meanwhile
    except sqlite3.Error as error:
        raise StoreError(f"{path} cannot be copied: {error}. Run `casekeep doctor`.") from error


async def _copy_postgres(url: str, target: Database) -> None:
    source = Database(await asyncio.to_thread(create_engine, None, url), None, url)
    try:
        async with source.read() as reading, target.write() as writing:
            await reading.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            for version_table, migrations in SCHEMAS.items():
                known = await asyncio.to_thread(known_revisions, migrations)
                if not await reading.run_sync(is_migrated, known, version_table):
                    raise StoreError(
                        "The database is empty or from an older Casekeep, and the sandbox never "
                        "changes it. Run `casekeep customers` to bring it up to date."
                    )
            await replace_rows(reading, writing)
    finally:
        await source.engine.dispose()


def _nothing_to_copy(cause: str) -> NotFoundError:
    return NotFoundError(
        f"{cause}. Bring your history with `casekeep import`, or leave out --my-store to try "
        "the sample company."
    )
