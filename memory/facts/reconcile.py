"""Derives facts from claims.

A claim keeps what was said, and when. Spans are worked out on reading, from just the
claims that the reader may see. So the order of arrival is irrelevant, a DM never supersedes what a
channel knows, and erasing a claim leaves no trace of it in any other fact.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, time, timedelta

from memory import limits
from memory.errors import InvalidInputError
from memory.records import Role
from memory.records.lessons import OPERATOR, Claim, Fact
from memory.text.masking import BLANK, mask
from memory.text.words import words
from memory.visibility import Circle

_JOINT = re.compile(r"_|(?<=\w\w)-")  # but "e-mail" is one word
# The keys for what an account has bought. A customer may state one, but cannot overrule staff.
# This matches stored keys, which a model is asked to write in English, and never a sentence. The
# policy detector cannot replace it, because it rightly reads "plan: Team" as a customer's fact.
_ACCOUNT_KEY = re.compile(
    r"(?:(?:current|account|subscription|pricing|billing|support|service) )?"
    r"(?:plan|tier|subscription|contract|licen[cs]e|price|pricing|entitlements?|quota)"
    r"(?: (?:name|type|level|tier|plan))?"
)


def normal_key(key: str) -> str:
    return " ".join(_JOINT.sub(" ", key).casefold().split()) if words(key) else ""


def clean_fact(key: str, value: str) -> tuple[str, str]:
    """A fact's key and value as they are stored: within the limits, normalized and masked."""
    limits.check_length(key, limits.FACT_KEY_LENGTH, "A fact's key")
    limits.check_length(value, limits.FACT_VALUE_LENGTH, "A fact's value")
    key, value = normal_key(mask(key)), " ".join(mask(value).split())
    if not key or not value:
        raise InvalidInputError("A fact needs a key and a value, such as 'database' and 'MySQL 8'.")
    # A password looks like any other word until it is read beside its key.
    label = f"{key.replace(' ', '_')}="
    together = mask(label + value)
    return key, together.removeprefix(label) if together.startswith(label) else value


def reconcile(claims: Iterable[Claim]) -> list[Fact]:
    """Every fact, past and present, by key and then by date."""
    by_key: defaultdict[str, list[Claim]] = defaultdict(list)
    for claim in claims:
        by_key[claim.key].append(claim)
    spans = (fact for key in sorted(by_key) for fact in _spans(by_key[key]))
    # A forgotten value is blank. It still ends the value before it, and is no fact itself.
    return [fact for fact in spans if fact.value != BLANK]


def true_at(facts: Iterable[Fact], moment: datetime) -> list[Fact]:
    return [f for f in facts if f.valid_from <= moment and (not f.valid_to or moment < f.valid_to)]


def present(oldest_first: Sequence[Claim], now: datetime) -> datetime:
    """The moment at which facts are current. It allows for a speaker's clock that runs ahead."""
    return max(now, oldest_first[-1].stated_at) if oldest_first else now


def current_facts(oldest_first: Sequence[Claim], now: datetime) -> list[Fact]:
    return true_at(reconcile(oldest_first), present(oldest_first, now))


def _order(claim: Claim) -> tuple[object, ...]:
    by_staff = claim.role is Role.AGENT
    said = (claim.stated_at, claim.message_id or "")
    return claim.since, by_staff, said, not claim.ended, claim.value, claim.id


class _StaffClaims:
    """What staff have said about one key, indexed so that each check against it is quick."""

    def __init__(self, claims: Sequence[Claim]) -> None:
        staff = [claim for claim in claims if claim.role is Role.AGENT and not claim.ended]
        self._about_us = any(claim.about_us for claim in staff)
        self._first = min((claim.since for claim in staff), default=None)
        self._backdated = [claim for claim in staff if claim.since < claim.stated_at]
        self._by_moment: defaultdict[datetime, list[Claim]] = defaultdict(list)
        for claim in staff:
            if claim.since == claim.stated_at:
                self._by_moment[claim.since].append(claim)

    def must_confirm(self, claim: Claim) -> bool:
        """Whether this is a customer's word on something that only staff can settle."""
        on_record = self._first and self._first <= claim.since and _ACCOUNT_KEY.fullmatch(claim.key)
        return claim.role is not Role.AGENT and bool(claim.about_us or self._about_us or on_record)

    def overrule(self, claim: Claim) -> bool:
        """Whether staff said otherwise about the same month, or in answer to this claim.

        What they say about an earlier time is history, and leaves a later claim standing.
        """
        if claim.role is Role.AGENT:
            return False
        covering = [
            each
            for each in (*self._backdated, *self._by_moment[claim.since])
            if each.since <= claim.since <= each.stated_at
            and (_same_month(each, claim) or (each.ticket_id and each.ticket_id == claim.ticket_id))
        ]
        agreed = any(each.statement == claim.statement for each in covering)
        return not agreed and any(each.replaces for each in covering)


def _spans(claims: Sequence[Claim]) -> list[Fact]:
    """The facts that the claims about one key add up to."""
    staff = _StaffClaims(claims)
    facts: list[Fact] = []
    standing: dict[int, Claim] = {}  # the latest claim behind each open span, by its place
    for claim in sorted((_dated_within_month(each, claims) for each in claims), key=_order):
        fact = _fact(claim, staff.must_confirm(claim))
        if staff.overrule(claim):
            facts.append(replace(fact, valid_to=claim.since))
            continue
        has_span = False
        for place, other in list(standing.items()):
            known, is_same = facts[place], other.statement == claim.statement
            if is_same and not claim.ended and (fact.is_claim or not known.is_claim):
                has_span, standing[place] = True, claim
                facts[place] = replace(
                    known,
                    confirmed_at=max(claim.stated_at, known.confirmed_at or claim.stated_at),
                    is_constraint=known.is_constraint or claim.is_constraint,
                    staff_only=known.staff_only and fact.staff_only,
                )
            elif _ends(claim, fact, other, known):
                has_span |= is_same and claim.ended
                facts[place] = replace(known, valid_to=claim.since)
                del standing[place]
        if claim.ended and not has_span:  # listed as past, so that it can be found and erased
            facts.append(replace(fact, valid_to=claim.since))
        elif not has_span:
            standing[len(facts)] = claim
            facts.append(fact)
    for place, claim in standing.items():
        facts[place] = replace(facts[place], valid_to=claim.lapsed_at)
    return facts


def _dated_within_month(claim: Claim, claims: Sequence[Claim]) -> Claim:
    """Dates a claim that names only a month after the other values that we heard that month."""
    names_a_month = claim.since.day == 1 and claim.since.time() == time()
    if claim.role is Role.AGENT or not (names_a_month and claim.replaces):
        return claim
    heard = [
        each.since + timedelta(microseconds=1)
        for each in claims
        if claim.since < each.since <= each.stated_at < claim.stated_at
        and _same_month(each, claim)
        and each.statement != claim.statement
    ]
    return replace(claim, since=max(heard, default=claim.since))


def _same_month(first: Claim, second: Claim) -> bool:
    return (first.since.year, first.since.month) == (second.since.year, second.since.month)


def _ends(claim: Claim, fact: Fact, other: Claim, other_fact: Fact) -> bool:
    if claim.ended:
        ending, held = set(words(claim.value)), set(words(other.value))
        may_end = claim.role is Role.AGENT or fact.is_claim == other_fact.is_claim
        return may_end and (ending <= held or held <= ending)
    if fact.is_claim != other_fact.is_claim:
        # A customer's claim about us replaces no fact. Only a statement by staff replaces it.
        settles = claim.replaces or claim.statement == other.statement
        return claim.role is Role.AGENT and settles
    said_together = claim.message_id is not None and (
        (claim.ticket_id, claim.message_id, claim.since)
        == (other.ticket_id, other.message_id, other.since)
    )
    return claim.replaces and not said_together


def _fact(claim: Claim, is_claim: bool) -> Fact:
    return Fact(
        id=claim.id,
        key=claim.key,
        value=claim.value,
        valid_from=claim.since,
        valid_to=None,
        speaker=claim.speaker,
        role=claim.role,
        source=claim.ticket_id or OPERATOR,
        source_message=claim.message_id,
        is_claim=is_claim,
        url=claim.url,
        confirmed_at=claim.stated_at,
        is_constraint=claim.is_constraint,
        staff_only=claim.audience.circle is Circle.STAFF,
    )
