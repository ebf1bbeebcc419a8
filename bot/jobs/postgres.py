"""Lets replicas on PostgreSQL hear of each other's jobs, and outlast each other's stalls."""

import asyncio
from datetime import timedelta
from typing import Any

import structlog
from sqlalchemy import event

from bot.jobs.queue import WAKE_CHANNEL, Queue
from memory.sql import Database

log = structlog.get_logger()


async def listen(queue: Queue) -> None:
    """Runs until cancelled. While the connection is down, the worker's polling covers for it."""
    while True:
        try:
            await _listen_once(queue)
        except Exception as error:
            log.warning("not_listening_for_jobs", error=error)
        await asyncio.sleep(1)


async def _listen_once(queue: Queue) -> None:
    closed = asyncio.Event()
    async with queue.database.engine.connect() as conn:
        driver = (await conn.get_raw_connection()).driver_connection
        assert driver is not None
        try:
            driver.add_termination_listener(lambda _: closed.set())
            await driver.add_listener(WAKE_CHANNEL, lambda *_: queue.wake_up.set())
            await closed.wait()
        finally:
            await conn.invalidate()


async def limit_stalls(database: Database, lease: timedelta) -> None:
    """The server rolls back a transaction that idles for a lease, and so frees its locks."""
    setting = f"SET idle_in_transaction_session_timeout = {lease // timedelta(milliseconds=1)}"

    @event.listens_for(database.engine.sync_engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.run_async(lambda driver: driver.execute(setting))

    await database.engine.dispose()  # the connections made so far lack the setting
