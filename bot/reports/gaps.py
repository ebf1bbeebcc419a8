"""Groups the questions that had no source, and drafts the missing article. It stores nothing."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import fmean

from pydantic import BaseModel
from sqlalchemy import exists, select

from bot.agent.turn import Grounding, is_named
from bot.conversation.cases import CUSTOMER_COLUMNS, customer_of
from bot.conversation.events import Milestone
from bot.store.tables import milestones
from memory import (
    CUSTOMER_VIEW,
    STAFF_VIEW,
    Circle,
    Customer,
    Extractor,
    InvalidInputError,
    MemoryManager,
    NotFoundError,
    StaffAccess,
    Ticket,
)
from memory.records import ticket_text
from memory.sql import customers, tickets
from memory.text import clip
from prompts.teaching import article_input, article_instructions

MOST_QUESTIONS = 500  # the newest; each is compared with every other
_SAME_QUESTION = 0.85  # on the scale of `MemoryManager.likeness`
_MOST_SOURCES = 20  # tickets, for one article
_LONGEST_ANSWER = 3000

_LINK = re.compile(r"(?:\w+://|www\.|(?<=\]\())[^\s<>()\[\]|`*\"]*[\w/]")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_LIST_MARK = re.compile(r"^[ >]*\d{1,2}[.)] ", re.MULTILINE)

_HAD_A_TURN = exists().where(
    milestones.c.ticket_key == tickets.c.key, milestones.c.kind == Milestone.COMPOSED
)
_UNSOURCED = (
    select(*CUSTOMER_COLUMNS, tickets.c.id.label("ticket_id"))
    .join_from(tickets, customers)
    .where(tickets.c.significant, tickets.c.staff_access == StaffAccess.READABLE)
    .where(tickets.c.circle != Circle.ROOM)  # staff may read it, but an article is for everyone
    .where(_HAD_A_TURN.where(milestones.c.detail == Grounding.NONE))
    .where(~_HAD_A_TURN.where(milestones.c.detail.in_([Grounding.STRONG, Grounding.SOURCED])))
    .order_by(tickets.c.created_at.desc())
    .limit(MOST_QUESTIONS)
)


@dataclass(frozen=True, slots=True)
class Question:
    customer: Customer
    ticket: Ticket
    text: str

    @property
    def id(self) -> str:
        return f"Q-{self.ticket.key[:8]}"

    @property
    def answers(self) -> list[str]:
        return [each.text for each in ticket_text.staff_replies(self.ticket)]


@dataclass(frozen=True, slots=True)
class Gap:
    questions: Sequence[Question]  # oldest first, and the first gives the gap its id

    @property
    def customers(self) -> int:
        return len({each.customer.key for each in self.questions})

    @property
    def answers(self) -> list[str]:
        return list(dict.fromkeys(text for each in self.questions for text in each.answers))


class Article(BaseModel):
    markdown: str


async def load_gaps(memory: MemoryManager) -> list[Gap]:
    """Those with the most customers come first."""
    questions = await _unanswered_by_docs(memory)
    texts = [each.text for each in questions]
    groups: list[list[int]] = []
    for number, likeness in enumerate(await memory.likeness(texts, texts)):
        fits = [fmean(likeness[member] for member in group) for group in groups]
        if fits and max(fits) >= _SAME_QUESTION:
            groups[fits.index(max(fits))].append(number)
        else:
            groups.append([number])
    gaps = [Gap([questions[number] for number in group]) for group in groups]
    return sorted(gaps, key=lambda gap: (-gap.customers, -len(gap.questions)))


async def answered_gap(memory: MemoryManager, id: str) -> Gap:
    for gap in await load_gaps(memory):
        if id.casefold() in (each.id.casefold() for each in gap.questions):
            if not gap.answers:
                raise InvalidInputError("No engineer has answered that yet. Answer it in Slack.")
            return gap
    raise NotFoundError(f"There is no gap {id[:40]!r}. `casekeep gaps` lists them.")


async def outline(memory: MemoryManager, gap: Gap) -> str:
    """The engineers' answers as they are, under the first question, with no customer's name."""
    points = ("- " + answer.replace("\n", "\n  ") for answer in gap.answers)
    text = "\n".join([f"# {gap.questions[0].text}", "", *points])
    return await memory.lessons.without_names(text)


async def write_article(memory: MemoryManager, gap: Gap, extractor: Extractor) -> str:
    answered = [each for each in gap.questions if each.answers][-_MOST_SOURCES:]
    sources = article_input(
        [(e.text, [clip(text, _LONGEST_ANSWER) for text in e.answers[-5:]]) for e in answered]
    )
    article = (await extractor.extract(article_instructions(), sources, Article)).markdown.strip()
    engineers = {m.author_name for e in answered for m in ticket_text.staff_replies(e.ticket)}
    try:
        _check_against(article, sources, engineers)
        await memory.check_for_everyone(article)
    except InvalidInputError as fault:
        cause = str(fault).removesuffix(" Reword it.")
        raise InvalidInputError(f"The model's article was refused. {cause} Try again.") from None
    return article


def _check_against(article: str, sources: str, engineers: set[str]) -> None:
    if not article:
        raise InvalidInputError("It is empty.")
    for name in sorted(name for name in engineers if is_named(name, article)):
        raise InvalidInputError(f"It names {name}, who answered.")
    for noun, pattern in (("link", _LINK), ("number", _NUMBER)):
        used = set(pattern.findall(_LIST_MARK.sub("", article)))
        if invented := used - set(pattern.findall(sources)):
            raise InvalidInputError(f"No source has the {noun} {min(invented)}.")


async def _unanswered_by_docs(memory: MemoryManager) -> list[Question]:
    """Oldest first."""
    async with memory.database.read() as conn:
        rows = (await conn.execute(_UNSOURCED)).all()
    found = []
    for row in reversed(rows):
        with suppress(NotFoundError):  # it has just been erased
            customer = customer_of(row)
            ticket = await memory.for_customer(customer, STAFF_VIEW).tickets.get(row.ticket_id)
            text = ticket_text.request(ticket)
            if not any(hit.strong for hit in await memory.docs.search(text, CUSTOMER_VIEW)):
                found.append(Question(customer, ticket, text))
    return found
