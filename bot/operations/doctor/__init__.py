"""`casekeep doctor` runs every check that can run, and leaves nothing changed.

A check yields results. One that breaks becomes a failure, and the rest go on.
"""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack
from typing import Any

import aiohttp
from pydantic import ValidationError, ValidationInfo, ValidatorFunctionWrapHandler, field_validator

from bot.agent.mcp.servers import McpServers
from bot.conversation.service_levels import ServiceLevels
from bot.http_client import web_session
from bot.jobs.job import Later
from bot.jobs.queue import Queue
from bot.logs import describe
from bot.operations.doctor import models, slack, store
from bot.operations.doctor.results import CheckResult, failure, failure_from, ok, skipped, warning
from bot.settings import PROVIDER_SETTINGS, Settings, how_to_set
from bot.slack.api import TIMEOUT_SECONDS, Slack, SlackError
from bot.store.channels import Channel, Channels
from bot.store.database import open_store
from memory import CasekeepError

# Each has its name, and is either still to run or a result already.
Checks = AsyncIterator[tuple[str, AsyncIterator[CheckResult] | CheckResult]]


async def examine(
    *, retry: bool = False, round_trip: bool = False
) -> AsyncIterator[tuple[str, CheckResult]]:
    """Results as they are made, each with the name of its check."""
    async for name, check in _checks(retry, round_trip):
        if isinstance(check, CheckResult):
            yield name, check
            continue
        try:
            async for result in check:
                yield name, result
        except Exception as error:
            yield name, _explain(error)


async def _checks(retry: bool, round_trip: bool) -> Checks:
    settings, wrong = await asyncio.to_thread(_load_with_defaults)
    yield "settings", _check_values(settings, wrong)
    yield "tokens", _check_tokens(settings)
    yield "embedding", models.embedding(settings)
    if settings.database_url is None:
        yield "permissions", store.permissions(settings.casekeep_data_dir)

    channels: list[Channel] = []
    try:
        async with open_store(settings) as memory:
            yield "store", store.integrity(memory.database)
            yield "disk", store.disk(memory)
            yield "erasures", store.erasures(memory)
            yield "customers", store.twins(memory)
            yield "index", store.index(memory)
            yield "language", models.language(memory)
            if retry:
                count = await Queue(memory.database, memory.clock).retry_failures()
                yield "retry", ok(f"{count} failed job(s) are queued again.")
            yield "sync", store.last_syncs(settings, memory)
            yield "jobs", store.failed_jobs(memory)
            channels = await Channels(memory.database).all()
    except Exception as error:
        yield "store", _explain(error)

    if "casekeep_staff_channel" not in wrong:
        yield "staff channel", slack.staff_channel(settings, channels)
    async for check in _slack_checks(settings, wrong, channels, round_trip):
        yield check
    async for check in _model_checks(settings, wrong, round_trip):
        yield check


async def _model_checks(settings: Settings, wrong: Mapping[str, str], round_trip: bool) -> Checks:
    async with AsyncExitStack() as stack:
        try:
            servers = await stack.enter_async_context(McpServers.open(settings.casekeep_mcp_config))
            if "casekeep_mcp_config" not in wrong:
                yield "mcp", models.mcp(settings, servers)
        except CasekeepError as error:
            servers = McpServers([])
            yield "mcp", _explain(error)
        if name := next((each for each in PROVIDER_SETTINGS if each in wrong), None):
            # A key that is meant for a gateway must not go to the default address instead.
            yield "claude", skipped(f"{name.upper()} is wrong.")
        else:
            yield "claude", models.claude(settings, servers, round_trip=round_trip)


async def _slack_checks(
    settings: Settings, wrong: Mapping[str, str], channels: list[Channel], round_trip: bool
) -> Checks:
    if settings.slack_bot_token is None or "slack_api_url" in wrong:
        yield "slack", skipped("It takes SLACK_BOT_TOKEN and a valid SLACK_API_URL.")
        if round_trip:
            yield "round trip", failure("Slack is not set up.", "Set SLACK_BOT_TOKEN.")
        return
    timeout = aiohttp.ClientTimeout(total=TIMEOUT_SECONDS)
    async with web_session(timeout=timeout) as session:
        try:
            app = await Slack.sign_in(settings, session)
        except Exception as error:
            yield "slack", _explain(error)
            return
        yield "slack", ok(f"Signed in to {app.url} as {app.user_id}.")
        yield "socket mode", slack.app_token(settings, app)
        yield "scopes", slack.scopes(app)
        yield "home tab", slack.home_tab(app)
        yield "channels", slack.channels(settings, app, channels)
        if "casekeep_staff" not in wrong:
            yield "staff", slack.staff(settings, app)
        if round_trip:
            yield "round trip", slack.round_trip(settings, app, channels)


def _explain(error: Exception) -> CheckResult:
    match error:
        case CasekeepError() | OSError():
            return failure_from(error)
        case Later():
            return warning("Slack is rate limiting this app.", "Run this again in a minute.")
        case SlackError(permanent=True):
            return failure(f"Slack refused ({error}).", "Check the app's token and scopes.")
        case SlackError():
            return failure(f"Slack did not answer ({error.code}).", "Check the network.")
    return failure(f"The check broke: {describe(error)}.", "Please report this line as a bug.")


def _load_with_defaults() -> tuple[Settings, dict[str, str]]:
    """The settings with each wrong one at its default, and why each was wrong."""
    wrong: dict[str, str] = {}

    class Lenient(Settings):
        @field_validator("*", mode="wrap")
        @classmethod
        def _or_default(
            cls, value: object, validate: ValidatorFunctionWrapHandler, info: ValidationInfo
        ) -> Any:
            try:
                return validate(value)
            except ValidationError as error:
                name = str(info.field_name)
                wrong[name] = error.errors()[0]["msg"].removeprefix("Value error, ")
                return cls.model_fields[name].get_default(call_default_factory=True)

    return Lenient.load(), wrong


async def _check_values(settings: Settings, wrong: Mapping[str, str]) -> AsyncIterator[CheckResult]:
    for name, reason in wrong.items():
        yield failure(f"{name.upper()} is wrong: {reason}.", how_to_set(name))
    await asyncio.to_thread(ServiceLevels.load, settings)  # raises what the bot's start would
    if not wrong:
        yield ok("All are valid.")


async def _check_tokens(settings: Settings) -> AsyncIterator[CheckResult]:
    is_set = {
        "slack_bot_token": settings.slack_bot_token,
        "slack_app_token": settings.slack_app_token or settings.slack_signing_secret,
    }
    if not settings.quoting and (missing := settings.missing_for_claude):
        is_set[missing] = None
    # With no Slack at all, this is someone who uses the command line, and nothing is broken.
    report = failure if is_set["slack_bot_token"] or is_set["slack_app_token"] else warning
    for name in (name for name, value in is_set.items() if not value):
        yield report(f"{name.upper()} is not set, so the bot cannot run.", how_to_set(name))
    if all(is_set.values()):
        yield ok("None is missing.")
