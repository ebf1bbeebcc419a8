"""Known issues, and the tickets that report them."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "issues",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("id", sa.String, nullable=False, unique=True),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("state", sa.String, nullable=False, index=True),
        sa.Column("opened_at", sa.DateTime(timezone=True), nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("title", "wording", "news")),
        *(sa.Column(name, sa.String) for name in ("url", "tracker_id", "tracker_state")),
        sa.Column("announced", sa.String, nullable=False),
        sa.Column("changed_by", sa.String),
    )
    issue = sa.ForeignKey("issues.key", ondelete="CASCADE")
    ticket = sa.ForeignKey("tickets.key", ondelete="CASCADE")
    op.create_table(
        "issue_links",
        sa.Column("issue_key", sa.String, issue, primary_key=True, index=True),
        sa.Column("ticket_key", sa.String, ticket, primary_key=True, index=True),
        sa.Column("state", sa.String, nullable=False),
    )
