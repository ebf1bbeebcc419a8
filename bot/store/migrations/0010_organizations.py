"""Records which customer each of a helpdesk's organizations is."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

_SYNCED = sa.text(
    "SELECT source, organization, customer_key FROM synced_tickets "
    "JOIN tickets ON tickets.key = ticket_key WHERE organization != '' "
    "GROUP BY source, organization, customer_key ORDER BY min(tickets.created_at)"
)
_START_AFRESH = sa.text("UPDATE sync_states SET cursor = '{}' WHERE name = :source")


def upgrade() -> None:
    owner = sa.ForeignKey("customers.key", ondelete="CASCADE")
    organizations = op.create_table(
        "organizations",
        sa.Column("helpdesk", sa.String, primary_key=True),
        sa.Column("site", sa.String, primary_key=True),
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("customer_key", sa.String, owner, nullable=False, index=True),
    )
    connection, rows, taken = op.get_bind(), {}, set()
    for source, id, key in connection.execute(_SYNCED).all():
        if (source, key) in taken:
            # Two organizations share a customer. A whole sync moves the later one's tickets out.
            connection.execute(_START_AFRESH, {"source": source})
        elif (source, id) not in rows:
            taken.add((source, key))
            helpdesk, _, site = source.partition(" ")
            rows[source, id] = {
                "helpdesk": helpdesk.lower(),
                "site": site,
                "id": id,
                "customer_key": key,
            }
    op.bulk_insert(organizations, list(rows.values()))
