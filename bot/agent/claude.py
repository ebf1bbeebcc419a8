"""The only caller of Anthropic. Every way that a call can fail leaves here as a `JobError`."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Self, TypeVar

import anthropic
import anyio
import structlog
from anthropic.types import Message
from pydantic import BaseModel, ValidationError

from bot.agent.prices import DEAREST_MODEL, cost, highest_cost, unpriced
from bot.jobs.job import JobError
from bot.settings import QUOTING, Settings
from bot.store import spending
from bot.store.spending import Usage
from memory import InvalidInputError, MemoryManager
from memory.text import mask, one_line
from memory.tickets.proposals import ProposedSummary

CALL_SECONDS = 120
MAX_TOKENS = 8192  # thinking spends these too
LONGEST_WAIT = 30  # for a rate limit; a customer is better served by a person than by more
_PROBE_WORDS = 200
_NO_EFFORT = ("haiku-4", "sonnet-4-5")

M = TypeVar("M", bound=BaseModel)
Json = dict[str, Any]

log = structlog.get_logger()


class ModelError(JobError):
    def __init__(
        self, cause: str, *, permanent: bool = False, wait: float = 0, reason: str = ""
    ) -> None:
        super().__init__(f"claude:{cause}", permanent=permanent, wait=wait, reason=reason)


class Claude:
    def __init__(
        self, client: anthropic.AsyncAnthropic, settings: Settings, memory: MemoryManager
    ) -> None:
        self._client = client
        self._settings = settings
        self._memory = memory
        self._takes_search_results: bool | None = None

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: Settings, memory: MemoryManager) -> AsyncIterator[Self]:
        client = await asyncio.to_thread(
            anthropic.AsyncAnthropic,
            api_key=settings.secret("anthropic_api_key"),
            base_url=settings.anthropic_base_url,
            max_retries=0,  # jobs retry; the SDK would sleep for as long as it is told to
        )
        # The SDK's transport would import these on the loop, during the first answer.
        await asyncio.to_thread(lambda: (anyio.connect_tcp, anyio.create_memory_object_stream))
        await asyncio.to_thread(import_module, "opentelemetry.propagate")
        for model in await asyncio.to_thread(unpriced, *settings.models):  # this loads the prices
            log.warning("model_has_no_price", model=model, counted_as=DEAREST_MODEL)
        async with client:
            yield cls(client, settings, memory)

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
            {},
            system=system,
            tools=tools,
            tool_choice={"type": "auto" if may_call else "none"},
            messages=messages,
            max_tokens=max_tokens,
        )

    async def structured(
        self, ticket_key: str | None, instructions: str, text: str, schema: type[M]
    ) -> M:
        keys = ", ".join(schema.model_fields)
        usage: list[Usage] = []
        try:
            # Not `messages.parse`, which raises on cut-off text before we see why, or what it cost.
            message = await self._call(
                usage,
                self._settings.casekeep_summary_model,
                _output_format(schema),
                # Some gateways ignore the format above, so the prompt asks for it too.
                system=f"{instructions}\n\nReply with one JSON object. Its keys: {keys}.",
                messages=[{"role": "user", "content": text}],
                max_tokens=MAX_TOKENS * 2,
            )
        finally:
            await spending.record_alone(self._memory, usage, ticket_key)
        if message.stop_reason != "end_turn":
            raise ModelError(str(message.stop_reason), permanent=message.stop_reason == "refusal")
        try:
            return schema.model_validate_json(text_of(message).strip("`").removeprefix("json"))
        except ValidationError:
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
            except anthropic.APIError as error:
                if not _translate(error).permanent:
                    return False  # text always works, and the next turn asks again
                self._takes_search_results = False
        return self._takes_search_results

    async def _counts_search_results(self) -> bool:
        if self._client.base_url.host == "api.anthropic.com":
            return True
        counts = []
        for words in (1, _PROBE_WORDS):
            passage: Json = {"type": "text", "text": "ping " * words}
            found: Any = {
                "type": "search_result",
                "source": "a",
                "title": "a",
                "content": [passage],
            }
            counted = await self._client.messages.count_tokens(
                model=self._settings.casekeep_model,
                messages=[{"role": "user", "content": [found, {"type": "text", "text": "ping"}]}],
                timeout=10,
            )
            counts.append(counted.input_tokens)
        return counts[1] - counts[0] > _PROBE_WORDS / 2

    async def check(self, tools: Sequence[Json] = ()) -> list[str]:
        """What stands in the way of answering with these tools, and of summarizing.

        It only counts the tokens of each request, which is free.
        """
        requests: list[Json] = [
            {"model": self._settings.casekeep_model, "tools": list(tools)},
            {
                "model": self._settings.casekeep_summary_model,
                "output_config": _output_format(ProposedSummary),
            },
        ]
        problems = []
        for request in (each for each in requests if each["model"].lower() != QUOTING):
            try:
                await self._client.messages.count_tokens(
                    messages=[{"role": "user", "content": "ping"}], timeout=10, **request
                )
            except (anthropic.AuthenticationError, anthropic.PermissionDeniedError):
                return ["Anthropic rejected ANTHROPIC_API_KEY. Make a new key in its console."]
            except anthropic.NotFoundError:
                model = request["model"]
                problems.append(f"Anthropic has no model {model!r}. Check the model settings.")
            except anthropic.BadRequestError as error:
                problems.append(
                    f"Anthropic refused a request like the bot's ({_translate(error)}). If that "
                    "names a tool, take it out of CASEKEEP_MCP_CONFIG. If not, check the model."
                )
            except anthropic.APIError as error:
                return [
                    f"Anthropic did not answer ({_translate(error)}). Check ANTHROPIC_BASE_URL."
                ]
        return list(dict.fromkeys(problems))

    async def _call(self, usage: list[Usage], model: str, output: Json, **request: Any) -> Message:
        if not any(family in model for family in _NO_EFFORT):
            output = output | {"effort": "low"}
        if output:
            request["output_config"] = output
        try:
            async with (
                asyncio.timeout(CALL_SECONDS),
                self._client.messages.stream(model=model, **request) as stream,
            ):
                message = await stream.get_final_message()
        except TimeoutError:
            raise ModelError("timeout") from None
        except anthropic.APIError as error:
            raise _translate(error) from None
        usage.append(_usage(model, message))
        if message.stop_reason is None:  # a stream that ends early raises nothing
            raise ModelError("ended_early")
        return message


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
    dollars = cost(model, *counts)
    return Usage(model, *counts, dollars, highest_cost(*counts) if dollars is None else dollars)


def _output_format(schema: type[BaseModel]) -> Json:
    return {"format": {"type": "json_schema", "schema": anthropic.transform_schema(schema)}}


def _translate(error: anthropic.APIError) -> ModelError:
    if not isinstance(error, anthropic.APIStatusError):
        return ModelError("unreachable")
    status = error.status_code
    words = one_line(mask(error.api_message or ""), 300)
    reason = ", ".join(filter(None, (error.type, words, error.request_id)))
    if status == 200:  # an error event in mid-stream
        return ModelError(str(error.type), reason=reason)
    retry_after = error.response.headers.get("retry-after", "")
    wait = min(float(retry_after), LONGEST_WAIT) if retry_after.isdecimal() else 0
    passing = status in (408, 409, 429) or status >= 500
    return ModelError(f"http_{status}", permanent=not passing, wait=wait, reason=reason)
