"""`procedures` and `docs`: the team's playbook, and the product docs that answers draw on."""

import asyncio
import re
from collections import Counter
from dataclasses import asdict
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from bot.cli.flags import AsJson, Encoding
from bot.cli.runner import command, load_settings, opened_memory
from bot.importing.docs.path_filter import PathFilter
from bot.terminal import progress_bars, say, say_json, say_table, warn
from memory import Procedure, ProcedureStatus, Stored
from memory.text import counted, mask

app = typer.Typer()
procedures = typer.Typer(help="The team's playbook.", no_args_is_help=True)
app.add_typer(procedures, name="procedures")
docs = typer.Typer(help="Product docs that answers draw on.", no_args_is_help=True)
app.add_typer(docs, name="docs")

ProcedureId = Annotated[str, typer.Argument(metavar="ID", help="As `procedures list` shows it.")]
Learner = Annotated[
    str | None,
    typer.Option("--customer", metavar="ID", help="Look among those learned from this customer."),
]


class StatusChoice(StrEnum):
    PROPOSED = "proposed"
    APPROVED = "approved"
    RETIRED = "retired"


class FormatChoice(StrEnum):
    JSONL = "jsonl"
    MARKDOWN = "markdown"


@procedures.command("import")
@command
async def import_runbooks(
    path: Annotated[Path, typer.Argument(help="Markdown or JSON Lines, or a folder of them.")],
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Add runbooks as approved procedures. One with a known id is updated."""

    from bot.importing.runbooks import read_runbooks

    runbooks = await asyncio.to_thread(read_runbooks, path, encoding, warn)
    async with opened_memory() as memory:
        changed = (await memory.playbook.add(runbooks)).count(Stored.IMPORTED)
    if as_json:
        say_json({"imported": changed, "unchanged": len(runbooks) - changed})
    else:
        say(f"Imported {changed:,}; {len(runbooks) - changed:,} unchanged.")


@procedures.command("list")
@command
async def list_procedures(
    status: Annotated[StatusChoice | None, typer.Option(help="Only those in this state.")] = None,
    customer: Learner = None,
    as_json: AsJson = False,
) -> None:
    """List procedures with their track records."""
    found = [
        each
        for each in await _known_procedures(customer)
        if not status or each.status == status.value
    ]
    if as_json:
        say_json([_procedure_json(each) for each in found])
    elif not found:
        say("No procedures. Add runbooks with `casekeep procedures import PATH`.")
    else:
        width = max(len(each.id) for each in found)
        for each in found:
            say(f"{each.id:{width}}  {each.status:8}  {each.name} ({_standing(each)})")


@procedures.command()
@command
async def show(id: ProcedureId, customer: Learner = None, as_json: AsJson = False) -> None:
    """Show a procedure's triggers, steps and track record."""
    from bot.importing.runbooks import to_markdown

    procedure = next((each for each in await _known_procedures(customer) if each.id == id), None)
    if procedure is None:
        async with opened_memory() as memory:
            procedure = await memory.playbook.get(id)  # its error suggests near ids
    if as_json:
        say_json(_procedure_json(procedure))
    else:
        say(f"{to_markdown([procedure])}\n{procedure.status.capitalize()}; {_standing(procedure)}.")


@procedures.command()
@command
async def approve(id: ProcedureId) -> None:
    """Publish a proposed or retired procedure to every customer, or clear its flag."""
    async with opened_memory() as memory:
        approved = await memory.playbook.approve(id, by="operator")
    is_general = approved.status is ProcedureStatus.APPROVED
    say(f"Approved {id}, for {'every customer' if is_general else 'its own customer alone'}.")


@procedures.command()
@command
async def retire(id: ProcedureId) -> None:
    """Stop suggesting a procedure."""
    async with opened_memory() as memory:
        await memory.playbook.retire(id)
    say(f"Retired {id}. To undo this, approve it.")


@procedures.command()
@command
async def export(
    file: Annotated[Path | None, typer.Argument(help="Instead of standard output.")] = None,
    format: Annotated[
        FormatChoice | None, typer.Option(help="By default jsonl, or markdown for a .md file.")
    ] = None,
) -> None:
    """Write the approved procedures in a form that `procedures import` reads back."""

    from bot.importing.runbooks import to_json_lines, to_markdown

    async with opened_memory() as memory:
        approved = await memory.playbook.list(ProcedureStatus.APPROVED)
    is_markdown = format is FormatChoice.MARKDOWN or (not format and file and file.suffix == ".md")
    text = to_markdown(approved) if is_markdown else to_json_lines(approved)
    if file:
        await asyncio.to_thread(file.write_text, text, "utf-8")
    elif text:
        say(text.removesuffix("\n"))


async def _known_procedures(customer: str | None) -> list[Procedure]:
    async with opened_memory() as memory:
        if customer is None:
            return list(await memory.playbook.list())
        return list(await memory.for_customer(await memory.customer(customer)).procedures.list())


def _standing(procedure: Procedure) -> str:
    tries = procedure.worked + procedure.failed
    parts = [f"worked {procedure.worked} of {tries}" if tries else "not tried yet"]
    if procedure.last_failed:
        parts.append(f"last failed {procedure.last_failed:%Y-%m-%d}")
    if procedure.flag:
        parts.append(f"flagged: {procedure.flag}")
    return ", ".join(parts)


def _procedure_json(procedure: Procedure) -> dict[str, Any]:
    return {name: value for name, value in asdict(procedure).items() if name != "key"}


@docs.command()
@command
async def add(
    path: Annotated[
        str,
        typer.Argument(
            help="Markdown, HTML, text or PDF, a folder of them, or the URL of a sitemap or a page."
        ),
    ],
    staff_only: Annotated[
        bool | None,
        typer.Option(
            "--staff-only/--public",
            help="Whether to keep them out of customers' answers. A known path stays as it is.",
        ),
    ] = None,
    url: Annotated[
        str | None, typer.Option(metavar="BASE", help="Where they are published, for links.")
    ] = None,
    include: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="Only these, such as guides or '*.pdf'. Repeatable."),
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="Leave these out. Repeatable.")
    ] = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Add docs. Adding a path again updates it, and `sync` keeps a URL up to date."""
    paths = PathFilter(include or (), exclude or ())
    if not all(each.strip("./") and not _is_url(each) for each in [*paths.include, *paths.exclude]):
        raise typer.BadParameter("--include and --exclude take part of a path, such as docs/2.0.")
    if _is_url(path):
        if url or encoding:
            raise typer.BadParameter("--url and --encoding are for files, not for a URL.")
        await _add_site(path, paths, staff_only, as_json)
    else:
        await _add_files(Path(path), paths, staff_only, url, encoding, as_json)


def _is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


async def _add_site(url: str, paths: PathFilter, staff_only: bool | None, as_json: bool) -> None:
    from bot.importing.sync.source_run import SyncError
    from bot.importing.sync.syncer import Syncer

    if mask(url) != url or not re.fullmatch(r"\w+://[^\s/@]+(/\S*)?", url):
        raise typer.BadParameter("Give a public address, with no password, token or space in it.")
    async with opened_memory() as memory:
        with progress_bars() as show:
            syncer = Syncer(load_settings(), memory, show)
            report, staff_only = await syncer.add_site(url, staff_only, paths)
    for note in report.notes:
        warn(note)
    if report.error:
        raise SyncError(f"{url}: {report.error}")
    counts = dict(report.counts)
    _say_changes(counts, counts.pop("failed", 0), staff_only, as_json)


async def _add_files(
    path: Path,
    paths: PathFilter,
    staff_only: bool | None,
    url: str | None,
    encoding: str | None,
    as_json: bool,
) -> None:
    from bot.importing.docs import library

    with progress_bars() as show:
        reading, indexing = partial(show, "Reading"), partial(show, "Indexing")
        found = await asyncio.to_thread(library.read_docs, path, url, encoding, paths, reading)
        async with opened_memory() as memory:
            addition = await library.add(memory, found, staff_only, indexing)

    for name, reason in found.failures.items():
        warn(f"Cannot read {name}: {reason}. Any earlier version is kept.")
    for inner in addition.left_alone:
        warn(f"Left {inner} as it is, since it was added for another audience.")
    if found.guessed:
        files = f"{counted(len(found.guessed), 'file')}, such as {found.guessed[0]},"
        warn(f"Read {files} as Windows-1252. If that looks wrong, pass --encoding.")
    if found.other_files:
        warn(f"Skipped {counted(found.other_files, 'file')} in other formats.")
    counts = asdict(addition.changes) | +Counter(drafts=found.drafts, excluded=found.excluded)
    _say_changes(counts, len(found.failures), addition.staff_only, as_json)


def _say_changes(counts: dict[str, int], failed: int, staff_only: bool, as_json: bool) -> None:
    if as_json:
        say_json({**counts, "failed": failed, "staff_only": staff_only})
    else:
        tally = ", ".join(f"{count:,} {what}" for what, count in counts.items())
        say(f"{'Staff-only' if staff_only else 'Public'} documents: {tally}.")
    if failed:
        raise typer.Exit(1)


@docs.command("list")
@command
async def list_docs(as_json: AsJson = False) -> None:
    """List the documents, and who may see each."""
    async with opened_memory() as memory:
        found = await memory.docs.list()
    if as_json:
        say_json([asdict(doc) for doc in found])
    elif not found:
        say("No docs. Add some with `casekeep docs add PATH`.")
    else:
        say_table(
            ("Document", "Sections", "For", "Updated", "From"),
            [
                (d.name, d.sections, "staff" if d.staff_only else "all", d.updated_at, d.origin)
                for d in found
            ],
        )


@docs.command()
@command
async def remove(
    name: Annotated[str, typer.Argument(help="A listed name, a path, or an added URL.")],
    as_json: AsJson = False,
) -> None:
    """Stop using a document, or all from one folder or URL. The files are not touched."""
    from bot.importing.docs import library
    from bot.importing.sync.syncer import Syncer

    async with opened_memory() as memory:
        removed = await Syncer(load_settings(), memory).remove_site(name) if _is_url(name) else None
        if removed is None:
            removed = await library.remove(memory, name)
            if _is_url(name):
                warn("The next sync brings it back if its site still lists it.")
    if as_json:
        say_json({"removed": removed})
    else:
        say(f"Removed {counted(removed, 'document')}.")
