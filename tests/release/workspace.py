"""Saves the loopback Slack that a release talked to, and puts it back for today's bot."""

from dataclasses import asdict
from datetime import datetime
from types import SimpleNamespace

from bot.sandbox.slack import records

_PLAIN_FIELDS = (
    "ts", "text", "thread_ts", "subtype", "blocks", "metadata", "reactions", "edited_ts",
)  # fmt: skip


def save(slack, named):
    """`named` has the messages and the modals that tests ask for by name."""
    published = [each for channel in slack.channels.values() for each in channel.by_ts.values()]
    modals = {name: each for name, each in named.items() if each in slack.views.values()}
    messages = {name: each for name, each in named.items() if name not in modals}
    ephemeral = [each for each in messages.values() if each.only_for]
    return {
        "url": slack.url,
        "now": slack.clock().isoformat(),
        "users": [asdict(user) for user in slack.users.values()],
        "channels": [
            {name: getattr(each, name) for name in ("id", "name", "private", "connect")}
            | {"dm_with": each.dm_with and each.dm_with.id, "members": list(each.members)}
            for each in slack.channels.values()
        ],
        "messages": [
            {name: value for name in _PLAIN_FIELDS if (value := getattr(each, name))}
            | {"channel": each.channel.id, "user": each.user.id}
            | {"only_for": each.only_for and each.only_for.id}
            for each in published + ephemeral
        ],
        "modals": [_view(each) for each in slack.views.values() if each.is_open],
        "homes": [_view(each) for each in getattr(slack, "homes", {}).values()],
        "interactions": [
            {"id": each.id, "user": each.user.id, "channel": each.channel.id}
            for each in slack.interactions.values()
            if each.channel
        ],
        "named": {name: each.ts for name, each in messages.items()}
        | {name: each.id for name, each in modals.items()},
    }


def _view(shown):
    return {"id": shown.id, "user": shown.user.id, "view": shown.view, "hash": shown.hash}


def load(slack, saved):
    """Replaces what `slack` holds. Returns its people, channels, and named messages and modals."""
    users = {each["id"]: type(slack.bot)(**each) for each in saved["users"]}
    slack.bot = next(user for user in users.values() if user.kind == "bot")
    channels = {}
    for each in saved["channels"]:
        members = {member: users[member] for member in each["members"]}
        people = {"dm_with": users.get(each["dm_with"]), "members": members}
        channels[each["id"]] = records.SlackChannel(**each | people)
    slack.users, slack.channels = users, channels
    slack._dms = {each.dm_with: each for each in channels.values() if each.dm_with}
    messages = {each["ts"]: _put_back(slack, each) for each in saved["messages"]}
    for each in saved["modals"]:
        slack.views[each["id"]] = records.Modal(**each | {"user": users[each["user"]]})
    for each in saved.get("homes", ()):
        user = users[each["user"]]
        slack.homes[user] = records.SlackView(**each | {"user": user})
    now = datetime.fromisoformat(saved["now"])
    for each in saved["interactions"]:
        user, channel = users[each["user"]], channels[each["channel"]]
        slack.interactions[each["id"]] = records.Interaction(each["id"], user, now, channel)
    for _ in range(10_000):  # Skip the ids that the saved workspace has used.
        slack.new_id("")
    return SimpleNamespace(
        **{user.name.lower(): user for user in users.values()},
        channels={channel.name: channel for channel in channels.values()},
        **{name: (messages | slack.views)[id] for name, id in saved["named"].items()},
    )


def _put_back(slack, saved):
    channel = slack.channels[saved["channel"]]
    people = {name: slack.users.get(saved[name]) for name in ("user", "only_for")}
    message = records.SlackMessage(**saved | people | {"channel": channel})
    if message.user is slack.bot:
        slack.posts.append(message)
    if message.only_for is None:
        channel.by_ts[message.ts] = message
        root = channel.by_ts.get(message.thread_ts)
        (root.replies if root else channel.timeline).append(message)
    return message
