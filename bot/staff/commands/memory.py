"""`/memory`: its overview, its help, the pause switch, and the way to its other subcommands."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from bot.conversation.access import require_staff
from bot.settings import COMMAND_ROLES
from bot.slack.blocks import excerpt
from bot.slack.markup import escape
from bot.staff.caller import Caller, RequestHandler
from bot.staff.commands.backlog import Backlog
from bot.staff.commands.recall import RecallCommand
from bot.store import pause
from memory import NotFoundError

_HELP = """\
`{recall} [customer] [words]` shows what I remember.
`{forget} <id, words, me or all>` erases it, after a preview.
`{memory}` shows this channel's customer and, to staff, what is waiting.
`{memory} remember [customer] <key> = <value>` states or corrects a fact.
*For staff*
`{memory} search <words>` looks through every customer's tickets.
`{memory} ask <customer> <question>` answers from their memory, for you alone.
`{memory} link <customer> [auto|draft|mention]` ties this channel to a customer; `unlink` undoes it.
`{memory} mode <auto|draft|mention>` sets when I speak here.
`{memory} pause` stops all answers while I keep listening; `resume` starts them again.
`{memory} promises [customer]` lists what is promised; `promises done <id>` closes one.
`{memory} procedures` lists the playbook, and `{memory} stats [customer]` shows how we are doing.
In a thread or from another organization, mention me instead: `recall exports`, `resolve`."""


@dataclass(frozen=True, slots=True)
class MemoryCommand:
    slash_names: Sequence[str]
    subcommands: Mapping[str, RequestHandler]
    recall: RecallCommand
    backlog: Backlog

    async def run(self, caller: Caller, text: str) -> None:
        name = next(iter(text.split()), "")
        usage = escape(_HELP.format_map(dict(zip(COMMAND_ROLES, self.slash_names, strict=True))))
        match name.lower():
            case "":
                await self._show_overview(caller)
            case "help":
                await caller.tell(usage)
            case "pause" | "resume" as switch:
                await _switch(caller, paused=switch == "pause")
            case known if known in self.subcommands:
                await self.subcommands[known](caller, text.removeprefix(name).strip())
            case _:
                await caller.tell(f"I don't know `{excerpt(name, 50)}`.\n{usage}")

    async def _show_overview(self, caller: Caller) -> None:
        if caller.person.staff:
            await caller.tell(await self.backlog.describe(caller.channel))
            with suppress(NotFoundError):
                await self.recall.run(caller, "")
        else:
            await self.recall.run(caller, "")


async def _switch(caller: Caller, *, paused: bool) -> None:
    require_staff(caller.person)
    async with caller.lease.holding() as conn:
        await pause.switch(conn, paused)
    await caller.tell(
        "Paused in every channel. I keep listening, and answer nothing."
        if paused
        else "I answer new messages again. Those I missed are still waiting."
    )
