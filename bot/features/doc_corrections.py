"""This doc is wrong: staff's words stand in for a section until its page changes."""

from dataclasses import dataclass

from bot.conversation import hooks
from bot.runtime import feature
from bot.runtime.feature import Registry
from bot.runtime.requests import Caller
from bot.slack.blocks import Block, Content, actions, button, section
from memory import InvalidInputError, Item, ItemKind, MemoryManager

_SAVED = "Saved. I will use your words for that section until its page changes."


@dataclass(frozen=True, slots=True)
class DocCorrections:
    """Each button's value is the section's key."""

    memory: MemoryManager
    registry: Registry

    @hooks.source_corrections
    async def buttons(self, item: Item) -> list[Block]:
        if item.kind is not ItemKind.DOC:
            return []
        _, correction = await self.memory.docs.wording(item.key)
        wrong = button("This doc is wrong", "correct_doc", item.key)
        return [actions(wrong, _undo(item.key) if correction else None)]

    @feature.button("correct_doc", staff=True)
    async def ask(self, caller: Caller, key: str) -> None:
        text, correction = await self.memory.docs.wording(key)
        field = {"What this section should say": correction or text}
        await caller.open_modal("This doc is wrong", "Save", "save_doc_correction", key, field)

    @feature.button("save_doc_correction", staff=True)
    async def save(self, caller: Caller, key: str) -> None:
        text, correction = await self.memory.docs.wording(key)
        if caller.click.text.split() == (correction or text).split():
            raise InvalidInputError("Nothing was changed: the section already says that.")
        await self.memory.docs.correct(key, caller.click.text)
        offers = await self.registry.ask(hooks.corrected, ItemKind.DOC, [key], None)
        await caller.tell(Content(_SAVED, [section(_SAVED, _undo(key))]), *offers)

    @feature.button("undo_doc_correction", staff=True)
    async def undo(self, caller: Caller, key: str) -> None:
        await self.memory.docs.correct(key, None)
        await caller.tell("Undone. I will use the page's own words.")


def _undo(key: str) -> Block:
    return button("Undo the correction", "undo_doc_correction", key)
