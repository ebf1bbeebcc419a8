"""Tells staff when outsiders can read a channel, and has them confirm a new organization."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import select

from bot.jobs.job import Routine
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.cards import Card, Cards
from bot.runtime.requests import Caller
from bot.runtime.staff import Notify, Staff
from bot.slack.api import SlackError
from bot.slack.blocks import Content, actions, button, excerpt, fingerprint
from bot.slack.events import ReadersChanged
from bot.slack.rooms import Rooms
from bot.store.channels import Channel, Channels, change_channel
from bot.store.markers import first_time
from bot.store.tables import cards
from memory import InvalidInputError
from memory.text import counted

CARD = "strangers"  # its subject is the channel's key


class CheckStaffChannel(Routine):
    kind = "CheckStaffChannel"
    every = timedelta(minutes=1)
    runs_at_start = True


@dataclass(frozen=True, slots=True)
class Readers:
    queue: Queue
    cards: Cards
    channels: Channels
    rooms: Rooms
    staff: Staff

    @feature.job(CheckStaffChannel)
    async def check_staff_channel(self, job: CheckStaffChannel, lease: Lease) -> None:
        """Its cards stay on show, so an arrival that no event told of must not wait for a post."""
        async with self.queue.database.read() as conn:
            has_cards = await conn.scalar(select(cards.c.key).limit(1))
        if has_cards and self.staff.channel_id:
            with suppress(SlackError):  # the next run asks again
                await self.rooms.for_staff(self.staff.channel_id)

    @feature.job(ReadersChanged)
    async def tell_staff(self, job: ReadersChanged, lease: Lease) -> None:
        if (channel := await self.channels.find(job.channel)) is None:
            return
        staffs = await self.channels.find(self.staff.channel_id or "")  # its id may have changed
        is_staff_channel = staffs is not None and staffs.key == channel.key
        async with lease.finishing() as conn:
            if is_staff_channel:
                await self.cards.redraw_all(conn)
            await self.cards.redraw(conn, CARD, channel.key)
            news = _news(channel, is_staff_channel, job.was_known)
            if not (news or channel.strangers):
                return
            name = f"readers:{channel.key}:{channel.account}:{channel.strangers}:{news}"
            if not await first_time(conn, name, self.queue.clock()):
                return
            if channel.strangers:
                await self.cards.add(conn, Card(CARD, channel.key))
            else:
                await self.queue.put(conn, Notify(text=news, by_dm=is_staff_channel))

    @feature.card(CARD)
    async def card(self, card: Card) -> Content | None:
        channel = await self.channels.get(card.subject)
        where = f"<#{channel.slack_id}>"
        if not channel.strangers:
            settled = Content.of(f"No organization in {where} waits to be confirmed.")
            return settled if card.places else None
        name, strangers = excerpt(channel.account or "", 100), channel.strangers
        text = (
            f"{where} is linked to *{name}*, and can be read by "
            f"{counted(len(strangers), 'organization')} that you have not confirmed. "
            "Until you do, I use none of that customer's memory there. See who is in the channel. "
            f"If they may all recall and erase the history of *{name}*, confirm it. "
            "If not, remove them or unlink the channel."
        )
        value = f"{channel.key} {_digest(channel)}"
        return Content.of(text, actions(button("Confirm", "confirm_organizations", value)))

    @feature.button("confirm_organizations", staff=True)
    async def confirm(self, caller: Caller, value: str) -> None:
        key, _, digest = value.partition(" ")
        slack_id = (await self.channels.get(key)).slack_id
        channel = await self.rooms.refresh(slack_id)
        if _digest(channel) != digest:
            raise InvalidInputError("That channel has changed since. Read its card again.")
        async with caller.lease.finishing() as conn:
            await change_channel(conn, channel, confirmed_organizations=channel.organizations)
            await self.cards.redraw(conn, CARD, key)


def _news(channel: Channel, is_staff_channel: bool, was_known: bool) -> str:
    """Empty if nothing has changed for staff, as when a channel has had guests from the start."""
    where = f"<#{channel.slack_id}>"
    if is_staff_channel and not channel.is_fit_for_staff:
        return f"Outsiders can read {where}, so I hide my cards there until they have left."
    if channel.shared or not was_known:
        return ""
    if channel.has_guests:
        return f"A guest has joined {where}, so my answers there draw on no other internal channel."
    if channel.listed_at is None:
        return f"Slack does not say who is in {where}, so for now I assume that it has guests."
    return ""


def _digest(channel: Channel) -> str:
    """Stands for what a card showed, so that a stale one confirms nothing else."""
    return fingerprint([channel.account, *channel.strangers])
