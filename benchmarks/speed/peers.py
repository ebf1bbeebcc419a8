"""mem0 and Chroma, each in a process of its own, from an environment outside the checkout."""

import asyncio
import hashlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import numpy as np
import platformdirs

from benchmarks.speed.history import ticket_corpus
from memory import MemoryManager
from memory.search.corpus import widened

PEERS = {
    "Mem0": "mem0",
    "ChromaFiltered": "Chroma, customer filter",
    "ChromaApart": "Chroma, a collection per customer",
}
PINS = Path(__file__).with_name("peers.txt")
_PATIENCE = 900


def versions() -> dict[str, str]:
    pins = dict(line.split("==") for line in PINS.read_text().splitlines() if "==" in line)
    return {name: pins[name] for name in ("mem0ai", "qdrant-client", "chromadb")}


def install() -> Path:
    """The peers' Python. Their environment is made on first use, in the user's cache folder."""
    name = hashlib.sha256(PINS.read_bytes() + sys.version.encode()).hexdigest()[:12]
    folder = platformdirs.user_cache_path("casekeep") / "peers" / name
    python, done = folder / "bin" / "python", folder / "installed"
    if not done.exists():
        print(f"Installing the peers in {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        pip = [python, "-m", "pip", "--disable-pip-version-check", "install"]
        if uv := shutil.which("uv"):
            pip = [uv, "pip", "install", "--compile-bytecode", "--python", python]
        subprocess.run([*pip, "--quiet", "-r", PINS], check=True)
        done.touch()
    return python


async def export(memory: MemoryManager, customers: Sequence[str], chunks: Path) -> int:
    """Writes out the very texts and vectors that Casekeep searches, and says how many."""
    rows, matrices = [], []
    for customer in customers:
        corpus = await ticket_corpus(memory, customer)
        rows += [(customer, piece.text) for entry in corpus.entries for piece in entry.pieces]
        matrices.append(widened(corpus.matrix))
    chunks.with_suffix(".json").write_text(json.dumps(rows))
    np.save(chunks.with_suffix(".npy"), np.concatenate(matrices))
    return len(rows)


class Peer:
    def __init__(self, process: asyncio.subprocess.Process, log: Path) -> None:
        self._process, self._log = process, log

    @classmethod
    @asynccontextmanager
    async def open(cls, kind: str, folder: Path, chunks: Path) -> AsyncIterator["Peer"]:
        """Its store is `folder / kind`. It inherits no key, and its telemetry is off."""
        (folder / kind).mkdir()
        log, script = folder / f"{kind}.log", Path(__file__).with_name("peer_process.py")
        environment = {
            "PATH": os.defpath,
            "HOME": str(folder),
            "MEM0_DIR": str(folder / f"{kind}-settings"),
            "MEM0_TELEMETRY": "False",
            "ANONYMIZED_TELEMETRY": "False",
            "HF_HUB_OFFLINE": "1",
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with log.open("wb") as output:
            process = await asyncio.create_subprocess_exec(
                *(install(), "-I", script, kind, folder / kind, chunks),
                cwd=folder,
                env=environment,
                stderr=output,
                **pipes,
            )
        try:
            yield cls(process, log)
            process.stdin.close()  # a clean exit, so that it can tidy its files
            await asyncio.wait_for(process.wait(), _PATIENCE)
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    async def call(self, *request: object) -> tuple[float, int]:
        """The seconds that it took inside the peer's process, and the number of results."""
        self._process.stdin.write(json.dumps(request).encode() + b"\n")
        reply = await asyncio.wait_for(self._process.stdout.readline(), _PATIENCE)
        if not reply:
            raise SystemExit(f"A peer stopped:\n{self._log.read_text()[-3000:]}")
        seconds, found = json.loads(reply)
        return seconds, found
