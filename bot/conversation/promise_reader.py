"""Has the summary model read an engineer's message for promises. Nothing is posted."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date

import structlog
from pydantic import BaseModel

from bot.conversation.cases import Cases
from bot.conversation.job_types import ReadPromises
from bot.jobs.job import OVER_LIMIT_SECONDS, Later
from bot.jobs.queue import Lease
from memory import ErasedError, Extractor, InvalidInputError, NotFoundError, StaleError
from memory.admin import ticket_text
from memory.text import one_line
from prompts.promises import promise_input, promise_instructions

MOST_EARLIER = 4  # messages
MOST_PROMISES = 20
LONGEST_MESSAGE = 6000

log = structlog.get_logger()


class MadePromise(BaseModel):
    quote: str
    text: str
    due: date | None


class FulfilledPromise(BaseModel):
    quote: str
    promise_id: str


class PromiseReading(BaseModel):
    made: list[MadePromise]
    kept: list[FulfilledPromise]


@dataclass(frozen=True, slots=True)
class PromiseReader:
    cases: Cases
    extractor_for: Callable[[str], Extractor | None]  # by the key of the ticket that pays
    daily_spend: float

    async def read(self, job: ReadPromises, lease: Lease) -> None:
        if (extractor := self.extractor_for(job.ticket_key)) is None:
            return
        case, limits = await self.cases.get_with_limits(job.ticket_key)
        if limits.dollars_today >= self.daily_spend:
            raise Later(OVER_LIMIT_SECONDS)
        if not case.thread.belongs_in(case.channel):
            return
        memory = case.for_thread
        ticket = await memory.tickets.get(case.thread.ticket_id)
        said = ticket_text.public(ticket.messages)
        if (message := next((each for each in said if each.id == job.message_id), None)) is None:
            return
        earlier = said[: said.index(message)][-MOST_EARLIER:]
        newest = sorted(await memory.promises.list(), key=lambda each: each.made_at)
        text = promise_input(
            message.text[:LONGEST_MESSAGE],
            message.at,
            earlier=[f"{each.role}: {one_line(each.text, 400)}" for each in earlier],
            promises=[f"{each.id}: {each.sentence}" for each in newest[-MOST_PROMISES:]],
        )
        reading = await extractor.extract(promise_instructions(), text, PromiseReading)
        for made in reading.made:
            with _skipping_if_refused():
                await memory.promises.add(
                    made.text,
                    due=made.due,
                    ticket_id=ticket.id,
                    message_id=message.id,
                    quote=made.quote,
                )
        for kept in reading.kept:
            with _skipping_if_refused():
                await memory.promises.done(
                    kept.promise_id, ticket_id=ticket.id, message_id=message.id, quote=kept.quote
                )


@contextmanager
def _skipping_if_refused() -> Iterator[None]:
    """Memory checks each quote against the message. What it refuses is dropped."""
    try:
        yield
    except StaleError:
        raise
    except (InvalidInputError, NotFoundError, ErasedError) as error:
        log.info("promise_refused", cause=type(error).__name__)
