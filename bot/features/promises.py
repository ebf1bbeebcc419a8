"""Open promises, as staff see them: listed, and recalled to their owners when due."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from sqlalchemy import ColumnElement, exists

from bot.conversation import hooks
from bot.conversation.service_levels import ServiceLevels
from bot.jobs.job import Routine
from bot.jobs.queue import Lease
from bot.runtime import feature
from bot.runtime.cards import Card, Cards
from bot.runtime.customers import CustomerLookup
from bot.runtime.listings import HomePlace, Listing
from bot.runtime.requests import Caller
from bot.slack.blocks import Content, actions, bullets, button, context, excerpt, mention, section
from bot.slack.ids import is_user_id
from bot.slack.markup import link
from bot.slack.people import People, Person
from bot.store.markers import first_time
from bot.store.tables import threads
from memory import (
    InvalidInputError,
    MemoryManager,
    NotFoundError,
    Promise,
)
from memory.sql import promises as promise_rows
from memory.text import counted, day

CARD = "promise"  # its subject is a promise's id, and its detail holds those of any others
MOST_PROMISES = 20
MOST_ON_A_CARD = 15
MOST_OVERDUE = timedelta(days=5)  # it must stay below the store's `REMEMBERED_FOR`
LEAST_AGE = timedelta(hours=2)  # so that "I'll do it today" brings no reminder at once


class RemindOfPromises(Routine):
    kind = "RemindOfPromises"
    every = timedelta(seconds=30)


@dataclass(frozen=True, slots=True)
class Promises:
    memory: MemoryManager
    cards: Cards
    people: People
    lookup: CustomerLookup
    levels: ServiceLevels

    @hooks.still_owed
    async def has_open_promise(self) -> ColumnElement[bool]:
        is_open = promise_rows.c.ours & promise_rows.c.done_at.is_(None)
        return exists().where(promise_rows.c.ticket_key == threads.c.ticket_key, is_open)

    @feature.job(RemindOfPromises)
    async def remind(self, job: RemindOfPromises, lease: Lease) -> None:
        """Each owner gets one card for the promises that fall due, when their own day begins."""
        now = self.memory.clock()
        tomorrow = now.date() + timedelta(days=1)  # it has begun in Sydney
        by_owner: defaultdict[str | None, list[Promise]] = defaultdict(list)
        for promise in await self.memory.promises.list(
            ours=True, due_by=tomorrow, since=now.date() - MOST_OVERDUE, private=True
        ):
            if now - promise.made_at >= LEAST_AGE:
                by_owner[_owner(promise)].append(promise)
        for owner, promises in by_owner.items():
            today = await self._working_day(owner, now)
            if due := [each.id for each in promises if today and each.due and each.due <= today]:
                async with lease.holding() as conn:
                    if new := [id for id in due if await first_time(conn, f"promise:{id}", now)]:
                        await self.cards.add(
                            conn, Card(CARD, new[0], None, " ".join(new[1:]), owner)
                        )

    async def _working_day(self, owner: str | None, now: datetime) -> date | None:
        """The date where whoever is responsible is at work, or None while nobody is."""
        zones = await self.people.zones_of_responsible(owner)
        at_work = (
            zone or self.levels.timezone for zone in zones if self.levels.is_daytime(now, zone)
        )
        return max((now.astimezone(zone).date() for zone in at_work), default=None)

    @feature.card(CARD)
    async def reminder(self, card: Card) -> Content | None:
        ids = {card.subject, *card.detail.split()}
        due = [each for each in await self.memory.promises.list(private=True) if each.id in ids]
        if not due:
            with suppress(NotFoundError):
                await self.memory.promises.get(card.subject, private=True)
                return Content.of("A promise was due, and it is done.") if card.places else None
            return None
        call = map(mention, await self.people.responsible(_owner(due[0])))
        lead = "A promise is due." if len(due) == 1 else f"{len(due)} promises are due."
        content = Content.of(" ".join([*call, lead])) + Content.join(
            map(self._row, due[:MOST_ON_A_CARD])
        )
        if len(due) > MOST_ON_A_CARD:
            content += [context("The rest appear here as these are done.")]
        return content.showing(*ids)

    @feature.command(
        "memory promises",
        "`{memory} promises [customer]` lists what is promised; `promises done <id>` closes one.",
        staff=True,
        bare=True,
    )
    async def show(self, caller: Caller, text: str) -> None:
        verb, _, promise_id = text.partition(" ")
        if verb.lower() == "done":
            await self.done(caller, promise_id.strip("` "))
            return
        named, _ = await self.lookup.split_name(caller, text)
        if text and not named:
            raise NotFoundError("I know no such customer. Give a customer, or `done` and an id.")
        today = self.memory.clock().date()
        promises = [
            each
            for each in await self.memory.promises.list(private=True)
            if named in (None, each.customer)
        ]
        # Nearest to today first, since an import brings promises that are years overdue.
        promises.sort(key=lambda each: abs((each.due or each.made_at.date()) - today))
        listing = Content.of(
            f"Open promises: {len(promises)}" if promises else "No promise is open."
        )
        listing += Content.join(map(self._row, promises[:MOST_PROMISES]))
        if (rest := len(promises) - MOST_PROMISES) > 0:
            listing += [context(f"…and {rest} more. Name a customer to see theirs.")]
        await caller.tell(listing + _offer_to_close(len(await self.memory.promises.old_imported())))

    @feature.button("keep_promise", staff=True)
    async def done(self, caller: Caller, promise_id: str) -> None:
        promise = await self.memory.promises.done(promise_id, private=True)
        await caller.tell(Content.of(f"Done: {excerpt(promise.text, 500)}").showing(promise.id))

    @hooks.home_parts
    async def on_home(self, person: Person, place: HomePlace) -> list[Listing | Content]:
        old = {each.id for each in await self.memory.promises.old_imported()}
        promises = [
            e for e in await self.memory.promises.list(ours=True, private=True) if e.id not in old
        ]
        promises.sort(key=lambda each: each.owner != person.id)
        listing = Listing("promises", "Promises due", promises, self._row, preview_length=5)
        return [listing, _offer_to_close(len(old))]

    @feature.button("review_old_promises", staff=True)
    async def review_old(self, caller: Caller, _: str) -> None:
        old = await self.memory.promises.old_imported()
        lines = [
            f"*{excerpt(e.customer, 50)}*, {day(e.made_at)}: {excerpt(e.text, 150)}" for e in old
        ]
        close = button(f"Close all {len(old)}", "close_old_promises", str(len(old)), "primary")
        await caller.tell(
            Content("Old promises", [*bullets("Old promises", lines), actions(close)])
        )

    @feature.button("close_old_promises", staff=True)
    async def close_old(self, caller: Caller, count: str) -> None:
        if len(old := await self.memory.promises.old_imported()) != int(count):
            raise InvalidInputError(
                "That list has changed, so nothing was closed. Review it again."
            )
        await self.memory.promises.close(old)
        await caller.tell(f"Closed {counted(len(old), 'promise')}.", replace=True)

    def _row(self, promise: Promise) -> Content:
        today = self.memory.clock().date()
        details = [f"*{excerpt(promise.customer, 100)}*", _due(promise.due, today)]
        if not promise.ours:
            details.append("the customer's")
        if owner := promise.owner:
            details.append(mention(owner) if is_user_id(owner) else excerpt(owner, 100))
        details.append(link(promise.url, promise.id))
        text = f"{excerpt(promise.text, 500)}\n{' · '.join(details)}"
        row = section(text, button("Done", "keep_promise", promise.id))
        return Content("", [row]).showing(promise.id)


def _owner(promise: Promise) -> str | None:
    """An imported promise's owner is a name, whom Slack cannot reach."""
    return promise.owner if promise.owner and is_user_id(promise.owner) else None


def _offer_to_close(count: int) -> Content:
    text = f"From imported history, and long past their date: {counted(count, 'promise')}."
    return Content(
        "", [section(text, button("Review", "review_old_promises", "-"))] if count else []
    )


def _due(due: date | None, today: date) -> str:
    if due is None:
        return "no date"
    return f"*overdue since {due}*" if due < today else f"due {due}"
