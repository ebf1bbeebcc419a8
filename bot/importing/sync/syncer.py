"""Lists what there is to sync, runs each source under its lock, and records how that went.

The module that reads a source is imported only when it runs.
"""

import asyncio
import hashlib
import pkgutil
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import aiohttp
import structlog
from filelock import FileLock, Timeout
from sqlalchemy import func, select

from bot.http_client import web_session
from bot.importing.docs import ALL_PATHS, PathFilter
from bot.importing.read_results import Progress
from bot.importing.sync.source_run import SourceRun
from bot.importing.sync.tracker_links import TrackerLink, api_address
from bot.logs import describe
from bot.settings import Settings
from bot.store import sync_states
from bot.store.sync_states import SyncState
from memory import CasekeepError, MemoryManager
from memory.sql import Database

TICKETS_EVERY = timedelta(minutes=15)
DOCS_EVERY = timedelta(days=1)
SITE = "Site"

USER_AGENT = "Casekeep"
_TIMEOUT = aiohttp.ClientTimeout(total=120, connect=20)
_LOCK_POLL_SECONDS = 0.5


log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class SyncSource:
    label: str
    url: str
    updater: str  # MODULE:FUNCTION in this folder, of an async function that takes a `SourceRun`
    interval: timedelta = TICKETS_EVERY

    @property
    def name(self) -> str:
        """What its state is stored under. It holds the address, so another site starts afresh."""
        return f"{self.label} {self.url}"


def _site_source(url: str) -> SyncSource:
    return SyncSource(SITE, url, "website:update_pages", DOCS_EVERY)


async def sources_with_states(
    settings: Settings, database: Database
) -> list[tuple[SyncSource, SyncState]]:
    """The helpdesks in the settings, the trackers of open issues, and the sites from `docs add`."""
    states, sources = await sync_states.load_all(database), []
    if url := settings.casekeep_zendesk_url:
        sources += [
            SyncSource("Zendesk", url, "zendesk:update_tickets"),
            SyncSource("Zendesk articles", url, "zendesk:update_articles", DOCS_EVERY),
        ]
    if url := settings.casekeep_jira_url:
        sources.append(SyncSource("Jira", url, "jira:update_issues"))
    links = filter(None, map(TrackerLink.of, await sync_states.open_issue_urls(database)))
    trackers = dict.fromkeys((link.tracker, api_address(link, settings)) for link in links)
    for tracker, url in trackers:
        if url:
            sources.append(SyncSource(f"{tracker} issues", url, f"{tracker.lower()}:follow_issues"))
    sources += [_site_source(name.split()[1]) for name in states if name.split()[0] == SITE]
    return [(source, states.get(source.name, SyncState(source.name))) for source in sources]


@dataclass(frozen=True, slots=True)
class SyncReport:
    source: str
    counts: Mapping[str, int]
    notes: list[str]
    error: str | None


class Syncer:
    def __init__(
        self, settings: Settings, memory: MemoryManager, progress: Progress = lambda *_: None
    ) -> None:
        self._settings = settings
        self._memory = memory
        self._database = memory.database
        self._progress = progress
        self._tokens: dict[str, str] = {}

    async def sync_all(self) -> list[SyncReport]:
        """Syncs every source now, waiting for any that another process is syncing."""
        reports = []
        for source, _ in await sources_with_states(self._settings, self._database):
            async with self._waiting_for(source):
                reports += await self._sync_if_listed(source, only_if_due=False)
        return reports

    async def sync_due(self) -> None:
        """Syncs the sources whose time has come, unless another process is at work on them."""
        for source, _ in await sources_with_states(self._settings, self._database):
            async with self._try_lock(source) as is_ours:
                if is_ours:
                    await self._sync_if_listed(source, only_if_due=True)

    async def add_site(
        self, url: str, staff_only: bool | None, paths: PathFilter = ALL_PATHS
    ) -> tuple[SyncReport, bool]:
        """Reads a site, and follows it if that worked. Also says whether it is staff-only."""
        source = _site_source(url)
        async with self._waiting_for(source):
            known = (await sync_states.load_all(self._database)).get(source.name)
            if staff_only is None:
                staff_only = bool(known and known.cursor["staff_only"])
            cursor = (known.cursor if known else {}) | {"staff_only": staff_only}
            if paths:
                cursor["paths"] = asdict(paths)
            await sync_states.save(self._database, source.name, cursor=cursor)
            if known:  # at once, so that it holds even if the site cannot be read today
                stored = await self._memory.docs.sections(url)
                await self._memory.docs.replace(url, stored, staff_only=staff_only)
            report = await self._sync(source, cursor)
            if report.error and not known:
                await sync_states.remove(self._database, source.name)
        return report, staff_only

    async def remove_site(self, url: str) -> int | None:
        """Stops following a site and removes its pages. None if it was not followed."""
        source = _site_source(url)
        async with self._waiting_for(source):
            if source.name not in await sync_states.load_all(self._database):
                return None
            changes = await self._memory.docs.replace(url, {})
            await sync_states.remove(self._database, source.name)
        return changes.removed

    def _try_lock(self, source: SyncSource) -> AbstractAsyncContextManager[bool]:
        return try_lock(self._database, self._settings.casekeep_data_dir, source.name)

    @asynccontextmanager
    async def _waiting_for(self, source: SyncSource) -> AsyncIterator[None]:
        while True:
            async with self._try_lock(source) as is_ours:
                if is_ours:
                    yield
                    return
            self._progress(f"Waiting for another sync of {source.name}", 0, None)
            await asyncio.sleep(_LOCK_POLL_SECONDS)

    async def _sync_if_listed(self, source: SyncSource, *, only_if_due: bool) -> list[SyncReport]:
        """Reads the state again, since the lock's last holder may have changed or removed it."""
        state = dict(await sources_with_states(self._settings, self._database)).get(source)
        if state is None:
            return []
        # A failure is soon tried again, unless that would repeat a whole crawl.
        pause = (
            TICKETS_EVERY if state.error and not state.cursor.get("crawled") else source.interval
        )
        if only_if_due and state.finished_at and self._memory.clock() < state.finished_at + pause:
            return []
        return [await self._sync(source, state.cursor)]

    async def _sync(self, source: SyncSource, cursor: dict[str, Any]) -> SyncReport:
        settings, memory, error = self._settings, self._memory, None
        update = await asyncio.to_thread(pkgutil.resolve_name, f"{__package__}.{source.updater}")
        async with web_session(timeout=_TIMEOUT, headers={"User-Agent": USER_AGENT}) as web:
            run = SourceRun(
                source.name, source.url, cursor, settings, memory, web, self._tokens, self._progress
            )
            try:
                await update(run)
            except CasekeepError as failure:
                error = str(failure)
            except Exception as failure:  # one source's surprise must not stop the others
                error = f"Its answer could not be used: {describe(failure)}. Please report this."
        await sync_states.record_result(self._database, source.name, memory.clock(), error)
        log.info("synced", source=source.label, succeeded=not error, **run.counts)
        return SyncReport(source.name, dict(run.counts), run.notes, error)


@asynccontextmanager
async def try_lock(database: Database, folder: Path, name: str) -> AsyncIterator[bool]:
    """Gives True while the lock is held, or False at once if another process has it.

    The lock ends with its process, even a killed one.
    """
    digest = hashlib.sha256(name.encode()).digest()[:7]
    if database.is_postgres:
        async with database.engine.connect() as connection:
            await connection.execution_options(isolation_level="AUTOCOMMIT")
            try:
                key = int.from_bytes(digest)
                yield bool(await connection.scalar(select(func.pg_try_advisory_lock(key))))
            finally:
                await connection.invalidate()  # closing the session is what frees the lock
        return
    lock = FileLock(folder / f"sync-{digest.hex()}.lock", blocking=False)
    with suppress(Timeout):
        lock.acquire()
    try:
        yield lock.is_locked
    finally:
        lock.release()
