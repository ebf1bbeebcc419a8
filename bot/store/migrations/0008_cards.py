"""One table for every card and Home tab, and one kind of job that draws them.

The jobs that posted or patched cards become rows of that table, each with a `DrawCard` job that
keeps the old job's progress, so that nothing is posted twice.
"""

import secrets
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

TIME = sa.DateTime(timezone=True)
_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
Row = dict[str, Any]

jobs = sa.table(
    "jobs",
    *map(sa.column, ("id", "kind", "key", "ticket_key", "customer_key", "singleton", "attempts")),
    sa.column("payload", sa.JSON),
    sa.column("progress", sa.JSON),
    sa.column("run_at", TIME),
)

# For each job that posted a card: the card's kind, and the field that names its subject.
_POSTED_A_CARD = {
    "BriefStaff": ("brief", "ticket_key"),
    "OfferDraft": ("draft", "message_key"),
    "Forward": ("forward", "message_key"),
    "ReportRating": ("rating", "rating_key"),
    "AskApproval": ("approval", "approval_key"),
    "RemindOfPromise": ("promise", "promise_id"),
    "DrawIncident": ("incident", "incident_key"),
}
_ANY_OF_THEIR_RECORDS = """
SELECT c.id AS user_id, r.key FROM customers c JOIN homes h ON h.user_id = c.id JOIN (
    SELECT customer_key, key FROM tickets UNION SELECT customer_key, id FROM claims
    UNION SELECT customer_key, id FROM promises UNION SELECT customer_key, key FROM procedures
) r ON r.customer_key = c.key
"""


def upgrade() -> None:
    _set_staff_access()
    cards = [*_posted_cards(), *_incident_cards(), *_homes()]
    _convert_jobs(cards)
    records = [(c["key"], r) for c in cards if c["ticket_key"] for r in (c["ticket_key"], "state")]
    records += [(f"home:{row.user_id}", row.key) for row in _rows(_ANY_OF_THEIR_RECORDS)]

    op.drop_table("cards")
    op.drop_table("homes")
    op.drop_column("answers", "card_ts")
    op.drop_column("incidents", "card_ts")
    op.execute("UPDATE posts SET kind = 'card' WHERE kind = 'draft'")
    card_table, record_table = _create_tables()
    for card in cards:
        if card["freshness"] == "dirty" and not card.pop("has_job", False):
            new = {"progress": {}, "attempts": 0, "run_at": _LONG_AGO}
            op.execute(jobs.insert().values(_draw_job(card) | new))
    op.bulk_insert(card_table, cards)
    op.bulk_insert(record_table, [{"card_key": key, "record": each} for key, each in records])


def _set_staff_access() -> None:
    linked = "SELECT key FROM channels WHERE link_mode IS NOT NULL"
    drafted = "SELECT ticket_key FROM answers WHERE stage = 'review' AND card_ts != ''"
    for level, condition in (
        (1, f"owner IS NOT NULL OR channel_key IN ({linked})"),
        (
            2,
            f"went_to_staff OR ticket_key IN ({drafted})",
        ),
    ):
        op.execute(
            f"UPDATE tickets SET staff_access = {level} WHERE staff_access < {level} "
            f"AND key IN (SELECT ticket_key FROM threads WHERE {condition})"
        )


def _posted_cards() -> list[Row]:
    """A card that may cite other records is drawn again, which notes what those are."""
    drafts = dict(_rows("SELECT card_ts, message_key FROM answers WHERE card_ts IS NOT NULL"))
    procedures = dict(_rows("SELECT key, id FROM procedures"))
    unresolved = {
        key for (key,) in _rows("SELECT ticket_key FROM threads WHERE state != 'resolved'")
    }
    channels = dict(
        _rows(
            "SELECT p.ts, c.slack_id FROM posts p JOIN channels c ON c.key = p.channel_key "
            "WHERE p.kind IN ('card', 'draft')"
        )
    )
    approvals = defaultdict(list)
    for key, ticket_key in _rows(
        "SELECT key, ticket_key FROM approvals WHERE key NOT IN (SELECT detail FROM cards)"
    ):
        approvals[ticket_key].append(key)

    cards = []
    for old in _rows("SELECT * FROM cards ORDER BY ts DESC"):
        kind, subject, detail = old.kind, old.detail, ""
        if kind == "other":  # release 0.1.0 stored no kind, and a reminder suits any ticket
            waiting = approvals[old.ticket_key]
            kind, subject = ("approval", waiting.pop()) if waiting else ("reminder", "")
        if kind in ("brief", "reminder", "draft"):
            subject, detail = drafts.get(old.ts) or old.ticket_key or "", old.detail
        elif kind == "procedure":
            subject = procedures.get(subject, "gone")
        is_settled = old.ticket_key and old.ticket_key not in unresolved and kind != "rating"
        card = _card(kind, subject, old.ticket_key, old.ts, channels.get(old.ts, ""))
        card |= {"detail": detail, "digest": old.digest}
        cards.append(card | {"freshness": "current" if is_settled and not old.stale else "dirty"})
    return cards[::-1]


def _incident_cards() -> list[Row]:
    """An empty `card_ts` means that it went by DM, to a place that was not stored."""
    found = _rows("SELECT key, card_ts FROM incidents WHERE card_ts IS NULL OR card_ts != ''")
    return [_card("incident", row.key, None, row.card_ts) for row in found]


def _homes() -> list[Row]:
    query = "SELECT h.*, c.key FROM homes h LEFT JOIN customers c ON c.id = h.user_id"
    return [
        _card("home", row.user_id, None)
        | {"key": f"home:{row.user_id}", "places": [[row.user_id, ""]]}
        | {"freshness": "dirty" if row.staff or row.stale or not row.key else "current"}
        for row in _rows(query)
    ]


def _convert_jobs(cards: list[Row]) -> None:
    for job in op.get_bind().execute(sa.select(jobs).order_by(jobs.c.id)).all():
        payload, change = job.payload, None
        if job.kind in _POSTED_A_CARD:
            change = _as_draw_job(job.kind, payload, cards)
        elif job.kind == "WithdrawDraft":
            change = _as_discard_job(payload, cards)
        elif job.kind == "RefreshCards":
            for card in (each for each in cards if each["ticket_key"] == job.ticket_key):
                card["freshness"] = "dirty"
        elif job.kind == "Deliver" and payload.get("turn") is None:
            query = sa.text("SELECT turn FROM answers WHERE message_key = :message_key")
            change = {"payload": payload | {"turn": op.get_bind().scalar(query, payload) or 0}}
        elif job.kind == "Tell" and payload.get("erasure"):
            change = {"payload": _with_erase_buttons(payload)}
        elif job.kind not in ("RefreshStaleCards", "Propose"):  # routines now do these
            continue
        this = jobs.c.id == job.id
        op.execute(
            jobs.update().where(this).values(change) if change else jobs.delete().where(this)
        )


def _as_draw_job(job_kind: str, payload: Row, cards: list[Row]) -> Row | None:
    kind, field = _POSTED_A_CARD[job_kind]
    ticket_key = payload.get("ticket_key")
    if kind == "incident":
        card = next((each for each in cards if each["subject"] == payload[field]), None)
        return card and _draw_job(card, has_job=True)
    card = _card(kind, payload[field], ticket_key) | {"detail": payload.get("reason", "")}
    if kind == "forward":
        briefs = [c for c in cards if (c["kind"], c["ticket_key"]) == ("brief", ticket_key)]
        card["under"] = briefs[-1]["key"] if briefs else None
    elif kind == "draft":  # the old job set the reminder once the card was posted
        reminder = sa.bindparam("at", datetime.now(UTC) + timedelta(minutes=30), TIME)
        statement = (
            "UPDATE threads SET has_card = true, remind_at = coalesce(remind_at, :at) "
            "WHERE ticket_key = :key AND waiting_since IS NOT NULL"
        )
        op.execute(sa.text(statement).bindparams(reminder, key=ticket_key))
    cards.append(card)
    return _draw_job(card, has_job=True)


def _as_discard_job(payload: Row, cards: list[Row]) -> Row | None:
    for card in cards:
        if [ts for _, ts in card["places"]] == [payload["card_ts"]]:
            card |= {"detail": payload["verdict"], "freshness": "dirty"}
    kept = {name: payload[name] for name in ("ticket_key", "message_key")}
    return {"kind": "DiscardDraft", "payload": kept} if payload["message_key"] else None


def _with_erase_buttons(payload: Row) -> Row:
    def button(label: str, action: str) -> Row:
        text = {"type": "plain_text", "text": label}
        return {"type": "button", "text": text, "action_id": action, "value": payload["erasure"]}

    buttons = [button("Erase", "erase") | {"style": "danger"}, button("Decline", "keep")]
    return payload | {"text": f"{payload['text']} This cannot be undone.", "buttons": buttons}


def _card(
    kind: str, subject: str, ticket_key: str | None, ts: str | None = None, channel: str = ""
) -> Row:
    return {
        "key": secrets.token_hex(12),
        "kind": kind,
        "subject": subject,
        "ticket_key": ticket_key,
        "detail": "",
        "owner": None,
        "under": None,
        "places": [[channel, ts]] if ts else [],
        "digest": "",
        "freshness": "dirty",
        "added_at": datetime.fromtimestamp(float(ts), UTC) if ts else datetime.now(UTC),
    }


def _draw_job(card: Row, *, has_job: bool = False) -> Row:
    if has_job:
        card["has_job"] = True
    ticket_key = card["ticket_key"]
    line = f"staff:{ticket_key}" if ticket_key else f"{card['kind']}:{card['subject']}"
    owners = dict.fromkeys(["ticket_key", "customer_key", "singleton"])
    return {
        "kind": "DrawCard",
        "key": line,
        "payload": {"card_key": card["key"], "line": line},
    } | owners


def _create_tables() -> tuple[sa.Table, sa.Table]:
    cards = op.create_table(
        "cards",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("subject", sa.String, nullable=False, index=True),
        sa.Column("ticket_key", sa.String, index=True),
        sa.Column("detail", sa.String, nullable=False),
        sa.Column("owner", sa.String),
        sa.Column("under", sa.String),
        sa.Column("places", sa.JSON, nullable=False),
        sa.Column("digest", sa.String, nullable=False),
        sa.Column("freshness", sa.String, nullable=False, index=True),
        sa.Column("added_at", TIME, nullable=False),
    )
    card = sa.ForeignKey("cards.key", ondelete="CASCADE")
    return cards, op.create_table(
        "card_records",
        sa.Column("card_key", sa.String, card, primary_key=True),
        sa.Column("record", sa.String, primary_key=True, index=True),
    )


def _rows(query: str) -> list[Any]:
    return list(op.get_bind().execute(sa.text(query)))
