"""Reads a customer's page: what SQL counts, and the notes that were written. It needs no model."""

import re
from collections import Counter
from collections.abc import Sequence
from operator import attrgetter

from sqlalchemy import Executable, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from memory.recall import hit_of
from memory.recall.visible import load_visible
from memory.records import Role, Ticket
from memory.records.accounts import Account
from memory.records.issues import Issue, IssueState, LinkState
from memory.records.results import TicketHit
from memory.scope import Scope, named_customer
from memory.search.documents import Match
from memory.store.rows import record_of
from memory.store.tables import issue_links, issues, messages, tickets
from memory.store.tickets import shown_by
from memory.text.words import keywords

_RECENT = 5
_MOST_OPEN = 3
_MOST_SAMPLED = 100  # of the newest tickets, for reply times and topics
_MOST_TOPICS = 10
_IS_LINKED = issue_links.c.state == LinkState.LINKED
_FIRST_REPLY = (
    select(func.min(messages.c.at))
    .where(messages.c.ticket_key == tickets.c.key, messages.c.role != Role.CUSTOMER)
    .where(~messages.c.private, ~messages.c.draft, messages.c.at > tickets.c.created_at)
    .scalar_subquery()
)


async def read_account(scope: Scope) -> Account:
    customer = await named_customer(scope.services, scope.customer_id)
    visible = await load_visible(scope)
    ours = tickets.c.customer_key == visible.key
    shown = ours & tickets.c.significant & shown_by(scope.view)
    groups = tickets.c["kind", "outcome"]
    counts = select(*groups, func.count().label("n"), func.min(tickets.c.created_at).label("first"))
    counts = counts.group_by(*groups)
    newest = select(tickets).where(shown).order_by(tickets.c.created_at.desc(), tickets.c.id)
    replies = newest.with_only_columns(tickets.c.subject, tickets.c.created_at, _FIRST_REPLY)
    linked = select(issue_links.c.issue_key).join(tickets).where(shown, _IS_LINKED)
    waited_for = select(issues).where(issues.c.key.in_(linked), issues.c.state == IssueState.OPEN)
    async with scope.services.database.read() as connection:
        tallies = (await connection.execute(counts.where(shown))).all()
        recent = await _hits(connection, newest.limit(_RECENT))
        is_open = tickets.c.resolved_at.is_(None)
        still_open = await _hits(connection, newest.where(is_open).limit(_RECENT + _MOST_OPEN))
        sample = (await connection.execute(replies.limit(_MOST_SAMPLED))).all()
        known = [record_of(Issue, row) for row in await connection.execute(waited_for)]
    waits = [at - asked for _, asked, at in sample if at]
    kinds, outcomes = Counter[str](), Counter[str]()
    for row in tallies:
        kinds.update({row.kind: row.n} if row.kind else {})
        outcomes[row.outcome] += row.n
    promised = [each for each in await visible.promises() if each.done_at is None]
    return Account(
        customer,
        kinds=dict(kinds.most_common()),
        outcomes=dict(outcomes.most_common()),
        topics=_topics([each.subject for each in sample]),
        first_at=min((row.first for row in tallies), default=None),
        recent=recent,
        still_open=[each for each in still_open if each not in recent][:_MOST_OPEN],
        first_reply=sorted(waits)[len(waits) // 2] if waits else None,
        facts=sorted(visible.facts, key=attrgetter("is_constraint", "valid_from"), reverse=True),
        promises=sorted(promised, key=attrgetter("made_at"), reverse=True),
        issues=known if scope.view.is_staff else [],
        notes=visible.notes,
    )


async def _hits(connection: AsyncConnection, query: Executable) -> list[TicketHit]:
    found = (record_of(Ticket, row) for row in await connection.execute(query))
    return [hit_of(each, Match(each.key)) for each in found]


def _topics(subjects: Sequence[str]) -> dict[str, int]:
    """How many subjects have each word that recurs. Forms of one word count together."""
    counts, spellings = Counter[frozenset[str]](), dict[frozenset[str], str]()
    for subject in subjects:
        words = re.findall(r"\w{3,}", subject)
        said = {frozenset(keywords(word.lower())): word for word in words}
        counts.update(stem for stem in said if stem)
        spellings |= said
    return {spellings[stem]: n for stem, n in counts.most_common(_MOST_TOPICS) if n > 1}
