"""`demo`, `sandbox` and `replay`: ways to try the bot that leave the store alone."""

import asyncio
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli import flags
from bot.cli.flags import AsJson
from bot.cli.runner import Commands, cancel_on_stop_signal, load_settings
from bot.terminal import progress_bars, say, say_json, warn
from memory import InvalidInputError

if TYPE_CHECKING:
    from bot.operations.replay.episodes import EpisodeSet

app = Commands()

WithClaude = Annotated[
    bool, typer.Option("--claude", help="Answer with Claude. Needs ANTHROPIC_API_KEY, or a cloud.")
]

_PROBLEMS_SHOWN = 20


@app.command()
async def demo(claude: WithClaude = False) -> None:
    """Play a short story through the real bot. Needs no Slack and no key."""
    from rich.console import Console

    from bot.sandbox.demo import DAYS, Narrator, Story
    from bot.sandbox.harness import StoryClock, temporary_harness

    clock = StoryClock(DAYS)
    async with temporary_harness(load_settings(), clock, claude=claude, warn=warn) as harness:
        narrator = Narrator(Console(highlight=False), harness.slack)
        how = "Claude writes its answers." if claude else "With no model, it only quotes."
        narrator.aside(
            f"The real bot, on a stand-in Slack, with an empty memory. {how} "
            "Lines marked ◆ are read from its store.",
            title="Casekeep",
        )
        await Story(harness, clock, narrator).play()
    narrator.aside("Run `casekeep sandbox` to play the parts yourself.", title="Next")


@app.command()
async def sandbox(
    my_store: Annotated[
        bool, typer.Option("--my-store", help="Play on a copy of your store, not on the sample.")
    ] = False,
    claude: WithClaude = False,
    port: Annotated[
        int, typer.Option(min=0, max=65535, show_default=False, help="By default, any free port.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in your browser.")] = True,
) -> None:
    """Try the real bot in your browser. Needs no Slack and no key."""
    from bot.sandbox import sample
    from bot.sandbox.company import copied_company
    from bot.sandbox.harness import StoryClock, temporary_harness
    from bot.sandbox.web import serve_page

    settings = load_settings()
    clock = StoryClock(0 if my_store else sample.DAYS)
    cancel_on_stop_signal()
    with suppress(asyncio.CancelledError):
        async with temporary_harness(settings, clock, claude=claude, warn=warn) as harness:
            warn("Copying your store…" if my_store else "Setting up the sample company…")
            if my_store:
                company = await copied_company(harness, settings)
            else:
                company = await sample.sample_company(harness, clock)
                company.suggestions = sample.Tour(company, clock).suggestions
            async with serve_page(company, port) as url:
                say(f"The sandbox is at {url}")
                say("Press Ctrl+C to stop. Nothing that you do there is kept.")
                if browser:
                    _open_in_browser(url)
                await asyncio.Event().wait()


def _open_in_browser(url: str) -> None:
    import webbrowser

    # With no screen, Python would start a text browser over this terminal.
    if sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys():
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()


@app.command()
async def replay(
    path: Annotated[Path, typer.Argument(help="Any file, folder or ZIP that `import` reads.")],
    customer: flags.Customer = None,
    timezone: flags.Timezone = None,
    date_order: flags.DateOrder = None,
    columns: flags.Columns = None,
    public_comments: flags.PublicComments = False,
    encoding: flags.Encoding = None,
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
    from bot.operations.replay import Sample, run_replay
    from bot.operations.replay.printing import show_replay

    options = flags.import_options(
        customer, timezone, date_order, columns, public_comments, encoding
    )
    asked = Sample(sample, seed) if claude else None
    cancel_on_stop_signal()
    try:
        with progress_bars() as progress:
            found = await run_replay(
                load_settings(), path, options, progress, only=only or (), sample=asked
            )
    except asyncio.CancelledError:
        warn("Stopped. Nothing was kept.")
        raise typer.Exit(1) from None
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


def _warn_of_gaps(history: "EpisodeSet") -> None:
    for problem in history.problems[:_PROBLEMS_SHOWN]:
        warn(problem)
    if history.skipped:
        reasons = (f"{why.replace('_', ' ')}: {count:,}" for why, count in history.skipped.items())
        warn(f"Left out ({'; '.join(reasons)}).")
    if history.skipped["no_customer"]:
        warn('To name their customer, pass --customer ID, or for a table --map "customer=COLUMN".')
