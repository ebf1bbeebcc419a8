"""Registers every command, in the order that `--help` lists them."""

from typing import Annotated

import typer

from bot.cli import (
    docs,
    forget,
    gaps,
    history,
    identity,
    issues,
    lookup,
    procedures,
    promises,
    report,
    run,
    trials,
    upkeep,
)
from bot.cli.runner import tune_process

_PANELS = {
    "Try it": (trials,),
    "Run it": (run, issues, promises, report, gaps),
    "Fill its memory": (history, procedures, docs, identity),
    "See and erase": (lookup, forget),
    "Keep it healthy": (upkeep,),
}


def build() -> typer.Typer:
    app = typer.Typer(
        name="casekeep",
        help="A self-hosted Slack support bot that remembers each customer.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    app.callback()(_before_command)
    for panel, modules in _PANELS.items():
        for module in modules:
            for each in (*module.app.registered_commands, *module.app.registered_groups):
                each.rich_help_panel = panel
            app.add_typer(module.app, rich_help_panel=panel)
    return app


def main() -> None:
    tune_process()
    build()()


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version  # slow to import

        typer.echo(f"casekeep {version('casekeep')}")
        raise typer.Exit


def _before_command(
    _: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version and exit."
        ),
    ] = False,
) -> None:
    """Declares the options that stand before any command."""
