"""Where the bot speaks, and for whom: each channel's link and mode, and the pause switch."""

from dataclasses import dataclass

from bot.jobs.queue import Lease
from bot.runtime import feature
from bot.runtime.requests import Caller
from bot.runtime.staff import Staff
from bot.settings import Settings
from bot.slack.blocks import Content, actions, button, excerpt, mention
from bot.slack.events import Joined
from bot.slack.markup import escape
from bot.slack.message_text import plain
from bot.slack.rooms import Rooms
from bot.store import links
from bot.store.account_names import account_names, likely_customer, near_customers
from bot.store.channels import Channels
from bot.store.markers import set_paused
from bot.store.mode import Mode
from memory import InvalidInputError, MemoryManager
from memory.text import check_id, one_line

_MODES = {
    Mode.AUTO: "I answer new questions here myself.",
    Mode.DRAFT: "I draft answers in the staff channel, and post only what staff send.",
    Mode.MENTION: "I answer here only when mentioned.",
}


@dataclass(frozen=True, slots=True)
class Links:
    settings: Settings
    memory: MemoryManager
    channels: Channels
    rooms: Rooms
    staff: Staff

    @feature.command(
        "memory link",
        "`{memory} link <customer> [auto|draft|mention]` ties this channel to a customer; "
        "`unlink` undoes it.",
        staff=True,
    )
    async def link(self, caller: Caller, text: str) -> None:
        words = [word for word in plain(text, {}).split() if word not in ("--customer", "--mode")]
        mode = Mode(words.pop().lower()) if words and words[-1].lower() in _MODES else Mode.DRAFT
        if not words:
            raise InvalidInputError("Name the customer: `link acme`, or `link acme auto`.")
        channel = caller.channel
        links.check(self.settings, channel.slack_id, mode, instead="`mention` after the name")
        account = " ".join(words)
        if not await self._asks(caller, channel.slack_id, account, mode):
            await caller.tell(await self._link(channel.slack_id, account, mode))

    @feature.button("link_chosen", staff=True)
    async def link_chosen(self, caller: Caller, value: str) -> None:
        slack_id, mode, account = value.split(" ", 2)
        links.check(self.settings, slack_id, Mode(mode))
        await caller.tell(await self._link(slack_id, account, Mode(mode)), replace=True)

    async def _link(self, slack_id: str, account: str, mode: Mode) -> str:
        remarks = await links.link(self.memory, slack_id, account, mode)
        name = excerpt((await self.memory.customer(account)).id, 100)
        done = f"<#{slack_id}> now belongs to *{name}*. {_MODES[mode]}"
        return "\n".join([f"{done} If I am not in it yet, invite me.", *map(escape, remarks)])

    async def _asks(self, caller: Caller, slack_id: str, account: str, mode: Mode) -> bool:
        """Asks which customer is meant, if the id is new and near a known one."""
        if near := await near_customers(self.memory, check_id(account, "A customer's id")):
            labels = {**{id: f"Link to {id}" for id in near}, account: f"Create {account}"}
            choices = (
                actions(button(one_line(label, 70), "link_chosen", f"{slack_id} {mode} {id}"))
                for id, label in labels.items()
            )
            question = f"There is no customer *{excerpt(account, 100)}* yet. Which do you mean?"
            await caller.tell(Content.of(question, *choices))
        return bool(near)

    @feature.command("memory unlink", staff=True)
    async def unlink(self, caller: Caller, _: str) -> None:
        await self.channels.unlink(caller.channel)
        await caller.tell(
            f"This channel is unlinked, and nothing was erased. {_MODES[Mode.MENTION]}"
        )

    @feature.command(
        "memory mode", "`{memory} mode <auto|draft|mention>` sets when I speak here.", staff=True
    )
    async def set_mode(self, caller: Caller, text: str) -> None:
        if text.lower() not in _MODES:
            now = f"This channel's mode is `{caller.channel.mode}`."
            raise InvalidInputError(f"{now} To change it, add `auto`, `draft` or `mention`.")
        if not caller.channel.linked:
            raise InvalidInputError(f"Link this channel first: `link <customer> {text.lower()}`.")
        mode = Mode(text.lower())
        links.check(self.settings, caller.channel.slack_id, mode)
        await self.channels.change(caller.channel, link_mode=mode)
        await caller.tell(_MODES[mode])

    @feature.command(
        "memory pause",
        "`{memory} pause` stops all answers while I keep listening; `resume` starts them again.",
        staff=True,
        bare=True,
    )
    async def pause(self, caller: Caller, _: str) -> None:
        async with caller.lease.holding() as conn:
            await set_paused(conn, True)
        await caller.tell("Paused in every channel. I keep listening, and answer nothing.")

    @feature.command("memory resume", staff=True, bare=True)
    async def resume(self, caller: Caller, _: str) -> None:
        async with caller.lease.holding() as conn:
            await set_paused(conn, False)
        await caller.tell("I answer new messages again. Those I missed are still waiting.")

    @feature.job(Joined)
    async def offer(self, job: Joined, lease: Lease) -> None:
        """Nothing is posted in the channel itself, where the customer would read it."""
        channel = await self.rooms.refresh(job.channel)
        if not channel.shared or channel.linked:
            return
        text = (
            f"I was invited to <#{channel.slack_id}>, which is shared with another organization. "
            "Until it is linked to a customer, I answer there only when mentioned."
        )
        choices = [button("Choose a customer", "choose_customer", channel.slack_id)]
        if guess := likely_customer(channel.name, await account_names(self.memory)):
            name = excerpt(guess, 100)
            text += f" Its name suggests *{name}*, whose history its people could then see."
            label, value = one_line(f"Link to {guess}", 70), f"{channel.slack_id} {guess}"
            choices.insert(0, button(label, "link", value, "primary"))
        await self.staff.send(lease, Content.of(text, actions(*choices)))

    @feature.button("choose_customer", staff=True)
    async def choose_customer(self, caller: Caller, slack_id: str) -> None:
        field = {"The customer's id. A new one is created": ""}
        await caller.open_modal("Link the channel", "Link", "link", slack_id, field)

    @feature.button("link", staff=True)
    async def accept_offer(self, caller: Caller, value: str) -> None:
        slack_id, _, suggested = value.partition(" ")
        account = suggested or caller.click.text.strip()
        if (channel := await self.rooms.describe(slack_id)).linked:
            raise InvalidInputError(
                f"That channel belongs to {channel.account}. To change that, use `link` there."
            )
        mode = Mode.DRAFT if self.staff.channel_id else Mode.MENTION
        links.check(self.settings, channel.slack_id, mode)
        if await self._asks(caller, channel.slack_id, account, mode):
            return
        remarks = await links.link(self.memory, channel.slack_id, account, mode)
        done = (
            f"{mention(caller.person.id)} linked <#{channel.slack_id}> to "
            f"*{excerpt(account, 100)}*, in {mode} mode."
        )
        await caller.replace_clicked("\n".join([done, *map(escape, remarks)]))
