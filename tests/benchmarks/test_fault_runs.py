import sys
from dataclasses import replace

import pytest

from benchmarks import faults
from benchmarks.fault_rig import Rig
from benchmarks.fault_tally import Conversation, Request, answer_text, is_clean, tally

FIRST = answer_text(1, "req-1", "tenant-1")
SECOND = answer_text(2, "req-1 req-2", "tenant-1")
AFTER_EDIT = answer_text(3, "req-1 req-3", "tenant-1")
SOUND = Conversation("tenant-1", [Request("req-1"), Request("req-2")], [FIRST, SECOND], [])
EDITED = [Request("req-1"), Request("req-3", former_number="req-2")]
EDITED_LATE = [Request("req-1"), Request("req-3", former_number="req-2", had_reply=True)]
DELETED = [Request("req-1"), Request("req-2", deleted=True)]
CLOSED_CARD = "The request was deleted, so nobody is waiting."

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="the runs use prlimit and SIGSTOP")


@pytest.mark.parametrize(
    ("flaw", "change"),
    [
        ("lost", {"posts": [FIRST]}),
        ("lost", {"posts": [FIRST, SECOND.partition("\n")[0]]}),
        ("doubled", {"posts": [FIRST, SECOND, SECOND]}),
        ("doubled", {"posts": [SECOND, answer_text(3, "req-1 req-2", "")]}),
        ("doubled", {"cards": ["Needs a person", "Needs a person"]}),
        ("lost", {"requests": EDITED}),
        ("lost", {"requests": EDITED_LATE, "posts": [FIRST]}),
        ("lost", {"requests": DELETED, "posts": []}),
        ("lost", {"posts": [FIRST], "cards": [CLOSED_CARD]}),
        ("doubled", {"requests": DELETED, "posts": [SECOND, FIRST]}),
        ("out_of_order", {"requests": EDITED, "posts": [AFTER_EDIT, SECOND]}),
        ("out_of_order", {"posts": [SECOND, FIRST]}),
        ("crossed", {"posts": [answer_text(2, "req-1 req-2", "tenant-2")]}),
        ("crossed", {"cards": ["As in tenant-2"]}),
    ],
)
def test_the_checker_sees_each_kind_of_flaw(flaw, change):
    assert is_clean(tally([SOUND], ["tenant-1"]))
    counts = tally([replace(SOUND, **change)], [])
    assert (counts[flaw], is_clean(counts), is_clean(counts | {flaw: 0})) == (1, False, True)


@pytest.mark.parametrize(
    "change",
    [
        {"requests": EDITED, "posts": [FIRST, SECOND, AFTER_EDIT]},
        {"requests": EDITED_LATE},
        {"requests": DELETED, "posts": [FIRST]},
        {"posts": [], "cards": [CLOSED_CARD, "Needs a person", "Still waiting after 30 min"]},
    ],
)
def test_the_checker_allows_for_edits_and_deletions(change):
    assert is_clean(tally([replace(SOUND, **change)], []))


def test_the_checker_sees_two_customers_in_one_prompt():
    assert tally([], ["tenant-1 and tenant-2"])["crossed"] == 1


@on_linux
@pytest.mark.slow
async def test_a_short_run_with_kills_is_clean_until_it_is_tampered_with(tmp_path):
    async with Rig.open(tmp_path, None, seed=1, lease=3) as rig:
        report = await faults.one_bot(rig, requests=40, customers=5, kills=2, outage=1)
        assert is_clean(report), report
        assert (report["requests"], report["faults"]["kill"]) == (40, 2)
        assert report["answered"] > report["handed_off"]

        thread = next(
            each for each in rig.customers.threads if "Answer" in str(rig.slack.answers(each.root))
        )
        for answer in rig.slack.answers(thread.root):
            answer.blocks, answer.text = [], "tenant-999"
        assert not is_clean(rig.judge())


@on_linux
@pytest.mark.slow
async def test_a_short_run_with_three_replicas_is_clean(tmp_path, postgres, postgres_url):
    async with Rig.open(tmp_path, postgres_url, seed=1, lease=2) as rig:
        report = await faults.replicas(rig, requests=40, customers=5, server=postgres, outage=1)
    assert is_clean(report), str(report)
    assert report["answered"] > report["handed_off"]
