"""The methods of Slack's Web API that the bot calls. Every list comes as one page."""

import secrets
from collections.abc import Callable
from decimal import Decimal

from bot.sandbox.slack import shapes
from bot.sandbox.slack.activity import Activity
from bot.sandbox.slack.records import (
    WORKSPACE_URL,
    Interaction,
    Modal,
    SlackChannel,
    SlackMessage,
    SlackUser,
    SlackView,
)
from bot.sandbox.slack.screen import Json

_LISTED_AS = {"channel": "public_channel", "group": "private_channel", "im": "im"}


class RefusedError(Exception):
    """Becomes `{"ok": false, "error": ...}`."""


class WebApi:
    def __init__(self, slack: Activity) -> None:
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
        if token not in (self._slack.bot_token, self._slack.app_token):
            raise RefusedError("invalid_auth")
        return self.by_name[method](arguments)

    def auth_test(self, arguments: Json) -> Json:
        bot = self._slack.bot
        ids = {"team_id": self._slack.team_id, "user_id": bot.id, "bot_id": bot.bot_id}
        return {"url": WORKSPACE_URL, "team": "Example"} | ids

    def open_connection(self, arguments: Json) -> Json:
        ticket = secrets.token_hex(12)
        self._slack.link.tickets.add(ticket)
        return {"url": f"ws{self._slack.url.removeprefix('http')}/link/{ticket}"}

    def channel_info(self, arguments: Json) -> Json:
        channel = self._channel(arguments["channel"])
        shape = shapes.channel_json(channel)
        if channel.connect:
            home = self._slack.team_id
            teams = {home} | {user.team_id for user in channel.members.values() if user.is_external}
            shape |= {"connected_team_ids": sorted(teams), "internal_team_ids": [home]}
        return {"channel": shape}

    def history(self, arguments: Json) -> Json:
        return _messages(_between(self._channel(arguments["channel"]).timeline, arguments)[::-1])

    def replies(self, arguments: Json) -> Json:
        """It starts with the root, whatever `oldest` says."""
        root = self._root(arguments)
        return _messages([root, *_between(root.replies, arguments)])

    def members(self, arguments: Json) -> Json:
        return {"members": list(self._channel(arguments["channel"]).members)}

    def user_channels(self, arguments: Json) -> Json:
        types, channels = arguments["types"].split(","), self._slack.channels.values()
        listed = [each for each in channels if _LISTED_AS[each.type] in types]
        return {"channels": [shapes.channel_json(each) for each in listed]}

    def user_info(self, arguments: Json) -> Json:
        return {"user": shapes.user_json(self._user(arguments["user"]))}

    def users(self, arguments: Json) -> Json:
        ours = [user for user in self._slack.users.values() if not user.is_external]
        return {"members": [shapes.user_json(user) for user in ours]}

    def post_message(self, arguments: Json) -> Json:
        message = self._new_message(self._writable(arguments["channel"]), arguments)
        message.metadata = arguments.get("metadata")
        self._slack.timeline.add(message)
        return _posted(message)

    def post_ephemeral(self, arguments: Json) -> Json:
        channel = self._writable(arguments["channel"])
        if (reader := channel.members.get(arguments["user"])) is None:
            raise RefusedError("user_not_in_channel")
        return {"message_ts": self._show_only_to(reader, channel, arguments).ts}

    def update(self, arguments: Json) -> Json:
        message, content = self._message(arguments), self._slack.content_of(arguments)
        self._slack.timeline.change(message, **content, edited_ts=self._slack.new_ts())
        return _posted(message)

    def delete(self, arguments: Json) -> Json:
        self._slack.timeline.remove(self._message(arguments))
        return {}

    def set_status(self, arguments: Json) -> Json:
        root = self._writable(arguments["channel_id"]).by_ts.get(arguments["thread_ts"])
        if root is None:
            raise RefusedError("invalid_thread_ts")
        self._slack.statuses[root] = arguments.get("status", "")
        self._slack.changed()
        return {}

    def open_view(self, arguments: Json) -> Json:
        slack = self._slack
        user = self._interaction(arguments["trigger_id"], "invalid_trigger_id").user
        view = slack.view_of(arguments["view"], "modal")
        modal = Modal(slack.new_id("V"), user, view, slack.new_ts())
        slack.views[modal.id] = modal
        return self._shown(modal)

    def update_view(self, arguments: Json) -> Json:
        slack = self._slack
        shown = [*slack.homes.values(), *(each for each in slack.views.values() if each.is_open)]
        for each in shown:
            if each.id == arguments["view_id"]:
                return self._redraw(each, arguments)
        raise RefusedError("not_found")

    def publish_view(self, arguments: Json) -> Json:
        slack, user = self._slack, self._user(arguments["user_id"])
        if home := slack.home(user):
            return self._redraw(home, arguments)
        view = slack.view_of(arguments["view"], "home")
        slack.homes[user] = SlackView(slack.new_id("V"), user, view, slack.new_ts())
        return self._shown(slack.homes[user])

    def respond(self, interaction_id: str, body: Json) -> None:
        """Shows what the bot sent to a response URL, which is only ever for one person."""
        interaction = self._interaction(interaction_id, "invalid_token")
        message = interaction.clicked or next(reversed(interaction.messages), None)
        if message and body.get("replace_original"):
            vars(message).update(self._slack.content_of(body))
            self._slack.changed()
        elif interaction.channel:
            message = self._show_only_to(interaction.user, interaction.channel, body)
        else:
            raise RefusedError("invalid_token")
        if message not in interaction.messages:
            interaction.messages.append(message)

    def _interaction(self, id: str, refusal: str) -> Interaction:
        if id not in self._slack.interactions:
            raise RefusedError(refusal)
        return self._slack.interactions[id]

    def _user(self, id: str) -> SlackUser:
        if id not in self._slack.users:
            raise RefusedError("user_not_found")
        return self._slack.users[id]

    def _channel(self, id: str) -> SlackChannel:
        if id not in self._slack.channels:
            raise RefusedError("channel_not_found")
        return self._slack.channels[id]

    def _writable(self, target: str) -> SlackChannel:
        user = self._slack.users.get(target)
        return self._slack.dm(user) if user else self._channel(target)

    def _root(self, arguments: Json) -> SlackMessage:
        if root := self._channel(arguments["channel"]).by_ts.get(arguments["ts"]):
            return root
        raise RefusedError("thread_not_found")

    def _message(self, arguments: Json) -> SlackMessage:
        message = self._writable(arguments["channel"]).by_ts.get(arguments["ts"])
        if message is None or message.deleted:
            raise RefusedError("message_not_found")
        return message

    def _new_message(self, channel: SlackChannel, arguments: Json) -> SlackMessage:
        slack, root = self._slack, channel.root_of(arguments.get("thread_ts"))
        thread_ts, content = root.ts if root else None, slack.content_of(arguments)
        return SlackMessage(channel, slack.bot, slack.new_ts(), thread_ts=thread_ts, **content)

    def _show_only_to(self, reader: SlackUser, channel: SlackChannel, body: Json) -> SlackMessage:
        message = self._new_message(channel, body)
        message.only_for = reader
        self._slack.posts.append(message)
        self._slack.changed()
        return message

    def _redraw(self, shown: SlackView, arguments: Json) -> Json:
        shown.show(self._slack.view_of(arguments["view"], shown.view["type"]), self._slack.new_ts())
        return self._shown(shown)

    def _shown(self, view: SlackView) -> Json:
        self._slack.changed()
        return {"view": shapes.view_json(view, {})}


def _between(messages: list[SlackMessage], arguments: Json) -> list[SlackMessage]:
    oldest, latest = (
        Decimal(arguments.get("oldest") or 0),
        Decimal(arguments.get("latest") or "inf"),
    )
    return [each for each in messages if oldest < Decimal(each.ts) < latest]


def _messages(messages: list[SlackMessage]) -> Json:
    return {"messages": [shapes.message_json(each) for each in messages]}


def _posted(message: SlackMessage) -> Json:
    shape = shapes.message_json(message)
    return {"channel": message.channel.id, "ts": message.ts, "message": shape}
