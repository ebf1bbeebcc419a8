"""`casekeep sync`: brings helpdesks and docs sites up to date."""

from dataclasses import asdict

import typer

from bot.cli import import_flags
from bot.cli.runner import AsJson, command, load_settings, opened_memory
from bot.terminal import say, say_json, warn

app = typer.Typer()

_NOTES_SHOWN = 50


@app.command()
@command
async def sync(as_json: AsJson = False) -> None:
    """Bring every configured helpdesk and docs site up to date. The running bot also does this."""
    from bot.importing.sync.syncer import Syncer

    async with opened_memory() as memory:
        with import_flags.progress() as show:
            reports = await Syncer(load_settings(), memory, show).sync_all()
    errors = {report.error: report.source for report in reversed(reports) if report.error}
    for error, source in errors.items():  # Zendesk's tickets and articles fail alike
        warn(f"{source}: {error}")
    for report in reports:
        for note in report.notes[:_NOTES_SHOWN]:
            warn(f"{report.source}: {note}")
        if not report.error and not as_json:
            counts = ", ".join(f"{count:,} {what}" for what, count in report.counts.items())
            say(f"{report.source}: {counts or 'nothing there'}.")
    if as_json:
        say_json({"sources": [asdict(report) for report in reports]})
    elif not reports:
        say(
            "There is nothing to sync. Set CASEKEEP_ZENDESK_URL or CASEKEEP_JIRA_URL, "
            "or run `casekeep docs add URL`."
        )
    if any(report.error or report.counts.get("failed") for report in reports):
        raise typer.Exit(1)
