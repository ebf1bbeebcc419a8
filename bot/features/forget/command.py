"""`/forget <id, words, me or all>`: a preview first, then the erasure and its receipt."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.conversation.erasure import erase
from bot.features.forget.namesakes import FINAL, NAMESAKES, erase_button, find_namesakes
from bot.jobs.queue import Queue
from bot.runtime import feature
from bot.runtime.cards import Card, Cards
from bot.runtime.customers import KEPT_BY_ACCOUNTS, CustomerLookup, Subject, Target, search_words
from bot.runtime.requests import Caller, NotAllowedError
from bot.runtime.staff import Notify
from bot.slack.blocks import Content, actions, button, excerpt, mention, section
from bot.slack.markup import escape
from bot.slack.memory_views import for_customers, item_line
from memory import InvalidInputError, Item, MemoryManager, NotFoundError

MOST_PREVIEWED = 5
_NAMESAKES_STAY = (
    "Not erased yet: imported tickets have an author with a name like yours. I cannot tell whether "
    "that is you, so I have asked support staff. You get another receipt if they erase them."
)


@dataclass(frozen=True, slots=True)
class ForgetCommand:
    lookup: CustomerLookup
    memory: MemoryManager
    queue: Queue
    cards: Cards

    @feature.command("forget", "`{forget} <id, words, me or all>` erases it, after a preview.")
    async def run(self, caller: Caller, text: str) -> None:
        if not text:
            raise InvalidInputError("Say what to forget: an id, some words, `me` or `all`.")
        subject, words = await self.lookup.subject_in(caller, text)
        customer, name = subject.customer, excerpt(subject.customer.name, 100)
        if words.lower() == "me" and not customer.is_person:
            target = Target(customer_key=customer.key, person=caller.person.id)
            await caller.tell(_everything(f"everything you have said for *{name}*", target))
        elif words.lower() in ("all", "everything", "me"):
            await self._preview_all(caller, subject)
        elif not words:
            raise InvalidInputError(
                "Say what to forget after the name: an id, some words or `all`."
            )
        else:
            _require_items(subject)
            words = search_words(words)
            items = await subject.memory.find(words, MOST_PREVIEWED + 1)
            found = await _choices(subject, items[:MOST_PREVIEWED])
            if len(values := await subject.memory.facts.values(words)) > 1:
                every = f"*Every value* of {excerpt(words, 100)}\n{excerpt('; '.join(values), 500)}"
                found.insert(0, (every, Target(customer_key=customer.key, fact_key=words)))
            if not found:
                raise NotFoundError("Nothing that I remember matches that.")
            await caller.tell(_items(found, more=len(items) > MOST_PREVIEWED))

    @feature.button("forget")
    async def preview(self, caller: Caller, value: str) -> None:
        """The Forget button on a recalled item."""
        target = Target.model_validate_json(value)
        subject = await self.lookup.subject_by_key(caller, target.customer_key)
        _require_items(subject)
        if not (items := await subject.memory.describe([target.item or ""])):
            raise NotFoundError("That has already been erased.")
        await caller.tell(_items(await _choices(subject, items), more=False), replace=True)

    @feature.button("erase")
    async def confirm(self, caller: Caller, value: str) -> None:
        target = Target.model_validate_json(value)
        subject = await self.lookup.subject_by_key(caller, target.customer_key)
        is_own_part = target.person == caller.person.id
        if target.item or target.fact_key:
            _require_items(subject)
        elif not (subject.access.may_erase_all or is_own_part):
            raise NotAllowedError("Only support staff can erase an account.")
        namesakes = is_own_part and await find_namesakes(
            self.memory, subject.customer.key, caller.person
        )
        try:
            lines = await self._erase(caller, subject, target)
        except NotFoundError:
            if not namesakes:
                raise
            lines = ["Nothing that you wrote in Slack is held."]
        if namesakes:
            lines.insert(0, _NAMESAKES_STAY)
        text = "\n".join(map(escape, lines))
        # An ephemeral message vanishes on reload, so it is never the only receipt.
        async with caller.lease.finishing() as conn:
            for user in filter(None, dict.fromkeys([caller.person.id, target.for_user])):
                await self.queue.put(conn, Notify(text=text, user=user))
            if namesakes:
                await self.cards.add(
                    conn, Card(NAMESAKES, target.customer_key, None, caller.person.id)
                )
        await caller.replace_clicked(f"{text}\n— {mention(caller.person.id)}")

    async def _erase(self, caller: Caller, subject: Subject, target: Target) -> list[str]:
        """Returns the lines of the receipt."""
        receipt = await erase(
            self.memory,
            subject.customer.id,
            item=target.item,
            person=target.person,
            fact_key=target.fact_key,
            requested_by=target.for_user or caller.person.id,
            view=subject.access.view,
            request=caller.click.request,
        )
        is_whole_person = subject.customer.is_person and not (target.item or target.fact_key)
        return [*receipt.lines(), KEPT_BY_ACCOUNTS] if is_whole_person else receipt.lines()

    @feature.button("keep")
    async def keep(self, caller: Caller, value: str) -> None:
        target = Target.model_validate_json(value)
        if target.for_user is None:
            await caller.tell("Nothing was erased.", replace=True)
            return
        caller.require_staff()
        text = "Support staff declined your request to erase the account. Nothing was erased."
        async with caller.lease.finishing() as conn:
            await self.queue.put(conn, Notify(text=text, user=target.for_user))
        await caller.replace_clicked(
            f"{mention(caller.person.id)} declined a request to erase an account."
        )

    async def _preview_all(self, caller: Caller, subject: Subject) -> None:
        key, name = subject.customer.key, excerpt(subject.customer.name, 100)
        if subject.access.may_erase_all:
            note = KEPT_BY_ACCOUNTS if subject.customer.is_person else ""
            await caller.tell(
                _everything(f"the memory of *{name}*", Target(customer_key=key), note)
            )
            return
        target = Target(customer_key=key, for_user=caller.person.id)
        asks = f"{mention(caller.person.id)} asks us to erase everything about *{name}*."
        request = Notify(
            text=f"{asks} {FINAL}",
            buttons=[erase_button(target), button("Decline", "keep", target.value)],
        )
        async with caller.lease.finishing() as conn:
            await self.queue.put(conn, request, customer_key=key)
        await caller.tell(
            "Erasing a whole account takes the support team's approval, so I have asked them. "
            "Nothing is erased yet. You will get a receipt by DM."
        )


def _require_items(subject: Subject) -> None:
    if not subject.access.may_erase_items:
        raise NotAllowedError(
            "Only the customer or support staff can erase an account's memory. "
            "`forget me` erases what you said yourself."
        )


async def _choices(subject: Subject, items: Sequence[Item]) -> list[tuple[str, Target]]:
    """A procedure's fix is also in the tickets that it solved, so those are offered too."""
    keys = {item.key for item in items}
    others = [key for item in items for key in item.tickets if key not in keys]
    holders = await subject.memory.describe(others[:MOST_PREVIEWED])
    if not subject.access.view.is_staff:
        items, holders = for_customers(items), for_customers(holders)
    return [
        *((item_line(item), Target.of(subject.customer, item)) for item in items),
        *(
            (f"{item_line(t)}\nIt holds the same fix.", Target.of(subject.customer, t))
            for t in holders
        ),
    ]


def _items(found: Sequence[tuple[str, Target]], more: bool) -> Content:
    rows = [section(text, erase_button(target)) for text, target in found]
    tail = [section("More match. Use more words, or an id.")] if more else []
    lead = "Erase this, and all that was derived from it?" if len(rows) == 1 else "Erase which?"
    return Content.of(f"{lead} {FINAL}", *rows, *tail)


def _everything(what: str, target: Target, note: str = "") -> Content:
    keep = button("Keep", "keep", target.value)
    return Content.of(f"Erase {what}? {FINAL} {note}".strip(), actions(erase_button(target), keep))
