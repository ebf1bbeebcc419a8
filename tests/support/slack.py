"""The sandbox's Slack, made as strict and as unreliable as the real one.

    async with FakeSlack.start(clock=clock) as slack:
        ...  # Drive it as `bot.sandbox.slack.server` shows. For HTTP, give the bot
        # slack.signing_secret and call slack.link.use_http(its_url).
        assert not slack.rejected

Trouble comes from `slack.faults` (Web API calls), `slack.events` (hold, drop, resume),
`slack.link` (refresh, disconnect) and `slack.access` (scopes, rate tiers and retention).
"""

import mimetypes
import re
import socket
from contextlib import AsyncExitStack, asynccontextmanager
from urllib.parse import quote

import aiohttp
from aiohttp import web
from pydantic import SecretStr

from bot.sandbox.harness import Harness
from bot.sandbox.slack import shapes
from bot.sandbox.slack.events import COMMAND
from bot.sandbox.slack.records import (
    APP_ID,
    TEAM_ID,
    SlackChannel,
    SlackMessage,
    SlackUser,
    SlackView,
)
from bot.sandbox.slack.screen import Json
from bot.sandbox.slack.server import LoopbackSlack
from bot.slack.manifest import EVENTS, SCOPES
from bot.slack.pacing import TIERS
from memory import InvalidInputError, utc_now
from tests.support.slack_api import (
    EVERY_SCOPE,
    SLACK_TIERS,
    Call,
    Faults,
    FaultyRoutes,
    Installation,
    SlackFile,
    StrictApi,
    file_json,
)
from tests.support.slack_delivery import EventDelivery, FullTimeline, MeasuredLink, UnreliableEvents
from tests.support.slack_limits import ExplainedError, checked_content, checked_view
from tests.support.slack_workspace import ENTERPRISE_ID, FakeUser, Waiters, control_in, rich_text

SLACK = SlackUser("USLACK", "Slack", "member", TEAM_ID)


class FakeSlack(LoopbackSlack):
    enterprise_id = ENTERPRISE_ID

    def __init__(self, clock, session, scopes, subscriptions, ack_timeout, retry_delays):
        self.waiters = Waiters()
        super().__init__(clock)
        self.link = MeasuredLink(self.waiters.wake, session, ack_timeout)
        self.events = UnreliableEvents(self, self.link, retry_delays, subscriptions)
        self.timeline = FullTimeline(self, self.events)
        self.signing_secret = self.link.signing_secret
        self.access = Installation(scopes)
        self.faults = Faults()
        self.groups, self.files, self.calls = {}, {}, []
        self.deleted_files = set()
        self.grid_team_ids = {}  # by user id: the `team_id` to show instead of ours, or None
        self.api = StrictApi(self)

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
        async with AsyncExitStack() as stack:
            own, viewer = (
                stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in "ab"
            )
            session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
            await stack.enter_async_context(session)
            slack = cls(clock, session, scopes, subscriptions, ack_timeout, retry_delays)
            slack.url = _url_of(own)
            app = FaultyRoutes(slack, _url_of(viewer)).application()
            runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            stack.push_async_callback(slack.link.disconnect)
            stack.push_async_callback(slack.events.close)
            for listener in (own, viewer):
                await web.SockSite(runner, listener).start()
            yield slack

    def changed(self):
        super().changed()
        self.waiters.wake()

    async def until(self, predicate, *, within=30):
        """Waits for the predicate, sync or async, to give something true, and returns that."""
        return await self.waiters.until(predicate, within)

    def add_user(self, name, kind="member", *, organization="", timezone=None):
        """`FakeUser` has the kinds. External users of one `organization` share a team id."""
        team_id, enterprise_id = "T0SIBLING1" if kind == "sibling" else TEAM_ID, ENTERPRISE_ID
        if kind in ("external", "external_grid", "invisible"):
            team_id = self._team_of(organization or name)
            enterprise_id = f"E{team_id[1:]}" if kind == "external_grid" else None
        else:
            assert kind in ("member", "admin", "guest", "sibling", "bot")
        bot_id = self.new_id("B") if kind == "bot" else None
        id = self.new_id("W" if kind in ("sibling", "external_grid") else "U")
        self.users[id] = FakeUser(id, name, kind, team_id, bot_id, enterprise_id, timezone)
        return self.users[id]

    def add_channel(self, name, *, members=(), with_bot=True, **kind):
        channel = super().add_channel(name, **kind)
        channel.members = {each.id: each for each in [*members, *([self.bot] if with_bot else ())]}
        return channel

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
                await self.timeline.change(message, files=files)
            message.files = files
            await self._announce(message.channel, {"type": "file_deleted", "file_id": file.id})

    async def notify(self, channel: SlackChannel, text: str) -> SlackMessage:
        """A notice from Slack itself, whose user `users.info` does not know."""
        notice = SlackMessage(channel, SLACK, self.new_ts(), text)
        await self.timeline.add(notice)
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
        message = self._new_message(user, where, text)
        if message.channel.archived:
            raise InvalidInputError(f"#{message.channel.name} is archived. Post somewhere else.")
        message.files, message.attachments = [file_json(file) for file in files], list(attachments)
        if files:
            message.subtype = "file_share"
        if blocks:
            message.blocks = [{"block_id": self.new_id("b")} | block for block in blocks]
        if broadcast and message.channel.root_of(message.thread_ts):
            message.subtype = "thread_broadcast"
        delivery = self.timeline.add(message)
        if also_as_mention:
            await self.events.emit(_mention_event(message), message.channel)
        await delivery
        return message

    async def open_home(self, user, tab="home"):
        """Opens the app's "home" or "messages" tab."""
        channel = self.dm(user)
        event = {"type": "app_home_opened", "user": user.id, "channel": channel.id, "tab": tab}
        if tab == "home" and (published := self.home(user)):
            event["view"] = shapes.view_json(published, {})
        await self._announce(channel, event)

    async def command(self, user, channel, line):
        if user.is_external:
            raise InvalidInputError(
                f"{user.name} is from another organization, so cannot run our slash commands."
            )
        return await super().command(user, channel, re.sub(r"<@(\w+)>", self._labelled, line))

    async def choose(self, user, surface, control, value):
        """The control may be given by its label, block id or action id."""
        if isinstance(control, str):
            control = control_in(surface, control)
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
        await self.timeline.change(message, attachments=attachments)

    async def redeliver(self, what: SlackMessage | EventDelivery) -> None:
        """Sends a message's first event, or any of `events.deliveries`, again as a retry."""
        delivery = self.timeline.announcements[what] if isinstance(what, SlackMessage) else what
        await self.events.send(delivery)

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
        await self.timeline.add(notice)
        return notice

    def content_of(self, arguments):
        return checked_content(arguments)

    def view_of(self, view, kind):
        return checked_view(view, kind)

    def _typed(self, text):
        return super()._typed(text) | {"blocks": rich_text(text)}

    def _labelled(self, mention):
        user = self.users.get(mention[1])
        return f"<@{user.id}|{user.handle}>" if user else mention[0]

    async def _act(self, user, surface, action):
        reader = surface.user if isinstance(surface, SlackView) else surface.only_for
        if reader not in (None, user):
            raise InvalidInputError(f"{user.name} cannot see that. Click as its reader.")
        return await super()._act(user, surface, action)

    async def _send(self, kind, payload, interaction):
        """What comes back with an ack has the same limits, but Slack cannot refuse it aloud."""
        view = payload.get("view", {})
        for action in payload.get("actions", ()) if view else ():  # the view shows the choice too
            state = view["state"]["values"].get(action["block_id"], {}).get(action["action_id"], {})
            state |= {name: action[name] for name in state}
        response = await super()._send(kind, payload | {"api_app_id": APP_ID}, interaction)
        if payload.get("type") == "view_submission":
            self.views[view["id"]].errors = response.get("errors", {})
        try:
            if response.get("response_action") == "update":
                checked_view(response["view"], "modal")
            elif kind == COMMAND and response:
                self.api.show_ack(interaction, response)
        except ExplainedError as refusal:
            self.calls.append(Call("ack", response, refusal.error, refusal.detail))
            if kind != COMMAND:
                return response | {"view": self.views[view["id"]].view}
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


def _url_of(listener):
    return f"http://127.0.0.1:{listener.getsockname()[1]}"


def _mention_event(message: SlackMessage) -> Json:
    """Here `team` is ours, whoever wrote the message."""
    user = message.user
    event = shapes.message_event(message) | {"type": "app_mention", "team": TEAM_ID}
    del event["channel_type"]
    if message.channel.connect:
        theirs = user.enterprise_id if user.kind == "external_grid" else user.team_id
        event |= {"user_team": theirs, "source_team": theirs}
    return event
