"""`import`, `sync` and `remember`: the commands that bring in customers' history."""

from dataclasses import asdict, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from bot.cli import flags
from bot.cli.flags import AsJson
from bot.cli.identity import meant_customer
from bot.cli.runner import Commands, load_settings, opened_memory
from bot.terminal import (
    progress_bars,
    say,
    say_answers,
    say_aside,
    say_json,
    say_result,
    warn,
)
from memory import STAFF_VIEW, Stored
from memory.text import counted

app = Commands()

_PROBLEMS_SHOWN = 50


@app.command("import")
async def import_history(
    path: Annotated[
        Path,
        typer.Argument(
            help="A Slack export; Zendesk, Freshdesk, Intercom or Jira JSON; CSV; xlsx; "
            "or Casekeep's JSON Lines. A file, a folder or a ZIP."
        ),
    ],
    customer: flags.Customer = None,
    timezone: flags.Timezone = None,
    date_order: flags.DateOrder = None,
    columns: flags.Columns = None,
    public_comments: flags.PublicComments = False,
    encoding: flags.Encoding = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would happen, and change nothing.")
    ] = False,
    summarize: Annotated[
        bool, typer.Option("--summarize", help="Have Claude learn from each resolved ticket.")
    ] = False,
    new: flags.New = False,
    as_json: AsJson = False,
) -> None:
    """Load past tickets. Nothing is posted, and repeating it changes nothing."""
    from bot.importing.tickets.pipeline import run_import

    options = flags.import_options(
        customer, timezone, date_order, columns, public_comments, encoding
    )
    async with opened_memory() as memory:
        if options.customer:
            options = replace(options, customer=await meant_customer(memory, options.customer, new))
        with progress_bars() as show:
            tally = await run_import(
                memory, load_settings(), path, options, show, dry_run=dry_run, summarize=summarize
            )
    for problem in tally.problems[:_PROBLEMS_SHOWN]:
        say_aside(problem)
    if tally.unreadable > _PROBLEMS_SHOWN:
        say_aside(f"...and {tally.unreadable - _PROBLEMS_SHOWN:,} more.")
    if tally.unmatched:
        names = ", ".join(tally.unused_columns)
        by_column = f' If a column names it, pass --map "customer=COLUMN", choosing from: {names}.'
        say_aside(
            f"Tickets that name no customer: {tally.unmatched:,}.{by_column if names else ''} "
            "If they are all one customer's, pass --customer ID."
        )
    say_result(as_json, tally.as_json(), "\n".join(tally.lines()))
    if tally.failed:
        raise typer.Exit(1)


@app.command()
async def sync(as_json: AsJson = False) -> None:
    """Read what is new in helpdesks, trackers and docs sites. The running bot also does this."""
    from bot.importing.sync.syncer import Syncer

    async with opened_memory() as memory:
        with progress_bars() as show:
            reports = await Syncer(load_settings(), memory, show).sync_all()
    errors = {report.error: report.source for report in reversed(reports) if report.error}
    for error, source in errors.items():  # Zendesk's tickets and articles fail alike
        warn(f"{source}: {error}")
    for report in reports:
        for note in report.notes[:_PROBLEMS_SHOWN]:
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


@app.command()
async def remember(
    customer: Annotated[str | None, typer.Option(metavar="ID", help="The customer's id.")] = None,
    key: Annotated[str | None, flags.text_option("TEXT", "What it is about: database.")] = None,
    value: Annotated[str | None, flags.text_option("TEXT", "What is true: Postgres 16.")] = None,
    table: Annotated[
        Path | None,
        typer.Option(
            "--from",
            metavar="FILE",
            help="Instead of those three: a CSV or xlsx table with a customer column. Each other "
            "column is a fact.",
        ),
    ] = None,
    encoding: flags.Encoding = None,
    since: Annotated[datetime | None, flags.date_option("When it became true, if not now.")] = None,
    public: Annotated[
        bool | None,
        typer.Option(
            "--public/--staff-only",
            help="Whether the customer and answers may have it. A new key is staff-only, and a "
            "known one keeps its audience.",
            show_default=False,
        ),
    ] = None,
    new: flags.New = False,
    as_json: AsJson = False,
) -> None:
    """State a fact about a customer, who is created if new. It replaces what was true before."""
    if table and (customer, key, value) == (None, None, None):
        await _remember_table(table, encoding, since, public, new, as_json)
        return
    if table or customer is None or key is None or value is None:
        raise typer.BadParameter("Give --customer, --key and --value, or else --from FILE.")
    async with opened_memory() as memory:
        customer = await meant_customer(memory, customer, new)
        facts = memory.for_customer(customer, STAFF_VIEW).facts
        remembered = await facts.state(key, value, public=public, since=since)
    if as_json:
        say_json(asdict(remembered))
        return
    fact = remembered.fact
    until = f" until {fact.valid_to:%Y-%m-%d}" if fact.valid_to else ""
    say(f"Remembered {fact.key}: {fact.value}, from {fact.valid_from:%Y-%m-%d}{until} ({fact.id}).")
    if fact.staff_only:
        say("Only staff can see it. To use it in answers, run this again with --public.")
    else:
        say("The customer can see it. To keep it to staff, run this again with --staff-only.")
    for old in remembered.superseded:
        say(f"It replaces {old.key}: {old.value}, from {old.valid_from:%Y-%m-%d}.")
    if remembered.answers:
        say(f"\n{counted(len(remembered.answers), 'answer')} relied on what it replaces:")
        say_answers(remembered.answers)


async def _remember_table(
    path: Path,
    encoding: str | None,
    since: datetime | None,
    public: bool | None,
    new: bool,
    as_json: bool,
) -> None:
    from bot.importing.account_fields import AccountFields
    from bot.importing.account_table import load_accounts
    from bot.importing.input_files import InputFile, is_workbook

    file = InputFile.at(path, encoding)
    async with opened_memory() as memory:
        fields = AccountFields(memory, "account table", public=public, since=since)
        meant = partial(meant_customer, memory, is_new=new)
        problems, notes = await load_accounts(file, fields, meant)
    if not is_workbook(file) and file.encoding_doubt:
        notes.append(file.encoding_doubt)
    for line in (*map(str, problems), *notes):
        say_aside(line)
    stored, unchanged = fields.counts[Stored.IMPORTED], fields.counts[Stored.UNCHANGED]
    if as_json:
        say_json({"remembered": stored, "unchanged": unchanged, "bad_rows": len(problems)})
    else:
        bad = counted(len(problems), "bad row")
        say(f"Remembered {counted(stored, 'fact')}; {unchanged:,} unchanged, {bad}.")
        if stored and public is None:
            say(
                "New keys are for staff only. To use them in answers, run this again with --public."
            )
    if problems:
        raise typer.Exit(1)
