import pytest

from bot.sandbox.slack.web_api import RefusedError
from tests.support.slack_limits import checked_content


def section(text, **extra):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, **extra}}


def markdown(text):
    return {"type": "markdown", "text": text}


def actions(*action_ids, value="v"):
    label = {"type": "plain_text", "text": "Go"}
    buttons = [
        {"type": "button", "text": label, "action_id": a, "value": value} for a in action_ids
    ]
    return {"type": "actions", "elements": buttons}


@pytest.mark.parametrize(
    ("limit", "blocks", "error"),
    [
        (3000, lambda n: [section("x" * n)], "invalid_blocks"),
        (50, lambda n: [section("x")] * n, "invalid_blocks"),
        (12_000, lambda n: [markdown("x" * 6000), markdown("x" * (n - 6000))], "invalid_blocks"),
        (1200, lambda n: [markdown("x" * 12_000), section("x" * n)], "msg_blocks_too_long"),
        (2000, lambda n: [actions("a", value="x" * n)], "invalid_blocks"),
        (25, lambda n: [actions(*map(str, range(n)))], "invalid_blocks"),
        (255, lambda n: [section("x") | {"block_id": "x" * n}], "invalid_blocks"),
    ],
)
def test_a_limit_is_allowed_and_one_more_is_not(limit, blocks, error):
    checked_content({"blocks": blocks(limit)})
    with pytest.raises(RefusedError, match=error):
        checked_content({"blocks": blocks(limit + 1)})


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"text": " "}, "no_text"),
        ({"text": "a", "markdown_text": "b"}, "markdown_text_conflict"),
        ({"blocks": "{"}, "invalid_blocks_format"),
        ({"blocks": [section("")]}, "1 to 3000"),
        ({"blocks": [actions("a", "a")]}, "action_id already exists"),
        ({"blocks": [section("a") | {"block_id": "b"}] * 2}, "block_id already exists"),
        ({"blocks": [{"type": "context", "elements": []}]}, "1 to 10"),
        ({"blocks": [{"type": "section"}]}, "missing"),
        ({"blocks": [{"type": "banner"}]}, "unsupported"),
    ],
)
def test_malformed_posts_are_refused(arguments, error):
    with pytest.raises(RefusedError, match=error):
        checked_content(arguments)


@pytest.mark.parametrize(
    ("arguments", "pings"),
    [
        ({"text": "<!channel> <@U1> <!subteam^S1|ops>"}, {"channel", "U1", "S1"}),
        ({"text": "&lt;!channel&gt; @here"}, set()),
        ({"text": "@here", "link_names": True}, {"here"}),
        ({"blocks": [section("@here")]}, {"here"}),
        ({"blocks": [section("@here <@U1>", verbatim=True)]}, {"U1"}),
        ({"blocks": [markdown("@everyone `@here` me@channel.io")]}, {"everyone"}),
    ],
)
def test_who_would_be_pinged(arguments, pings):
    assert checked_content(arguments)["pings"] == pings
