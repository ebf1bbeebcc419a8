"""The shapes that a model fills in. They are proposals: code checks each before it is kept.

Structured output allows no bounds and few optional fields, so an empty string means "none".
"""

from pydantic import BaseModel, Field


class ProposedFact(BaseModel):
    message: int = Field(description="The number of the message that states it.")
    key: str = Field(description="What it is about, such as 'database'. Reuse a known key.")
    value: str = Field(description="Short, and in the speaker's own words.")
    when: str = Field(
        default="", description="The message's own words for when it became true, if any."
    )
    replaces: bool = Field(
        default=True, description="False if the key's earlier values stay true beside this one."
    )
    about_us: bool = Field(
        default=False, description="True if it is about our policy, prices or promises."
    )


class ProposedAction(BaseModel):
    text: str
    ours: bool = Field(description="True if support promised it, false if the customer will do it.")
    due: str = Field(default="", description="YYYY-MM-DD, if a date was named.")


class ProposedSummary(BaseModel):
    summary: str = Field(description="The problem and its cause, in one to three sentences.")
    outcome: str = Field(default="", description="How it ended, in a few words.")
    solved: bool = Field(default=True, description="False if the problem was left unsolved.")
    fix_name: str = Field(default="", description="A short, general name for the fix.")
    fix: list[str] = Field(default_factory=list, description="The steps that worked, in order.")
    topics: list[str] = Field(default_factory=list)
    decisions: list[str] = Field(default_factory=list)
    preferences: list[str] = Field(default_factory=list)
    action_items: list[ProposedAction] = Field(default_factory=list)
    facts: list[ProposedFact] = Field(default_factory=list)


class RollingSummary(BaseModel):
    summary: str = Field(description="Everything so far, in at most 250 words.")
