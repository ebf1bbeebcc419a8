"""Thinking signatures that bind a block to the history before it, as the newest models' do."""

import secrets

from tests.support.claude_requests import THINKING, canonical, digest


def sign(request):
    """A signature is the prefix's hash, the block's own id, and the id of the block before it."""
    *_, (prefix, previous, _) = _walk(request)
    return f"{prefix}.{secrets.token_hex(4)}.{previous}"


def thinking_problems(request, calls_made_after_thinking):
    kept = [step for step in _walk(request) if step[2]]
    for prefix, previous, block in kept:
        parts = block.get("signature", "").split(".")
        if len(parts) != 3 or block.get("thinking") != "":
            yield "Invalid `signature` in `thinking` block"
        elif parts[0] != prefix or previous not in ("", parts[2]):
            yield "Invalid `thinking` block: it is bound to a different conversation"
    # Leaving out every thinking block is the documented recovery, so that always passes.
    if kept and len(request.turns) > 1:
        _, open_turn = request.turns[-2]
        ours = any(block.get("id") in calls_made_after_thinking for block in open_turn)
        if ours and not any(block["type"] in THINKING for block in open_turn):
            yield "The assistant turn with an open tool call must keep its `thinking` blocks"


def _walk(request):
    """Yields (prefix, previous id, block) at each thinking block, and with None at the end."""
    prefix = digest([canonical(part) for part in (*request.tools, *request.system_blocks)])
    previous = ""
    for role, block in request.blocks:
        if block["type"] in THINKING:
            yield prefix, previous, block
            previous = block.get("signature", "").partition(".")[2].partition(".")[0]
        else:
            prefix = digest(prefix, role, canonical(block))
    yield prefix, previous, None
