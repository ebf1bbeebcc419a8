"""Sends each command and click to its handler, and tells the person when it cannot be done."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

import structlog
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.jobs.job import Later
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.cards import Card, Cards, render_reply
from bot.runtime.feature import Handler, Registry
from bot.runtime.staff import Notify, because
from bot.settings import COMMAND_ROLES, Settings
from bot.slack.api import SlackError
from bot.slack.blocks import Block, Content, form, message_modal, text_areas
from bot.slack.events import Click, Command, Request
from bot.slack.markup import escape
from bot.slack.outbox import Outbox
from bot.slack.people import People, Person
from bot.slack.rooms import Rooms
from bot.store.channels import Channel
from memory import CasekeepError, StaleError, StoreError

_NO_CHANNEL = Channel("", "", "", datetime.min.replace(tzinfo=UTC), direct=True)  # Home's
_HELP_ENDING = (
    "In a thread or from another organization, mention me instead: `recall exports`, `resolve`."
)

log = structlog.get_logger()

# Home is to be drawn again after a click there, under these replies to the click.
clicked_on_home = feature.Hook[[Person, Click, Sequence[Content | Card]], None]()


class NotAllowedError(CasekeepError):
    """Shown to the person who tried."""


@dataclass(frozen=True, slots=True)
class Caller:
    """Who ran a command or pressed a button, and where."""

    person: Person
    channel: Channel
    request: Request
    lease: Lease
    _outbox: Outbox
    _registry: Registry
    replies: list[Content | Card] = field(default_factory=list)  # kept, where there is no channel

    @property
    def click(self) -> Click:
        """The request, for the handler of a button or a modal."""
        assert isinstance(self.request, Click)
        return self.request

    def chosen(self, id: str) -> list[str]:
        """The values that were chosen in a modal's `menus` or `checkboxes` with this id."""
        fields = self.click.fields
        return " ".join(fields[each] for each in fields if each.partition("-")[0] == id).split()

    def require_staff(self) -> None:
        if not self.person.staff:
            raise NotAllowedError("Only support staff can do that.")

    async def tell(self, *parts: Content | Card | str, replace: bool = False) -> None:
        """Reply so that only the caller sees it. A string is mrkdwn.

        Home is often drawn again, and only a card stays there. So a card is for what the caller
        cannot get back by clicking once more.
        """
        reply = [Content.of(each) if isinstance(each, str) else each for each in parts]
        if not self.request.channel:
            self.replies.extend(reply)
        elif (content := await render_reply(self._registry, reply)).blocks:
            await self._outbox.post_ephemeral(self.request, content, replace=replace)

    async def update_copy(self, card: Card) -> None:
        """A posted card is drawn again by itself, but a private copy that was clicked is not."""
        if self.click.response_url or self.click.on_home:
            await self.tell(card, replace=True)

    async def replace_clicked(self, text: str) -> None:
        """Put `text` in the place of the message whose button was pressed."""
        if self.click.message_ts and self.click.response_url is None:
            with suppress(SlackError):
                await self._outbox.replace(
                    self.channel.slack_id, self.click.message_ts, Content.of(text)
                )
                return
        await self.tell(text, replace=True)

    async def open_modal(
        self,
        title: str,
        submit: str,
        action: str,
        value: str,
        fields: Mapping[str, str],
        *more: Block,
    ) -> None:
        """`fields` are text areas, each a label and its first text. `more` are other inputs."""
        metadata = f"{self.click.origin} {value}"
        view = form(title, submit, action, metadata, [*text_areas(fields), *more])
        await self._outbox.open_modal(self.click, view)


@dataclass(frozen=True, slots=True)
class Dispatcher:
    settings: Settings
    registry: Registry
    queue: Queue
    cards: Cards
    people: People
    rooms: Rooms
    outbox: Outbox

    @feature.job(Command)
    async def take_command(self, command: Command, lease: Lease) -> None:
        roles = dict(zip(self.settings.casekeep_commands, COMMAND_ROLES, strict=True))
        name, text = roles.get(command.name, command.name), command.text.strip()
        word = next(iter(text.split()), "")
        caller = await self._caller(command, lease)
        if subcommand := self.registry.find("command", f"{name} {word.lower()}"):
            await self._run(subcommand, caller, text.removeprefix(word).strip())
        elif handler := self.registry.find("command", name):
            await self._run(handler, caller, text)
        else:
            await caller.tell(
                "That command is not in `CASEKEEP_COMMANDS`, so I don't know what it is for."
            )

    @feature.command("memory help", bare=True)
    async def help(self, caller: Caller, _: str) -> None:
        await caller.tell(self.help_text())

    def help_text(self) -> str:
        described = [each for each in self.registry.all("command") if each.usage]
        lines = [each.usage for each in described if not each.staff]
        lines += ["*For staff*", *(each.usage for each in described if each.staff), _HELP_ENDING]
        names = dict(zip(COMMAND_ROLES, self.settings.casekeep_commands, strict=True))
        return escape("\n".join(lines).format_map(names))

    @feature.job(Click)
    async def take_click(self, click: Click, lease: Lease) -> None:
        if (handler := self.registry.find("button", click.action)) is None:
            return
        caller = await self._caller(click, lease)
        was_done = await self._run(handler, caller, click.value)
        if click.on_home:
            # The top of Home may be out of sight, so what must not be missed comes in a modal.
            was_shown = (click.modal_id or not was_done) and await self._show_in_modal(caller)
            replies = [] if was_shown else caller.replies
            await self.registry.ask(clicked_on_home, caller.person, click, replies)

    @feature.failure(Request)
    async def apologize(self, conn: AsyncConnection, job: Request, cause: str) -> None:
        text = f"What you asked me to do did not finish {because(cause)} Please try again."
        await self.queue.put(conn, Notify(text=text, user=job.user))

    async def _caller(self, request: Request, lease: Lease) -> Caller:
        person, channel = await self.people.verify(request.user), _NO_CHANNEL
        if request.channel:
            channel = await self.rooms.describe(request.channel)
            channel = await self.rooms.with_readers(channel, person)
        return Caller(person, channel, request, lease, self.outbox, self.registry)

    async def _run(self, handler: Handler, caller: Caller, text: str) -> bool:
        """False if the request was refused."""
        try:
            if handler.staff:
                caller.require_staff()
            await handler.run(caller, text)
        except (StaleError, StoreError):
            raise
        except CasekeepError as error:
            log.info("request_refused", user=caller.person.id, error=error)
            await caller.tell(_refusal(error, caller.request))
            return False
        await self.cards.follow_memory()
        return True

    async def _show_in_modal(self, caller: Caller) -> bool:
        """False if the modal has been closed, or the click is too old to open one."""
        click, content = caller.click, await render_reply(self.registry, caller.replies)
        view = message_modal(content if content.blocks else Content.of("Done."), click.origin)
        try:
            if click.modal_id:
                await self.outbox.update_modal(click.modal_id, view)
            else:
                await self.outbox.open_modal(click, view)
        except (SlackError, Later):
            return False
        return True


def _refusal(error: CasekeepError, request: Request) -> Content:
    """A modal is gone by the time that it is refused, so the refusal gives its text back."""
    text = str(error)
    if isinstance(request, Click) and request.fields and request.text:
        text += f" You wrote: {request.text}"
    return Content.in_full(text)
