"""Checks the Slack app: its scopes, its channels, its staff, and that a card goes through."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager
from dataclasses import replace
from typing import Any

import aiohttp

from bot.conversation.ticket_cards import controls
from bot.http_client import web_session
from bot.jobs.job import Later
from bot.operations.doctor.results import CheckResult, failure, fix_for, ok, skipped, warning
from bot.settings import Settings
from bot.slack import blocks
from bot.slack.api import TIMEOUT_SECONDS, Slack, SlackError, checking, is_shared
from bot.slack.blocks import section
from bot.slack.manifest import SCOPES
from bot.slack.people import People
from bot.store.channels import Channel
from bot.store.mode import Mode
from memory import utc_now

_INVITE = "Check the id, and type `/invite @casekeep` in that channel."
_OTHER_STAFF_CHANNEL = "Set CASEKEEP_STAFF_CHANNEL to a channel that only your team reads."
_NEW_MANIFEST = (
    "Paste the output of `casekeep manifest` into the app's App Manifest page, "
    "and reinstall the app."
)
_NO_SUCH_STAFF = {"user_not_found", "user_not_visible", "no_such_subteam"}

EVENT_SECONDS = 15

_CARD_TEXT = "Casekeep's doctor is trying this channel. This card goes in a moment."
_CARD_METADATA = {"event_type": "casekeep_doctor", "event_payload": {"tag": "round-trip"}}
_BUTTON = {"type": "button", "text": blocks.plain_text("Button"), "action_id": "doctor"}
CARD = [
    blocks.header("Casekeep's doctor"),
    controls("doctor", "doctor", is_waiting=True),
    blocks.section(_CARD_TEXT, _BUTTON),
    {"type": "markdown", "text": "**Markdown**, with `code` and a list:\n\n1. One\n2. Two"},
    {"type": "divider"},
    blocks.search_box(),
    blocks.context("Small print"),
    blocks.actions(_BUTTON),
    blocks.thumbs("doctor", "Helpful", "Not helpful"),
]


async def app_token(settings: Settings, slack: Slack) -> AsyncIterator[CheckResult]:
    if settings.slack_app_token is None:
        yield skipped("There is no SLACK_APP_TOKEN, so the bot can run only with `--http`.")
        return
    with checking("SLACK_APP_TOKEN"):  # this opens no socket, so it takes no event from the bot
        await slack.client.apps_connections_open(app_token=settings.secret("slack_app_token"))
    yield ok("Slack accepts SLACK_APP_TOKEN.")


async def scopes(slack: Slack) -> AsyncIterator[CheckResult]:
    if not slack.scopes:
        yield skipped("Slack did not list them.")
    elif missing := sorted(SCOPES.keys() - slack.scopes - {"im:read"}):
        yield failure(f"The app lacks {', '.join(missing)}.", _NEW_MANIFEST)
    elif "im:read" not in slack.scopes:
        # A bot's token cannot list the app's events, but these came together with that scope.
        yield warning(
            "The app lacks im:read, so a first DM that comes while the bot is down is missed, "
            "and an alert by DM can come twice. "
            "It probably lacks two events as well. Without file_deleted, a deleted file's text "
            "can stay on disk until its thread is next read. Without member_left_channel, "
            "answers can stay narrow for ten minutes after a guest has left.",
            _NEW_MANIFEST,
        )
    else:
        yield ok(f"All {len(SCOPES)} are granted.")


async def home_tab(slack: Slack) -> AsyncIterator[CheckResult]:
    """A bot's token cannot list the app's events. One without Home was made before they were added.

    The trial view is published for the bot's own user, so that nobody's Home changes.
    """
    fix = (
        "Turn on the Home tab, and add the bot events app_home_opened and reaction_removed: paste "
        "the output of `casekeep manifest` into the app's App Manifest page. No scope is added."
    )
    try:
        view = {"type": "home", "blocks": [section("Casekeep")]}
        await slack.client.views_publish(user_id=slack.user_id, view=view)
    except SlackError as error:
        if error.code == "not_enabled":
            yield warning("It is off, so staff have no queue. All else works without it.", fix)
        else:
            yield skipped(f"Slack did not say whether it is on ({error.code}). If not: {fix}")
    else:
        yield ok("It is on. It also needs the bot event app_home_opened, which I cannot check.")


def staff_channel(settings: Settings, known: Sequence[Channel]) -> CheckResult:
    """What the settings and the store show about the staff channel, without calling Slack."""
    fix = "Set CASEKEEP_STAFF_CHANNEL to a private channel's id, and invite the bot there."
    if (slack_id := settings.casekeep_staff_channel) is None:
        if drafting := [each.slack_id for each in known if each.link_mode is Mode.DRAFT]:
            return failure(f"There is none, and {', '.join(drafting)} is in draft mode.", fix)
        return warning("There is none, so hand-offs and approvals go to staff by DM.", fix)
    if any(each.linked and each.slack_id == slack_id for each in known):
        return failure(
            f"{slack_id} is linked to a customer, so the bot will not post cards there.",
            f"Run `casekeep channels unlink {slack_id}`, or choose another staff channel.",
        )
    return ok(f"{slack_id} is not linked to a customer.")


async def channels(
    settings: Settings, slack: Slack, known: Sequence[Channel]
) -> AsyncIterator[CheckResult]:
    # One listing, since asking about each of many channels would run into the rate limit.
    joined = await slack.joined_channels()
    linked = [each for each in known if each.linked]
    absent = [each for each in linked if each.slack_id not in joined]
    for each in absent:
        yield failure(
            f"The bot is not in {each.slack_id} (linked to {each.account}), or it is archived.",
            f"{_INVITE} Or run `casekeep channels unlink {each.slack_id}`.",
        )
    if not absent:
        yield ok(f"The bot is in every linked channel ({len(linked)}).")
    if slack_id := settings.casekeep_staff_channel:
        yield await _staff_membership(settings, slack, slack_id, joined.get(slack_id))


async def _staff_membership(
    settings: Settings, slack: Slack, slack_id: str, info: dict[str, Any] | None
) -> CheckResult:
    if info is None:
        return failure(
            f"The bot is not in the staff channel {slack_id}, or it is archived.", _INVITE
        )
    if is_shared(info):
        return failure(
            f"The staff channel {slack_id} is shared with another organization.",
            _OTHER_STAFF_CHANNEL,
        )
    people = People(slack, settings.casekeep_staff, utc_now)
    if guests := [each async for each in people.outsiders(await slack.members(slack_id))]:
        return failure(
            f"The staff channel {slack_id} has guests, so the bot hides its cards there: "
            f"{', '.join(guests)}.",
            f"Remove them from it. Or: {_OTHER_STAFF_CHANNEL}",
        )
    return ok(f"The bot is in the staff channel {slack_id}, which no outsider can read.")


async def staff(settings: Settings, slack: Slack) -> AsyncIterator[CheckResult]:
    if not settings.casekeep_staff:
        yield warning(
            "CASEKEEP_STAFF is not set, so only workspace admins count as staff.",
            "Set it to your support team's user or user-group ids.",
        )
        return
    problems = {each: await _staff_problem(slack, each) for each in settings.casekeep_staff}
    for slack_id, problem in problems.items():
        if problem:
            yield failure(f"{slack_id} {problem}.", "Correct it in CASEKEEP_STAFF, or remove it.")
    if not any(problems.values()):
        yield ok(f"Slack knows every id in CASEKEEP_STAFF ({len(problems)}).")


async def _staff_problem(slack: Slack, slack_id: str) -> str | None:
    try:
        if slack_id.startswith("S"):
            group = await slack.client.usergroups_users_list(usergroup=slack_id)
            return None if group["users"] else "is an empty group"
        user = (await slack.client.users_info(user=slack_id))["user"]
    except SlackError as error:
        if error.code not in _NO_SUCH_STAFF:
            raise
        return "is not known to Slack"
    if user.get("deleted"):
        return "is deactivated"
    return "is a bot" if user.get("is_bot") else None


async def round_trip(
    settings: Settings, slack: Slack, known: Sequence[Channel]
) -> AsyncIterator[CheckResult]:
    """Posts a card in the staff channel, receives its event, and reads, updates and deletes it."""
    channel, client = settings.casekeep_staff_channel, slack.client
    async with AsyncExitStack() as stack:
        try:
            with _step_errors():
                if channel is None or await _has_customers(slack, channel, known):
                    cause = "Post a card: there is no staff channel to post in."
                    yield failure(cause, _OTHER_STAFF_CHANNEL)
                    return
                socket = await _connect(settings, slack, stack)
                posted = await client.chat_postMessage(
                    channel=channel, text=_CARD_TEXT, blocks=CARD, metadata=_CARD_METADATA
                )
        except SlackError as error:
            yield _refused("Post a card", error)
            return
        yield ok("Post a card: Slack accepts each kind of block.")
        card = {"channel": channel, "ts": posted["ts"]}
        yield socket if isinstance(socket, CheckResult) else await _receive(socket, card)
    yield await _step("Read it back", _read_back(slack, card))
    yield await _step("Show it to one person", _show_privately(settings, slack, channel))
    closed = [section(_CARD_TEXT)]
    yield await _step("Update it", client.chat_update(**card, text=_CARD_TEXT, blocks=closed))
    deleted = await _step("Delete it", client.chat_delete(**card))
    if deleted.fix:
        deleted = failure(f"{deleted.detail} The card is still in the channel.", deleted.fix)
    yield deleted


@contextmanager
def _step_errors() -> Iterator[None]:
    """A job waits out a rate limit. Here it fails one step, so that the card is still deleted."""
    try:
        yield
    except Later:
        raise SlackError("ratelimited", permanent=False) from None


async def _has_customers(slack: Slack, channel: str, known: Sequence[Channel]) -> bool:
    if any(each.linked and each.slack_id == channel for each in known):
        return True
    return is_shared((await slack.client.conversations_info(channel=channel))["channel"])


async def _connect(
    settings: Settings, slack: Slack, stack: AsyncExitStack
) -> aiohttp.ClientWebSocketResponse | CheckResult:
    """A socket that is the app's only one, or the reason that there is none."""
    if settings.slack_app_token is None:
        return skipped("Receive its event: over HTTP, only the running bot gets events.")
    session = await stack.enter_async_context(web_session())
    try:
        with _step_errors():
            token = settings.secret("slack_app_token")
            url = (await slack.client.apps_connections_open(app_token=token))["url"]
            async with asyncio.timeout(TIMEOUT_SECONDS):
                socket = await session.ws_connect(url, proxy=slack.client.proxy)
                stack.push_async_callback(socket.close)
                hello = await _next_frame(socket)
    except SlackError as error:
        if error.permanent:
            fix = "Check that SLACK_APP_TOKEN has `connections:write`, and that Socket Mode is on."
            return failure(f"Open a socket: {error}.", fix)
        return _refused("Open a socket", error)
    if hello.get("num_connections", 1) > 1:
        await socket.close()
        return failure(
            "Receive its event: not tried, because a running bot is connected to this Slack app, "
            "and a second socket would take events from it.",
            "Stop the bot, and run this again.",
        )
    return socket


async def _receive(socket: aiohttp.ClientWebSocketResponse, card: dict[str, Any]) -> CheckResult:
    """Only the card's own event is acknowledged, so Slack sends any other again, to the bot."""
    try:
        async with asyncio.timeout(EVENT_SECONDS):
            while True:
                frame = await _next_frame(socket)
                if card.items() <= frame.get("payload", {}).get("event", {}).items():
                    await socket.send_json({"envelope_id": frame["envelope_id"]})
                    return ok("Receive its event: it arrived over the socket.")
    except (TimeoutError, aiohttp.ClientError):
        return failure(
            f"Receive its event: nothing came within {EVENT_SECONDS} seconds.",
            "Paste the output of `casekeep manifest` into the app's App Manifest page, to turn on "
            "Socket Mode and the message events. Check that both tokens are from that app.",
        )


async def _next_frame(socket: aiohttp.ClientWebSocketResponse) -> dict[str, Any]:
    frame = await socket.receive()
    if frame.type is not aiohttp.WSMsgType.TEXT:
        raise aiohttp.ClientConnectionError
    return dict(frame.json())


async def _read_back(slack: Slack, card: dict[str, Any]) -> CheckResult:
    """After a crash, the bot finds its own post by its metadata, so as not to post it twice."""
    found = await slack.replies(card["channel"], card["ts"], include_all_metadata=True)
    if found and found[0].get("metadata") == _CARD_METADATA:
        return ok("it has kept its metadata.")
    return failure(
        "its metadata is gone, so a crash could make the bot post twice.",
        "Please report this line as a bug.",
    )


async def _show_privately(settings: Settings, slack: Slack, channel: str) -> CheckResult:
    """Replies to commands are ephemeral, and Slack takes one only for a member of the channel."""
    members = await slack.members(channel)
    people = People(slack, settings.casekeep_staff, utc_now)
    readers = [id for id in await people.expand(await people.on_call()) if id in members]
    if not readers:
        return skipped("none of the staff is in the staff channel.")
    text = "Casekeep's doctor is trying a private reply. It goes when you reload Slack."
    await slack.client.chat_postEphemeral(
        channel=channel, user=readers[0], text=text, blocks=[section(text), *blocks.prose("**OK**")]
    )
    return ok("done.")


async def _step(name: str, call: Awaitable[object]) -> CheckResult:
    """A call that gives no result of its own passes unless Slack refuses it."""
    try:
        with _step_errors():
            outcome = await call
    except SlackError as error:
        return _refused(name, error)
    result = outcome if isinstance(outcome, CheckResult) else ok("done.")
    return replace(result, detail=f"{name}: {result.detail}")


def _refused(step: str, error: SlackError) -> CheckResult:
    return failure(f"{step}: {error}.", fix_for(error.cause))
