"""The entity graph: what a model said that each ticket names, and how those names are tied.

The summaries hold the statements. The table of mentions only says which tickets to read.
"""

import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any

from sqlalchemy import ColumnElement, Select, func, or_, select
from sqlalchemy.ext.asyncio import AsyncConnection

from memory.records import StatedEntity, StatedTie, Ticket
from memory.records.lessons import Entity, Hop, Tie
from memory.scope import CustomerWrite
from memory.store.rows import delete_in, insert_all
from memory.store.tables import mentions, tickets
from memory.store.tickets import Conditions, load_tickets
from memory.text.words import one_line, words

LONGEST_NAME = 80
ALIAS = "is also called"

_MOST_ENTITIES = 50
_MOST_TICKETS = 10  # that are read for one entity
_MOST_TIES = 20
_TIES_IN_A_LIST = 3
_QUOTE_LENGTH = 240
_HOPS = 2
_MOST_NAMES = 12  # that are followed in one hop
_TICKETS_PER_HOP = 3
_MOST_WORDS = 150  # of a question, in which names are looked for
_MOST_NAME_WORDS = 5


@dataclass(frozen=True, slots=True)
class Tied:
    """A ticket that ties led to."""

    ticket: Ticket
    via: tuple[Hop, ...]  # the last is what the ticket itself says


_Paths = dict[str, tuple[Hop, ...]]  # the ties that led to each name, by its key


@dataclass(slots=True)
class _Walk:
    known: set[str]  # keys of the tickets that the recall has already
    followed: set[str] = field(default_factory=set)
    reached: list[Tied] = field(default_factory=list)


def name_key(name: str) -> str:
    """The same for every way to write one name, such as "DB-3" and "db 3"."""
    return " ".join(words(unicodedata.normalize("NFKC", name)))


async def record_mentions(change: CustomerWrite, changed: Collection[Ticket]) -> None:
    """Call it when these tickets' summaries have changed."""
    rows = [
        {"ticket_key": ticket.key, "name": name, "customer_key": change.customer.key}
        for ticket in changed
        for name in {key for tie in _statements(ticket) for key in _keys(tie)}
    ]
    await delete_in(change.connection, mentions.c.ticket_key, [each.key for each in changed])
    await insert_all(change.connection, mentions, rows)


@dataclass(frozen=True, slots=True)
class Graph:
    """One customer's entities, as the tickets that meet some conditions state them."""

    connection: AsyncConnection
    customer_key: str
    conditions: Conditions
    aliases: Sequence[Sequence[str]] = ()  # groups of names that mean one entity

    async def most_named(self) -> list[Entity]:
        """Each comes with a few ties."""
        query = self._mentions(mentions.c.name).group_by(mentions.c.name)
        query = query.order_by(func.count().desc(), mentions.c.name)
        found: dict[str, Entity] = {}
        # More are read than are listed, because some are other names for one entity.
        for key in (await self.connection.scalars(query.limit(2 * _MOST_ENTITIES))).all():
            if len(found) < _MOST_ENTITIES and (entity := await self.entity(key)):
                ties = tuple(tie for tie in entity.ties if tie.relation)[:_TIES_IN_A_LIST]
                found.setdefault(name_key(entity.name), replace(entity, ties=ties))
        return list(found.values())

    async def entity(self, name: str) -> Entity | None:
        """The entity that has this name or alias."""
        key = name_key(name)
        newest, count = await self._newest([key])
        stated = [e for t in newest if t.summary for e in t.summary.entities]
        own = [each for each in stated if key in map(name_key, (each.name, *each.aliases))]
        names = {name_key(n): n for each in own for n in (each.name, *each.aliases)}
        names = self._same_as(key) | names
        if len(names) > 1:
            newest, count = await self._newest(names)
        keys = {key, *names}
        ties = [tie for ticket in newest for tie in _statements(ticket) if keys & _keys(tie)]
        if not ties:
            return None
        title, *aliases = names.values() or [_spelling(key, ties[0])]
        distinct = {(tie.ticket_key, name_key(tie.quote)): tie for tie in reversed(ties)}
        return Entity(
            name=title,
            kind=own[0].kind if own else None,
            aliases=tuple(aliases),
            tickets={ticket.id: ticket.key for ticket in newest},
            ticket_count=count,
            ties=tuple(sorted(distinct.values(), key=attrgetter("at"), reverse=True)[:_MOST_TIES]),
        )

    async def follow(self, question: str, matches: Sequence[Ticket]) -> list[Tied]:
        """Follows the entities that the question or the best match names, to two hops."""
        asked = self._mentions(mentions.c.name).where(mentions.c.name.in_(_runs_of_words(question)))
        walk = _Walk(known={ticket.key for ticket in matches})
        # The question's names lead to their ties, and the best match states its own.
        paths = await self._step(walk, dict.fromkeys(await self.connection.scalars(asked), ()))
        for hop in _hops(_statements(matches[0]) if matches else ()):
            paths.setdefault(name_key(hop.entity), (hop,))
        for _ in range(_HOPS):
            paths = await self._step(walk, paths)
        return walk.reached

    async def _step(self, walk: _Walk, paths: _Paths) -> _Paths:
        """Reaches the tickets that have these names. Returns the names that they tie them to."""
        paths = {same: path for key, path in paths.items() for same in (key, *self._same_as(key))}
        names = [name for name in paths if name not in walk.followed][:_MOST_NAMES]
        walk.followed.update(names)
        onward: _Paths = {}
        for key, ticket in await self._naming(names, walk.known):
            path = next(paths[name] for name in names if _may_be_one(name, key))
            ties = [tie for tie in _statements(ticket) if key in _keys(tie)]
            if ties and ticket.key not in walk.known:
                walk.known.add(ticket.key)
                walk.reached.append(Tied(ticket, (*path, Hop(_spelling(key, ties[0]), ties[0]))))
            for hop in _hops(ties):
                onward.setdefault(name_key(hop.entity), (*path, hop))
        return onward

    async def _naming(
        self, names: Collection[str], known: Collection[str]
    ) -> list[tuple[str, Ticket]]:
        """Tickets that have these names: the known ones, and a few more, rarest names first."""
        if not names:
            return []
        holders = func.count().over(partition_by=mentions.c.name)
        shorter = mentions.c.name.in_([run for name in names for run in _runs_of_words(name)])
        longer = ((" " + mentions.c.name + " ").contains(f" {name} ") for name in names)
        query = self._mentions(mentions.c.name, tickets.c.key).where(or_(shorter, *longer))
        query = query.order_by(holders, tickets.c.created_at.desc(), mentions.c.name)
        rows = (await self.connection.execute(query.limit(_MOST_ENTITIES))).all()
        new = list(dict.fromkeys(key for _, key in rows if key not in known))[:_TICKETS_PER_HOP]
        found = await load_tickets(self.connection, {k for _, k in rows if k in known} | {*new})
        return [(name, found[key]) for name, key in rows if key in found]

    async def _newest(self, names: Collection[str]) -> tuple[list[Ticket], int]:
        """Reads the newest tickets that have one of these names, and counts them all."""
        query = (
            self._mentions(tickets.c.key, func.count().over().label("total"))
            .where(mentions.c.name.in_(names))
            .group_by(tickets.c.key)
            .order_by(tickets.c.created_at.desc(), tickets.c.id)
        )
        rows = (await self.connection.execute(query.limit(_MOST_TICKETS))).all()
        found = await load_tickets(self.connection, [row.key for row in rows])
        return [found[row.key] for row in rows if row.key in found], rows[0].total if rows else 0

    def _same_as(self, key: str) -> dict[str, str]:
        """The names that were merged with this one, by their keys."""
        groups = ({name_key(name): name for name in group} for group in self.aliases)
        return next((group for group in groups if key in group), {})

    def _mentions(self, *columns: ColumnElement[Any]) -> Select[*tuple[Any, ...]]:
        ours = mentions.c.customer_key == self.customer_key
        return select(*columns).join_from(mentions, tickets).where(ours, *self.conditions)


def _statements(ticket: Ticket) -> list[Tie]:
    """What the summary says of entities, ties first. An entity alone is a tie with one name."""
    if (summary := ticket.summary) is None:
        return []

    def tie(names: tuple[str, ...], relation: str, stated: StatedTie | StatedEntity) -> Tie:
        message = ticket.message(stated.message_id)
        at = message.at if message else ticket.created_at
        quote = one_line(stated.quote, _QUOTE_LENGTH)
        return Tie(names, relation, quote, at, ticket.id, ticket.key, stated.message_id)

    return [
        *(tie((each.source, each.target), each.relation, each) for each in summary.ties),
        *(tie((e.name, *e.aliases), ALIAS if e.aliases else "", e) for e in summary.entities),
    ]


def _keys(tie: Tie) -> set[str]:
    return {name_key(name) for name in tie.names}


def _hops(ties: Iterable[Tie]) -> list[Hop]:
    return [Hop(name, tie) for tie in ties for name in tie.names]


def _may_be_one(first: str, second: str) -> bool:
    """Whether one key is part of the other, as "priya" is of "priya nair"."""
    return f" {first} " in f" {second} " or f" {second} " in f" {first} "


def _spelling(key: str, tie: Tie) -> str:
    return next(name for name in tie.names if name_key(name) == key)


def _runs_of_words(text: str) -> list[str]:
    """Everything in the text that could be a name."""
    said = name_key(text).split()[:_MOST_WORDS]
    sizes = range(1, _MOST_NAME_WORDS + 1)
    return [" ".join(said[at : at + size]) for at in range(len(said)) for size in sizes]
