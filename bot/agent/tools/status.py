"""Tools with which the model decides what becomes of the ticket. Its decision stands."""

from pydantic import BaseModel, Field

from bot.agent.tools.tool import Result, tool
from bot.agent.turn import ForStaff, Grounding, HandOff, Reason, Silence, Split, Turn
from memory import NotFoundError

_REASONS = (Reason.ASKED, Reason.FRUSTRATED, Reason.STAFF_ONLY, Reason.NOTHING_NEW)


class Nothing(BaseModel):
    pass


class Need(BaseModel):
    reason: str = Field("nothing_new", description="asked, frustrated, staff_only or nothing_new")
    note: str = Field("", description="For staff only: what is needed, in a sentence or two")
    message: str = Field(
        "", description="For the customer, in their language: that a person will take over"
    )
    urgent: bool = Field(False, description="Their work is stopped, or data or security is at risk")


class IssueId(BaseModel):
    issue_id: str


class Relapse(BaseModel):
    fix_failed: bool = Field(description="The same problem is back, or was never fixed")


class Unrelated(BaseModel):
    message_ids: list[str] = Field(min_length=1, description="The messages of the new request")


@tool("resolve_ticket", Nothing, logged=False)
async def resolve_ticket(turn: Turn, _: Nothing) -> Result:
    """Mark the ticket resolved, because the customer said that the problem is solved."""
    turn.resolves = True
    if turn.is_resolved or not turn.may_answer:
        return Result("It is resolved.", ends=Silence("resolved"))
    return Result("It will be marked resolved. Close with one short sentence.")


@tool("reopen_ticket", Relapse, logged=False)
async def reopen_ticket(turn: Turn, relapse: Relapse) -> Result:
    """Reopen this resolved ticket, because the problem is back or there is more to do."""
    turn.reopens, turn.fix_failed = True, relapse.fix_failed
    if turn.may_answer:
        return Result("Reopened. Now answer, or hand off.")
    return Result("Reopened, and staff will be told.", ends=ForStaff())


@tool("hand_off", Need, logged=False)
async def hand_off(turn: Turn, need: Need) -> Result:
    """Pass the ticket to a person. This ends your turn. What you wrote before it is posted too."""
    reason = Reason(need.reason) if need.reason in _REASONS else Reason.NOTHING_NEW
    turn.is_urgent = need.urgent
    return Result("Handed off.", ends=HandOff(reason, need.note[:1000], message=need.message))


@tool("link_issue", IssueId, logged=False)
async def link_issue(turn: Turn, known: IssueId) -> Result:
    """Record that this ticket reports a known issue, so that they get its updates."""
    if known.issue_id not in turn.issues:
        raise NotFoundError("That is none of the open known issues that you were given.")
    turn.linked_issues.add(turn.issues[known.issue_id])
    turn.ground(Grounding.SOURCED)
    return Result("Linked. Staff will post its news here. Now deal with the rest of the message.")


@tool("tell_staff", Nothing, logged=False)
async def tell_staff(turn: Turn, _: Nothing) -> Result:
    """Tell staff that the newest message waits for them. Nothing is posted. This ends your turn."""
    return Result("Staff will be told.", ends=ForStaff(forwards=True))


@tool("step_aside", Nothing, logged=False)
async def step_aside(turn: Turn, _: Nothing) -> Result:
    """Leave the ticket to an engineer who is handling it in the channel. This ends your turn."""
    return Result("It is theirs.", ends=ForStaff(engineer_has_it=True))


@tool("open_ticket", Unrelated, logged=False)
async def open_ticket(turn: Turn, unrelated: Unrelated) -> Result:
    """Move an unrelated request to a ticket of its own, where it is answered. Ends your turn."""
    if not {*unrelated.message_ids} <= {*turn.movable}:
        movable = ", ".join(turn.movable) or "none"
        return Result(f"Only later top-level posts can move. Those are: {movable}.", failed=True)
    return Result("Moved.", ends=Split(tuple(unrelated.message_ids)))


@tool("stay_silent", Nothing, logged=False)
async def stay_silent(turn: Turn, _: Nothing) -> Result:
    """Post nothing, because the newest message needs nothing from us. This ends your turn."""
    return Result("Staying silent.", ends=Silence("model_chose_to"))
