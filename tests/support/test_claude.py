import asyncio
import base64
from typing import Literal

import anthropic
import pytest
from pydantic import BaseModel, Field

from tests.support import claude as fake
from tests.support.claude import FakeClaude
from tests.support.claude_replies import Gate, call, say

MARK = {"cache_control": {"type": "ephemeral"}}
TOOL = {"name": "search", "input_schema": {"type": "object"}}
USE = {"type": "tool_use", "id": "toolu_1", "name": "search", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "toolu_1", "content": "found"}


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def text(words):
    return {"type": "text", "text": words}


def image(media_type, data):
    source = {"type": "base64", "media_type": media_type, "data": base64.b64encode(data).decode()}
    return {"type": "image", "source": source}


def output(schema):
    return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}


def closed(**fields):
    return {"type": "object", "properties": fields, "additionalProperties": False}


def round_trip(message):
    results = [RESULT | {"tool_use_id": b.id} for b in message.content if b.type == "tool_use"]
    return [assistant([block.to_dict() for block in message.content]), user(results)]


@pytest.fixture
async def claude():
    async with FakeClaude.start() as claude:
        yield claude


@pytest.fixture
async def client(claude):
    options = {"base_url": claude.url, "api_key": claude.api_key, "max_retries": 0}
    async with anthropic.AsyncAnthropic(**options) as client:
        yield client


@pytest.fixture
def ask(client):
    async def ask(stream=True, **options):
        usual = {"model": "claude-sonnet-5-6", "max_tokens": 4096, "messages": [user("Hello")]}
        if not stream:
            return await client.messages.create(**usual | options)
        async with client.messages.stream(**usual | options) as events:
            return await events.get_final_message()

    return ask


@pytest.mark.parametrize("stream", [True, False])
async def test_a_tool_loop(claude, ask, stream):
    claude.answers.add(say("Looking.") + call("search", query="é" * 500))
    claude.answers.default = lambda request: f"{request.question}: {request.results('search')}"
    first = await ask(stream, tools=[TOOL])
    assert [block.type for block in first.content] == ["thinking", "text", "tool_use"]
    assert (first.stop_reason, first.content[2].input) == ("tool_use", {"query": "é" * 500})

    second = await ask(stream, tools=[TOOL], messages=[user("Hello"), *round_trip(first)])
    assert second.content[1].text == "Hello: ['found']"
    assert all(part in claude.requests[-1].text for part in ("Hello", "Looking.", "éé", "found"))


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"extra_body": {"temperature": 0}}, "temperature"),
        ({"thinking": {"type": "disabled"}}, "adaptive"),
        ({"tools": [TOOL], "tool_choice": {"type": "any"}}, "tool_choice"),
        ({"tools": [TOOL, TOOL]}, "unique"),
        ({"tools": [TOOL | {"name": "a.b"}]}, "pattern"),
        ({"tools": [TOOL | {"strict": True}]}, "additionalProperties"),
        ({"tools": [{"type": "memory_20250818", "name": "notes"}]}, "memory"),
        ({"system": [text(" ")]}, "non-whitespace"),
        ({"messages": [user([])]}, "non-empty"),
        ({"messages": [assistant("a"), user("b")]}, "first message"),
        ({"messages": [user("a"), assistant("b")]}, "prefill"),
        ({"messages": [user("a"), assistant([USE]), user("b")]}, "without `tool_result`"),
        ({"messages": [user([RESULT])]}, "must match"),
        ({"messages": [user("a"), assistant([USE]), user([text("b"), RESULT])]}, "come before"),
        ({"messages": [user("a"), *[assistant([USE]), user([RESULT])] * 2]}, "unique"),
        ({"messages": [user([text("a") | MARK] * 4)], **MARK}, "maximum of 4"),
        ({"messages": [user([image("image/svg+xml", b"<svg>")])]}, "not supported"),
        ({"messages": [user([image("image/png", b"GIF89a")])]}, "does not match"),
        (output(closed(a={"type": "string", "maxLength": 3})), "maxLength"),
        (output(closed(a={"$ref": "#"})), "Recursive"),
        (output(closed(**{f"f{n}": {"type": "string"} for n in range(25)})), "optional"),
    ],
)
async def test_what_the_api_rejects(claude, ask, options, problem):
    with pytest.raises(anthropic.BadRequestError, match=problem):
        await ask(**options)
    assert len(claude.rejected) == 1


async def test_what_it_accepts(claude, ask):
    memory = {"type": "memory_20250818", "name": "memory"}
    picture = image("image/png", b"\x89PNG\r\n")
    messages = [user("a"), user([picture]), assistant([USE]), user([RESULT | MARK])]
    await ask(tools=[memory, TOOL], tool_choice={"type": "none"}, messages=messages)
    assert claude.requests[0].media == [picture]


async def test_the_key_and_the_model_are_checked(claude, client, ask):
    assert (await client.models.retrieve("claude-haiku-5-5")).id == "claude-haiku-5-5"
    with pytest.raises(anthropic.NotFoundError):
        await ask(model="claude-2")
    claude.api_key = "another"
    with pytest.raises(anthropic.AuthenticationError):
        await ask()


async def test_thinking_is_bound_to_what_came_before(claude, ask):
    claude.answers.default = call("search")
    history = [user("Hello")]
    for _ in range(3):
        history += round_trip(await ask(messages=history))

    def without_thinking(*turns):
        return [assistant(m["content"][1:]) if n in turns else m for n, m in enumerate(history)]

    await ask(messages=[user([text("Hello") | MARK]), *history[1:]])
    await ask(messages=without_thinking(1))
    await ask(messages=without_thinking(1, 3, 5), system="Changed")
    for change in (
        {"system": "Changed"},
        {"tools": [TOOL]},
        {"messages": [user("Edited"), *history[1:]]},
        {"messages": without_thinking(3)},
    ):
        with pytest.raises(anthropic.BadRequestError, match="bound to a different conversation"):
            await ask(**{"messages": history} | change)
    with pytest.raises(anthropic.BadRequestError, match="open tool call"):
        await ask(messages=without_thinking(5))


async def test_a_paused_turn_may_be_sent_back(claude, ask):
    claude.answers.add(say("Half").stopping("pause_turn"), "Rest")
    paused = await ask()
    resumed = await ask(messages=[user("Hello"), round_trip(paused)[0]])
    assert resumed.content[1].text == "Rest"


async def test_the_cache_holds_marked_prefixes_that_are_long_enough(ask):
    system = [text("Be kind. " * 400) | MARK]
    first = (await ask(system=system)).usage
    second = (await ask(system=system, messages=[user("Another question")])).usage
    assert second.cache_read_input_tokens == first.cache_creation_input_tokens > 512
    assert (first.cache_read_input_tokens, second.cache_creation_input_tokens) == (0, 0)
    assert (await ask(system=system, tools=[TOOL])).usage.cache_read_input_tokens == 0
    assert (await ask(system=[text("Short") | MARK])).usage.cache_creation_input_tokens == 0


class Fact(BaseModel):
    key: str
    kind: Literal["setup", "preference"]
    message: int = Field(ge=1)


class Summary(BaseModel):
    title: str = Field(min_length=3)
    facts: list[Fact]
    fix: Fact | None


async def test_structured_replies_fill_in_what_the_script_leaves_out(claude, ask):
    claude.answers.add("Not for structured calls")
    claude.extractions.add({"facts": [{"key": "plan"}], "fix": {"message": 4}})

    async def summary():
        message = await ask(False, **output(anthropic.transform_schema(Summary)))
        return Summary.model_validate_json(message.content[1].text)

    scripted, default = await summary(), await summary()
    assert scripted.facts == [Fact(key="plan", kind="setup", message=1)]
    assert scripted.fix.message == 4
    assert (default.facts, default.fix) == ([], None)


@pytest.mark.parametrize("stream", [True, False])
async def test_replies_that_stop_badly(claude, ask, stream):
    cut = fake.cut_off(call("search", query="a", limit=3))
    claude.answers.add(cut, fake.refusal("I can"), fake.early_end())
    message = await ask(stream)
    assert (message.stop_reason, message.content[1].input) == ("max_tokens", {"query": "a"})
    assert [(await ask(stream)).stop_reason for _ in range(2)] == ["refusal", None]


@pytest.mark.parametrize(
    ("reply", "error", "status"),
    [
        (fake.rate_limited(), anthropic.RateLimitError, 429),
        (fake.overloaded(), anthropic.OverloadedError, 529),
        (fake.spend_limit(), anthropic.BadRequestError, 400),
        (fake.stream_error(), anthropic.APIStatusError, 200),
        (fake.dropped(), anthropic.APIConnectionError, None),
    ],
)
async def test_scripted_failures(claude, ask, reply, error, status):
    claude.answers.add(reply)
    with pytest.raises(error) as caught:
        await ask()
    assert getattr(caught.value, "status_code", None) == status
    assert not claude.rejected


async def test_a_gate_holds_only_its_own_reply(claude, ask):
    gate = Gate()
    claude.answers.add(say("Slow").behind(gate), "Quick")
    slow = asyncio.create_task(ask())
    await gate.reached()
    assert (await ask()).content[1].text == "Quick"
    assert not slow.done()
    gate.open()
    assert (await slow).content[1].text == "Slow"


async def test_a_broken_script_fails_the_test():
    async def broken(request):
        raise LookupError("typo")

    with pytest.raises(LookupError, match="typo"):
        async with (
            FakeClaude.start() as claude,
            anthropic.AsyncAnthropic(base_url=claude.url, api_key=claude.api_key) as client,
        ):
            claude.answers.default = broken
            with pytest.raises(anthropic.InternalServerError):
                await client.messages.create(
                    model="claude-sonnet-5-6", max_tokens=9, messages=[user("a")]
                )
