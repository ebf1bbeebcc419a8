from collections import Counter, namedtuple

from hypothesis import given
from hypothesis import strategies as st

from bot.jobs import worker as working
from bot.jobs.job import Job
from bot.jobs.worker import Admission

Work = namedtuple("Work", "id kind customer_key")


class Slow(Job):
    kind = "Slow"
    uses_model = True


KINDS = {"slow": Slow, "quick": Job}


def jobs(ids, kind="slow", customer="loud"):
    return [Work(each, kind, customer) for each in ids]


def congested():
    gate = Admission(KINDS)
    gate.claimed([], [], seconds=1)
    return gate


def test_under_congestion_answers_start_one_at_a_time_and_other_work_does_not_wait():
    due = jobs(range(20)) + jobs(range(20, 50), "quick")
    assert Admission(KINDS).choose(due, []).ids == [*range(20, 50), *range(10)]
    choice = congested().choose(due, [])
    assert (choice.ids, choice.more) == ([*range(20, 50), 0], True)


def test_a_quiet_customer_goes_ahead_of_a_flood():
    due = jobs(range(1, 300)) + jobs([300], customer="quiet")
    assert congested().choose(due, jobs([0])).ids == [300]
    assert Admission(KINDS).choose(due, []).ids[:3] == [1, 300, 2]


def test_jobs_that_another_replica_has_locked_hold_up_nothing_and_cause_no_spinning():
    gate, due = Admission(KINDS), jobs(range(31))
    for _ in range(3):
        gate.claimed(gate.choose(due, []).ids, got=[], seconds=0)
    choice = gate.choose(due, [])
    assert (choice.ids[0], choice.more) == (30, False)


def test_a_job_that_was_locked_gets_its_turn_back(monkeypatch):
    monkeypatch.setattr(working, "REFUSED_SECONDS", 0)
    gate = Admission(KINDS)
    gate.claimed([0], got=[], seconds=1)
    assert gate.choose(jobs(range(9)), []).ids == [0]


@given(st.lists(st.tuples(st.sampled_from([*KINDS, "newer"]), st.sampled_from("ab")), max_size=80))
def test_rounds_fill_every_place_and_no_more(queued):
    due = [Work(number, *each) for number, each in enumerate(queued)]
    gate, running, more = Admission(KINDS), [], True
    while more:
        choice = gate.choose(due, running)
        running, more = running + [due[each] for each in choice.ids], choice.more
    wanted = Counter(each for each in queued if each[0] in KINDS)
    most = {"slow": working.PLACES_PER_CUSTOMER, "quick": working.PLACES}
    assert Counter(each[1:] for each in running) == {
        key: min(count, most[key[0]]) for key, count in wanted.items()
    }
