"""Relabels what the classifier guessed as what was said, and drops names found by their shape.

No text is lost: a guessed step is a copy of a message, and is kept beside its speaker.
"""

import re
import unicodedata
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_ENDING = 3  # messages
_WORD = re.compile(
    r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]|[^\W_\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+"
)
_BATCH = 500
_VERDICTS = {"fixed": "solved", "solved": "solved", "won't fix": "unsolved", "won't do": "unsolved"}


def _table(name: str, *columns: str, **typed: Any) -> sa.TableClause:
    others = (sa.column(each, type_) for each, type_ in typed.items())
    return sa.table(name, *map(sa.column, columns), *others)


TIME = sa.DateTime(timezone=True)
customers = _table("customers", "key", "version", "lessons_version")
tickets = _table(
    "tickets",
    *("key", "customer_key", "closure", "resolution", "outcome", "revision", "learning"),
    summary=sa.JSON,
    review=sa.JSON,
    resolved_at=TIME,
    reopened_at=TIME,
)
messages = _table(
    "messages",
    *("ticket_key", "id", "author", "author_name", "role", "text", "position"),
    at=TIME,
    private=sa.Boolean,
    draft=sa.Boolean,
)
mentions = _table("mentions", "ticket_key", "name", "customer_key")
procedures = _table("procedures", "key", "customer_key", "status", "approved_by", "flag")
outcomes = _table("outcomes", "procedure_key", "ticket_key", worked=sa.Boolean)


def upgrade() -> None:
    op.add_column("messages", sa.Column("edited_at", TIME))
    op.add_column("claims", sa.Column("quote", sa.Text, nullable=False, server_default=""))
    reworded = sa.Column("reworded", sa.Boolean, nullable=False, server_default=sa.false())
    op.add_column("procedures", reworded)
    op.execute(mentions.delete())
    for table, column in (
        ("mentions", "sign"),
        ("mentions", "private"),
        ("tickets", "unclassified"),
        ("customers", "graph_version"),
    ):
        op.drop_column(table, column)

    page = first = sa.select(tickets).where(tickets.c.summary.is_not(None))
    while rows := op.get_bind().execute(page.order_by(tickets.c.key).limit(_BATCH)).all():
        for ticket in rows:
            _convert(ticket)
        page = first.where(tickets.c.key > rows[-1].key)
    _retire_guessed_procedures()

    # Quoted mail is no longer searched, so the index looks at every ticket again.
    version = customers.c.version + 1
    op.execute(customers.update().values(version=version, lessons_version=version))
    theirs = sa.select(customers.c.version).where(customers.c.key == tickets.c.customer_key)
    op.execute(tickets.update().values(revision=theirs.scalar_subquery()))


def _convert(ticket: Any) -> None:
    summary = {name: value for name, value in ticket.summary.items() if name != "action_items"}
    summary["result"] = ticket.outcome if ticket.resolved_at else "unknown"
    if summary.get("extractive") and ticket.resolved_at:
        summary = _without_guesses(ticket, summary)
    outcome = summary["result"] if ticket.resolved_at else "open"
    this = tickets.c.key == ticket.key
    op.execute(tickets.update().where(this).values(summary=summary, outcome=outcome))
    if ticket.review and ticket.review["verdict"] == "kept":  # for Undo, which gives the fix back
        own = {"replaced": ticket.review["fix"], "replaced_result": summary["result"]}
        op.execute(tickets.update().where(this).values(review=ticket.review | own))

    names = [each[end] for each in summary.get("ties", ()) for end in ("source", "target")]
    names += [n for each in summary.get("entities", ()) for n in (each["name"], *each["aliases"])]
    keys = {" ".join(_WORD.findall(unicodedata.normalize("NFKC", n))).casefold() for n in names}
    owners = {"ticket_key": ticket.key, "customer_key": ticket.customer_key}
    op.bulk_insert(mentions, [owners | {"name": key} for key in keys])


def _without_guesses(ticket: Any, summary: dict[str, Any]) -> dict[str, Any]:
    """A fix stays if staff or the helpdesk gave it, or if it is our only reply, confirmed."""
    public = sa.select(messages).where(
        messages.c.ticket_key == ticket.key, ~messages.c.private, ~messages.c.draft
    )
    said = op.get_bind().execute(public.order_by(messages.c.at, messages.c.position)).all()
    fix, guessed = summary.get("fix", []), summary.get("failed_attempts", [])
    ours = [m for m in said[1:] if m.role != "customer" and m.at <= ticket.resolved_at]
    is_confirmed = ticket.closure == "confirmed" and len(ours) == 1 and not ticket.reopened_at
    is_only_reply = is_confirmed and len(fix) == 1 and _is_from(fix[0], ours[0].text)
    is_recorded = len(fix) == 1 and _is_from(fix[0], ticket.resolution or "")
    summary = summary | {"failed_attempts": [], "reusable": True, "kind": None}
    if fix and (ticket.review or is_only_reply or is_recorded):
        return summary | {"result": "solved"}

    if not ticket.reopened_at:
        failure = (outcomes.c.ticket_key == ticket.key) & ~outcomes.c.worked
        op.execute(outcomes.delete().where(failure))
    people = [each for each in said[1:] if each.role != "bot"]
    shown = [
        each
        for each in people
        if each in people[-_ENDING:] or any(_is_from(step, each.text) for step in fix + guessed)
    ]
    verdict = "" if ticket.reopened_at else (ticket.resolution or "").strip().casefold()
    result = _VERDICTS.get(verdict, "unknown")
    return summary | {"fix": [], "result": result, "said": list(map(_with_speaker, shown))}


def _is_from(step: str, text: str) -> bool:
    return step.splitlines()[0].rstrip("…") in text


def _with_speaker(message: Any) -> str:
    side = "support" if message.role == "agent" else "customer"
    name = message.author_name or message.author
    speaker = side if name in ("", message.role) else f"{name} ({side})"
    text = " ".join(message.text[:4800].split())
    return f"{speaker}: {text if len(text) <= 600 else text[:599].rstrip() + '…'}"


def _retire_guessed_procedures() -> None:
    """Those that staff have not approved, and whose every success was the classifier's word."""
    credited = (outcomes.c.procedure_key == procedures.c.key) & outcomes.c.worked
    is_founded = tickets.c.summary[("fix", 0)].as_string().is_not(None) | (
        tickets.c.resolved_at.is_(None)
    )
    op.execute(
        procedures.update()
        .where(procedures.c.customer_key.is_not(None), procedures.c.approved_by.is_(None))
        .where(sa.exists().where(credited))
        .where(~sa.exists().where(credited, tickets.c.key == outcomes.c.ticket_key, is_founded))
        .values(status="retired", flag=None)
    )
