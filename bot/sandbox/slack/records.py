"""What a workspace holds. Channels, messages and modals change in place, as they do on screen."""

from dataclasses import dataclass, field
from datetime import datetime

from bot.sandbox.slack.screen import (
    Button,
    Control,
    Json,
    blocks_from,
    buttons,
    controls,
    unescape,
    visible_text,
)
from memory import NotFoundError

TEAM_ID = "T0HOME0001"
APP_ID = "A0CASEKEEP"
WORKSPACE_URL = "https://example.slack.com/"


@dataclass(frozen=True)
class SlackUser:
    id: str
    name: str
    kind: str  # member, admin, guest, external or bot
    team_id: str
    bot_id: str | None = None

    @property
    def mention(self) -> str:
        return f"<@{self.id}>"

    @property
    def is_external(self) -> bool:
        return self.kind == "external"


SLACKBOT = SlackUser("USLACKBOT", "Slackbot", "member", TEAM_ID)


@dataclass(eq=False)
class SlackChannel:
    id: str
    name: str
    private: bool = False
    connect: bool = False
    archived: bool = False
    dm_with: SlackUser | None = None
    members: dict[str, SlackUser] = field(default_factory=dict, repr=False)
    # `timeline` is what the channel itself shows, oldest first; `by_ts` has the replies too.
    timeline: list["SlackMessage"] = field(default_factory=list, repr=False)
    by_ts: dict[str, "SlackMessage"] = field(default_factory=dict, repr=False)

    @property
    def type(self) -> str:
        return "im" if self.dm_with else "group" if self.private else "channel"

    def root_of(self, ts: str | None) -> "SlackMessage | None":
        """The first message of the thread that this one is in, unless either is gone."""
        message = self.by_ts.get(ts or "")
        return self.by_ts.get(message.thread_ts or message.ts) if message else None


class Surface:
    """Anything that shows blocks: a message, a modal or the Home tab."""

    blocks: list[Json]

    @property
    def visible_text(self) -> str:
        return visible_text(self.blocks)

    @property
    def buttons(self) -> list[Button]:
        return buttons(self.blocks)

    @property
    def labels(self) -> list[str]:
        return [button.label for button in self.buttons]

    @property
    def controls(self) -> list[Control]:
        return controls(self.blocks)

    def button(self, name: str, *, after: str = "") -> Button:
        """The first button with this label, action id or value, from the text `after` on."""
        for button in buttons(blocks_from(self.blocks, after)):
            if name in (button.label, button.action_id, button.value):
                return button
        raise NotFoundError(f"There is no button {name!r}. Choose from {self.labels}.")


@dataclass(eq=False)
class SlackMessage(Surface):
    channel: SlackChannel
    user: SlackUser
    ts: str
    text: str = ""
    thread_ts: str | None = None
    subtype: str | None = None
    blocks: list[Json] = field(default_factory=list, repr=False)
    attachments: list[Json] = field(default_factory=list, repr=False)
    files: list[Json] = field(default_factory=list, repr=False)
    metadata: Json | None = field(default=None, repr=False)
    only_for: SlackUser | None = field(default=None, repr=False)  # set on an ephemeral message
    # User and group ids, and "here", "channel" or "everyone".
    pings: frozenset[str] = field(default=frozenset(), repr=False)
    replies: list["SlackMessage"] = field(default_factory=list, repr=False)
    reactions: dict[str, list[str]] = field(default_factory=dict, repr=False)
    edited_ts: str | None = field(default=None, repr=False)
    deleted: bool = field(default=False, repr=False)

    @property
    def visible_text(self) -> str:
        """What a reader sees, markup included. Beside blocks, `text` is only a notification."""
        return visible_text(self.blocks) if self.shows_blocks else unescape(self.text)

    @property
    def shows_blocks(self) -> bool:
        """A person's blocks only repeat their text."""
        return bool(self.user.bot_id and self.blocks)


@dataclass(eq=False)
class SlackView(Surface):
    """What the bot shows to one person outside any channel. Their Home tab is one."""

    id: str
    user: SlackUser
    view: Json
    hash: str

    def __post_init__(self) -> None:
        self.show(self.view, self.hash)

    def show(self, view: Json, hash: str) -> None:
        self.view, self.blocks, self.hash = view, view["blocks"], hash


@dataclass(eq=False)
class Modal(SlackView):
    is_open: bool = True

    @property
    def title(self) -> str:
        return str(self.view["title"]["text"])

    @property
    def fields(self) -> dict[str, str]:
        """Each input's label, and what it holds when the modal opens."""
        return {control.label: control.initial for control in self.controls if control.is_input}


@dataclass(eq=False)
class Interaction:
    """A command, a click or a submission. `messages` grows as the bot responds to it."""

    id: str
    user: SlackUser
    at: datetime
    channel: SlackChannel | None = None
    clicked: SlackMessage | None = None
    acked: bool = False
    messages: list[SlackMessage] = field(default_factory=list)

    @property
    def visible_text(self) -> str:
        return "\n".join(message.visible_text for message in self.messages)
