"""What the page can ask for, each done as the person being played."""

import re
from dataclasses import asdict
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints, TypeAdapter

from bot.sandbox.company import Company, Persona
from bot.sandbox.slack.records import SlackChannel, SlackMessage, SlackUser, SlackView
from bot.sandbox.slack.screen import Json
from memory import InvalidInputError, NotFoundError

LONGEST_MESSAGE = 40_000  # Slack's own limit

Text = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_MESSAGE)
]


class Player:
    """One person in one channel. The page may be out of date, so what it names may be gone."""

    def __init__(self, company: Company, channel: SlackChannel, user: SlackUser) -> None:
        self.company = company
        self.slack = company.harness.slack
        self.channel = channel
        self.user = user

    def with_mentions(self, text: str) -> str:
        people = [self.slack.bot, *self.company.staff, *self.company.cast(self.channel).values()]
        mentions = {user.name.lower(): user.mention for user in people}
        return re.sub(r"(?<![\w<])@(\w+)", lambda at: mentions.get(at[1].lower(), at[0]), text)

    def message(self, ts: str) -> SlackMessage:
        ephemeral = {each.ts: each for each in self.slack.ephemerals(self.user)}
        if message := self.channel.by_ts.get(ts) or ephemeral.get(ts):
            return message
        raise NotFoundError("That message is gone.")

    def own_message(self, ts: str) -> SlackMessage:
        if (message := self.message(ts)).user is not self.user:
            raise InvalidInputError(f"Only {message.user.name} can change that message.")
        return message

    def surface(self, name: str) -> SlackMessage | SlackView:
        """By a message's `ts`, or a view's id."""
        views = (self.slack.home(self.user), *self.slack.modals(self.user))
        view = next((each for each in views if each and each.id == name), None)
        return view or self.message(name)


class PageAction(BaseModel):
    """Its `run` may return changes to where the page is looking, such as a new thread."""

    channel: str
    part: Persona


class Say(PageAction):
    do: Literal["say"]
    text: Text
    thread: str | None = None

    async def run(self, me: Player) -> Json:
        if re.match(r"/[\w-]+(\s|$)", self.text):
            await self._run_command(me)
            return {}
        where = me.message(self.thread) if self.thread else me.channel
        posted = await me.slack.post(me.user, where, me.with_mentions(self.text))
        return {} if self.thread else {"thread": posted.ts}

    async def _run_command(self, me: Player) -> None:
        name, *rest = self.text.split(maxsplit=1)
        known = me.company.harness.settings.casekeep_commands
        if name not in known:
            raise InvalidInputError(f"{name} is not a command here. Try {', '.join(known)}.")
        if me.user.is_external:
            raise InvalidInputError(
                "Slack keeps slash commands from other organizations. Switch to the engineer, "
                f"or write “@casekeep {name[1:]}”."
            )
        await me.slack.command(me.user, me.channel, me.with_mentions(" ".join([name, *rest])))


class EditMessage(PageAction):
    do: Literal["edit"]
    message: str
    text: Text

    async def run(self, me: Player) -> None:
        await me.slack.edit(me.own_message(self.message), me.with_mentions(self.text))


class DeleteMessage(PageAction):
    do: Literal["delete"]
    message: str

    async def run(self, me: Player) -> None:
        await me.slack.delete(me.own_message(self.message))


class ToggleReaction(PageAction):
    do: Literal["react"]
    message: str
    name: Annotated[str, StringConstraints(pattern=r"^[\w+-]{1,50}$")]

    async def run(self, me: Player) -> None:
        message = me.message(self.message)
        has_reacted = me.user.id in message.reactions.get(self.name, ())
        await (me.slack.unreact if has_reacted else me.slack.react)(me.user, message, self.name)


class Press(PageAction):
    do: Literal["click"]
    surface: str
    action: str
    value: str | None

    async def run(self, me: Player) -> None:
        surface = me.surface(self.surface)
        for button in surface.buttons:
            if (button.action_id, button.value) == (self.action, self.value):
                await me.slack.click(me.user, surface, button)
                return
        raise NotFoundError("That button is gone.")


class Choose(PageAction):
    do: Literal["choose"]
    surface: str
    block: str
    action: str
    value: str

    async def run(self, me: Player) -> None:
        surface = me.surface(self.surface)
        for control in (each for each in surface.controls if each.action_id == self.action):
            # A block without an id of its own gets a new one each time that it is published.
            if control.block_id == self.block or control.is_input:
                await me.slack.choose(me.user, surface, control, self.value)
                return
        raise NotFoundError("That menu is gone.")


class CloseModal(PageAction):
    do: Literal["close"]
    modal: str
    values: dict[str, str] | None = None  # None cancels

    async def run(self, me: Player) -> None:
        modal = next((each for each in me.slack.modals(me.user) if each.id == self.modal), None)
        if modal is None:
            raise NotFoundError("That form is already closed.")
        if self.values is None:
            me.slack.dismiss(modal)
        else:
            await me.slack.submit(modal, self.values)


class OpenHome(PageAction):
    do: Literal["open_home"]

    async def run(self, me: Player) -> None:
        await me.slack.open_home(me.user)


class TrySuggestion(PageAction):
    do: Literal["try"]
    title: str

    async def run(self, me: Player) -> Json:
        return asdict(await me.company.play(self.title))


class SkipAhead(PageAction):
    do: Literal["skip"]
    hours: Annotated[int, Field(ge=1, le=168)]

    async def run(self, me: Player) -> None:
        await me.company.skip(timedelta(hours=self.hours))


MessageAction = Say | EditMessage | DeleteMessage | ToggleReaction
AnyAction = MessageAction | Press | Choose | CloseModal | OpenHome | TrySuggestion | SkipAhead
_ACTION: TypeAdapter[AnyAction] = TypeAdapter(Annotated[AnyAction, Field(discriminator="do")])


async def perform(company: Company, request: bytes) -> Json:
    action = _ACTION.validate_json(request)
    channel = await company.enter(action.channel)
    return await action.run(Player(company, channel, company.actor(channel, action.part))) or {}
