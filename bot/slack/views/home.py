"""The Home tab: an overview of every list, or one list in pages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from bot.slack.blocks import (
    ActionId,
    Block,
    actions,
    button,
    context,
    excerpt,
    mention,
    plain_text,
    section,
)
from bot.slack.markup import link, shorten
from bot.slack.views import ticket_state
from bot.slack.views.staff import duration
from bot.store.open_tickets import OpenTicket

MOST_BLOCKS = 100  # Slack's limit
MOST_NOTICE_BLOCKS = 25
PAGE_LENGTH = 30  # rows, of at most two blocks each


@dataclass(frozen=True, slots=True)
class Place:
    """Where on Home someone is. With no list, it is the overview."""

    list_name: str = ""
    start: int = 0

    def __str__(self) -> str:
        return f"{self.list_name}:{self.start}"

    @classmethod
    def parse(cls, text: str) -> Self:
        name, _, start = text.partition(":")
        return cls(name, int(start) if start.isdecimal() else 0)


@dataclass(frozen=True, slots=True)
class Listing:
    name: str
    title: str
    items: Sequence[Any]
    row: Callable[[Any], list[Block]]  # called only for the items that are shown
    preview_length: int = 3  # rows in the overview
    if_empty: str | None = None  # without it, an empty list is left out
    is_whole: bool = True  # otherwise more items follow those that were read

    @property
    def heading(self) -> str:
        return f"*{self.title}* ({len(self.items)}{'' if self.is_whole else '+'})"


def view(blocks: Sequence[Block], place: Place) -> Block:
    return {"type": "home", "private_metadata": str(place), "blocks": list(blocks[:MOST_BLOCKS])}


def header(text: str) -> Block:
    return {"type": "header", "text": plain_text(text)}


def notice(blocks: Sequence[Block]) -> list[Block]:
    """The reply to a click, since Home has no channel to reply in."""
    return [*blocks[:MOST_NOTICE_BLOCKS], {"type": "divider"}] if blocks else []


def status(now: datetime, place: Place, *, paused: bool) -> Block:
    text = "*Answers are paused.* " * paused + f"As of {ticket_state.local_time(now)}"
    return section(text, button("Refresh", ActionId.GO_TO, str(place)))


def preview(listing: Listing) -> list[Block]:
    if not listing.items:
        return [section(f"{listing.heading}\n{listing.if_empty}")] if listing.if_empty else []
    has_more = len(listing.items) > listing.preview_length
    show_all = button("Show all", ActionId.GO_TO, str(Place(listing.name))) if has_more else None
    return [section(listing.heading, show_all), *_rows(listing, 0, listing.preview_length)]


def page(listing: Listing, start: int) -> list[Block]:
    """If the list has shrunk to end before `start`, this is its last page."""
    count = len(listing.items)
    start = min(start, max(count - 1, 0) // PAGE_LENGTH * PAGE_LENGTH)
    end = min(start + PAGE_LENGTH, count)
    previous = button("Previous", ActionId.GO_BACK, str(Place(listing.name, start - PAGE_LENGTH)))
    following = button("Next", ActionId.GO_TO, str(Place(listing.name, end)))
    turns = [previous] * (start > 0) + [following] * (end < count)
    return [
        section(listing.heading, button("Overview", ActionId.GO_TO, str(Place()))),
        *_rows(listing, start, end),
        *([context(f"{start + 1} to {end}"), actions(*turns)] if turns else []),
    ]


def ticket_row(
    ticket: OpenTicket, list_name: str, viewer: str, now: datetime, draft_url: str | None
) -> list[Block]:
    subject = link(None if ticket.is_personal else ticket.url, shorten(ticket.subject, 120) or "…")
    since, snoozed_until = ticket.waiting_since, ticket.snoozed_until
    details = [f"Waiting {duration(now - since)}" if since else "The customer has had a reply"]
    details.append(ticket_state.owner(ticket.owner))
    if snoozed_until:
        details.append(f"snoozed until {ticket_state.local_time(snoozed_until)}")
    if ticket.is_personal:
        details.append(f"in private, so message {mention(ticket.asker)} directly")
    if draft_url:
        details.append(link(draft_url, "review the draft"))
    name = f"{list_name}:{ticket.owner}:{snoozed_until and snoozed_until.timestamp()}"
    return [
        section(f"*{excerpt(ticket.customer, 100)}* · {subject}\n{' · '.join(details)}"),
        ticket_state.controls(
            ticket.key, name, is_waiting=since is not None, may_take=ticket.owner != viewer
        ),
    ]


def _rows(listing: Listing, start: int, end: int) -> list[Block]:
    return [block for item in listing.items[start:end] for block in listing.row(item)]
