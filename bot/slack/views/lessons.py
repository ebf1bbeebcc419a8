"""What a resolved ticket taught, and the answers that a customer rated down."""

from collections.abc import Sequence

from bot.slack.blocks import (
    ActionId,
    Block,
    Content,
    actions,
    button,
    context,
    excerpt,
    mention,
    section,
)
from bot.slack.markup import link
from bot.slack.views.thread import MOST_SOURCES, source
from bot.store.poor_ratings import PoorRating
from memory import Customer, Item, ItemKind, Ticket, Verdict
from memory.admin import ticket_text

_VERDICTS = {
    Verdict.KEPT: "Staff kept this fix",
    Verdict.EDITED: "Staff edited the fix",
    Verdict.REJECTED: "This ticket offers no fix.",
}
_WHICH = "Was one of these replies the fix?"
_MOST_REPLIES = 5
_WITHHELD = "This customer is not given its sources again until someone presses *Looked at it*."


def on_card(ticket: Ticket) -> list[Block]:
    if ticket.review:
        text = f"*{_VERDICTS[ticket.review.verdict]}*\n{_steps(ticket, 2500)}".strip()
        return [section(text, undo(ticket.key))]
    if ticket.fix:
        return [section(f"*I learned this*\n{_steps(ticket, 2500)}"), _verdicts(ticket.key)]
    return [section(f"*{_WHICH}*"), *replies] if (replies := _replies(ticket)) else []


def on_home(customer: Customer, ticket: Ticket) -> list[Block]:
    title = f"*{excerpt(customer.name, 100)}* · {link(ticket.url, ticket.subject[:120])}"
    if ticket.fix:
        return [section(f"{title}\n{_steps(ticket, 1500)}"), _verdicts(ticket.key)]
    # A page of Home has room for two blocks in a row, so the replies share one.
    replies = list(enumerate(ticket_text.staff_replies(ticket)[-_MOST_REPLIES:], 1))
    lines = [f"{number}. {excerpt(each.text, 300)}" for number, each in replies]
    choices = [
        button(f"Keep {n}", ActionId.KEEP_REPLY, f"{ticket.key} {each.id}") for n, each in replies
    ]
    none = button("None", ActionId.REJECT_FIX, ticket.key)
    return [section("\n".join([title, _WHICH, *lines])), actions(*choices, none)]


def undo(ticket_key: str) -> Block:
    return button("Undo", ActionId.UNDO_REVIEW, ticket_key)


def _replies(ticket: Ticket) -> list[Block]:
    return [
        section(
            f"> {excerpt(each.text, 500)}",
            button("Keep", ActionId.KEEP_REPLY, f"{ticket.key} {each.id}"),
        )
        for each in ticket_text.staff_replies(ticket)[-_MOST_REPLIES:]
    ]


def rating_card(heading: str, rating: PoorRating, sources: Sequence[Item]) -> Content:
    """A source that is a ticket can have its fix corrected from here."""
    call = f"{mention(rating.owner)} " if rating.owner else ""
    blocks = [section(f"> {excerpt(rating.answer, 2500)}")] if rating.answer else []
    for item in sources[:MOST_SOURCES]:
        blocks.append(section(f"From: {source(item)}"))
        if item.kind is ItemKind.TICKET:
            blocks.append(_verdicts(item.key, may_keep=False))
    blocks += [context(_WITHHELD)] if rating.sources else []
    return Content.of(f"{call}Rated as not helpful: {heading}", *blocks, actions(_looked(rating)))


def rating_row(rating: PoorRating) -> list[Block]:
    title = f"*{excerpt(rating.customer, 100)}*"
    if rating.url:
        title += f" · {link(rating.url, 'open the thread')}"
    if rating.answer is None:
        return [section(title, _looked(rating))]
    why = button("Why?", ActionId.WHY, rating.key)
    return [section(f"{title}\n> {excerpt(rating.answer, 400)}"), actions(_looked(rating), why)]


def _steps(ticket: Ticket, limit: int) -> str:
    fix = ticket.summary.fix if ticket.summary else ()
    room = max(limit // max(len(fix), 1), 100)
    return "\n".join(f"{number}. {excerpt(step, room)}" for number, step in enumerate(fix, 1))


def _verdicts(ticket_key: str, *, may_keep: bool = True) -> Block:
    return actions(
        *[button("Keep", ActionId.KEEP_FIX, ticket_key, "primary")] * may_keep,
        button("Edit", ActionId.EDIT_FIX, ticket_key),
        button("Not a fix", ActionId.REJECT_FIX, ticket_key, "danger"),
    )


def _looked(rating: PoorRating) -> Block:
    return button("Looked at it", ActionId.CLEAR_RATING, rating.key)
