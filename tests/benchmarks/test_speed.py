"""The speed benchmark still runs, and can tell a miss. Its figures are not asserted."""

import sys

import pytest

from benchmarks.speed import bot_process, history, load, prompting


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the bot's memory use on Linux only")
@pytest.mark.slow
async def test_a_real_bot_answers_every_question_of_a_small_load(tmp_path, monkeypatch):
    monkeypatch.setattr(bot_process, "CUSTOMERS", 2)
    monkeypatch.setattr(bot_process, "TICKETS", 3)
    rows = await load.measure(tmp_path, seconds=5, rates=[2])
    assert any("0 questions unanswered, 0 jobs failed" in row.result for row in rows), str(rows)


async def test_with_little_history_there_is_little_to_save(tmp_path, monkeypatch):
    monkeypatch.setattr(prompting, "TICKETS", 5)
    monkeypatch.setattr(prompting, "_QUESTIONS", 1)
    saved, _ = await prompting.measure(tmp_path, await history.QuickVectors.load())
    assert not saved.met
