"""Converts between a ticket and its exported record."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import fields
from datetime import datetime

from memory.core.audience import StaffAccess
from memory.core.records import Closure, Message, Review, Ticket, ToolResult, Verdict
from memory.portable.lines import MessageLine, Reference, TicketLine, ToolLine
from memory.store.types import child_key

Keys = Callable[[Sequence[Reference]], tuple[str, ...]]
References = Callable[[Sequence[str]], list[Reference]]

_OPEN = frozenset({"open", "new", "pending", "hold", "on hold", "in progress", "reopened"})


def to_ticket(line: TicketLine, keys: Keys) -> Ticket:
    is_open = line.status.casefold() in _OPEN
    return Ticket(
        id=line.id,
        subject=line.subject or "",
        created_at=line.created_at,
        audience=line.audience,
        messages=_messages(line, keys),
        url=line.url,
        resolved_at=None if is_open else line.resolved_at,
        closure=None if is_open else line.closure or Closure.IMPORTED,
        resolution=line.resolution,
        summary=line.summary,
        review=_review(line),
        kind=line.kind,
        scratchpad=line.scratchpad,
        author=line.author,
        staff_access=StaffAccess.READABLE if line.shared else StaffAccess.HIDDEN,
        reopened_at=line.reopened_at,
    )


def to_tool_result(line: ToolLine, keys: Keys) -> ToolResult:
    return ToolResult(**line.model_dump(exclude={"sources"}), sources=keys(line.sources))


def to_line(ticket: Ticket, tool_log: Sequence[ToolResult], references: References) -> TicketLine:
    names = TicketLine.model_fields.keys() & {field.name for field in fields(Ticket)}
    return TicketLine(
        **{name: getattr(ticket, name) for name in names - {"messages"}},
        shared=ticket.shared,
        status="resolved" if ticket.resolved_at else "open",
        messages=[
            MessageLine(
                id=m.id, author=m.author, author_name=m.author_name, role=m.role, text=m.text,
                ts=m.at, private=m.private, draft=m.draft, sources=references(m.sources),
            )
            for m in ticket.messages
        ],
        tool_log=[
            ToolLine(
                id=r.id, tool=r.tool, arguments=r.arguments, text=r.text, at=r.at, failed=r.failed,
                message_id=r.message_id, sources=references(r.sources),
            )
            for r in tool_log
        ],
    )  # fmt: skip


def _messages(line: TicketLine, keys: Keys) -> tuple[Message, ...]:
    """Converts the messages. One with no id is named by its author and time, not its position."""
    seen: Counter[tuple[str, datetime]] = Counter()
    found, at = [], line.created_at
    for each in line.messages:
        at, author = each.ts or at, each.author or each.role.value
        seen[author, at] += 1
        id = each.id or child_key(author, at.isoformat(), str(seen[author, at]))[:12]
        found.append(
            Message(
                id, author, each.role, each.text, at, each.author_name, each.private, each.draft,
                keys(each.sources),
            )
        )  # fmt: skip
    return tuple(found)


def _review(line: TicketLine) -> Review | None:
    """Release 0.2.0 could keep only a summary's own fix, and did not say so."""
    review = line.review
    if review and review.verdict is Verdict.KEPT and not (review.replaced or review.messages):
        return review.over(line.summary)
    return review
