from random import Random

import pytest

from bot.slack.pacing import Pacer


@pytest.mark.parametrize("seed", range(5))
def test_no_minute_has_more_calls_than_the_tier_and_each_wait_is_long_enough(seed):
    random, pacer, now, calls = Random(seed), Pacer(50), 1000.0, []
    for _ in range(1000):
        now += random.expovariate(2)
        is_live = random.random() < 0.5
        if wait := pacer.take(now, is_live=is_live):
            now += wait + 1e-6
            assert pacer.take(now, is_live=is_live) == 0
        calls.append(now)
    assert min(later - earlier for earlier, later in zip(calls, calls[50:], strict=False)) > 60


def test_background_work_always_leaves_room_for_live_work():
    pacer = Pacer(50)
    taken = [now for now in range(1000, 1300) if not pacer.take(now, is_live=False)]
    assert len(taken) > 150
    assert [pacer.take(1300, is_live=True) for _ in range(10)] == [0] * 10
