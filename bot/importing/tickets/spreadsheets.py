"""Tickets from a CSV file or a workbook: one to a row, or one row to a message."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, partial

from bot.importing.input_files import InputFile
from bot.importing.read_results import (
    BadRecord,
    BadRecordError,
    FilePlace,
    ImportEntry,
    ImportNote,
    Omission,
    Owner,
    ReadResult,
    or_bad_record,
    quoted,
)
from bot.importing.table_rows import Row, Table, tables_in
from bot.importing.tickets.columns import Columns
from bot.importing.tickets.jira import from_wiki
from bot.importing.tickets.reading import (
    SEVERAL_CUSTOMERS,
    UNKNOWN_VISIBILITY,
    ImportOptions,
    Participants,
    ScratchStore,
    assemble,
    declared_public,
    jira_verdict,
    owner_named,
)
from bot.text.characters import keyword
from bot.text.dates import DateError, DateParser
from bot.text.html_text import from_text_or_html
from memory import InvalidInputError, Message, Role

_RESOLVED = re.compile(  # in English, Freshdesk's numbers, Spanish, Portuguese, French and German
    r"(re)?solved|closed.*|done|completed?|fixed|cancell?ed|declined|[45]"
    r"|(cerrad|resuelt|finalizad|fechad|resolvid|concluíd)[oa]|(résolu|fermé|terminé)e?"
    r"|erledigt|gelöst|geschlossen|fertig"
)
_OPEN = re.compile(r"(re ?)?open(ed)?|new|pending|(on )?hold|waiting.*|in progress|to do|[23]")
_NO_RESOLUTION = ("", "unresolved", "none", "n a", "null")
_MOST_STATUSES = 20
_SKIPPED = ("spam", "deleted")
_ROLES = {
    **dict.fromkeys(("customer", "user", "end user", "lead", "contact", "client"), Role.CUSTOMER),
    **dict.fromkeys(("agent", "admin", "staff", "support", "teammate", "team"), Role.AGENT),
    **dict.fromkeys(("bot", "system", "action"), Role.BOT),
}
_INTERNAL = ImportNote("Some tickets are marked private throughout, so only staff can recall them.")
_YES = ("true", "yes", "y", "1", "public")
_NO = ("false", "no", "n", "0")
_PUBLIC_TYPES = ("public", "comment", "message", "reply", "conversation")
_JIRA_COMMENT = re.compile(r"(?s)(\d[^;\n]{5,24}\d:\d\d[^;\n]{0,16});([^;\n]{0,200});(.*)")


def read_tables(
    file: InputFile, options: ImportOptions, dates: DateParser, scratch: ScratchStore
) -> Iterator[ReadResult]:
    tables = tables_in(file, lambda names: len(Columns.of(names, options.columns).positions))
    if not tables:
        raise InvalidInputError(f"{file.name} is empty. Export it again.")
    participants = Participants(scratch, file.name)
    sheets = [
        _Sheet(t, Columns.of(t.header.cells, options.columns), options, dates, participants)
        for t in tables
    ]
    faults = [sheet.columns.fault(options.columns) for sheet in sheets]
    if all(faults):
        raise InvalidInputError(f"{tables[0].header.place}: {faults[0]}")
    usable = [sheet for sheet, fault in zip(sheets, faults, strict=True) if not fault]
    dates.settle_order(value for sheet in usable for value in sheet.written_dates())
    for sheet in usable:
        sheet.note_participants()
    for sheet, fault in zip(sheets, faults, strict=True):
        if fault:
            yield ImportNote(
                f"{sheet.table.header.place.file} has no ticket columns, and was left out."
            )
        else:
            yield from sheet.read(scratch)


@dataclass(frozen=True)
class _Sheet:
    table: Table
    columns: Columns
    options: ImportOptions
    dates: DateParser
    participants: Participants

    @cached_property
    def unread_names(self) -> tuple[str, ...]:
        """The columns that hold something and are not read."""
        unread = {n for row in self.table.good_rows() for n in self.columns.unread(row)}
        names = (self.table.header.cells[n][:60] or f"column {n + 1}" for n in sorted(unread))
        return tuple(dict.fromkeys(names))

    def unknown_statuses(self) -> list[str]:
        written = dict.fromkeys(self.columns.one(row, "status") for row in self.table.good_rows())
        statuses = {each: keyword(each.lower()) for each in written if each}
        return [
            each
            for each, status in statuses.items()
            if not (_RESOLVED.fullmatch(status) or _OPEN.fullmatch(status) or status in _SKIPPED)
        ]

    def written_dates(self) -> Iterator[tuple[FilePlace, str]]:
        for row in self.table.good_rows():
            yield from ((row.place, self.columns.one(row, f)) for f in ("created", "resolved"))
            for cell in self.columns.each(row, "comment"):
                if stamped := _JIRA_COMMENT.fullmatch(cell):
                    yield row.place, stamped[1]

    def note_participants(self) -> None:
        """Notes requesters and agents, which only a table with comments needs to know."""
        if "comment" not in self.columns.positions:
            return
        for row in self.table.good_rows():
            cell = partial(self.columns.one, row)
            self.participants.note_requester(cell("requester_id"), cell("requester"))
            self.participants.note_staff(cell("agent_id"), cell("agent"))

    def read(self, scratch: ScratchStore) -> Iterator[ReadResult]:
        by_message = {"id", "role"} <= self.columns.positions.keys()
        header = self.table.header.place
        if self.unread_names:
            yield ImportNote(
                f"{header.file} has columns that were not read: {', '.join(self.unread_names)}. "
                'To read one, pass --map "FIELD=COLUMN", such as description or comment.'
            )
        if "status" in self.columns.positions and (unknown := self.unknown_statuses()):
            yield ImportNote(
                f"{header.file} has statuses that are not known: "
                f"{', '.join(map(quoted, unknown[:_MOST_STATUSES]))}. Those tickets are resolved "
                "if they have a resolution or a closing date, and otherwise open."
            )
        for row in self.table.rows():
            if isinstance(row, BadRecord):
                yield row
            elif by_message and (id := self._id(row)):
                scratch.add(header.file, id, [row.place.number, row.cells])
            else:
                yield from or_bad_record(row.place, self._ticket([row]))
        for group in scratch.groups(header.file):
            rows = [Row(FilePlace(header.file, n, header.unit), tuple(cells)) for n, cells in group]
            yield from self._tickets(rows)

    def _tickets(self, rows: Sequence[Row]) -> Iterator[ReadResult]:
        """Rows with one id are one ticket, unless they name different customers."""
        by_owner: dict[str | None, list[Row]] = {}
        for row in rows:
            by_owner.setdefault(owner.id if (owner := self._owner(row)) else None, []).append(row)
        unnamed = by_owner.pop(None, [])
        if len(by_owner) < 2:
            yield from or_bad_record(rows[0].place, self._ticket(rows))
            return
        for row in unnamed:
            yield BadRecord(row.place, "several customers use this id, and this row names none.")
        for theirs in by_owner.values():
            yield from or_bad_record(theirs[0].place, self._ticket(theirs))

    def _owner(self, row: Row) -> Owner | None:
        return next(filter(None, map(owner_named, self.columns.each(row, "customer"))), None)

    def _ticket(self, rows: Sequence[Row]) -> Iterator[ReadResult]:
        def first(field: str) -> str:
            return next(filter(None, (self.columns.one(row, field) for row in rows)), "")

        status = keyword(first("status").lower())
        if status in _SKIPPED:
            yield Omission.SPAM
            return
        if not first("created"):
            raise BadRecordError(f"{self.columns.name('created')} is empty, and a date is needed.")
        if not self.options.public_comments and first("comment"):
            yield UNKNOWN_VISIBILITY
        created = min(self._date("created", self.columns.one(row, "created")) for row in rows)
        # Some exports use "Closed" or "Solved" for a yes or a no.
        closed = first("resolved")
        resolved_at = self._date("resolved", closed) if re.search(r"\d\d", closed) else None
        messages = [m for number, row in enumerate(rows) for m in self._messages(number, row)]
        resolution = from_text_or_html(first("resolution"))
        if self.columns.is_jira:
            resolution = jira_verdict(resolution, self.columns.each(rows[0], "duplicate_of"))
        has_ended = bool(
            resolved_at or keyword(resolution) not in _NO_RESOLUTION or closed.lower() in _YES
        )
        if is_internal := all(map(self._is_private, rows)):
            yield _INTERNAL
        fingerprint = f"{first('created')} {first('subject')} {first('description')}".encode()
        ticket = assemble(
            self._id(rows[0]) or "R-" + hashlib.sha256(fingerprint).hexdigest()[:10],
            first("subject"),
            created,
            messages,
            resolved=self._is_resolved(status, has_ended),
            resolved_at=resolved_at,
            resolution=resolution,
            url=first("url"),
            kind=first("kind"),
            internal=is_internal,
        )
        if len(set(self.columns.each(rows[0], "customer"))) > 1:
            yield SEVERAL_CUSTOMERS
        if not first("role"):  # with no description, the first message is someone else's
            ticket = replace(ticket, author=first("requester_id") or first("requester") or None)
        owner = next(filter(None, map(self._owner, rows)), None)
        unused = () if "customer" in self.columns.positions else self.unread_names
        yield ImportEntry(rows[0].place, owner, ticket, first("requester"), unused_columns=unused)

    def _id(self, row: Row) -> str:
        # Excel writes 12 as 12.0.
        return re.sub(r"^(\d+)[.,]0$", r"\1", self.columns.one(row, "id"))

    def _is_resolved(self, status: str, has_ended: bool) -> bool:
        if not self.columns.positions.keys() & {"status", "resolved"}:
            return True  # a table that tracks neither is a history
        return bool(_RESOLVED.fullmatch(status)) or (has_ended and not _OPEN.fullmatch(status))

    def _is_private(self, row: Row) -> bool:
        private, public = (self.columns.one(row, f).lower() for f in ("private", "public"))
        return private not in ("", *_NO, *_PUBLIC_TYPES) or public not in ("", *_YES)

    def _date(self, field: str, value: str) -> datetime:
        try:
            return self.dates.read(value)
        except DateError as error:
            name = self.columns.name(field)
            raise BadRecordError(f"{name} is {quoted(value)}, but {error}.") from None

    def _messages(self, number: int, row: Row) -> Iterator[Message]:
        cell = partial(self.columns.one, row)
        text = from_wiki if self.columns.is_jira else from_text_or_html
        opened = self._date("created", cell("created"))
        role = _ROLES.get(keyword(cell("role").lower()) or "customer")
        if role is None:
            raise BadRecordError(
                f"{quoted(cell('role'))} is not customer, agent or bot. If that column says "
                f'something else, pass --map "ignore={self.columns.name("role")}".'
            )
        # Comments name their authors by id, and erasing a person must find all that they wrote.
        name, private = cell("requester"), self._is_private(row)
        asker = ("" if cell("role") else cell("requester_id")) or name or role.value
        shown = "" if name == asker else name
        description = "\n\n".join(map(text, dict.fromkeys(self.columns.each(row, "description"))))
        yield Message(str(number), asker, role, description, opened, shown, private)
        for field in ("reply", "comment", "note"):
            for count, body in enumerate(self.columns.each(row, field), 1):
                author, at = cell("agent") or "agent", opened
                if stamped := field == "comment" and _JIRA_COMMENT.fullmatch(body):
                    at, author, body = self._date(field, stamped[1]), stamped[2].strip(), stamped[3]
                elif body.isdigit():  # Zendesk's "Replies" is a count
                    continue
                author = asker if author and author in (name, cell("requester_id")) else author
                asks = author == asker or (stamped and self.participants.is_customer(author))
                known_as = self.participants.name_of(author) if stamped else ""
                message = Message(
                    id=f"{number}-{field}-{count}",
                    author=author or "agent",
                    author_name="" if known_as == author else known_as,
                    role=Role.CUSTOMER if asks else Role.AGENT,
                    text=text(body),
                    at=at,
                    private=private or field != "reply",
                )
                is_open = field == "comment" and self.options.public_comments and not private
                yield declared_public(message) if is_open else message
