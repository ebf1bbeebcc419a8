"""Staff can correct a section of a doc."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("sections", sa.Column("correction", sa.Text))
