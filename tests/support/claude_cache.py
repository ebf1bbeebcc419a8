"""Prompt caching, as `usage` reports it. A token is four characters."""

import json

from tests.support.claude_requests import THINKING, canonical, digest, nested

SHORTEST_PREFIX = 512
LOOK_BACK = 20
SECONDS = {"5m": 300, "1h": 3600}  # for which an entry lasts after its last use
TOKENS_PER_IMAGE_OR_PDF = 1500


class PromptCache:
    def __init__(self):
        self._entries = {}  # by prefix: its lifetime, and when it was last used

    def clear(self):
        self._entries.clear()

    def usage(self, request, now=0):
        """Unless a time is given, nothing expires."""
        self._entries = {
            key: (ttl, at) for key, (ttl, at) in self._entries.items() if now - at < SECONDS[ttl]
        }
        prefixes = list(_prefixes(request))
        marks = [index for index, (_, _, marked) in enumerate(prefixes) if marked]
        if request.body.get("cache_control"):
            marks.append(len(prefixes) - 1)
        reachable = (
            prefix for mark in marks for prefix in prefixes[max(0, mark - LOOK_BACK) : mark + 1]
        )
        hits = [(size, key) for key, size, _ in reachable if key in self._entries]
        read, hit = max(hits, default=(0, None))
        if hit:
            self._entries[hit] = self._entries[hit][0], now
        written = [prefixes[mark] for mark in marks if prefixes[mark][1] >= SHORTEST_PREFIX]
        self._entries |= {key: (ttl or "5m", now) for key, _, ttl in written}
        cached = max([read, *(size for _, size, _ in written)])
        hour = max([read, *(size for _, size, ttl in written if ttl == "1h")])
        request.cached_for_an_hour = hour - read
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
    """(hash, tokens so far, any mark's ttl) after each tool, system block and message block."""
    settings = [request.body.get(name) for name in ("output_config", "thinking", "tool_choice")]
    settings.append(bool(request.media))
    parts = [(None, part) for part in (*request.tools, *request.system_blocks)]
    parts += [([role, settings], block) for role, block in request.blocks]
    key, size = request.model, 0
    for context, part in parts:
        key, size = digest(key, context, canonical(part)), size + tokens(part)
        marks = (block["cache_control"] for block in nested([part]) if block.get("cache_control"))
        yield key, size, next((mark.get("ttl", "5m") for mark in marks), None)
