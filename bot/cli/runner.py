"""What every command shares: its common options, the store, and how a failure is shown."""

import os
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any, ParamSpec

import typer

from bot.terminal import warn

if TYPE_CHECKING:
    from bot.settings import Settings
    from memory import MemoryManager

P = ParamSpec("P")

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
CustomerId = Annotated[str, typer.Option("--customer", metavar="ID", help="The customer's id.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]

_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")


def command(function: Callable[P, Coroutine[Any, Any, None]]) -> Callable[P, None]:
    """Run an async command, and turn a failure that we expect into one line and exit code 1."""

    @wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        import asyncio
        import logging

        from bot import logs
        from memory import CasekeepError

        os.umask(0o077)  # LanceDB takes no mode for the files that it makes
        logs.configure(logging.WARNING)
        try:
            asyncio.run(function(*args, **kwargs))
        except BrokenPipeError:
            raise
        except (CasekeepError, OSError) as error:
            warn(str(error))
            raise typer.Exit(1) from None

    return run


def on_stop_signal(stop: Callable[[], object]) -> None:
    """Call `stop` on the running loop at Ctrl+C, SIGTERM or the closing of the terminal."""
    import asyncio
    import signal

    loop = asyncio.get_running_loop()
    for number in (each for each in signal.Signals if each.name in _STOP_SIGNALS):
        if signal.getsignal(number) is signal.SIG_IGN and number.name == "SIGHUP":
            continue  # as under nohup
        try:
            loop.add_signal_handler(number, stop)
        except NotImplementedError:  # on Windows
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop))


def cancel_on_stop_signal() -> None:
    """Unwind the current task when told to stop, so that its temporary store is removed."""
    import asyncio
    import threading

    task = asyncio.current_task()
    if task and threading.current_thread() is threading.main_thread():
        on_stop_signal(lambda: task.cancelling() or task.cancel())


def load_settings() -> "Settings":
    from bot.settings import Settings

    return Settings.load()


@asynccontextmanager
async def opened_memory() -> AsyncIterator["MemoryManager"]:
    from bot.store.database import open_store

    async with open_store(load_settings()) as memory:
        yield memory
