"""`/memory rules` and a rule's card. The approved rules go to the answering model."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Row, func, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation import hooks
from bot.features.rules.records import (
    CARD,
    EVIDENCE,
    RuleState,
    checked,
    draft_edits,
    house_rules,
    load_edits,
)
from bot.jobs.queue import Queue
from bot.runtime import feature
from bot.runtime.cards import Card, Cards
from bot.runtime.requests import Caller
from bot.slack.blocks import Block, Content, actions, button, context, excerpt, mention, section
from bot.slack.markup import escape, link
from memory import InvalidInputError, MemoryManager, NotFoundError
from memory.sql import new_key
from memory.text import counted

MOST_RULES = 20
_MOST_WAITING = 4  # in the list; with the approved ones, they fill a message

_RULES = select(house_rules).order_by(house_rules.c.at, house_rules.c.key)
_APPROVED = _RULES.where(house_rules.c.state == RuleState.APPROVED)

Rule = Row[*tuple[Any, ...]]


@dataclass(frozen=True, slots=True)
class HouseRules:
    """Each button's value is the rule's key. A card's detail mentions who last decided."""

    memory: MemoryManager
    queue: Queue
    cards: Cards

    @hooks.house_rules
    async def approved(self) -> list[str]:
        async with self.memory.database.read() as conn:
            return [rule.text for rule in await conn.execute(_APPROVED)]

    @feature.command(
        "memory rules", "`{memory} rules` lists the house rules.", staff=True, bare=True
    )
    async def show(self, caller: Caller, _: str) -> None:
        async with self.memory.database.read() as conn:
            approved = (await conn.execute(_APPROVED)).all()
            waiting = (await conn.execute(_RULES.filter_by(state=RuleState.PROPOSED))).all()
            content = Content.of(
                f"{counted(len(approved), 'house rule')} in use, and {len(waiting)} to review.",
                *(section(escape(rule.text), _retire(rule)) for rule in approved),
            )
            for rule in waiting[:_MOST_WAITING]:
                content += await _review(conn, rule)
        content += [actions(button("Add a rule", "write_rule", "new"))]
        await caller.tell(content)

    @feature.card(CARD)
    async def card(self, card: Card) -> Content | None:
        async with self.memory.database.read() as conn:
            rule = (await conn.execute(_RULES.filter_by(key=card.subject))).first()
            return await _review(conn, rule, card.detail) if rule else None

    @feature.button("write_rule", staff=True)
    async def write(self, caller: Caller, _: str) -> None:
        field = {"What every answer should do, or avoid": ""}
        await caller.open_modal("Add a rule", "Add", "add_rule", "new", field)

    @feature.button("add_rule", staff=True)
    async def add(self, caller: Caller, _: str) -> None:
        key, text = new_key(), await checked(self.memory, caller.click.text)
        row = {"key": key, "text": text, "state": RuleState.APPROVED, "at": self.queue.clock()}
        async with caller.lease.finishing() as conn:
            await conn.execute(insert(house_rules), row)
            await self._check_count(conn)
        await caller.tell(Card(CARD, key, detail=mention(caller.person.id)))

    @feature.button("edit_rule", staff=True)
    async def edit(self, caller: Caller, key: str) -> None:
        field = {"Rule": (await self._get(key)).text}
        await caller.open_modal("Edit the rule", "Save", "save_rule", key, field)

    @feature.button("save_rule", staff=True)
    async def save(self, caller: Caller, key: str) -> None:
        """Saving does not approve."""
        text = await checked(self.memory, caller.click.text)
        await caller.tell(await self._change(caller, key, RuleState.PROPOSED, text=text))

    @feature.button("approve_rule", staff=True)
    async def approve(self, caller: Caller, key: str) -> None:
        text = await checked(self.memory, (await self._get(key)).text)  # customers may be new
        values = {"state": RuleState.APPROVED, "text": text} | dict.fromkeys(EVIDENCE)
        await caller.update_copy(await self._change(caller, key, RuleState.PROPOSED, **values))

    @feature.button("decline_rule", staff=True)
    async def decline(self, caller: Caller, key: str) -> None:
        card = await self._change(caller, key, RuleState.PROPOSED, state=RuleState.DECLINED)
        await caller.update_copy(card)

    @feature.button("retire_rule", staff=True)
    async def retire(self, caller: Caller, key: str) -> None:
        card = await self._change(caller, key, RuleState.APPROVED, state=RuleState.RETIRED)
        await caller.update_copy(card)

    async def _get(self, key: str) -> Rule:
        async with self.memory.database.read() as conn:
            if rule := (await conn.execute(_RULES.filter_by(key=key))).first():
                return rule
        raise NotFoundError("That rule is gone, because something behind it has been erased.")

    async def _change(self, caller: Caller, key: str, was: RuleState, **values: object) -> Card:
        by, change = mention(caller.person.id), update(house_rules).filter_by(key=key, state=was)
        async with caller.lease.holding() as conn:
            if (await conn.execute(change.values(values))).rowcount:
                await self._check_count(conn)
                await self.cards.redraw(conn, CARD, key, detail=by)
                return Card(CARD, key, detail=by)
        state = (await self._get(key)).state
        raise InvalidInputError(f"That rule is {state}, so it was not changed.")

    async def _check_count(self, conn: AsyncConnection) -> None:
        """Raising undoes the transaction. The lock makes two approvals count each other."""
        await self.queue.lock(conn, house_rules.name)
        count = await conn.scalar(select(func.count()).select_from(_APPROVED.subquery()))
        if (count or 0) > MOST_RULES:
            raise InvalidInputError(f"At most {MOST_RULES} rules can apply. Retire one first.")


async def _review(conn: AsyncConnection, rule: Rule, by: str = "") -> Content:
    if rule.state == RuleState.DECLINED:  # without its words, which an erasure could not find here
        return Content.of(f"{by or 'Staff'} declined a house rule.")
    text = f"{by or 'Staff'} {rule.state} a house rule: {escape(rule.text)}"
    if rule.state != RuleState.PROPOSED:
        is_in_use = rule.state == RuleState.APPROVED
        return Content(text, [section(text, _retire(rule) if is_in_use else None)])
    keys = [rule._mapping[name] for name in EVIDENCE]
    content = Content.of(f"Your edits to drafts suggest a house rule:\n> {escape(rule.text)}")
    for edit in await load_edits(conn, draft_edits.c.key.in_(keys)):
        before, after = excerpt(edit.original, 400), excerpt(edit.sent, 400)
        line = f"*{link(edit.url, 'Draft')}:* {before}\n*Sent:* {after}"
        content += Content("", [context(line)]).showing(edit.ticket_key)
    content += [
        actions(
            button("Approve", "approve_rule", rule.key, "primary"),
            button("Edit", "edit_rule", rule.key),
            button("Decline", "decline_rule", rule.key, "danger"),
        )
    ]
    return content.showing(*keys)


def _retire(rule: Rule) -> Block:
    return button("Retire", "retire_rule", rule.key, "danger")
