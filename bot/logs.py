"""Logs go to standard error: readable on a terminal, JSON anywhere else."""

import logging
import sys
import traceback
import warnings
from contextlib import suppress
from pathlib import Path

import structlog
from structlog.typing import EventDict, WrappedLogger


def configure(level: int = logging.INFO) -> None:
    renderer = (
        structlog.dev.ConsoleRenderer()
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            _name_errors,
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _Printer(sys.stderr),
    )
    logging.basicConfig(level=logging.ERROR, handlers=[_LibraryHandler()], force=True)
    # Its successor needs an app declared as an agent, which guests cannot use.
    warnings.filterwarnings("ignore", "assistant.threads.setStatus")


def describe(error: BaseException) -> str:
    """An error's type and place. Its message may quote a customer, so it is left out."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if {"bot", "memory"} & set(Path(frame.filename).parts[-4:])]
    place = f" at {Path(ours[-1].filename).name}:{ours[-1].lineno}" if ours else ""
    return f"{type(error).__name__}{place}"


def _name_errors(_logger: WrappedLogger, _level: str, event: EventDict) -> EventDict:
    return {k: describe(v) if isinstance(v, BaseException) else v for k, v in event.items()}


class _Printer(structlog.PrintLogger):
    """A full disk under the log must not fail the work that is being logged."""

    def msg(self, message: str) -> None:
        with suppress(OSError):
            super().msg(message)

    debug = info = warning = error = critical = msg


class _LibraryHandler(logging.Handler):
    """Libraries put payloads and tokens in their messages, so only the origin is kept."""

    def emit(self, record: logging.LogRecord) -> None:
        structlog.get_logger().warning(
            "library_error",
            logger=record.name,
            function=record.funcName,
            error=record.exc_info[1] if record.exc_info else None,
        )
