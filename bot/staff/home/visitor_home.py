"""What anyone but staff sees on Home: help, and what is remembered about them."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.slack.blocks import Block, context, section
from bot.slack.markup import escape
from bot.slack.people import Person
from bot.slack.views import home as views
from bot.slack.views.erasure import KEPT_BY_ACCOUNTS
from bot.slack.views.recall import line
from memory import MemoryManager, View

MOST_ITEMS = 20
_HELP = """\
Ask me a question in *Messages*, or mention me in a channel. Under any answer, *Get a person* \
calls the support team.
`{0} [words]` shows what I remember, and `{1} <id, words or me>` erases it."""


@dataclass(frozen=True, slots=True)
class VisitorHome:
    memory: MemoryManager
    slash_names: Sequence[str]

    async def blocks(self, person: Person, view: View) -> list[Block]:
        items = await self.memory.for_customer(person.id, view).find("", MOST_ITEMS)
        return [
            section(escape(_HELP.format(*self.slash_names))),
            views.header("What I remember about you"),
            *([section(line(item)) for item in items] or [section("Nothing.")]),
            context(KEPT_BY_ACCOUNTS),
        ]
