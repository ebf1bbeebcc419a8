"""Our records as Slack's JSON, with the gaps and oddities of the real thing."""

from bot.sandbox.slack.records import (
    APP_ID,
    TEAM_ID,
    SlackChannel,
    SlackMessage,
    SlackUser,
    SlackView,
    UserKind,
)
from bot.sandbox.slack.screen import Json


def user_json(user: SlackUser) -> Json:
    handle = user.name.lower().replace(" ", ".")
    shape: Json = {
        "id": user.id,
        "team_id": user.team_id,
        "name": handle,
        "profile": {"real_name": user.name, "display_name": user.name, "team": user.team_id},
        "is_bot": user.kind is UserKind.BOT,
    }
    if user.timezone:
        shape["tz"] = user.timezone
    if user.enterprise_id:
        shape["enterprise_user"] = {
            "id": user.id,
            "enterprise_id": user.enterprise_id,
            "teams": [user.team_id],
        }
    if user.is_external:
        return shape | {"is_stranger": False}
    return shape | {
        "real_name": user.name,
        "deleted": False,
        "is_admin": user.kind is UserKind.ADMIN,
        "is_owner": False,
        "is_restricted": user.kind is UserKind.GUEST,
        "is_ultra_restricted": False,
    }


def channel_json(channel: SlackChannel, bot: SlackUser) -> Json:
    shape: Json = {
        "id": channel.id,
        "is_im": channel.dm_with is not None,
        "is_archived": channel.archived,
        "is_shared": channel.connect,
        "is_ext_shared": channel.connect,
        "context_team_id": TEAM_ID,
    }
    if channel.dm_with:
        return shape | {"user": channel.dm_with.id}
    return shape | {
        "name": channel.name,
        "is_channel": channel.id.startswith("C"),
        "is_group": channel.id.startswith("G"),
        "is_mpim": False,
        "is_private": channel.private,
        "is_pending_ext_shared": False,
        "is_member": bot.id in channel.members,
    }


def view_json(shown: SlackView) -> Json:
    state: Json = {}
    for control in shown.controls:
        if control.type != "overflow":
            state.setdefault(control.block_id, {})[control.action_id] = control.state(
                control.initial
            )
    return {"private_metadata": "", "callback_id": ""} | {
        **shown.view,
        "id": shown.id,
        "hash": shown.hash,
        "state": {"values": state},
        "team_id": shown.user.team_id,
        "app_id": APP_ID,
        "app_installed_team_id": TEAM_ID,
    }


def message_json(message: SlackMessage, *, all_metadata: bool = True) -> Json:
    """A message as the history methods give it."""
    user, metadata = message.user, message.metadata
    if metadata and not all_metadata:
        metadata = {"event_type": metadata["event_type"]}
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
        "metadata": metadata,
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
    event = message_json(message) | _where(message.channel, message.ts)
    if message.files and message.channel.connect:
        event["files"] = [
            {"id": file["id"], "mode": "file_access", "file_access": "check_file_info"}
            for file in message.files
        ]
    return event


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
    if (root := message.channel.by_ts.get(message.thread_ts or "")) is None:
        return {}
    if message.subtype == "thread_broadcast":
        return {"root": message_json(root)}
    return {"parent_user_id": root.user.id}
