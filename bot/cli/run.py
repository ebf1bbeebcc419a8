"""`run`, `manifest` and `channels`: the commands that connect the bot to Slack."""

import asyncio
import csv
import ctypes
import gc
import io
import json
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from bot.cli.flags import AsJson, New
from bot.cli.identity import meant_customer
from bot.cli.runner import Commands, blocking, load_settings, on_stop_signal, opened_memory
from bot.store.mode import Mode
from bot.terminal import say, say_json, warn
from memory import InvalidInputError, NotFoundError

app = Commands()
channels = Commands(name="channels", help="Tie Slack channels to customers.", no_args_is_help=True)
app.add_typer(channels)

_M_ARENA_MAX = -8  # from malloc.h

_MENTION_MODE_FLAG = "--mode mention"


@app.command()
def run(
    http: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Listen for Slack over HTTP, not in Socket Mode."),
    ] = None,
) -> None:
    """Run the bot until it is stopped."""
    # Until the event loop takes over, there is nothing to finish.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))
    _limit_malloc_arenas()
    _serve(http)


def _limit_malloc_arenas() -> None:
    """glibc gives each thread a heap of its own, and each heap keeps the memory that it frees."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 2)


@blocking
async def _serve(http: str | None) -> None:
    from bot import logs
    from bot.app import running
    from bot.operations.health import Health

    settings = load_settings()
    logs.configure()
    started, stop = asyncio.Event(), asyncio.Event()

    async def serve() -> None:
        async with Health.serve(settings) as health, running(settings, http=http) as bot:
            health.watch(bot)
            gc.freeze()  # or each full collection stops the loop to walk every loaded library
            started.set()
            await stop.wait()

    def on_signal() -> None:
        # Start-up may be waiting for a slow server. A second signal must not cut the drain short.
        if not (started.is_set() or stop.is_set()):
            task.cancel()
        stop.set()

    on_stop_signal(on_signal)
    task = asyncio.create_task(serve())
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()


@app.command()
async def manifest(
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="The bot's public URL, for HTTP.")
    ] = None,
) -> None:
    """Print the manifest from which Slack creates the app."""
    from bot.slack.manifest import manifest

    typer.echo(json.dumps(manifest(load_settings().casekeep_commands, url), indent=2))


@channels.command()
async def link(
    channel: Annotated[
        str,
        typer.Argument(help="A channel's id, or a CSV with channel, customer and mode columns."),
    ],
    customer: Annotated[
        str | None, typer.Option(metavar="ID", help="The customer's id. A new one is created.")
    ] = None,
    mode: Annotated[Mode, typer.Option(help="When the bot speaks there.")] = Mode.DRAFT,
    new: New = False,
) -> None:
    """Link one channel, or every channel in a CSV."""
    from bot.store import links

    settings = load_settings()
    if customer is not None:
        links.check(settings, channel, mode, instead=_MENTION_MODE_FLAG)
        wanted = [(channel, customer, mode)]
    elif "." in channel or "/" in channel:
        wanted = _checked_links(Path(channel), mode)
    else:
        raise typer.BadParameter("Name the customer with --customer ID, or give a CSV file.")
    async with opened_memory() as memory:
        # All are settled first, so that a refusal links nothing.
        meant = {
            id: await meant_customer(memory, id, new) for id in dict.fromkeys(w[1] for w in wanted)
        }
        for slack_id, given, its_mode in wanted:
            account = meant[given]
            remarks = await links.link(memory, slack_id, account, its_mode)
            say("\n  ".join([f"{slack_id} is linked to {account}, in {its_mode} mode.", *remarks]))


@channels.command()
async def suggest(as_json: AsJson = False) -> None:
    """Print a CSV for `channels link`: the bot's unlinked channels, with their likely customers."""
    from bot.http_client import web_session
    from bot.importing.batches import SUGGESTED_COLUMNS
    from bot.slack.api import Slack, checking
    from bot.store.account_names import account_names, likely_customer
    from bot.store.channels import Channels

    settings = load_settings()
    async with web_session() as session:
        slack = await Slack.sign_in(settings, session)
        with checking("SLACK_BOT_TOKEN"):
            joined = {id: info["name"] for id, info in (await slack.joined_channels()).items()}
    async with opened_memory() as memory:
        accounts = await account_names(memory)
        taken = {each.slack_id for each in await Channels(memory.database).linked()}
    rows = [
        {"channel": id, "customer": likely_customer(name, accounts), "name": name}
        for id, name in sorted(joined.items(), key=lambda pair: pair[1])
        if id not in {*taken, settings.casekeep_staff_channel}
    ]
    if as_json:
        say_json(rows)
        return
    table = io.StringIO()
    writer = csv.DictWriter(table, SUGGESTED_COLUMNS, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    say(table.getvalue().rstrip("\n"))
    if unmatched := sum(row["customer"] is None for row in rows):
        warn(f"No customer fits {unmatched} of these. Fill those rows in, or `link` skips them.")


@channels.command("list")
async def list_links(as_json: AsJson = False) -> None:
    """List the linked channels."""
    from bot.store.channels import Channels

    async with opened_memory() as memory:
        linked = await Channels(memory.database).linked()
    if as_json:
        say_json([{"channel": c.slack_id, "customer": c.account, "mode": c.mode} for c in linked])
        return
    for each in linked:
        say(f"{each.slack_id:<12} {each.mode:<8} {each.account}  {each.name and '#' + each.name}")
    if not linked:
        say("No channel is linked. Use: casekeep channels link CHANNEL --customer ID")


@channels.command()
async def unlink(channel: Annotated[str, typer.Argument(help="The channel's id.")]) -> None:
    """Unlink a channel. The customer's memory stays."""
    from bot.store.channels import Channels

    async with opened_memory() as memory:
        found = await Channels(memory.database).find(channel)
        if found is None or not found.linked:
            raise NotFoundError(f"{channel} is not linked. See: casekeep channels list")
        await Channels(memory.database).unlink(found)
    say(f"{channel} is no longer linked to {found.account}.")


def _checked_links(path: Path, default: Mode) -> list[tuple[str, str, Mode]]:
    """Checks every row first, so that a bad file links nothing."""
    from bot.importing.batches import read_links
    from bot.store import links

    settings, wanted = load_settings(), []
    for row in read_links(path):
        mode = Mode(row.mode or default)
        try:
            links.check(settings, row.channel, mode, instead=_MENTION_MODE_FLAG)
        except InvalidInputError as error:
            raise InvalidInputError(f"{path.name}, line {row.line}: {error}") from None
        wanted.append((row.channel, row.customer, mode))
    return wanted
