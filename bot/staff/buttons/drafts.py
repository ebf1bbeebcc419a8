"""The buttons on a draft: Send, Edit and Discard."""

from dataclasses import dataclass, replace

from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation.access import require_staff
from bot.conversation.cases import Case, Cases
from bot.conversation.events import DraftDecided
from bot.conversation.thread import AnswerStage, OutgoingAnswer
from bot.conversation.transitions import Transitions, finishing
from bot.slack.blocks import ActionId
from bot.staff.caller import Caller, RequestHandler
from bot.store import answers
from memory import Clock, InvalidInputError, Message, NotFoundError
from memory.sql import Database
from memory.text import MASK

_GONE = "That draft has already been sent or discarded, or it went stale."


@dataclass(frozen=True, slots=True)
class DraftButtons:
    cases: Cases
    transitions: Transitions
    database: Database
    clock: Clock

    @property
    def clicks(self) -> dict[str, RequestHandler]:
        return {
            ActionId.SEND: self.send,
            ActionId.EDIT: self.edit,
            ActionId.SEND_EDITED: self.send_edited,
            ActionId.DISCARD: self.discard,
        }

    async def send(self, caller: Caller, message_key: str) -> None:
        case, _ = await self._load(caller, message_key)
        async with finishing(caller.lease, case) as tx:
            await self._decide(tx.connection, caller, message_key, send_key=message_key)

    async def edit(self, caller: Caller, message_key: str) -> None:
        _, message = await self._load(caller, message_key)
        fields = {"Answer": message.text}
        await caller.open_modal("Edit the draft", "Send", ActionId.SEND_EDITED, message_key, fields)

    async def send_edited(self, caller: Caller, message_key: str) -> None:
        case, message = await self._load(caller, message_key)
        text = caller.click.text.strip()
        if text.split() == message.text.split():
            await self.send(caller, message_key)
            return
        if not text:
            raise InvalidInputError("The answer was empty, so nothing was sent.")
        if text.count(MASK) > message.text.count(MASK):
            raise InvalidInputError(
                "Nothing was sent: your text seems to hold a secret, and I would have blanked it. "
                "Reply in the thread yourself, or edit the draft again without it."
            )
        memory = case.unfiltered_memory
        edited = replace(message, id=f"{message.id}-edited", text=await memory.mask(text), key="")
        async with finishing(caller.lease, case) as tx:
            edited = await memory.tickets.add(case.thread.ticket_id, edited, tx=tx)
            await self._decide(tx.connection, caller, message_key, send_key=edited.key)

    async def discard(self, caller: Caller, message_key: str) -> None:
        case, _ = await self._load(caller, message_key)
        async with finishing(caller.lease, case) as tx:
            await self._decide(tx.connection, caller, message_key, send_key=None)

    async def _load(self, caller: Caller, message_key: str) -> tuple[Case, Message]:
        require_staff(caller.person)
        async with self.database.read() as conn:
            draft = await _in_review(conn, message_key)
        case = await self.cases.get(draft.ticket_key)
        if message := await case.unfiltered_memory.tickets.message(message_key):
            return case, message
        raise NotFoundError(_GONE)

    async def _decide(
        self, conn: AsyncConnection, caller: Caller, message_key: str, send_key: str | None
    ) -> None:
        draft = await _in_review(conn, message_key)  # again, now that we hold the lock
        event = DraftDecided(self.clock(), draft, caller.person.id, send_key)
        await self.transitions.apply(conn, draft.ticket_key, event)


async def _in_review(conn: AsyncConnection, message_key: str) -> OutgoingAnswer:
    draft = await answers.get(conn, message_key)
    if draft is None or draft.stage is not AnswerStage.REVIEW:
        raise NotFoundError(_GONE)
    return draft
