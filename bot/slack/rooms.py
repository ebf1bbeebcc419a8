"""Keeps our record of a channel in step with Slack: its privacy, and who can read it."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import structlog

from bot.jobs.job import Later
from bot.jobs.queue import Queue
from bot.slack.api import Slack, SlackError, is_shared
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
        self.listening_since = queue.clock()

    def doubt(self) -> None:
        """Events may have been missed, so each channel is asked about again when next used."""
        self.listening_since = self._queue.clock()

    async def describe(self, slack_id: str) -> Channel:
        """The channel, refreshed if stale."""
        return await self.current(await self._channels.ensure(slack_id, self._queue.clock()))

    async def current(
        self, channel: Channel, *, shared: bool = False, private: bool = False
    ) -> Channel:
        """Like `describe`, with what an event says. Its `shared` and `private` can only turn on."""
        if channel.slack_id.startswith("D"):
            return await self._as_direct(channel)
        is_news = (shared and not channel.shared) or (private and not channel.private)
        if self._is_fresh(channel.checked_at) and not (is_news or _is_new_link(channel)):
            return channel
        # Any organization may have joined a shared channel, so what we knew is not enough.
        must_know = channel.checked_at is None or (channel.shared and channel.linked)
        return await self._save(channel, await self._ask(channel, must_know), shared, private)

    async def refresh(self, slack_id: str, *, shared: bool = False) -> Channel:
        """The channel as Slack describes it now. This raises while Slack does not answer."""
        channel = await self._channels.ensure(slack_id, self._queue.clock())
        if slack_id.startswith("D"):
            return await self._as_direct(channel)
        return await self._save(channel, await self._ask(channel, must_know=True), shared)

    async def with_readers(self, channel: Channel, present: Person | None = None) -> Channel:
        """The channel, once we know who reads it. `present` has just acted there.

        Their event may have overtaken the one that tells of their arrival.
        """
        if channel.shared and not channel.direct:
            theirs = present.organizations if present and present.is_outsider else frozenset()
            if theirs and theirs.isdisjoint([*(channel.organizations or ()), *self._slack.ids]):
                return await self.refresh(channel.slack_id)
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

    def _is_fresh(self, at: datetime | None) -> bool:
        oldest = max(self.listening_since, self._queue.clock() - FRESH_FOR)
        return at is not None and at >= oldest

    async def _list_members(self, channel: Channel) -> Channel:
        outsiders = self._people.outsiders(await self._slack.members(channel.slack_id))
        has_guests = await anext(outsiders, None) is not None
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

    async def _as_direct(self, channel: Channel) -> Channel:
        if channel.direct:
            return channel
        return await self._channels.change(channel, direct=True, checked_at=self._queue.clock())

    async def _save(
        self, channel: Channel, found: dict[str, Any], shared: bool, private: bool = False
    ) -> Channel:
        found["shared"] |= shared
        found["private"] |= private
        if found["shared"] and not channel.shared:
            found["account"] = channel.account or channel.slack_id
            if channel.checked_at:
                found |= {"room": new_key(), "shared_at": self._queue.clock()}
        return await self._change(channel, **found)

    async def _ask(self, channel: Channel, must_know: bool) -> dict[str, Any]:
        try:
            response = await self._slack.client.conversations_info(channel=channel.slack_id)
        except (SlackError, Later) as error:
            if must_know and not (isinstance(error, SlackError) and error.permanent):
                raise
            log.warning("channel_not_described", channel=channel.slack_id)
            return {"shared": channel.shared, "private": channel.private or not channel.checked_at}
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
        if _is_new_link(replace(channel, shared=is_shared(info), organizations=others)):
            # Staff linked it to one customer. Among several organizations, we cannot say which.
            found["confirmed_organizations"] = others if len(others) == 1 else []
        return found


def _is_new_link(channel: Channel) -> bool:
    """Whether its link can learn its organizations now. It cannot while an invitation is open."""
    awaits_invitee = channel.shared and not channel.organizations
    return channel.linked and channel.confirmed_organizations is None and not awaits_invitee
