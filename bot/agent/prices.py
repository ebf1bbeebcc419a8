"""Estimates what calls to a model cost, at the list prices that come with `genai-prices`.

The library can also download newer prices. We never ask it to, so it does not use the network.
"""

import re
from contextlib import suppress

from genai_prices import Usage, calc_price

# An unlisted model counts as this one toward the daily limit, so that the limit still trips.
DEAREST_MODEL = "claude-fable-5"
# A cloud's id adds a region in front, and a date or a version behind.
_MODEL_ID = re.compile(r"claude-[a-z]+-\d+(?:-\d{1,2}\b)?")


def cost(
    model: str,
    input_tokens: int,
    output_tokens: int,
    cache_read: int = 0,
    cache_write: int = 0,
    for_an_hour: int = 0,  # the part of `cache_write` that is kept longer, and costs more
) -> float | None:
    """The dollars for one call, or None if the model's price is not listed.

    Some models charge more for a long prompt, so the tokens of several calls cannot be summed.
    """
    usage = Usage(
        # Anthropic leaves cached tokens out of its count of input, and the library wants them in.
        input_tokens=input_tokens + cache_read + cache_write,
        output_tokens=output_tokens,
        cache_read_tokens=cache_read,
        cache_write_tokens=cache_write,
        cache_write_1h_tokens=for_an_hour,
    )
    if found := _MODEL_ID.search(model):
        with suppress(LookupError):
            return float(calc_price(usage, found[0], provider_id="anthropic").total_price)
    return None


def highest_cost(*tokens: int) -> float:
    """Takes the same counts as `cost`."""
    dollars = cost(DEAREST_MODEL, *tokens)
    assert dollars is not None
    return dollars


def unpriced(*models: str) -> list[str]:
    return sorted({model for model in models if cost(model, 0, 0) is None})
