"""A customer's account fields, from a table or a helpdesk, as facts that staff have stated."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from bot.text.characters import keyword
from memory import STAFF_VIEW, Audience, Circle, CustomerMemory, Fact, MemoryManager, Role, Stored
from memory.text import mask

_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass(slots=True)
class AccountFields:
    memory: MemoryManager
    source: str  # which is the facts' speaker
    is_helpdesk: bool = False  # so nobody has just chosen these values, and staff's own word stands
    public: bool | None = None
    since: datetime | None = None
    counts: Counter[Stored] = field(default_factory=Counter)

    async def store(self, customer_id: str, fields: Mapping[str, str]) -> list[str]:
        """Returns the keys that were left out because they were forgotten here.

        An empty value ends what this source said before. If any value is refused, none is stored.
        """
        customer = self.memory.for_customer(customer_id, STAFF_VIEW)
        history = await customer.facts.history()
        values = {keyword(name): " ".join(mask(value).split()) for name, value in fields.items()}
        known = {key: [fact for fact in history if fact.key == key] for key in values}
        new = {k: v for k, v in values.items() if v and not self._is_stated(v, known[k])}
        verdicts = await customer.forecast([self._as_old(k, v, known[k]) for k, v in new.items()])
        forgotten = [k for k, each in zip(new, verdicts, strict=True) if each is Stored.ERASED]
        for key, value in values.items():
            if not value:
                await self._end(customer, known[key])
            elif key not in forgotten:
                is_news = key in new and await self._state(customer, key, value, known[key])
                self.counts[Stored.IMPORTED if is_news else Stored.UNCHANGED] += 1
        return forgotten

    def _is_stated(self, value: str, known: Sequence[Fact]) -> bool:
        stated = _by_staff(known)
        if self.is_helpdesk:  # what staff have corrected here is not said again
            last = max((n for n, f in enumerate(stated) if f.speaker == self.source), default=0)
            if any(fact.value == value and fact.valid_to for fact in stated[last:-1]):
                return True
        current = (fact for fact in stated if not fact.valid_to)
        return any(fact.value == value and fact.staff_only != self.public for fact in current)

    def _as_old(self, key: str, value: str, known: Sequence[Fact]) -> dict[str, object]:
        """The fact, dated when this source last spoke of it, so any erasure since covers it."""
        said = (f.confirmed_at or f.valid_from for f in known if f.speaker == self.source)
        return {"type": "fact", "key": key, "value": value, "since": max(said, default=_LONG_AGO)}

    async def _state(
        self, customer: CustomerMemory, key: str, value: str, known: Sequence[Fact]
    ) -> bool:
        """Returns whether that was news."""
        public = self.public
        if public is None and not _by_staff(known) and value not in (fact.value for fact in known):
            public = False  # that a ticket has mentioned the key does not share our value for it
        stated = await customer.facts.state(
            key, value, public=public, since=self.since, speaker=self.source
        )
        return stated.fact not in known

    async def _end(self, customer: CustomerMemory, known: Sequence[Fact]) -> None:
        for fact in known:
            if fact.speaker == self.source and not fact.valid_to:
                audience = Audience(Circle.STAFF) if fact.staff_only else Audience()
                await customer.facts.remember(
                    fact.key, fact.value, speaker=self.source, audience=audience, ended=True
                )


def _by_staff(known: Sequence[Fact]) -> list[Fact]:
    return [fact for fact in known if fact.role is Role.AGENT and not fact.source_message]
