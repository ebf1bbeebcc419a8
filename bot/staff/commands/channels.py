"""`/memory link`, `unlink` and `mode`."""

from dataclasses import dataclass

from bot.conversation.access import require_staff
from bot.settings import Settings
from bot.slack.blocks import excerpt
from bot.slack.markup import escape
from bot.slack.message_text import plain
from bot.staff.caller import Caller, RequestHandler
from bot.store import links
from bot.store.channels import Channels
from bot.store.mode import Mode
from memory import InvalidInputError, MemoryManager

_MODES = {
    Mode.AUTO: "I answer new questions here myself.",
    Mode.DRAFT: "I draft answers in the staff channel, and post only what staff send.",
    Mode.MENTION: "I answer here only when mentioned.",
}


@dataclass(frozen=True, slots=True)
class ChannelCommands:
    memory: MemoryManager
    channels: Channels
    settings: Settings

    @property
    def subcommands(self) -> dict[str, RequestHandler]:
        return {"link": self.link, "unlink": self.unlink, "mode": self.set_mode}

    async def link(self, caller: Caller, text: str) -> None:
        require_staff(caller.person)
        words = [word for word in plain(text, {}).split() if word not in ("--customer", "--mode")]
        mode = Mode(words.pop().lower()) if words and words[-1].lower() in _MODES else Mode.DRAFT
        if not words:
            raise InvalidInputError("Name the customer: `link acme`, or `link acme auto`.")
        channel = caller.channel
        links.check(self.settings, channel.slack_id, mode, instead="`mention` after the name")
        account = " ".join(words)
        remarks = await links.link(self.memory, channel.slack_id, account, mode)
        done = f"This channel now belongs to *{excerpt(account, 100)}*. {_MODES[mode]}"
        await caller.tell(
            "\n".join([f"{done} If I am not in it yet, invite me.", *map(escape, remarks)])
        )

    async def unlink(self, caller: Caller, _: str) -> None:
        require_staff(caller.person)
        remarks = await links.unlink(self.memory, caller.channel)
        done = f"This channel is unlinked, and nothing was erased. {_MODES[Mode.MENTION]}"
        await caller.tell("\n".join([done, *map(escape, remarks)]))

    async def set_mode(self, caller: Caller, text: str) -> None:
        require_staff(caller.person)
        if text.lower() not in _MODES:
            now = f"This channel's mode is `{caller.channel.mode}`."
            raise InvalidInputError(f"{now} To change it, add `auto`, `draft` or `mention`.")
        if not caller.channel.linked:
            raise InvalidInputError(f"Link this channel first: `link <customer> {text.lower()}`.")
        mode = Mode(text.lower())
        links.check(self.settings, caller.channel.slack_id, mode)
        await self.channels.change(caller.channel, link_mode=mode)
        await caller.tell(_MODES[mode])
