"""Reads and writes procedures as Markdown and as JSON Lines.

A Markdown file is one procedure, unless its headings show that it holds several.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, field_validator

from bot.importing.docs.markup import MarkdownDocument, parse_markdown, split_heading
from bot.importing.input_files import InputFile, files_in
from bot.importing.json_records import is_json, records_in, validated
from bot.importing.read_results import BadRecord, FilePlace, quoted
from bot.text.characters import keyword, tidy
from memory import InvalidInputError, Procedure

_SUFFIXES = (".md", ".markdown", ".json", ".jsonl", ".ndjson")
_MAX_BYTES = 8_000_000

_TRIGGERS = re.compile(
    r"triggers?|symptoms?|problem|meaning|when|when to use( (it|this))?|use when"
)
_STEPS = re.compile(r"steps?|fix|the fix|resolution|solution|procedure|instructions")
_ID = re.compile(r"<!--\s*id:(.*)-->")
_MARKER = re.compile(r" *(?:[-+*]|\d+[.)])[ \t]*")


class _Runbook(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str | None = None
    name: str = Field(validation_alias=AliasChoices("name", "title"))
    triggers: list[str] = []
    steps: list[str] = []

    @field_validator("triggers", "steps", mode="before")
    @classmethod
    def _listed(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value or []


def read_runbooks(
    path: Path, encoding: str | None = None, warn: Callable[[str], None] | None = None
) -> list[Procedure]:
    """From a file, or from the Markdown and JSON files of a folder. One fault refuses them all."""
    found: dict[str, tuple[FilePlace, Procedure]] = {}
    with files_in(path, encoding) as files:
        for file in files:
            if file.name != path.name and not file.name.lower().endswith(_SUFFIXES):
                continue
            if warn and file.encoding_doubt:
                warn(f"{file.name}: {file.encoding_doubt}")
            for place, runbook in _read(file):
                procedure = _procedure(place, runbook)
                first_place, first = found.setdefault(procedure.id, (place, procedure))
                if first != procedure:
                    raise InvalidInputError(
                        f"{place}: the id {quoted(procedure.id)} is also used at {first_place}. "
                        "Give one of them another name or id."
                    )
    if not found:
        raise InvalidInputError(
            f"{path} holds no procedure. In Markdown, each is a heading with a list of steps; "
            'in JSON Lines, an object with "name", "triggers" and "steps".'
        )
    return [procedure for _, procedure in found.values()]


def to_markdown(procedures: Iterable[Procedure]) -> str:
    return "\n".join(map(_markdown, procedures))


def to_json_lines(procedures: Iterable[Procedure]) -> str:
    return "".join(
        json.dumps({"id": p.id, "name": p.name, "triggers": p.triggers, "steps": p.steps}) + "\n"
        for p in procedures
    )


def _read(file: InputFile) -> Iterator[tuple[FilePlace, _Runbook]]:
    if file.size > _MAX_BYTES:
        raise InvalidInputError(f"{file.name} is over the limit of {_MAX_BYTES:,} bytes. Split it.")
    if not is_json(file) or file.name.lower().endswith((".md", ".markdown")):
        by_line = _from_markdown("".join(file.text()), PurePosixPath(file.name).stem)
        yield from ((FilePlace(file.name, line), runbook) for line, runbook in by_line.items())
        return
    for record in records_in(file):
        if isinstance(runbook := validated(_Runbook, record), BadRecord):
            raise InvalidInputError(str(runbook))
        yield record.place, runbook


def _procedure(place: FilePlace, runbook: _Runbook) -> Procedure:
    name = " ".join(tidy(runbook.name).split())
    steps = tuple(filter(None, map(tidy, runbook.steps)))
    triggers = tuple(filter(None, map(tidy, runbook.triggers)))
    if not name or not (steps or triggers):
        raise InvalidInputError(f"{place}: a procedure needs a name, and steps or triggers.")
    given = " ".join(tidy(runbook.id or "").split())
    return Procedure(
        given or keyword(name.lower()).replace(" ", "-") or name, name, steps, triggers
    )


def _markdown(procedure: Procedure) -> str:
    # A heading loses a last "#" unless a closing one follows it.
    parts = ["# " + re.sub(r"#$", "# #", procedure.name), f"<!-- id: {procedure.id} -->"]
    if procedure.triggers:
        parts += ["## Triggers", "\n".join(_item("+ ", each) for each in procedure.triggers)]
    if procedure.steps:
        numbered = (_item(f"{number}. ", step) for number, step in enumerate(procedure.steps, 1))
        parts += ["## Steps", "\n".join(numbered)]
    return "\n\n".join(parts) + "\n"


def _item(marker: str, text: str) -> str:
    return marker + re.sub(r"\n(?=.)", "\n" + " " * len(marker), text)


@dataclass(slots=True)
class _Section:
    line: int
    level: int
    title: str
    id: str | None = None
    blocks: list[str] = field(default_factory=list)  # paragraphs and list items, as written
    has_list: bool = False

    @property
    def is_part(self) -> bool:
        name = keyword(self.title)
        return self.level > 1 and bool(_TRIGGERS.fullmatch(name) or _STEPS.fullmatch(name))


def _from_markdown(markdown: str, default_name: str) -> dict[int, _Runbook]:
    """The runbooks, by the line that each starts on."""
    document = parse_markdown(markdown)
    stated = document.front_matter
    opening = _Section(1, 0, stated.get("title", default_name), stated.get("id"))
    sections = _sections(document, opening)
    level = _procedure_level(sections, has_title="title" in stated)
    runbooks: dict[int, _Runbook] = {}
    for section in sections:
        if section.level <= level:
            runbook = runbooks[section.line] = _Runbook(id=section.id, name=section.title)
            # Prose under a higher heading introduces the procedures, and is not one itself.
            if section.level == level or section.has_list:
                runbook.steps += section.blocks
        elif _TRIGGERS.fullmatch(keyword(section.title)):
            runbook.triggers += section.blocks
        elif _STEPS.fullmatch(keyword(section.title)):
            runbook.steps += section.blocks
        else:  # "Rollback" or "Step 2: restart" would lose its sense without its heading
            runbook.steps.append("\n".join([section.title, *section.blocks]))
    runbooks = {line: each for line, each in runbooks.items() if each.steps or each.triggers}
    if len(runbooks) == 1:
        [only] = runbooks.values()
        only.id = only.id or opening.id
    return runbooks


def _sections(document: MarkdownDocument, opening: _Section) -> list[_Section]:
    lines, tokens, sections = document.lines, document.tokens, [opening]
    for index, token in enumerate(tokens):
        is_item = token.type == "list_item_open" and token.level == 1
        if not token.map or (token.level and not is_item) or token.type.endswith("list_open"):
            continue
        source, section = lines[slice(*token.map)], sections[-1]
        block = _item_text(source) if is_item else "\n".join(source).strip()
        if token.type == "heading_open":
            title, _ = split_heading(tokens[index + 1].content)
            sections.append(_Section(token.map[0] + 1, int(token.tag[1]), title))
        elif token.type == "comment":
            section.id = stated[1] if (stated := _ID.match(block)) else section.id
        elif token.type in ("fence", "code_block") and section.blocks:
            section.blocks[-1] += f"\n{block}"  # a command belongs to the step above it
        elif token.type != "hr":
            section.blocks.append(block)
            section.has_list |= is_item
    return sections


def _item_text(lines: list[str]) -> str:
    marker = _MARKER.match(lines[0])
    width = marker.end() if marker else 0
    rest = (re.sub(f"^ {{0,{width}}}", "", line) for line in lines[1:])
    return "\n".join([lines[0][width:], *rest]).strip()


def _procedure_level(sections: list[_Section], *, has_title: bool) -> int:
    """The level of the headings that have an id, "Steps" or "Triggers", or else of the title.

    Other headings divide one runbook, whatever their words. Level 0 is the file itself.
    """
    marked = {index for index, section in enumerate(sections) if section.id and section.level}
    above: list[int] = []
    for index, section in enumerate(sections):
        above = [each for each in above if sections[each].level < section.level]
        if section.is_part:
            marked.add(above[-1])
        above.append(index)
    if marked:
        level = min(sections[index].level for index in marked)
        peers = {index for index, section in enumerate(sections) if section.level == level}
        if len(peers & marked) * 2 >= len(peers):
            return level
    levels = [section.level for section in sections[1:]]
    top = min(levels, default=0)
    is_alone = levels.count(top) == 1 and levels[0] == top
    if has_title:
        return top if top == 1 and is_alone else 0
    return top if top == 1 or is_alone else 0
