"""Sends each command and click to its handler, and tells the person when it cannot be done."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import structlog

from bot.jobs.queue import Lease
from bot.settings import COMMAND_ROLES
from bot.slack.events import Click, Command, Request
from bot.slack.markup import escape
from bot.slack.outbox import Outbox
from bot.slack.people import People
from bot.slack.rooms import ChannelInfo
from bot.staff.caller import Caller, RequestHandler
from bot.staff.home.publisher import HomePublisher
from bot.store.channels import Channel
from memory import CasekeepError, StaleError, StoreError

_HOME = Channel("", "", "", datetime.min.replace(tzinfo=UTC), direct=True)  # it has no channel

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Dispatcher:
    slash_names: Sequence[str]
    commands: Mapping[str, RequestHandler]
    clicks: Mapping[str, RequestHandler]
    people: People
    channel_info: ChannelInfo
    outbox: Outbox
    home: HomePublisher

    async def take_command(self, command: Command, lease: Lease) -> None:
        by_slash = dict(zip(self.slash_names, COMMAND_ROLES, strict=True))
        handler = self.commands.get(by_slash.get(command.name, command.name), _unknown)
        await self._run(handler, command, lease, command.text.strip())

    async def take_click(self, click: Click, lease: Lease) -> None:
        if handler := self.clicks.get(click.action):
            caller = await self._run(handler, click, lease, click.value)
            if click.on_home:
                await self.home.after_click(caller)

    async def _run(
        self, handler: RequestHandler, request: Request, lease: Lease, text: str
    ) -> Caller:
        person = await self.people.verify(request.user)
        channel = _HOME
        if request.channel:
            channel = await self.channel_info.describe(request.channel)
            channel = await self.channel_info.note_visitor(channel, person)
        caller = Caller(person, channel, request, lease, self.outbox)
        try:
            await handler(caller, text)
        except (StaleError, StoreError):
            raise
        except CasekeepError as error:
            log.info("request_refused", user=person.id, error=error)
            await caller.tell(escape(str(error)))
        return caller


async def _unknown(caller: Caller, _: str) -> None:
    await caller.tell("That command is not in `CASEKEEP_COMMANDS`, so I don't know what it is for.")
