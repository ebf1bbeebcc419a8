import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.memory_commands import casekeep, with_memory

SECTIONS = 640
WITH_EVERY_PROGRESS_LINE = """
import signal

from bot import terminal
from bot.cli.main import main

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
terminal._SECONDS_BETWEEN_PROGRESS_LINES = -1
main()
"""


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_add_shows_progress_is_searchable_and_resumes(tmp_path, monkeypatch, stop):
    (tmp_path / "parts.md").write_text("".join(f"# Bolts\n\nKX-{n}\n\n" for n in range(SECTIONS)))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[4]))
    command = [sys.executable, "-c", WITH_EVERY_PROGRESS_LINE, "docs", "add", "parts.md"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr.readline() == "Reading: 1 of 1\n"
        assert process.stderr.readline() == f"Indexing: 64 of {SECTIONS}\n"
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()

    (problem,) = with_memory(lambda memory: memory.check_index())
    assert 0 < int(problem.split()[0]) <= SECTIONS - 64
    assert with_memory(lambda memory: memory.docs.search("KX-639"))[0].section.text == "KX-639"
    casekeep("docs", "add", "parts.md")
    assert with_memory(lambda memory: memory.check_index()) == []
