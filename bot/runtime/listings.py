"""The lists that features put on staff's Home: a preview in the overview, and then pages."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from bot.runtime.cards import Card
from bot.slack.blocks import Block, Content, actions, button, context, section

PAGE_LENGTH = 30  # rows, of at most three blocks each


@dataclass(frozen=True, slots=True)
class HomePlace:
    """Where on Home someone is. With no list, it is the overview."""

    list_name: str = ""
    start: int = 0
    dm: str = ""  # their DM with the bot, if Slack has said which it is
    reply: Sequence[Card] = ()  # to their last click. It stays until they click again

    def __str__(self) -> str:
        place = f"{self.list_name}:{self.start}:{self.dm}".removesuffix(":")
        cards = (json.dumps([each.kind, each.subject, None, each.detail]) for each in self.reply)
        return "\n".join([place, *cards])

    @classmethod
    def parse(cls, text: str) -> Self:
        place, *cards = text.split("\n")
        name, start, dm, *_ = f"{place}::".split(":")
        reply = [Card(*json.loads(each)) for each in cards]
        return cls(name, int(start) if start.isdecimal() else 0, dm, reply)


@dataclass(frozen=True, slots=True)
class Listing:
    name: str
    title: str
    items: Sequence[Any]
    row: Callable[[Any], Content]  # called only for the items that are shown
    preview_length: int = 3  # rows in the overview
    if_empty: str | None = None  # without it, an empty list is left out
    is_whole: bool = True  # otherwise more items follow those that were read

    def preview(self) -> Content:
        if not self.items:
            return Content.of(f"{self._heading}\n{self.if_empty}") if self.if_empty else Content("")
        has_more = len(self.items) > self.preview_length
        show_all = self._turn("Show all", 0) if has_more else None
        return Content("", [section(self._heading, show_all)]) + self._rows(0, self.preview_length)

    def page(self, start: int) -> Content:
        """If the list has shrunk to end before `start`, this is its last page."""
        count = len(self.items)
        start = min(start, max(count - 1, 0) // PAGE_LENGTH * PAGE_LENGTH)
        end = min(start + PAGE_LENGTH, count)
        overview = button("Overview", "go_to", str(HomePlace()))
        page = Content("", [section(self._heading, overview)]) + self._rows(start, end)
        turns = []
        if start > 0:
            turns.append(self._turn("Previous", start - PAGE_LENGTH))
        if end < count:
            turns.append(self._turn("Next", end))
        if turns:
            page += [context(f"{start + 1} to {end}"), actions(*turns)]
        return page

    @property
    def _heading(self) -> str:
        return f"*{self.title}* ({len(self.items)}{'' if self.is_whole else '+'})"

    def _turn(self, label: str, start: int) -> Block:
        return button(label, "go_to", str(HomePlace(self.name, start)))

    def _rows(self, start: int, end: int) -> Content:
        return Content.join(map(self.row, self.items[start:end]))
