from random import Random

import pytest

from bot.agent.inventions import inventions

EVIDENCE = r"""See https://docs\.shop\.io/guide/sso#setup or mail help@shop.io. SDK 3.1.2 and
API v2 cost $1,200.50 a year, or 15 € a month, and $0.125 a call."""


@pytest.mark.parametrize(
    "answer",
    [
        "Read [the guide](https://docs.shop.io/guide/sso).",
        "It is on docs.shop.io, or ask help@shop.io!",
        "Use SDK 3.1 with version 2 of the API.",
        "That is 1.200,50 USD, or €15.00, or 0.125 dollars.",
        "A call is 12.5 cents, or US$.125, on SDK 3.x and version **2**.",
        "Wait 2.5 seconds, which is 99.9% of it. Edit app.config.json, e.g. its timeout.",
        "Such as https://hooks.example.com/in.\n```sh\necho $1\n```",
    ],
)
def test_what_the_evidence_has_is_no_invention_however_it_is_written(answer):
    assert inventions(answer, EVIDENCE) == []


@pytest.mark.parametrize(
    "invented",
    [
        "https://docs.shop.io/guide/sso/reset",
        "https://docs.shop.io/guide/ss",
        "shop.io.evil.net",
        "billing@shop.io",
        "$15",
        "1,200 dollars",
        "$125",
        "US$0.50",
        "$.30",
        "10¢",
        "three dollars",
        "3.1.2-4",
        "version 2016-11-15",
        "3.1.3",
        "1.2",
        "v3",
        "<tool_call",
    ],
)
def test_a_link_an_amount_a_version_or_markup_that_it_lacks_is_named(invented):
    assert inventions(f"You need {invented} for that.", EVIDENCE) == [invented]


def test_any_text_can_be_read_and_more_evidence_never_hurts():
    random, pieces = Random(0), [*EVIDENCE.split(), *"$€.,:/()v0123456789  \n"]
    for _ in range(2000):
        text = " ".join("".join(random.choices(pieces, k=3)) for _ in range(4))
        assert all(
            each in text.replace("\\", "") for each in inventions(text, "") if " " not in each
        )
        assert inventions(EVIDENCE, f"{text} {EVIDENCE}") == []
