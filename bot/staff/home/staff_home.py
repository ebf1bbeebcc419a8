"""What staff see on Home. It reads rows only, so no customer enters or leaves memory's cache."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from bot.conversation.moves import REMIND_AFTER
from bot.slack.blocks import Block
from bot.slack.people import Person
from bot.slack.views import home as views
from bot.slack.views import incidents as incident_views
from bot.slack.views import lessons as lesson_views
from bot.slack.views import promises as promise_views
from bot.slack.views.home import PAGE_LENGTH, Listing, Place
from bot.slack.views.search import SEARCH_BOX
from bot.store import incidents, open_tickets, pause, poor_ratings
from bot.store.open_tickets import OpenTicket
from memory import MemoryManager

PROMISES_STAY = timedelta(days=30)  # after their date, so that imported history stays off Home
MOST_INCIDENTS = 3
_LESSONS = "lessons"
_LESSONS_COUNTED = 10


@dataclass(frozen=True, slots=True)
class StaffHome:
    memory: MemoryManager
    card_url: Callable[[str], str]  # by the card's `ts`

    async def blocks(self, person: Person, place: Place, notice: Sequence[Block]) -> list[Block]:
        now = self.memory.clock()
        async with self.memory.database.read() as conn:
            tickets = await open_tickets.load(conn)
            ratings = await poor_ratings.for_home(conn)
            newest_incidents = (await incidents.still_open(conn))[-MOST_INCIDENTS:]
            paused = await pause.is_on(conn)
        work = [*self._queue(tickets, person, now), await self._promises(person, now)]
        reviews = [
            Listing("ratings", "Rated as not helpful", ratings, lesson_views.rating_row),
            await self._lessons(place),
        ]
        blocks = [views.status(now, place, paused=paused)]
        if chosen := [each for each in work + reviews if each.name == place.list_name]:
            return [*blocks, *views.notice(notice), *views.page(chosen[0], place.start)]
        blocks += [SEARCH_BOX, *views.notice(notice)]
        blocks += [block for each in work for block in views.preview(each)]
        blocks += [block for each in newest_incidents for block in incident_views.on_home(each)]
        return blocks + [block for each in reviews for block in views.preview(each)]

    def _queue(self, tickets: list[OpenTicket], person: Person, now: datetime) -> list[Listing]:
        def listing(
            title: str, items: list[OpenTicket], length: int, if_empty: str | None = None
        ) -> Listing:
            name = title.lower().replace(" ", "_")

            def row(ticket: OpenTicket) -> list[Block]:
                draft_url = ticket.draft_card and self.card_url(ticket.draft_card)
                return views.ticket_row(ticket, name, person.id, now, draft_url)

            return Listing(name, title, items, row, length, if_empty)

        mine = [each for each in tickets if each.owner == person.id]
        mine.sort(key=lambda each: each.snoozed_until is not None)
        # While an answer is due, the ticket is the bot's, or else it is among the drafts.
        unassigned = [each for each in tickets if not (each.owner or each.answer_due)]
        late = now - REMIND_AFTER
        overdue = [
            each
            for each in tickets
            if each.waiting_since and each.waiting_since <= late and not each.snoozed_until
        ]
        others = [each for each in tickets if each.owner not in (None, person.id)]
        return [
            listing("Mine", mine, 5, "You own no open ticket."),
            listing("Unassigned", unassigned, 5, "Nobody waits without an owner."),
            listing("Overdue", overdue, 3, "Nobody has waited too long."),
            listing("With others", others, 0),
            listing("Drafts", [each for each in tickets if each.draft_card], 3),
        ]

    async def _promises(self, person: Person, now: datetime) -> Listing:
        today = now.date()
        promises = await self.memory.promises.list(
            ours=True, since=today - PROMISES_STAY, private=True
        )
        promises.sort(key=lambda each: each.owner != person.id)
        return Listing(
            "promises", "Promises due", promises, lambda each: [promise_views.row(each, today)], 5
        )

    async def _lessons(self, place: Place) -> Listing:
        wanted = place.start + PAGE_LENGTH + 1 if place.list_name == _LESSONS else _LESSONS_COUNTED
        found = await self.memory.lessons.unreviewed(wanted)
        return Listing(
            _LESSONS,
            "I learned this",
            found,
            lambda each: lesson_views.on_home(*each),
            is_whole=len(found) < wanted,
        )
