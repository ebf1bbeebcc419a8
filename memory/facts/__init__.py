"""Semantic memory: dated facts about a customer."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from memory.errors import ErasedError, InvalidInputError
from memory.facts.reconcile import clean_fact, normal_key, present, reconcile, true_at
from memory.records import Role, grounding, in_utc
from memory.records.lessons import OPERATOR, Claim, Fact
from memory.records.results import Remembered
from memory.scope import CustomerWrite, Scope
from memory.store.rows import columns_of, insert_all, note_changes, record_of
from memory.store.tables import claims, customers, tickets
from memory.store.tombstones import just_after
from memory.text.masking import BLANK, mask
from memory.visibility import Audience, Circle

_RECENT_CLAIMS = 30
_STAFF = Audience(Circle.STAFF)


class Facts:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    async def remember(
        self,
        key: str,
        value: str,
        *,
        since: datetime | None = None,
        speaker: str = OPERATOR,
        role: Role = Role.AGENT,
        audience: Audience = Audience(),  # noqa: B008 (frozen)
        ticket_id: str | None = None,
        message_id: str | None = None,
        replaces: bool = True,
        about_us: bool = False,
        quote: str = "",
        ended: bool = False,
        constraint: bool = False,
    ) -> Remembered:
        """Records that a fact holds or, with `ended`, that it has stopped holding.

        With a ticket, the message decides the speaker, role, date and audience. It must hold
        `quote`, or else most of the value's words.
        """
        key, value = clean_fact(key, value)
        since = since and in_utc(since)
        if role is Role.BOT:
            raise InvalidInputError("The bot's own words are no source for a fact. Cite a person.")
        reads_as_policy = False
        if ticket_id is not None or role is Role.CUSTOMER:
            [reads_as_policy] = await self._scope.services.search.policy.about_us(
                [f"{key}: {value}"], judged=ticket_id is not None
            )
        async with self._scope.write() as change:
            stored = await _recent_claims(change, key)
            if ticket_id is not None:
                ticket = await change.ticket(ticket_id)
                message = grounding.check_speaker(ticket.message(message_id))
                quote = mask(quote) or grounding.quote_for(key, value, message)
                grounding.check(message, quote, value)
                claim = replace(Claim.stated_in(ticket, message, key, value, since), quote=quote)
                if change.tombstones.refuses_claim(claim):
                    raise ErasedError("That fact was forgotten on request, so it is not kept.")
            else:
                # Strictly after the others, so that the last word wins even within one clock tick.
                at = max(
                    [change.now, *(just_after(c.stated_at) for c in stored if not c.ticket_id)]
                )
                claim = Claim(key, value, since or at, at, mask(speaker), role, audience)
            claim = replace(
                claim,
                replaces=replaces,
                about_us=about_us or (reads_as_policy and claim.role is Role.CUSTOMER),
                ended=ended,
                is_constraint=constraint,
            )
            return await self._add(change, claim, stored)

    async def state(
        self,
        key: str,
        value: str,
        *,
        public: bool | None = None,
        since: datetime | None = None,
        speaker: str = OPERATOR,
    ) -> Remembered:
        """Records what staff say of the customer. It is theirs until they share it.

        Unless `public` says otherwise, a known key keeps its audience. With `public=False`, all
        that staff have stated under the key becomes theirs alone.
        """
        key, value = clean_fact(key, value)
        known = [each for each in await self._claims() if each.key == key]
        ours = [each for each in known if each.role is Role.AGENT and not each.ticket_id]
        audience = Audience() if public else _STAFF
        if public is None and known:
            audience = (ours or known)[-1].audience
        if public is False and (shared := [each.id for each in ours if each.audience != _STAFF]):
            async with self._scope.write() as change:
                these = change.owns(claims) & claims.c.id.in_(shared)
                await change.update(claims, these, circle=Circle.STAFF, room=None)
                await change.notes.withdraw_citing(shared)
                await change.lessons_changed()
                await note_changes(change.connection, shared)
        return await self.remember(key, value, since=since, speaker=speaker, audience=audience)

    async def current(self, as_of: datetime | None = None) -> list[Fact]:
        stated = await self._claims()
        moment = in_utc(as_of) if as_of else present(stated, self._scope.services.now())
        return true_at(await asyncio.to_thread(reconcile, stated), moment)

    async def value(self, id: str) -> str | None:
        """The whole value of the fact with this id, or None if the view shows no such fact."""
        return next((fact.value for fact in await self.history() if fact.id == id), None)

    async def history(self) -> list[Fact]:
        """Every fact, past and present, by key and then by date."""
        return await asyncio.to_thread(reconcile, await self._claims())

    async def values(self, key: str) -> list[str]:
        """Every value that a key has had, oldest first."""
        key = normal_key(key)
        return list(dict.fromkeys(each.value for each in await self.history() if each.key == key))

    async def _claims(self) -> list[Claim]:
        async with self._scope.read() as (connection, customer_key):
            stated = await load_claims(connection, customer_key)
        return [claim for claim in stated if self._scope.view.shows(claim.audience)]

    async def _add(
        self, change: CustomerWrite, claim: Claim, stored: Sequence[Claim]
    ) -> Remembered:
        view = self._scope.view
        seen = [c for c in stored if view.shows(c.audience) or c.audience == claim.audience]
        before = reconcile(seen)
        if twin := next((c for c in seen if _repeats(claim, c, seen)), None):
            return Remembered(_fact_of(twin, before, seen))
        await add_claims(change, [claim])
        await change.lessons_changed()
        await note_changes(change.connection, [c.id for c in stored if c.key == claim.key])

        after = reconcile([*seen, claim])
        now = max(change.now, claim.stated_at)
        was_true = {fact.id for fact in true_at(before, now)}
        superseded = tuple(
            f for f in after if f.id in was_true and f.valid_to and f.valid_to <= now
        )
        ended = {fact.id for fact in superseded}
        statements = {each.statement for each in seen if each.id in ended}
        cited = [each.id for each in seen if each.statement in statements]
        answers = await change.citations.answers_citing(cited, view)
        return Remembered(_fact_of(claim, after, [*seen, claim]), superseded, answers)


async def _recent_claims(change: CustomerWrite, key: str) -> list[Claim]:
    """The latest claims of staff and of the customer, so that a long history costs no more."""
    customer_key, ids = change.customer.key, list[str]()
    for role in grounding.PEOPLE:
        query = select(claims.c.id).filter_by(customer_key=customer_key, key=key, role=role)
        ids += await change.connection.scalars(
            query.order_by(claims.c.stated_at.desc()).limit(_RECENT_CLAIMS)
        )
    return await load_claims(change.connection, customer_key, claims.c.id.in_(ids))


def _repeats(claim: Claim, other: Claim, seen: Sequence[Claim]) -> bool:
    """Whether it is the same message again, or the same command with nothing said in between."""
    if claim.ticket_id:
        return claim.identity == other.identity
    undated = claim.since == claim.stated_at and other.since == other.stated_at
    again = replace(claim, id=other.id, stated_at=other.stated_at)
    return other is seen[-1] and other == (replace(again, since=other.since) if undated else again)


def _fact_of(claim: Claim, facts: Sequence[Fact], seen: Sequence[Claim]) -> Fact:
    """The span that the claim opened or confirmed."""
    alike = {each.id for each in seen if each.statement == claim.statement}
    spans = [fact for fact in facts if fact.id in alike]
    begun = [fact for fact in spans if fact.valid_from <= claim.since] or spans
    return next((fact for fact in spans if fact.id == claim.id), begun[-1])


async def load_claims(connection: AsyncConnection, customer_key: str, *where: Any) -> list[Claim]:
    rows = await connection.execute(
        select(claims, tickets.c.id.label("ticket_id"), tickets.c.url)
        .outerjoin(tickets, tickets.c.key == claims.c.ticket_key)
        .where(claims.c.customer_key == customer_key, *where)
        .order_by(claims.c.stated_at, claims.c.id)
    )
    return [record_of(Claim, row) for row in rows]


async def stated_by_staff(connection: AsyncConnection, key: str, now: datetime) -> dict[str, str]:
    query = select(*claims.c["customer_key", "value", "ended"]).join_from(customers, claims)
    query = query.where(claims.c.key == key, claims.c.role == Role.AGENT, claims.c.since <= now)
    rows = await connection.execute(query.order_by(claims.c.since, claims.c.stated_at))
    latest = {row.customer_key: row for row in rows}
    return {k: row.value for k, row in latest.items() if not row.ended and row.value != BLANK}


async def add_claims(change: CustomerWrite, new: Iterable[Claim]) -> None:
    await change.create_customer()
    owner = change.customer.key
    rows = [
        columns_of(each, claims, customer_key=owner, ticket_key=change.ticket_key(each.ticket_id))
        for each in new
    ]
    await insert_all(change.connection, claims, rows)


async def undo_unfounded_tidying(change: CustomerWrite) -> None:
    """Undoes each merge into a key that nobody states any more, and each lapse by a lost ticket."""
    stated_keys = select(claims.c.key).where(change.owns(claims), claims.c.merged_from.is_(None))
    ticket_ids = select(tickets.c.id).where(change.owns(tickets))
    merged = claims.c.merged_from.is_not(None) & claims.c.key.not_in(stated_keys)
    lapsed = claims.c.lapsed_by.is_not(None) & claims.c.lapsed_by.not_in(ticket_ids)
    ours = update(claims).where(change.owns(claims)).returning(claims.c.id)
    for undo in (
        ours.where(merged).values(key=claims.c.merged_from, merged_from=None),
        ours.where(lapsed).values(lapsed_at=None, lapsed_by=None),
    ):
        await note_changes(change.connection, await change.connection.scalars(undo))
