"""What people do in the workspace."""

import secrets
from collections.abc import Mapping

from bot.sandbox.slack import shapes
from bot.sandbox.slack.events import COMMAND, INTERACTIVE, Events, Link, Timeline
from bot.sandbox.slack.records import (
    Interaction,
    Modal,
    SlackChannel,
    SlackMessage,
    SlackUser,
    SlackView,
)
from bot.sandbox.slack.screen import Button, Control, Json, wire_text, with_ids
from bot.sandbox.slack.workspace import Workspace
from memory import Clock, InvalidInputError


class Activity(Workspace):
    """Each action returns once the bot has acked it, or has failed to."""

    def __init__(self, clock: Clock) -> None:
        super().__init__(clock)
        self.link = Link(self.changed)
        self.events = Events(self, self.link)
        self.timeline = Timeline(self, self.events)

    async def post(
        self, user: SlackUser, where: SlackChannel | SlackMessage, text: str
    ) -> SlackMessage:
        """Posts in a channel, or replies in a message's thread.

        `text` is as typed: it is escaped, except for tokens such as `user.mention` and `<url|a>`.
        """
        message = self._new_message(user, where, text)
        await self.timeline.add(message)
        return message

    async def edit(self, message: SlackMessage, text: str) -> None:
        await self.timeline.change(_existing(message), **self._typed(text), edited_ts=self.new_ts())

    async def delete(self, message: SlackMessage) -> None:
        await self.timeline.remove(_existing(message))

    async def react(
        self, user: SlackUser, message: SlackMessage, name: str = "white_check_mark"
    ) -> None:
        """Reacting again sends the event again, as taking it back and adding it anew would."""
        self.join(user, message.channel)
        users = _existing(message).reactions.setdefault(name, [])
        if user.id not in users:
            users.append(user.id)
        event = shapes.reaction_event("reaction_added", message, user, name)
        await self._announce(message.channel, event)

    async def unreact(
        self, user: SlackUser, message: SlackMessage, name: str = "white_check_mark"
    ) -> None:
        users = _existing(message).reactions.get(name, [])
        if user.id not in users:
            raise InvalidInputError(f"{user.name} has not reacted with :{name}:.")
        users.remove(user.id)
        if not users:
            del message.reactions[name]
        event = shapes.reaction_event("reaction_removed", message, user, name)
        await self._announce(message.channel, event)

    async def open_home(self, user: SlackUser) -> None:
        """`home(user)` then gives what the bot publishes."""
        channel = self.dm(user)
        event = {"type": "app_home_opened", "user": user.id, "channel": channel.id, "tab": "home"}
        await self._announce(channel, event)

    async def command(self, user: SlackUser, channel: SlackChannel, line: str) -> Interaction:
        """Runs a slash command, such as "/recall exports"."""
        name, _, text = line.partition(" ")
        payload = {
            "command": name,
            "text": wire_text(text.strip()),
            "user_id": user.id,
            "team_id": self.team_id,
            "channel_id": channel.id,
        }
        interaction = self._begin(user, channel)
        await self._send(COMMAND, payload, interaction)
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
        """Picks an option or a user's id, or types into an input and presses Enter."""
        if not control.sends_action:
            raise InvalidInputError(f"{control.label!r} has no dispatch_action, so sends nothing.")
        ids = {"action_id": control.action_id, "block_id": control.block_id}
        return await self._act(user, surface, ids | control.state(value))

    async def submit(self, modal: Modal, values: Mapping[str, str]) -> Interaction:
        """Submits inputs by label, block id or action id."""
        if not modal.is_open or "submit" not in modal.view:
            raise InvalidInputError("Only an open modal with a submit button can be submitted.")
        view = shapes.view_json(modal, _by_block(modal, values))
        interaction = self._begin(modal.user)
        response = await self._interact("view_submission", {"view": view}, interaction)
        if response.get("response_action") == "update":
            modal.show(self.view_of(response["view"], "modal"), self.new_ts())
        elif interaction.acked and not response:
            modal.is_open = False
        self.changed()
        return interaction

    def dismiss(self, modal: Modal) -> None:
        modal.is_open = False
        self.changed()

    def content_of(self, arguments: Json) -> Json:
        """The fields of a message that the bot sent. The tests' Slack also checks its limits."""
        blocks = with_ids(arguments.get("blocks") or [])
        return {"text": arguments.get("text") or "", "blocks": blocks}

    def view_of(self, view: Json, kind: str) -> Json:
        """A view that the bot sent as a "modal" or as "home". The tests' Slack checks it too."""
        return view | {"blocks": with_ids(view["blocks"])}

    def _typed(self, text: str) -> Json:
        """The fields of a message that a person typed."""
        return {"text": wire_text(text)}

    def _new_message(
        self, user: SlackUser, where: SlackChannel | SlackMessage, text: str
    ) -> SlackMessage:
        channel = where if isinstance(where, SlackChannel) else where.channel
        self.join(user, channel)
        thread_ts = None if isinstance(where, SlackChannel) else where.thread_ts or where.ts
        return SlackMessage(channel, user, self.new_ts(), thread_ts=thread_ts, **self._typed(text))

    async def _announce(self, channel: SlackChannel, event: Json) -> None:
        self.changed()
        await self.events.emit(event | {"event_ts": self.new_ts()}, channel)

    async def _act(
        self, user: SlackUser, surface: SlackMessage | SlackView, action: Json
    ) -> Interaction:
        """An action in a view has no channel, no message and no response URL."""
        if isinstance(surface, SlackView):
            interaction, place = self._begin(user), _in_view(surface)
        else:
            interaction, place = self._begin(user, surface.channel, surface), _in_message(surface)
        actions = {"actions": [action | {"action_ts": self.new_ts()}]}
        await self._interact("block_actions", place | actions, interaction)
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

    async def _interact(self, kind: str, payload: Json, interaction: Interaction) -> Json:
        user = interaction.user
        sender = {
            "user": {"id": user.id, "team_id": user.team_id},
            "team": {"id": self.team_id if interaction.channel else user.team_id},
        }
        return await self._send(INTERACTIVE, {"type": kind} | sender | payload, interaction)

    async def _send(self, kind: str, payload: Json, interaction: Interaction) -> Json:
        """Returns what came with the ack. Slack sends an interaction once, and never retries."""
        handles = {"trigger_id": interaction.id}
        if interaction.channel:
            handles["response_url"] = f"{self.url}/respond/{interaction.id}"
        ack = await self.link.send(kind, payload | handles)
        interaction.acked = not ack.failure
        return ack.response


def _existing(message: SlackMessage) -> SlackMessage:
    if message.deleted:
        raise InvalidInputError("That message has been deleted. Choose another.")
    return message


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


def _in_view(shown: SlackView) -> Json:
    return {"container": {"type": "view", "view_id": shown.id}, "view": shapes.view_json(shown, {})}


def _by_block(modal: Modal, values: Mapping[str, str]) -> dict[str, str]:
    unused, found = dict(values), {}
    for control in (each for each in modal.controls if each.is_input):
        given = (unused.pop(name) for name in control.names if name in unused)
        found[control.block_id] = next(given, control.initial)
        if control.is_required and not found[control.block_id]:
            raise InvalidInputError(f"{control.label!r} is required. Fill it in.")
    if unused:
        raise InvalidInputError(f"No input is named {list(unused)}. Use {list(modal.fields)}.")
    return found
