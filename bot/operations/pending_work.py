"""Takes out of a backup whatever would make the bot say or do something a second time.

The bot went on working after the backup was made, and the backup cannot know how far it got.
"""

from sqlalchemy import delete, exists, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation.transitions import Transitions
from bot.domain import slack_jobs
from bot.domain.answer import AnswerStage
from bot.domain.events import BackupRestored
from bot.domain.job_types import Learn, Propose, SaveResolution
from bot.domain.slack_ids import permalink
from bot.jobs.queue import Queue
from bot.store.approvals import ApprovalStage
from bot.store.tables import answers, approvals, channels, jobs, threads
from memory.manager import MemoryManager
from memory.sql import tickets

_POST_NOTHING = (
    SaveResolution,
    Learn,
    slack_jobs.Deleted,
    slack_jobs.SharingChanged,
    slack_jobs.Renumbered,
)
_MAY_POST = jobs.c.kind.not_in([each.kind for each in _POST_NOTHING])
# A draft whose card was posted is kept: staff can still act on it, or already have.
_ON_A_CARD = (answers.c.stage == AnswerStage.REVIEW) & answers.c.card_ts.is_not(None)
_UNREAD = threads.c.triage.is_not(None)
_ANSWER_DUE = _UNREAD | threads.c.owed & ~exists().where(
    answers.c.ticket_key == threads.c.ticket_key, _ON_A_CARD
)


async def drop_pending_work(memory: MemoryManager) -> list[str]:
    """Returns links to the threads and messages whose work was dropped, for a person to check."""
    async with memory.database.write() as conn:
        links = await _interrupted(conn)
        proposed = select(jobs.c.payload).where(jobs.c.kind == Propose.kind)
        procedure_ids = {payload["procedure_id"] for payload in await conn.scalars(proposed)}

        await conn.execute(delete(jobs).where(_MAY_POST))
        transitions = Transitions(Queue(memory.database, memory.clock))
        with_card = {*await conn.scalars(select(answers.c.ticket_key).where(_ON_A_CARD))}
        await conn.execute(
            delete(answers).where(answers.c.stage != AnswerStage.POSTED, ~_ON_A_CARD)
        )
        may_post = _ANSWER_DUE | threads.c.remind_at.is_not(None) | ~threads.c.rating_asked
        for key in (await conn.scalars(select(threads.c.ticket_key).where(may_post))).all():
            await transitions.apply(conn, key, BackupRestored(memory.clock(), key in with_card))
        approved = approvals.c.stage == ApprovalStage.APPROVED
        await conn.execute(update(approvals).where(approved).values(stage=ApprovalStage.STARTED))
        # Catching up would take every question since the backup for a new one.
        await conn.execute(update(channels).values(since=memory.clock()))
    for procedure in await memory.playbook.due_for_review():
        if procedure.id in procedure_ids:
            await memory.playbook.mark_announced(procedure.id)
    return links


async def _interrupted(conn: AsyncConnection) -> list[str]:
    busy = (
        select(jobs.c.ticket_key)
        .where(_MAY_POST)
        .union(select(threads.c.ticket_key).where(_ANSWER_DUE))
    )
    in_progress = select(tickets.c.url).where(tickets.c.key.in_(busy), tickets.c.url.is_not(None))
    unread = select(jobs.c.payload).where(jobs.c.kind == slack_jobs.Posted.kind)
    posts = [slack_jobs.Posted.model_validate(payload) for payload in await conn.scalars(unread)]
    return [
        *await conn.scalars(in_progress.order_by(tickets.c.created_at)),
        *(permalink("https://slack.com/", each.channel, each.post.ts) for each in posts),
    ]
