"""Cards: posts to staff, and Home tabs, that always show their subject as it is now.

A feature adds a card's row, and says how to render it. One job posts the card, updates it or
blanks it. Rendering names the records that the card shows, and a change to one of those, in
whichever process, has the card drawn again. A row holds nobody's words, so it can outlive its
subject until the card has been blanked.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from datetime import timedelta
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Executable, delete, insert, literal, select, true, update
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.jobs.job import Job, JobError, LeaseLostError, Routine
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.feature import Registry
from bot.runtime.staff import Staff
from bot.slack.api import SlackError
from bot.slack.blocks import Content
from bot.slack.outbox import Outbox, Place
from bot.slack.people import People
from bot.slack.rooms import Rooms
from bot.store.channels import Channel
from bot.store.markers import first_time
from bot.store.tables import PostKind, card_records, cards, posts
from memory.sql import has_changes, new_key, take_changes, tickets

HOME = "home"  # the kind of a Home tab. Its subject is the user, and its detail a `HomePlace`
THREAD_STATE = "state"  # stands among a card's records for the state of its own thread
_CHANGES_AT_ONCE = 1000
_ERASED = Content.of("What this card showed has been erased.")
_HIDDEN = Content.of("This card is hidden, because it is for support staff alone.")
_COMING = Content.of("Support needs your attention.")


class Freshness(StrEnum):
    CURRENT = "current"
    DIRTY = "dirty"  # a job will draw it, and has read nothing yet
    DRAWING = "drawing"  # what it will show is not known yet, so any change may concern it
    UNSURE = "unsure"  # memory changed during the drawing, and `expect` decides if it matters


@dataclass(frozen=True, slots=True)
class Card:
    kind: str  # stored, so it never changes
    subject: str  # the key or id of what it is about
    ticket_key: str | None = None  # replies under the card are private notes on this ticket
    detail: str = ""  # what the subject does not say, such as who decided
    owner: str | None = None  # who gets it by DM, if there is no staff channel
    under: str | None = None  # the key of a card in whose thread it is posted
    key: str = field(default_factory=new_key)
    places: Sequence[Place] = ()  # empty until posted. By DM there may be several
    digest: str = ""  # of what it shows, so that an unchanged card is not sent again

    @property
    def line(self) -> str:
        """The queue key of its job. A ticket's cards share one, so they are posted in order."""
        return f"staff:{self.ticket_key}" if self.ticket_key else f"{self.kind}:{self.subject}"


class DrawCard(Job):
    """It is not erased with the card's ticket, since it must then blank the card."""

    kind = "DrawCard"

    card_key: str
    line: str

    @property
    def key(self) -> str:
        return self.line


class RetryCards(Routine):
    kind = "RetryCards"
    every = timedelta(minutes=10)


# A card that is current and has no digest has been hidden.
MAY_SHOW_WORDS = (cards.c.digest != "") | (cards.c.freshness != Freshness.CURRENT)
_CARDS = select(*cards.c[*(each.name for each in fields(Card))]).order_by(cards.c.added_at)
_IS_DRAWING = cards.c.freshness.in_([Freshness.DRAWING, Freshness.UNSURE])
_FRESH_HOMES = select(cards.c.key).filter_by(kind=HOME, freshness=Freshness.CURRENT)


@dataclass(frozen=True, slots=True)
class Cards:
    """Adds cards, and marks those that must be drawn again."""

    queue: Queue

    async def add(self, conn: AsyncConnection, card: Card) -> None:
        await self.insert(conn, card, Freshness.DIRTY)
        await self.queue.put(conn, DrawCard(card_key=card.key, line=card.line))

    async def insert(self, conn: AsyncConnection, card: Card, freshness: Freshness) -> None:
        row = asdict(card) | {"freshness": freshness, "added_at": self.queue.clock()}
        await conn.execute(insert(cards), row | _placed(card.places))

    async def find(self, conn: AsyncConnection, *where: ColumnElement[bool]) -> list[Card]:
        """Oldest first."""
        found = [Card(*row) for row in await conn.execute(_CARDS.where(*where))]
        return [replace(card, places=[Place(*each) for each in card.places]) for card in found]

    async def of_ticket(self, ticket_key: str, *kinds: str) -> list[Card]:
        async with self.queue.database.read() as conn:
            return await self.find(conn, cards.c.ticket_key == ticket_key, cards.c.kind.in_(kinds))

    async def redraw(self, conn: AsyncConnection, kind: str, about: str, **changes: str) -> None:
        """Has the cards of one subject drawn again, with these changes to their rows."""
        these = (cards.c.kind == kind) & (cards.c.subject == about)
        await self._mark(conn, these)
        if changes:
            await conn.execute(update(cards).where(these).values(changes))

    async def redraw_all(self, conn: AsyncConnection) -> None:
        """For when the readers of the cards have changed."""
        await self._mark(conn, true())

    async def follow_thread(self, conn: AsyncConnection, ticket_key: str) -> None:
        shows_state = _IS_DRAWING | _shows([THREAD_STATE])
        await self._mark(conn, (cards.c.ticket_key == ticket_key) & shows_state)

    async def follow_memory(self) -> None:
        """Marks the cards that show a record which has changed or gone since the last call."""
        database = self.queue.database
        while True:
            async with database.read() as conn:
                if not await has_changes(conn):
                    return
            async with database.write() as conn:
                if not (keys := await take_changes(conn, _CHANGES_AT_ONCE)):
                    return  # another replica has taken them
                # Cards are locked in one order, or two transactions could wait for each other.
                # One whose drawing starts after this reads the changes, and is left alone.
                locked = await conn.execute(_locking(_IS_DRAWING | _shows(keys)))
                drawing = [row.key for row in locked if row.freshness == Freshness.DRAWING]
                # A card that is being drawn may be about to show one of these records. If every
                # change made it dirty, a busy bot would draw its slower cards without end.
                for key in drawing:
                    await _change(conn, key, freshness=Freshness.UNSURE)
                await self._mark(conn, _shows(keys))

    async def expect(self, conn: AsyncConnection, card: Card, content: Content) -> None:
        """Call it before Slack gets the content, which may show without our ever hearing so.

        Until `save`, the card follows both its old records and its new ones, and has no digest.
        """
        this = cards.c.key == card.key
        freshness = await conn.scalar(
            update(cards).where(this).values(digest="").returning(cards.c.freshness)
        )
        followed = await conn.scalars(select(card_records.c.record).filter_by(card_key=card.key))
        if new := set(content.records).difference(followed):
            rows = [{"card_key": card.key, "record": record} for record in new]
            await conn.execute(insert(card_records), rows)
            if freshness == Freshness.UNSURE:
                await self._mark(conn, this)  # the record that changed may be one of the new ones

    async def save(
        self, conn: AsyncConnection, card: Card, content: Content, **values: Any
    ) -> None:
        """Notes what a card now shows. One that was marked while it was being drawn stays dirty."""
        this = cards.c.key == card.key
        if card.kind == HOME and not content.records:
            # There is nothing to follow, so the user's id need not be kept.
            await conn.execute(delete(cards).where(this))
            return
        await _change(conn, card.key, **values)
        await conn.execute(
            update(cards).where(this, _IS_DRAWING).values(freshness=Freshness.CURRENT)
        )
        is_gone = card_records.c.record.not_in(content.records)
        await conn.execute(delete(card_records).filter_by(card_key=card.key).where(is_gone))

    async def start_over(self, card: Card) -> None:
        """For when nobody knows what a posted card shows. Its row may have been deleted."""
        async with self.queue.database.write() as conn:
            if await _change(conn, card.key, digest=""):
                await self._mark(conn, cards.c.key == card.key)
            else:
                await self.add(conn, replace(card, digest=""))

    async def _mark(self, conn: AsyncConnection, condition: ColumnElement[bool]) -> None:
        """Dirty cards are locked too, so that their jobs cannot read before this commits."""
        for *values, freshness in (await conn.execute(_locking(condition))).all():
            if freshness != Freshness.DIRTY:
                card = Card(*values)
                await _change(conn, card.key, freshness=Freshness.DIRTY)
                await self.queue.put(conn, DrawCard(card_key=card.key, line=card.line))


@dataclass(frozen=True, slots=True)
class CardDrawer:
    """Makes Slack show what a card's feature renders."""

    cards: Cards
    registry: Registry
    staff: Staff
    people: People
    rooms: Rooms
    outbox: Outbox

    @feature.job(DrawCard)
    async def draw(self, job: DrawCard, lease: Lease) -> None:
        async with lease.holding() as conn:
            if await conn.scalar(_FRESH_HOMES.where(cards.c.key == job.card_key)):
                return  # a click has drawn it since it was marked, and the reply must stay
            await _change(conn, job.card_key, freshness=Freshness.DRAWING)
            found = await self.cards.find(conn, cards.c.key == job.card_key)
        if not found:
            return
        [card] = found
        try:
            await self._draw(card, lease)
        except (LeaseLostError, SlackError):
            # Our late update may have undone another worker's, such as a blanking.
            if lease.has_expired and (places := card.places or self.outbox.places(lease)):
                await self.cards.start_over(replace(card, places=places))
            raise

    async def _draw(self, card: Card, lease: Lease) -> None:
        if not card.places:
            await self.outbox.posted_before(lease)  # by a run of this job that was cut short
        earlier = card.places or self.outbox.places(lease)
        content = await render(self.registry, replace(card, places=earlier))
        async with lease.holding() as conn:
            await self.cards.expect(conn, card, content or _ERASED)
        shown = card.digest
        if content and not card.places:
            posted = await self._post(card, content, lease)
            shown = "" if earlier else posted.digest
        new = [] if card.places else self.outbox.places(lease)
        digest = await self._update(replace(card, digest=shown), card.places or new, content)
        rooms = [await self._room(place.channel) for place in new]
        async with lease.finishing() as conn:
            if content is None:
                await conn.execute(delete(cards).where(cards.c.key == card.key))
                return
            await self.cards.save(conn, card, content, digest=digest, **_placed(card.places or new))
            for room, place in zip(rooms, new, strict=True):
                await _accept_notes(conn, card, room, place.ts)

    async def draw_home(
        self, user: str, place: str, compose: Callable[[], Awaitable[Content]]
    ) -> None:
        """Draws a Home tab at once. The caller's job must have that card's queue key."""
        card = Card(HOME, user, detail=place, key=f"{HOME}:{user}", places=[Place("", "", user)])
        async with self.cards.queue.database.write() as conn:
            if not await _change(conn, card.key, detail=place, freshness=Freshness.DRAWING):
                await self.cards.insert(conn, card, Freshness.DRAWING)
        content = await compose()
        async with self.cards.queue.database.write() as conn:
            await self.cards.expect(conn, card, content)
        await self._update(card, card.places, content)
        async with self.cards.queue.database.write() as conn:
            await self.cards.save(conn, card, content, digest=content.digest)

    @feature.failure(DrawCard)
    async def give_up(self, conn: AsyncConnection, job: DrawCard, cause: str) -> None:
        """The card waits for `RetryCards`. Staff hear once of one that they have not seen."""
        await _change(conn, job.card_key, freshness=Freshness.DIRTY)
        for card in await self.cards.find(conn, cards.c.key == job.card_key):
            name, now = f"unposted:{card.key}", self.cards.queue.clock()
            if not card.places and await first_time(conn, name, now):
                await self.staff.call_by_dm(conn, card.ticket_key, cause)

    @feature.job(RetryCards)
    async def retry(self, job: RetryCards, lease: Lease) -> None:
        """No card is given up for good, since it may show words that have been erased."""
        await self.cards.queue.retry_failures(DrawCard)

    async def _post(self, card: Card, content: Content, lease: Lease) -> Content:
        """Returns what was posted.

        A DM whose response is lost cannot be found again, so it gets its words by an update.
        """
        if self.staff.channel_id is None:
            content = _COMING
        await self.staff.send(lease, content, under=await self._parent(card), owner=card.owner)
        return content

    async def _update(self, card: Card, places: Sequence[Place], content: Content | None) -> str:
        """Returns the digest of what the card now shows, or nothing if a copy had to be hidden."""
        content, is_hidden = content or _ERASED, False
        if card.kind == HOME:
            place = card.detail.partition("\n")[0]  # the next click must not bring the reply back
            await self.outbox.publish_home(card.subject, content, place)
            return content.digest
        for channel, ts, user in places:
            room = await self._room(channel)
            if not (room.is_fit_for_staff and (not user or (await self.people.get(user)).staff)):
                await self.outbox.replace(room.slack_id, ts, _HIDDEN)
                is_hidden = True
            elif content.digest != card.digest:
                await self.outbox.replace(room.slack_id, ts, content)
        return "" if is_hidden else content.digest

    async def _room(self, channel: str) -> Channel:
        """A card from a release that stored no channel for it is in the staff channel."""
        if not (slack_id := channel or self.staff.channel_id):
            raise JobError("no_staff_channel", permanent=True)
        return await self.rooms.for_staff(slack_id)

    async def _parent(self, card: Card) -> str | None:
        """The `ts` of the card that it goes under, if that is in today's staff channel."""
        if not (card.under and self.staff.channel_id):
            return None
        async with self.cards.queue.database.read() as conn:
            parents = await self.cards.find(conn, cards.c.key == card.under)
        here = await self._room("")
        for place in (place for each in parents for place in each.places):
            if (await self._room(place.channel)).key == here.key:
                return place.ts
        return None


async def render(registry: Registry, card: Card) -> Content | None:
    """None if its subject is gone, or its feature was removed."""
    renderer = registry.find("card", card.kind)
    return await renderer.run(card) if renderer else None


async def render_reply(registry: Registry, parts: Sequence[Content | Card]) -> Content:
    shown = [await render(registry, each) if isinstance(each, Card) else each for each in parts]
    return Content.join(filter(None, shown))


def _shows(records: Sequence[str]) -> ColumnElement[bool]:
    showing = select(card_records.c.card_key).where(card_records.c.record.in_(records))
    return cards.c.key.in_(showing)


def _locking(condition: ColumnElement[bool]) -> Executable:
    return _CARDS.add_columns(cards.c.freshness).where(condition).with_for_update(of=cards)


def _placed(places: Sequence[Place]) -> dict[str, Any]:
    return {"places": places, "is_personal": any(each.user for each in places)}


async def _change(conn: AsyncConnection, key: str, **values: Any) -> bool:
    return bool(
        (await conn.execute(update(cards).where(cards.c.key == key).values(values))).rowcount
    )


async def _accept_notes(conn: AsyncConnection, card: Card, room: Channel, ts: str) -> None:
    """From now on, a reply under the card is a private note on its ticket."""
    if card.ticket_key and not card.under:
        values = literal(room.key), literal(ts), literal(PostKind.CARD.value), tickets.c.key
        row = select(*values).where(tickets.c.key == card.ticket_key)  # it may have been erased
        await conn.execute(
            insert(posts).from_select(["channel_key", "ts", "kind", "ticket_key"], row)
        )
