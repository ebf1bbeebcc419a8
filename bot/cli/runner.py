"""How a command runs: its process, its store, its signals, and how a failure is shown."""

import asyncio
import atexit
import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from functools import wraps
from importlib.util import find_spec, module_from_spec
from inspect import iscoroutinefunction
from typing import TYPE_CHECKING, Any, ParamSpec

import typer

from bot.terminal import warn
from memory import CasekeepError

if TYPE_CHECKING:
    from bot.settings import Settings
    from memory import MemoryManager

P = ParamSpec("P")

_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")
_LANCE_REST_CLIENT = "lance_namespace_urllib3_client"


class Commands(typer.Typer):
    """A set of commands, which may be async."""

    def command(self, *names: Any, **options: Any) -> Callable[[Any], Any]:
        register = super().command(*names, **options)
        return lambda each: register(blocking(each) if iscoroutinefunction(each) else each)


def blocking(function: Callable[P, Coroutine[Any, Any, None]]) -> Callable[P, None]:
    """Run an async command, and turn a failure that we expect into one line and exit code 1."""

    @wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        from bot import logs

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


def tune_process() -> None:
    """Makes a command quick and quiet. It changes the process, so `memory` leaves that to us."""
    # NumPy's extra threads spin after each product, which doubles the processor time of a search.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # LanceDB warns on the terminal, hundreds of times, as it splits a growing index's partitions.
    os.environ.setdefault("LANCEDB_LOG", "error")
    # Imports make a great many objects that stay for good. By default the collector walks them
    # over and over while they load, and once more on exit.
    gc.set_threshold(50_000, 5, 5)
    atexit.register(gc.freeze)
    # LanceDB uses only this package's models. Its `__init__` spends a second building a client
    # for remote catalogs, which a local index never calls.
    _defer_package(_LANCE_REST_CLIENT)


def _defer_package(name: str) -> None:
    """Lets a package's modules be imported without running its `__init__`.

    That runs when a name is first asked of the package itself, so nothing is lost.
    """
    if name in sys.modules or (spec := find_spec(name)) is None or (loader := spec.loader) is None:
        return
    package = sys.modules[name] = module_from_spec(spec)

    def load(attribute: str) -> object:
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = load
