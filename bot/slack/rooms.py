"""Keeps our record of a channel in step with Slack: its privacy, and whether it is shared."""

from datetime import datetime, timedelta
from typing import Any

import structlog

from bot.jobs.job import Later
from bot.slack.api import Slack, SlackError, is_shared, slack_errors
from bot.slack.people import Person
from bot.store.channels import Channel, Channels
from memory import Clock
from memory.sql import new_key

FRESH_FOR = timedelta(minutes=10)

log = structlog.get_logger()


class Rooms:
    def __init__(self, slack: Slack, channels: Channels, clock: Clock) -> None:
        self._slack = slack
        self._channels = channels
        self._clock = clock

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
        now = self._clock()
        channel = stored or await self._channels.ensure(slack_id, now)
        if slack_id.startswith("D"):
            if channel.direct:
                return channel
            return await self._channels.change(channel, direct=True, checked_at=now)
        is_news = fresh or (shared and not channel.shared) or (private and not channel.private)
        if channel.checked_at and now - channel.checked_at < FRESH_FOR and not is_news:
            return channel
        try:
            found = await self._ask(channel)
        except (SlackError, Later) as error:
            cannot_wait = isinstance(error, SlackError) and error.permanent
            if not cannot_wait and (fresh or channel.checked_at is None):
                raise
            log.warning("channel_not_described", channel=slack_id)
            found = {"shared": channel.shared, "private": channel.private or not channel.checked_at}
        found["shared"] |= shared
        found["private"] |= private
        if found["shared"] and not channel.shared:
            found["account"] = channel.account or channel.slack_id
            if channel.checked_at:
                found |= {"room": new_key(), "shared_at": now}
        return await self._channels.change(channel, **found)

    async def note_visitor(self, channel: Channel, person: Person) -> Channel:
        """Mark the channel as having guests if this person is one. Listing members costs more."""
        if person.member or person.staff or person.bot or channel.shared or channel.has_guests:
            return channel
        return await self._channels.change(channel, has_guests=True)

    async def note_engineers_post(self, channel: Channel, at: datetime) -> None:
        await self._channels.change(channel, engineer_posted_at=at)

    async def _ask(self, channel: Channel) -> dict[str, Any]:
        with slack_errors():
            info = (await self._slack.client.conversations_info(channel=channel.slack_id))[
                "channel"
            ]
        return {
            "name": info.get("name") or "",
            "private": bool(info.get("is_private") or info.get("is_mpim")),
            "shared": is_shared(info),
            "checked_at": self._clock(),
        }
