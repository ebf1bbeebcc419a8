"""What people did in Slack, as the jobs that deal with it."""

from typing import Any

from pydantic import BaseModel

from bot.jobs.job import Job

HOME_PREFIX = "home:"  # no channel's id starts so


class Post(BaseModel, frozen=True):
    """A Slack message, masked, with only the fields that we read."""

    ts: str
    thread_ts: str | None = None
    user: str | None = None
    bot_id: str | None = None
    username: str | None = None
    text: str | None = None
    blocks: list[Any] | None = None
    attachments: list[Any] | None = None
    files: list[dict[str, Any]] | None = None

    @property
    def parent(self) -> str | None:
        return self.thread_ts if self.thread_ts != self.ts else None


def intake_key(channel: str) -> str:
    return f"intake:{channel}"


class ChannelEvent(Job):
    """A channel's events are taken in order, since a burst or a DM spans several posts."""

    steps_aside = True
    waits_out_outages = True
    max_attempts = 6

    channel: str

    @property
    def key(self) -> str:
        return intake_key(self.channel)


class Posted(ChannelEvent):
    kind = "Posted"
    post: Post
    shared: bool = False
    private: bool = False


class Edited(ChannelEvent):
    kind = "Edited"
    post: Post
    edited_ts: str | None = None
    lost_file: bool = False  # that is the whole change, so it asks nothing new


class Deleted(ChannelEvent):
    kind = "Deleted"
    ts: str


class FileDeleted(Job):
    """Slack does not say where the file was shared."""

    kind = "FileDeleted"
    file_id: str

    @property
    def key(self) -> str:
        return f"file:{self.file_id}"


class Overdue(ChannelEvent):
    """The post was found by catching up, days after it was written."""

    kind = "Overdue"
    ts: str


class Checked(ChannelEvent):
    """Someone reacted with a check mark."""

    kind = "Checked"
    ts: str
    user: str

    @property
    def mark(self) -> str:
        return f"{self.ts}:{self.user}"


class Unchecked(Checked):
    """Someone removed their check mark."""

    kind = "Unchecked"


class SharingChanged(ChannelEvent):
    kind = "SharingChanged"
    shared: bool


class Joined(ChannelEvent):
    """The bot was invited to the channel."""

    kind = "Joined"
    user: str

    @property
    def key(self) -> str:
        return f"joined:{self.channel}"


class MemberJoined(ChannelEvent):
    kind = "MemberJoined"
    user: str


class MemberLeft(ChannelEvent):
    kind = "MemberLeft"


class ReadersChanged(Job):
    """Outsiders have come to a channel or left it, or Slack no longer says who is there."""

    kind = "ReadersChanged"
    channel: str
    was_known: bool  # we had listed its members before

    @property
    def key(self) -> str:
        return f"readers:{self.channel}"


class Renumbered(ChannelEvent):
    kind = "Renumbered"
    former_id: str


class Request(Job):
    """A command or a click. Someone is watching, so it is not tried for long."""

    max_attempts = 3

    channel: str
    user: str
    response_url: str | None = None
    thread_ts: str | None = None


class Command(Request):
    kind = "Command"
    name: str  # as typed, with its slash; or recall, forget or memory, when it came as a mention
    text: str

    @property
    def key(self) -> str:
        return f"command:{self.user}"


class Click(Request):
    kind = "Click"
    action: str
    value: str
    request: str  # names this one click, so that a retry does not count as another
    message_ts: str | None = None
    trigger_id: str | None = None
    text: str = ""  # what was typed, or chosen from a menu
    fields: dict[str, str] = {}  # noqa: RUF012 (a modal's, by block id; Pydantic copies it)
    place: str = ""  # where on Home it was made
    modal_id: str | None = None  # of a modal over Home that stays open, and shows the reply

    @property
    def on_home(self) -> bool:
        return not self.channel

    @property
    def origin(self) -> str:
        """What a modal must carry for its submission to be answered where this click was made."""
        return self.channel or f"{HOME_PREFIX}{self.place}"

    @property
    def key(self) -> str:
        """The buttons of one card share a value, so two clicks on it never run at once."""
        return _home_key(self.user) if self.on_home else f"click:{self.value[:100]}"


class ShowHome(Job):
    kind = "ShowHome"
    max_attempts = 3

    user: str
    place: str = ""
    dm: str | None = None  # their DM with the bot, if Slack has said which it is

    @property
    def key(self) -> str:
        return _home_key(self.user)


def _home_key(user: str) -> str:
    return f"home:{user}"
