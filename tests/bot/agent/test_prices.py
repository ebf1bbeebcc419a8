import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest
from anthropic.types import Model

from bot.agent.prices import cost, highest_cost
from bot.importing.tickets.tally import SummaryBacklog

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize(
    ("model", "dollars"),
    [
        ("claude-opus-5", 30),
        ("claude-opus-5-20260301", 30),
        ("claude-opus-5-5", 24),
        ("claude-fable-5", 60),
        ("claude-fable-5-1", 60),
        ("claude-fable-5-2", 48),
        ("global.anthropic.claude-sonnet-5-6", 12),
        ("claude-opus-5-9", None),
        ("llama", None),
    ],
)
def test_a_model_is_priced_by_its_exact_id(model, dollars):
    assert cost(model, 10**6, 10**6) == dollars


def test_cache_reads_have_each_models_own_price():
    assert [cost(f"claude-opus-{each}", 0, 0, 10**6) for each in ("5", "5-5")] == [0.5, 0.2]


def test_cached_tokens_are_charged_beside_the_other_input():
    assert cost("claude-sonnet-5", 10**6, 0, 10**6, 10**6) == 2 + 0.2 + 2.5


def test_what_is_cached_for_an_hour_costs_more():
    assert cost("claude-sonnet-5-6", 0, 0, 0, 2 * 10**6, 10**6) == 2.5 + 4


def test_a_long_prompt_can_have_a_higher_price():
    assert [cost("claude-haiku-5-5", size, 0) for size in (50_000, 200_000)] == [0.005, 0.1]


def test_a_backlog_is_priced_as_many_short_prompts():
    backlog = SummaryBacklog(keeps_ids=False, count=1000, tokens=2_000_000)
    assert backlog.dollars("claude-haiku-5-5") == pytest.approx(0.2 + 0.25)
    assert backlog.dollars("llama") is None


@pytest.mark.parametrize("model", get_args(get_args(Model)[0]))
def test_an_unlisted_model_counts_for_no_less_than_any_current_one(model):
    tokens = (200_000, 10_000, 100_000, 10_000)
    assert highest_cost(*tokens) >= (cost(model, *tokens) or 0)


def test_prices_need_no_network():
    script = """
import sys
def refuse(event, arguments):
    assert not event.startswith("socket."), event
sys.addaudithook(refuse)
from bot.agent.prices import cost
print(cost("claude-opus-5", 10**6, 0))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=ROOT)
    assert printed == "5.0\n"
