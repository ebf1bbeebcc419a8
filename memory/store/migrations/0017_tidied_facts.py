"""What a fact's merge or lapse rests on, so that it can be undone."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.add_column("claims", sa.Column("lapsed_by", sa.String))
    op.add_column("claims", sa.Column("merged_from", sa.String))
