"""Registers every command, in the order that `--help` lists them."""

import typer

from bot.cli import forget, history, knowledge, lookup, promises, report, run, trials, upkeep
from bot.cli.runner import tune_process

_PANELS = {
    "Try it": (trials,),
    "Run it": (run, promises, report),
    "Fill its memory": (history, knowledge),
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
    for panel, modules in _PANELS.items():
        for module in modules:
            for each in (*module.app.registered_commands, *module.app.registered_groups):
                each.rich_help_panel = panel
            app.add_typer(module.app)
    return app


def main() -> None:
    tune_process()
    build()()
