"""Merges a backup into a copy of the store that grew from it.

The store's own rows win, in every table, so nothing that it withdrew or did can be undone. The
backup decides only which tickets, docs and runbooks there are: those that files have added since
go, and the tickets that the store has lost come back.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import Table

from bot.row_copy import TABLES
from bot.store.markers import RESTORED
from bot.store.tables import jobs
from memory.sql import customers, tickets

# Each finds a sign that the store missed something which the backup has.
_NOT_ITS_SUCCESSOR = (
    "SELECT 1 FROM backup.salts WHERE value NOT IN (SELECT value FROM main.salts)",
    "SELECT 1 FROM backup.team b JOIN main.team m USING (key) WHERE b.version > m.version",
    "SELECT 1 FROM backup.customers b JOIN main.customers m USING (key) "
    "WHERE b.version > m.version",
    f"SELECT 1 FROM main.switches WHERE name LIKE '{RESTORED}%' "
    "AND name NOT IN (SELECT name FROM backup.switches)",
)

# What came from Slack, a helpdesk or a site stays, since it would only be fetched again. So do a
# doc that has only moved, a general copy, and a doc or runbook that staff have withheld or mended,
# which the next import would otherwise give to customers as it was.
_UNDO_IMPORTS = """
CREATE TEMP TABLE imported AS SELECT key FROM main.tickets
    WHERE origin NOT IN (SELECT origin FROM backup.tickets)
    AND key NOT IN (SELECT key FROM backup.tickets)
    AND key NOT IN (SELECT ticket_key FROM main.threads)
    AND key NOT IN (SELECT ticket_key FROM main.synced_tickets);
CREATE TEMP TABLE derived AS SELECT citer FROM main.citations WHERE source IN temp.imported;
DELETE FROM main.notes WHERE key IN temp.derived;
DELETE FROM main.pages WHERE key IN temp.derived;
DELETE FROM main.tickets WHERE key IN temp.imported;
DELETE FROM main.customers WHERE key NOT IN (SELECT customer_key FROM main.tickets)
    AND key NOT IN (SELECT customer_key FROM main.claims)
    AND key NOT IN (SELECT customer_key FROM main.promises)
    AND id NOT IN (SELECT account FROM main.channels WHERE account IS NOT NULL)
    AND key NOT IN (SELECT customer_key FROM main.customer_names
                    WHERE id IN (SELECT id FROM backup.customer_names));
DELETE FROM main.sections WHERE (origin, document) IN (
    SELECT origin, document FROM main.sections WHERE origin NOT LIKE 'http%://%'
    GROUP BY origin, document HAVING NOT max(staff_only OR correction IS NOT NULL)
        AND NOT min(text IN (SELECT text FROM backup.sections))
    EXCEPT SELECT origin, document FROM backup.sections);
DELETE FROM main.procedures WHERE customer_key IS NULL AND id NOT GLOB 'G-*'
    AND status != 'retired' AND NOT reworded AND key NOT IN (SELECT key FROM backup.procedures);
"""

# A customer may have been joined to another, and a helpdesk may have deleted its ticket.
_LOST = {
    customers: "id NOT IN (SELECT id FROM main.customer_names)",
    tickets: "key NOT IN (SELECT ticket_key FROM backup.synced_tickets) AND origin NOT IN "
    "(SELECT origin FROM main.tickets WHERE key NOT IN (SELECT key FROM backup.tickets))",
}
_BACK = "(SELECT key FROM temp.back)"

# The erasures that the backup has not seen must be applied to what comes back from it.
_FINISH = f"""
INSERT OR IGNORE INTO main.citations (citer, source, position, customer_key)
    SELECT citer, source, position, customer_key FROM backup.citations
    WHERE (citer IN {_BACK} OR source IN {_BACK})
    AND customer_key IN (SELECT key FROM main.customers);
DELETE FROM main.applied_erasures
    WHERE erasure_key NOT IN (SELECT erasure_key FROM backup.applied_erasures);
"""


def merge(store: Path, backup: Path) -> list[str] | None:
    """Returns the keys of the threads that came back, or None if the store is not its successor.

    Both are scratch files with the same schema.
    """
    with closing(sqlite3.connect(store, isolation_level=None)) as db:
        db.execute("PRAGMA foreign_keys=ON")
        db.execute("ATTACH ? AS backup", (str(backup),))
        if any(db.execute(query).fetchone() for query in _NOT_ITS_SUCCESSOR):
            return None
        db.execute("CREATE TEMP TABLE back (key TEXT PRIMARY KEY)")
        db.executescript(_UNDO_IMPORTS)
        for table in TABLES:
            if table is not jobs and (table.foreign_keys or table in _LOST):
                _bring_back(db, table)
        db.executescript(_FINISH)
        found = db.execute(f"SELECT ticket_key FROM main.threads WHERE ticket_key IN {_BACK}")
        return [key for (key,) in found]


def _bring_back(db: sqlite3.Connection, table: Table) -> None:
    """A row comes back only with its owner. If the owner never left, the row was withdrawn."""
    owners = {each.parent.name: each.column.table.name for each in table.foreign_keys}
    is_lost = _LOST.get(table) or " OR ".join(f"{name} IN {_BACK}" for name in owners)
    has_owners = (
        f"({name} IS NULL OR {name} IN (SELECT key FROM main.{owner}))"
        for name, owner in owners.items()
    )
    names = ", ".join(
        f'"{each.name}"' for each in table.c if each is not table.autoincrement_column
    )
    key = "key" if "key" in table.primary_key.columns else "NULL"
    added = db.execute(
        f"INSERT OR IGNORE INTO main.{table.name} ({names}) SELECT {names} "
        f"FROM backup.{table.name} WHERE {' AND '.join([f'({is_lost})', *has_owners])} "
        f"RETURNING {key}"
    )
    db.executemany("INSERT OR IGNORE INTO temp.back VALUES (?)", [row for row in added if row[0]])
