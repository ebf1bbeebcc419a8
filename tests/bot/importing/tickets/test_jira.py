from bot.importing.tickets.jira import from_wiki, text_of


def test_wiki_markup_goes_but_code_is_untouched():
    markup = (
        "h2. Cause\n* see [the guide|https://x.example] and {{a.conf}}, *now* [~sam]\n"
        "{code:java}\n* x = *p*;\n{code}\n{color:red}2 * 3 * 4{color} !shot.png|thumbnail!"
    )
    assert from_wiki(markup) == (
        "Cause\n- see the guide (https://x.example) and `a.conf`, now @sam\n"
        "```\n* x = *p*;\n```\n2 * 3 * 4 [image: shot.png]"
    )


def test_atlassian_documents_become_text():
    words = [{"type": "mention", "attrs": {"text": "@Sam"}}, {"type": "text", "text": " run"}]
    code = {"type": "codeBlock", "content": [{"type": "text", "text": "ls {}"}]}
    document = {"type": "doc", "content": [{"type": "paragraph", "content": words}, code]}
    assert text_of(document) == "@Sam run\n```\nls {}\n```"


def test_tables_dates_titles_and_ticks_are_kept():
    def node(kind, *content, **attrs):
        parts = [{"type": "text", "text": c} if isinstance(c, str) else c for c in content]
        return {"type": kind, "attrs": attrs, **({"content": parts} if parts else {})}

    def row(*cells):
        return node("tableRow", *(node("tableCell", node("paragraph", cell)) for cell in cells))

    document = node(
        "doc",
        node("table", row("Host", "Since"), row("db1", node("date", timestamp="1770076800000"))),
        node(
            "expand",
            node("orderedList", node("listItem", node("paragraph", "Stop"))),
            title="Steps",
        ),
        node(
            "taskList",
            node("taskItem", "Restart", state="DONE"),
            node("taskItem", "Check", state="TODO"),
        ),
    )
    assert text_of(document) == (
        "Host | Since\ndb1 | 2026-02-03\nSteps\n1. Stop\n- [x] Restart\n- [ ] Check"
    )


def test_struck_out_and_raised_text_is_marked():
    assert from_wiki("Call -555-0100- or wait {-}90{-}30 days (-not a year-).") == (
        "Call ~~555-0100~~ or wait ~~90~~30 days (~~not a year~~)."
    )
    words = [
        {"type": "text", "text": "90", "marks": [{"type": "strike"}]},
        {"type": "text", "text": "10"},
        {"type": "text", "text": "6", "marks": [{"type": "subsup", "attrs": {"type": "sup"}}]},
    ]
    assert text_of({"type": "paragraph", "content": words}) == "~~90~~10^6"


def test_other_dashes_strike_nothing_out():
    for text in ("ls -l -a --all - ok", "-rw-r--r-- 1 root", "-5 to -3", "tar -xf - a"):
        assert from_wiki(text) == text
