"""The Web API as Slack really serves it: in pages, by membership, and with arguments checked."""

import re
from bisect import bisect_left, bisect_right
from decimal import Decimal, InvalidOperation

from bot.sandbox.slack import shapes
from bot.sandbox.slack.records import SlackMessage
from bot.sandbox.slack.screen import Json
from bot.sandbox.slack.web_api import RefusedError, WebApi
from tests.support.slack_limits import is_true
from tests.support.slack_workspace import ENTERPRISE_ID, user_json


class FaithfulApi(WebApi):
    def call(self, method, token, arguments):
        if not token:
            raise RefusedError("not_authed")
        needs_app_token = method == "apps.connections.open"
        if token == (self._slack.bot_token if needs_app_token else self._slack.app_token):
            raise RefusedError("not_allowed_token_type")
        return super().call(method, token, arguments)

    def auth_test(self, arguments):
        return super().auth_test(arguments) | {"enterprise_id": ENTERPRISE_ID}

    def history(self, arguments: Json) -> Json:
        timeline = self._joined(arguments["channel"]).timeline
        window = _window(timeline, arguments)
        # A cursor is a position in time, so that posts and deletions do not shift the next page.
        if cursor := arguments.get("cursor"):
            window = window[: bisect_right(window, _number(cursor, "invalid_cursor"), key=_ts)]
        limit = self._limit(arguments)
        page = window[: -limit - 2 : -1]
        return _messages(page[:limit], page[limit:], arguments)

    def replies(self, arguments: Json) -> Json:
        """Every page starts with the root, whatever `oldest` says."""
        self._joined(arguments["channel"])
        root = self._root(arguments)
        window = _window(root.replies, arguments)
        if cursor := arguments.get("cursor"):
            window = window[bisect_left(window, _number(cursor, "invalid_cursor"), key=_ts) :]
        limit = self._limit(arguments)
        return _messages([root, *window[:limit]], window[limit : limit + 1], arguments)

    def members(self, arguments):
        return self._page("members", super().members(arguments)["members"], arguments)

    def user_channels(self, arguments):
        slack = self._slack
        listed = super().user_channels({"types": "public_channel"} | arguments)["channels"]
        joined = [each for each in listed if slack.bot.id in slack.channels[each["id"]].members]
        if is_true(arguments.get("exclude_archived")):
            joined = [each for each in joined if not each["is_archived"]]
        return self._page("channels", joined, arguments)

    def user_info(self, arguments):
        if (user := self._user(arguments["user"])).kind == "invisible":
            raise RefusedError("user_not_visible")
        return {"user": user_json(user)}

    def users(self, arguments):
        ours = [user for user in self._slack.users.values() if not user.is_external]
        page = self._page("members", ours, arguments)
        return page | {"members": [user_json(user) for user in page["members"]]}

    def post_message(self, arguments):
        metadata = _valid_metadata(arguments)
        posted = super().post_message(arguments | {"metadata": metadata})
        if arguments.get("metadata") and not metadata:
            return posted | {"warning": "invalid_metadata_format"}
        return posted

    def update(self, arguments):
        self._own_message(arguments, "cant_update_message")
        return super().update(arguments)

    def delete(self, arguments):
        self._own_message(arguments, "cant_delete_message")
        return super().delete(arguments)

    def respond(self, interaction_id, body):
        """After a click, Slack replaces the message unless it is told not to."""
        clicked = self._interaction(interaction_id, "invalid_token").clicked
        if body.get("response_type") == "in_channel":
            raise RefusedError("the bot must never answer a whole channel by a response URL")
        if body.get("delete_original"):
            clicked.deleted = True
            self._slack.changed()
        else:
            super().respond(interaction_id, {"replace_original": clicked is not None} | body)

    def show_ack(self, interaction, body):
        """The text that came with a command's ack."""
        shown = self._show_only_to(interaction.user, interaction.channel, body)
        interaction.messages.append(shown)

    def _channel(self, id):
        """A private channel that the bot is not in does not exist, as far as the bot can tell."""
        channel = super()._channel(id)
        if channel.private and self._slack.bot.id not in channel.members:
            raise RefusedError("channel_not_found")
        return channel

    def _joined(self, id):
        if self._slack.bot.id not in (channel := self._channel(id)).members:
            raise RefusedError("not_in_channel")
        return channel

    def _writable(self, target):
        if (channel := self._joined(super()._writable(target).id)).archived:
            raise RefusedError("is_archived")
        return channel

    def _own_message(self, arguments, refusal):
        if (message := self._message(arguments)).user is not self._slack.bot:
            raise RefusedError(refusal)
        return message

    def _new_message(self, channel, arguments):
        ts = arguments.get("thread_ts")
        if ts and not (isinstance(ts, str) and re.fullmatch(r"\d+\.\d{6}", ts)):
            raise RefusedError("invalid_thread_ts")
        message = super()._new_message(channel, arguments)
        if message.thread_ts and is_true(arguments.get("reply_broadcast")):
            message.subtype = "thread_broadcast"
        return message

    def _redraw(self, shown, arguments):
        if (arguments.get("hash") or shown.hash) != shown.hash:
            raise RefusedError("hash_conflict")
        return super()._redraw(shown, arguments)

    def _limit(self, arguments: Json) -> int:
        return int(_number(arguments.get("limit", 0), "invalid_limit")) or 100

    def _page(self, field, items, arguments):
        start = int(_number(arguments.get("cursor") or 0, "invalid_cursor"))
        end = start + self._limit(arguments)
        cursor = str(end) if end < len(items) else ""
        return {field: items[start:end], "response_metadata": {"next_cursor": cursor}}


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
    messages = [shapes.message_json(message) for message in page]
    if not is_true(arguments.get("include_all_metadata")):
        for each in (each for each in messages if "metadata" in each):
            each["metadata"] = {"event_type": each["metadata"]["event_type"]}
    cursor = {"response_metadata": {"next_cursor": following[0].ts}} if following else {}
    return {"messages": messages, "has_more": bool(following)} | cursor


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
