"""Shows an answer's proof: each cited passage beside its sentence, and what nothing supports."""

from bot.agent.inventions import inventions
from bot.agent.proof import Proof, proof_of
from bot.conversation.cases import Case
from bot.slack.blocks import Block, Content, context, excerpt, section
from bot.slack.memory_views import source
from bot.store.mode import Mode
from memory import CustomerMemory, Message

_MOST_CITATIONS = 6


async def proof_blocks(case: Case, answer: Message, reader: CustomerMemory) -> Content:
    """For staff. Only the passages of sources that `reader` shows."""
    proof = await proof_of(case.unfiltered_memory, case.thread.ticket_id, answer.id)
    items = await reader.describe(list(dict.fromkeys(each.key for each in proof.citations)))
    shown = {each.key: each for each in items}
    blocks = _words_to_check(case, answer, proof) if answer.draft else []
    for each in [each for each in proof.citations if each.key in shown][:_MOST_CITATIONS]:
        sentence = excerpt(answer.text[each.start : each.end], 150)
        blocks.append(
            context(f"“{sentence}”\n{source(shown[each.key])}: {excerpt(each.passage, 300)}")
        )
    if answer.cited == ():
        blocks.append(context("Nothing was cited."))
    return Content("", blocks).showing(*shown)


def _words_to_check(case: Case, draft: Message, proof: Proof) -> list[Block]:
    """An edit to a source takes the proof and leaves the draft, so then every claim is marked."""
    doubts, why = proof.doubts, "which are in no source"
    had_proof = draft.cited is not None or case.channel.mode is not Mode.DRAFT
    if had_proof and proof == Proof():
        doubts, why = inventions(draft.text, ""), "whose sources may have changed"
    marked = ", ".join(f"`{excerpt(each, 200).replace('`', '')}`" for each in doubts[:10])
    return [section(f":warning: *Check these, {why}:* {marked}")] if doubts else []
