"""Mounts every command."""

import importlib
import pkgutil

import typer

import bot.cli


def build() -> typer.Typer:
    app = typer.Typer(
        name="casekeep",
        help="A self-hosted Slack support bot that remembers each customer.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for found in pkgutil.iter_modules(bot.cli.__path__):
        module = importlib.import_module(f"bot.cli.{found.name}")
        if hasattr(module, "app"):
            app.add_typer(module.app)
    return app


def main() -> None:
    build()()
