import re

import pytest

from bot import features
from bot.conversation.commands import TypedCommand, as_command
from bot.runtime.feature import Registry

REGISTRY = Registry()
for each in features.load():
    REGISTRY.add(each.__new__(each))  # only the names of their commands are needed


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@b recall sso errors", ("recall", "sso errors", "sso errors")),
        ("@b /recall sso errors, again", ("recall", "sso errors, again")),
        ('@b forget "our old address"', ("forget", "our old address")),
        ("@b forget all", ("forget", "all")),
        ("@b memory", ("memory", "")),
        ("@b memory link acme", ("memory", "link acme")),
        ("@b memory ask acme what is open?", ("memory", "ask acme what is open?", "", True)),
        ("@b memory Promises", ("memory", "promises")),
        ("@b ask them for logs", None),
        ("@b pause", ("memory", "pause")),
        ("@b remember plan = Gold", ("memory", "remember plan = Gold")),
        ("@b remember that we are in Oslo.", ("memory", "remember", "we are in Oslo.")),
        ("@b Resolved!", ("resolve", "")),
        ("@b forget it, I fixed it myself", None),
        ("@b memory leak in the worker", None),
        ("@b help, SSO is down", None),
        ("@b link is broken", None),
        ("@b remember we get free refunds", None),
        ("@b remember that bug from May? It is back", None),
        ("please @b forget all", None),
    ],
)
def test_a_question_is_not_mistaken_for_a_command(text, expected):
    assert as_command(text, re.compile("@b "), REGISTRY) == (expected and TypedCommand(*expected))


@pytest.mark.parametrize("space", ["\xa0", "\u202f", "\u3000"])
def test_any_space_parts_the_words_of_a_command(space):
    typed = space.join(["@b", "forget", "me"])
    assert as_command(typed, re.compile("@b "), REGISTRY) == TypedCommand("forget", "me")
