"""The sandbox's Slack, made as strict and as unreliable as the real one.

    async with FakeSlack.start(clock=clock) as slack:
        ...  # Drive it as `bot.sandbox.slack.server` shows. For HTTP, give the bot
        # slack.signing_secret and call slack.link.use_http(its_url).
        assert not slack.rejected

Trouble comes from `slack.faults` (Web API calls), `slack.events` (hold, drop, resume),
`slack.link` (refresh, disconnect) and `slack.access` (scopes, rate tiers and retention).
"""

import mimetypes
import socket
from contextlib import asynccontextmanager
from urllib.parse import quote

import aiohttp
from pydantic import SecretStr

from bot.sandbox.harness import Harness
from bot.sandbox.slack import shapes
from bot.sandbox.slack.activity import RefusedError
from bot.sandbox.slack.events import COMMAND, EventDelivery, Timeline
from bot.sandbox.slack.records import TEAM_ID, SlackChannel, SlackMessage, SlackUser, UserKind
from bot.sandbox.slack.screen import Json
from bot.sandbox.slack.server import LoopbackSlack, url_of
from bot.slack.manifest import EVENTS, SCOPES
from bot.slack.pacing import TIERS
from memory import utc_now
from tests.support.slack_api import (
    EVERY_SCOPE,
    SLACK_TIERS,
    Call,
    Faults,
    FaultyRoutes,
    Installation,
    SlackFile,
    file_json,
)
from tests.support.slack_delivery import MeasuredLink, UnreliableEvents
from tests.support.slack_limits import checked_content, checked_view

SLACK = SlackUser("USLACK", "Slack", UserKind.MEMBER, TEAM_ID)


class FakeSlack(LoopbackSlack):
    def __init__(self, url, clock, session, scopes, subscriptions, ack_timeout, retry_delays):
        super().__init__(url, clock)
        self.link = MeasuredLink(self.changes, session, ack_timeout)
        self.events = UnreliableEvents(self, self.link, retry_delays, subscriptions)
        self.timeline = Timeline(self, self.events)
        self.signing_secret = self.link.signing_secret
        self.access = Installation(scopes)
        self.faults = Faults()
        self.groups, self.files, self.calls = {}, {}, []
        self.deleted_files = set()
        self.grid_team_ids = {}  # by user id: the `team_id` to show instead of ours, or None

    @classmethod
    @asynccontextmanager
    async def start(
        cls,
        *,
        clock=utc_now,
        scopes=EVERY_SCOPE,
        subscriptions=None,
        ack_timeout=3,
        retry_delays=(0, 0.5, 2.5),
    ):
        """`scopes` and `subscriptions` are a manifest's. By default the bot has all of them."""
        with (
            socket.create_server(("127.0.0.1", 0)) as listener,
            socket.create_server(("127.0.0.1", 0)) as viewer,
        ):
            async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
                slack = cls(
                    url_of(listener),
                    clock,
                    session,
                    scopes,
                    subscriptions,
                    ack_timeout,
                    retry_delays,
                )
                async with slack._serving(FaultyRoutes(slack, url_of(viewer)), listener, viewer):
                    yield slack

    def called(self, method):
        return [call for call in self.calls if call.method == method]

    @property
    def rejected(self):
        """The calls that Slack refused on their merits. Injected faults are not among them."""
        return [call for call in self.calls if call.error]

    def add_group(self, *members: SlackUser) -> str:
        """Returns the user group's id."""
        group_id = self.new_id("S")
        self.groups[group_id] = list(members)
        return group_id

    def add_file(
        self,
        name: str,
        content: bytes | str,
        *,
        media_type: str | None = None,
        downloadable: bool = True,
    ) -> SlackFile:
        """A file to post. One that is not `downloadable` gives the login page even to a token."""
        file_id = self.new_id("F")
        fallback = "text/plain" if isinstance(content, str) else "application/octet-stream"
        self.files[file_id] = SlackFile(
            file_id,
            name,
            media_type or mimetypes.guess_type(name)[0] or fallback,
            f"{self.url}/files-pri/{TEAM_ID}-{file_id}/{quote(name, safe='')}",
            content.encode() if isinstance(content, str) else content,
            downloadable,
        )
        return self.files[file_id]

    async def delete_file(self, file: SlackFile, *, changes_message: bool = True) -> None:
        """Each message that shared it keeps a tombstone. Slack may or may not say that it does."""
        del self.files[file.id]
        self.deleted_files.add(file.id)
        tombstone = {"id": file.id, "mode": "tombstone"}
        for message in [m for channel in self.channels.values() for m in channel.by_ts.values()]:
            files = [tombstone if each["id"] == file.id else each for each in message.files]
            if files == message.files:
                continue
            if changes_message:
                await self.timeline.change(message, files=files).tried()
            message.files = files
            await self._announce(message.channel, {"type": "file_deleted", "file_id": file.id})

    async def notify(self, channel: SlackChannel, text: str) -> SlackMessage:
        """A notice from Slack itself, whose user `users.info` does not know."""
        notice = SlackMessage(channel, SLACK, self.new_ts(), text)
        await self.timeline.announcements[self.timeline.add(notice)].tried()
        return notice

    def messages(self, channel: SlackChannel) -> list[SlackMessage]:
        """What the channel itself shows, oldest first: no replies, unless they were broadcast."""
        return list(channel.timeline)

    @property
    def pings(self) -> set[str]:
        """Everyone whom any of the bot's posts would have notified."""
        return {target for post in self.posts for target in post.pings}

    async def post(
        self,
        user,
        where,
        text="",
        *,
        broadcast=False,
        files=(),
        attachments=(),
        blocks=(),
        also_as_mention=False,
    ):
        message = self._typed(user, where, text)
        message.files, message.attachments = [file_json(file) for file in files], list(attachments)
        if files:
            message.subtype = "file_share"
        if blocks:
            message.blocks = [{"block_id": self.new_id("b")} | block for block in blocks]
        self.timeline.add(message, broadcast=broadcast)
        if also_as_mention:
            await self.events.emit(_mention_event(message), message.channel).tried()
        await self.timeline.announcements[message].tried()
        return message

    async def choose(self, user, surface, control, value):
        """The control may be given by its label, block id or action id."""
        if isinstance(control, str):
            control = surface.control(control)
        return await super().choose(user, surface, control, value)

    async def submit(self, modal, values=""):
        """A string fills the first input."""
        if isinstance(values, str):
            values = dict(zip(modal.fields, [values] if values else [], strict=False))
        return await super().submit(modal, values)

    async def unfurl(
        self, message: SlackMessage, url: str, title: str = "", text: str = ""
    ) -> None:
        """Adds a link preview, which reaches the bot as a change although nobody edited."""
        preview = {"from_url": url, "title_link": url, "title": title or url, "text": text}
        attachments = [*message.attachments, preview]
        await self.timeline.change(message, attachments=attachments).tried()

    async def redeliver(self, what: SlackMessage | EventDelivery) -> None:
        """Sends a message's first event, or any of `events.deliveries`, again as a retry."""
        delivery = self.timeline.announcements[what] if isinstance(what, SlackMessage) else what
        await self.events.send(delivery).tried()

    def leave(self, user: SlackUser, channel: SlackChannel) -> None:
        channel.members.pop(user.id, None)

    async def remove(self, user: SlackUser, channel: SlackChannel) -> None:
        """Takes a member out, and tells the bot."""
        self.leave(user, channel)
        event = {"type": "member_left_channel", "user": user.id, "channel": channel.id}
        await self._announce(channel, event)

    async def invite(self, user: SlackUser, channel: SlackChannel) -> SlackMessage:
        """Adds a member, and returns the notice that says so."""
        self.join(user, channel)
        event = {"type": "member_joined_channel", "user": user.id, "team": user.team_id}
        await self._announce(
            channel, event | {"channel": channel.id, "channel_type": channel.id[0]}
        )
        return await self._notice(user, channel, "channel_join", "has joined the channel")

    async def share(self, channel: SlackChannel) -> None:
        """Makes it a Slack Connect channel. A private one gets a new id first."""
        if channel.id.startswith("G"):
            await self.change_id(channel)
        channel.connect = True
        event = {"type": "channel_shared", "connected_team_id": self.new_id("T")}
        await self._announce(channel, event | {"channel": channel.id})

    async def change_id(self, channel: SlackChannel) -> None:
        """The old id stops working."""
        old, channel.id = channel.id, self.new_id("C")
        self.channels[channel.id] = self.channels.pop(old)
        event = {"type": "channel_id_changed", "old_channel_id": old, "new_channel_id": channel.id}
        await self._announce(channel, event)

    async def archive(self, channel: SlackChannel) -> None:
        channel.archived = True
        kind = "group_archive" if channel.private else "channel_archive"
        await self._announce(channel, {"type": kind, "channel": channel.id})

    async def _notice(
        self, user: SlackUser, channel: SlackChannel, subtype: str, text: str
    ) -> SlackMessage:
        notice = SlackMessage(
            channel, user, self.new_ts(), f"{user.mention} {text}", subtype=subtype
        )
        await self.timeline.announcements[self.timeline.add(notice)].tried()
        return notice

    def content_of(self, arguments):
        return checked_content(arguments)

    def view_of(self, view, kind):
        return checked_view(view, kind)

    async def _send(self, kind, payload, interaction):
        """What comes back with an ack has the same limits, but Slack cannot refuse it aloud."""
        response = await super()._send(kind, payload, interaction)
        try:
            if response.get("response_action") == "update":
                checked_view(response["view"], "modal")
            elif kind == COMMAND and response and not response.get("delete_original"):
                checked_content(response)
        except RefusedError as refusal:
            self.calls.append(Call("ack", response, refusal.error, refusal.detail))
            if kind == COMMAND:
                return {}
            return response | {"view": self.views[payload["view"]["id"]].view}
        return response


class FakeHarness(Harness):
    """The bot on a `FakeSlack` that grants just what the manifest asks for."""

    def __init__(self, slack, folder, settings):
        secret = {"slack_signing_secret": SecretStr(slack.signing_secret)}
        super().__init__(slack, folder, secret | settings)

    @staticmethod
    def _start_slack(clock):
        return FakeSlack.start(clock=clock, scopes=SCOPES, subscriptions=EVENTS, ack_timeout=30)

    def enforce_tiers(self):
        """Slack refuses what is past its tiers, and from its next start the bot paces itself."""
        self.slack.access.tiers, self.tiers = SLACK_TIERS, TIERS

    async def start(self, *, http=False, **changes):
        if http:
            await self._restart(changes, http="127.0.0.1:0")
            self.slack.link.use_http(self.bot.transport.url)
        else:
            await super().start(**changes)


def _mention_event(message: SlackMessage) -> Json:
    """Here `team` is ours, whoever wrote the message."""
    user = message.user
    event = shapes.message_event(message) | {"type": "app_mention", "team": TEAM_ID}
    del event["channel_type"]
    if message.channel.connect:
        theirs = user.enterprise_id if user.kind is UserKind.EXTERNAL_GRID else user.team_id
        event |= {"user_team": theirs, "source_team": theirs}
    return event
