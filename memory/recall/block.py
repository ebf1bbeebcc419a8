"""Renders a recall as the block that a model reads, within a fixed budget."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import get_args

from memory.recall.sections import LEADING
from memory.records import Role, TicketOutcome
from memory.records.issues import IssueHit
from memory.records.lessons import Fact
from memory.records.results import ProcedureHit, Recall, Remark, SectionHit, Source, TicketHit
from memory.text.markdown import readable_lines
from memory.text.words import clip, estimate_tokens, one_line, words
from prompts.recall import HEADINGS, Part, recall_block

BUDGET = 2000
_SHORTEST_LINE = 15
_STEPS_BUDGET = 300
_SECTION_BUDGET = 400
_SPEAKER = re.compile(r"^\S+(?: \S+){0,2}?: ")


@dataclass(frozen=True, slots=True)
class _Line:
    part: Part
    text: str
    sources: Sequence[str]
    title: str = ""  # of a record that an answer can cite, whose key is the first source


def with_block(recall: Recall, ticket_key: Callable[[str], str], as_of: datetime | None) -> Recall:
    """The recall with its block: the most useful lines that fit, and the sources of those."""
    room, kept = BUDGET - _frame_cost(), list[_Line]()
    for line in _lines(recall, ticket_key, as_of):
        if (cost := _cost(line)) <= room:
            room -= cost
            kept.append(line)
        if room < _SHORTEST_LINE:
            break
    if recall.docs:
        kept = _with_more_docs(kept, recall.docs, as_of)
    text, others = _block(kept, as_of), [line for line in kept if not line.title]
    sources = tuple(dict.fromkeys(key for line in kept for key in line.sources))
    further = (hit for hit in recall.docs[LEADING:] if hit.section.key in sources)
    return replace(
        recall,
        docs=(*recall.docs[:LEADING], *further),
        text=text,
        tokens=estimate_tokens(text),
        sources=sources,
        citable=tuple(_source(line) for line in kept if line.title),
        background=_block(others, as_of) if others else "",
    )


def _with_more_docs(
    kept: Sequence[_Line], docs: Sequence[SectionHit], as_of: datetime | None
) -> list[_Line]:
    """Gives the docs whatever room is left, for the rest of their first sections and for more."""
    room = BUDGET - estimate_tokens(_block([*kept, _Line("docs", "", ())], as_of))
    quoted = {line.sources[0]: line for line in kept if line.part == "docs"}
    for place, hit in enumerate(docs):
        line = _section(hit, _SECTION_BUDGET, with_link=place < LEADING)
        start = quoted.get(hit.section.key)
        if (cost := _cost(line) - (_cost(start) if start else 0)) <= room:
            room -= cost
            quoted[hit.section.key] = line
    return [*(line for line in kept if line.part != "docs"), *quoted.values()]


def _cost(line: _Line) -> int:
    return estimate_tokens(line.text) + 2


def _block(lines: Sequence[_Line], as_of: datetime | None) -> str:
    parts: dict[Part, list[str]] = {}
    for line in lines:
        parts.setdefault(line.part, []).append(line.text)
    return recall_block(parts, as_of.date() if as_of else None)


def _source(line: _Line) -> Source:
    passages = (each.removeprefix("  ") for each in line.text.splitlines() if each.strip())
    return Source(line.sources[0], one_line(line.title, 150), (HEADINGS[line.part], *passages))


def _lines(
    recall: Recall, ticket_key: Callable[[str], str], as_of: datetime | None
) -> Iterator[_Line]:
    """Every line that the block could hold, most useful first. The last tickets always fit."""

    def remarks(part: Part, found: Sequence[Remark]) -> Iterator[_Line]:
        for remark in found:
            ids, own = remark.tickets[:5], [remark.record] if remark.record else []
            names = _fit(", ".join([*own, *ids] if part == "actions" else ids), 70)
            text = f"{remark.at:%Y-%m-%d} {_fit(remark.text, 120)} [{names}]"
            yield _Line(part, text, [*own, *map(ticket_key, ids)])

    brief = recall.brief
    listed = {each.tickets for each in brief.recent}
    older_open = [each for each in brief.open_tickets if each.tickets not in listed]
    constraints = [fact for fact in recall.facts if fact.is_constraint]
    facts = [fact for fact in recall.facts if not fact.is_constraint]
    matches = [hit for hit in recall.tickets if not hit.via]
    yield from remarks("recent", brief.recent)
    yield from map(_issue, recall.issues[:1])
    yield from map(_ticket, matches[:1])
    yield from map(_issue, recall.issues[1:])
    if recall.procedure:
        yield _procedure(recall.procedure)
    yield from map(_start_of, recall.docs[:1])
    yield from (_fact(fact, as_of) for fact in (*constraints[:10], *facts[:5]))
    yield from remarks("actions", brief.promises[:3])
    yield from map(_ticket, matches[1:3])
    yield from (_tied(hit) for hit in recall.tickets if hit.via)
    yield from remarks("notes", brief.notes[:4])
    yield from remarks("open", older_open[:2])
    yield from map(_start_of, recall.docs[1:LEADING])
    yield from map(_ticket, matches[3:])
    yield from remarks("decisions", brief.decisions[:4])
    yield from (_fact(fact, as_of) for fact in (*constraints[10:], *facts[5:15]))
    yield from remarks("actions", brief.promises[3:10])
    yield from remarks("notes", brief.notes[4:])
    yield from remarks("open", older_open[2:])
    yield from remarks("decisions", brief.decisions[4:])
    yield from (_fact(fact, as_of) for fact in facts[15:])
    yield from remarks("actions", brief.promises[10:50])


def _ticket(hit: TicketHit) -> _Line:
    lines = [_heading(hit)]
    if hit.summary and hit.summary != hit.subject:
        label = "Asked" if hit.unread else "Summary"
        lines.append(f"{label}: {_fit(hit.summary, 130 if hit.strong else 90)}")
    if hit.failed_attempts:
        lines.append(f"Tried, and did not help: {_fit('; '.join(hit.failed_attempts), 90)}")
    budget = _STEPS_BUDGET if hit.strong else _STEPS_BUDGET // 2
    if hit.fix:
        lines.append(f"{_fix_label(hit)}: {_steps(hit.fix, budget, 'read_ticket')}")
    ending = [_fit(each, budget // len(hit.ending)) for each in hit.ending]
    shown = set(words(" ".join([*lines, *ending])))
    # The last word of a line may have been cut, so it is not compared.
    news = [
        line
        for line in hit.excerpt.splitlines()
        if not shown.issuperset(words(_SPEAKER.sub("", line))[: -1 if "…" in line else None])
    ]
    if news:
        lines.append(f"Excerpt: {_fit(' '.join(news), 100 if hit.strong else 60)}")
    if ending:
        lines += ["What was said at the end:", *(f"> {each}" for each in ending)]
    return _Line(
        "strong" if hit.strong else "weak", "\n  ".join(lines), [hit.key], hit.subject or hit.id
    )


def _tied(hit: TicketHit) -> _Line:
    lines = [_heading(hit), f"Summary: {_fit(hit.summary, 60)}"]
    lines += [f"Via {_fit(hop.entity, 25)}: {_fit(hop.tie.text, 70)}" for hop in hit.via]
    sources = [hit.key, *(hop.tie.ticket_key for hop in hit.via)]
    # It cannot be cited until it is read, since a tie may quote a ticket that staff may not see.
    return _Line("tied", "\n  ".join(lines), sources)


def _heading(hit: TicketHit) -> str:
    state = _state(hit)
    if hit.verdict:
        state += f' (the helpdesk says "{_fit(hit.verdict, 40)}")'
    return f"Ticket {_fit(hit.id, 40)}, {hit.created_at:%Y-%m-%d}, {state}: {_fit(hit.subject, 35)}"


def _state(hit: TicketHit) -> str:
    if not hit.resolved:
        return "open"
    if hit.outcome is TicketOutcome.UNKNOWN:
        return "went quiet, unconfirmed" if hit.assumed else "closed, outcome unknown"
    return "solved" if hit.outcome is TicketOutcome.SOLVED else "closed unsolved"


def _fix_label(hit: TicketHit) -> str:
    if not hit.reusable:
        return "What we did that time (no advice for now)"
    return "Fix" if hit.outcome is TicketOutcome.SOLVED else "Last advice, unconfirmed"


def _procedure(hit: ProcedureHit) -> _Line:
    procedure = hit.procedure
    id, name = _fit(procedure.id, 40), _fit(procedure.name, 30)
    head = f"Procedure {id}, {procedure.track_record}: {name}"
    steps = _steps(procedure.steps, _STEPS_BUDGET, "read_procedure")
    return _Line("procedure", f"{head}\n  {steps}".rstrip(), [procedure.key], procedure.name)


def _steps(steps: Sequence[str], budget: int, tool: str) -> str:
    """As many whole steps as fit. It says if any are missing, since half a fix can do harm."""
    shown, room = [], budget
    for number, step in enumerate(steps, 1):
        line = " ".join(f"({number}) {step}".split())
        if (room := room - estimate_tokens(line) - 1) < 0:
            break
        shown.append(line)
    if len(shown) == len(steps):
        return " ".join(shown)
    text = " ".join(shown) or _fit(f"(1) {steps[0]}", budget)
    left = f"{len(steps) - len(shown)} of {len(steps)} steps left out or cut short"
    return f"{text}\n  {left}. The tool {tool} gives them all."


def _start_of(hit: SectionHit) -> _Line:
    return _section(hit, 260 if hit.strong else 100, with_link=True)


def _section(hit: SectionHit, budget: int, *, with_link: bool) -> _Line:
    section = hit.section
    where = _fit(f"{section.document}, {section.heading}".rstrip(", "), 40)
    link = f" {section.url}" if with_link and section.url and len(section.url) < 200 else ""
    text = section.text[: budget * 16]
    is_markdown = section.document.lower().endswith((".md", ".mdx", ".markdown"))
    lines = readable_lines(text) if is_markdown else text.splitlines()
    # Each line is indented, and one that starts like a heading of the block is quoted too.
    body = "".join(
        f"\n  {'> ' if line.lstrip().startswith('##') else ''}{line.rstrip()}"
        for line in lines
        if line.strip()
    )
    head = f"{where}{link}{'' if hit.strong else ' (weak match)'}"
    return _Line("docs", head + _cut(body, budget), [section.key], section.title)


def _issue(hit: IssueHit) -> _Line:
    state = "open" if hit.is_open else "closed"
    # Its latest news comes last, and must not be the part that is cut.
    parts = " ".join(_fit(part, 150) for part in hit.text.rsplit("\n\n", 1))
    return _Line(
        "issues", f"Issue {hit.id}, {hit.kind}, {state}: {parts}", [hit.key], "Known issue"
    )


def _fact(fact: Fact, as_of: datetime | None) -> _Line:
    who = "staff" if fact.role is Role.AGENT else "the customer"
    origin = f"since {fact.valid_from:%Y-%m-%d}, from {who}, {_fit(fact.source, 40)}"
    if fact.staff_only:
        origin += ", for staff only"
    last = fact.confirmed_at
    if last and last.date() > fact.valid_from.date() and (as_of is None or last < as_of):
        origin += f", last {'said' if fact.is_claim else 'confirmed'} {last:%Y-%m-%d}"
    text = f"{_fit(fact.key, 20)}: {_fit(fact.value, 60)} ({origin})"
    part: Part = "constraints" if fact.is_constraint else "facts"
    return _Line("claims" if fact.is_claim else part, text, [fact.id])


def _fit(text: str, tokens: int) -> str:
    """One line, so that stored text cannot pose as a heading of the block."""
    return _cut(one_line(text, tokens * 4), tokens)


def _cut(text: str, tokens: int) -> str:
    while len(text) > tokens and (cost := estimate_tokens(text)) > tokens:
        text = clip(text, len(text) * tokens // cost)
    return text


@cache
def _frame_cost() -> int:
    return estimate_tokens(recall_block({part: [] for part in get_args(Part)})) + 20
