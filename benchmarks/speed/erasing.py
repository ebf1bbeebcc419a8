"""How much of a deleted customer's text each store leaves in its files."""

import re
from dataclasses import replace
from pathlib import Path

from benchmarks.speed import history, peers
from benchmarks.speed.figures import Row
from benchmarks.speed.peers import PEERS, Peer
from memory import MemoryManager

_MARKED, _NEIGHBOURS, _TICKETS = 20, 4, 10
_MARKER = re.compile(rb"zebrafinch\d+x")


async def measure(folder: Path, vectors: history.QuickVectors) -> list[Row]:
    names, chunks = [f"customer-{number}" for number in range(_NEIGHBOURS)], folder / "chunks"
    marked = []
    for number, ticket in enumerate(history.tickets("leaver", _MARKED)):
        first, *rest = ticket.messages
        first = replace(first, text=f"Our project is zebrafinch{number}x. {first.text}")
        marked.append(replace(ticket, messages=(first, *rest)))

    async with MemoryManager.open(folder / "ours") as memory:
        await memory.for_customer("leaver").tickets.store(marked)
        await memory.for_customer("leaver").tickets.index()
        for name in names:
            await vectors.fill(memory, name, _TICKETS)
        await peers.export(memory, [*names[:2], "leaver", *names[2:]], chunks)
        before = _found(folder / "ours")
        await memory.erase("leaver", requested_by="benchmark")
        after = _found(folder / "ours")
    rows = [replace(_row("Casekeep", before, after), target="none", met=not after)]

    for kind, name in PEERS.items():
        async with Peer.open(kind, folder, chunks) as peer:
            await peer.call("add")
            before = _found(folder / kind)
            await peer.call("delete", "leaver")
        rows.append(_row(name, before, _found(folder / kind)))
    return rows


def _found(folder: Path) -> dict[str, set[bytes]]:
    """The markers in each file that has any."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.name: set(seen) for path in files if (seen := _MARKER.findall(path.read_bytes()))}


def _row(name: str, before: dict[str, set[bytes]], after: dict[str, set[bytes]]) -> Row:
    control, left = (len(set().union(*files.values())) for files in (before, after))
    assert control == _MARKED, f"the scan cannot see the text in {name}'s files"
    where = f", in {' and '.join(f'`{each}`' for each in sorted(after))}" if after else ""
    return Row(f"Deleted text left on disk: {name}", f"{left} of {control} markers{where}")
