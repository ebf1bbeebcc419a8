"""Files from the thread, as content for the model.

Text is fetched once and kept in the tool log, and Slack is asked on each turn whether the file
still exists. Images and PDFs are never stored, so the newest few are fetched again on each turn.
"""

import base64
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from bot.agent.tools.tool import Json, text_block
from bot.agent.tools.toolbox import fit
from bot.agent.turn import Turn, unanswered
from bot.slack.files import DeletedFileError, Files, SharedFile, UnreadableFileError
from memory import StaleError, ToolResult

MOST_FILES = 5  # in one turn, newest first
MOST_BYTES = 20_000_000  # as base64 this stays inside a request's 32 MB


async def attach(turn: Turn, files: Files, logged: Sequence[ToolResult]) -> dict[str, list[Json]]:
    """Content blocks, by the id of the message that each file came with."""
    order = {message.id: n for n, message in enumerate(turn.context.messages)}
    shared = [each for each in logged if each.message_id in order]
    shared.sort(key=lambda entry: order[entry.message_id or ""], reverse=True)
    newest = {message.id for message in unanswered(turn.context.messages)}
    blocks: dict[str, list[Json]] = defaultdict(list)
    room = MOST_BYTES
    for count, entry in enumerate(shared):
        reference = json.loads(entry.arguments)
        try:
            if entry.text:  # also past the limit, since a tool can read any stored text
                await files.look_up(reference)
            if count >= MOST_FILES:
                why = f"I read at most {MOST_FILES} files at a time"
                raise UnreadableFileError(reference.get("name") or "a file", why)
            file = await _read(turn, files, entry, reference)
            if (room := room - len(file.data or b"")) < 0:
                raise UnreadableFileError(file.name, "the files are too large together")
            content = await _content(file, entry.id)
            turn.saw([entry.key])
        except DeletedFileError:
            await turn.memory.tool_log.delete(turn.ticket_id, entry.id)
            raise StaleError("A file was deleted, so the turn starts again without it.") from None
        except UnreadableFileError as error:
            content = [text_block(str(error))]
            if entry.message_id in newest:
                turn.caveats.append(str(error))
        blocks[entry.message_id or ""] += content
    return blocks


async def _read(turn: Turn, files: Files, entry: ToolResult, reference: Json) -> SharedFile:
    if entry.text:
        return SharedFile(reference["id"], reference.get("name") or "", "text/plain", entry.text)
    file = await files.fetch({"id": reference["id"]})
    if file.text:
        named = json.dumps({"id": reference["id"], "name": file.name})
        await turn.memory.tool_log.add(
            turn.ticket_id, replace(entry, text=file.text, arguments=named)
        )
    return file


async def _content(file: SharedFile, result_id: str) -> list[Json]:
    label = text_block(f"The shared file {json.dumps(file.name)}:")
    if file.data is None:
        return [label, *await fit(file.text or "", result_id)]
    data = base64.b64encode(file.data).decode()
    kind = "document" if file.media_type == "application/pdf" else "image"
    source = {"type": "base64", "media_type": file.media_type, "data": data}
    return [label, {"type": kind, "source": source}]
