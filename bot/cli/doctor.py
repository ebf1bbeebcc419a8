"""`casekeep doctor`."""

from dataclasses import asdict
from typing import Annotated

import typer

from bot.cli.runner import AsJson, command
from bot.terminal import say, say_json
from memory.text import counted

app = typer.Typer()


@app.command()
@command
async def doctor(
    retry: Annotated[bool, typer.Option("--retry", help="Queue failed jobs again.")] = False,
    round_trip: Annotated[
        bool,
        typer.Option(
            "--round-trip", help="Also post a card to staff, and have Claude answer and summarize."
        ),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check the settings, the store, Slack and the models, and say how to mend what is wrong."""
    import logging

    from bot import logs
    from bot.operations.doctor.examine import examine
    from bot.operations.doctor.results import CheckStatus

    logs.configure(logging.CRITICAL)  # the results say it better
    found = []
    async for check, finding in examine(retry=retry, round_trip=round_trip):
        found.append({"check": check, **asdict(finding)})
        if not as_json:
            say(f"{finding.status:<8} {check:<14} {finding.detail}")
            if finding.fix:
                say(f"{'':<23} Fix: {finding.fix}")
    statuses = [each["status"] for each in found]
    failures, warnings = statuses.count(CheckStatus.FAILURE), statuses.count(CheckStatus.WARNING)
    if as_json:
        say_json({"ok": not failures, "findings": found})
    else:
        say(f"\n{counted(failures, 'failure')}, {counted(warnings, 'warning')}.")
    if failures:
        raise typer.Exit(1)
