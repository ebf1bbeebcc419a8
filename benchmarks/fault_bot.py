"""The bot as a process that can be killed, paused and started again quickly."""

import asyncio
import multiprocessing
import os
from datetime import timedelta
from multiprocessing.process import BaseProcess
from pathlib import Path

from bot import logs
from bot.app import running
from bot.settings import Settings
from bot.slack.pacing import Tiers

LONGEST_LIFE = 4 * 3600  # so that none outlives a run that was itself killed
# Each bot is forked from a process that has imported these and done nothing else.
IMPORTS = [
    *("benchmarks.fault_rig", "bot.agent.loop", "alembic.command"),
    *("fastembed", "huggingface_hub", "lance_namespace", "pyarrow.compute"),
]


def start(settings: Settings, lease: float, tiers: Tiers, log: Path) -> BaseProcess:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(IMPORTS)
    process = context.Process(target=_live, args=(settings, lease, tiers, log), daemon=True)
    process.start()
    return process


def _live(settings: Settings, lease: float, tiers: Tiers, log: Path) -> None:
    async def run() -> None:
        async with running(settings, lease=timedelta(seconds=lease), tiers=tiers):
            await asyncio.sleep(LONGEST_LIFE)

    os.environ["NO_PROXY"] = "127.0.0.1"
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT), 2)
    logs.configure()
    asyncio.run(run())
