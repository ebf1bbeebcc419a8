"""Posts to staff: in their channel or, without one, by DM."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation.job_types import Notify
from bot.jobs.job import JobError
from bot.jobs.queue import Lease
from bot.slack.blocks import Content
from bot.slack.outbox import Outbox, Outgoing
from bot.slack.people import People
from bot.slack.rooms import ChannelInfo
from bot.slack.views import erasure
from bot.store import cards, channels, threads
from bot.store.cards import Card, CardKind
from bot.store.threads import PostKind
from memory.sql import Database

MOST_DMS = 5


@dataclass(frozen=True, slots=True)
class StaffNotifier:
    channel_id: str | None  # the staff channel, as configured
    outbox: Outbox
    people: People
    channel_info: ChannelInfo
    database: Database

    async def notify(self, job: Notify, lease: Lease) -> None:
        content = erasure.request(job.text, job.erasure) if job.erasure else Content.of(job.text)
        if job.user:
            await self.outbox.send(lease, [Outgoing(job.user, None, content)])
        else:
            await self.send(lease, content, by_dm=job.by_dm)

    async def send(
        self,
        lease: Lease,
        content: Content,
        *,
        under: str | None = None,
        by_dm: bool = False,
        to: Sequence[str] = (),
    ) -> str | None:
        """Returns the `ts` of the post in the staff channel, if that is where it went.

        Otherwise it goes by DM to those in `to`, or to whoever is on call.
        """
        if not by_dm and (channel := await self._checked_channel()):
            return (await self.outbox.send(lease, [Outgoing(channel, under, content)]))[0]
        users = (await self.people.expand(to or await self.people.on_call()))[:MOST_DMS]
        if not users:
            raise JobError("no_staff_to_tell", permanent=True)
        await self.outbox.send(lease, [Outgoing(user, None, content) for user in users])
        return None

    async def posted_before(self, lease: Lease) -> str | None:
        return next(iter(await self.outbox.posted_before(lease)), None)

    async def replace(self, ts: str, content: Content) -> None:
        if channel := await self._checked_channel():
            await self.outbox.replace(channel, ts, content)

    async def finish_with_card(
        self, lease: Lease, card: Card, content: Content, to: Sequence[str] = ()
    ) -> None:
        """Post a card, and end the job."""
        card_ts = await self.send(lease, content, to=to)
        async with lease.finishing() as conn:
            await self.record_card(conn, replace(card, digest=content.digest), card_ts)

    async def record_card(
        self, conn: AsyncConnection, card: Card, ts: str | None, kind: PostKind = PostKind.CARD
    ) -> None:
        """From now on it is kept current, and replies under it are private notes on its ticket."""
        if ts is None:
            return
        await cards.save(conn, replace(card, ts=ts))
        if card.ticket_key and (key := await channels.key_of(conn, self.channel_id or "")):
            await threads.add_post(conn, card.ticket_key, key, ts, kind)

    async def newest_hand_off_card(self, ticket_key: str) -> str | None:
        """Its `ts`. Release 0.1.0 stored no kind for a card, so the first stands in for it."""
        async with self.database.read() as conn:
            posted = await cards.of_ticket(conn, ticket_key)
        hand_offs = [each for each in posted if each.kind == CardKind.HAND_OFF] or posted[:1]
        return hand_offs[-1].ts if hand_offs else None

    async def _checked_channel(self) -> str | None:
        """Its id as of now. Every customer's details go there, so it must not be a shared one."""
        if self.channel_id is None:
            return None
        channel = await self.channel_info.describe(self.channel_id)
        if channel.shared or channel.linked:
            raise JobError("staff_channel_is_shared_or_linked", permanent=True)
        return channel.slack_id
