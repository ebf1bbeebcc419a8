"""Prompt caching, as `usage` reports it. Entries never expire; a token is four characters."""

import json

from tests.support.claude_requests import THINKING, canonical, digest, nested

SHORTEST_PREFIX = 512
LOOK_BACK = 20
TOKENS_PER_IMAGE_OR_PDF = 1500


class PromptCache:
    def __init__(self):
        self._entries = set()

    def clear(self):
        self._entries.clear()

    def usage(self, request):
        prefixes = list(_prefixes(request))
        marks = [index for index, (_, _, marked) in enumerate(prefixes) if marked]
        if request.body.get("cache_control"):
            marks.append(len(prefixes) - 1)
        reachable = (
            prefix for mark in marks for prefix in prefixes[max(0, mark - LOOK_BACK) : mark + 1]
        )
        read = max((size for key, size, _ in reachable if key in self._entries), default=0)
        written = {key: size for key, size, _ in (prefixes[mark] for mark in marks)}
        written = {key: size for key, size in written.items() if size >= SHORTEST_PREFIX}
        self._entries.update(written)
        cached = max([read, *written.values()])
        return {
            "input_tokens": prefixes[-1][1] - cached,
            "cache_creation_input_tokens": cached - read,
            "cache_read_input_tokens": read,
        }


def count_tokens(request):
    return list(_prefixes(request))[-1][1]


def tokens(block):
    if isinstance(source := block.get("source"), dict) and source["type"] == "base64":
        return TOKENS_PER_IMAGE_OR_PDF
    if block.get("type") in THINKING:
        return 1
    rest = canonical(block)
    inner = sum(map(tokens, rest.pop("content", [])))
    return inner + len(json.dumps(rest, ensure_ascii=False)) // 4


def _prefixes(request):
    """(hash, tokens so far, is it marked) after each tool, system block and message block."""
    settings = [request.body.get(name) for name in ("output_config", "thinking", "tool_choice")]
    settings.append(bool(request.media))
    parts = [(None, part) for part in (*request.tools, *request.system_blocks)]
    parts += [([role, settings], block) for role, block in request.blocks]
    key, size = request.model, 0
    for context, part in parts:
        key, size = digest(key, context, canonical(part)), size + tokens(part)
        yield key, size, any(block.get("cache_control") for block in nested([part]))
