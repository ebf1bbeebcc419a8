"""The shapes that a model fills in. They are proposals: code checks the evidence for each.

Structured output allows no bounds and few optional fields, so an empty string means "none".
"""

from typing import Annotated, Any, Literal, Protocol, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from memory.records import EntityKind, TicketKind

M = TypeVar("M", bound=BaseModel)

# Structured output does not guarantee the case of an enum's value.
ANY_CASE = BeforeValidator(lambda given: given.lower() if isinstance(given, str) else given)


def _require_every_field(schema: dict[str, Any]) -> None:
    """A model must decide each field. The defaults are for extractors that are not models."""
    schema["required"] = list(schema["properties"])
    for field in schema["properties"].values():
        field.pop("default", None)


class Citation(BaseModel):
    model_config = ConfigDict(json_schema_extra=_require_every_field)

    message: int = Field(0, description="The number of the message that shows it.")
    quote: str = Field("", description="One unbroken passage of that message, copied exactly.")


class CitedText(Citation):
    text: str
    about_us: bool = Field(False, description="It concerns our prices, refunds or policy.")


class ProposedFact(Citation):
    key: str = Field(description="What it is about, in English, such as 'database'.")
    value: str = Field(description="Short, and in the speaker's own words where they are clear.")
    since: str = Field("", description="YYYY-MM-DD, if the thread says when it began or ended.")
    replaces: bool = Field(True, description="False if the key's other values stay true too.")
    ended: bool = Field(False, description="This value has stopped being true.")
    constraint: bool = Field(False, description="A lasting rule or limit that advice must respect.")
    about_us: bool = Field(False, description="It concerns our prices, refunds or policy.")


class ProposedPromise(Citation):
    text: str
    ours: bool = Field(description="True if support promised it, false if the customer will do it.")
    due: str = Field("", description="YYYY-MM-DD, if a day was named.")


class ProposedEntity(Citation):
    name: str = Field(description="As the thread writes it.")
    kind: Annotated[EntityKind, ANY_CASE]
    aliases: list[str] = Field([], description="Its other names in this thread.")


class ProposedTie(Citation):
    source: str = Field(description="An entity's name.")
    relation: str = Field(description="A few words, such as 'runs on' or 'is owned by'.")
    target: str = Field(description="Another entity's name.")


class KeptPromise(Citation):
    number: int = Field(description="Its number among the open promises.")


class TriedProcedure(Citation):
    number: int = Field(description="Its number among the known procedures.")
    worked: bool


class ProposedSummary(BaseModel):
    model_config = ConfigDict(json_schema_extra=_require_every_field)

    summary: str = Field(description="The problem and its cause, in one to three sentences.")
    kind: Annotated[TicketKind | None, ANY_CASE] = None
    result: Annotated[Literal["unknown", "solved", "unsolved"], ANY_CASE]
    outcome: str = Field("", description="How it ended, in a few words.")
    failed_attempts: list[CitedText] = []
    fix: list[CitedText] = Field([], description="Every step that solved it, in order.")
    fix_name: str = Field("", description="A short, general name for the fix.")
    one_off: bool = Field(False, description="The fix was an action of ours, and is no advice.")
    confirmation: Citation | None = Field(None, description="Where a person says that it worked.")
    procedures_tried: list[TriedProcedure] = []
    topics: list[str] = []
    decisions: list[CitedText] = []
    preferences: list[CitedText] = []
    action_items: list[ProposedPromise] = []
    promises_kept: list[KeptPromise] = []
    facts: list[ProposedFact] = []
    entities: list[ProposedEntity] = []
    ties: list[ProposedTie] = []
    secrets: list[str] = Field([], description="Each password or key that is still readable.")


class RollingSummary(BaseModel):
    summary: str = Field(description="Everything so far, in at most 250 words.")


class Extractor(Protocol):
    async def extract(self, instructions: str, text: str, schema: type[M]) -> M:
        """Fill in `schema` from `text`, or raise."""
