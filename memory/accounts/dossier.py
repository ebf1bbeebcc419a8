"""What a model reads to write a customer's page: a bounded number of summaries, facts and names.

All of it is visible to one audience, which the notes inherit. A model that had read a private
ticket could repeat it in a line that cites only public ones.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from heapq import nlargest
from itertools import islice
from operator import attrgetter

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from memory.facts import load_claims
from memory.facts.reconcile import current_facts
from memory.records import Summary, Ticket
from memory.records.lessons import Claim, Fact
from memory.store.rows import record_of
from memory.store.tables import tickets
from memory.text.words import one_line
from memory.visibility import Audience, Circle, View
from prompts.consolidation import consolidation_input

MOST_TICKETS = 60
_MOST_FACTS = 120
_MOST_NAMES = 80


@dataclass(frozen=True, slots=True)
class Dossier:
    audience: Audience
    tickets: Mapping[int, Ticket]  # by number, oldest first
    facts: Mapping[int, Fact]
    claims: Sequence[Claim]  # behind those facts, and behind their history

    @property
    def names(self) -> dict[str, list[Ticket]]:
        """Each entity's name, with the tickets whose summaries have it."""
        found = defaultdict(list)
        for ticket in reversed(list(self.tickets.values())):
            for entity in ticket.summary.entities if ticket.summary else ():
                found[entity.name].append(ticket)
        return dict(islice(found.items(), _MOST_NAMES))

    @property
    def text(self) -> str:
        return consolidation_input(
            [f"[{number}] {described(each)}" for number, each in self.tickets.items()],
            [f"({number}) {each.label}" for number, each in self.facts.items()],
            [f"- {name}" for name in self.names],
        )

    @property
    def digest(self) -> str:
        """Changes when there is something new to read, and not when facts are merely tidied."""
        read = [*map(described, self.tickets.values()), *(each.id for each in self.claims)]
        return hashlib.sha256(repr((self.audience.reach, read)).encode()).hexdigest()[:32]


async def read_dossier(connection: AsyncConnection, customer_key: str, now: datetime) -> Dossier:
    """For the audience of most of the customer's newest tickets."""
    newest = select(tickets).filter_by(customer_key=customer_key, significant=True)
    newest = newest.order_by(tickets.c.created_at.desc(), tickets.c.id).limit(MOST_TICKETS)
    rooms = await connection.execute(newest.with_only_columns(*tickets.c["circle", "room"]))
    audiences = [Audience(Circle(circle), room) for circle, room in rooms]
    # Only a private room's name matters, since a circle's rooms all see one another's tickets.
    readers = Counter(e if e.circle is Circle.ROOM else Audience(e.circle) for e in audiences)
    audience = max(readers, key=readers.__getitem__, default=Audience())
    # A private room's readers can include another company, who may not see even a public ticket.
    view = View(frozenset(), audience.room) if audience.circle is Circle.ROOM else audience.view
    # Staff may read a private ticket that was handed off, but not a note that was made from it.
    is_shown = tickets.c.circle.in_(view.circles) | (tickets.c.room == (view.room or ""))
    rows = (await connection.execute(newest.where(is_shown))).all()
    stated = [c for c in await load_claims(connection, customer_key) if view.shows(c.audience)]
    facts = nlargest(_MOST_FACTS, current_facts(stated, now), key=attrgetter("valid_from"))
    facts.sort(key=attrgetter("key"))
    return Dossier(
        audience,
        {number: record_of(Ticket, row) for number, row in enumerate(reversed(rows), 1)},
        dict(enumerate(facts, 1)),
        stated,
    )


def described(ticket: Ticket) -> str:
    """One line, so that no text can pose as another ticket."""
    summary = ticket.summary or Summary("")
    parts = {
        "Summary": one_line(summary.text, 500) if summary.text != ticket.subject else "",
        "Fix": one_line(" ".join(summary.fix), 250),
        "Did not help": one_line("; ".join(summary.failed_attempts), 200),
        "They prefer": one_line("; ".join(summary.preferences), 150),
        "It ended": one_line(summary.outcome or " / ".join(summary.said), 250),
    }
    head = (
        f"{ticket.created_at:%Y-%m-%d}, outcome {ticket.outcome}: {one_line(ticket.subject, 150)}"
    )
    return " | ".join([head, *(f"{label}: {text}" for label, text in parts.items() if text)])
