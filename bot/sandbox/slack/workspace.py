"""The people and channels of a workspace, and what each person can read there."""

import asyncio
import secrets
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from itertools import count

from bot.sandbox.slack.records import (
    TEAM_ID,
    Interaction,
    Modal,
    SlackChannel,
    SlackMessage,
    SlackUser,
    SlackView,
)
from memory import Clock

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Workspace:
    def __init__(self, clock: Clock) -> None:
        self.url = ""  # known once the server listens
        self.clock = clock
        self.team_id = TEAM_ID
        self.bot_token = f"xoxb-{secrets.token_hex(12)}"
        self.app_token = f"xapp-{secrets.token_hex(12)}"
        self.version = 0  # the page polls this, to know when to draw itself again
        self.users: dict[str, SlackUser] = {}
        self.channels: dict[str, SlackChannel] = {}
        self.views: dict[str, Modal] = {}
        self.homes: dict[SlackUser, SlackView] = {}
        self.interactions: dict[str, Interaction] = {}
        self.statuses: dict[SlackMessage, str] = {}
        # Everything that the bot has said: ephemeral, replaced and deleted messages included.
        self.posts: list[SlackMessage] = []
        self._dms: dict[SlackUser, SlackChannel] = {}
        self._organizations: dict[str, str] = {}
        self._ids = count(1)
        self._last_micros = 0
        self.bot = self.add_user("casekeep", "bot")

    def changed(self) -> None:
        self.version += 1

    def new_id(self, prefix: str) -> str:
        return f"{prefix}{next(self._ids):010d}"

    def new_ts(self) -> str:
        """Follows the clock, but never repeats or goes back when the clock does."""
        now = (self.clock() - _EPOCH) // timedelta(microseconds=1)
        self._last_micros = max(now, self._last_micros + 1)
        return "{}.{:06d}".format(*divmod(self._last_micros, 1_000_000))

    def add_user(self, name: str, kind: str = "member", *, organization: str = "") -> SlackUser:
        """External users of one `organization` share a team id."""
        team_id = self._team_of(organization or name) if kind == "external" else TEAM_ID
        bot_id = self.new_id("B") if kind == "bot" else None
        user = SlackUser(self.new_id("U"), name, kind, team_id, bot_id)
        self.users[user.id] = user
        return user

    def add_channel(
        self, name: str, *, private: bool = False, connect: bool = False
    ) -> SlackChannel:
        """The bot is in it. People join by acting there."""
        prefix = "G" if private and not connect else "C"
        return self._register(SlackChannel(self.new_id(prefix), name, private, connect))

    def join(self, user: SlackUser, channel: SlackChannel) -> None:
        """Adds a member without a notice."""
        channel.members[user.id] = user

    def dm(self, user: SlackUser) -> SlackChannel:
        """The direct messages between this person and the bot."""
        if user not in self._dms:
            channel = SlackChannel(
                self.new_id("D"), user.name, True, user.is_external, dm_with=user
            )
            self.join(user, channel)
            self._dms[user] = self._register(channel)
        return self._dms[user]

    def thread(self, message: SlackMessage) -> list[SlackMessage]:
        """The root of this message's thread, then its replies."""
        root = message.channel.by_ts.get(message.thread_ts or message.ts)
        return [root, *root.replies] if root else []

    def answers(self, where: SlackChannel | SlackMessage) -> list[SlackMessage]:
        """The bot's messages in a thread, or anywhere in a channel, threads included."""
        messages = where.by_ts.values() if isinstance(where, SlackChannel) else self.thread(where)
        return [message for message in messages if message.user is self.bot]

    def ephemerals(self, user: SlackUser) -> list[SlackMessage]:
        return [post for post in self.posts if post.only_for is user and not post.deleted]

    def modals(self, user: SlackUser) -> list[Modal]:
        """The modals that are open on this person's screen, the newest last."""
        return [modal for modal in self.views.values() if modal.user is user and modal.is_open]

    def home(self, user: SlackUser) -> SlackView | None:
        """This person's Home tab, once the bot has published one. It changes in place."""
        return self.homes.get(user)

    def status(self, root: SlackMessage) -> str:
        """The working indicator under a thread; empty when there is none."""
        return self.statuses.get(root, "")

    async def until(self, condition: Callable[[], object], *, within: float = 30) -> None:
        async with asyncio.timeout(within):
            while not condition():  # noqa: ASYNC110 - it may look at anything
                await asyncio.sleep(0.01)

    def _register(self, channel: SlackChannel) -> SlackChannel:
        self.join(self.bot, channel)
        self.channels[channel.id] = channel
        self.changed()
        return channel

    def _team_of(self, organization: str) -> str:
        return self._organizations.setdefault(organization, self.new_id("T"))
