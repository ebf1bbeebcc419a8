"""Our records as Slack's JSON."""

from collections.abc import Mapping

from bot.sandbox.slack.records import APP_ID, SlackChannel, SlackMessage, SlackUser, SlackView
from bot.sandbox.slack.screen import Json


def user_json(user: SlackUser) -> Json:
    return {
        "id": user.id,
        "team_id": user.team_id,
        "profile": {"real_name": user.name, "display_name": user.name},
        "is_bot": user.kind == "bot",
        "is_admin": user.kind == "admin",
        "is_restricted": user.kind == "guest",
    }


def channel_json(channel: SlackChannel) -> Json:
    shape = {
        "id": channel.id,
        "is_im": channel.dm_with is not None,
        "is_archived": channel.archived,
        "is_ext_shared": channel.connect,
    }
    if channel.dm_with:
        return shape | {"user": channel.dm_with.id}
    return shape | {"name": channel.name, "is_private": channel.private}


def view_json(shown: SlackView, values: Mapping[str, str]) -> Json:
    """`values` are those of its inputs by block id, where they differ from the initial ones."""
    state: Json = {}
    for each in shown.controls:
        value = values.get(each.block_id, each.initial)
        state.setdefault(each.block_id, {})[each.action_id] = each.state(value)
    return shown.view | {"id": shown.id, "hash": shown.hash, "state": {"values": state}}


def message_json(message: SlackMessage) -> Json:
    """A message as the history methods give it."""
    user = message.user
    optional = {
        "subtype": message.subtype,
        "team": None if message.subtype else user.team_id,
        "bot_id": user.bot_id,
        "app_id": user.bot_id and APP_ID,
        "bot_profile": user.bot_id and {"id": user.bot_id, "name": user.name},
        "thread_ts": message.thread_ts,
        "blocks": message.blocks,
        "attachments": message.attachments,
        "files": message.files,
        "metadata": message.metadata,
        "edited": message.edited_ts and {"user": user.id, "ts": message.edited_ts},
        "hidden": message.subtype == "tombstone",
        "reactions": [
            {"name": name, "users": list(users), "count": len(users)}
            for name, users in message.reactions.items()
        ],
    }
    shape = {"type": "message", "user": user.id, "ts": message.ts, "text": message.text}
    return shape | {key: value for key, value in optional.items() if value} | _thread(message)


def message_event(message: SlackMessage) -> Json:
    return message_json(message) | _where(message.channel, message.ts)


def changed_event(message: SlackMessage, previous: Json, ts: str) -> Json:
    event = _hidden("message_changed", message, previous, ts)
    return event | {"message": message_json(message)}


def deleted_event(message: SlackMessage, previous: Json, ts: str) -> Json:
    return _hidden("message_deleted", message, previous, ts) | {"deleted_ts": message.ts}


def reaction_event(kind: str, message: SlackMessage, user: SlackUser, name: str) -> Json:
    """It names neither the user's team nor the message's thread."""
    return {
        "type": kind,
        "user": user.id,
        "reaction": name,
        "item": {"type": "message", "channel": message.channel.id, "ts": message.ts},
        "item_user": message.user.id,
    }


def _hidden(subtype: str, message: SlackMessage, previous: Json, ts: str) -> Json:
    event = {"type": "message", "subtype": subtype, "hidden": True, "previous_message": previous}
    return event | _where(message.channel, ts)


def _where(channel: SlackChannel, ts: str) -> Json:
    return {"channel": channel.id, "channel_type": channel.type, "ts": ts, "event_ts": ts}


def _thread(message: SlackMessage) -> Json:
    if message.replies:
        return {
            "thread_ts": message.ts,
            "reply_count": len(message.replies),
            "latest_reply": message.replies[-1].ts,
        }
    root = message.channel.by_ts.get(message.thread_ts or "")
    return {"parent_user_id": root.user.id} if root else {}
