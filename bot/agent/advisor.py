"""Answers a question from staff about one customer. It is one call, and no tool can be used."""

from dataclasses import dataclass

from bot.agent import transcript
from bot.agent.claude import Claude, ModelError, text_of
from bot.agent.tools.lookups import search_memory
from bot.store import spending
from bot.store.spending import Usage
from memory import MemoryManager, Message
from prompts.answering import private_question_prompt


@dataclass(frozen=True, slots=True)
class Advisor:
    claude: Claude
    memory: MemoryManager

    async def answer(self, question: Message, remembered: str, ticket_key: str | None) -> str:
        content = [{"type": "text", "text": remembered}]
        supplied = transcript.Supplied(search_memory.name, {"query": question.text}, content)
        usage: list[Usage] = []
        try:
            message = await self.claude.reply(
                usage,
                system=[{"type": "text", "text": private_question_prompt()}],
                tools=[search_memory.declaration],
                messages=transcript.lay_out([question], "", {}, [supplied]),
                may_call=False,
            )
        finally:
            await spending.record_alone(self.memory, usage, ticket_key)
        if message.stop_reason != "end_turn" or not text_of(message):
            raise ModelError(str(message.stop_reason))
        return text_of(message)
