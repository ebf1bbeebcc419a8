"""The only caller of Claude. Every way that a call can fail leaves here as a `JobError`."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Self, TypeVar

import anthropic
import anyio
import structlog
from anthropic.types import Message
from pydantic import BaseModel, ValidationError

from bot.agent.prices import DEAREST_MODEL, cost, highest_cost, unpriced
from bot.agent.providers import Provider, connect
from bot.agent.tools.tool import Json, text_block
from bot.jobs.job import JobError
from bot.settings import QUOTING, Settings
from bot.store import spending
from bot.store.spending import Usage
from memory import InvalidInputError, MemoryManager
from memory.text import mask, one_line

CALL_SECONDS = 120
MAX_TOKENS = 8192  # thinking spends these too
LONGEST_WAIT = 30  # for a rate limit; a customer is better served by a person than by more
_PROBE_WORDS = 200
_PING: list[Any] = [{"role": "user", "content": "ping"}]
_NO_EFFORT = ("haiku-4", "sonnet-4-5")
# The parts of `output_config` that a call can do without, and the words of a 400 that refuses each.
_REFUSALS = {"effort": "effort", "format": "output|schema|format"}

M = TypeVar("M", bound=BaseModel)

log = structlog.get_logger()


class ModelError(JobError):
    def __init__(
        self, cause: str, *, permanent: bool = False, wait: float = 0, reason: str = ""
    ) -> None:
        super().__init__(f"claude:{cause}", permanent=permanent, wait=wait, reason=reason)


class Claude:
    def __init__(self, provider: Provider, settings: Settings, memory: MemoryManager) -> None:
        self.provider = provider
        self._client = provider.client
        self._settings = settings
        self._memory = memory
        is_known = provider.is_cloud or provider.server == "api.anthropic.com"
        self._takes_search_results = True if is_known else None
        self._refused: set[tuple[str, str]] = set()  # a model, and a part of `output_config`
        self._ignore_format: set[str] = set()  # models that took a schema, and wrote something else

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: Settings, memory: MemoryManager) -> AsyncIterator[Self]:
        provider = await asyncio.to_thread(connect, settings)
        # The SDK's transport would import these on the loop, during the first answer.
        await asyncio.to_thread(lambda: (anyio.connect_tcp, anyio.create_memory_object_stream))
        await asyncio.to_thread(import_module, "opentelemetry.propagate")
        for model in await asyncio.to_thread(unpriced, *settings.models):  # this loads the prices
            log.warning("model_has_no_price", model=model, counted_as=DEAREST_MODEL)
        async with provider.client:
            yield cls(provider, settings, memory)

    async def reply(
        self,
        usage: list[Usage],
        *,
        system: Sequence[Json],
        tools: Sequence[Json],
        messages: Sequence[Json],
        max_tokens: int = MAX_TOKENS,
        may_call: bool = True,
    ) -> Message:
        """The call's cost is added to `usage`, which the caller stores with its own result."""
        return await self._call(
            usage,
            self._settings.casekeep_model,
            system=self._kept_for_an_hour(system),
            tools=tools,
            tool_choice={"type": "auto" if may_call else "none"},
            messages=messages,
            max_tokens=max_tokens,
        )

    async def structured(
        self, ticket_key: str | None, instructions: str, text: str, schema: type[M]
    ) -> M:
        model, usage = self._settings.casekeep_summary_model, list[Usage]()
        try:
            # Not `messages.parse`, which raises on cut-off text before we see why, or what it cost.
            message = await self._call(
                usage,
                model,
                anthropic.transform_schema(schema),
                system=instructions,
                messages=[{"role": "user", "content": text}],
                max_tokens=MAX_TOKENS * 2,
            )
        finally:
            await spending.record_alone(self._memory, usage, ticket_key)
        if message.stop_reason != "end_turn":
            raise ModelError(str(message.stop_reason), permanent=message.stop_reason == "refusal")
        written = text_of(message)  # if only the prompt asked for JSON, words may surround it
        try:
            return schema.model_validate_json(written[written.find("{") : written.rfind("}") + 1])
        except ValidationError:
            self._ignore_format.add(model)
            raise ModelError("invalid_output") from None

    def extractor_for(self, ticket_key: str | None) -> "ClaudeExtractor | None":
        if self._settings.casekeep_summary_model.lower() == QUOTING:
            return None
        return ClaudeExtractor(self, ticket_key)

    async def takes_search_results(self) -> bool:
        """Another server may drop them without an error, so it is asked once to count some."""
        if self._takes_search_results is None:
            try:
                self._takes_search_results = await self._counts_search_results()
            except ModelError as error:
                if not error.permanent:
                    return False  # text always works, and the next turn asks again
                self._takes_search_results = False
        return self._takes_search_results

    async def _counts_search_results(self) -> bool:
        counts = []
        for words in (1, _PROBE_WORDS):
            found: Json = {"type": "search_result", "source": "a", "title": "a"}
            found["content"] = [text_block("ping " * words)]
            asked = {"role": "user", "content": [found, text_block("ping")]}
            counts.append(await self._count(self._settings.casekeep_model, messages=[asked]))
        return counts[1] - counts[0] > _PROBE_WORDS / 2

    async def check(self, tools: Sequence[Json] = ()) -> list[str]:
        """What stands in the way of answering with these tools, and of summarizing."""
        problems = []
        for model in self._settings.models:
            try:
                bare = await self._size(model)
                if tools and model == self._settings.casekeep_model:
                    added = await self._size(model, tools=tools) - bare
                    # A token is about four characters, so with this few they were lost.
                    if added < len(json.dumps(tools)) / 10:
                        problems.append(
                            f"{self.provider.server} drops the tools without an error: "
                            f"{len(tools)} of them added {added} tokens to a request. Use a "
                            "server and a model that take tools."
                        )
            except ModelError as error:
                problems.append(self._explain(error, model))
                if error.cause not in ("claude:http_400", "claude:http_404"):
                    break
        return problems

    def _explain(self, error: ModelError, model: str) -> str:
        server, credential = self.provider.server, self.provider.credential
        match error.cause.removeprefix("claude:"):
            case "credentials":
                return f"Signing in with {credential} failed ({error}). Renew them."
            case "http_401" | "http_403":
                return (
                    f"{server} rejected {credential} ({error}). Check the value, and its right "
                    f"to call {model}."
                )
            case "http_404":
                return f"{server} has no model {model!r}. Check the model settings."
            case "http_400":
                return (
                    f"{server} refused a request like the bot's to {model} ({error}). If that "
                    "names a tool, take it out of CASEKEEP_MCP_CONFIG. If not, check the model."
                )
        return f"{server} did not answer ({error}). Check {self.provider.url_variable}."

    async def _size(self, model: str, **request: Any) -> int:
        """The tokens that the server finds in a request. Counting is free where it is offered."""
        if not self.provider.is_cloud:
            try:
                return await self._count(model, messages=_PING, **request)
            except ModelError as error:
                if error.cause != "claude:http_404":
                    raise
        usage: list[Usage] = []
        await self._call(usage, model, messages=_PING, max_tokens=16, **request)
        return usage[0].input_tokens + usage[0].cache_read_tokens + usage[0].cache_write_tokens

    async def _count(self, model: str, **request: Any) -> int:
        with self._translating():
            counted = await self._client.messages.count_tokens(model=model, timeout=10, **request)
        return counted.input_tokens

    async def _call(
        self, usage: list[Usage], model: str, schema: Json | None = None, **request: Any
    ) -> Message:
        """Does without what the model refuses, which a deployment's name does not give away."""
        output: Json = {} if any(family in model for family in _NO_EFFORT) else {"effort": "low"}
        if schema:
            output["format"] = {"type": "json_schema", "schema": schema}
        refused = {part for part in output if (model, part) in self._refused}
        while True:
            kept = {part: value for part, value in output.items() if part not in refused}
            extra: Json = {"output_config": kept} if kept else {}
            if schema:
                is_enforced = "format" in kept and model not in self._ignore_format
                system = _asking_for_json(request["system"], schema, is_enforced)
                extra["system"] = self._kept_for_an_hour([text_block(system)])
            try:
                message = await self._stream(usage, model, request | extra)
            except ModelError as error:
                if (part := _refused_part(error, kept)) is None:
                    raise
                refused.add(part)
            else:
                # Only now is it known that leaving them out is what helped.
                self._refused |= {(model, part) for part in refused}
                return message

    def _kept_for_an_hour(self, system: Sequence[Json]) -> Sequence[Json]:
        """Most requests come over five minutes apart, by when the usual cache has expired."""
        if self.provider.is_cloud:  # where not every model is known to take this
            return system
        # What follows the first block, such as house rules, changes too often to be worth it.
        return [system[0] | {"cache_control": {"type": "ephemeral", "ttl": "1h"}}, *system[1:]]

    async def _stream(self, usage: list[Usage], model: str, request: Json) -> Message:
        with self._translating():
            async with (
                asyncio.timeout(CALL_SECONDS),
                self._client.messages.stream(model=model, **request) as stream,
            ):
                message = await stream.get_final_message()
        usage.append(_usage(model, message))
        if message.stop_reason is None:  # a stream that ends early raises nothing
            raise ModelError("ended_early")
        return message

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise ModelError("timeout") from None
        except anthropic.APIError as error:
            raise _translate(error) from None
        except self.provider.sign_in_errors as error:  # whose own words may quote a credential
            raise ModelError("credentials", reason=type(error).__name__) from None


@dataclass(frozen=True, slots=True)
class ClaudeExtractor:
    claude: Claude
    ticket_key: str | None

    async def extract(self, instructions: str, text: str, schema: type[M]) -> M:
        return await self.claude.structured(self.ticket_key, instructions, text, schema)


@asynccontextmanager
async def open_extractor(
    settings: Settings, memory: MemoryManager
) -> AsyncIterator[ClaudeExtractor]:
    """For commands that were asked to use the model."""
    async with Claude.open(settings, memory) as claude:
        if (extractor := claude.extractor_for(None)) is None:
            raise InvalidInputError("CASEKEEP_SUMMARY_MODEL is none. Set it to a Claude model.")
        yield extractor


def text_of(message: Message) -> str:
    return "".join(block.text for block in message.content if block.type == "text").strip()


def _usage(model: str, message: Message) -> Usage:
    counts = (
        message.usage.input_tokens,
        message.usage.output_tokens,
        message.usage.cache_read_input_tokens or 0,
        message.usage.cache_creation_input_tokens or 0,
    )
    written = message.usage.cache_creation
    priced = (*counts, written.ephemeral_1h_input_tokens if written else 0)
    dollars = cost(model, *priced)
    return Usage(model, *counts, dollars, highest_cost(*priced) if dollars is None else dollars)


def _asking_for_json(instructions: str, schema: Json, is_enforced: bool) -> str:
    """Some gateways ignore the format that a request sets, so the prompt always asks for JSON."""
    if is_enforced:
        keys = ", ".join(schema["properties"])
        return f"{instructions}\n\nReply with one JSON object. Its keys: {keys}."
    return f"{instructions}\n\nReply with one JSON object of this schema:\n{json.dumps(schema)}"


def _refused_part(error: ModelError, output: Json) -> str | None:
    if error.cause != "claude:http_400":
        return None
    named = (part for part in output if re.search(_REFUSALS[part], str(error), re.IGNORECASE))
    return next(named, None)


def _message_in(body: object) -> str:
    """Each cloud puts an error's message in another place."""
    match body:
        case {"message": str(message)} | {"Message": str(message)}:
            return message
        case {"error": inner} | [inner, *_]:
            return _message_in(inner)
    return ""


def _translate(error: anthropic.APIError) -> ModelError:
    if not isinstance(error, anthropic.APIStatusError):
        return ModelError("unreachable")
    status = error.status_code
    words = one_line(mask(error.api_message or _message_in(error.body)), 300)
    reason = ", ".join(filter(None, (error.type, words, error.request_id)))
    if status == 200:  # an error event in mid-stream
        return ModelError(str(error.type), reason=reason)
    retry_after = error.response.headers.get("retry-after", "")
    wait = min(float(retry_after), LONGEST_WAIT) if retry_after.isdecimal() else 0
    passing = status in (408, 409, 429) or status >= 500
    return ModelError(f"http_{status}", permanent=not passing, wait=wait, reason=reason)
