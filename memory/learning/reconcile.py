"""Derives facts from claims.

A claim is stored as it was made and never changed. Spans are worked out on reading, from just the
claims that the reader may see. So the order of arrival is irrelevant, a DM never supersedes what a
channel knows, and erasing a claim leaves no trace of it in any other fact.
"""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from memory.audience import Audience
from memory.records import Fact, Role
from memory.wording import words

OPERATOR = "operator"


def _new_id() -> str:
    return f"F-{secrets.token_hex(6)}"


@dataclass(frozen=True, slots=True)
class Claim:
    key: str
    value: str
    since: datetime  # when it became true
    stated_at: datetime
    speaker: str
    role: Role
    audience: Audience = field(default_factory=Audience)
    ticket_id: str | None = None
    message_id: str | None = None
    replaces: bool = True  # otherwise it stands beside the key's other values
    about_us: bool = False  # about our policy or prices, which only staff can settle
    from_summary: bool = False
    id: str = field(default_factory=_new_id)
    url: str | None = None

    @property
    def statement(self) -> tuple[str, str]:
        return self.key, " ".join(self.value.casefold().split()).rstrip(".")

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal when the same thing arrives twice."""
        if self.ticket_id:
            return self.statement, self.ticket_id, self.message_id, self.since
        return self.statement, self.audience, self.speaker, self.since, self.stated_at


def normal_key(key: str) -> str:
    return " ".join(key.replace("_", " ").casefold().split()) if words(key) else ""


def reconcile(claims: Iterable[Claim]) -> list[Fact]:
    """Every fact, past and present, by key and then by date."""
    by_key: defaultdict[str, list[Claim]] = defaultdict(list)
    for claim in claims:
        by_key[claim.key].append(claim)
    return [fact for key in sorted(by_key) for fact in _spans(sorted(by_key[key], key=_order))]


def true_at(facts: Iterable[Fact], moment: datetime) -> list[Fact]:
    return [f for f in facts if f.valid_from <= moment and (not f.valid_to or moment < f.valid_to)]


def _order(claim: Claim) -> tuple[object, ...]:
    by_staff = claim.role is Role.AGENT
    return claim.since, by_staff, claim.stated_at, claim.message_id or "", claim.value, claim.id


def _spans(claims: Sequence[Claim]) -> list[Fact]:
    staff = [claim for claim in claims if claim.role is Role.AGENT]
    is_policy = any(claim.about_us for claim in staff)
    facts: list[Fact] = []
    standing: dict[int, Claim] = {}  # the latest claim behind each open span, by its place
    for claim in claims:
        fact = _fact(claim, is_policy)
        if _overruled(claim, staff):
            facts.append(replace(fact, valid_to=claim.since))
            continue
        confirmed = False
        for place, other in list(standing.items()):
            if other.statement == claim.statement and (fact.is_claim or not facts[place].is_claim):
                confirmed, standing[place] = True, claim
            elif _ends(claim, fact, other, facts[place]):
                facts[place] = replace(facts[place], valid_to=claim.since)
                del standing[place]
        if not confirmed:
            standing[len(facts)] = claim
            facts.append(fact)
    return facts


def _overruled(claim: Claim, staff: Sequence[Claim]) -> bool:
    """Staff spoke later about a period that includes this claim's start, and said otherwise."""
    if claim.role is Role.AGENT:
        return False
    covering = [each for each in staff if each.since <= claim.since <= each.stated_at]
    agreed = any(each.statement == claim.statement for each in covering)
    return not agreed and any(each.replaces for each in covering)


def _ends(claim: Claim, fact: Fact, other: Claim, other_fact: Fact) -> bool:
    if fact.is_claim != other_fact.is_claim:
        # A customer's word about us ends nothing, and ends when staff speak.
        settles = claim.replaces or claim.statement == other.statement
        return claim.role is Role.AGENT and settles
    same_breath = claim.message_id is not None and (
        (claim.ticket_id, claim.message_id, claim.since)
        == (other.ticket_id, other.message_id, other.since)
    )
    return claim.replaces and not same_breath


def _fact(claim: Claim, is_policy: bool) -> Fact:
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
        is_claim=claim.role is not Role.AGENT and (claim.about_us or is_policy),
        url=claim.url,
    )
