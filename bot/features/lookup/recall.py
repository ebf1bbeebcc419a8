"""`/recall`, `/memory search`, `/memory remember` and Why?. Only the caller sees a reply."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from pydantic import BaseModel

from bot.conversation import hooks, threads
from bot.conversation.cases import Cases
from bot.conversation.proofs import proof_blocks
from bot.runtime import feature
from bot.runtime.customers import CustomerLookup, Subject, Target, access_of, search_words
from bot.runtime.feature import Registry
from bot.runtime.listings import HomePlace, Listing
from bot.runtime.requests import Caller, NotAllowedError
from bot.runtime.staff import Staff
from bot.slack.blocks import Block, Content, actions, button, context, excerpt, search_box, section
from bot.slack.memory_views import brief, cited, for_customers, hit_line, item_line
from bot.slack.message_text import plain
from bot.slack.people import People, Person
from memory import (
    Customer,
    CustomerHit,
    Fact,
    InvalidInputError,
    Item,
    ItemKind,
    MemoryManager,
    NotFoundError,
    Role,
)

MOST_HITS = 8
PAGE_LENGTH = 8
_NOTHING_CITED = context("Nothing was cited.")


class RecallPage(BaseModel):
    """What the More button carries."""

    customer_key: str
    words: str
    start: int = 0


@dataclass(frozen=True, slots=True)
class RecallCommands:
    memory: MemoryManager
    cases: Cases
    lookup: CustomerLookup
    people: People
    staff: Staff
    registry: Registry

    @feature.command("recall", "`{recall} [customer] [words]` shows what I remember.")
    async def recall(self, caller: Caller, text: str) -> None:
        """In the staff channel, words alone search every customer."""
        if text and caller.person.staff and caller.channel.slack_id == self.staff.channel_id:
            named, _ = await self.lookup.split_name(caller, text)
            if named is None:
                await self.search(caller, text)
                return
        subject, words = await self.lookup.subject_in(caller, text)
        search = RecallPage(customer_key=subject.customer.key, words=search_words(words))
        await _show(caller, subject, search)
        if caller.person.staff and not words:
            for content in chain(*await self.registry.ask(hooks.after_recall, subject)):
                await caller.tell(content)

    @feature.button("more")
    async def more(self, caller: Caller, value: str) -> None:
        search = RecallPage.model_validate_json(value)
        await _show(caller, await self.lookup.subject_by_key(caller, search.customer_key), search)

    @feature.command(
        "memory search",
        "`{memory} search <words>` looks through every customer's tickets.",
        staff=True,
    )
    async def search(self, caller: Caller, text: str) -> None:
        await self._search(caller, plain(text, {}))

    @feature.button("search", staff=True)
    async def search_from_home(self, caller: Caller, _: str) -> None:
        await self._search(caller, caller.click.text)

    @hooks.home_parts
    async def on_home(self, person: Person, place: HomePlace) -> list[Listing | Content]:
        return [Content("", [search_box()])]

    @feature.button("why")
    async def why(self, caller: Caller, message_key: str) -> None:
        async with self.memory.database.read() as conn:
            answer = await threads.get_answer(conn, message_key)
        if answer is None:
            raise NotFoundError("That answer is no longer in memory.")
        case = await self.cases.for_caller(caller, answer.ticket_key)
        if not caller.person.staff:  # a passage is written for the model, and may be out of date
            sources = cited(for_customers(await case.for_thread.describe(answer.shown)))
            await caller.tell(Content("Sources", sources or [_NOTHING_CITED]))
            return
        message = await case.unfiltered_memory.tickets.message(message_key)
        memory = case.for_thread if caller.channel.key == case.channel.key else case.for_staff
        if message and (proof := await proof_blocks(case, message, memory)).blocks:
            await caller.tell(Content.of("What that answer cites:") + proof)
        if not (items := await memory.describe(message.sources if message else ())):
            await caller.tell("That answer used no memories or tools that I can show you.")
        for some in (items[start : start + 20] for start in range(0, len(items), 20)):
            content = Content.of("That answer was given:")
            for item in some:
                content += [context(item_line(item, 220))]
                if item.kind is ItemKind.DOC or item.key in answer.shown:
                    content += [*chain(*await self.registry.ask(hooks.source_corrections, item))]
            await caller.tell(content.showing(*(each.key for each in some)))

    @feature.command(
        "memory remember",
        "`{memory} remember [customer] <key> = <value>` states or corrects a fact.",
    )
    async def remember(self, caller: Caller, text: str) -> None:
        person, channel, memory = caller.person, caller.channel, self.memory
        about, _, value = (part.strip() for part in text.partition("=" if "=" in text else ":"))
        named, key = await self.lookup.split_name(caller, about)
        if not key or not value:
            raise InvalidInputError(
                "Nothing is remembered yet. Write it as `remember plan = Enterprise`. "
                "If you need help instead, ask again without the word remember."
            )
        access = access_of(person, channel, named)
        if not access.may_erase_items:
            raise NotAllowedError(
                "Only the customer or support staff can state a fact for an account."
            )

        is_own = access.customer_id == person.id
        is_person = is_own or about.startswith("<@")
        name = (await self.people.get(access.customer_id)).name if is_person else None
        customer = await memory.add_customer(access.customer_id, name=name, is_person=is_person)
        facts = memory.for_customer(customer, access.view).facts
        key, value = plain(key, {}), plain(value, {})
        if person.staff and not is_own:
            remembered = await facts.state(key, value, speaker=person.id)
        else:
            role = Role.AGENT if person.staff else Role.CUSTOMER
            remembered = await facts.remember(
                key, value, speaker=person.id, role=role, audience=channel.audience
            )
        content = _remembered(customer, remembered.fact)
        if person.staff and is_own:
            content += [context("That is you. To name a customer, start with their exact id.")]
        elif person.staff:
            content += [_who_sees(customer, remembered.fact)]
        old = [each.id for each in remembered.superseded] if person.staff else []
        offers = await self.registry.ask(hooks.corrected, ItemKind.FACT, old, customer)
        await caller.tell(content, *offers)

    @feature.button("share_fact", staff=True)
    async def share(self, caller: Caller, value: str) -> None:
        target = Target.model_validate_json(value)
        subject = await self.lookup.subject_by_key(caller, target.customer_key)
        facts = subject.memory.facts
        if not (found := [each for each in await facts.current() if each.id == target.item]):
            raise NotFoundError("That fact has since been changed or erased, so it was not shared.")
        shared = await facts.state(
            found[0].key, found[0].value, public=True, speaker=caller.person.id
        )
        content = _remembered(subject.customer, shared.fact)
        content += [_who_sees(subject.customer, shared.fact)]
        await caller.tell(content, replace=True)

    async def _search(self, caller: Caller, text: str) -> None:
        if not (words := text.strip("` \n")):
            raise InvalidInputError("Say what to search for, such as an error message.")
        await caller.tell(_results(words, await self.memory.search(words, limit=MOST_HITS)))


async def _show(caller: Caller, subject: Subject, search: RecallPage) -> None:
    items = await subject.memory.find(search.words, search.start + PAGE_LENGTH + 1)
    items = items if caller.person.staff else for_customers(items)
    lead: list[Block] = []
    if not search.words and not search.start:
        lead = brief((await subject.memory.recall()).brief, 1000)
    await caller.tell(_page(subject.customer, search, items, lead), replace=search.start > 0)


def _page(
    customer: Customer, search: RecallPage, items: Sequence[Item], lead: Sequence[Block] = ()
) -> Content:
    """One page of results. `items` holds one more than the page if another follows."""
    name, end = excerpt(customer.name, 100), search.start + PAGE_LENGTH
    about = f" about “{excerpt(search.words, 100)}”" if search.words else ""
    if not items and not lead:
        return Content.of(f"I remember nothing for *{name}*{about}.")
    rows = [
        section(item_line(item), button("Forget", "forget", Target.of(customer, item).value))
        for item in items[search.start : end]
    ]
    if len(items) > end:
        following = search.model_copy(update={"start": end}).model_dump_json()
        rows.append(actions(button("More", "more", following)))
    return Content.of(f"What I remember for *{name}*{about}:", *lead, *rows)


def _results(words: str, hits: Sequence[CustomerHit]) -> Content:
    about = f"“{excerpt(words, 100)}”"
    if not hits:
        return Content.of(f"No customer's ticket matches {about}.")
    content = Content.of(f"Tickets of every customer that match {about}:")
    for hit in hits:
        likely = "\n_Likely the same problem_" if hit.ticket.strong else ""
        content += Content.of(hit_line(hit, "\n") + likely).showing(hit.ticket.key)
    footnote = (
        "Only you see this. A private ticket is searched only once it has been shown to staff."
    )
    content += [context(footnote)]
    return content


def _remembered(customer: Customer, fact: Fact) -> Content:
    how = ", as a claim that staff have not confirmed" if fact.is_claim else ""
    text = excerpt(f"{fact.key}: {fact.value}", 500)
    return Content.of(f"Remembered about *{excerpt(customer.name, 100)}*{how}: {text}")


def _who_sees(customer: Customer, fact: Fact) -> Block:
    if not fact.staff_only:
        return section(f"*They can see this.* To undo it, forget `{fact.id}`.")
    share = button(
        "Use in answers", "share_fact", Target(customer_key=customer.key, item=fact.id).value
    )
    return section("*Only staff can see this*, and no answer uses it.", share)
