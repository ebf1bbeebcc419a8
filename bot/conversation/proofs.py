"""Shows an answer's proof: each cited passage beside its sentence, and what nothing supports."""

from bot.agent.proof import proof_of
from bot.conversation.cases import Case
from bot.slack.blocks import Content, context, excerpt, section
from bot.slack.memory_views import for_customers, source
from memory import CustomerMemory, Message

_MOST_CITATIONS = 6


async def proof_blocks(case: Case, answer: Message, reader: CustomerMemory) -> Content:
    """Only the passages of sources that `reader` shows."""
    proof = await proof_of(case.unfiltered_memory, case.thread.ticket_id, answer.id)
    items = await reader.describe(list(dict.fromkeys(each.key for each in proof.citations)))
    shown = {each.key: each for each in (items if reader.view.is_staff else for_customers(items))}
    blocks = []
    if proof.doubts and answer.draft:
        marked = ", ".join(f"`{excerpt(each, 200).replace('`', '')}`" for each in proof.doubts[:10])
        blocks.append(section(f":warning: *Check these, which are in no source:* {marked}"))
    for each in [each for each in proof.citations if each.key in shown][:_MOST_CITATIONS]:
        sentence = excerpt(answer.text[each.start : each.end], 150)
        blocks.append(
            context(f"“{sentence}”\n{source(shown[each.key])}: {excerpt(each.passage, 300)}")
        )
    if answer.cited == ():
        blocks.append(context("Nothing was cited."))
    return Content("", blocks).showing(*shown)
