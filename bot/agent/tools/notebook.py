"""Claude's own memory tool, on one customer's notebook. Memory checks the paths and sizes."""

from dataclasses import replace
from typing import Literal

from pydantic import BaseModel

from bot.agent.tools.tool import Json, Result, Tool, parse
from bot.agent.turn import Turn
from memory import InvalidInputError, NotFoundError, Page

ROOT = "/memories"
INDEX = f"{ROOT}/index.md"
LONGEST_INDEX = 2000


class Edit(BaseModel):
    command: Literal["view", "create", "str_replace", "insert", "delete", "rename"]
    path: str = ""
    view_range: tuple[int, int] | None = None
    file_text: str | None = None
    old_str: str = ""
    new_str: str = ""
    insert_line: int = 0
    insert_text: str = ""
    old_path: str = ""
    new_path: str = ""


async def index(turn: Turn) -> str:
    """The page that is loaded on every turn. The others are read on demand."""
    page = await turn.memory.notebook.read(INDEX)
    if page is None:
        return f"Empty. Keep a short list of your pages in {INDEX}; it is shown on every turn."
    turn.saw([page.key])
    return page.text[:LONGEST_INDEX]


async def _run(turn: Turn, given: Json) -> Result:
    edit = parse(Edit, given)
    for path in (edit.old_path, edit.new_path) if edit.command == "rename" else (edit.path,):
        is_root = edit.command == "view" and path == ROOT
        if not (is_root or path.startswith(f"{ROOT}/")):
            raise InvalidInputError(f"Every path must be under {ROOT}/.")
    if edit.command == "view":
        return replace(await _view(turn, edit), is_evidence=False)
    if edit.command == "delete":
        await turn.memory.notebook.delete(edit.path, ticket_id=turn.ticket_id)
    elif edit.command == "rename":
        page = await _page(turn, edit.old_path)
        if await turn.memory.notebook.read(edit.new_path):
            raise InvalidInputError(f"{edit.new_path} already exists.")
        await _write(turn, edit.new_path, page.text)
        await turn.memory.notebook.delete(edit.old_path, ticket_id=turn.ticket_id)
    else:
        await _write(turn, edit.path, await _new_text(turn, edit))
    return Result("Done.")


async def _view(turn: Turn, edit: Edit) -> Result:
    folder = edit.path.rstrip("/") + "/"
    pages = [each for each in await turn.memory.notebook.pages() if each.path.startswith(folder)]
    if pages or folder == f"{ROOT}/":
        listing = "\n".join(f"{len(each.text)}\t{each.path}" for each in pages)
        return Result(listing or "No pages yet.", sources=tuple(each.key for each in pages))
    page = await _page(turn, edit.path)
    first, last = edit.view_range or (1, -1)
    lines = list(enumerate(page.text.splitlines(), 1))
    wanted = lines[max(first, 1) - 1 : None if last < 0 else last]
    return Result("\n".join(f"{n}\t{line}" for n, line in wanted), sources=(page.key,))


async def _new_text(turn: Turn, edit: Edit) -> str:
    if edit.command == "create":
        if edit.file_text is None:
            raise InvalidInputError("create needs file_text.")
        return edit.file_text
    text = (await _page(turn, edit.path)).text
    if edit.command == "str_replace":
        if not edit.old_str or text.count(edit.old_str) != 1:
            raise InvalidInputError("old_str must occur exactly once in the page.")
        return text.replace(edit.old_str, edit.new_str)
    lines = text.splitlines()
    if not 0 <= edit.insert_line <= len(lines):
        raise InvalidInputError(f"insert_line must be between 0 and {len(lines)}.")
    lines.insert(edit.insert_line, edit.insert_text.rstrip("\n"))
    return "\n".join(lines)


async def _page(turn: Turn, path: str) -> Page:
    if page := await turn.memory.notebook.read(path):
        turn.saw([page.key])
        return page
    raise NotFoundError(f"There is no page {path}.")


async def _write(turn: Turn, path: str, text: str) -> None:
    await turn.memory.notebook.write(
        path, text, ticket_id=turn.ticket_id, sources=tuple(turn.sources)
    )


notebook = Tool({"type": "memory_20250818", "name": "memory"}, _run, logged=False)
