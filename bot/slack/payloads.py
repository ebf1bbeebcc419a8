"""Reads Slack's payloads into jobs. Pure, and nothing leaves here unmasked."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from bot.jobs.job import Job
from bot.slack import events
from bot.slack.ids import SLACK_USER, moment
from bot.slack.message_text import readable
from memory.text import mask, mask_json

CHECK_MARK = "white_check_mark"
_CONTENT = {None, "me_message", "file_share", "thread_broadcast", "bot_message"}
_LAST_RETRY = timedelta(minutes=10)  # by then Slack has stopped retrying the original post

Payload = dict[str, Any]


@dataclass(frozen=True, slots=True)
class InboundJob:
    job: Job
    name: str = ""  # the same for every copy of it; without one, no copy is ignored
    cancels: str | None = None  # the name of another delivery, which must now be ignored


def read(body: Payload) -> list[InboundJob]:
    """The jobs that a payload calls for. There are none for what we do not act on."""
    if body.get("type") == "event_callback":
        return list(_event(body))
    if "command" in body:
        command = events.Command(
            channel=body["channel_id"],
            user=body["user_id"],
            name=body["command"],
            text=mask(body.get("text") or ""),
            response_url=body.get("response_url"),
        )
        return [InboundJob(command)]
    if body.get("type") == "block_actions" and body.get("actions"):
        return [InboundJob(_click(body))]
    if body.get("type") == "view_submission":
        return [InboundJob(_submission(body))]
    return []


def read_history(channel: str, message: Payload) -> Iterator[InboundJob]:
    """The events that a message found in a channel's history would have come as."""
    if message.get("subtype") == "tombstone":
        yield deleted(channel, message["ts"])
    if not is_content(message):
        return
    yield _posted(channel, message)
    if message.get("edited"):
        yield _edited(channel, message, message["edited"].get("ts", ""))
    yield from _lost_files(channel, message)
    for reaction in message.get("reactions") or ():
        if reaction.get("name") == CHECK_MARK:
            for user in reaction.get("users") or ():
                job = events.Checked(channel=channel, ts=message["ts"], user=user)
                yield InboundJob(job, _check_name(job))


def is_content(message: Payload) -> bool:
    """False for notices such as joins and topic changes, including those not yet invented."""
    is_notice = message.get("subtype") not in _CONTENT or message.get("user") == SLACK_USER
    return "ts" in message and not is_notice


def to_post(message: Payload) -> events.Post:
    kept = {name: message[name] for name in events.Post.model_fields if name in message}
    if message.get("text") and not message.get("bot_id"):
        # Rich text repeats `text` in pieces, and a secret cut in pieces would escape the mask.
        kept["blocks"] = [b for b in message.get("blocks") or () if b.get("type") != "rich_text"]
    files = (file for file in message.get("files") or () if file.get("mode") != "tombstone")
    kept["files"] = [{"id": file.get("id"), "name": file.get("name")} for file in files]
    return events.Post.model_validate(mask_json(kept))


def _event(body: Payload) -> Iterator[InboundJob]:
    event, name = body["event"], f"event:{body['event_id']}" if "event_id" in body else ""
    match event:
        case {"type": "message" | "app_mention", "channel": str(channel)}:
            yield from _message(channel, event, bool(body.get("is_ext_shared_channel")))
        case {"type": "reaction_added", "item": {"channel": channel, "ts": ts}, "user": user}:
            if event.get("reaction") == CHECK_MARK:
                job = events.Checked(channel=channel, ts=ts, user=user)
                yield InboundJob(job, name, cancels=_check_name(job))
        case {"type": "reaction_removed", "item": {"channel": channel, "ts": ts}, "user": user}:
            if event.get("reaction") == CHECK_MARK:
                yield InboundJob(events.Unchecked(channel=channel, ts=ts, user=user), name)
        case {"type": "channel_shared" | "channel_unshared" as kind, "channel": str(channel)}:
            shared = kind == "channel_shared"
            yield InboundJob(events.SharingChanged(channel=channel, shared=shared), name)
        case {"type": "app_home_opened", "tab": "home", "user": user}:
            yield InboundJob(events.ShowHome(user=user, dm=event.get("channel")), name)
        case {"type": "member_joined_channel", "channel": str(channel), "user": user}:
            yield InboundJob(events.Joined(channel=channel, user=user), name)
            yield InboundJob(events.MemberJoined(channel=channel, user=user))
        case {"type": "member_left_channel", "channel": str(channel)}:
            yield InboundJob(events.MemberLeft(channel=channel), name)
        case {"type": "file_deleted", "file_id": str(file_id)}:
            yield _file_deleted(file_id)
        case {"type": "channel_id_changed", "old_channel_id": old, "new_channel_id": new}:
            yield InboundJob(events.Renumbered(channel=new, former_id=old), name)


def _message(channel: str, event: Payload, shared: bool) -> Iterator[InboundJob]:
    room = {"shared": shared, "private": event.get("channel_type") in ("group", "mpim")}
    match event:
        case {"subtype": "message_deleted", "deleted_ts": ts} | {
            "subtype": "message_changed",
            "message": {"subtype": "tombstone", "ts": ts},
        }:
            yield deleted(channel, ts)
        case {"subtype": "message_changed", "message": message} if is_content(message):
            before = event.get("previous_message")
            is_same_edit = before and before.get("edited") == message.get("edited")
            if is_same_edit and (lost := _lost_files(channel, message)):
                yield from lost
                return
            if before and readable(before, {}) == readable(message, {}):
                return  # a link preview, or a new reply count
            changed_ts = (message.get("edited") or {}).get("ts") or event.get("ts") or message["ts"]
            if message.get("edited") and moment(changed_ts) - moment(message["ts"]) < _LAST_RETRY:
                yield _posted(channel, message, **room)  # in case the edit overtook the original
            yield _edited(channel, message, changed_ts)
            yield from _lost_files(channel, message)
        # An app from an older manifest hears of arrivals and departures by these notices alone.
        case {"subtype": "channel_join" | "group_join", "user": user}:
            yield InboundJob(events.MemberJoined(channel=channel, user=user))
        case {"subtype": "channel_leave" | "group_leave"}:
            yield InboundJob(events.MemberLeft(channel=channel))
        case _ if is_content(event):
            yield _posted(channel, event, **room)


def _posted(
    channel: str, message: Payload, shared: bool = False, private: bool = False
) -> InboundJob:
    job = events.Posted(channel=channel, post=to_post(message), shared=shared, private=private)
    return InboundJob(job, f"post:{channel}:{message['ts']}")


def _edited(channel: str, message: Payload, changed_ts: str) -> InboundJob:
    job = events.Edited(channel=channel, post=to_post(message), edited_ts=changed_ts or None)
    return InboundJob(job, f"edit:{channel}:{message['ts']}:{changed_ts}:{job.post.text}")


def deleted(channel: str, ts: str) -> InboundJob:
    job = events.Deleted(channel=channel, ts=ts)
    return InboundJob(job, f"delete:{channel}:{ts}", cancels=f"post:{channel}:{ts}")


def _lost_files(channel: str, message: Payload) -> list[InboundJob]:
    """A deleted file leaves a tombstone in its message, whose stored text has the file's name."""
    ids = [file["id"] for file in message.get("files") or () if file.get("mode") == "tombstone"]
    if not ids:
        return []
    edited_ts = (message.get("edited") or {}).get("ts") or message["ts"]
    edit = events.Edited(
        channel=channel, post=to_post(message), edited_ts=edited_ts, lost_file=True
    )
    return [*map(_file_deleted, ids), InboundJob(edit, f"lost:{channel}:{message['ts']}:{ids}")]


def _file_deleted(file_id: str) -> InboundJob:
    return InboundJob(events.FileDeleted(file_id=file_id), f"file:{file_id}")


def _check_name(job: events.Checked) -> str:
    return f"check:{job.channel}:{job.ts}:{job.user}"


def _click(body: Payload) -> events.Click:
    action, container = body["actions"][0], body.get("container") or {}
    message = body.get("message") or {}
    value, text = _value_and_text(action)
    view, ts = body.get("view") or {}, container.get("message_ts")
    thread_ts = container.get("thread_ts") or message.get("thread_ts")
    return events.Click(
        channel=(body.get("channel") or {}).get("id") or container.get("channel_id", ""),
        user=body["user"]["id"],
        action=action["action_id"].partition(":")[0],
        value=value,
        text=text,
        place=(view.get("private_metadata") or "").removeprefix(events.HOME_PREFIX),
        modal_id=view["id"] if view.get("type") == "modal" else None,
        request=f"{body['user']['id']}:{action.get('action_ts')}:{body.get('trigger_id')}",
        message_ts=ts,
        thread_ts=None if thread_ts == ts else thread_ts,  # a message with replies is in no thread
        # Only a response URL can replace an ephemeral message. Anywhere else we post a new one.
        response_url=body.get("response_url") if container.get("is_ephemeral") else None,
        trigger_id=body.get("trigger_id"),
    )


def _value_and_text(action: Payload) -> tuple[str, str]:
    """A menu has no value of its own, so ours follows the first word of its block's id."""
    if action.get("type") == "plain_text_input":
        return "", mask(action.get("value") or "")
    if chosen := action.get("selected_user") or (action.get("selected_option") or {}).get("value"):
        return action["block_id"].partition(" ")[2], chosen
    # Words on the lines under a ticket's key become the text, where its erasure finds them.
    value = action.get("value") or ""
    key, _, text = value.partition("\n")
    return (key, text) if key.isalnum() else (value, "")


def _submission(body: Payload) -> events.Click:
    view = body["view"]
    origin, _, value = view.get("private_metadata", "").partition(" ")
    channel, _, place = origin.partition(events.HOME_PREFIX)
    inputs = sorted(view["state"]["values"].items())
    typed = (field.get("value") or "" for _, fields in inputs for field in fields.values())
    return events.Click(
        channel=channel,
        user=body["user"]["id"],
        action=view["callback_id"],
        place=place,
        modal_id=None if channel else view["id"],
        value=value,
        request=view.get("id", ""),
        text=mask("\n\n".join(filter(None, typed))),
        fields={id: _entered(field) for id, fields in inputs for field in fields.values()},
    )


def _entered(field: Payload) -> str:
    """What was typed, or else the values of the chosen options with spaces between them."""
    chosen = field.get("selected_options") or [field.get("selected_option")]
    return mask(field.get("value") or "") or " ".join(each["value"] for each in chosen if each)
