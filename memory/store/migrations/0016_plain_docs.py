"""Has the docs embedded again as plain text, and adds the terms that tickets lacked."""

import re
import struct
from collections import defaultdict

import sqlalchemy as sa
from alembic import op

from memory.text import packed_terms

revision = "0016"
down_revision = "0015"

_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17d3]")  # Thai, Lao, Burmese and Khmer

team = sa.table("team", sa.column("version", sa.BigInteger))
sections = sa.table("sections", sa.column("revision"))
tickets = sa.table(
    "tickets", *map(sa.column, ("key", "subject")), sa.column("terms", sa.LargeBinary)
)
messages = sa.table(
    "messages",
    *map(sa.column, ("ticket_key", "role", "text")),
    sa.column("private", sa.Boolean),
    sa.column("draft", sa.Boolean),
)


def upgrade() -> None:
    # The index takes a new revision for new text. Tickets keep their vectors.
    op.execute(team.update().values(version=team.c.version + 1))
    op.execute(sections.update().values(revision=sa.select(team.c.version).scalar_subquery()))

    connection = op.get_bind()
    for key, said in _texts(connection).items():
        its = tickets.c.key == key
        old = connection.scalar(sa.select(tickets.c.terms).where(its)) or b""
        new = packed_terms("\n".join(said[False]), "\n".join(said[True]))
        terms = (
            struct.pack("<I", *each) for each in sorted({*struct.iter_unpack("<I", old + new)})
        )
        connection.execute(tickets.update().where(its).values(terms=b"".join(terms)))


def _texts(connection: sa.Connection) -> dict[str, dict[bool, list[str]]]:
    """Each ticket's text in those scripts, by whether it is private."""
    by_people = sa.select(*messages.c["ticket_key", "text", "private"])
    by_people = by_people.where(messages.c.role != "bot", ~messages.c.draft)
    found: dict[str, dict[bool, list[str]]] = defaultdict(lambda: {False: [], True: []})
    for query in (by_people, sa.select(tickets.c.key, tickets.c.subject, sa.false())):
        with connection.execute(query.execution_options(yield_per=500)) as rows:
            for key, text, private in rows:
                if _UNSPACED.search(text):
                    found[key][bool(private)].append(text)
    return found
