"""`/memory search WORDS`, and the search box on Home."""

from dataclasses import dataclass

from bot.conversation.access import require_staff
from bot.slack.blocks import ActionId
from bot.slack.message_text import plain
from bot.slack.views import search as views
from bot.staff.caller import Caller, RequestHandler
from memory import InvalidInputError, MemoryManager

MOST_HITS = 8


@dataclass(frozen=True, slots=True)
class SearchCommand:
    memory: MemoryManager

    @property
    def clicks(self) -> dict[str, RequestHandler]:
        return {ActionId.SEARCH: self.from_box}

    async def run(self, caller: Caller, text: str) -> None:
        await self._show(caller, plain(text, {}))

    async def from_box(self, caller: Caller, _: str) -> None:
        await self._show(caller, caller.click.text)

    async def _show(self, caller: Caller, text: str) -> None:
        require_staff(caller.person)
        if not (words := text.strip("` \n")):
            raise InvalidInputError("Say what to search for, such as an error message.")
        await caller.tell(views.results(words, await self.memory.search(words, limit=MOST_HITS)))
