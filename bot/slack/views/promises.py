"""Promises, each with its Done button."""

from collections.abc import Sequence
from datetime import date

from bot.slack.blocks import ActionId, Block, Content, button, context, excerpt, mention, section
from bot.slack.ids import is_user_id
from bot.slack.markup import link
from memory import Promise

MOST_LISTED = 20


def listing(promises: Sequence[Promise], today: date) -> Content:
    if not promises:
        return Content.of("No promise is open.")
    rest = len(promises) - MOST_LISTED
    more = [context(f"…and {rest} more. Name a customer to see theirs.")] if rest > 0 else []
    rows = (row(each, today) for each in promises[:MOST_LISTED])
    return Content.of(f"Open promises: {len(promises)}", *rows, *more)


def row(promise: Promise, today: date) -> Block:
    details = [f"*{excerpt(promise.customer, 100)}*", _due(promise.due, today)]
    if not promise.ours:
        details.append("the customer's")
    if owner := promise.owner:
        details.append(mention(owner) if is_user_id(owner) else excerpt(owner, 100))
    details.append(link(promise.url, promise.id))
    text = f"{excerpt(promise.text, 500)}\n{' · '.join(details)}"
    return section(text, button("Done", ActionId.KEEP_PROMISE, promise.id))


def reminder(promise: Promise, call: Sequence[str], today: date) -> Content:
    return Content.of(" ".join([*map(mention, call), "A promise is due."]), row(promise, today))


def kept() -> Content:
    return Content.of("A promise was due, and it is done.")


def _due(due: date | None, today: date) -> str:
    if due is None:
        return "no date"
    return f"*overdue since {due}*" if due < today else f"due {due}"
