"""What people do in the workspace."""

import re
import secrets
from collections.abc import Mapping

from bot.sandbox.slack import shapes
from bot.sandbox.slack.events import COMMAND, INTERACTIVE, EventDelivery, Events, Link, Timeline
from bot.sandbox.slack.records import (
    APP_ID,
    Interaction,
    Modal,
    SlackChannel,
    SlackMessage,
    SlackUser,
    SlackView,
)
from bot.sandbox.slack.screen import Button, Control, Json, rich_text, wire_text, with_ids
from bot.sandbox.slack.workspace import Workspace
from memory import Clock, InvalidInputError


class RefusedError(Exception):
    """Becomes `{"ok": false, "error": ...}`."""

    def __init__(self, error: str, detail: str = "", **fields: str) -> None:
        super().__init__(f"{error}: {detail}" if detail else error)
        self.error, self.detail, self.fields = error, detail, fields


class Activity(Workspace):
    """Posts, edits and reactions. Each returns once its event has had its first delivery."""

    def __init__(self, url: str, clock: Clock) -> None:
        super().__init__(url, clock)
        self.link = Link(self.changes)
        self.events = Events(self, self.link)
        self.timeline = Timeline(self, self.events)

    async def post(
        self, user: SlackUser, where: SlackChannel | SlackMessage, text: str
    ) -> SlackMessage:
        """Posts in a channel, or replies in a message's thread.

        `text` is as typed: it is escaped, except for tokens such as `user.mention` and `<url|a>`.
        """
        message = self.timeline.add(self._typed(user, where, text))
        await self.timeline.announcements[message].tried()
        return message

    async def edit(self, message: SlackMessage, text: str) -> None:
        fields = {"text": wire_text(text), "blocks": rich_text(text), "edited_ts": self.new_ts()}
        await _tried(self.timeline.change(_existing(message), **fields))

    async def delete(self, message: SlackMessage) -> None:
        """A root that has replies becomes a tombstone."""
        await _tried(self.timeline.remove(_existing(message)))

    async def react(
        self, user: SlackUser, message: SlackMessage, name: str = "white_check_mark"
    ) -> None:
        """Reacting again sends the event again, as taking it back and adding it anew would."""
        self.join(user, message.channel)
        users = _existing(message).reactions.setdefault(name, [])
        if user.id not in users:
            users.append(user.id)
        await self._announce_reaction("reaction_added", user, message, name)

    async def unreact(
        self, user: SlackUser, message: SlackMessage, name: str = "white_check_mark"
    ) -> None:
        users = _existing(message).reactions.get(name, [])
        if user.id not in users:
            raise InvalidInputError(f"{user.name} has not reacted with :{name}:.")
        users.remove(user.id)
        if not users:
            del message.reactions[name]
        await self._announce_reaction("reaction_removed", user, message, name)

    async def open_home(self, user: SlackUser, tab: str = "home") -> None:
        """Opens the app's "home" or "messages" tab. `home(user)` gives what the bot publishes."""
        channel = self.dm(user)
        event: Json = {
            "type": "app_home_opened",
            "user": user.id,
            "channel": channel.id,
            "tab": tab,
        }
        if tab == "home" and (published := self.home(user)):
            event["view"] = shapes.view_json(published)
        await self._announce(channel, event)

    def join(self, user: SlackUser, channel: SlackChannel) -> None:
        """Adds a member without a notice."""
        channel.members[user.id] = user

    def content_of(self, arguments: Json) -> Json:
        """The fields of a message that the bot sent. The tests' Slack also checks its limits."""
        blocks = with_ids(arguments.get("blocks") or [])
        return {"text": arguments.get("text") or "", "blocks": blocks}

    def view_of(self, view: Json, kind: str) -> Json:
        """A view that the bot sent as a "modal" or as "home". The tests' Slack checks it too."""
        return view | {"blocks": with_ids(view["blocks"])}

    def _typed(
        self, user: SlackUser, where: SlackChannel | SlackMessage, text: str
    ) -> SlackMessage:
        channel = where if isinstance(where, SlackChannel) else where.channel
        if channel.archived:
            raise InvalidInputError(f"#{channel.name} is archived. Post somewhere else.")
        self.join(user, channel)
        thread_ts = None if isinstance(where, SlackChannel) else where.thread_ts or where.ts
        return SlackMessage(
            channel, user, self.new_ts(), wire_text(text), thread_ts, blocks=rich_text(text)
        )

    async def _announce_reaction(
        self, kind: str, user: SlackUser, message: SlackMessage, name: str
    ) -> None:
        await self._announce(message.channel, shapes.reaction_event(kind, message, user, name))

    async def _announce(self, channel: SlackChannel, event: Json) -> None:
        self.changes.count()
        await self.events.emit(event | {"event_ts": self.new_ts()}, channel).tried()


def _existing(message: SlackMessage) -> SlackMessage:
    if message.deleted:
        raise InvalidInputError("That message has been deleted. Choose another.")
    return message


async def _tried(delivery: EventDelivery | None) -> None:
    if delivery:
        await delivery.tried()


class Interactions(Activity):
    """Commands, clicks and modal submissions. Slack sends each once, and never retries."""

    async def command(self, user: SlackUser, channel: SlackChannel, line: str) -> Interaction:
        """Runs a slash command, such as "/recall exports", and returns once it is acked."""
        if user.is_external:
            raise InvalidInputError(
                f"{user.name} is from another organization, so cannot run our slash commands. "
                "Mention the bot instead."
            )
        name, _, text = line.partition(" ")
        interaction = self._begin(user, channel)
        payload = self._handles(interaction) | {
            "command": name,
            "text": re.sub(r"<@(\w+)>", self._labelled, wire_text(text.strip())),
            "user_id": user.id,
            "user_name": user.name,
            "team_id": self.team_id,
            "channel_id": channel.id,
            "channel_name": "directmessage" if channel.dm_with else channel.name,
        }
        if response := await self._send(COMMAND, payload, interaction):
            self.respond(interaction, response)
        return interaction

    async def click(
        self, user: SlackUser, surface: SlackMessage | SlackView, button: Button | str
    ) -> Interaction:
        """Presses a button by label, action id or value.

        To press one that has since gone, as a stale screen can, keep `surface.button(name)`.
        """
        if isinstance(button, str):
            button = surface.button(button)
        action = {
            "type": button.element["type"],
            "action_id": button.action_id,
            "block_id": button.block_id,
            "text": {"type": "plain_text", "text": button.label},
        } | ({} if button.value is None else {"value": button.value})
        return await self._act(user, surface, action)

    async def choose(
        self, user: SlackUser, surface: SlackMessage | SlackView, control: Control, value: str
    ) -> Interaction:
        """Picks an option, a user's id or an ISO date, or types into an input and presses Enter."""
        if not control.sends_action:
            raise InvalidInputError(f"{control.label!r} has no dispatch_action, so sends nothing.")
        ids = {"action_id": control.action_id, "block_id": control.block_id}
        return await self._act(user, surface, ids | control.state(value))

    async def submit(self, modal: Modal, values: Mapping[str, str]) -> Interaction:
        """Submits inputs by label, block id or action id."""
        if not modal.is_open or "submit" not in modal.view:
            raise InvalidInputError("Only an open modal with a submit button can be submitted.")
        view = _filled_in(modal, values)
        interaction = self._begin(modal.user)
        payload = self._interactive("view_submission", interaction) | {"view": view}
        response = await self._send(INTERACTIVE, payload, interaction)
        modal.errors = response.get("errors", {})
        if response.get("response_action") == "update":
            modal.show(self.view_of(response["view"], "modal"), self.new_ts())
        elif interaction.acked and not modal.errors:
            modal.is_open = False
        self.changes.count()
        return interaction

    def dismiss(self, modal: Modal) -> None:
        modal.is_open = False
        self.changes.count()

    def respond(self, interaction: Interaction, body: Json) -> None:
        """Shows what the bot sent to a response URL, or with a command's ack."""
        original = interaction.clicked or next(reversed(interaction.messages), None)
        if original and original.deleted:
            original = None
        if body.get("delete_original"):
            if original:
                self.timeline.remove(original)
            return
        content = self.content_of(body)
        if original and body.get("replace_original", interaction.clicked is not None):
            self.timeline.change(original, **content)
            message = original
        elif interaction.channel:
            reader = None if body.get("response_type") == "in_channel" else interaction.user
            message = SlackMessage(interaction.channel, self.bot, self.new_ts(), **content)
            message.only_for, message.thread_ts = reader, body.get("thread_ts")
            self.timeline.add(message)
        else:
            raise RefusedError("invalid_token")
        if message not in interaction.messages:
            interaction.messages.append(message)

    async def _act(
        self, user: SlackUser, surface: SlackMessage | SlackView, action: Json
    ) -> Interaction:
        """An action in a view has no channel, no message and no response URL."""
        reader = surface.user if isinstance(surface, SlackView) else surface.only_for
        if reader not in (None, user):
            raise InvalidInputError(f"{user.name} cannot see that. Click as its reader.")
        if isinstance(surface, SlackView):
            interaction, place = self._begin(user), _in_view(surface, action)
        else:
            interaction, place = self._begin(user, surface.channel, surface), _in_message(surface)
        actions = {"actions": [action | {"action_ts": self.new_ts()}]}
        payload = self._interactive("block_actions", interaction) | place | actions
        await self._send(INTERACTIVE, payload, interaction)
        return interaction

    def _begin(
        self,
        user: SlackUser,
        channel: SlackChannel | None = None,
        clicked: SlackMessage | None = None,
    ) -> Interaction:
        if channel:
            self.join(user, channel)
        interaction = Interaction(secrets.token_hex(12), user, self.clock(), channel, clicked)
        self.interactions[interaction.id] = interaction
        return interaction

    async def _send(self, kind: str, payload: Json, interaction: Interaction) -> Json:
        outcome = await self.link.send(kind, payload)
        interaction.acked = not outcome.failure
        return outcome.response

    def _handles(self, interaction: Interaction) -> Json:
        handles = {"api_app_id": APP_ID, "trigger_id": interaction.id}
        if interaction.channel:
            handles["response_url"] = f"{self.url}/respond/{interaction.id}"
        return handles

    def _interactive(self, kind: str, interaction: Interaction) -> Json:
        user = interaction.user
        return self._handles(interaction) | {
            "type": kind,
            "user": {"id": user.id, "username": user.name, "team_id": user.team_id},
            "team": {"id": self.team_id if interaction.channel else user.team_id},
            "is_enterprise_install": False,
        }

    def _labelled(self, mention: re.Match[str]) -> str:
        user = self.users.get(mention[1])
        return f"<@{user.id}|{shapes.user_json(user)['name']}>" if user else mention[0]


def _in_message(message: SlackMessage) -> Json:
    channel = message.channel
    container = {
        "type": "message",
        "message_ts": message.ts,
        "channel_id": channel.id,
        "is_ephemeral": message.only_for is not None,
    } | ({"thread_ts": message.thread_ts} if message.thread_ts else {})
    place = {"container": container, "channel": {"id": channel.id, "name": channel.name}}
    return place if message.only_for else place | {"message": shapes.message_json(message)}


def _in_view(shown: SlackView, action: Json) -> Json:
    view = shapes.view_json(shown)
    if state := view["state"]["values"].get(action["block_id"], {}).get(action["action_id"]):
        state |= {name: action[name] for name in state}
    return {"container": {"type": "view", "view_id": shown.id}, "view": view}


def _filled_in(modal: Modal, values: Mapping[str, str]) -> Json:
    unused, view = dict(values), shapes.view_json(modal)
    for control in (each for each in modal.controls if each.is_input):
        given = (unused.pop(name) for name in control.names if name in unused)
        value = next(given, control.initial)
        if control.is_required and not value:
            raise InvalidInputError(f"{control.label!r} is required. Fill it in.")
        view["state"]["values"][control.block_id][control.action_id] = control.state(value)
    if unused:
        raise InvalidInputError(f"No input is named {list(unused)}. Use {list(modal.fields)}.")
    return view
