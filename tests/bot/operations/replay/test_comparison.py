from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from bot.operations.replay.comparison import choose


def tickets(repeats):
    return [SimpleNamespace(repeat_of=each) for each in repeats]


@given(st.lists(st.booleans()), st.integers(1, 12), st.integers())
def test_a_sample_is_full_in_order_and_half_repeats_where_it_can_be(repeats, size, seed):
    chosen = choose(tickets(repeats), size, seed)
    assert chosen == sorted(set(chosen))
    assert len(chosen) == min(size, len(repeats))
    for kind in (True, False):
        assert sum(repeats[each] is kind for each in chosen) >= min(size // 2, repeats.count(kind))


def test_the_seed_decides():
    many = tickets([True, False] * 50)
    assert choose(many, 10, 1) == choose(many, 10, 1) != choose(many, 10, 2)
