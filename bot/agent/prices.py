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
    model: str, input_tokens: int, output_tokens: int, cache_read: int = 0, cache_write: int = 0
) -> float | None:
    """The dollars for one call, or None if the model's price is not listed.

    Some models charge more for a long prompt, so the tokens of several calls cannot be summed.
    """
    if found := _MODEL_ID.search(model):
        with suppress(LookupError):
            return _price(found[0], input_tokens, output_tokens, cache_read, cache_write)
    return None


def highest_cost(input_tokens: int, output_tokens: int, cache_read: int, cache_write: int) -> float:
    return _price(DEAREST_MODEL, input_tokens, output_tokens, cache_read, cache_write)


def unpriced(*models: str) -> list[str]:
    return sorted({model for model in models if cost(model, 0, 0) is None})


def _price(
    model: str, input_tokens: int, output_tokens: int, cache_read: int, cache_write: int
) -> float:
    usage = Usage(
        # Anthropic leaves cached tokens out of its count of input, and the library wants them in.
        input_tokens=input_tokens + cache_read + cache_write,
        output_tokens=output_tokens,
        cache_read_tokens=cache_read,
        cache_write_tokens=cache_write,
    )
    return float(calc_price(usage, model, provider_id="anthropic").total_price)
