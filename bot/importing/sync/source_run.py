"""What the function that updates a source is given, and how it makes its HTTP requests.

A request waits as it is told to, retries passing faults, and limits the size of the reply.
"""

import asyncio
import json
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp
from yarl import URL

from bot.importing.read_results import Progress
from bot.settings import Settings
from bot.store import sync_states
from memory import CasekeepError, DocChanges, MemoryManager

RETRY_SECONDS = (1, 3)  # after a server error or a lost connection
_RATE_LIMIT_WAITS = 10
_DEFAULT_WAIT = 60
_LONGEST_WAIT = 24 * 3600
_JSON_BYTES = 200_000_000


class SyncError(CasekeepError):
    """A source cannot be read. The message names the cause and the fix, and holds no secret."""


@dataclass(slots=True)
class SourceRun:
    name: str
    url: str
    cursor: dict[str, Any]  # whatever the source saved last time
    settings: Settings
    memory: MemoryManager
    session: aiohttp.ClientSession
    tokens: dict[str, str]  # access tokens by address, which are never stored
    progress: Progress
    counts: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    async def save_cursor(self, **values: Any) -> None:
        """Call this only once everything before the cursor is stored."""
        self.cursor |= values
        await sync_states.save(self.memory.database, self.name, cursor=self.cursor)

    def count_docs(self, changes: DocChanges) -> None:
        self.counts.update(asdict(changes))


@dataclass(frozen=True, slots=True)
class HttpReply:
    status: int
    headers: Mapping[str, str]
    content_type: str
    charset: str | None
    body: bytes

    @property
    def redirects_to(self) -> str | None:
        return self.headers.get("Location") if self.status // 100 == 3 else None


async def fetch(
    session: aiohttp.ClientSession,
    method: str,
    url: URL,
    max_bytes: int,
    *,
    most_waits: int = _RATE_LIMIT_WAITS,
    **options: Any,
) -> HttpReply:
    """Redirects are not followed, so that credentials and requests stay on the given host."""
    pauses, waits = iter(RETRY_SECONDS), 0
    while True:
        try:
            reply = await _fetch_once(session, method, url, max_bytes, options)
        except (aiohttp.ClientError, TimeoutError) as error:
            if (pause := next(pauses, None)) is None:
                raise SyncError(f"{url.host} did not answer ({type(error).__name__})") from None
            await asyncio.sleep(pause)
            continue
        if reply.status == 429 or (reply.status >= 500 and "Retry-After" in reply.headers):
            waits += 1
            seconds = _seconds_to_wait(reply.headers.get("Retry-After", ""))
            if waits > most_waits or seconds > _LONGEST_WAIT:
                return reply
            await asyncio.sleep(seconds)
        elif reply.status >= 500 and (pause := next(pauses, None)) is not None:
            await asyncio.sleep(pause)
        else:
            return reply


async def _fetch_once(
    session: aiohttp.ClientSession, method: str, url: URL, max_bytes: int, options: dict[str, Any]
) -> HttpReply:
    async with session.request(method, url, allow_redirects=False, **options) as response:
        body = bytearray()
        async for chunk in response.content.iter_any():
            body += chunk
            if len(body) > max_bytes:
                raise SyncError(f"it is over the limit of {max_bytes // 10**6} MB")
        return HttpReply(
            response.status, response.headers, response.content_type, response.charset, bytes(body)
        )


def _seconds_to_wait(retry_after: str) -> float:
    with suppress(ValueError):
        return max(0, float(retry_after))
    with suppress(ValueError, TypeError):
        return max(0, (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds())
    return _DEFAULT_WAIT


class HttpStatusError(SyncError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True, slots=True)
class JsonApi:
    """A helpdesk's or a tracker's API. Each error names the setting that is the likely cause."""

    session: aiohttp.ClientSession
    base_url: str
    url_setting: str
    credential_settings: str
    waits: bool = True  # for a rate limit to pass. A poll loses nothing by leaving it to the next

    async def call(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        return dict(await self.read(await self.send(method, path, **options), path))

    async def send(self, method: str, path: str, **options: Any) -> HttpReply:
        url, most = URL(self.base_url + path), _RATE_LIMIT_WAITS if self.waits else 0
        try:
            return await fetch(self.session, method, url, _JSON_BYTES, most_waits=most, **options)
        except SyncError as error:
            raise SyncError(f"{error}. Check {self.url_setting}, and the network.") from None

    async def read(self, reply: HttpReply, path: str, kinds: tuple[type, ...] = (dict,)) -> Any:
        if 200 <= reply.status < 300:
            with suppress(ValueError):
                if isinstance(value := await asyncio.to_thread(json.loads, reply.body), kinds):
                    return value
        raise self.error(reply.status, path)

    def error(self, status: int, path: str) -> HttpStatusError:
        if status in (401, 403):
            text = f"Access was refused (HTTP {status}). Check {self.credential_settings}."
        elif status == 429 or status >= 500:
            text = f"The service is busy or down (HTTP {status}). The next sync carries on."
        else:
            where = URL(self.base_url + path).path
            text = (
                f"{where} did not answer as the API does (HTTP {status}). Check {self.url_setting}."
            )
        return HttpStatusError(status, text)
