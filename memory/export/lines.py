"""The layout of each exported record. A ticket needs only a few of its fields."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, date, datetime, tzinfo
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

from pydantic import (
    AfterValidator,
    AliasPath,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
)

from memory import limits
from memory.errors import InvalidInputError
from memory.records import (
    Closure,
    Message,
    Review,
    Role,
    Scratchpad,
    Summary,
    Ticket,
    TicketKind,
    Verdict,
)
from memory.records.accounts import NoteKind
from memory.records.lessons import ProcedureStatus
from memory.store.rows import fields_of, from_json
from memory.store.tables import child_key
from memory.store.tickets import Learning
from memory.visibility import Audience, StaffAccess

_OPEN = frozenset({"open", "new", "pending", "hold", "on hold", "in progress", "reopened"})


def _moment(value: datetime, info: ValidationInfo) -> datetime:
    if not 1900 <= value.year <= 3000:
        raise ValueError("the year must be between 1900 and 3000")
    return (value if value.tzinfo else value.replace(tzinfo=info.context or UTC)).astimezone(UTC)


def _id(value: str) -> str:
    if not limits.is_id(value):
        raise ValueError(f"it must be 1 to {limits.ID_LENGTH} printable characters")
    return value


Moment: TypeAlias = Annotated[datetime, AfterValidator(_moment)]
Id: TypeAlias = Annotated[str, AfterValidator(_id)]
# One of the customer's records by name, such as ["ticket", "T-1"], or else a key as it stands.
Reference: TypeAlias = Id | list[str]


class _Line(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class MessageLine(_Line):
    id: Id | None = None
    author: str = ""
    author_name: str = ""
    role: Role
    text: str = Field(max_length=limits.MESSAGE_LENGTH)
    ts: Moment | None = None
    private: bool = False
    draft: bool = False
    sources: list[Reference] = []
    cited: list[Reference] | None = None


class ToolLine(_Line):
    id: Id
    tool: str
    arguments: str
    text: str
    at: Moment
    failed: bool = False
    message_id: Id | None = None
    sources: list[Reference] = []


class _ActionItem(_Line):
    text: str
    owner: Role
    due: date | None = None


class TicketLine(_Line):
    id: Id
    created_at: Moment
    subject: str | None = None
    messages: list[MessageLine] = []
    resolution: str | None = None
    status: str = "resolved"  # a file is history unless it says "open"
    resolved_at: Moment | None = None
    reopened_at: Moment | None = None
    closure: Closure | None = None
    url: str | None = None
    author: str | None = None
    audience: Audience = Audience()
    shared: bool = False
    summary: Summary | None = None
    review: Review | None = None
    kind: TicketKind | None = None
    scratchpad: Scratchpad = Scratchpad()
    learning: Learning = Learning.PENDING
    tool_log: list[ToolLine] = []
    # An export from release 0.1.0 has its promises here, and nowhere else.
    action_items: list[_ActionItem] = Field(
        [], validation_alias=AliasPath("summary", "action_items"), exclude=True
    )

    def promises(self) -> "list[PromiseLine]":
        about = {"audience": self.audience, "ticket_id": self.id}
        return [
            PromiseLine.model_validate(
                {"made_at": self.resolved_at or self.created_at, "ours": item.owner != "customer"}
                | {"text": item.text, "due": item.due, **about}
            )
            for item in self.action_items
        ]


class CustomerLine(_Line):
    name: str
    is_person: bool = False
    created_at: Moment


class FactLine(_Line):
    id: Id | None = None
    key: str = Field(min_length=1, max_length=limits.FACT_KEY_LENGTH)
    value: str = Field(min_length=1, max_length=limits.FACT_VALUE_LENGTH)
    since: Moment
    stated_at: Moment | None = None
    speaker: str = "operator"
    role: Literal[Role.AGENT, Role.CUSTOMER] = Role.AGENT
    audience: Audience = Audience()
    ticket: Id | None = None
    message: Id | None = None
    replaces: bool = True
    about_us: bool = False
    from_summary: bool = False
    ended: bool = False
    is_constraint: bool = False
    quote: str = ""
    lapsed_at: Moment | None = None
    lapsed_by: Id | None = None
    merged_from: str | None = Field(None, min_length=1, max_length=limits.FACT_KEY_LENGTH)


class NoteLine(_Line):
    kind: NoteKind
    text: str = Field(max_length=limits.PAGE_LENGTH)
    at: Moment
    audience: Audience = Audience()
    tickets: list[Id] = Field(min_length=1)
    sources: list[Reference] = []


class PromiseLine(_Line):
    text: str = Field(min_length=1, max_length=limits.PROMISE_LENGTH)
    made_at: Moment
    owner: Id | None = None
    due: date | None = None
    ours: bool = True
    audience: Audience = Audience()
    ticket_id: Id | None = None
    message_id: Id | None = None
    done_at: Moment | None = None


class ProcedureLine(_Line):
    id: Id
    name: str = Field(min_length=1)
    steps: list[str]
    triggers: list[str] = []
    # Never approved: a customer's file must not be able to publish to all the others.
    status: Literal[ProcedureStatus.LEARNED, ProcedureStatus.PROPOSED, ProcedureStatus.RETIRED]
    created_at: Moment
    ticket: Id
    copy_of: Id | None = None
    audience: Audience = Audience()
    flag: str | None = None
    announced: bool = False


class OutcomeLine(_Line):
    procedure: Id
    ticket: Id
    worked: bool
    at: Moment
    request: str | None = None


class FlagLine(_Line):
    procedure: Id
    reason: Literal["failed", "conflict"]
    ticket: Id | None = None


class PageLine(_Line):
    path: Id
    text: str = Field(max_length=limits.PAGE_LENGTH)
    updated_at: Moment
    audience: Audience = Audience()
    tickets: list[Id] = []
    sources: list[Reference] = []


Line: TypeAlias = (
    TicketLine
    | CustomerLine
    | FactLine
    | ProcedureLine
    | OutcomeLine
    | FlagLine
    | PageLine
    | PromiseLine
    | NoteLine
)
TYPES: dict[str, type[Line]] = {
    "customer": CustomerLine,
    "ticket": TicketLine,
    "fact": FactLine,
    "procedure": ProcedureLine,
    "outcome": OutcomeLine,
    "flag": FlagLine,
    "page": PageLine,
    "promise": PromiseLine,
    "note": NoteLine,
}


def parse_record(record: Mapping[str, Any], timezone: tzinfo = UTC) -> Line:
    """Validates one record. An error names the field, and never repeats its value."""
    if not isinstance(record, Mapping):
        raise InvalidInputError("A record must be a JSON object.")
    # Help desks give tickets a type of their own, such as "incident".
    kind = "ticket" if "messages" in record else record.get("type", "ticket")
    if not isinstance(kind, str) or kind not in TYPES:
        raise InvalidInputError(f"Field 'type' must be one of: {', '.join(TYPES)}.")
    try:
        return TYPES[kind].model_validate(record, context=timezone)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        name = f" {str(record['id'])[:80]!r}" if record.get("id") else ""
        problem = first["msg"].removeprefix("Value error, ")
        raise InvalidInputError(f"In {kind}{name}, field {field!r}: {problem}.") from None


def dump(line: Line, customer_id: str) -> dict[str, Any]:
    fields = line.model_dump(mode="json", exclude_defaults=True)
    if isinstance(line, TicketLine):
        if line.summary:
            fields["summary"]["result"] = line.summary.result.value
        return {"id": line.id, "customer": customer_id, "messages": [], **fields}
    kind = next(name for name, model in TYPES.items() if isinstance(line, model))
    whole = line.model_dump(mode="json", exclude_none=True)
    return {"type": kind, "customer": customer_id, **whole}


T = TypeVar("T")
L = TypeVar("L", bound=BaseModel)
Keys = Callable[[Sequence[Reference]], tuple[str, ...]]
References = Callable[[Sequence[str]], list[Reference]]


def to_record(kind: type[T], line: BaseModel, **others: Any) -> T:
    """Fills each field from the line's field with its name. A None leaves the field's default."""
    return from_json(kind, {name: value for name, value in line if value is not None} | others)


def to_ticket(line: TicketLine, keys: Keys) -> Ticket:
    is_open = line.status.casefold() in _OPEN
    return to_record(
        Ticket,
        line,
        subject=line.subject or "",
        messages=_messages(line, keys),
        resolved_at=None if is_open else line.resolved_at,
        closure=None if is_open else line.closure or Closure.IMPORTED,
        review=_review(line),
        staff_access=StaffAccess.READABLE if line.shared else StaffAccess.HIDDEN,
    )


def to_line(kind: type[L], record: object, **others: Any) -> L:
    """The reverse of `to_record`."""
    return kind.model_validate(fields_of(record) | others)


def _messages(line: TicketLine, keys: Keys) -> tuple[Message, ...]:
    """Converts the messages. One with no id is named by its author and time, not its position."""
    seen: Counter[tuple[str, datetime]] = Counter()
    found, at = [], line.created_at
    for each in line.messages:
        at, author = each.ts or at, each.author or each.role.value
        seen[author, at] += 1
        id = each.id or child_key(author, at.isoformat(), str(seen[author, at]))[:12]
        links = {"sources": keys(each.sources), "cited": each.cited and keys(each.cited)}
        found.append(to_record(Message, each, id=id, author=author, at=at, **links))
    return tuple(found)


def _review(line: TicketLine) -> Review | None:
    """Release 0.2.0 could keep only a summary's own fix, and did not say so."""
    review = line.review
    if review and review.verdict is Verdict.KEPT and not (review.replaced or review.messages):
        return review.over(line.summary)
    return review
