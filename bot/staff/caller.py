"""Who ran a command or pressed a button, and where."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from bot.jobs.queue import Lease
from bot.slack.blocks import ActionId, Block, Content, modal
from bot.slack.events import Click, Request
from bot.slack.outbox import Outbox
from bot.slack.people import Person
from bot.store.channels import Channel


@dataclass(frozen=True, slots=True)
class Caller:
    person: Person
    channel: Channel
    request: Request
    lease: Lease
    _outbox: Outbox
    replies: list[Block] = field(default_factory=list)  # to a click on Home, which shows them

    @property
    def click(self) -> Click:
        """The request, for the handler of a button or a modal."""
        assert isinstance(self.request, Click)
        return self.request

    async def tell(self, content: Content | str, *, replace: bool = False) -> None:
        """Reply so that only the caller sees it. A string is mrkdwn."""
        content = Content.of(content) if isinstance(content, str) else content
        if self.request.channel:
            await self._outbox.post_ephemeral(self.request, content, replace=replace)
        else:
            self.replies.extend(content.blocks)

    async def replace_clicked(self, text: str) -> None:
        """Put `text` in the place of the message whose button was pressed."""
        if self.click.message_ts and self.click.response_url is None:
            await self._outbox.replace(
                self.channel.slack_id, self.click.message_ts, Content.of(text)
            )
        else:
            await self.tell(text, replace=True)

    async def open_modal(
        self, title: str, submit: str, action: ActionId, value: str, fields: Mapping[str, str]
    ) -> None:
        view = modal(self.click, title, submit, action, value, fields)
        await self._outbox.open_modal(self.click, view)


# The string is a command's text, or a button's value.
RequestHandler = Callable[[Caller, str], Awaitable[None]]
