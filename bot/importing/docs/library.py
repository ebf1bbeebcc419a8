"""Reads the docs behind a path, and adds or removes them.

Each file is held once, and none changes its audience by accident.
"""

import asyncio
import os
import posixpath
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NoReturn
from urllib.parse import quote

from bot.importing.docs import ALL_PATHS, PathFilter
from bot.importing.docs.markup import (
    UnpublishedError,
    read_html,
    read_markdown,
    read_restructured_text,
)
from bot.importing.docs.pdfs import read_pdf
from bot.importing.docs.sections import Block, PageSlug, sections
from bot.text.characters import detect, respell
from memory import DocChanges, DocOverview, InvalidInputError, MemoryManager, Section

MAX_FILES = 20_000
MAX_TEXT_BYTES = 5_000_000
MAX_PDF_BYTES = 100_000_000

_TEXT_READERS: Mapping[str, Callable[[str], Iterable[Block]]] = {
    **dict.fromkeys((".md", ".markdown", ".txt", ".text"), read_markdown),
    **dict.fromkeys((".html", ".htm", ".xhtml"), read_html),
    ".mdx": partial(read_markdown, is_mdx=True),
    ".rst": read_restructured_text,
}
_FORMATS = "Markdown, HTML, text or PDF"

Progress = Callable[[int, int], None]  # how much is done, and of how much


@dataclass(frozen=True, slots=True)
class DocSet:
    origin: str  # the path that was read, which a later reading of it replaces
    documents: Mapping[str, list[Section]]
    failures: Mapping[str, str]  # why each of these documents could not be read
    other_files: int  # in formats that we do not read
    guessed: tuple[str, ...] = ()  # documents that were taken for Windows-1252
    drafts: int = 0  # documents that say that they are not published
    paths: PathFilter = ALL_PATHS
    excluded: int = 0  # files that `paths` left out


def read_docs(
    path: Path,
    base_url: str | None = None,
    encoding: str | None = None,
    paths: PathFilter = ALL_PATHS,
    progress: Progress = lambda *_: None,
) -> DocSet:
    """Read a file or a folder. Documents are named by their path within the folder."""
    if base_url is not None and not re.fullmatch(r"https?://[^\s#<>|]+", base_url):
        raise InvalidInputError("--url takes an address such as https://docs.example.com/guide/")
    root = path.expanduser().resolve()
    if not root.exists():
        raise InvalidInputError(f"There is no file or folder at {path}. Check the path.")
    is_folder = root.is_dir()
    files = list(islice(_files_under(root), MAX_FILES + 1)) if is_folder else [root]
    if len(files) > MAX_FILES:
        raise InvalidInputError(f"{path} has over {MAX_FILES:,} files. Add its folders one by one.")
    readable = [file for file in files if file.suffix.lower() in (*_TEXT_READERS, ".pdf")]
    if not readable and not is_folder:
        raise InvalidInputError(f"{path} is not named as {_FORMATS}. Save it as one of those.")

    names = {f: _portable_name(f.relative_to(root if is_folder else root.parent)) for f in readable}
    chosen = {file: name for file, name in names.items() if paths.allows(name)}
    if readable and not chosen:
        raise InvalidInputError(f"--include and --exclude leave nothing of {path}. Check them.")

    documents, failures, guessed, drafts = {}, {}, [], 0
    for done, (file, name) in enumerate(chosen.items(), 1):
        progress(done, len(chosen))
        try:
            blocks, read_as = _read(file, encoding)
            if found := sections(name, blocks, _url(base_url, name, is_folder, blocks)):
                documents[name] = found
            if read_as == "windows-1252" and not encoding:
                guessed.append(name)
        except UnpublishedError:
            drafts += 1
        except InvalidInputError as error:
            failures[name] = str(error).removesuffix(".")
        except OSError as error:
            failures[name] = f"{error.strerror}. Check the file"
    other_files, excluded = len(files) - len(readable), len(readable) - len(chosen)
    origin = _portable_name(root)
    return DocSet(origin, documents, failures, other_files, tuple(guessed), drafts, paths, excluded)


def _origin_of(path: str) -> str:
    return _portable_name(Path(path).expanduser().resolve())


def _files_under(root: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> NoReturn:
        # To carry on would make the docs in that folder look deleted.
        raise InvalidInputError(f"Cannot list {error.filename}: {error.strerror}.")

    for folder, subfolders, names in os.walk(root, onerror=refuse):
        subfolders[:] = sorted(filter(_is_content, subfolders))
        yield from (Path(folder, name) for name in sorted(filter(_is_content, names)))


def _is_content(name: str) -> bool:
    return not name.startswith((".", "~$")) and name not in ("__MACOSX", "node_modules", "_drafts")


def _portable_name(path: Path) -> str:
    name = os.fsencode(path.as_posix()).decode(errors="backslashreplace")
    return unicodedata.normalize("NFC", name)


def _read(file: Path, encoding: str | None) -> tuple[list[Block], str | None]:
    """The file's blocks, and the encoding that it was read in."""
    reader = _TEXT_READERS.get(file.suffix.lower())
    limit = MAX_TEXT_BYTES if reader else MAX_PDF_BYTES
    if file.stat().st_size > limit:
        raise InvalidInputError(f"it is over the limit of {limit // 10**6} MB. Split it")
    if not file.is_file():
        raise InvalidInputError("it is not an ordinary file. Remove it")
    data = file.read_bytes()
    if reader is None:
        return list(read_pdf(data)), None
    encoding = encoding or detect(data, "it", is_page=reader is read_html)
    return list(reader(respell(data.decode(encoding, "replace")))), encoding


def _url(base: str | None, name: str, in_folder: bool, blocks: list[Block]) -> str | None:
    if base is None:
        return None
    if "{page}" in base:
        page = PurePosixPath(name)
        if page.suffix.lower() == ".pdf":  # published as it is
            return base.partition("{page}")[0] + quote(name)
        if slug := next((block.path for block in blocks if isinstance(block, PageSlug)), None):
            page = PurePosixPath(posixpath.normpath("/" / page.parent / slug).lstrip("/"))
        else:
            page = page.parent if page.stem.lower() in ("index", "readme") else page.with_suffix("")
        if not page.parts:
            return base.partition("{page}")[0]
        return base.replace("{page}", quote(str(page)))
    return f"{base.rstrip('/')}/{quote(name)}" if in_folder or base.endswith("/") else base


@dataclass(frozen=True, slots=True)
class Addition:
    changes: DocChanges
    staff_only: bool
    left_alone: tuple[str, ...]  # paths inside this one that were added for another audience


async def add(
    memory: MemoryManager, docs: DocSet, staff_only: bool | None, progress: Progress | None = None
) -> Addition:
    """Stores and indexes the docs, and calls `progress` with the count of sections embedded.

    Without `staff_only`, a path keeps its audience or takes its folder's.
    """
    here = docs.origin
    audiences = {doc.origin: doc.staff_only for doc in await memory.docs.list()}
    above = sorted((origin for origin in audiences if _within(here, origin)), key=len)
    if staff_only is None:
        staff_only = audiences[above[-1]] if above else False
    if not (docs.documents or docs.failures or docs.drafts or here in audiences):
        raise InvalidInputError(f"{here} holds no Markdown, HTML, text or PDF to read.")

    below = [origin for origin in audiences if origin != here and _read_with(origin, here)]
    left_alone = [origin for origin in below if audiences[origin] != staff_only]
    for origin in left_alone:
        if audiences[origin] and not await asyncio.to_thread(Path(origin).exists):
            raise InvalidInputError(
                f"{origin} was staff-only and is gone. If it was moved, its files would become "
                "public here. Add the new path with --staff-only, and `docs remove` the old one."
            )

    def is_ours(file: str) -> bool:
        return _read_with(file, here) and not any(_within(file, each) for each in left_alone)

    def is_taken_over(file: str) -> bool:
        return is_ours(file) and docs.paths.allows(file.removeprefix(here))

    earlier = {
        _full_path(origin, name): parts
        for origin in (above + below if docs.failures else ())
        for name, parts in (await memory.docs.sections(origin)).items()
    }
    documents = {name: earlier.get(_full_path(here, name), []) for name in docs.failures}
    documents |= docs.documents
    # Copies above go first, so that an interruption cannot leave a restricted file public.
    for origin in above:
        if origin != here:
            await _drop(memory, origin, audiences[origin], is_ours)
    ours = {name: parts for name, parts in documents.items() if is_ours(_full_path(here, name))}
    changes = await memory.docs.store(here, ours, staff_only=staff_only)
    for origin in below:
        await _drop(memory, origin, audiences[origin], is_taken_over)
    await memory.docs.index(progress)
    return Addition(changes, staff_only, tuple(left_alone))


async def remove(memory: MemoryManager, target: str) -> int:
    """`target` is a document's name, or the path of a file or folder. Says how many went."""
    known = await memory.docs.list()
    named = [doc for doc in known if doc.name == target]
    if len(named) > 1:
        paths = ", ".join(map(_file_of, named))
        raise InvalidInputError(f"Several documents are called {target!r}. Give one path: {paths}")
    path = _origin_of(target)
    going = [doc for doc in known if target and _within(_file_of(doc), path)]
    if named or not going:
        return await memory.docs.remove(target)
    for origin, staff_only in {doc.origin: doc.staff_only for doc in going}.items():
        await _drop(memory, origin, staff_only, lambda file: _within(file, path))
    await memory.docs.index()
    return len(going)


def _file_of(doc: DocOverview) -> str:
    return _full_path(doc.origin, doc.name)


def _full_path(origin: str, name: str) -> str:
    """A document's full path. A file that was added by itself is its own origin."""
    return origin if PurePosixPath(origin).name == name else str(PurePosixPath(origin, name))


def _within(path: str, outer: str) -> bool:
    return PurePosixPath(path).is_relative_to(outer)


def _read_with(path: str, outer: str) -> bool:
    """Whether reading `outer` reaches `path`, which it does not through a hidden folder."""
    return _within(path, outer) and all(
        map(_is_content, PurePosixPath(path).relative_to(outer).parts)
    )


async def _drop(
    memory: MemoryManager, origin: str, staff_only: bool, goes: Callable[[str], bool]
) -> None:
    stored = await memory.docs.sections(origin)
    kept = {name: parts for name, parts in stored.items() if not goes(_full_path(origin, name))}
    if len(kept) < len(stored):
        await memory.docs.store(origin, kept, staff_only=staff_only)
