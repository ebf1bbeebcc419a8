"""`casekeep replay`: tries the bot on a past history, without touching the store."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli import import_flags
from bot.cli.runner import AsJson, cancel_on_stop_signal, command, load_settings
from bot.terminal import say_json, warn

if TYPE_CHECKING:
    from bot.operations.replay.episodes import EpisodeSet

app = typer.Typer()

_PROBLEMS_SHOWN = 20


@app.command()
@command
async def replay(
    path: Annotated[Path, typer.Argument(help="Any file, folder or ZIP that `import` reads.")],
    customer: import_flags.Customer = None,
    timezone: import_flags.Timezone = None,
    date_order: import_flags.DateOrder = None,
    columns: import_flags.Columns = None,
    public_comments: import_flags.PublicComments = False,
    encoding: import_flags.Encoding = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Replay just this customer. May be repeated."),
    ] = None,
    show: Annotated[int, typer.Option(min=0, help="How many examples to print.")] = 5,
    claude: Annotated[
        bool, typer.Option("--claude", help="Compare Claude's answers with memory on and off.")
    ] = False,
    sample: Annotated[
        int, typer.Option(min=1, max=200, help="With --claude: how many tickets.")
    ] = 10,
    seed: Annotated[int, typer.Option(help="With --claude: picks the sample.")] = 0,
    as_json: AsJson = False,
) -> None:
    """See what the bot would have said to your past tickets. Your store is not touched."""
    from bot.operations.replay.replay import Sample, run_replay, show_replay
    from memory import InvalidInputError

    options = import_flags.options(
        customer, timezone, date_order, columns, public_comments, encoding
    )
    asked = Sample(sample, seed) if claude else None
    with _unwinding_if_stopped(), import_flags.progress() as progress:
        found = await run_replay(
            load_settings(), path, options, progress, only=only or (), sample=asked
        )
    _warn_of_gaps(found.history)
    if not found.replayed:
        raise InvalidInputError(f"{path.name} holds no tickets that can be replayed.")
    if as_json:
        say_json(found.as_json())
    else:
        show_replay(found, show)
    if failures := sum(side.outcomes["failed"] for side in found.sides.values()):
        warn(f"Answers that Claude failed to give: {failures}. See `casekeep doctor`.")
        raise typer.Exit(1)


@contextmanager
def _unwinding_if_stopped() -> Iterator[None]:
    import asyncio

    cancel_on_stop_signal()
    try:
        yield
    except asyncio.CancelledError:
        warn("Stopped. Nothing was kept.")
        raise typer.Exit(1) from None


def _warn_of_gaps(history: "EpisodeSet") -> None:
    for problem in history.problems[:_PROBLEMS_SHOWN]:
        warn(problem)
    if history.skipped:
        reasons = (f"{why.replace('_', ' ')}: {count:,}" for why, count in history.skipped.items())
        warn(f"Left out ({'; '.join(reasons)}).")
    if history.skipped["no_customer"]:
        warn('To name their customer, pass --customer ID, or for a table --map "customer=COLUMN".')
