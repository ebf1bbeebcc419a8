"""The methods of Slack's Web API that the bot calls."""

import re
import secrets
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from decimal import Decimal, InvalidOperation
from typing import TypeVar

from bot.sandbox.slack import shapes
from bot.sandbox.slack.activity import Interactions, RefusedError
from bot.sandbox.slack.records import (
    WORKSPACE_URL,
    Modal,
    SlackChannel,
    SlackMessage,
    SlackView,
    UserKind,
)
from bot.sandbox.slack.screen import Json

T = TypeVar("T")

_LISTED_AS = {"channel": "public_channel", "group": "private_channel", "im": "im"}


class WebApi:
    def __init__(self, slack: Interactions) -> None:
        self._slack = slack
        self.by_name: dict[str, Callable[[Json], Json]] = {
            "apps.connections.open": self.open_connection,
            "assistant.threads.setStatus": self.set_status,
            "auth.test": self.auth_test,
            "chat.delete": self.delete,
            "chat.postEphemeral": self.post_ephemeral,
            "chat.postMessage": self.post_message,
            "chat.update": self.update,
            "conversations.history": self.history,
            "conversations.info": self.channel_info,
            "conversations.members": self.members,
            "conversations.replies": self.replies,
            "users.conversations": self.user_channels,
            "users.info": self.user_info,
            "users.list": self.users,
            "views.open": self.open_view,
            "views.publish": self.publish_view,
            "views.update": self.update_view,
        }

    def call(self, method: str, token: str, arguments: Json) -> Json:
        if method not in self.by_name:
            raise RefusedError("unknown_method")
        if not token:
            raise RefusedError("not_authed")
        if token not in (self._slack.bot_token, self._slack.app_token):
            raise RefusedError("invalid_auth")
        if (token == self._slack.app_token) != (method == "apps.connections.open"):
            raise RefusedError("not_allowed_token_type")
        return self.by_name[method](arguments)

    def auth_test(self, arguments: Json) -> Json:
        bot = self._slack.bot
        return {
            "url": WORKSPACE_URL,
            "team": "Example",
            "team_id": self._slack.team_id,
            "enterprise_id": self._slack.enterprise_id,
            "user": bot.name,
            "user_id": bot.id,
            "bot_id": bot.bot_id,
            "is_enterprise_install": False,
        }

    def open_connection(self, arguments: Json) -> Json:
        ticket = secrets.token_hex(12)
        self._slack.link.tickets.add(ticket)
        return {"url": f"ws{self._slack.url.removeprefix('http')}/link/{ticket}"}

    def channel_info(self, arguments: Json) -> Json:
        channel = self._channel(arguments.get("channel"), joined=False)
        shape = shapes.channel_json(channel, self._slack.bot)
        if channel.connect:
            home = self._slack.team_id
            teams = {home} | {user.team_id for user in channel.members.values() if user.is_external}
            shape |= {"connected_team_ids": sorted(teams), "internal_team_ids": [home]}
        return {"channel": shape}

    def history(self, arguments: Json) -> Json:
        timeline = self._channel(arguments.get("channel")).timeline
        window = _window(timeline, arguments)
        # A cursor is a position in time, so that posts and deletions do not shift the next page.
        if cursor := arguments.get("cursor"):
            window = window[: bisect_right(window, _number(cursor, "invalid_cursor"), key=_ts)]
        limit = self._limit(arguments)
        page = window[: -limit - 2 : -1]
        return _messages(page[:limit], page[limit:], arguments)

    def replies(self, arguments: Json) -> Json:
        """Every page starts with the root, whatever `oldest` says."""
        root = self._channel(arguments.get("channel")).by_ts.get(arguments.get("ts", ""))
        if root is None:
            raise RefusedError("thread_not_found")
        window = _window(root.replies, arguments)
        if cursor := arguments.get("cursor"):
            window = window[bisect_left(window, _number(cursor, "invalid_cursor"), key=_ts) :]
        limit = self._limit(arguments)
        return _messages([root, *window[:limit]], window[limit : limit + 1], arguments)

    def members(self, arguments: Json) -> Json:
        channel = self._channel(arguments.get("channel"), joined=False)
        page, cursor = self._page(list(channel.members), arguments)
        return {"members": page} | cursor

    def user_channels(self, arguments: Json) -> Json:
        bot = self._slack.bot
        types = str(arguments.get("types", "public_channel")).split(",")
        channels = [
            channel
            for channel in self._slack.channels.values()
            if _LISTED_AS[channel.type] in types
            and arguments.get("user", bot.id) in channel.members
            and (bot.id in channel.members or not channel.private)
            and not (channel.archived and is_true(arguments.get("exclude_archived")))
        ]
        page, cursor = self._page(channels, arguments)
        return {"channels": [shapes.channel_json(channel, bot) for channel in page]} | cursor

    def user_info(self, arguments: Json) -> Json:
        user = self._slack.users.get(arguments.get("user", ""))
        if user is None:
            raise RefusedError("user_not_found")
        if user.kind is UserKind.INVISIBLE:
            raise RefusedError("user_not_visible")
        return {"user": shapes.user_json(user)}

    def users(self, arguments: Json) -> Json:
        ours = [user for user in self._slack.users.values() if not user.is_external]
        page, cursor = self._page(ours, arguments)
        return {"members": [shapes.user_json(user) for user in page]} | cursor

    def post_message(self, arguments: Json) -> Json:
        message = self._new_message(arguments)
        message.metadata = _valid_metadata(arguments)
        self._slack.timeline.add(message, broadcast=is_true(arguments.get("reply_broadcast")))
        return _posted(message, arguments)

    def post_ephemeral(self, arguments: Json) -> Json:
        message = self._new_message(arguments)
        message.only_for = message.channel.members.get(arguments.get("user", ""))
        if message.only_for is None:
            raise RefusedError("user_not_in_channel")
        return {"message_ts": self._slack.timeline.add(message).ts}

    def update(self, arguments: Json) -> Json:
        message = self._own_message(arguments, "cant_update_message")
        content = self._slack.content_of(arguments)
        metadata = _valid_metadata(arguments) or message.metadata
        edited_ts = self._slack.new_ts()
        self._slack.timeline.change(message, **content, metadata=metadata, edited_ts=edited_ts)
        return _posted(message, arguments) | {"text": message.text}

    def delete(self, arguments: Json) -> Json:
        message = self._own_message(arguments, "cant_delete_message")
        self._slack.timeline.remove(message)
        return {"channel": message.channel.id, "ts": message.ts}

    def set_status(self, arguments: Json) -> Json:
        channel = self._writable(arguments.get("channel_id"))
        root = channel.by_ts.get(arguments.get("thread_ts", ""))
        if root is None:
            raise RefusedError("invalid_thread_ts")
        self._slack.statuses[root] = arguments.get("status", "")
        self._slack.changes.count()
        return {}

    def open_view(self, arguments: Json) -> Json:
        slack = self._slack
        interaction = slack.interactions.get(arguments.get("trigger_id", ""))
        if interaction is None:
            raise RefusedError("invalid_trigger_id")
        view = slack.view_of(arguments.get("view", {}), "modal")
        modal = Modal(slack.new_id("V"), interaction.user, view, slack.new_ts())
        slack.views[modal.id] = modal
        slack.changes.count()
        return {"view": shapes.view_json(modal)}

    def update_view(self, arguments: Json) -> Json:
        slack = self._slack
        shown = [*slack.homes.values(), *(each for each in slack.views.values() if each.is_open)]
        for each in shown:
            if each.id == arguments.get("view_id"):
                return self._redraw(each, arguments)
        raise RefusedError("not_found")

    def publish_view(self, arguments: Json) -> Json:
        slack = self._slack
        if (user := slack.users.get(arguments.get("user_id", ""))) is None:
            raise RefusedError("invalid_arguments", "invalid user_id")
        if home := slack.home(user):
            return self._redraw(home, arguments)
        view = slack.view_of(arguments.get("view", {}), "home")
        slack.homes[user] = SlackView(slack.new_id("V"), user, view, slack.new_ts())
        slack.changes.count()
        return {"view": shapes.view_json(slack.homes[user])}

    def respond(self, interaction_id: str, body: Json) -> None:
        interaction = self._slack.interactions.get(interaction_id)
        if interaction is None:
            raise RefusedError("invalid_token")
        self._slack.respond(interaction, body)

    def _channel(self, channel_id: object, *, joined: bool = True) -> SlackChannel:
        """A private channel that the bot is not in does not exist, as far as the bot can tell."""
        channel = self._slack.channels.get(str(channel_id))
        is_member = channel is not None and self._slack.bot.id in channel.members
        if channel is None or (channel.private and not is_member):
            raise RefusedError("channel_not_found")
        if joined and not is_member:
            raise RefusedError("not_in_channel")
        return channel

    def _limit(self, arguments: Json) -> int:
        return int(_number(arguments.get("limit", 0), "invalid_limit")) or 100

    def _page(self, items: Sequence[T], arguments: Json) -> tuple[Sequence[T], Json]:
        start = int(_number(arguments.get("cursor") or 0, "invalid_cursor"))
        end = start + self._limit(arguments)
        cursor = str(end) if end < len(items) else ""
        return items[start:end], {"response_metadata": {"next_cursor": cursor}}

    def _redraw(self, shown: SlackView, arguments: Json) -> Json:
        if (arguments.get("hash") or shown.hash) != shown.hash:
            raise RefusedError("hash_conflict")
        view = self._slack.view_of(arguments.get("view", {}), shown.view["type"])
        shown.show(view, self._slack.new_ts())
        self._slack.changes.count()
        return {"view": shapes.view_json(shown)}

    def _new_message(self, arguments: Json) -> SlackMessage:
        slack = self._slack
        channel = self._writable(arguments.get("channel"))
        thread_ts = arguments.get("thread_ts")
        if thread_ts and not (
            isinstance(thread_ts, str) and re.fullmatch(r"\d+\.\d{6}", thread_ts)
        ):
            raise RefusedError("invalid_thread_ts")
        content = slack.content_of(arguments)
        return SlackMessage(channel, slack.bot, slack.new_ts(), thread_ts=thread_ts, **content)

    def _writable(self, target: object) -> SlackChannel:
        if user := self._slack.users.get(str(target)):
            return self._slack.dm(user)
        channel = self._channel(target)
        if channel.archived:
            raise RefusedError("is_archived")
        return channel

    def _own_message(self, arguments: Json, refusal: str) -> SlackMessage:
        message = self._writable(arguments.get("channel")).by_ts.get(arguments.get("ts", ""))
        if message is None or message.deleted:
            raise RefusedError("message_not_found")
        if message.user is not self._slack.bot:
            raise RefusedError(refusal)
        return message


def _window(messages: list[SlackMessage], arguments: Json) -> list[SlackMessage]:
    inclusive = is_true(arguments.get("inclusive"))
    start, end = 0, len(messages)
    if oldest := arguments.get("oldest"):
        find = bisect_left if inclusive else bisect_right
        start = find(messages, _number(oldest, "invalid_ts_oldest"), key=_ts)
    if latest := arguments.get("latest"):
        find = bisect_right if inclusive else bisect_left
        end = find(messages, _number(latest, "invalid_ts_latest"), key=_ts)
    return messages[start:end]


def _messages(page: list[SlackMessage], following: list[SlackMessage], arguments: Json) -> Json:
    all_metadata = is_true(arguments.get("include_all_metadata"))
    return {
        "messages": [shapes.message_json(message, all_metadata=all_metadata) for message in page],
        "has_more": bool(following),
    } | ({"response_metadata": {"next_cursor": following[0].ts}} if following else {})


def _ts(message: SlackMessage) -> Decimal:
    return Decimal(message.ts)


def _number(value: object, error: str) -> Decimal:
    try:
        number = Decimal(str(value))
    except InvalidOperation:
        raise RefusedError(error) from None
    if not number.is_finite() or number < 0:
        raise RefusedError(error)
    return number


def _valid_metadata(arguments: Json) -> Json | None:
    match arguments.get("metadata"):
        case {"event_type": str(name), "event_payload": dict(payload)}:
            if re.fullmatch(r"[\w-]+", name, re.ASCII):
                return {"event_type": name, "event_payload": payload}
    return None


def _posted(message: SlackMessage, arguments: Json) -> Json:
    result = {
        "channel": message.channel.id,
        "ts": message.ts,
        "message": shapes.message_json(message),
    }
    if arguments.get("metadata") and not _valid_metadata(arguments):
        return result | {"warning": "invalid_metadata_format"}
    return result


def is_true(value: object) -> bool:
    """A query string spells True as 1."""
    return value in (True, "1", "true")
