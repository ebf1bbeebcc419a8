"""Restores a backup, without undoing or repeating what has happened since it was made.

The replaced store knows what that was, so the two are merged. If it is gone, nothing can be taken
for granted: the bot starts paused, drops its pending work, and goes by what Slack shows.
"""

import asyncio
from collections.abc import Set
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import String, cast, delete, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation.cases import Cases
from bot.conversation.erasure import renew_linked_accounts
from bot.conversation.events import BackupRestored
from bot.conversation.jobs import DiscardDraft, Learn, SaveResolution
from bot.conversation.recovery import Recover
from bot.conversation.thread import AnswerStage
from bot.conversation.threads import UNRESOLVED
from bot.jobs.queue import Queue
from bot.operations.backup import unpack
from bot.operations.locked_store import LockedStore, Rows, lock_store
from bot.operations.merge import merge
from bot.row_copy import TABLES
from bot.runtime.cards import Cards, Freshness
from bot.runtime.feature import Registry
from bot.runtime.staff import Notify
from bot.settings import Settings
from bot.slack.events import intake_key
from bot.slack.ids import to_ts
from bot.store.database import open_scratch, scratch_folder
from bot.store.markers import mark_restored, set_paused
from bot.store.tables import answers, cards, channels, jobs, threads
from memory import Clock, InvalidInputError, MemoryManager, utc_now
from memory.store import FILE_NAME, tables

PAUSED = (
    "A backup was restored, and {}, so what was withdrawn since may be back. Answers are paused, "
    "and what is unanswered goes on the queue. Check the channel links, docs, facts, procedures "
    "and known issues, repeat any later erasure, and then type `/memory resume`."
)

_POSTS_NOTHING = jobs.c.key.startswith(intake_key("")) | jobs.c.kind.in_(
    [each.kind for each in (DiscardDraft, SaveResolution, Learn)]
)
_IS_POSTED = cast(cards.c.places, String) != "[]"


@dataclass(frozen=True, slots=True)
class Restored:
    customers: int
    tickets: int
    erasures_reapplied: int
    ledger_lost: bool  # the old store was too damaged to say what had been erased
    paused_because: str | None


async def restore_backup(
    settings: Settings,
    path: Path,
    *,
    overwrite: bool = False,
    resume: bool = False,
    clock: Clock = utc_now,
) -> Restored:
    """Leaves the index empty. `resume` says that the bot has not run since the backup."""
    async with scratch_folder() as backup, scratch_folder() as merged:
        await asyncio.to_thread(unpack, path, backup / FILE_NAME)
        async with open_scratch(settings, backup, clock):  # upgrades it
            pass
        async with lock_store(settings) as live:
            _check_consent(live, overwrite, resume)
            back = await _merge(live, backup, merged)
            reason = None if resume or back is not None else _reason_to_pause(live)
            ledger = await live.read(tables.LEDGER)
            async with open_scratch(settings, backup if back is None else merged, clock) as copy:
                if reason:
                    await _start_paused(copy, reason, await live.read([cards]))
                elif back is not None:
                    async with copy.database.write() as conn:
                        await _doubt_threads(copy, conn, {*back})
                reapplied = await _erase_again(copy, ledger)
                if settings.casekeep_retention_days:
                    await copy.expire(settings.casekeep_retention_days)
                await renew_linked_accounts(copy)
                customers = await copy.customers()
                await copy.database.vacuum()
                await live.replace_with(copy.database)
    tickets = sum(each.tickets for each in customers)
    return Restored(len(customers), tickets, reapplied, ledger is None, reason)


def _check_consent(live: LockedStore, overwrite: bool, resume: bool) -> None:
    if live.has_data and resume:
        raise InvalidInputError(
            "--resume is for moving to an empty store, and this one has data. Leave it out."
        )
    if live.has_data and not overwrite:
        raise InvalidInputError(
            "The store already has data, so nothing was restored. Pass --yes to replace all of it."
        )


async def _merge(live: LockedStore, backup: Path, merged: Path) -> list[str] | None:
    if not (live.has_data and live.is_sound):
        return None
    await live.copy_into(merged)
    return await asyncio.to_thread(merge, merged / FILE_NAME, backup / FILE_NAME)


def _reason_to_pause(live: LockedStore) -> str:
    if not live.is_sound:
        return "the store that it replaced was damaged"
    if live.has_data:
        return "the store that it replaced did not follow from it"
    return "there was no store to compare it with"


async def _erase_again(copy: MemoryManager, ledger: Rows | None) -> int:
    if ledger and ledger[tables.erasures]:
        async with copy.database.write() as conn:
            await _add_rows(copy, conn, ledger)
    return await copy.finish_erasures()


async def _add_rows(copy: MemoryManager, conn: AsyncConnection, found: Rows) -> None:
    for table, rows in found.items():
        if rows:
            await conn.execute(copy.database.insert_new(table), rows)


async def _start_paused(copy: MemoryManager, reason: str, later_cards: Rows | None) -> None:
    """The bot went on working after the backup, so whatever was pending may have been done."""
    async with copy.database.write() as conn:
        await set_paused(conn, True)
        await mark_restored(conn, to_ts(copy.clock()))
        await conn.execute(delete(jobs).where(~_POSTS_NOTHING))
        await _add_rows(copy, conn, later_cards or {})
        await conn.execute(delete(cards).where(~_IS_POSTED))
        # No job draws them now, and Slack may show something newer than their digests.
        await conn.execute(update(cards).values(freshness=Freshness.CURRENT, digest=""))
        await _doubt_threads(copy, conn, {*await conn.scalars(select(threads.c.ticket_key))})
        await Queue(copy.database, copy.clock).put(conn, Notify(text=PAUSED.format(reason)))


async def _doubt_threads(copy: MemoryManager, conn: AsyncConnection, keys: Set[str]) -> None:
    """Takes back the offers in these threads that may have been taken up, and redraws all cards."""
    queue = Queue(copy.database, copy.clock)
    cases = Cases(copy, queue, Cards(queue), Registry(), workspace_url="")
    await cases.cards.redraw_all(conn)
    owed = await _doubt_actions(conn, keys)
    unsent = answers.c.stage == AnswerStage.READY
    may_post = UNRESOLVED | threads.c.triage.is_not(None) | ~threads.c.rating_asked
    query = select(threads.c.ticket_key, channels.c.slack_id).where(may_post)
    found = await conn.execute(query.where(channels.c.key == threads.c.channel_key))
    for key, channel in (row for row in found.all() if row.ticket_key in keys):
        await conn.execute(delete(answers).where(answers.c.ticket_key == key, unsent))
        thread = (await cases.apply(conn, key, BackupRestored(copy.clock(), key in owed))).after
        if thread.oldest_request_at:
            await queue.put(conn, Recover(channel=channel, ticket_key=key, turn=thread.turn))


async def _doubt_actions(conn: AsyncConnection, keys: Set[str]) -> set[str]:
    """A feature's table may give an update for rows that were pending. Returns their tickets."""
    owed = set()
    for table in TABLES:
        if (doubt := table.info.get("if_in_doubt")) is not None:
            for key in {*await conn.scalars(select(table.c.ticket_key))} & keys:
                if (await conn.execute(doubt.where(table.c.ticket_key == key))).rowcount:
                    owed.add(key)
    return owed
