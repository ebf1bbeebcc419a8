import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bot.slack.markup import defang, defanged_parts, escape, link, shorten, split

URL = "https://other.example/a"


def seen(text):
    return text.replace("\u200b", "")


def hidden_targets(markdown):
    """Where a CommonMark reader would link to without showing it."""
    tokens = [t for block in MarkdownIt().parse(markdown) for t in block.children or []]
    links = [t for t in tokens if t.type in ("link_open", "image") and t.markup != "autolink"]
    return [url for t in links if "other.example" in (url := t.attrs.get("href", t.attrGet("src")))]


@pytest.mark.parametrize("clean", [escape, defang])
@pytest.mark.parametrize(
    "ping", ["<!channel>", "<!here|here>", "<@U1>", "<!subteam^S1>", "@here", "_@Everyone_"]
)
def test_nobody_is_pinged(clean, ping):
    assert not re.search(r"(?i)<[!@]|@here|@everyone", clean(f"hello {ping} there"))


def test_escaping_keeps_the_words():
    assert seen(escape("a < b & @here, dana@here.example")) == (
        "a &lt; b &amp; @here, dana@here.example"
    )


@pytest.mark.parametrize(
    ("markdown", "shown"),
    [
        (f"[bank]({URL})", f"bank ({URL})"),
        (f'![bank](<{URL}> "title")', f"bank ({URL})"),
        (f"<{URL}|bank>", f"bank ({URL})"),
        (f"[{URL}]({URL}) <{URL}>", f"{URL} {URL}"),
        (f"[a]({URL}_(b))", f"a ({URL}_(b))"),
        (f"[ba[n]k](\n{URL})", f"[ba[n]k] (\n{URL})"),
        (f"[bank][1]\n\n[1]: {URL}", f"[bank][1]\n\n[1] : {URL}"),
        (f"- a\n  ```\n[bank]({URL})\n  ```", f"- a\n  ```\nbank ({URL})\n  ```"),
    ],
)
def test_a_link_shows_where_it_goes(markdown, shown):
    assert defang(markdown) == shown


def test_code_can_still_be_copied():
    code = f"<!DOCTYPE html>\n   <a href='{URL}'>[x]({URL}) && @channel = a[0]: 1"
    markdown = f"Call `handlers[0](event)` on `List<String>`.\n1. Then:\n   ```\n   {code}\n   ```"
    assert defang(markdown) == markdown


def test_a_mention_token_is_broken_even_in_code():
    assert "<!channel>" not in defang("```\n<!channel>\n```")


PIECES = [*"[]()<>`!\\|\n\r ", "```", "~~~", "\n\n", "  ", "- ", "> ", "bank", "]: ", "](", URL]
PIECES += [f"[bank]({URL})", f"\n[bank]: {URL}\n", "[bank]", "\n```\n", "<!channel>"]
markdowns = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


@settings(max_examples=400)
@given(markdowns)
def test_no_arrangement_hides_a_target(markdown):
    assert hidden_targets(f"[bank]({URL})") == [URL]
    assert not hidden_targets(defang(markdown))
    assert "<!channel" not in defang(markdown)


def test_neither_half_of_a_link_can_break_out():
    assert link("https://x.example/a|b> <!here>?c&d", "<@U1>\nz") == (
        "<https://x.example/a%7Cb%3E%20%3C!here%3E?c&amp;d|&lt;@U1&gt; z>"
    )
    assert link("!channel", "T-1") == link(None, "T-1") == "T-1"


@settings(max_examples=400)
@given(markdowns | st.text(), st.integers(1, 80))
def test_parts_fit_and_lose_nothing(markdown, limit):
    parts = split(markdown, limit)
    assert all(part.strip() and len(part) <= limit for part in parts)
    posted = iter("".join(parts))
    assert all(character in posted for character in "".join(markdown.split()))


@given(st.integers(0, 80), st.integers(1, 120))
def test_a_cut_through_code_uncovers_no_link(width, limit):
    parts = defanged_parts(f"```{'x' * width}\n" + f"[bank]({URL}) @here\n" * 9, limit)
    assert parts
    assert all(len(part) <= limit and not hidden_targets(part) for part in parts)


def test_a_code_block_that_fits_is_kept_whole():
    code = "```sh\n" + "run\n" * 10 + "```"
    assert split(f"{'word ' * 8}\n{code}\nafter", 60) == [("word " * 8).strip(), f"{code}\nafter"]


def test_a_long_code_block_is_reopened():
    lines = [f"    step({n})" for n in range(100)]
    parts = split("```python\n" + "\n".join(lines) + "\n```", 200)
    assert all(part.startswith("```python\n") and part.endswith("\n```") for part in parts)
    assert [line for part in parts for line in part.splitlines()[1:-1]] == lines


@given(st.text(), st.integers(0, 30))
def test_shortened_text_fits(text, limit):
    assert len(shorten(text, limit)) <= limit
    assert shorten(text, len(text)) == text


def test_shortening_leaves_no_half_token():
    assert shorten("ab&amp;cd", 6) == "ab…"
    assert shorten(f"see {link(URL, 'this')}", 20) == "see…"
