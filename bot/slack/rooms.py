"""Keeps our record of a channel in step with Slack: its privacy, and who can read it."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import structlog

from bot.jobs.job import Later
from bot.jobs.queue import Queue
from bot.slack.api import Slack, SlackError, is_shared, pages, slack_errors
from bot.slack.events import ReadersChanged
from bot.slack.people import People, Person
from bot.store.channels import Channel, Channels, change_channel
from memory.sql import new_key

FRESH_FOR = timedelta(minutes=10)

log = structlog.get_logger()


class Rooms:
    def __init__(self, slack: Slack, channels: Channels, people: People, queue: Queue) -> None:
        self._slack = slack
        self._channels = channels
        self._people = people
        self._queue = queue
        self._listening_since = queue.clock()

    def doubt(self) -> None:
        """Events may have been missed, so each channel is asked about again when next used."""
        self._listening_since = self._queue.clock()

    async def describe(
        self,
        slack_id: str,
        *,
        shared: bool = False,
        private: bool = False,
        fresh: bool = False,
        stored: Channel | None = None,
    ) -> Channel:
        """The channel, refreshed if stale. An event's `shared` and `private` can only turn on."""
        now = self._queue.clock()
        channel = stored or await self._channels.ensure(slack_id, now)
        if slack_id.startswith("D"):
            if channel.direct:
                return channel
            return await self._channels.change(channel, direct=True, checked_at=now)
        is_news = fresh or (shared and not channel.shared) or (private and not channel.private)
        awaits_invitee = channel.shared and not channel.organizations
        is_unconfirmed = channel.linked and channel.confirmed_organizations is None
        is_new_link = is_unconfirmed and not awaits_invitee
        if self._is_fresh(channel.checked_at) and not (is_news or is_new_link):
            return channel
        try:
            found = await self._ask(channel)
        except (SlackError, Later) as error:
            # Any organization may have joined a shared channel, so what we knew is not enough.
            must_know = fresh or channel.checked_at is None or (channel.shared and channel.linked)
            if must_know and not _is_permanent(error):
                raise
            log.warning("channel_not_described", channel=slack_id)
            found = {"shared": channel.shared, "private": channel.private or not channel.checked_at}
        found["shared"] |= shared
        found["private"] |= private
        if found["shared"] and not channel.shared:
            found["account"] = channel.account or channel.slack_id
            if channel.checked_at:
                found |= {"room": new_key(), "shared_at": now}
        return await self._change(channel, **found)

    async def with_readers(self, channel: Channel, present: Person | None = None) -> Channel:
        """The channel, once we know who reads it. `present` has just acted there.

        Their event may have overtaken the one that tells of their arrival.
        """
        if channel.shared and not channel.direct:
            theirs = present.organizations if present and present.is_outsider else frozenset()
            if theirs and theirs.isdisjoint([*(channel.organizations or ()), *self._slack.ids]):
                return await self.describe(channel.slack_id, fresh=True, stored=channel)
            return channel
        if present and present.is_outsider and not channel.has_guests:
            return await self._change(channel, has_guests=True, listed_at=self._queue.clock())
        if channel.direct or self._is_fresh(channel.listed_at):
            return channel
        try:
            return await self._list_members(channel)
        except (SlackError, Later):
            log.warning("members_not_listed", channel=channel.slack_id)
            return await self._change(channel, listed_at=None)

    async def for_staff(self, slack_id: str) -> Channel:
        """A channel that cards go to. This raises for as long as its readers are unknown."""
        channel = await self.describe(slack_id)
        if channel.direct or channel.shared or self._is_fresh(channel.listed_at):
            return channel
        return await self._list_members(channel)

    async def note_departure(self, channel: Channel) -> None:
        if channel.has_guests and not channel.shared:
            await self.with_readers(await self._channels.change(channel, listed_at=None))

    async def note_engineers_post(self, channel: Channel, at: datetime) -> None:
        await self._channels.change(channel, engineer_posted_at=at)

    def _is_fresh(self, at: datetime | None) -> bool:
        oldest = max(self._listening_since, self._queue.clock() - FRESH_FOR)
        return at is not None and at >= oldest

    async def _list_members(self, channel: Channel) -> Channel:
        method = self._slack.client.conversations_members
        members = [each async for each in pages(method, "members", channel=channel.slack_id)]
        has_guests = await self._people.any_outsider(members)
        return await self._change(channel, has_guests=has_guests, listed_at=self._queue.clock())

    async def _change(self, before: Channel, **values: Any) -> Channel:
        """Saves the values, and tells the features if the channel's outsiders have changed."""
        after = replace(before, **values)
        was_known = before.listed_at is not None
        is_wider = (
            after.shared > before.shared
            or after.has_guests > before.has_guests
            or not {*after.strangers} <= {*before.strangers}
            or (was_known and after.listed_at is None)
        )
        if is_wider:
            values["widened_at"] = self._queue.clock()
        has_changed = after.has_guests < before.has_guests or after.strangers != before.strangers
        async with self._queue.database.write() as conn:
            if (is_wider or has_changed) and not before.direct:
                job = ReadersChanged(channel=before.slack_id, was_known=was_known)
                await self._queue.put(conn, job)
            return await change_channel(conn, before, **values)

    async def _ask(self, channel: Channel) -> dict[str, Any]:
        with slack_errors():
            response = await self._slack.client.conversations_info(channel=channel.slack_id)
        info = response["channel"]
        ours = {*self._slack.ids, *(info.get("internal_team_ids") or ())}
        others = sorted({*(info.get("connected_team_ids") or ())} - ours)
        found = {
            "name": info.get("name") or "",
            "private": bool(info.get("is_private") or info.get("is_mpim")),
            "shared": is_shared(info),
            "organizations": others,
            "checked_at": self._queue.clock(),
        }
        awaits_invitee = is_shared(info) and not others
        if channel.linked and channel.confirmed_organizations is None and not awaits_invitee:
            # Staff linked it to one customer. Among several organizations, we cannot say which.
            found["confirmed_organizations"] = others if len(others) == 1 else []
        return found


def _is_permanent(error: SlackError | Later) -> bool:
    return isinstance(error, SlackError) and error.permanent
