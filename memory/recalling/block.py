"""Renders a recall as the block that a model reads, within a fixed budget."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import get_args

from memory.records import Fact, ProcedureHit, Recall, Remark, Role, SectionHit, TicketHit
from memory.tokens import estimate_tokens
from memory.wording import one_line
from prompts.recall import Part, recall_block

BUDGET = 2000
_RELEVANT_FACTS = 5


@dataclass(frozen=True, slots=True)
class _Line:
    part: Part
    text: str
    sources: Sequence[str]


def with_block(recall: Recall, ticket_key: Callable[[str], str], as_of: datetime | None) -> Recall:
    """Takes lines in order of worth while they fit, and cites only what it took."""
    room = BUDGET - _frame_cost()
    parts: dict[Part, list[str]] = {}
    sources: list[str] = []
    for line in _lines(recall, ticket_key):
        if (cost := estimate_tokens(line.text) + 2) <= room:
            room -= cost
            parts.setdefault(line.part, []).append(line.text)
            sources += line.sources
    text = recall_block(parts, as_of.date() if as_of else None)
    cited = tuple(dict.fromkeys(sources))
    return replace(recall, text=text, tokens=estimate_tokens(text), sources=cited)


def _lines(recall: Recall, ticket_key: Callable[[str], str]) -> Iterator[_Line]:
    def remarks(part: Part, found: Sequence[Remark]) -> Iterator[_Line]:
        for remark in found:
            ids = remark.tickets[:5]
            text = f"{remark.at:%Y-%m-%d} {_fit(remark.text, 70)} [{_fit(', '.join(ids), 60)}]"
            yield _Line(part, text, [ticket_key(each) for each in ids])

    brief = recall.brief
    yield from map(_ticket, recall.tickets[:1])
    if recall.procedure:
        yield _procedure(recall.procedure)
    yield from map(_section, recall.docs[:1])
    yield from map(_fact, recall.facts[:_RELEVANT_FACTS])
    yield from map(_ticket, recall.tickets[1:3])
    yield from remarks("actions", brief.action_items[:2])
    yield from remarks("insights", brief.insights[:3])
    yield from remarks("open", brief.open_tickets[:2])
    yield from map(_section, recall.docs[1:])
    yield from map(_ticket, recall.tickets[3:])
    yield from remarks("decisions", brief.decisions)
    yield from map(_fact, recall.facts[_RELEVANT_FACTS:])
    yield from remarks("actions", brief.action_items[2:])
    yield from remarks("insights", brief.insights[3:])
    yield from remarks("open", brief.open_tickets[2:])


def _ticket(hit: TicketHit) -> _Line:
    state = "went quiet, unconfirmed" if hit.assumed else "resolved" if hit.resolved else "open"
    lines = [
        f"Ticket {_fit(hit.id, 40)}, {hit.created_at:%Y-%m-%d}, {state}: {_fit(hit.subject, 35)}"
    ]
    if hit.summary and hit.summary != hit.subject:
        lines.append(f"Summary: {_fit(hit.summary, 75 if hit.strong else 45)}")
    if hit.strong and hit.fix:
        lines.append(f"{'Last advice' if hit.assumed else 'Fix'}: {_fit(' '.join(hit.fix), 150)}")
    if hit.excerpt and hit.excerpt != hit.subject:
        lines.append(f"Excerpt: {_fit(hit.excerpt, 100)}")
    return _Line("strong" if hit.strong else "weak", "\n  ".join(lines), [hit.key])


def _procedure(hit: ProcedureHit) -> _Line:
    procedure = hit.procedure
    steps = " ".join(f"({number}) {step}" for number, step in enumerate(procedure.steps, 1))
    head = (
        f"Procedure {_fit(procedure.id, 40)}, {procedure.track_record}: {_fit(procedure.name, 30)}"
    )
    return _Line("procedure", f"{head}\n  {_fit(steps, 300)}".rstrip(), [procedure.key])


def _section(hit: SectionHit) -> _Line:
    section = hit.section
    where = _fit(f"{section.document}, {section.heading}".rstrip(", "), 40)
    link = f" {section.url}" if section.url and len(section.url) < 200 else ""
    text = f"{where}{link}{'' if hit.strong else ' (weak match)'}\n  "
    return _Line("docs", text + _fit(section.text, 260 if hit.strong else 100), [section.key])


def _fact(fact: Fact) -> _Line:
    who = "staff" if fact.role is Role.AGENT else "the customer"
    origin = f"since {fact.valid_from:%Y-%m-%d}, from {who}, {_fit(fact.source, 40)}"
    text = f"{_fit(fact.key, 20)}: {_fit(fact.value, 60)} ({origin})"
    return _Line("claims" if fact.is_claim else "facts", text, [fact.id])


def _fit(text: str, tokens: int) -> str:
    """One line, so that stored text cannot pose as a heading of the block."""
    line = one_line(text, tokens * 4)
    while len(line) > tokens and (cost := estimate_tokens(line)) > tokens:
        line = one_line(line, len(line) * tokens // cost)
    return line


@cache
def _frame_cost() -> int:
    return estimate_tokens(recall_block({part: [] for part in get_args(Part)})) + 20
