"""Keeps one company one customer: the question about a new id, and `casekeep join`."""

import signal
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.runner import Commands, opened_memory
from bot.terminal import printable, say
from memory import InvalidInputError

if TYPE_CHECKING:
    from memory import MemoryManager

app = Commands()


async def meant_customer(memory: "MemoryManager", id: str, is_new: bool) -> str:
    """The id to write under. One that is new, and near a known one, is asked about."""
    from bot.store.account_names import near_customers

    if known := await memory.find_customer(id):
        return known.id
    near = [] if is_new else await near_customers(memory, id)
    if near and not sys.stdin.isatty():
        raise InvalidInputError(
            f"There is no customer {id!r}, so nothing was changed. If you mean "
            f"{' or '.join(near)}, give that id. To create {id}, pass --new."
        )
    for each in near:
        if _confirm(f"There is no customer {id}. Do you mean {each}?"):
            return each
    if near and not _confirm(f"Create {id} as a new customer?"):
        raise typer.Abort
    return id


def _confirm(question: str) -> bool:
    # The event loop's own handler would keep Ctrl-C waiting for an answer.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    return typer.confirm(printable(question), err=True)


@app.command()
async def join(
    customer: Annotated[str, typer.Argument(metavar="ID", help="The customer to move.")],
    into: Annotated[str, typer.Option(metavar="ID", help="The customer that stays.")],
) -> None:
    """Make two customers one, for good. Nothing is lost, and both ids lead to it."""
    from bot.row_copy import TABLES
    from bot.store import accounts

    async with opened_memory() as memory:
        source, target = await memory.customer(customer), await memory.customer(into)
        await accounts.join(memory, source, target, TABLES)
    say(f"{source.id} is now part of {target.id}, with its tickets, facts and channels.")
