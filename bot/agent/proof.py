"""What stands behind an answer: the passages that it cites, and the words that nothing supports.

It is a line of the ticket's tool log, so it goes when any source of the answer is edited or erased.
"""

from contextlib import suppress
from datetime import date

from pydantic import BaseModel, Field, ValidationError

from memory import CustomerMemory, Message, ToolResult

PROOF_TOOL = "proof"


class Citation(BaseModel):
    key: str  # the source's
    start: int  # where its sentence is in the answer, which is not copied here
    end: int
    passage: str


class NamedPromise(BaseModel):
    text: str = Field(max_length=300, description="What we will do, without the date")
    due: date | None = None


class Proof(BaseModel):
    citations: list[Citation] = []
    doubts: list[str] = []  # links, amounts, versions and markup that are in no source
    promises: list[NamedPromise] | None = None  # None if the model was not asked to name them

    def as_entry(self, answer: Message, ticket_key: str) -> ToolResult:
        text, sources = self.model_dump_json(), (ticket_key, *answer.sources)
        return ToolResult(_id(answer.id), PROOF_TOOL, "{}", text, answer.at, sources=sources)


async def proof_of(memory: CustomerMemory, ticket_id: str, message_id: str) -> Proof:
    """An empty one, if staff reworded the answer or a source has changed since."""
    if entry := await memory.tool_log.get(ticket_id, _id(message_id)):
        with suppress(ValidationError):  # masking a secret can break the JSON
            return Proof.model_validate_json(entry.text)
    return Proof()


def _id(message_id: str) -> str:
    return f"{PROOF_TOOL}-{message_id}"
