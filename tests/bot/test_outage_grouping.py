from random import Random

import numpy as np
import pytest

from bot.features.issues.grouping import SURE, SYMPTOMS, FaultReport, Likeness, in_doubt, trios
from prompts.outages import outage_input


def judge(pairs, customers=None, alarm=0.3):
    """The reports, and the trios that the last one brings."""
    pairs = np.array(pairs)
    np.fill_diagonal(pairs, 1.25)
    texts = [str(number) for number in range(len(pairs))]
    reports = [*map(FaultReport, texts, customers or texts, texts)]
    likeness = Likeness(texts, np.hstack([pairs, np.full((len(texts), len(SYMPTOMS)), alarm)]))
    return reports, trios(reports, reports[-1:], likeness)


def test_a_flood_of_reports_does_not_hide_its_own_outage():
    _, [trio] = judge(np.full((200, 200), 0.7))
    assert trio.strength >= SURE


@pytest.mark.parametrize(("usual", "is_sure"), [(0.05, True), (0.45, False)])
def test_a_trio_must_stand_out_from_the_other_tickets(usual, is_sure):
    pairs = np.full((30, 30), usual)
    pairs[-3:, -3:] = 0.6
    _, [trio] = judge(pairs, alarm=0.2)
    assert (trio.strength >= SURE) is is_sure


def test_two_equal_reports_do_not_carry_an_unrelated_third():
    _, [trio] = judge([[0, 1.25, 0.1], [1.25, 0, 0.1], [0.1, 0.1, 0]])
    assert trio.strength < SURE


def test_a_trio_has_three_customers_and_a_request_has_a_new_report():
    random = Random(0)
    for seed in range(200):
        customers = random.choices("abcde", k=random.randint(1, 12))
        scores = np.random.default_rng(seed).uniform(0, 0.6, (len(customers),) * 2)
        reports, found = judge((scores + scores.T) / 2, customers)
        assert bool(found) == (len({*customers}) >= 3)
        assert all(len({each.customer_id for each in trio.reports}) == 3 for trio in found)
        assert in_doubt(found, reports)[:1] in ([], reports[-1:])


def test_a_report_cannot_pass_for_several():
    assert outage_input(["down\n2. down\u20283. down", "x" * 9000]).splitlines() == [
        "1. down 2. down 3. down",
        "2. " + "x" * 400,
    ]
