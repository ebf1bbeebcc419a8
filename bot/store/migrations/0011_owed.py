"""Incidents become memory's issues, and reminders repeat."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

_INCIDENTS_AS_ISSUES = """
INSERT INTO issues (key, id, kind, state, opened_at, title, wording, news, announced, changed_by)
SELECT key, 'K-' || substr(key, 1, 8), 'outage',
    CASE
        WHEN state = 'resolved' THEN 'closed'
        WHEN state = 'dismissed' THEN 'dismissed'
        WHEN state = 'declared' OR last_update != '' THEN 'open'
        ELSE 'suggested'
    END,
    opened_at, 'Incident', wording, last_update, 'open', changed_by
FROM incidents
"""


def upgrade() -> None:
    op.execute(_INCIDENTS_AS_ISSUES)
    op.execute(
        "INSERT INTO issue_links (issue_key, ticket_key, state) "
        "SELECT incident_key, ticket_key, 'linked' FROM incident_reports"
    )
    op.drop_table("incident_reports")
    op.drop_table("incidents")
    op.execute("UPDATE cards SET kind = 'issue' WHERE kind = 'incident'")
    op.execute(
        "INSERT INTO card_records (card_key, record) "
        "SELECT key, subject FROM cards WHERE kind = 'issue'"
    )
    op.execute("INSERT INTO changes (key) SELECT key FROM issues WHERE state = 'open'")

    op.add_column("threads", sa.Column("reminders", sa.Integer, nullable=False, server_default="0"))
    for table, name in (("threads", "breached"), ("threads", "urgent"), ("cards", "is_personal")):
        op.add_column(table, sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false()))
    # The place of a card in a channel ends with an empty user.
    op.execute(
        "UPDATE cards SET is_personal = true "
        "WHERE CAST(places AS TEXT) != '[]' AND CAST(places AS TEXT) NOT LIKE '%\"\"]]'"
    )
    # Those who still wait for a person have had their one reminder, or it was on its way.
    reminds_again = sa.text(
        "UPDATE threads SET remind_at = :now WHERE remind_at IS NULL AND waiting_since IS NOT NULL "
        "AND (needs_person OR owner IS NOT NULL "
        "OR ticket_key IN (SELECT ticket_key FROM cards WHERE kind = 'reminder') "
        "OR ticket_key IN (SELECT ticket_key FROM jobs WHERE kind = 'Remind'))"
    )
    now = sa.bindparam("now", datetime.now(UTC), sa.DateTime(timezone=True))
    op.execute(reminds_again.bindparams(now))
    op.execute("DELETE FROM jobs WHERE kind IN ('Remind', 'DetectIncidents')")
