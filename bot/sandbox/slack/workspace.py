"""The people and channels of a workspace, and what each person can read there."""

import asyncio
import inspect
import secrets
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import TypeVar, cast

from bot.sandbox.slack.records import (
    TEAM_ID,
    Interaction,
    Modal,
    SlackChannel,
    SlackMessage,
    SlackUser,
    SlackView,
    UserKind,
)
from memory import Clock

T = TypeVar("T")

# A predicate may also look at things outside Slack, which cannot wake us.
_RECHECK_SECONDS = 0.1

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class ChangeCounter:
    """Counts changes in the workspace, so that the page can poll and tests can wait."""

    def __init__(self) -> None:
        self.latest = 0
        self._next = asyncio.Event()

    def count(self) -> None:
        """Record a change that a reader would see."""
        self.latest += 1
        self.wake()

    def wake(self) -> None:
        """Make waiters check again, after a change that no reader sees, such as an ack."""
        self._next.set()
        self._next = asyncio.Event()

    async def until(self, predicate: Callable[[], Awaitable[T] | T], within: float) -> T:
        deadline = asyncio.get_running_loop().time() + within
        while True:
            changed = self._next
            outcome = predicate()
            if value := await outcome if inspect.isawaitable(outcome) else outcome:
                return cast(T, value)
            if asyncio.get_running_loop().time() >= deadline:
                raise TimeoutError(f"The condition was still {value!r} after {within:g} s.")
            with suppress(TimeoutError):
                async with asyncio.timeout(_RECHECK_SECONDS):
                    await changed.wait()


class Workspace:
    def __init__(self, url: str, clock: Clock) -> None:
        self.url = url
        self.clock = clock
        self.team_id = TEAM_ID
        self.enterprise_id = "E0HOME0001"
        self.bot_token = f"xoxb-{secrets.token_hex(12)}"
        self.app_token = f"xapp-{secrets.token_hex(12)}"
        self.changes = ChangeCounter()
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
        self.bot = self.add_user("casekeep", UserKind.BOT)

    def new_id(self, prefix: str) -> str:
        return f"{prefix}{next(self._ids):010d}"

    def new_ts(self) -> str:
        """Follows the clock, but never repeats or goes back when the clock does."""
        now = (self.clock() - _EPOCH) // timedelta(microseconds=1)
        self._last_micros = max(now, self._last_micros + 1)
        return "{}.{:06d}".format(*divmod(self._last_micros, 1_000_000))

    def add_user(
        self,
        name: str,
        kind: str = UserKind.MEMBER,
        *,
        organization: str = "",
        timezone: str | None = None,
    ) -> SlackUser:
        """`kind` is a `UserKind`. External users of one `organization` share a team id."""
        kind = UserKind(kind)
        team_id, enterprise_id = self._home(kind, organization or name)
        on_grid = kind in (UserKind.SIBLING, UserKind.EXTERNAL_GRID)
        bot_id = self.new_id("B") if kind is UserKind.BOT else None
        user = SlackUser(
            self.new_id("W" if on_grid else "U"),
            name,
            kind,
            team_id,
            enterprise_id,
            bot_id,
            timezone,
        )
        self.users[user.id] = user
        self.changes.count()
        return user

    def add_channel(
        self,
        name: str,
        *,
        private: bool = False,
        connect: bool = False,
        members: Iterable[SlackUser] = (),
        with_bot: bool = True,
    ) -> SlackChannel:
        """People need not be listed in `members`: they join by acting in the channel."""
        prefix = "G" if private and not connect else "C"
        channel = SlackChannel(self.new_id(prefix), name, private=private, connect=connect)
        return self._register(channel, [*members, self.bot] if with_bot else members)

    def dm(self, user: SlackUser) -> SlackChannel:
        """The direct messages between this person and the bot."""
        if user not in self._dms:
            channel = SlackChannel(
                self.new_id("D"), user.name, True, user.is_external, dm_with=user
            )
            self._dms[user] = self._register(channel, [user, self.bot])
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

    async def until(self, predicate: Callable[[], Awaitable[T] | T], *, within: float = 30) -> T:
        """Waits for the predicate, sync or async, to give something true, and returns that."""
        return await self.changes.until(predicate, within)

    def _register(self, channel: SlackChannel, members: Iterable[SlackUser]) -> SlackChannel:
        channel.members = {member.id: member for member in members}
        self.channels[channel.id] = channel
        self.changes.count()
        return channel

    def _home(self, kind: UserKind, organization: str) -> tuple[str, str | None]:
        if kind in (UserKind.MEMBER, UserKind.ADMIN, UserKind.GUEST, UserKind.BOT):
            return TEAM_ID, self.enterprise_id
        if kind is UserKind.SIBLING:
            return "T0SIBLING1", self.enterprise_id
        team_id = self._organizations.setdefault(organization, self.new_id("T"))
        return team_id, f"E{team_id[1:]}" if kind is UserKind.EXTERNAL_GRID else None
