"""The Web API client, who we are in the workspace, and what its failures mean for a job."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import aiohttp
import structlog
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from bot.jobs.job import JobError, Later
from bot.settings import Settings
from bot.slack.pacing import TIERS, Pacing, Tiers
from memory import Clock, InvalidInputError, utc_now
from memory.text import mask, one_line

TIMEOUT_SECONDS = 12  # shorter than a lease, so that a call ends before the lease does
_RATE_LIMITED = ("ratelimited", "rate_limited")  # either may come with status 200
_TEMPORARY = {"internal_error", "fatal_error", "service_unavailable", "request_timeout"}

log = structlog.get_logger()


class SlackError(JobError):
    def __init__(self, code: str, *, permanent: bool, wait: float = 0, reason: str = "") -> None:
        super().__init__(f"slack:{code}", permanent=permanent, wait=wait, reason=reason)
        self.code = code


@contextmanager
def slack_errors() -> Iterator[None]:
    try:
        yield
    except SlackApiError as error:
        response = error.response
        status = getattr(response, "status_code", None) or getattr(response, "status", 500)
        data = getattr(response, "data", None)
        body = data if isinstance(data, dict) else {}
        code = body.get("error")
        if status == 429 or code in _RATE_LIMITED:
            raise Later(float(response.headers.get("Retry-After", 1))) from None
        permanent = status < 500 and code is not None and code not in _TEMPORARY
        reason = one_line(
            mask(" ".join(body.get("response_metadata", {}).get("messages", ()))), 300
        )
        raise SlackError(code or f"http_{status}", permanent=permanent, reason=reason) from None
    except TimeoutError:
        # Slack may still be at work on the call, so it gets time before we look for the result.
        raise SlackError("timeout", permanent=False, wait=TIMEOUT_SECONDS) from None
    except aiohttp.ClientError:
        raise SlackError("unreachable", permanent=False) from None


@contextmanager
def unless_refused(event: str, **ids: str) -> Iterator[None]:
    """Logs and skips what Slack will never allow. A failure that may pass is still raised."""
    try:
        yield
    except SlackError as error:
        if not error.permanent:
            raise
        log.warning(event, cause=error.cause, **ids)


@contextmanager
def checking(token_name: str) -> Iterator[None]:
    """Turns a failed check at start-up into the one line that an operator needs."""
    try:
        with slack_errors():
            yield
    except Later:
        raise InvalidInputError("Slack is rate limiting this app. Try again in a minute.") from None
    except SlackError as error:
        if error.permanent:
            fix = "Copy it again from your app's settings at api.slack.com/apps."
            raise InvalidInputError(f"Slack rejected {token_name} ({error.code}). {fix}") from None
        fix = "Check the network and SLACK_API_URL."
        raise InvalidInputError(f"Slack did not answer ({error.code}). {fix}") from None


class Client(AsyncWebClient):
    """Every call is paced, and fails with a `SlackError` or, if it must wait, with `Later`."""

    def __init__(self, tiers: Tiers = TIERS, clock: Clock = utc_now, **options: Any) -> None:
        # The default retry handler sends a post twice when the connection drops.
        super().__init__(retry_handlers=[], **options)
        self._pacing = Pacing(tiers, clock)

    async def api_call(self, api_method: str, **request: Any) -> AsyncSlackResponse:
        channel = request["json"]["channel"] if api_method == "chat.postMessage" else ""
        async with self._pacing.turn(api_method, channel):
            with slack_errors():
                return await super().api_call(api_method, **request)


@dataclass(frozen=True, slots=True)
class Slack:
    client: Client
    url: str
    team_id: str
    team_name: str
    enterprise_id: str | None
    user_id: str
    bot_id: str | None
    scopes: frozenset[str]

    @classmethod
    async def sign_in(
        cls,
        settings: Settings,
        session: aiohttp.ClientSession,
        tiers: Tiers = TIERS,
        clock: Clock = utc_now,
    ) -> Self:
        client = Client(
            tiers,
            clock,
            token=settings.secret("slack_bot_token"),
            base_url=settings.slack_api_url.rstrip("/") + "/",
            session=session,
            timeout=TIMEOUT_SECONDS,
        )
        with checking("SLACK_BOT_TOKEN"):
            us = await client.auth_test()
        headers = {name.lower(): value for name, value in us.headers.items()}
        return cls(
            client=client,
            url=us.get("url", "https://slack.com/"),
            team_id=us["team_id"],
            team_name=us.get("team") or "",
            enterprise_id=us.get("enterprise_id"),
            user_id=us["user_id"],
            bot_id=us.get("bot_id"),
            scopes=frozenset(headers.get("x-oauth-scopes", "").replace(",", " ").split()),
        )

    @property
    def ids(self) -> set[str]:
        """Those of our own workspace and organization."""
        return {self.team_id, self.enterprise_id or self.team_id}

    def wrote(self, message: dict[str, Any]) -> bool:
        by_our_app = self.bot_id is not None and message.get("bot_id") == self.bot_id
        return by_our_app or message.get("user") == self.user_id

    def history(self, channel: str, **options: Any) -> AsyncIterator[dict[str, Any]]:
        """A channel's top-level messages, newest first."""
        return _pages(self.client.conversations_history, "messages", channel=channel, **options)

    async def history_page(
        self, channel: str, latest: str | None
    ) -> tuple[list[dict[str, Any]], bool]:
        """The newest top-level messages before `latest`, and whether there are older ones."""
        cursor = None
        while True:  # Slack may send an empty page that is not the last
            page = await self.client.conversations_history(
                channel=channel, latest=latest, cursor=cursor, limit=500
            )
            cursor = next_cursor(page)
            if page["messages"] or not cursor:
                return page["messages"], bool(cursor)

    async def joined_channels(self, *, dms: bool = False) -> dict[str, dict[str, Any]]:
        """The channels that the bot is in, by id, less the archived ones."""
        types = "public_channel,private_channel" + (",im" if dms else "")
        listed = _pages(self.client.users_conversations, "channels", types=types)
        return {info["id"]: info async for info in listed if not info.get("is_archived")}

    async def dm_with(self, user: str) -> str:
        """The id of the bot's DM with this user. Empty if there is none, or we may not list DMs."""
        if "im:read" in self.scopes:
            async for each in _pages(self.client.users_conversations, "channels", types="im"):
                if each.get("user") == user:
                    return str(each["id"])
        return ""

    async def members(self, channel: str) -> list[str]:
        listed = _pages(self.client.conversations_members, "members", channel=channel)
        return [id async for id in listed]

    async def replies(self, channel: str, ts: str, **options: Any) -> list[dict[str, Any]]:
        """A thread from its root on. Empty if the thread is gone."""
        found = _pages(
            self.client.conversations_replies, "messages", channel=channel, ts=ts, **options
        )
        try:
            return list({message["ts"]: message async for message in found}.values())
        except SlackError as error:
            if error.code == "thread_not_found":
                return []
            raise


def is_shared(info: dict[str, Any]) -> bool:
    """Whether another organization is in the channel that Slack describes, or is invited to it."""
    return bool(info.get("is_ext_shared") or info.get("is_pending_ext_shared"))


def next_cursor(page: AsyncSlackResponse) -> str | None:
    return (page.get("response_metadata") or {}).get("next_cursor")


async def _pages(
    method: Callable[..., Awaitable[AsyncSlackResponse]], field: str, **arguments: Any
) -> AsyncIterator[Any]:
    cursor = None
    while True:
        page = await method(cursor=cursor, limit=200, **arguments)
        for each in page.get(field) or ():
            yield each
        if not (cursor := next_cursor(page)):
            return
