"""Has a model write a customer's page and tidy their facts, and keeps what has evidence."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Annotated, Any, Literal

import structlog
from pydantic import BaseModel, Field
from sqlalchemy import select

from memory.accounts.dossier import Dossier, described, read_dossier
from memory.entities import name_key
from memory.facts.reconcile import normal_key
from memory.records import Ticket, grounding
from memory.records.accounts import Note, NoteKind
from memory.records.lessons import Fact
from memory.scope import CustomerWrite, Scope
from memory.store.notes import is_forgotten, load_notes
from memory.store.rows import note_changes
from memory.store.tables import claims, customers, new_key
from memory.text.masking import mask
from memory.text.words import words
from memory.tickets.proposals import ANY_CASE, Extractor
from prompts.consolidation import consolidation_instructions

MOST_NOTES = 8
LONGEST_NOTE = 280
_LONGEST_KEPT = 400  # since a model cannot count characters
_FEWEST_TICKETS = 2
_RARE = 2  # records that have a word: one ticket, and a fact that was learned from it

log = structlog.get_logger()


class Evidence(BaseModel):
    ticket: int = Field(description="Its number.")
    quote: str = Field(description="One unbroken passage of its summary, copied exactly.")


class ProposedNote(BaseModel):
    kind: Annotated[Literal["background", "problem", "pattern", "preference"], ANY_CASE]
    text: str
    evidence: list[Evidence]


class LapsedFact(Evidence):
    fact: int = Field(description="Its number.")


class ProposedPage(BaseModel):
    notes: list[ProposedNote]
    same_keys: list[list[str]]
    same_values: list[list[int]]
    same_entities: list[list[str]]
    lapsed: list[LapsedFact]


async def consolidate(scope: Scope, extractor: Extractor) -> bool:
    async with scope.read() as (connection, key):
        last_read = await connection.scalar(select(customers.c.consolidated).filter_by(key=key))
        dossier = await read_dossier(connection, key, scope.services.now())
    if len(dossier.tickets) < _FEWEST_TICKETS or dossier.digest == last_read:
        return False
    instructions = consolidation_instructions(MOST_NOTES, LONGEST_NOTE)
    page = await extractor.extract(instructions, dossier.text, ProposedPage)
    written = await asyncio.to_thread(_checked_notes, page, dossier)
    if page.notes and not written:
        log.warning("page_not_written", customer=key, notes=len(page.notes))
        return False
    async with scope.write() as change:
        if (await read_dossier(change.connection, key, change.now)).digest != dossier.digest:
            return False  # words that it read may have been edited, so it is asked again later
        await _replace_notes(change, written, _aliases(page, dossier))
        await _tidy_facts(change, page, dossier)
        await change.update_customer(consolidated=dossier.digest)
        await change.lessons_changed()
    return True


def _checked_notes(page: ProposedPage, dossier: Dossier) -> dict[Note, list[str]]:
    """Each note whose evidence holds, with the keys of all that it may draw on."""
    vocabulary = {e.id: set(words(f"{e.key} {e.value}")) for e in dossier.facts.values()}
    vocabulary |= {each.key: set(words(described(each))) for each in dossier.tickets.values()}
    for name, (newest, *_) in dossier.names.items():
        vocabulary[newest.key].update(words(name))
    found = {}
    for proposed in page.notes[:MOST_NOTES]:
        text = " ".join(mask(proposed.text).split())
        cited = [_cited(each, dossier) for each in proposed.evidence]
        shown = list({each.key: each for each in cited if each}.values())
        fewest = _FEWEST_TICKETS if proposed.kind in ("problem", "pattern") else 1
        if not (all(cited) and len(shown) >= fewest and 0 < len(text) <= _LONGEST_KEPT):
            continue
        counts = " ".join(map(str, range(1, len(shown) + 1)))  # as in "3 tickets"
        source = " ".join([*map(described, shown), counts])
        if not grounding.numbers_agree(text, source, source, shown[0].created_at.year):
            continue
        keys = [each.key for each in shown]
        note = _note(NoteKind(proposed.kind), text, shown, dossier)
        found[note] = [*keys, *_uncited_sources(text, keys, vocabulary)]
    return found


def _cited(evidence: Evidence, dossier: Dossier) -> Ticket | None:
    ticket = dossier.tickets.get(evidence.ticket)
    return ticket if ticket and grounding.is_quote(evidence.quote, described(ticket)) else None


def _uncited_sources(
    text: str, cited: Sequence[str], vocabulary: Mapping[str, set[str]]
) -> set[str]:
    """The records that may have lent the note a word, so that an erasure still reaches it.

    One is enough for a common word: the note then cannot outlive all the records that have it.
    """
    borrowed = set(words(text)).difference(*(vocabulary[key] for key in cited))
    holders = ([key for key, said in vocabulary.items() if word in said] for word in borrowed)
    return {key for keys in holders for key in (keys if len(keys) <= _RARE else keys[-1:])}


def _note(kind: NoteKind, text: str, cited: Sequence[Ticket], dossier: Dossier) -> Note:
    newest_first = sorted(cited, key=attrgetter("created_at"), reverse=True)
    ids = tuple(dict.fromkeys(each.id for each in newest_first))
    key = f"N-{new_key()[:12]}"
    return Note(key, kind, text, newest_first[0].created_at, dossier.audience, ids)


def _aliases(page: ProposedPage, dossier: Dossier) -> dict[Note, list[str]]:
    """Only names that the summaries have can be merged."""
    known, found = dossier.names, {}
    for group in page.same_entities:
        names = [name for name in dict.fromkeys(group) if name in known]
        if len({name_key(name) for name in names}) > 1:
            cited = [known[name][0] for name in names]
            found[_note(NoteKind.ALIAS, "\n".join(names), cited, dossier)] = [e.key for e in cited]
    return found


async def _replace_notes(
    change: CustomerWrite, written: dict[Note, list[str]], aliases: dict[Note, list[str]]
) -> None:
    """A reply without notes leaves the old ones."""
    replaced = {*NoteKind} - {NoteKind.ALIKE} if written else {NoteKind.ALIAS}
    stored = await load_notes(change.connection, change.customer.key)
    old = [each.key for each in stored if each.kind in replaced]
    await change.notes.delete(old)
    await change.citations.drop(old)
    new = written | aliases
    await change.notes.add({n: new[n] for n in new if not is_forgotten(n, change.tombstones)})


async def _tidy_facts(change: CustomerWrite, page: ProposedPage, dossier: Dossier) -> None:
    """Changes only what was learned from tickets, and whose readers may see all that was read."""
    renamed = _merged_keys(page, dossier)
    lapses = {(fact.key, fact.value): lapse for fact, lapse in _lapses(page, dossier, renamed)}
    for claim in dossier.claims:
        if not (claim.ticket_id and claim.audience.view.shows(dossier.audience)):
            continue
        tidied = {} if claim.lapsed_at else dict(lapses.get((claim.key, claim.value), {}))
        if (key := renamed.get(claim.key, claim.key)) != claim.key:
            stated = claim.merged_from or claim.key
            tidied |= {"key": key, "merged_from": None if key == stated else stated}
        if tidied:
            await change.update(claims, change.owns(claims), claims.c.id == claim.id, **tidied)
            await note_changes(change.connection, [claim.id])


def _merged_keys(page: ProposedPage, dossier: Dossier) -> dict[str, str]:
    """The key that each merged one becomes. A key that staff have used is the one to keep."""
    stated = {each.key for each in dossier.claims if not each.ticket_id}
    current, renamed = {each.key for each in dossier.facts.values()}, dict[str, str]()
    for group in page.same_keys:
        if keys := [key for key in map(normal_key, group) if key in current]:
            renamed |= dict.fromkeys(keys, min(keys, key=lambda key: key not in stated))
    return renamed


def _lapses(
    page: ProposedPage, dossier: Dossier, renamed: Mapping[str, str]
) -> Iterator[tuple[Fact, dict[str, Any]]]:
    """Each fact that a later ticket overtook, or that another under its key repeats, and how."""
    for lapse in page.lapsed:
        fact, later = dossier.facts.get(lapse.fact), _cited(lapse, dossier)
        if fact and later and later.created_at > (fact.confirmed_at or fact.valid_from):
            yield fact, {"lapsed_at": later.created_at, "lapsed_by": later.id}
    for numbers in page.same_values:
        group = [dossier.facts[n] for n in dict.fromkeys(numbers) if n in dossier.facts]
        if len({renamed.get(each.key, each.key) for each in group}) == 1:
            kept, *repeats = group
            source = next(each.ticket_id for each in dossier.claims if each.id == kept.id)
            for repeat in (each for each in repeats if each.value != kept.value):
                at = max(repeat.valid_from, kept.valid_from)
                yield repeat, {"lapsed_at": at, "lapsed_by": source}
