import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.sandbox.markup_tree import Element, markdown, mrkdwn
from bot.sandbox.slack.screen import wire_text

MARKUP = st.lists(
    st.sampled_from([*"*_~`<>|[]()\n a&#", "```", "> ", "javascript:", "https://a.test", "<@U1>"])
).map("".join)


def outline(nodes):
    return "".join(
        f"{node.tag}({outline(node.children)})" if isinstance(node, Element) else node
        for node in nodes
    )


def elements(nodes):
    for node in nodes:
        if isinstance(node, Element):
            yield node
            yield from elements(node.children)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("*Acme* and _more_ `a*b*`", "p(strong(Acme) and em(more) code(a*b*))"),
        ("max_retry_count is 2 * 3 * 4", "p(max_retry_count is 2 * 3 * 4)"),
        ("<@U1> in <#C1|help>, <https://a.test|here>", "p(mark(@Sam) in mark(#help), a(here))"),
        ("Said:\n&gt; a &gt; b\n> c", "p(Said:)blockquote(p(a > b\nc))"),
        ("Log:\n```\n*a*\n```\nand ``` this", "p(Log:)pre(*a*)p(and ``` this)"),
        (wire_text("<b onclick=x>&lt;</b>"), "p(<b onclick=x>&lt;</b>)"),
    ],
)
def test_mrkdwn(text, expected):
    assert outline(mrkdwn(text, {"U1": "Sam"})) == expected


def test_markdown_keeps_its_structure_and_treats_html_as_text():
    nodes = markdown("# Fix\n\n> 1. **Open** `it`\n\n```sh\nls\n```\n\n<img src=x>")
    assert outline(nodes) == (
        "p(strong(Fix))blockquote(ol(li(p(strong(Open) code(it)))))pre(ls)p(<img src=x>)"
    )


@given(MARKUP)
def test_any_text_parses_and_links_only_to_the_web(text):
    for element in elements([*mrkdwn(text, {}), *markdown(text)]):
        assert element.href is None or element.href.startswith("https://")
