"""Parses options' text before the store is opened, so that a mistake is a usage error."""

from collections.abc import Callable
from datetime import datetime

import typer


def date(text: str) -> datetime:
    from bot.text.dates import read_date

    return _parsed(read_date, text)


def as_of_date(text: str) -> datetime:
    from bot.text.dates import read_as_of

    return _parsed(read_as_of, text)


def filled(text: str) -> str:
    if not text.strip():
        raise typer.BadParameter("it is empty.")
    return text.strip()


def _parsed(read: Callable[[str], datetime], text: str) -> datetime:
    from memory import InvalidInputError

    try:
        return read(text)
    except InvalidInputError as error:
        raise typer.BadParameter(str(error)) from None
