"""Adds and removes docs so that each file is held once, and none changes audience by accident."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from bot.importers.docs.doc_files import DocSet, is_content, origin_of
from memory import DocChanges, DocOverview, InvalidInputError
from memory.manager import MemoryManager


@dataclass(frozen=True, slots=True)
class Addition:
    changes: DocChanges
    staff_only: bool
    left_alone: tuple[str, ...]  # paths inside this one that were added for another audience


async def add(memory: MemoryManager, docs: DocSet, staff_only: bool | None) -> Addition:
    """Stores the docs. Without `staff_only`, a path keeps its audience or takes its folder's."""
    here = docs.origin
    audiences = {doc.origin: doc.staff_only for doc in await memory.docs.list()}
    above = sorted((origin for origin in audiences if _within(here, origin)), key=len)
    if staff_only is None:
        staff_only = audiences[above[-1]] if above else False
    if not (docs.documents or docs.failures or here in audiences):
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

    earlier = {
        _file(origin, name): parts
        for origin in (above + below if docs.failures else ())
        for name, parts in (await memory.docs.sections(origin)).items()
    }
    documents = {name: earlier.get(_file(here, name), []) for name in docs.failures}
    documents |= docs.documents
    # Copies above go first, so that an interruption cannot leave a restricted file public.
    for origin in above:
        if origin != here:
            await _drop(memory, origin, audiences[origin], is_ours)
    ours = {name: parts for name, parts in documents.items() if is_ours(_file(here, name))}
    changes = await memory.docs.replace(here, ours, staff_only=staff_only)
    for origin in below:
        await _drop(memory, origin, audiences[origin], is_ours)
    return Addition(changes, staff_only, tuple(left_alone))


async def remove(memory: MemoryManager, target: str) -> int:
    """`target` is a document's name, or the path of a file or folder. Says how many went."""
    known = await memory.docs.list()
    named = [doc for doc in known if doc.name == target]
    if len(named) > 1:
        paths = ", ".join(map(file_of, named))
        raise InvalidInputError(f"Several documents are called {target!r}. Give one path: {paths}")
    path = origin_of(Path(target))
    going = [doc for doc in known if target and _within(file_of(doc), path)]
    if named or not going:
        return await memory.docs.remove(target)
    for origin, staff_only in {doc.origin: doc.staff_only for doc in going}.items():
        await _drop(memory, origin, staff_only, lambda file: _within(file, path))
    return len(going)


def file_of(doc: DocOverview) -> str:
    return _file(doc.origin, doc.name)


def _file(origin: str, name: str) -> str:
    """A document's full path. A file that was added by itself is its own origin."""
    return origin if PurePosixPath(origin).name == name else str(PurePosixPath(origin, name))


def _within(path: str, outer: str) -> bool:
    return PurePosixPath(path).is_relative_to(outer)


def _read_with(path: str, outer: str) -> bool:
    """Whether reading `outer` reaches `path`, which it does not through a hidden folder."""
    return _within(path, outer) and all(
        map(is_content, PurePosixPath(path).relative_to(outer).parts)
    )


async def _drop(
    memory: MemoryManager, origin: str, staff_only: bool, goes: Callable[[str], bool]
) -> None:
    stored = await memory.docs.sections(origin)
    kept = {name: parts for name, parts in stored.items() if not goes(_file(origin, name))}
    if len(kept) < len(stored):
        await memory.docs.replace(origin, kept, staff_only=staff_only)
