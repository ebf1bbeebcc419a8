"""Prepares a harness for the demo and the sandbox: the models, and a temporary folder."""

import asyncio
import logging
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from bot import logs
from bot.sandbox.harness import Harness, model_settings
from bot.settings import Settings
from bot.store.database import temporary_store
from memory import Clock, InvalidInputError
from memory.admin import Embedder, needs_download


@asynccontextmanager
async def temporary_harness(
    settings: Settings, clock: Clock, *, claude: bool, warn: Callable[[str], None]
) -> AsyncIterator[Harness]:
    """A harness with the user's models, in a folder that is removed afterwards."""
    if claude:
        _require_claude(settings)
    logs.configure(logging.ERROR)
    # One person plays every part here, so two quick posts are two requests.
    changes = model_settings(settings, claude=claude) | {"casekeep_burst_seconds": 0}
    with tempfile.TemporaryDirectory(prefix="casekeep-") as name:
        folder = Path(name)
        if not await _load_model(settings.casekeep_embedding_model, warn):
            # Point at a missing folder, so that the bot does not wait for the network again.
            changes["casekeep_embedding_model"] = str(folder / "no-model")
        async with Harness.open(folder, changes, clock) as harness:
            if claude:
                await _check_claude(harness.settings)
            yield harness


def _require_claude(settings: Settings) -> None:
    if settings.anthropic_api_key is None:
        raise InvalidInputError(
            "--claude needs ANTHROPIC_API_KEY. Set it in the environment or in .env, or leave "
            "the flag out to run without a key."
        )
    if settings.quoting:
        raise InvalidInputError("--claude needs a model, but CASEKEEP_MODEL is none. Unset it.")


async def _check_claude(settings: Settings) -> None:
    """Fail early on a bad key, since the bot would just hand every question to staff."""
    from bot.agent.claude import Claude  # slow to import, and most runs have no use for it

    async with temporary_store(settings) as memory, Claude.open(settings, memory) as claude:
        if problems := await claude.check():
            raise InvalidInputError(problems[0])


async def _load_model(model: str, warn: Callable[[str], None]) -> bool:
    if await asyncio.to_thread(needs_download, model):
        warn(f"Downloading the embedding model {model}. This happens once.")
    embedder = Embedder(model)
    if await embedder.load():
        return True
    warn(f"Searching by keyword only, since the embedding model cannot be had: {embedder.problem}")
    return False
