from html import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.text.html_text import (
    DocHeading,
    NestingError,
    from_html,
    from_text_or_html,
    lines_of,
    page_blocks,
)


def test_html_keeps_lines_lists_links_and_code():
    html = (
        "<style>p{}</style><p>Try <b>this</b>&nbsp;&amp; that:</p><![endif]>"
        '<ul><li><p>open <a href="https://x.example/a">settings</a></p></li><li>save</li></ul>'
        "<pre>if a &lt; b:\n  go()</pre>Thanks<br>Sam"
    )
    assert from_html(html) == (
        "Try this & that:\n- open settings (https://x.example/a)\n- save\n"
        "```\nif a < b:\n  go()\n```\nThanks\nSam"
    )


def test_what_never_closes_is_text():
    assert from_html("<p>a<!-- gone --> <b c <!-- d") == "a <b c <!-- d"


@pytest.mark.parametrize(
    "text",
    [
        "Set <timeout>5</timeout> if a < b\nfor List<String>",
        "Our config: <pool><max>5</max><a>on</a></pool>",
        "<table><name>users</name><b>1</b></table>",
        "The widget is <div class='x'><b>hi</b></div> on our page",
        "A <br> shows in the title.\nIt began today.",
        "Our page has <title>Shop</title> and <script>pay()</script> after a <br>",
    ],
)
def test_plain_text_that_quotes_markup_is_left_alone(text):
    assert from_text_or_html(text) == text


@given(st.lists(st.text("ab<>&\"'", min_size=1), min_size=1))
def test_escaped_text_survives(words):
    text = " ".join(words)
    assert from_html(f"<p>{escape(text)}</p>") == text


@pytest.mark.parametrize(
    "html",
    [
        "Hi<br>there",
        "Hi<br>\nthere",
        "<p>Hi</p><x-sig>there</x-sig>",
        "<div><details><summary>Hi</summary>there</details></div>",
        "<h2>Hi</h2><span>there</span>",
    ],
)
def test_real_html_in_a_cell_becomes_text(html):
    assert from_text_or_html(html) == "Hi\nthere"


@pytest.mark.parametrize(
    "code",
    [
        "cd /srv<br>make",
        "<div>cd /srv</div><div>make</div>",
        "<b>cd</b> /srv\nmake<button>Copy</button>",
    ],
)
def test_code_keeps_its_lines(code):
    assert from_html(f"<pre>{code}</pre>") == "```\ncd /srv\nmake\n```"


def test_every_tab_is_read_but_nothing_else_that_is_hidden():
    page = "<div role=tabpanel>Mac</div><div role=tabpanel hidden>Windows</div><p hidden>Old<p>End"
    assert lines_of(page_blocks(page)) == "Mac\nWindows\nEnd"


def test_endless_nesting_is_refused():
    with pytest.raises(NestingError, match="4,000"):
        from_html("<div></x>" * 100_000)


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("10<sup>6</sup> rows, 10<sup>-3</sup> s", "10^6 rows, 10^-3 s"),
        ("<h2>10<span style='vertical-align: super'>6</span></h2>", "10^6"),
        ("$15<sup><a href=#n>2</a></sup>, $9<a href=#n><sup>3</sup></a>", "$15 [2], $9 [3]"),
        ("30<span class=footnote>1</span>, $9<a role=doc-noteref>3</a>", "30 [1], $9 [3]"),
        ("$15<sup><a class=footnote-ref href=#n>2</a></sup>", "$15 [2]"),
        ("<b class='line-through'>$80</b><b class='hover:line-through'>$60</b>", "$60"),
        ("<sup>1</sup>30 days", "^1 30 days"),
        ("1<sup>st</sup>, Acme<sup>®</sup>, 5<sup>[1]</sup>", "1st, Acme®, 5[1]"),
        ("<s>90</s>30 <del><b>weeks</b></del>days", "30 days"),
        ("<h2><strike>Old</strike> New</h2><p style='text-decoration: line-through'>Old", "New"),
    ],
)
def test_raised_text_is_kept_apart_and_a_page_loses_what_is_struck_out(html, text):
    assert lines_of(page_blocks(html)) == text


def test_a_message_keeps_what_is_struck_out_but_marks_it():
    assert from_html("<p><s>90</s>30 days</p>") == "~~90~~30 days"


def test_each_value_keeps_its_column():
    table = """<table><caption>Plans</caption>
        <tr><th rowspan=2>Feature<th colspan=2>Pro<tr><th>Monthly<th>Yearly
        <tr><td colspan=3>Security
        <tr><td>SSO<br>and SCIM<td colspan=2>Included
        <tr><td rowspan=2>Logs<td><svg><title>No</title></svg><td><img alt=Yes src=t.png>
        <tr><td style="text-decoration: line-through">Old<td><i aria-label=Soon></i></table>"""
    assert lines_of(page_blocks(table)).splitlines() == [
        "Plans",
        "Feature | Pro Monthly | Pro Yearly",
        "Security",
        "SSO and SCIM | Included | Included",
        "Logs | No | Yes",
        "Logs |  | Soon",
    ]


def test_a_bar_or_an_icon_without_a_label_keeps_its_column():
    table = """<table><tr><th>Flag<th>Free<th>Pro
        <tr><td>json | csv<td><i class="fa fa-times"></i><td><i class=note>All</i></table>"""
    assert lines_of(page_blocks(table)).endswith(r"json \| csv | [icon: fa fa-times] | All")


def test_a_pages_steps_keep_their_numbers():
    steps = "<ol><li>Stop<ul><li>gently</ul><li>Start</ol><p>Then<ol start=3><li><p>Repeat 2</ol>"
    lines = lines_of(page_blocks(steps)).splitlines()
    assert lines == ["1. Stop", "- gently", "2. Start", "Then", "3. Repeat 2"]


def test_a_table_that_lays_out_a_page_keeps_its_headings():
    blocks = page_blocks("<table><tr><td>Logo<td>Menu<tr><td><td><h2>Help</h2>Text</table>")
    assert DocHeading(2, "Help") in blocks


def test_huge_spans_do_not_multiply_the_text():
    assert len(from_html("<table>" + "<tr><td colspan=999 rowspan=999>a<td>b" * 500)) < 5000
