"""Takes back the general copies that customers should not read, or that staff should not see."""

from alembic import op

revision = "0011"
down_revision = "0010"

_PLACEHOLDERS = ("name", "host", "url", "email", "phone", "id", "amount")


def upgrade() -> None:
    has_placeholder = " OR ".join(
        f"name || CAST(steps AS TEXT) LIKE '%<{each}>%'" for each in _PLACEHOLDERS
    )
    unfinished = f"status = 'approved' AND id LIKE 'G-%' AND ({has_placeholder})"
    from_private_room = "copy_of IN (SELECT key FROM procedures WHERE circle = 'room')"
    op.execute(
        f"INSERT INTO changes (key) SELECT key FROM procedures WHERE ({unfinished} "
        f"OR {from_private_room}) AND key NOT IN (SELECT key FROM changes)"
    )
    op.execute(f"UPDATE procedures SET status = 'proposed', announced = false WHERE {unfinished}")
    op.execute(f"UPDATE procedures SET circle = 'room' WHERE {from_private_room}")
