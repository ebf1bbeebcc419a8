"""The Home tab. Staff see every feature's lists, and others what is remembered about them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from bot.conversation import hooks
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.cards import HOME, Card, CardDrawer, render_reply
from bot.runtime.customers import KEPT_BY_ACCOUNTS
from bot.runtime.feature import Registry
from bot.runtime.listings import HomePlace, Listing
from bot.runtime.requests import Caller, clicked_on_home
from bot.settings import Settings
from bot.slack.blocks import Content, button, context, header, local_time, section
from bot.slack.events import Click, ShowHome
from bot.slack.markup import escape
from bot.slack.memory_views import for_customers, item_line
from bot.slack.people import People, Person
from bot.slack.rooms import Rooms
from bot.store.markers import is_paused
from memory import CUSTOMER_VIEW, MemoryManager

MOST_NOTICE_BLOCKS = 25
MOST_ITEMS = 20
_HELP = """\
Ask me a question in *Messages*, or mention me in a channel. Under any answer, *Get a person* \
calls the support team.
`{0} [words]` shows what I remember, and `{1} <id, words or me>` erases it."""


@dataclass(frozen=True, slots=True)
class Home:
    settings: Settings
    memory: MemoryManager
    queue: Queue
    drawer: CardDrawer
    people: People
    rooms: Rooms
    registry: Registry

    @feature.job(ShowHome)
    async def show(self, job: ShowHome, lease: Lease) -> None:
        place = replace(HomePlace.parse(job.place), dm=job.dm or "")
        await self._draw(await self.people.verify(job.user), place)

    @feature.button("go_to", staff=True)
    @feature.button("go_back", staff=True)
    async def go_to(self, caller: Caller, _: str) -> None:
        """Home is drawn again after every click, so only the check of who clicked is left."""

    @clicked_on_home
    async def after_click(
        self, person: Person, click: Click, replies: Sequence[Content | Card]
    ) -> None:
        """A card holds nobody's words, so it is stored. Any other reply is shown at once."""
        place = HomePlace.parse(
            click.value if click.action in ("go_to", "go_back") else click.place
        )
        place = replace(place, reply=[each for each in replies if isinstance(each, Card)])
        if notices := [each for each in replies if isinstance(each, Content)]:
            await self._draw(person, place, *notices)
            return
        async with self.memory.database.write() as conn:  # after the jobs that the click queued
            await self.queue.put(conn, ShowHome(user=click.user, place=str(place)))

    @feature.card(HOME)
    async def card(self, card: Card) -> Content:
        return await self.render(await self.people.get(card.subject), HomePlace.parse(card.detail))

    async def render(self, person: Person, place: HomePlace, *notices: Content) -> Content:
        """The reply to a click comes on top, since Home has no channel to reply in."""
        notice = await render_reply(
            self.registry, [*notices, *(place.reply if person.staff else ())]
        )
        if notice.blocks:
            blocks = [*notice.blocks[:MOST_NOTICE_BLOCKS], {"type": "divider"}]
            notice = replace(notice, blocks=blocks)
        if not person.staff:
            return notice + await self._for_visitor(person, place.dm)
        parts = [*chain(*await self.registry.ask(hooks.home_parts, person, place))]
        listings = [each for each in parts if isinstance(each, Listing)]
        status = await self._status(replace(place, reply=()))
        if chosen := [each for each in listings if each.name == place.list_name]:
            return status + notice + chosen[0].page(place.start)
        on_top = [each for each in parts if isinstance(each, Content)]
        return Content.join([status, *on_top, notice, *(each.preview() for each in listings)])

    async def _draw(self, person: Person, place: HomePlace, *notices: Content) -> None:
        render = partial(self.render, person, place, *notices)
        await self.drawer.draw_home(person.id, str(place), render)

    async def _status(self, place: HomePlace) -> Content:
        text = f"As of {local_time(self.memory.clock())}"
        async with self.memory.database.read() as conn:
            if await is_paused(conn):
                text = f"*Answers are paused.* {text}"
        return Content("", [section(text, button("Refresh", "go_to", str(place)))])

    async def _for_visitor(self, person: Person, dm: str) -> Content:
        view = CUSTOMER_VIEW
        if dm:
            view = (await self.rooms.with_readers(await self.rooms.describe(dm), person)).view
        items = for_customers(await self.memory.for_customer(person.id, view).find("", MOST_ITEMS))
        content = Content.of(
            escape(_HELP.format(*self.settings.casekeep_commands)),
            header("What I remember about you"),
            *([section(item_line(item)) for item in items] or [section("Nothing.")]),
            context(KEPT_BY_ACCOUNTS),
        )
        return content.showing(*(item.key for item in items))
