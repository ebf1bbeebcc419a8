"""Lets any spelling of a customer's id find them."""

from unicodedata import normalize

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    owner = sa.ForeignKey("customers.key", ondelete="CASCADE")
    names = op.create_table(
        "customer_names",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("folded", sa.String, nullable=False, index=True),
        sa.Column("customer_key", sa.String, owner, nullable=False, index=True),
    )
    rows = [
        {
            "id": id,
            "folded": normalize("NFKC", normalize("NFKC", id).casefold()),
            "customer_key": key,
        }
        for id, key in op.get_bind().execute(sa.text("SELECT id, key FROM customers"))
    ]
    op.bulk_insert(names, rows)
