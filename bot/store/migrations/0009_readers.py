"""Who reads each channel, and which account it was last linked to."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    for name in ("listed_at", "widened_at"):
        op.add_column("channels", sa.Column(name, sa.DateTime(timezone=True)))
    for name in ("organizations", "confirmed_organizations"):
        op.add_column("channels", sa.Column(name, sa.JSON))
    op.add_column("channels", sa.Column("last_account", sa.String))
