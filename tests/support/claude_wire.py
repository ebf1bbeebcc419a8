"""A scripted reply as the API sends it: one JSON message, or a stream of events."""

import json
import secrets

from aiohttp import web

from tests.support.claude_cache import tokens
from tests.support.claude_replies import as_summary, overloaded
from tests.support.claude_schemas import instance
from tests.support.claude_thinking import sign

DELTA_LENGTH = 200


def compose(reply, request):
    content = [{"type": "thinking", "thinking": "", "signature": sign(request)}]
    content += [_block(block, request) for block in reply.blocks]
    refused = reply.stop_reason == "refusal"
    hour, written = request.cached_for_an_hour, request.usage["cache_creation_input_tokens"]
    lifetimes = {"ephemeral_1h_input_tokens": hour, "ephemeral_5m_input_tokens": written - hour}
    output = sum(map(tokens, content))
    return {
        "id": f"msg_{secrets.token_hex(12)}",
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "content": content,
        "stop_reason": reply.stop_reason,
        "stop_sequence": None,
        "stop_details": {"type": "refusal", "category": None} if refused else None,
        "usage": request.usage | {"output_tokens": output, "cache_creation": lifetimes},
    }


def error_response(reply):
    body = {"type": "error", "error": reply.error}
    headers = {"request-id": f"req_{secrets.token_hex(8)}"} | reply.headers
    return web.json_response(body, status=reply.status, headers=headers)


def whole(http, message, reply):
    if reply.breaks == "error":
        return error_response(overloaded())
    if reply.breaks == "drop" and http.transport:
        http.transport.close()
    return web.json_response(message)


def server_sent(event):
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


async def streamed(http, message, reply, frame=server_sent, content_type="text/event-stream"):
    events = list(_events(message, cut=any(block.get("cut") for block in reply.blocks)))
    if reply.breaks:
        # Stop inside the last block: before its own stop event and the message's two.
        del events[-3:]
    if reply.breaks == "error":
        events.append({"type": "error", "error": overloaded().error})
    response = web.StreamResponse(headers={"content-type": content_type})
    try:
        await response.prepare(http)
        for event in events:
            await response.write(frame(event))
    except ConnectionError:
        return response
    if reply.breaks == "drop" and http.transport:
        http.transport.close()
    return response


def _block(block, request):
    if block["type"] == "tool_use":
        arguments = dict(list(block["input"].items())[: -1 if block.get("cut") else None])
        identity = {"id": f"toolu_{secrets.token_hex(12)}", "name": block["name"]}
        return {"type": "tool_use", **identity, "input": arguments}
    if block["type"] == "json":
        is_summary = request.schema.get("title") == "ProposedSummary"
        fields = as_summary(block["fields"]) if is_summary else block["fields"]
        text = json.dumps(instance(request.schema, fields), default=str)
    else:
        text = block["text"]
    if block.get("cites"):
        return {"type": "text", "text": text, "citations": _citations(block["cites"], request)}
    return {"type": "text", "text": text[: len(text) // 2 + 1] if block.get("cut") else text}


def _citations(wanted, request):
    passages = [
        {
            "type": "search_result_location",
            "source": result["source"],
            "title": result["title"],
            "search_result_index": index,
            "start_block_index": start,
            "end_block_index": start + 1,
            "cited_text": passage["text"],
        }
        for index, result in enumerate(request.search_results)
        if result.get("citations", {}).get("enabled")
        for start, passage in enumerate(result["content"])
    ]
    found = (next((e for e in passages if words in e["cited_text"]), None) for words in wanted)
    return [each for each in found if each]


def _events(message, cut):
    ending = {name: message[name] for name in ("stop_reason", "stop_sequence", "stop_details")}
    usage = message["usage"]
    opening = {"content": [], "usage": usage | {"output_tokens": 1}} | dict.fromkeys(ending)
    yield {"type": "message_start", "message": message | opening}
    yield {"type": "ping"}
    for index, block in enumerate(message["content"]):
        empty, deltas = _deltas(block, cut and block is message["content"][-1])
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": ending, "usage": usage}
    yield {"type": "message_stop"}


def _deltas(block, cut):
    if block["type"] == "thinking":
        return {"signature": ""}, [{"type": "signature_delta", "signature": block["signature"]}]
    if block["type"] == "text":
        cites = [{"type": "citations_delta", "citation": e} for e in block.get("citations", ())]
        texts = [{"type": "text_delta", "text": piece} for piece in _pieces(block["text"])]
        return {"text": ""} | ({"citations": []} if cites else {}), [*cites, *texts]
    source = json.dumps(block["input"])
    pieces = _pieces(source[:-1] if cut else source)
    return {"input": {}}, [{"type": "input_json_delta", "partial_json": p} for p in pieces]


def _pieces(text):
    """At least two, so that a client which keeps only one delta is found out."""
    step = max(1, min(DELTA_LENGTH, len(text) // 2))
    return [text[start : start + step] for start in range(0, len(text), step)]
