"""Slack channels as we know them: what may be said there, and the accounts they are linked to."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Row, or_, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.store.mode import Mode
from bot.store.tables import channels
from memory import CUSTOMER_VIEW, Audience, Circle, View
from memory.sql import Database, customers, new_key


@dataclass(frozen=True, slots=True)
class Channel:
    key: str
    slack_id: str
    room: str  # renewed when the channel becomes shared, which hides what was said before
    since: datetime  # nothing said before this is answered or caught up on
    account: str | None = None  # the customer's id; None means the person who asks
    link_mode: Mode | None = None  # None while unlinked
    name: str = ""
    direct: bool = False
    private: bool = False
    shared: bool = False
    has_guests: bool = False
    checked_at: datetime | None = None  # None until Slack has described it
    shared_at: datetime | None = None
    caught_up_at: datetime | None = None  # catching up looks for posts from this time on
    engineer_posted_at: datetime | None = None  # at the top level, outside any ticket
    listed_at: datetime | None = None  # when Slack listed its members; None while they are unknown
    widened_at: datetime | None = None  # when we last learned of outsiders who can read it
    organizations: Sequence[str] | None = None  # the ids of the others that share it
    confirmed_organizations: Sequence[str] | None = None  # its link's; None until first seen
    last_account: str | None = None  # the one that it was unlinked from

    @property
    def linked(self) -> bool:
        return self.link_mode is not None

    @property
    def mode(self) -> Mode:
        return self.link_mode or (Mode.AUTO if self.direct else Mode.MENTION)

    @property
    def answers_unasked(self) -> bool:
        """Whether the bot answers or drafts with no mention, so staff may not be reading along."""
        return self.link_mode in (Mode.AUTO, Mode.DRAFT)

    @property
    def is_fit_for_staff(self) -> bool:
        """Every customer's details go to staff, so no customer may be there."""
        return not (self.shared or self.linked or self.has_guests)

    @property
    def strangers(self) -> list[str]:
        """The organizations in a linked channel that staff have not confirmed as its customer's."""
        if not self.linked or self.confirmed_organizations is None:
            return []
        return sorted({*(self.organizations or ())} - {*self.confirmed_organizations})

    @property
    def audience(self) -> Audience:
        if self.strangers:  # what is said meanwhile is kept apart from the customer's history
            return Audience(Circle.ROOM, f"{self.room}-unconfirmed")
        if self.direct or self.private:
            return Audience(Circle.ROOM, self.room)
        return Audience(Circle.CUSTOMER if self.shared else Circle.MEMBERS, self.room)

    @property
    def view(self) -> View:
        """What everyone who reads this channel could already have seen."""
        if self.strangers:
            return View(frozenset(), self.audience.room)
        if self.shared or self.has_guests or not (self.direct or self.listed_at):
            return View(frozenset({Circle.CUSTOMER}), self.room)
        return View(frozenset({Circle.CUSTOMER, Circle.MEMBERS}), self.room)


CHANNEL_COLUMNS = [channels.c[field.name] for field in fields(Channel)]


def named(slack_id: str | ColumnElement[Any]) -> ColumnElement[bool]:
    """Match a channel by its id or its former one, which events under way still carry."""
    return or_(channels.c.slack_id == slack_id, channels.c.former_id == slack_id)


async def key_of(conn: AsyncConnection, slack_id: str) -> str | None:
    key: str | None = await conn.scalar(select(channels.c.key).where(named(slack_id)))
    return key


async def change_channel(conn: AsyncConnection, channel: Channel, **values: Any) -> Channel:
    """Sets only the named columns, since the command line may be changing others."""
    this = update(channels).where(channels.c.key == channel.key).values(values)
    return channel_of((await conn.execute(this.returning(*CHANNEL_COLUMNS))).one())


class Channels:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def find(self, slack_id: str) -> Channel | None:
        return next(iter(await self._where(named(slack_id))), None)

    async def get(self, key: str) -> Channel:
        (channel,) = await self._where(channels.c.key == key)
        return channel

    async def all(self) -> list[Channel]:
        return await self._where()

    async def linked(self) -> list[Channel]:
        return await self._where(channels.c.link_mode.is_not(None))

    async def earlier_accounts(self, account: str) -> list[str]:
        """The customers that hold what this account's channels said before they were linked."""
        own_id = (customers.c.id == channels.c.slack_id) | (customers.c.id == channels.c.former_id)
        query = select(customers.c.id).join_from(channels, customers, own_id)
        async with self._database.read() as conn:
            is_its = (channels.c.account == account) | (channels.c.last_account == account)
            found = await conn.scalars(query.where(is_its))
        return [each for each in found if each != account]

    async def account_view(self, customer_id: str) -> View:
        """What the customer's channel would see; with several, what all of them would."""
        found = await self._where(channels.c.account == customer_id)
        return found[0].view if len(found) == 1 else CUSTOMER_VIEW

    async def ensure(self, slack_id: str, now: datetime) -> Channel:
        if channel := await self.find(slack_id):
            return channel
        fresh = Channel(key=new_key(), slack_id=slack_id, room=new_key(), since=now)
        async with self._database.write() as conn:
            await conn.execute(self._database.insert_new(channels), asdict(fresh))
        return await self.find(slack_id) or fresh

    async def mark_new(self, slack_ids: Collection[str], now: datetime) -> None:
        """Stores the rooms that are new, and gives each that was never read a time to read from.

        Its first post may have come at any time since the other rooms were last read.
        """
        known = {each.slack_id: each for each in await self.all()}
        marks = (max(e.caught_up_at, e.since) for e in known.values() if e.caught_up_at)
        mark = min(marks, default=now)
        for slack_id in {*slack_ids} - known.keys():
            await self.ensure(slack_id, mark)
        unread = update(channels).where(channels.c.caught_up_at.is_(None))
        unlinked = unread.where(channels.c.link_mode.is_(None))  # a link's own time stands
        async with self._database.write() as conn:
            await conn.execute(unlinked.where(channels.c.since > mark).values(since=mark))
            await conn.execute(unread.values(caught_up_at=channels.c.since))

    async def change(self, channel: Channel, **values: Any) -> Channel:
        async with self._database.write() as conn:
            return await change_channel(conn, channel, **values)

    async def link(self, slack_id: str, account: str, mode: Mode, now: datetime) -> Channel:
        channel = await self.ensure(slack_id, now)
        since = channel.since if channel.linked else now
        values = {"account": account, "link_mode": mode, "since": since, "last_account": None}
        if not (channel.linked and channel.account == account):
            # The link learns its organizations when the channel is next described.
            values |= {"confirmed_organizations": None}
        return await self.change(channel, **values)

    async def unlink(self, channel: Channel) -> Channel:
        account = channel.slack_id if channel.shared else None
        last = channel.account if channel.linked else channel.last_account
        return await self.change(channel, account=account, link_mode=None, last_account=last)

    async def rename(self, old_id: str, new_id: str) -> None:
        async with self._database.write() as conn:
            if key := await conn.scalar(select(channels.c.key).filter_by(slack_id=old_id)):
                # A message under the new id may have come first, so its row gives up the id.
                early = update(channels).filter_by(slack_id=new_id)
                await conn.execute(early.values(slack_id=channels.c.key))
                renamed = update(channels).filter_by(key=key)
                await conn.execute(renamed.values(slack_id=new_id, former_id=old_id))

    async def _where(self, *conditions: ColumnElement[bool]) -> list[Channel]:
        query = select(*CHANNEL_COLUMNS).where(*conditions).order_by(channels.c.slack_id)
        async with self._database.read() as conn:
            return [channel_of(row) for row in await conn.execute(query)]


def channel_of(row: Row[Any]) -> Channel:
    mapping = row._mapping
    values = {column.name: mapping[column] for column in CHANNEL_COLUMNS}
    values["link_mode"] = row.link_mode and Mode(row.link_mode)
    return Channel(**values)
