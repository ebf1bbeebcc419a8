"""`/recall [customer] [words]`. In the staff channel, words alone search every customer."""

from dataclasses import dataclass

from bot.conversation import handoff
from bot.conversation.cases import Cases
from bot.slack.blocks import ActionId, Block
from bot.slack.message_text import plain
from bot.slack.views import recall as views
from bot.slack.views.recall import RecallPage
from bot.staff.caller import Caller, RequestHandler
from bot.staff.commands.search import SearchCommand
from bot.staff.customer_lookup import CustomerLookup, Subject
from bot.store import threads
from memory import InvalidInputError
from memory.sql import Database

LONGEST_SEARCH = 300
MOST_HAND_OFFS = 3  # a response URL is good for five messages


@dataclass(frozen=True, slots=True)
class RecallCommand:
    lookup: CustomerLookup
    cases: Cases
    database: Database
    search: SearchCommand
    staff_channel: str | None

    @property
    def clicks(self) -> dict[str, RequestHandler]:
        return {ActionId.MORE: self.more}

    async def run(self, caller: Caller, text: str) -> None:
        if text and caller.person.staff and caller.channel.slack_id == self.staff_channel:
            named, _ = await self.lookup.split_name(caller, text)
            if named is None:
                await self.search.run(caller, text)
                return
        subject, words = await self.lookup.subject_in(caller, text)
        search = RecallPage(customer_key=subject.customer.key, words=search_words(words))
        await _show(caller, subject, search)
        if caller.person.staff and not words:
            await self._show_hand_offs(caller, subject)

    async def more(self, caller: Caller, value: str) -> None:
        search = RecallPage.model_validate_json(value)
        await _show(caller, await self.lookup.subject_by_key(caller, search.customer_key), search)

    async def _show_hand_offs(self, caller: Caller, subject: Subject) -> None:
        async with self.database.read() as conn:
            open_threads = await threads.unresolved_of(conn, subject.customer.key)
        waiting = [each for each in open_threads if each.needs_person]
        for thread in waiting[-MOST_HAND_OFFS:]:
            case = await self.cases.get(thread.ticket_key)
            if case.is_personal or subject.access.view.shows(thread.audience):
                await caller.tell(await handoff.hand_off_card(case))


async def _show(caller: Caller, subject: Subject, search: RecallPage) -> None:
    items = await subject.memory.find(search.words, search.start + views.PAGE_LENGTH + 1)
    lead: list[Block] = []
    if not search.words and not search.start:
        lead = views.brief((await subject.memory.recall()).brief, 1000)
    await caller.tell(views.page(subject.customer, search, items, lead), replace=search.start > 0)


def search_words(text: str) -> str:
    if len(text) > LONGEST_SEARCH:
        raise InvalidInputError(f"Search with at most {LONGEST_SEARCH} characters.")
    return plain(text, {}).strip("` ")
