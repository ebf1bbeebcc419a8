"""A new message: find its ticket, log it in memory, and do what policy says."""

import structlog

from bot.conversation import jobs, phrases, policy
from bot.conversation.jobs import Reason
from bot.conversation.lifecycle import Lifecycle, changing
from bot.conversation.policy import Decision, Move
from bot.conversation.rooms import Channel
from bot.conversation.states import State, Thread
from bot.desk import Case, Desk
from bot.jobs.queue import Claim
from bot.slack import events, routing
from bot.slack.commands.mentions import as_command
from bot.slack.hearing import Heard, bot_mention, hear
from bot.slack.ids import moment
from bot.store import marks, threads
from bot.store.threads import PostKind
from memory import ErasedError, Message, Role, StaleError

BURST_WAIT_SECONDS = 2

log = structlog.get_logger()


async def take_post(desk: Desk, event: events.Posted, claim: Claim) -> None:
    post = event.post
    channel = await desk.places.describe(event.channel, shared=event.shared, private=event.private)
    async with desk.database.read() as conn:
        if await threads.locate(conn, channel.key, post.ts):
            return
        parent = await threads.locate(conn, channel.key, post.parent) if post.parent else None
    try:
        if (
            post.user
            and not post.bot_id
            and (typed := as_command(post.text or "", bot_mention(desk)))
        ):
            asked = {"channel": channel.slack_id, "user": post.user, "thread_ts": post.parent}
            async with claim.finishing() as conn:
                await desk.queue.put(conn, events.Command(name=typed[0], text=typed[1], **asked))
        elif parent and parent.kind is PostKind.CARD:
            await _take_note(desk, channel, parent.thread, await hear(desk, post), claim)
        else:
            await _take_message(desk, channel, post, claim)
    except StaleError:
        raise
    except ErasedError:
        log.info("silent", reason="erased")


async def _take_note(
    desk: Desk, staff_channel: Channel, thread: Thread, heard: Heard, claim: Claim
) -> None:
    if not heard.said.by.staff:
        return
    case = await desk.case_of(thread)
    await heard.store(case.records, thread.ticket_id, Role.AGENT, private=True)
    ts = heard.post.ts
    async with claim.finishing() as conn, changing(desk, conn, thread.ticket_key) as life:
        await threads.add_post(conn, thread.ticket_key, staff_channel.key, ts, PostKind.NOTE, ts)
        if case.is_personal:  # staff cannot reply in the thread, so a note is how they take it
            life.change(remind_at=None)


async def _take_message(desk: Desk, channel: Channel, post: events.Post, claim: Claim) -> None:
    thread = await routing.candidate(desk, channel, post)
    if not (
        thread or channel.linked or channel.direct or bot_mention(desk).search(post.text or "")
    ):
        return  # not ours to read, so not even the author is looked up
    heard = [await hear(desk, post)]
    by = heard[0].said.by
    if not (by.member or by.staff or by.bot or channel.shared or channel.has_guests):
        channel = await desk.channels.change(channel, has_guests=True)
    is_new = thread is None or routing.starts_afresh(thread, heard[0])
    if thread is None or is_new:
        if not policy.starts_ticket(heard[0].said, channel, top_level=post.parent is None):
            log.info("silent", channel=channel.slack_id, reason="no_ticket")
            return
        heard = await routing.read_earlier(desk, channel, post) + heard
        thread = await routing.open_ticket(desk, channel, heard)
    case = await desk.case_of(thread, channel)
    stored = await _store(case, heard)

    async with claim.finishing() as conn:
        if is_new and not await threads.get(conn, thread.ticket_key):
            await threads.add(conn, thread)
        paused = await marks.paused(conn)
        async with changing(desk, conn, thread.ticket_key) as life:
            for each, message in stored:
                await _note_place(desk, life, channel, each.post)
                decision = policy.decide(life.thread, each.said, channel, paused=paused)
                is_old = each is not heard[-1] and moment(each.post.ts) < channel.since
                if not is_old or decision.move is Move.TAKE_OVER:
                    await _act(desk, life, case, each, message, decision)


async def _store(case: Case, heard: list[Heard]) -> list[tuple[Heard, Message]]:
    """Earlier messages that were erased stay erased, and are left out."""
    stored = []
    for each in heard:
        role = policy.role_of(each.said, case.thread.asker, case.channel)
        try:
            stored.append((each, await each.store(case.records, case.thread.ticket_id, role)))
        except ErasedError as error:
            if each is heard[-1] or isinstance(error, StaleError):
                raise
    return stored


async def _note_place(desk: Desk, life: Lifecycle, channel: Channel, post: events.Post) -> None:
    kind = PostKind.REPLY if post.parent else PostKind.TOP
    await threads.add_post(life.conn, life.thread.ticket_key, channel.key, post.ts, kind, post.ts)
    life.change(active_at=desk.now(), deleted=False)
    if post.parent is None:
        life.change(top_ts=max(post.ts, life.thread.top_ts))
    if post.parent or channel.direct:
        life.change(reply_ts=post.parent)


async def _act(
    desk: Desk, life: Lifecycle, case: Case, heard: Heard, message: Message, decision: Decision
) -> None:
    said, move = heard.said, decision.move
    if move not in (Move.ANSWER, Move.HAND_OFF):
        log.info("silent", ticket=life.thread.ticket_id, reason=decision.reason)
    if move is Move.IGNORE:
        return
    if move is Move.TAKE_OVER:
        await life.take_over()
        return

    was_resolved = life.thread.resolved
    await life.reopen(fix_failed=phrases.says_still_broken(said.text))
    if said.mentions_bot and move is not Move.HAND_OFF:
        life.thread = life.thread.invite()
    if move is Move.ANSWER:
        burst = 0 if heard.post.parent else desk.settings.casekeep_burst_seconds
        await life.answer(delay=min(burst, BURST_WAIT_SECONDS))
    elif move is Move.HAND_OFF and await life.hand_off(Reason(decision.reason)):
        return
    elif was_resolved and life.thread.taken:
        await life.hand_off(Reason.CAME_BACK)
    else:
        life.thread = life.thread.drop().wait(desk.now())
        if case.is_personal and life.thread.state is State.WITH_STAFF and not life.thread.taken:
            await life.queue(
                jobs.Forward(ticket_key=life.thread.ticket_key, message_key=message.key)
            )
