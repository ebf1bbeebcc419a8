"""Posts each message once.

Slack has no idempotency key. So a job saves a tag before it posts, the post carries the
tag as metadata, and a run that finds a saved tag looks for it before it posts again.
If the first copy was only slow, and lands after that look, the later copy is deleted.
"""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import structlog
from slack_sdk.webhook.async_client import AsyncWebhookClient

from bot.jobs.job import Later, LeaseLostError
from bot.jobs.queue import Lease
from bot.slack.api import Slack, SlackError, slack_errors
from bot.slack.blocks import MOST_HOME_BLOCKS, Block, Content
from bot.slack.events import Click, Request
from bot.slack.ids import is_user_id
from memory.sql import new_key

_EVENT_TYPE = "casekeep_post"
_MOST_SEARCHED = 600
_BAD_BLOCKS = {"invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "block_mismatch"}

log = structlog.get_logger()


class Place(NamedTuple):
    """Where a message of ours is."""

    channel: str
    ts: str
    user: str = ""  # whose DM it is in


@dataclass(frozen=True, slots=True)
class Outgoing:
    channel: str  # or a user's id, for a DM
    thread_ts: str | None
    content: Content


class Outbox:
    def __init__(self, slack: Slack) -> None:
        self._slack = slack
        self._client = slack.client

    def name_posts(self, lease: Lease, series: str, channel: str, thread_ts: str | None) -> None:
        """Derive the job's tags from `series`, which every run of it must give alike.

        The first run then need not save its tag before it posts, because a later run can work it
        out.
        """
        progress = lease.progress
        if "series" not in progress:
            progress |= {"series": series, "sent": [], "unsure": None}
        # A job that is put off saves its progress and uses up no attempt, so its next run may post
        # without saving. Every later attempt must therefore look for that post in Slack.
        if lease.attempts > 1 and not (progress["sent"] or progress["unsure"]):
            tag = f"{progress['series']}-0"
            progress["unsure"] = {"channel": channel, "thread_ts": thread_ts, "tag": tag}

    async def posted_before(self, lease: Lease) -> list[str]:
        """The `ts` of each message that earlier runs of this job did post.

        If a run was cut short, Slack is searched for its post, and a second copy is deleted.
        """
        if unsure := lease.progress.get("unsure"):
            target = unsure["channel"]
            channel = await self._slack.dm_with(target) if is_user_id(target) else target
            found, is_stray = await self._find(channel, unsure["thread_ts"], unsure["tag"])
            sent = [*lease.progress["sent"], *found[:1]]
            places = lease.progress.setdefault("places", {})
            places |= {ts: Place(channel, ts, target if is_user_id(target) else "") for ts in found}
            await lease.save_progress(sent=sent, unsure=None, doubted=unsure["tag"])
            await self._delete_surplus(channel, found, is_stray)
        return list(lease.progress.get("sent", ()))

    def is_all_posted(self, lease: Lease) -> bool:
        """Whether `posted_before` found every part of what the job was posting."""
        return len(lease.progress.get("sent", ())) >= int(lease.progress.get("parts", 1))

    def places(self, lease: Lease) -> list[Place]:
        """Where the job's posts are. A DM is posted to a user's id, but lands in a channel."""
        places = lease.progress.get("places", {})
        return [Place(*places.get(ts, ("", ts))) for ts in lease.progress.get("sent", ())]

    async def send(self, lease: Lease, messages: Sequence[Outgoing]) -> list[str]:
        sent = await self.posted_before(lease)
        is_named = "series" in lease.progress
        series = lease.progress.get("series") or new_key()
        for message in messages[len(sent) :]:
            tag = f"{series}-{len(sent)}"
            unsure = {"channel": message.channel, "thread_ts": message.thread_ts, "tag": tag}
            lease.progress |= {"series": series, "sent": sent, "unsure": unsure}
            lease.progress["parts"] = len(messages)
            if len(messages) > 1 or not (is_named and lease.is_new):
                await lease.save_progress()
            if lease.has_expired:
                raise LeaseLostError
            try:
                channel, ts = await self._post(message, tag)
            except Later:
                lease.progress |= {"unsure": None}
                raise
            if lease.progress.get("doubted") == tag:
                ts = await self._keep_first(channel, message.thread_ts, tag) or ts
            sent = [*sent, ts]
            user = message.channel if is_user_id(message.channel) else ""
            lease.progress.setdefault("places", {})[ts] = Place(channel, ts, user)
            lease.progress |= {"sent": sent, "unsure": None}
            if lease.has_expired:  # we stalled in mid-post, so another worker may have posted too
                await self._keep_first(channel, message.thread_ts, tag)
                await lease.save_progress()
        return sent

    async def replace(self, channel: str, ts: str, content: Content) -> None:
        async def update(shown: Content) -> None:
            await self._client.chat_update(
                channel=channel, ts=ts, text=shown.text, blocks=shown.blocks
            )

        try:
            await _first_accepted(update, content, Content.as_rich_text)
        except SlackError as error:
            if error.code != "message_not_found":  # someone has deleted it
                raise

    async def post_ephemeral(
        self, request: Request, content: Content, *, replace: bool = False
    ) -> None:
        """Answer the person who asked, and nobody else."""
        if request.response_url is None:
            await self._client.chat_postEphemeral(
                channel=request.channel,
                user=request.user,
                thread_ts=request.thread_ts,
                text=content.text,
                blocks=content.blocks,
            )
            return
        hook = AsyncWebhookClient(
            request.response_url, session=self._client.session, retry_handlers=[]
        )
        with slack_errors():
            response = await hook.send(
                text=content.text,
                blocks=[simple for block in content.blocks for simple in _for_webhook(block)],
                response_type="ephemeral",
                replace_original=replace,
                unfurl_links=False,
            )
        if (status := response.status_code) != 200:
            raise SlackError(f"http_{status}", permanent=status < 429)

    async def open_modal(self, click: Click, view: Block) -> None:
        await self._client.views_open(trigger_id=click.trigger_id, view=view)

    async def update_modal(self, view_id: str, view: Block) -> None:
        await self._client.views_update(view_id=view_id, view=view)

    async def publish_home(self, user: str, content: Content, place: str) -> None:
        blocks = content.blocks[:MOST_HOME_BLOCKS]
        view = {"type": "home", "private_metadata": place, "blocks": blocks}
        try:
            await self._client.views_publish(user_id=user, view=view)
        except SlackError as error:
            if error.code != "not_enabled":
                raise
            log.warning("home_tab_is_off", fix="Run `casekeep doctor`.")

    async def show_status(self, channel: str, thread_ts: str, status: str) -> None:
        """The working indicator is a courtesy: its failure must not cost an answer."""
        with suppress(SlackError, Later):
            await self._client.assistant_threads_setStatus(
                channel_id=channel, thread_ts=thread_ts, status=status
            )

    async def _post(self, message: Outgoing, tag: str) -> tuple[str, str]:
        async def post(shown: Content) -> Any:
            return await self._client.chat_postMessage(
                channel=message.channel,
                thread_ts=message.thread_ts,
                text=shown.text,
                blocks=shown.blocks or None,
                metadata={"event_type": _EVENT_TYPE, "event_payload": {"tag": tag}},
                unfurl_links=False,
                unfurl_media=False,
            )

        posted = await _first_accepted(post, message.content, Content.as_plain_text)
        if message.thread_ts and not (posted.get("message") or {}).get("thread_ts"):
            # If the root was deleted a moment ago, Slack has put our reply in the channel itself.
            with suppress(SlackError, Later):
                if not await self._slack.replies(message.channel, message.thread_ts):
                    await self._delete(message.channel, posted["ts"])
        return posted["channel"], posted["ts"]

    async def _find(self, channel: str, thread_ts: str | None, tag: str) -> tuple[list[str], bool]:
        """The copies of a post, oldest first, and whether they fell outside a deleted thread."""
        if not channel:
            return [], False
        thread = thread_ts and await self._slack.replies(
            channel, thread_ts, include_all_metadata=True
        )
        recent = thread or await self._newest(channel)
        found = sorted(m["ts"] for m in recent if self._slack.wrote(m) and _tag(m) == tag)
        return found, bool(thread_ts and not thread)

    async def _delete_surplus(self, channel: str, copies: list[str], is_stray: bool) -> None:
        for ts in copies if is_stray else copies[1:]:
            await self._delete(channel, ts)

    async def _newest(self, channel: str) -> list[dict[str, Any]]:
        recent = []
        async for message in self._slack.history(channel, include_all_metadata=True):
            recent.append(message)
            if len(recent) == _MOST_SEARCHED:
                break
        return recent

    async def _keep_first(self, channel: str, thread_ts: str | None, tag: str) -> str | None:
        """Deletes all copies but the oldest, so that two workers at once agree on which stays."""
        with suppress(SlackError, Later):
            found, is_stray = await self._find(channel, thread_ts, tag)
            await self._delete_surplus(channel, found, is_stray)
            return next(iter(found), None)
        return None

    async def _delete(self, channel: str, ts: str) -> None:
        with suppress(SlackError, Later):
            await self._client.chat_delete(channel=channel, ts=ts)


async def _first_accepted(
    send: Callable[[Content], Awaitable[Any]],
    content: Content,
    last_resort: Callable[[Content], Content],
) -> Any:
    """Send the content, and each simpler form of it in turn while Slack rejects the blocks."""
    attempt = content
    for simplify in (Content.as_sections, last_resort):
        try:
            return await send(attempt)
        except SlackError as error:
            if error.code not in _BAD_BLOCKS:
                raise
            log.warning("blocks_rejected", cause=error.cause)
        attempt = simplify(content)
    return await send(attempt)


def _for_webhook(block: Block) -> list[Block]:
    """A response URL is reported to answer 500 to a `markdown` block."""
    return Content("", [block]).as_sections().blocks if block["type"] == "markdown" else [block]


def _tag(message: dict[str, Any]) -> object:
    return ((message.get("metadata") or {}).get("event_payload") or {}).get("tag")
