"""The notes of a customer's page take the place of insights, and a fact can lapse."""

from itertools import groupby

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

TIME = sa.DateTime(timezone=True)
tickets = sa.table(
    "tickets",
    *map(sa.column, ("key", "customer_key", "id", "subject", "circle", "room", "insight")),
    sa.column("created_at", TIME),
)
citations = sa.table("citations", *map(sa.column, ("citer", "source", "position", "customer_key")))


def upgrade() -> None:
    owner = sa.ForeignKey("customers.key", ondelete="CASCADE")
    notes = op.create_table(
        "notes",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("customer_key", sa.String, owner, nullable=False, index=True),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.Column("circle", sa.String, nullable=False),
        sa.Column("room", sa.String),
        sa.Column("tickets", sa.JSON, nullable=False),
    )
    _convert_insights(notes)
    op.drop_index("ix_tickets_recurring")
    op.drop_column("tickets", "insight")
    op.create_index("ix_tickets_newest", "tickets", ["customer_key", "created_at"])
    op.add_column("claims", sa.Column("lapsed_at", TIME))
    op.add_column("customers", sa.Column("consolidated", sa.String))


def _convert_insights(notes: sa.Table) -> None:
    """A note keeps its insight's id, which a posted Forget button carries."""
    query = sa.select(tickets).where(tickets.c.insight.is_not(None))
    rows = op.get_bind().execute(query.order_by(tickets.c.insight, tickets.c.created_at.desc()))
    for key, members in groupby(rows.all(), lambda row: row.insight):
        newest, *older = members
        group = [newest, *(e for e in older if e.customer_key == newest.customer_key)]
        if len(group) < 3:
            continue
        owner = {"customer_key": newest.customer_key}
        text = f"{len(group)} tickets look alike: {newest.subject[:160]}"
        note = {"key": key, "position": 0, "kind": "alike", "text": text, "at": newest.created_at}
        note |= {"circle": newest.circle, "room": newest.room, "tickets": [e.id for e in group]}
        op.bulk_insert(notes, [note | owner])
        cited = [{"citer": key, "source": e.key, "position": n} for n, e in enumerate(group)]
        op.bulk_insert(citations, [each | owner for each in cited])
