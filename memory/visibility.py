"""Who could see a record when it was made, and what a reader may see now."""

from dataclasses import dataclass
from enum import IntEnum, StrEnum


class Circle(StrEnum):
    CUSTOMER = "customer"  # the customer's people, and ours
    MEMBERS = "members"  # our own workspace, guests excepted
    STAFF = "staff"  # the support team
    ROOM = "room"  # only those who were there: a DM or a private channel


class StaffAccess(IntEnum):
    """What staff may see of a ticket.

    A ticket from a DM or a private channel starts hidden, and any other starts readable.
    """

    HIDDEN = 0
    LISTED = 1  # who waits and where, without their words
    READABLE = 2


@dataclass(frozen=True, slots=True)
class Audience:
    """Carried by every record. `room` is an opaque name for the place where it was said."""

    circle: Circle = Circle.CUSTOMER
    room: str | None = None

    @property
    def reach(self) -> tuple[str, str]:
        """A key that is equal for the same readers, such as all of an account's public channels."""
        return self.circle.value, "" if self.circle is Circle.CUSTOMER else self.room or ""

    @property
    def view(self) -> "View":
        """What this audience may see."""
        return View(frozenset({Circle.CUSTOMER, self.circle} - {Circle.ROOM}), self.room)


@dataclass(frozen=True, slots=True)
class View:
    """What a reader may see: the records of some circles, and those of their own room."""

    circles: frozenset[Circle]
    room: str | None = None

    @property
    def is_staff(self) -> bool:
        return Circle.STAFF in self.circles

    def shows(self, audience: Audience, staff_access: StaffAccess = StaffAccess.HIDDEN) -> bool:
        """`staff_access` is that of the record's ticket."""
        return (
            audience.circle in self.circles
            or (audience.room is not None and audience.room == self.room)
            or (self.is_staff and staff_access == StaffAccess.READABLE)
        )


EVERYTHING = View(frozenset(Circle))
CUSTOMER_VIEW = View(frozenset({Circle.CUSTOMER}))
STAFF_VIEW = View(frozenset({Circle.CUSTOMER, Circle.MEMBERS, Circle.STAFF}))
