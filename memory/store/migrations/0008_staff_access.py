"""Stores what staff may read of each ticket, and names the records that the bot must redraw."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    access = sa.Column("staff_access", sa.Integer, nullable=False, server_default="0")
    op.add_column("tickets", access)
    op.execute("UPDATE tickets SET staff_access = 2 WHERE shared OR circle != 'room'")
    op.drop_column("tickets", "shared")

    op.create_table("changes", sa.Column("key", sa.String, primary_key=True))
    op.execute(
        "INSERT INTO changes (key) SELECT key FROM tickets "
        "WHERE customer_key IN (SELECT customer_key FROM removal_notices)"
    )
    op.drop_table("removal_notices")
