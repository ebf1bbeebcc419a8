"""Tickets from a Slack workspace export, and which of a channel's messages belong together."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, TypeVar
from unicodedata import normalize

from pydantic import AliasChoices, AliasPath, Field

from bot.importing.input_files import InputFile
from bot.importing.json_records import JsonRecord, records_in, validated
from bot.importing.read_results import (
    BadRecord,
    FilePlace,
    ImportEntry,
    ImportNote,
    Omission,
    Owner,
    ReadResult,
)
from bot.importing.tickets.reading import ImportOptions, ScratchStore, VendorModel, assemble
from bot.slack.ids import SLACK_USER, SLACKBOT, moment, permalink, ticket_id
from bot.slack.message_text import readable
from bot.text.characters import tidy
from memory import Audience, Circle, InvalidInputError, Message, Role

_LONGEST_PAUSE = timedelta(hours=1)  # a longer silence ends a conversation that has no thread
_CUSTOMER_WAITS = timedelta(days=1)  # but an unanswered question stays open for longer
_COLLEAGUE_WAITS = timedelta(hours=4)
_MOST_POSTS = 200  # an unbroken stream of talk is cut after this many

_DAY_FILE = "????-??-??.json"
_SPOKEN_SUBTYPES = (
    "",
    "bot_message",
    "file_comment",
    "file_share",
    "me_message",
    "thread_broadcast",
)
_UNLINKED_CHANNELS = ImportNote(
    "Channels that are not linked were imported under their own names. To give one's history "
    "to a customer, run `casekeep channels link` before its first import."
)
_GIVEN_TO_CUSTOMER = ImportNote(
    "The bot uses this history in the channel once `casekeep channels link` ties it to the "
    "same customer."
)
_Ts = Annotated[str, Field(pattern=r"^\d{1,10}(\.\d{1,7})?$")]
P = TypeVar("P", bound=VendorModel)


@dataclass(frozen=True, slots=True)
class ExportedPost:
    ts: str
    thread: str  # the `ts` of its root, or its own
    author: str
    name: str
    text: str
    is_bot: bool
    is_member: bool

    @property
    def at(self) -> datetime:
        return moment(self.ts)


def conversations(
    threads: Iterable[list[ExportedPost]], *, burst: timedelta, uses_threads: bool
) -> Iterator[list[ExportedPost]]:
    """Groups threads, given in order, into tickets. A post with no replies is a thread of one."""
    current: list[ExportedPost] = []
    for thread in threads:
        if current and not _continues(current, thread, burst, uses_threads):
            yield current
            current = []
        current += thread
    if current:
        yield current


def _continues(
    current: list[ExportedPost], thread: list[ExportedPost], burst: timedelta, threaded: bool
) -> bool:
    earlier = [post for post in current if post.ts == post.thread]
    root, had_replies = thread[0], len(earlier) < len(current)
    if not earlier or root.ts != root.thread or len(earlier) >= _MOST_POSTS:
        return False
    gap = root.at - earlier[-1].at
    is_monologue = all(post.author == root.author for post in earlier)
    if is_monologue and gap <= burst:  # as the bot would have joined them
        return not (had_replies and len(thread) > 1)
    if (
        had_replies
        or len(thread) > 1
        or gap > (_LONGEST_PAUSE if threaded else _longest_gap(earlier, root))
    ):
        return False
    # Where threads are the habit, a second unanswered post is a second question.
    return not (threaded and is_monologue)


def _longest_gap(earlier: list[ExportedPost], post: ExportedPost) -> timedelta:
    """How long a silence `post` may follow, which is longer if it looks like an awaited reply."""
    people = [each for each in earlier if not each.is_bot]
    if not people or post.is_bot or not post.is_member:
        return _LONGEST_PAUSE
    if not people[-1].is_member:
        return _CUSTOMER_WAITS
    voices = {each.author for each in people}
    return _COLLEAGUE_WAITS if len(voices) == 1 and post.author not in voices else _LONGEST_PAUSE


class _User(VendorModel):
    id: str
    name: str = ""
    real_name: str = Field("", validation_alias=AliasPath("profile", "real_name"))
    display_name: str = Field("", validation_alias=AliasPath("profile", "display_name"))
    team_id: str = ""
    is_bot: bool = False
    is_restricted: bool = False
    is_ultra_restricted: bool = False
    is_stranger: bool = False


class _Channel(VendorModel):
    id: str
    name: str
    is_private: bool = False
    is_ext_shared: bool = False


class _Attachment(VendorModel):
    mode: str = ""
    subject: str = Field("", validation_alias=AliasChoices("subject", "title"))
    plain_text: str = Field("", validation_alias=AliasChoices("plain_text", "preview_plain_text"))
    sender: str = Field("", validation_alias=AliasPath("from", 0, "address"))
    sender_name: str = Field("", validation_alias=AliasPath("from", 0, "name"))


class _Message(VendorModel):
    ts: _Ts
    thread_ts: _Ts | None = None
    subtype: str = ""
    user: str = ""
    commenter: str = Field("", validation_alias=AliasPath("comment", "user"))
    bot_id: str = ""
    username: str = ""
    real_name: str = Field("", validation_alias=AliasPath("user_profile", "real_name"))
    user_team: str = ""
    files: tuple[_Attachment, ...] = ()


def is_channel_folder(path: Path) -> bool:
    is_in_export = (path.resolve().parent / "channels.json").is_file()
    return is_in_export and path.is_dir() and any(path.glob(_DAY_FILE))


def export_root(files: Sequence[InputFile]) -> PurePosixPath | None:
    """Where the export starts, since people zip its folder again. None if this is no export."""
    paths = (PurePosixPath(file.name) for file in files)
    roots = [path.parent for path in paths if path.name == "channels.json"]
    if len(roots) > 1:
        raise InvalidInputError("This holds several Slack exports. Import one at a time.")
    return roots[0] if roots else None


def read_export(
    files: Sequence[InputFile],
    root: PurePosixPath,
    options: ImportOptions,
    scratch: ScratchStore,
    only: str = "",
) -> Iterator[ReadResult]:
    """Reads every channel or, with `only`, the one whose folder has that name."""
    top, folders = _laid_out(files, root)
    channels = list(_listed(_Channel, top.get("channels.json")))
    for group in _listed(_Channel, top.get("groups.json")):
        channels.append(group.model_copy(update={"is_private": True}))
    workspace = _Workspace(list(_listed(_User, top.get("users.json"))), channels, options)
    if only:
        folders, top = {tidy(only): folders[tidy(only)]}, {}
    folders = _under_listed_names(folders, channels)
    present = [c for c in channels if folders.keys() & {tidy(c.name), c.id}]
    if options.customer:
        _refuse_to_merge(present, options)
    for channel in present if only else channels:
        days = folders.pop(tidy(channel.name), []) + folders.pop(channel.id, [])
        if channel.is_private and channel.id not in options.links:
            yield Omission.PRIVATE_CHANNEL
        else:
            yield from workspace.read(channel, days, scratch)
    for listing in filter(None, (top.get("dms.json"), top.get("mpims.json"))):
        for record in records_in(listing):
            yield Omission.DM
            if isinstance(record, JsonRecord):
                folders.pop(str(record.value.get("name") or record.value.get("id")), None)
    for name in folders:  # it may be private, so it is not read
        yield BadRecord(FilePlace(name), "this folder is not a channel that the export lists.")


def _laid_out(
    files: Sequence[InputFile], root: PurePosixPath
) -> tuple[dict[str, InputFile], dict[str, list[InputFile]]]:
    """The listings by name, and each folder's days."""
    top, folders = {}, defaultdict(list)
    for file in files:
        path = PurePosixPath(file.name)
        if path.parent == root:
            top[path.name] = file
        elif path.parent.parent == root and path.match(_DAY_FILE):
            folders[tidy(path.parent.name)].append(file)
    return top, folders


def _under_listed_names(
    folders: dict[str, list[InputFile]], channels: Sequence[_Channel]
) -> dict[str, list[InputFile]]:
    """Renames each folder that spells one channel's name in another width or case.

    A folder is never given to a channel that has its own, or that is one of two spelled alike.
    """

    def folded(name: str) -> str:
        return normalize("NFKC", name).casefold()

    listed = [tidy(channel.name) for channel in channels]
    spellings = Counter(map(folded, [*listed, *folders]))
    vacant = {folded(n): n for n in listed if n not in folders and spellings[folded(n)] == 2}
    return {
        name if name in listed else vacant.get(folded(name), name): days
        for name, days in folders.items()
    }


def _refuse_to_merge(channels: Sequence[_Channel], options: ImportOptions) -> None:
    taken = [c for c in channels if not c.is_private and c.id not in options.links]
    if len(taken) > 1:
        names = ", ".join(f"#{channel.name} ({channel.id})" for channel in taken[:5])
        raise InvalidInputError(
            f"--customer would give {options.customer} all {len(taken)} channels that are not "
            f"linked, such as {names}. Run `casekeep channels link CHANNEL --customer ID` for "
            "each customer's channel and import without --customer, or give one channel's folder "
            "inside the unzipped export."
        )


def _listed(model: type[P], file: InputFile | None) -> Iterator[P]:
    for record in records_in(file) if file else ():
        if isinstance(found := validated(model, record), BadRecord):
            raise InvalidInputError(f"{found} Download the export again.")
        yield found


class _Workspace:
    def __init__(
        self, users: list[_User], channels: list[_Channel], options: ImportOptions
    ) -> None:
        teams = Counter(user.team_id for user in users if user.team_id and not user.is_stranger)
        self.team = max(teams, key=teams.__getitem__, default="")
        self.users = {user.id: user for user in users}
        self.names = {user.id: user.display_name or user.real_name or user.name for user in users}
        self.names |= {channel.id: channel.name for channel in channels}
        self.options = options

    def read(
        self, channel: _Channel, days: Sequence[InputFile], scratch: ScratchStore
    ) -> Iterator[ReadResult]:
        shared, uses_threads = channel.is_ext_shared, False
        for record in (record for day in days for record in records_in(day)):
            if isinstance(record, BadRecord):
                yield record
            elif isinstance(message := validated(_Message, record), BadRecord):
                yield message
            elif post := self._post(message, record.value):
                shared |= self._is_external(message) and not self._is_bot(message)
                uses_threads |= post.ts != post.thread
                scratch.add(channel.id, moment(post.thread).isoformat(), astuple(post))
        threads = (
            sorted((ExportedPost(*fields) for fields in group), key=lambda post: post.at)
            for group in scratch.groups(channel.id)
        )
        burst = timedelta(seconds=self.options.burst_seconds)
        for posts in conversations(threads, burst=burst, uses_threads=uses_threads):
            yield from self._ticket(channel, posts, shared)

    def _post(self, message: _Message, raw: dict[str, Any]) -> ExportedPost | None:
        text = tidy(readable(raw, self.names)) if message.subtype in _SPOKEN_SUBTYPES else ""
        if not text:
            return None
        author = message.user or message.commenter or message.bot_id or "unknown"
        user = self.users.get(author)
        is_bot = self._is_bot(message)
        is_guest = user is None or user.is_restricted or user.is_ultra_restricted
        name = tidy(self.names.get(author) or message.real_name or message.username)
        is_member = not is_guest and not self._is_external(message)
        thread = message.thread_ts or message.ts
        if emails := [file for file in message.files if file.mode == "email"]:
            bodies = (f"{email.subject}\n{email.plain_text}" for email in emails)
            comment = readable({**raw, "files": []}, self.names)
            text = tidy("\n".join([comment, *bodies])) or text
            if is_bot:  # Slack posted it, but someone outside wrote it
                author, name = emails[0].sender or author, tidy(emails[0].sender_name)
                is_bot = is_member = False
        return ExportedPost(message.ts, thread, author, name, text, is_bot, is_member)

    def _is_bot(self, message: _Message) -> bool:
        if message.subtype == "bot_message" or message.user in (SLACKBOT, SLACK_USER):
            return True
        user = self.users.get(message.user or message.commenter)
        return user.is_bot if user else bool(message.bot_id)

    def _is_external(self, message: _Message) -> bool:
        user = self.users.get(message.user)
        team = user.team_id if user else message.user_team
        return bool(user and user.is_stranger) or (bool(self.team) and team not in ("", self.team))

    def _ticket(
        self, channel: _Channel, posts: list[ExportedPost], shared: bool
    ) -> Iterator[ReadResult]:
        people = [post for post in posts if not post.is_bot]
        if not people:
            yield Omission.BOTS_ONLY
            return
        # A bot's post that people answer in its thread is a request, such as a workflow's form.
        root = posts[0]
        is_relayed = root.is_bot and root.ts == people[0].thread
        # Otherwise, among members alone, whoever spoke first is the one being helped.
        is_internal = not (shared or is_relayed) and all(post.is_member for post in people)

        def role(post: ExportedPost) -> Role:
            if post.is_bot:
                return Role.CUSTOMER if is_relayed and post is root else Role.BOT
            asks = not post.is_member or (is_internal and post.author == people[0].author)
            return Role.CUSTOMER if asks else Role.AGENT

        audience = Audience(Circle.CUSTOMER if shared else Circle.MEMBERS)
        if link := self.options.links.get(channel.id):
            owner, audience = Owner(link.customer), link.audience
            # A link that was made offline does not know yet what kind of channel it is.
            if channel.is_private:
                audience = replace(audience, circle=Circle.ROOM)
            elif shared and audience.circle is Circle.MEMBERS:
                audience = replace(audience, circle=Circle.CUSTOMER)
        elif self.options.customer:
            owner = Owner(self.options.customer)
            yield _GIVEN_TO_CUSTOMER
        else:
            name = tidy(channel.name)
            owner = Owner(name, f"#{name}", channel.id) if shared else Owner(name)
            yield _UNLINKED_CHANNELS
        ticket = assemble(
            ticket_id(channel.id, posts[0].thread),
            "",
            moment(posts[0].thread),
            [Message(p.ts, p.author, role(p), p.text, p.at, p.name) for p in posts],
            resolved=True,
            url=permalink("https://slack.com", channel.id, posts[0].thread),
        )
        ticket = replace(ticket, audience=audience)
        yield ImportEntry(FilePlace(f"#{channel.name}"), owner, ticket, from_slack=True)
