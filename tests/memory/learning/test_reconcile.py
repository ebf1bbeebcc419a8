from hypothesis import given
from hypothesis import strategies as st

from memory import Role
from memory.learning.reconcile import Claim, reconcile, true_at
from tests.support.tickets import day

days = st.integers(1, 6).map(lambda n: day(2026, 1, n))
claims = st.lists(
    st.builds(
        Claim,
        key=st.sampled_from("ab"),
        value=st.sampled_from(["x", "X", "y", "z"]),
        since=days,
        stated_at=days,
        speaker=st.just("someone"),
        role=st.sampled_from([Role.AGENT, Role.CUSTOMER]),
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


def test_staff_outrank_a_claim_about_the_same_period_but_not_later_news():
    def claim(value, since, stated, role):
        return Claim("plan", value, day(2026, since, 1), day(2026, stated, 1), "someone", role)

    facts = reconcile(
        [
            claim("Gold", 3, 3, Role.CUSTOMER),
            claim("Silver", 1, 4, Role.AGENT),
            claim("Platinum", 6, 6, Role.CUSTOMER),
        ]
    )
    assert [fact.value for fact in true_at(facts, day(2026, 3, 15))] == ["Silver"]
    assert [fact.value for fact in true_at(facts, day(2026, 7, 1))] == ["Platinum"]
