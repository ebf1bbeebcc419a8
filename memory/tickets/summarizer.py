"""Asks a model for a ticket's summary, and keeps each item whose evidence holds."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time

import structlog

from memory.entities import LONGEST_NAME
from memory.errors import InvalidInputError
from memory.facts.reconcile import clean_fact
from memory.records import (
    Closure,
    Message,
    Role,
    StatedEntity,
    StatedTie,
    Summary,
    Ticket,
    TicketOutcome,
    grounding,
    ticket_text,
)
from memory.records.lessons import Claim, Fact, Procedure, Promise
from memory.records.ticket_text import own_words
from memory.text.masking import BLANK, MASK, mask
from memory.text.words import clip, one_line, words
from memory.tickets.proposals import (
    Citation,
    CitedText,
    Extractor,
    ProposedEntity,
    ProposedFact,
    ProposedSummary,
    ProposedTie,
)
from prompts.summary import summary_input, summary_instructions

log = structlog.get_logger()

_MESSAGE_LENGTH = 6_000
_TRANSCRIPT_LENGTH = 200_000
_MOST_ITEMS = 30
_SHORTEST_SECRET = 4  # characters


@dataclass(frozen=True, slots=True)
class Background:
    """What memory already holds that a ticket may change. The model is shown all of it."""

    facts: Sequence[Fact] = ()
    promises: Sequence[Promise] = ()  # the open ones
    done: Sequence[Promise] = ()  # those that were made in this ticket
    procedures: Sequence[Procedure] = ()


@dataclass(frozen=True, slots=True)
class Lesson:
    """What one resolved ticket teaches."""

    summary: Summary
    claims: Sequence[Claim] = ()
    fix_name: str = ""
    promises: Sequence[Promise] = ()
    kept: Sequence[Promise] = ()
    verdicts: Mapping[str, bool] = field(default_factory=dict)  # by procedure key: did it work?
    secrets: Sequence[str] = ()  # passages of the thread


async def summarize(ticket: Ticket, extractor: Extractor, background: Background) -> Lesson:
    instructions = await asyncio.to_thread(summary_instructions)
    text = await asyncio.to_thread(_described, ticket, background)
    proposal = await extractor.extract(instructions, text, ProposedSummary)
    return await asyncio.to_thread(lambda: _Checker(ticket).lesson(proposal, background))


def transcript(messages: Sequence[Message]) -> list[str]:
    """Numbered messages. Later lines are indented, so none can pose as another speaker's."""
    return [
        f"[{number}] {message.at:%a %Y-%m-%d %H:%M} "
        f"{one_line(message.author_name or message.author, 60)} ({message.role}): "
        + "\n    ".join(clip(own_words(message.text), _MESSAGE_LENGTH).splitlines())
        for number, message in enumerate(messages, 1)
    ]


def _citable(ticket: Ticket) -> list[Message]:
    """The thread, and then a helpdesk's resolution as a last message from staff with no id."""
    said = list(ticket_text.public(ticket.messages))
    if ticket.resolution:
        at = ticket.resolved_at or ticket.created_at
        said.append(Message("", "Resolution on record", Role.AGENT, ticket.resolution, at))
    return said


def _described(ticket: Ticket, background: Background) -> str:
    lines = transcript(_citable(ticket))
    size = sum(map(len, lines))
    while size > _TRANSCRIPT_LENGTH:  # the problem is at the start, and the fix at the end
        size -= len(lines.pop(len(lines) // 3))
    state = f"Closed as: {ticket.closure}" if ticket.resolved_at else "Still open"
    head = [f"Subject: {one_line(ticket.subject, 300)}", state]
    if ticket.reopened_at:
        head.append(f"Reopened on {ticket.reopened_at:%Y-%m-%d %H:%M}: the fix before that failed")
    return summary_input(
        [*head, "", *lines],
        facts=[
            f"- {fact.key}: {one_line(fact.value, 200)}{' (unconfirmed)' if fact.is_claim else ''}"
            for fact in background.facts
        ],
        promises=[f"({n}) {each.sentence}" for n, each in enumerate(background.promises, 1)],
        done=[f"- {each.sentence}" for each in background.done],
        procedures=[
            f"({n}) {one_line(' '.join(each.steps), 800)}"
            for n, each in enumerate(background.procedures, 1)
        ],
    )


class _Checker:
    """Checks each item of a proposed summary against the message that it cites."""

    def __init__(self, ticket: Ticket) -> None:
        self._ticket = ticket
        self._messages = dict(enumerate(_citable(ticket), 1))
        self._thread = "\n".join(
            [ticket.subject, *(clip(m.text, _MESSAGE_LENGTH) for m in self._messages.values())]
        )

    def lesson(self, proposal: ProposedSummary, background: Background) -> Lesson:
        confirmation = self._source(proposal.confirmation) if proposal.confirmation else None
        fix_messages = self._fix_messages(proposal, confirmation)
        result = TicketOutcome(proposal.result)
        went_quiet = self._ticket.closure is Closure.ASSUMED and not confirmation
        if result is TicketOutcome.SOLVED and went_quiet:
            result = TicketOutcome.UNKNOWN
        summary = Summary(
            text=one_line(mask(proposal.summary), 1200) or ticket_text.request(self._ticket),
            outcome=one_line(mask(proposal.outcome), 200),
            fix=tuple(mask(step.text).strip() for step in proposal.fix) if fix_messages else (),
            fix_messages=fix_messages,
            topics=_tidy(proposal.topics, 80),
            decisions=self._decisions(proposal.decisions),
            preferences=self._texts(proposal.preferences),
            result=result,
            reusable=not proposal.one_off,
            failed_attempts=self._texts(proposal.failed_attempts),
            kind=proposal.kind,
            entities=tuple(filter(None, map(self._entity, proposal.entities[:_MOST_ITEMS]))),
            ties=tuple(filter(None, map(self._tie, proposal.ties[:_MOST_ITEMS]))),
        )
        claims = filter(None, map(self._claim, proposal.facts[:_MOST_ITEMS]))
        promises = dict(enumerate(background.promises, 1))
        procedures = dict(enumerate(background.procedures, 1))
        return Lesson(
            summary,
            claims=list({claim.identity: claim for claim in claims}.values()),
            fix_name=one_line(mask(proposal.fix_name), 120),
            promises=self._promises(proposal),
            secrets=list(filter(self._is_secret, proposal.secrets[:_MOST_ITEMS])),
            kept=[
                promise
                for each in proposal.promises_kept
                if (promise := promises.get(each.number))
                and (message := self._source(each))
                and promise.could_be_kept_by(message)
            ],
            verdicts={
                procedures[each.number].key: each.worked
                for each in proposal.procedures_tried
                if each.number in procedures and self._source(each)
            },
        )

    def _is_secret(self, passage: str) -> bool:
        """It must stand in the thread as whole words, and be neither trivial nor a paragraph."""
        is_there = passage in self._thread and grounding.is_quote(passage, self._thread)
        is_sized = (
            len("".join(words(passage))) >= _SHORTEST_SECRET and len(words(passage)) <= _MOST_ITEMS
        )
        return is_there and is_sized and MASK not in passage and BLANK not in passage

    def _source(
        self,
        item: Citation,
        text: str = "",
        speakers: Collection[Role] = grounding.PEOPLE,
        context: str | None = None,
    ) -> Message | None:
        """The message that is evidence for the item. With no quote, its text must be one."""
        quote = item.quote or text
        message = self._messages.get(item.message)
        if not item.message:
            allowed = (m for m in reversed(self._messages.values()) if m.role in speakers)
            message = next((m for m in allowed if grounding.is_quote(quote, m.text)), None)
        context = self._thread if context is None else context
        try:
            return grounding.check(message, quote, text, speakers=speakers, context=context)
        except InvalidInputError as refusal:  # its wording is ours, and quotes nobody
            log.info("item_dropped", ticket=self._ticket.key, reason=str(refusal))
            return None

    def _stated(
        self, item: CitedText, speakers: Collection[Role] = grounding.PEOPLE
    ) -> Message | None:
        """Only staff are a source for our prices and policy."""
        speakers = [Role.AGENT] if item.about_us else speakers
        return self._source(item, item.text, speakers) if item.text.strip() else None

    def _texts(self, items: Sequence[CitedText]) -> tuple[str, ...]:
        return _tidy([item.text for item in items[:_MOST_ITEMS] if self._stated(item)], 300)

    def _decisions(self, items: Sequence[CitedText]) -> tuple[str, ...]:
        """Each keeps its quote, because the exact words of a concession matter later."""
        lines = [
            item.text
            if grounding.is_quote(item.quote or item.text, item.text)
            else f'{one_line(item.text, 240)} ("{one_line(item.quote, 140)}")'
            for item in items[:_MOST_ITEMS]
            if self._stated(item, [Role.AGENT])
        ]
        return _tidy(lines, 400)

    def _fix_messages(
        self, proposal: ProposedSummary, confirmation: Message | None
    ) -> tuple[str, ...]:
        """The id of each step's message. Empty unless all have one, as half a fix can do harm."""
        is_solved = proposal.result == "solved" and self._ticket.resolved_at
        if not is_solved or len(proposal.fix) > _MOST_ITEMS:
            return ()
        ids = []
        for step in proposal.fix:
            if (message := self._stated(step, tuple(Role))) is None:
                return ()
            is_confirmed = self._ticket.closure is Closure.CONFIRMED or (
                confirmation and confirmation.at >= message.at
            )
            if message.role is Role.BOT and not is_confirmed:
                return ()
            ids.append(message.id)
        return tuple(ids)

    def _promises(self, proposal: ProposedSummary) -> list[Promise]:
        return [
            Promise.made_in(
                self._ticket, message, one_line(mask(item.text), 300), _iso_date(item.due)
            )
            for item in proposal.action_items[:_MOST_ITEMS]
            for party in [Role.AGENT if item.ours else Role.CUSTOMER]
            if item.text.strip() and (message := self._source(item, item.text, [party]))
        ]

    def _entity(self, entity: ProposedEntity) -> StatedEntity | None:
        message = self._source(entity, entity.name)
        if message is None or not (name := self._name(entity.name)):
            return None
        aliases = tuple(filter(None, map(self._name, entity.aliases[:_MOST_ITEMS])))
        return StatedEntity(name, entity.kind, aliases, message.id, mask(entity.quote or name))

    def _tie(self, tie: ProposedTie) -> StatedTie | None:
        message, source, target = self._source(tie), self._name(tie.source), self._name(tie.target)
        if not (message and source and target):
            return None
        relation = one_line(mask(tie.relation), 60)
        return StatedTie(source, relation, target, message.id, mask(tie.quote))

    def _name(self, name: str) -> str:
        """Empty unless the thread has it, so that it cannot outlast the words that it came from."""
        authors = (message.author_name or message.author for message in self._messages.values())
        is_there = grounding.is_quote(name, "\n".join([self._thread, *authors]))
        return one_line(mask(name), LONGEST_NAME) if is_there else ""

    def _claim(self, fact: ProposedFact) -> Claim | None:
        message = self._source(fact, fact.value, context="")
        if message is None or not message.id:
            return None
        try:
            key, value = clean_fact(fact.key, fact.value)
        except InvalidInputError:
            return None
        day = _iso_date(fact.since)
        since = datetime.combine(day, time(), UTC) if day else None
        claim = Claim.stated_in(self._ticket, message, key, value, since)
        return replace(
            claim,
            replaces=fact.replaces,
            about_us=fact.about_us,
            ended=fact.ended,
            is_constraint=fact.constraint,
            from_summary=True,
            quote=mask(fact.quote or value),
        )


def _tidy(lines: Sequence[str], length: int) -> tuple[str, ...]:
    tidied = (one_line(mask(line), length) for line in lines[:_MOST_ITEMS])
    return tuple(dict.fromkeys(filter(None, tidied)))


def _iso_date(text: str) -> date | None:
    for candidate in (text[:10], f"{text}-01"):  # a model may give only the month
        with suppress(ValueError):
            found = date.fromisoformat(candidate)
            return found if 1900 <= found.year <= 3000 else None
    return None
