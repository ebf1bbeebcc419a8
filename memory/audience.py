"""Who could see a record when it was made, and what a reader may see now."""

from dataclasses import dataclass
from enum import StrEnum


class Circle(StrEnum):
    CUSTOMER = "customer"  # the customer's people, and ours
    MEMBERS = "members"  # our own workspace, guests excepted
    STAFF = "staff"  # the support team
    ROOM = "room"  # only those who were there: a DM or a private channel


@dataclass(frozen=True, slots=True)
class Audience:
    """Carried by every record. `room` is an opaque name for the place where it was said."""

    circle: Circle = Circle.CUSTOMER
    room: str | None = None


@dataclass(frozen=True, slots=True)
class View:
    """What a reader may see: the records of some circles, and those of their own room."""

    circles: frozenset[Circle]
    room: str | None = None

    def shows(self, audience: Audience) -> bool:
        return audience.circle in self.circles or (
            audience.room is not None and audience.room == self.room
        )


EVERYTHING = View(frozenset(Circle))
CUSTOMER_VIEW = View(frozenset({Circle.CUSTOMER}))
STAFF_VIEW = View(frozenset({Circle.CUSTOMER, Circle.MEMBERS, Circle.STAFF}))
