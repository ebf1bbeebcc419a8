"""Previews of an erasure, and the buttons that carry it out."""

from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel

from bot.slack.blocks import ActionId, Block, Content, actions, button, section
from bot.slack.markup import escape
from memory import Customer, Item

KEPT_BY_ACCOUNTS = (
    "Anything said in a customer's channel is kept with that account, and `forget me` there "
    "erases its author's part."
)
_FINAL = "This cannot be undone."


class Target(BaseModel):
    """What an Erase button carries: keys, which a later customer of the same name cannot have."""

    customer_key: str
    item: str | None = None
    person: str | None = None
    fact_key: str | None = None  # every value that it has had
    for_user: str | None = None  # who asked, when staff have to approve

    @classmethod
    def of(cls, customer: Customer, item: Item) -> Self:
        return cls(customer_key=customer.key, item=item.key)

    @property
    def value(self) -> str:
        return self.model_dump_json(exclude_none=True)


def items(found: Sequence[tuple[str, Target]], more: bool) -> Content:
    rows = [section(text, _erase(target.value)) for text, target in found]
    tail = [section("More match. Use more words, or an id.")] if more else []
    lead = "Erase this, and all that was derived from it?" if len(rows) == 1 else "Erase which?"
    return Content.of(f"{lead} {_FINAL}", *rows, *tail)


def everything(what: str, target: Target, note: str = "") -> Content:
    keep = button("Keep", ActionId.KEEP, target.value)
    return Content.of(f"Erase {what}? {_FINAL} {note}".strip(), actions(_erase(target.value), keep))


def request(text: str, target: str) -> Content:
    decline = button("Decline", ActionId.KEEP, target)
    return Content.of(f"{text} {_FINAL}", actions(_erase(target), decline))


def receipt(lines: Sequence[str]) -> str:
    return "\n".join(escape(line) for line in lines)


def _erase(value: str) -> Block:
    return button("Erase", ActionId.ERASE, value, "danger")
