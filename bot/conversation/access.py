"""Whose memory a person may recall or erase, from where. Pure."""

from dataclasses import dataclass

from bot.conversation.thread import Thread
from bot.slack.people import Person
from bot.store.channels import Channel
from memory import STAFF_VIEW, CasekeepError, Closure, View


class NotAllowedError(CasekeepError):
    """Shown to the person who tried."""


@dataclass(frozen=True, slots=True)
class Access:
    """What one person may do with one customer's memory."""

    customer_id: str
    view: View
    may_erase_items: bool
    may_erase_all: bool


def access_of(person: Person, channel: Channel, named: str | None = None) -> Access:
    """The customer of this room, or the one that was named, as this person may see them."""
    here = channel.account or person.id
    customer_id = named or here
    if person.staff:
        return Access(customer_id, View(STAFF_VIEW.circles, channel.room), True, True)
    if customer_id == person.id:
        return Access(customer_id, channel.view, True, True)
    if customer_id == here:
        return Access(customer_id, channel.view, not person.member, False)
    raise NotAllowedError("Only support staff can name another customer.")


def require_staff(person: Person) -> None:
    if not person.staff:
        raise NotAllowedError("Only support staff can do that.")


def may_decide(person: Person, thread: Thread, channel: Channel) -> bool:
    """The asker, the customer's people and staff may resolve a thread or call for a person."""
    if person.bot:
        return False
    customers_own = channel.account is not None and not (channel.shared and person.member)
    return person.staff or person.id == thread.asker or customers_own


def closure_by(person: Person, thread: Thread) -> Closure:
    return Closure.STAFF if person.staff and person.id != thread.asker else Closure.CONFIRMED
