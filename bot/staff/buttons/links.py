"""When the bot is invited to a Slack Connect channel, staff are offered the link to a customer."""

from dataclasses import dataclass

from bot.conversation.access import require_staff
from bot.jobs.queue import Lease
from bot.settings import Settings
from bot.slack.blocks import ActionId, Content, actions, button, excerpt, mention
from bot.slack.events import Joined
from bot.slack.markup import escape
from bot.slack.rooms import ChannelInfo
from bot.slack.staff_notifier import StaffNotifier
from bot.staff.caller import Caller, RequestHandler
from bot.store import links
from bot.store.links import account_names, likely_customer
from bot.store.mode import Mode
from memory import InvalidInputError, MemoryManager
from memory.text import one_line


@dataclass(frozen=True, slots=True)
class LinkOffers:
    memory: MemoryManager
    channel_info: ChannelInfo
    staff: StaffNotifier
    settings: Settings

    @property
    def clicks(self) -> dict[str, RequestHandler]:
        return {ActionId.LINK: self.link, ActionId.CHOOSE_CUSTOMER: self.choose_customer}

    async def offer(self, job: Joined, lease: Lease) -> None:
        """Nothing is posted in the channel itself, where the customer would read it."""
        channel = await self.channel_info.describe(job.channel, fresh=True)
        if not channel.shared or channel.linked:
            return
        text = (
            f"I was invited to <#{channel.slack_id}>, which is shared with another organization. "
            "Until it is linked to a customer, I answer there only when mentioned."
        )
        choices = [button("Choose a customer", ActionId.CHOOSE_CUSTOMER, channel.slack_id)]
        if guess := likely_customer(channel.name, await account_names(self.memory)):
            name = excerpt(guess, 100)
            text += f" Its name suggests *{name}*, whose history its people could then see."
            label, value = one_line(f"Link to {guess}", 70), f"{channel.slack_id} {guess}"
            choices.insert(0, button(label, ActionId.LINK, value, "primary"))
        await self.staff.send(lease, Content.of(text, actions(*choices)))

    async def choose_customer(self, caller: Caller, slack_id: str) -> None:
        require_staff(caller.person)
        field = {"The customer's id. A new one is created": ""}
        await caller.open_modal("Link the channel", "Link", ActionId.LINK, slack_id, field)

    async def link(self, caller: Caller, value: str) -> None:
        require_staff(caller.person)
        slack_id, _, suggested = value.partition(" ")
        account = suggested or caller.click.text.strip()
        if (channel := await self.channel_info.describe(slack_id)).linked:
            raise InvalidInputError(
                f"That channel belongs to {channel.account}. To change that, use `link` there."
            )
        mode = Mode.DRAFT if self.staff.channel_id else Mode.MENTION
        links.check(self.settings, channel.slack_id, mode)
        remarks = await links.link(self.memory, channel.slack_id, account, mode)
        done = (
            f"{mention(caller.person.id)} linked <#{channel.slack_id}> to "
            f"*{excerpt(account, 100)}*, in {mode} mode."
        )
        await caller.replace_clicked("\n".join([done, *map(escape, remarks)]))
