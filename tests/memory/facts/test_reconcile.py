from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from memory import Role
from memory.facts.reconcile import normal_key, reconcile, true_at
from memory.records.lessons import Claim
from tests.support.tickets import day

JUNE = datetime(2026, 6, 1, tzinfo=UTC)  # how "in June" is read
days = st.just(JUNE) | st.builds(day, st.just(2026), st.integers(5, 6), st.integers(1, 3))
claims = st.lists(
    st.builds(
        Claim,
        key=st.sampled_from(["database", "plan"]),
        value=st.sampled_from(["x", "X", "y", "z"]),
        since=days,
        stated_at=days,
        speaker=st.just("someone"),
        role=st.sampled_from([Role.AGENT, Role.CUSTOMER]),
        ticket_id=st.sampled_from([None, "T"]),
        message_id=st.sampled_from([None, "1", "2"]),
        replaces=st.booleans(),
        about_us=st.booleans(),
    ),
    max_size=10,
)


@given(claims, st.randoms())
def test_the_order_of_arrival_is_irrelevant(arrived, random):
    assert reconcile(random.sample(arrived, len(arrived))) == reconcile(arrived)


@given(claims)
def test_a_key_is_never_left_empty_and_no_span_runs_backwards(arrived):
    facts = reconcile(arrived)
    assert {fact.key for fact in true_at(facts, day(2027, 1, 1))} == {c.key for c in arrived}
    assert all(fact.valid_to is None or fact.valid_from <= fact.valid_to for fact in facts)


def claim(value, since, stated=None, role=Role.CUSTOMER, key="database", **more):
    return Claim(key, value, since, stated or since, "someone", role, **more)


def values(facts, at):
    return [fact.value for fact in true_at(facts, at)]


def test_staff_outrank_a_claim_about_the_same_period_but_not_later_news():
    facts = reconcile(
        [
            claim("12", day(2026, 1, 9)),
            claim("14", day(2026, 3, 1), ticket_id="T"),
            claim("13", day(2026, 1, 1), day(2026, 3, 2), Role.AGENT, ticket_id="T"),
            claim("16", day(2026, 6, 1)),
        ]
    )
    assert values(facts, day(2026, 1, 15)) == values(facts, day(2026, 3, 15)) == ["13"]
    assert values(facts, day(2026, 7, 1)) == ["16"]


def test_staff_filling_in_the_past_leave_the_present_alone():
    backfill = claim("13", day(2025, 1, 1), day(2026, 7, 1), Role.AGENT)
    facts = reconcile([claim("16", day(2026, 6, 1)), backfill])
    assert (values(facts, day(2025, 6, 1)), values(facts, day(2026, 7, 2))) == (["13"], ["16"])


def test_a_move_in_june_follows_what_was_still_true_earlier_in_june():
    said = [claim("14", day(2026, 3, 1)), claim("14", day(2026, 6, 5))]
    facts = reconcile([*said, claim("16", JUNE, day(2026, 6, 20))])
    assert (values(facts, day(2026, 6, 4)), values(facts, day(2026, 6, 21))) == (["14"], ["16"])
    assert facts[0].confirmed_at == day(2026, 6, 5)


def test_a_customer_states_their_plan_but_does_not_overrule_staff_on_it():
    theirs = claim("Enterprise Plus", day(2026, 6, 1), key="plan")
    ours = claim("Starter", day(2026, 1, 1), role=Role.AGENT, key="plan")
    assert [fact.is_claim for fact in reconcile([theirs])] == [False]
    current = true_at(reconcile([theirs, ours]), day(2026, 7, 1))
    assert {f.value: f.is_claim for f in current} == {"Starter": False, "Enterprise Plus": True}


def test_a_key_is_the_same_however_its_words_are_joined():
    assert normal_key("Postgres-version") == normal_key("postgres_version") == "postgres version"
