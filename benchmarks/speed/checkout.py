"""One version of Casekeep's code, run in processes of its own with this environment's libraries."""

import asyncio
import compileall
import io
import os
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Self

ROOT = Path(__file__).resolve().parents[2]
_CODE = ("bot", "memory", "prompts", "benchmarks", "tests/support")
_PROBE = Path(__file__).with_name("probe.py")
_USERS_OWN = ("SLACK_", "ANTHROPIC_", "CASEKEEP_")


class Checkout:
    def __init__(self, scratch: Path, code: Path = ROOT) -> None:
        self.scratch = scratch
        self._code = code
        scratch.mkdir(parents=True, exist_ok=True)

    @classmethod
    def copy(cls, scratch: Path, source: Path | str) -> Self:
        """Of a folder, or of a commit. It is compiled, as an installed package would be."""
        code = scratch / "code"
        if isinstance(source, Path):
            for name in _CODE:
                shutil.copytree(source / name, code / name)
        else:
            packed = subprocess.check_output(["git", "-C", ROOT, "archive", source, *_CODE])
            with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
                archive.extractall(code, filter="data")
        compileall.compile_dir(code, quiet=1)
        return cls(scratch, code)

    async def new_store(self, customers: Sequence[str], tickets: int) -> dict[str, str]:
        """Gives the settings that name it. It replaces the one before, and is filled only once."""
        filled, store = self.scratch / f"filled-{len(customers)}-{tickets}", self.scratch / "data"
        if not filled.exists():
            await self.run("fill", filled, tickets, *customers)
        shutil.rmtree(store, ignore_errors=True)
        return {"CASEKEEP_DATA_DIR": str(shutil.copytree(filled, store))}

    async def run(self, *arguments: object, settings: Mapping[str, str] | None = None) -> str:
        """Takes the arguments of `probe.py`, and returns what it printed."""
        process = await self.start(arguments, settings or {}, subprocess.PIPE)
        printed, errors = await process.communicate()
        if process.returncode:
            raise SystemExit(f"{arguments[:2]} failed in {self._code}:\n{errors.decode()}")
        return printed.decode()

    async def start(
        self, arguments: Sequence[object], settings: Mapping[str, str], output: IO[bytes] | int
    ) -> asyncio.subprocess.Process:
        """No setting or key of the user's reaches the process."""
        environment = {
            name: value
            for name, value in os.environ.items()
            if not (name.upper().startswith(_USERS_OWN) or name.upper().endswith("_PROXY"))
        }
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", _PROBE, *map(str, arguments)),
            cwd=self.scratch,
            env={**environment, **settings, "PYTHONPATH": str(self._code)},
            stdout=output,
            stderr=output,
        )
