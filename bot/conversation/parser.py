"""Reads a Slack post: who said what, and to whom."""

import json
import re
from dataclasses import dataclass

from bot.conversation.commands import TypedCommand, as_command
from bot.conversation.policy import IncomingMessage
from bot.runtime.feature import Registry
from bot.slack.events import Post
from bot.slack.ids import file_result_id, moment
from bot.slack.message_text import MENTION, mentioned_users, readable
from bot.slack.people import People, Person
from bot.store.channels import Channel
from memory import Message, Role, ToolResult

LONGEST_MESSAGE = 40_000  # Slack's own limit for text; attachments can go past it
FILE_TOOL = "shared_file"

_SOMEONE = r"<(?:@|!subteam\^)(\w+)[^>]*>"
_OPENS_WITH_NAME = re.compile(rf"^\W*?(?:\w+[ ,]+)?{_SOMEONE}")  # perhaps after a greeting
_STOP = re.compile(r"(?i)\s*stop\s*(?:[.,!;:-]|$)")
_CLOSES_WITH_NAME = re.compile(rf"[,?] *{_SOMEONE}\W*$")


@dataclass(frozen=True, slots=True)
class ParsedPost:
    post: Post
    message: IncomingMessage
    text: str  # readable, without a mention that only calls the bot

    def to_memory(self, role: Role, *, private: bool = False) -> Message:
        by, text = self.message.by, self.text or "(mentions the assistant)"
        at = moment(self.post.ts)
        return Message(self.post.ts, by.id, role, text, at, by.name, private=private)

    def file_entries(self) -> list[ToolResult]:
        """Files are only listed in the tool log. They are fetched if an answer needs them."""
        ts = self.post.ts
        return [
            ToolResult(
                file_result_id(f["id"]), FILE_TOOL, json.dumps(f), "", moment(ts), message_id=ts
            )
            for f in self.post.files or ()
        ]


class MessageParser:
    def __init__(self, people: People, registry: Registry, bot_user: str) -> None:
        self._people = people
        self._registry = registry
        self._bot_user = bot_user
        self._mention = re.compile(rf"<@{bot_user}(?:\|[^>]*)?>(?P<gap>[ ,:]*)")

    def mentions_bot(self, post: Post) -> bool:
        return self._mention.search(post.text or "") is not None

    def command_in(self, post: Post, channel: Channel) -> TypedCommand | None:
        """What looks like a command that was typed as a mention."""
        if post.user is None:
            return None
        return as_command(post.text or "", self._mention, self._registry, direct=channel.direct)

    async def parse(self, post: Post) -> ParsedPost:
        text, mentions = self._mention.subn("", post.text or "")
        if self._is_in_passing(post.text or ""):
            text = self._mention.sub(rf"{MENTION}\g<gap>", post.text or "")
        fields = post.model_dump(exclude_none=True) | {"text": text}
        names = await self._people.names(set(mentioned_users(fields)) - {post.user, self._bot_user})
        by = await self._author(post)
        addressed = _OPENS_WITH_NAME.match(text) or _CLOSES_WITH_NAME.search(text[-200:])
        message = IncomingMessage(
            ts=post.ts,
            parent_ts=post.parent,
            by=by,
            mentions_bot=mentions > 0,
            says_stop=mentions > 0 and _STOP.match(text) is not None,
            addressee=await self._addressee(addressed[1]) if addressed else None,
        )
        return ParsedPost(post, message, _cut(readable(fields, names | {by.id: by.name})))

    def _is_in_passing(self, text: str) -> bool:
        """Whether the mention has words on both sides, so that it is part of a sentence."""
        before, *between = self._mention.split(text)
        return bool(between) and all(any(map(str.isalnum, s)) for s in (before, between[-1]))

    async def _addressee(self, id: str) -> Person:
        """A user group always belongs to our own workspace."""
        return Person(id, id, member=True) if id.startswith("S") else await self._people.get(id)

    async def _author(self, post: Post) -> Person:
        if post.user is None:
            return Person(post.bot_id or "unknown", post.username or "an app", bot=True)
        return await self._people.get(post.user)  # a person's post through an app has a bot_id too


def _cut(text: str) -> str:
    kept, rest = text[:LONGEST_MESSAGE], text[LONGEST_MESSAGE:]
    return f"{kept}\n[{len(rest)} more characters were not kept]" if rest else kept
