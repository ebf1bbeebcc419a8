"""`casekeep docs`: the product docs that answers draw on."""

import asyncio
import re
from collections import Counter
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from bot.cli.flags import AsJson, Encoding
from bot.cli.runner import Commands, load_settings, opened_memory
from bot.importing.docs import PathFilter
from bot.terminal import progress_bars, say, say_json, say_result, say_table, warn
from memory.text import counted, mask

app = Commands(name="docs", help="Product docs that answers draw on.", no_args_is_help=True)


@app.command()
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
    tally = ", ".join(
        f"{count:,} {what}{' left out' if what in ('copies', 'drafts') else ''}"
        for what, count in counts.items()
    )
    text = f"{'Staff-only' if staff_only else 'Public'} documents: {tally}."
    say_result(as_json, {**counts, "failed": failed, "staff_only": staff_only}, text)
    if failed:
        raise typer.Exit(1)


@app.command("list")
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


@app.command()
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
    say_result(as_json, {"removed": removed}, f"Removed {counted(removed, 'document')}.")
