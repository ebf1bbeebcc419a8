"""Recognizes the columns of a ticket table by their names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bot.importing.read_results import quoted
from bot.importing.table_rows import Row
from bot.text.characters import keyword
from memory import InvalidInputError

# The best name comes first. Case, spaces and punctuation do not count.
_NAMES = {
    "id": "issue key, ticket id, conversation id, ticket number, ticket no, case number, case id, "
    "id, key, issue id, number, ticket, reference",
    "subject": "subject, summary, short description, title, ticket subject, issue",
    "description": "description, ticket description, message body, question, problem, details, "
    "body, message, text, content",
    "created": "message created at, created at, created time, created, created date, created on, "
    "date created, creation date, opened, opened at, date opened, date time opened, date, "
    "timestamp, ts, conversation started at, sys created on",
    "resolved": "resolved at, resolved time, resolved, solved at, solved, resolved date, "
    "resolution date, closed at, closed time, closed, closed date, date closed, date time closed",
    "status": "status, ticket status, state",
    "customer": "organization, organisation, organization name, custom field organizations, "
    "organizations, company name, company, message author companies, account name, account, "
    "customer, customer id, customer name, client",
    "requester": "requester, requester name, reporter, full name, contact name, contact, author, "
    "message author name, from, requester email, message author email, email, customer email, "
    "caller, caller id",
    "requester_id": "reporter id, requester id",
    "agent": "assignee, agent, agent name, assigned to, owner",
    "agent_id": "assignee id, agent id",
    "resolution": "resolution, solution, fix, resolution notes, close notes",
    "duplicate_of": "outward issue link duplicate, duplicate of",
    "kind": "kind, ticket type, issue type, type",
    "url": "url, link, ticket url",
    "role": "role, message author type, author type, sender type",
    "private": "private, is private, internal, is internal, message type, part type",
    "public": "public, is public",
    "reply": "reply, replies, response, answer, agent reply, agent response, public reply",
    "comment": "comment, comments, comment body",
    "note": "note, notes, internal note, internal notes, private note, private notes, work notes",
}
_REPEATED = ("reply", "comment", "note")
_IGNORE = "ignore"
_ALL_READ = (*_REPEATED, "description", "customer", "duplicate_of", _IGNORE)  # others take one cell
_EMPTY = ("", "-")
FIELDS = (*_NAMES, _IGNORE)


def _spelling(name: str) -> str:
    return keyword(name).replace(" ", "")


_KNOWN = {
    _spelling(name): (field, rank)
    for field, names in _NAMES.items()
    for rank, name in enumerate(names.split(","))
}


@dataclass(frozen=True, slots=True)
class Columns:
    names: Sequence[str]
    positions: Mapping[str, Sequence[int]]

    @classmethod
    def of(cls, names: Sequence[str], mapped: Mapping[str, str]) -> "Columns":
        ranked: dict[str, list[tuple[int, int]]] = {}
        for position, name in enumerate(names):
            if known := _field(name, mapped):
                ranked.setdefault(known[0], []).append((known[1], position))
        positions = {}
        for field, found in ranked.items():
            # Jira repeats a header once for each value.
            best = min(found)[0]
            positions[field] = [p for rank, p in found if rank == best or field in _REPEATED]
        return cls(names, positions)

    @property
    def is_jira(self) -> bool:
        names = set(map(_spelling, self.names))
        return "summary" in names and bool(names & {"issuekey", "issueid"})

    def unread(self, row: Row) -> set[int]:
        """The positions of the cells that hold something which no field takes."""
        unread = {n for n, cell in enumerate(row.cells) if cell not in _EMPTY}
        for field, positions in self.positions.items():
            takes_all = len(positions) == 1 or field in _ALL_READ
            unread -= {n for n in positions if takes_all or row.cells[n] == self.one(row, field)}
        return unread

    def one(self, row: Row, field: str) -> str:
        return next(iter(self.each(row, field)), "")

    def each(self, row: Row, field: str) -> list[str]:
        cells = (row.cells[position] for position in self.positions.get(field, ()))
        return [cell for cell in cells if cell not in _EMPTY]

    def name(self, field: str) -> str:
        return self.names[self.positions[field][0]]

    def fault(self, mapped: Mapping[str, str]) -> str | None:
        """Why these columns cannot hold tickets."""
        present = set(map(_spelling, self.names))
        listed = ", ".join(name[:40] for name in self.names[:40] if name)
        for name in mapped:
            if _spelling(name) not in present:
                return f"--map names {quoted(name)}, but the columns are: {listed}."
        needs = {"subject": ("subject", "description"), "created": ("created",)}
        missing = [need for need, fields in needs.items() if not self.positions.keys() & fields]
        if not missing:
            return None
        flags = " ".join(f'--map "{field}=COLUMN"' for field in missing)
        return (
            f"no column is recognized as {' or '.join(map(repr, missing))}. "
            f"Add {flags}, choosing from: {listed}."
        )


def parse_map(pairs: Sequence[str]) -> dict[str, str]:
    """Reads FIELD=COLUMN pairs, written in either order, into a field for each column."""
    mapped = {}
    for pair in pairs:
        left, _, right = (part.strip() for part in pair.partition("="))
        for field, column in ((left, right), (right, left)):
            known = "created" if field == "created_at" else field.lower()
            if column and known in FIELDS:
                mapped[column] = known
                break
        else:
            raise InvalidInputError(
                f"{quoted(pair)} is not FIELD=COLUMN. The fields are {', '.join(FIELDS)}."
            )
    return mapped


def _field(name: str, mapped: Mapping[str, str]) -> tuple[str, int] | None:
    if not name or len(name) > 200:
        return None
    spelling = _spelling(name)
    for column, field in mapped.items():
        if _spelling(column) == spelling:
            return field, -1
    # Spreadsheet programs number a repeated header, as in "Comment.1" or "Comment 2".
    numbered = _KNOWN.get(spelling.rstrip("0123456789"))
    return _KNOWN.get(spelling) or (numbered if numbered and numbered[0] in _REPEATED else None)
