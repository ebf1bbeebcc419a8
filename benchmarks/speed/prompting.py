"""What Claude is sent, counted from the requests of the real bot."""

from pathlib import Path
from random import Random

from benchmarks.speed import history
from benchmarks.speed.figures import Row
from tests.support.claude_cache import count_tokens, tokens
from tests.support.world import World

TICKETS = 100
_QUESTIONS, _TURNS = 10, 5


async def measure(folder: Path, vectors: history.QuickVectors) -> list[Row]:
    random = Random(0)
    async with World.open(folder) as world:
        world.claude.answers.default = lambda _: history.answer(random)
        await vectors.fill(world.memory, "acme", TICKETS)
        for _ in range(_QUESTIONS):
            root = await world.say(world.dana, world.acme, history.question(random))
        sent = sum(map(count_tokens, world.prompts)) / _QUESTIONS
        recalled = sum(_tokens(*each.results("search_memory")) for each in world.prompts)
        recalled /= _QUESTIONS
        assert all("T-" in each.results("search_memory")[0] for each in world.prompts), "no recall"

        world.claude.cache.clear()
        root = await world.say(world.dana, world.acme, history.question(random))
        for _ in range(_TURNS - 1):
            await world.say(world.dana, root, f"{history.detail(random)} Does that change things?")
        thread = [each.usage for each in world.prompts[_QUESTIONS:]]
        assert len(thread) == _TURNS, "a turn went unanswered"

    transcripts = _tokens(
        "\n".join(
            f"{each.author}: {each.text}"
            for ticket in history.tickets("acme", TICKETS)
            for each in ticket.messages
        )
    )
    whole = sent - recalled + transcripts
    saved = 1 - sent / whole
    total = sum(sum(usage.values()) for usage in thread)
    cached = sum(usage["cache_read_input_tokens"] for usage in thread)
    return [
        Row(
            f"Estimated prompt tokens at {TICKETS} tickets, against sending the whole history",
            f"{sent:,.0f} ({recalled:,.0f} of them recalled) against {whole:,.0f}: "
            f"{saved:.1%} fewer",
            "90% fewer",
            saved >= 0.9,
        ),
        Row(
            f"Prompt tokens read from a simulated cache in a {_TURNS}-turn thread, starting cold",
            f"{cached:,} of {total:,}: {cached / total:.0%}",
        ),
    ]


def _tokens(text: str) -> int:
    return tokens({"type": "text", "text": text})
