"""Draws someone's Home when they open it, after each click there, and after an erasure."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.conversation.access import require_staff
from bot.jobs.queue import Lease, Queue
from bot.slack.blocks import ActionId, Block
from bot.slack.events import ShowHome
from bot.slack.outbox import Outbox
from bot.slack.people import People, Person
from bot.slack.rooms import ChannelInfo
from bot.slack.views import home as views
from bot.slack.views.home import Place
from bot.staff.caller import Caller, RequestHandler
from bot.staff.home.staff_home import StaffHome
from bot.staff.home.visitor_home import VisitorHome
from bot.store import homes
from memory import CUSTOMER_VIEW


@dataclass(frozen=True, slots=True)
class HomePublisher:
    staff_home: StaffHome
    visitor_home: VisitorHome
    people: People
    channel_info: ChannelInfo
    outbox: Outbox
    queue: Queue

    @property
    def clicks(self) -> dict[str, RequestHandler]:
        return {ActionId.GO_TO: _go_to, ActionId.GO_BACK: _go_to}

    async def show(self, job: ShowHome, lease: Lease) -> None:
        await self._publish(await self.people.verify(job.user), Place.parse(job.place), dm=job.dm)

    async def after_click(self, caller: Caller) -> None:
        """A reply may quote a customer, so it is shown at once and never stored in a job."""
        click = caller.click
        place = click.value if click.action in (ActionId.GO_TO, ActionId.GO_BACK) else click.place
        if caller.replies:
            await self._publish(caller.person, Place.parse(place), caller.replies)
            return
        async with self.queue.database.write() as conn:
            await self.queue.put(conn, ShowHome(user=click.user, place=place))

    async def _publish(
        self, person: Person, place: Place, notice: Sequence[Block] = (), dm: str | None = None
    ) -> None:
        async with self.queue.database.write() as conn:
            await homes.record(conn, person)
        if person.staff:
            blocks = await self.staff_home.blocks(person, place, notice)
        else:
            view = CUSTOMER_VIEW
            if dm:
                channel = await self.channel_info.describe(dm)
                view = (await self.channel_info.note_visitor(channel, person)).view
            blocks = [*views.notice(notice), *await self.visitor_home.blocks(person, view)]
        await self.outbox.publish_home(person.id, views.view(blocks, place))


async def _go_to(caller: Caller, _: str) -> None:
    """Home is redrawn after every click, so all that is left to do is to check who clicked."""
    require_staff(caller.person)
