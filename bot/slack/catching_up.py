"""Reads what Slack may not have delivered while we were away. The inbox drops what we have seen."""

from datetime import timedelta

import structlog

from bot.conversation import jobs
from bot.desk import Desk
from bot.jobs.queue import Claim
from bot.slack import payloads
from bot.slack.api import SlackError
from bot.slack.events import Posted
from bot.slack.ids import moment, to_ts
from bot.store import threads

LOOKS_BACK = timedelta(days=3)  # at most, and less than the inbox remembers
OVERLAP = timedelta(minutes=5)  # our clock and Slack's may differ

log = structlog.get_logger()


async def schedule(desk: Desk) -> None:
    async with desk.database.read() as conn:
        active = await threads.active_since(conn, desk.now() - LOOKS_BACK)
    busy = {thread.channel_key for thread in active}
    wanted = [each for each in await desk.channels.all() if each.linked or each.key in busy]
    async with desk.database.write() as conn:
        for channel in wanted:
            await desk.queue.put(conn, jobs.CatchUp(channel_key=channel.key))
    desk.queue.stirred.set()


async def catch_up(desk: Desk, job: jobs.CatchUp, claim: Claim) -> None:
    try:
        await _read_channel(desk, job.channel_key, claim)
    except SlackError as error:
        if not error.permanent:
            raise
        log.warning("cannot_catch_up", channel_key=job.channel_key, cause=error.cause)


async def _read_channel(desk: Desk, key: str, claim: Claim) -> None:
    now, channel = desk.now(), await desk.channels.get(key)
    last_time = channel.caught_up_at - OVERLAP if channel.caught_up_at else channel.since
    oldest = max(last_time, channel.since, now - LOOKS_BACK)

    async def commit(messages: list[payloads.Payload]) -> None:
        await desk.inbox.commit(
            delivery
            for message in sorted(messages, key=lambda message: moment(message["ts"]))
            for delivery in payloads.read_history(channel.slack_id, message)
            # An old message may have been edited or checked since, but it is no new request.
            if moment(message["ts"]) >= oldest or not isinstance(delivery.job, Posted)
        )

    if "roots" not in claim.progress:
        tops = [each async for each in desk.slack.history(channel.slack_id, oldest=to_ts(oldest))]
        async with desk.database.read() as conn:
            active = await threads.active_since(conn, now - LOOKS_BACK)
        followed = {thread.reply_ts for thread in active if thread.channel_key == key} - {None}
        await commit([each for each in tops if not each.get("reply_count")])
        replied_to = {each["ts"] for each in tops if each.get("reply_count")}
        await claim.note(roots=sorted(replied_to | followed), read_at=to_ts(now))
    # Each thread is committed whole, so a question is never seen without the engineer's reply.
    # Progress is kept because the rate limit may put this job off many times.
    for root in list(claim.progress["roots"]):
        await commit(await desk.slack.replies(channel.slack_id, root))
        await claim.note(roots=claim.progress["roots"][1:])
    await desk.channels.change(channel, caught_up_at=moment(claim.progress["read_at"]))
