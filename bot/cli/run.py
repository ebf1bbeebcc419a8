"""`casekeep run` and `casekeep manifest`."""

import json
from typing import Annotated

import typer

from bot.cli.running import AsJson, command, load_settings

app = typer.Typer()


@app.command()
@command
async def run(
    http: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Listen for Slack over HTTP, not in Socket Mode."),
    ] = None,
) -> None:
    """Run the bot until it is stopped."""
    import asyncio
    import signal

    from bot import logs

    settings = load_settings()
    logs.configure()
    stop = asyncio.Event()
    from bot.app import running

    async with running(settings, http=http):
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        await stop.wait()


@app.command()
@command
async def manifest(
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="The bot's public URL, for HTTP.")
    ] = None,
    _json: AsJson = True,
) -> None:
    """Print the manifest from which Slack creates the app."""
    from bot.slack.manifest import manifest

    typer.echo(json.dumps(manifest(load_settings().casekeep_commands, url), indent=2))
