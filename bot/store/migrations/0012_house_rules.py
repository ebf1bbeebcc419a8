"""House rules, and the edits to drafts that they rest on."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def _owner(table: str) -> sa.ForeignKey:
    return sa.ForeignKey(f"{table}.key", ondelete="CASCADE")


def upgrade() -> None:
    op.create_table(
        "draft_edits",
        sa.Column("key", sa.String, _owner("messages"), primary_key=True),
        sa.Column("message_key", sa.String, _owner("messages"), nullable=False, index=True),
        sa.Column("is_new", sa.Boolean, nullable=False),
    )
    evidence = ("first_edit", "second_edit", "third_edit")
    op.create_table(
        "house_rules",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("state", sa.String, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        *(sa.Column(name, sa.String, _owner("draft_edits"), index=True) for name in evidence),
    )
