import sys
from dataclasses import replace

import pytest

from benchmarks import faults
from benchmarks.fault_rig import Rig
from benchmarks.fault_tally import Conversation, answer_text, is_clean, tally

FIRST = answer_text(1, "req-1", "tenant-1")
SECOND = answer_text(2, "req-1 req-2", "tenant-1")
SOUND = Conversation("tenant-1", ["req-1", "req-2"], [FIRST, SECOND], [])

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="the runs use prlimit and SIGSTOP")


@pytest.mark.parametrize(
    ("flaw", "change"),
    [
        ("lost", {"posts": [FIRST]}),
        ("lost", {"posts": [FIRST, SECOND.partition("\n")[0]]}),
        ("doubled", {"posts": [FIRST, SECOND, SECOND]}),
        ("doubled", {"posts": [SECOND, answer_text(3, "req-1 req-2", "")]}),
        ("doubled", {"alerts": ["Needs a person", "Needs a person"]}),
        ("out_of_order", {"posts": [SECOND, FIRST]}),
        ("crossed", {"posts": [answer_text(2, "req-1 req-2", "tenant-2")]}),
        ("crossed", {"alerts": ["As in tenant-2"]}),
    ],
)
def test_the_checker_sees_each_kind_of_flaw(flaw, change):
    assert is_clean(tally([SOUND], ["tenant-1"]))
    counts = tally([replace(SOUND, **change)], [])
    assert (counts[flaw], is_clean(counts), is_clean(counts | {flaw: 0})) == (1, False, True)


def test_the_checker_sees_two_customers_in_one_prompt():
    assert tally([], ["tenant-1 and tenant-2"])["crossed"] == 1


@on_linux
async def test_a_short_run_with_kills_is_clean_until_it_is_tampered_with(tmp_path):
    async with Rig.open(tmp_path, None, seed=1, lease=3) as rig:
        report = await faults.one_bot(rig, requests=40, customers=5, kills=2)
        assert is_clean(report), report
        assert (report["requests"], report["faults"]["kill"]) == (40, 2)
        assert report["answered"] > report["handed_off"]

        thread = next(each for each in rig.threads if "Answer" in str(rig.slack.answers(each.root)))
        for answer in rig.slack.answers(thread.root):
            answer.blocks, answer.text = [], "tenant-999"
        assert not is_clean(rig.judge())


@on_linux
async def test_a_short_run_with_three_replicas_is_clean(tmp_path, postgres, postgres_url):
    async with Rig.open(tmp_path, postgres_url, seed=1, lease=2) as rig:
        report = await faults.replicas(rig, requests=40, customers=5, server=postgres)
    assert is_clean(report), report
    assert report["answered"] > report["handed_off"]
