"""Remembers that something was erased without remembering what it was.

A tombstone is the salted hash of a name, with a cut-off. It covers what bears that name and is
older than the cut-off, so an old file cannot bring a record back while new ones are welcome.
"""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from functools import partial
from typing import Self, TypeAlias

from sqlalchemy import bindparam, select
from sqlalchemy.ext.asyncio import AsyncConnection

from memory.limits import batches, folded
from memory.records import Message, Ticket
from memory.records.lessons import Claim, Promise
from memory.store.rows import among_keys
from memory.store.tables import customer_names, customers, tombstones
from memory.text.masking import BLANK, MASK
from memory.text.words import WORD, keywords, words

FOREVER = datetime(9000, 1, 1, tzinfo=UTC)
_LONGEST_PASSAGE = 30  # words; a longer passage is named in parts
_AFTER_AT_SIGN = re.compile(r"(?<!\w)@(?=([^\n@]{1,200}))")
_HANDLE_GOES_ON = re.compile(r"[._-]\w")  # @dana.wolf is not @dana
_VALUE_LENGTHS = range(8, 0, -1)  # words
_LONGEST_NAME = 5  # words
_CUTOFFS = (
    select(tombstones.c.digest, tombstones.c.cutoff)
    .where(among_keys(tombstones.c.customer_digest))
    .order_by(tombstones.c.cutoff)
)
_JOINED_IDS = (
    select(customer_names.c.id)
    .join(customers)
    .where(customers.c.id == bindparam("customer"), customer_names.c.id != customers.c.id)
)


class Gone(StrEnum):
    """What a tombstone covers. The values are stored. Comments say what else is in its name."""

    CUSTOMER = "customer"
    CUSTOMER_ROW = "customer row"  # its key
    PERSON = "person"  # an author
    MENTION = "mention"  # the words of a person's name
    TICKET = "ticket"  # its id
    MESSAGE = "message"  # the ticket's id and its own
    TEXT = "answer"  # the same two ids. The message stays, and its text is blank
    PASSAGE = "passage"  # the same two ids, and the words that are blank in that message
    SECRET = "secret"  # a ticket's id, and the words that are masked throughout it
    TOOL_RESULT = "tool result"  # the ticket's id and its own
    VERSION = "derived"  # the id of a ticket that has changed here, so that an older copy is stale
    CLAIM = "claim"  # its id
    STATEMENT = "statement"  # a fact's key and value
    FACT_KEY = "fact key"  # a key whose older values must not come back
    VALUE = "value"  # the words of a forgotten fact, which is not learned from older threads
    PROCEDURE = "procedure"  # its id
    TAUGHT = "taught"  # the id of a ticket whose procedure was forgotten
    PROMISE = "promise"  # its id
    PROMISED = "promised"  # a forgotten promise's ticket, message and due date
    PAGE = "page"  # its path and reach
    INSIGHT = "insight"  # the id of a ticket that a forgotten note cited
    # Releases up to 0.2.0 forgot a fact one word at a time. Hashes cannot be converted, so these
    # are still read, and no longer written.
    OLD_VALUE = "phrase"  # the words of a forgotten fact
    OLD_REDACTED = "redacted"  # the id of a ticket that has the next kind
    OLD_WORD = "word"  # a ticket's id, and a word that is blank there
    OLD_KEY_WORD = "key word"  # a fact's key, and one word of its value


# Tombstones that are yet to be hashed: each name, with its cut-off.
Cutoffs: TypeAlias = dict[tuple[str, ...], datetime]


def just_after(*moments: datetime) -> datetime:
    """Returns the earliest cut-off that covers all these moments."""
    return max(moments) + timedelta(microseconds=1)


def promised_name(promise: Promise) -> tuple[str, ...]:
    """Names a promise by where it was made, since a model words it differently each time."""
    return Gone.PROMISED, promise.ticket_id or "", promise.message_id or "", str(promise.due)


def passage_names(ticket_id: str, message: Message, passage: str) -> list[tuple[str, ...]]:
    """Names a passage of a message. There are no names if the message does not have it."""
    wanted, said = words(passage), words(message.text)
    if not wanted or f" {' '.join(wanted)} " not in f" {' '.join(said)} ":
        return []
    return run_names((Gone.PASSAGE, ticket_id, message.id), wanted)


def run_names(place: tuple[str, ...], wanted: Sequence[str]) -> list[tuple[str, ...]]:
    """Names a run of words in a place.

    A hash cannot be searched for, so the first name says that the place has such a run, and
    others say how many words to try at a time.
    """
    names = [place]
    for part in batches(wanted, _LONGEST_PASSAGE):
        names += [(*place, f"{len(part)} words"), (*place, *part)]
    return names


def mention_name(name: str) -> tuple[str, ...]:
    return Gone.MENTION, *words(name)


def any_spelling(customer_id: str) -> str:
    """Stands for every spelling of an erased customer's id. No real id has a line break."""
    return f"{folded(customer_id)}\n"


def digest(salt: str, customer_id: str, *name: str) -> str:
    text = json.dumps([customer_id, *name]).encode()
    return hashlib.blake2b(text, key=salt.encode(), digest_size=16).hexdigest()


@dataclass(frozen=True, slots=True, repr=False)  # so that no error shows the salts
class Tombstones:
    """One customer's tombstones. A store has several salts once a restore has merged ledgers."""

    salts: Sequence[str]
    customer_id: str
    cutoffs: Mapping[str, datetime]  # by digest
    joined_ids: Sequence[str] = ()  # what was erased under these must not come back here

    @classmethod
    async def load(
        cls, connection: AsyncConnection, salts: Sequence[str], customer_id: str
    ) -> Self:
        joined = list(await connection.scalars(_JOINED_IDS, {"customer": customer_id}))
        ids = (customer_id, any_spelling(customer_id), *joined)
        ours = [digest(salt, id) for salt in salts for id in ids]
        rows = await connection.execute(_CUTOFFS, {"keys": ours})
        return cls(salts, customer_id, {row.digest: row.cutoff for row in rows}, joined)

    def own(self) -> Self:
        """Without those of joined customers, which say nothing of what was stored here before."""
        return replace(self, joined_ids=())

    def __len__(self) -> int:
        return len(self.cutoffs)

    def covers(self, *name: str, at: datetime) -> bool:
        """Whether a record with this name and date has been erased."""
        if not self.cutoffs:
            return False
        others = [any_spelling(self.customer_id)] if name == (Gone.CUSTOMER,) else self.joined_ids
        ids = (self.customer_id, *others)
        found = (self.cutoffs.get(digest(salt, id, *name)) for salt in self.salts for id in ids)
        return any(cutoff and at < cutoff for cutoff in found)

    def covers_within(self, ticket_id: str | None, at: datetime) -> bool:
        """Whether the customer, or this ticket, was erased after `at`."""
        return self.covers(Gone.CUSTOMER, at=at) or (
            ticket_id is not None and self.covers(Gone.TICKET, ticket_id, at=at)
        )

    def covers_ticket(self, ticket: Ticket) -> bool:
        at = ticket.created_at
        return self.covers_within(ticket.id, at) or self._covers_person(ticket.author, at)

    def covers_claim(self, claim: Claim) -> bool:
        at = claim.stated_at
        return (
            self.covers_within(claim.ticket_id, at)
            or self.covers(Gone.CLAIM, claim.id, at=at)
            or self.covers(Gone.STATEMENT, *claim.statement, at=at)
            or self.covers(Gone.MESSAGE, claim.ticket_id or "", claim.message_id or "", at=at)
            or self._covers_person(claim.speaker, at)
        )

    def refuses_claim(self, claim: Claim) -> bool:
        """Whether a claim that is not stored must stay out. A forgotten fact ends its key."""
        at, said = claim.stated_at, keywords(claim.value)
        is_old_part = all(self.covers(Gone.OLD_KEY_WORD, claim.key, each, at=at) for each in said)
        return (
            self.covers_claim(claim)
            or bool(said and is_old_part)
            or self.covers(Gone.FACT_KEY, claim.key, at=at)
            or self.without_facts(claim.value, at) != claim.value
        )

    def covers_promise(self, promise: Promise) -> bool:
        at, ticket_id, text = promise.made_at, promise.ticket_id or "", promise.text
        return (
            self.covers_within(promise.ticket_id, at)
            or self.covers(Gone.PROMISE, promise.id, at=at)
            or self.covers(Gone.MESSAGE, ticket_id, promise.message_id or "", at=at)
            or self._covers_person(promise.owner, at)
            or self._without_runs(text, (Gone.OLD_VALUE,), _VALUE_LENGTHS, at) != text
            or self._without_old_words(ticket_id, text, at) != text
        )

    def refuses_promise(self, promise: Promise) -> bool:
        """Whether a promise that is not stored must stay out, however a model has worded it."""
        is_reworded = self.covers(*promised_name(promise), at=promise.made_at)
        return is_reworded or self.covers_promise(promise)

    def without_erased(self, ticket_id: str, message_id: str, text: str, at: datetime) -> str:
        """A message's text, or words that come from it, with all that was erased left blank."""
        if not self.cutoffs:
            return text
        text = self._without_old_words(ticket_id, text, at)
        text = self._without_mentions(text, at) if "@" in text else text
        text = self.without_secrets(ticket_id, text, at)
        return self._without_named((Gone.PASSAGE, ticket_id, message_id), text, at, BLANK)

    def without_secrets(self, ticket_id: str, text: str, at: datetime) -> str:
        """Any text of a ticket, with the secrets masked that a summary has named."""
        return self._without_named((Gone.SECRET, ticket_id), text, at, MASK)

    def without_facts(self, text: str, at: datetime) -> str:
        """What a model has made of an older thread, without the values forgotten since."""
        for kind in (Gone.VALUE, Gone.OLD_VALUE):
            text = self._without_runs(text, (kind,), _VALUE_LENGTHS, at)
        return text

    def heading_of(self, ticket: Ticket) -> tuple[str, str | None]:
        """The ticket's subject and resolution, without anything that was erased."""
        blanked = partial(self.without_erased, ticket.id, "", at=ticket.created_at)
        return blanked(ticket.subject), ticket.resolution and blanked(ticket.resolution)

    def what_remains(self, ticket_id: str, message: Message) -> Message | None:
        """Returns the message without its erased words, or None if all of it was erased."""
        if (
            self.covers_within(ticket_id, message.at)
            or self.covers(Gone.MESSAGE, ticket_id, message.id, at=message.at)
            or self._covers_person(message.author, message.at)
        ):
            return None
        if self.covers(Gone.TEXT, ticket_id, message.id, at=message.at):
            return replace(message, text=BLANK, sources=())
        text = self.without_erased(ticket_id, message.id, message.text, message.at)
        return message if text == message.text else replace(message, text=text)

    def _without_named(self, place: tuple[str, ...], text: str, at: datetime, mark: str) -> str:
        """Replaces the runs of words that `run_names` has named in this place."""
        if not self.covers(*place, at=at):
            return text
        possible = range(_LONGEST_PASSAGE, 0, -1)
        lengths = [each for each in possible if self.covers(*place, f"{each} words", at=at)]
        return self._without_runs(text, place, lengths, at, mark)

    def _without_runs(
        self,
        text: str,
        name: tuple[str, ...],
        lengths: Sequence[int],
        at: datetime,
        mark: str = BLANK,
    ) -> str:
        """Puts the mark for each run of words that a tombstone names after `name`."""
        for length in lengths if self else ():
            parts = (self._marked(part, name, length, at, mark) for part in text.split(mark))
            text = mark.join(parts)
        return text

    def _without_old_words(self, ticket_id: str, text: str, at: datetime) -> str:
        if not self.covers(Gone.OLD_REDACTED, ticket_id, at=at):
            return text
        return self._without_runs(text, (Gone.OLD_WORD, ticket_id), [1], at)

    def _marked(
        self, text: str, name: tuple[str, ...], length: int, at: datetime, mark: str
    ) -> str:
        found, said = list(WORD.finditer(text)), words(text)
        end = len(said)
        while end >= length:  # backwards, so that the earlier positions stay true
            if self.covers(*name, *said[end - length : end], at=at):
                text = text[: found[end - length].start()] + mark + text[found[end - 1].end() :]
                end -= length
            else:
                end -= 1
        return text

    def _without_mentions(self, text: str, at: datetime) -> str:
        for sign in reversed(list(_AFTER_AT_SIGN.finditer(text))):
            for word in reversed(list(WORD.finditer(sign[1]))[:_LONGEST_NAME]):
                is_whole = not _HANDLE_GOES_ON.match(sign[1], word.end())
                if is_whole and self.covers(*mention_name(sign[1][: word.end()]), at=at):
                    text = text[: sign.end()] + BLANK + text[sign.end() + word.end() :]
                    break
        return text

    def _covers_person(self, person: str | None, at: datetime) -> bool:
        return bool(person and self.covers(Gone.PERSON, person.casefold(), at=at))
