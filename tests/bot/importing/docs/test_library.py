import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.importing.docs import library, pdfs
from bot.importing.docs.library import read_docs
from bot.importing.docs.markup import read_markdown, read_restructured_text
from bot.importing.docs.sections import SECTION_CHARACTERS, pieces, sections
from bot.text.html_text import page_blocks
from memory import InvalidInputError
from tests.support.pdfs import pdf


@pytest.fixture
def read(tmp_path):
    def read(name, content, url=None):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        docs = read_docs(path, url)
        assert not docs.failures
        return docs.documents[name]

    return read


def outline(found):
    return [(section.heading, section.text) for section in found]


def test_markdown_is_split_by_heading_but_not_inside_code(read):
    found = read(
        "sso.md",
        "---\ntitle: 'Guide'\nowner: dana\n---\nWelcome.\n\n# SSO\n\n## Set **up** `SAML`\n"
        "Run:\n```sh\n# not a heading\nsetup <!-- kept -->\n```\n<!-- ask legal\n\nfirst -->\n"
        "## Errors\nSee E1. <!-- secret plan -->\n\nBilling\n=======\n## Errors\nSee E2.\n",
        "https://docs.example.com/sso",
    )
    assert outline(found) == [
        ("Guide", "Welcome."),
        ("Guide > SSO > Set up SAML", "Run:\n\n```sh\n# not a heading\nsetup <!-- kept -->\n```"),
        ("Guide > SSO > Errors", "See E1."),
        ("Guide > Billing > Errors", "See E2."),
    ]
    anchors = [section.url.removeprefix("https://docs.example.com/sso") for section in found]
    assert anchors == ["", "#set-up-saml", "#errors", "#errors-1"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_from_any_editor_reads_the_same(read, encoding):
    data = "Café hours\r\n==========\r\n\r\nOpen “daily”.\r\n".encode(encoding)
    assert outline(read("HOURS.TXT", data)) == [("Café hours", "Open “daily”.")]


@pytest.mark.parametrize(
    "comment",
    [
        "{/* TODO old price */}",
        "{/*\n\n# TODO\n\n```\n" + "old\n" * 900 + "*/}",
        "[//]: # (TODO old count)",
        "[//]: # (TODO (old)  count)",
        "[comment]: <> (TODO\nold)",
        "{% comment %}\n\nTODO\n{% endcomment %}",
    ],
    ids=range(6),
)
@pytest.mark.parametrize("name", ["a.md", "a.mdx"])
def test_comments_are_left_out_except_in_code(read, name, comment):
    found = read(name, f"# Plans\n{comment}\n\n- Pay {{/* TODO */}}\n  ~~~\n  {{/* x */}}\n  ~~~\n")
    assert outline(found) == [("Plans", "- Pay \n  ~~~\n  {/* x */}\n  ~~~")]


@pytest.mark.parametrize("indent", ["", "    "])
def test_a_fence_in_a_component_is_code_and_headings_keep_their_anchors(read, indent):
    fence = "".join(f"{indent}{line}\n" for line in ["```sh", "a", "", "# set the proxy", "```"])
    page = (
        f"import Tab from 'x'\n\n# Setup\n<Tab>\n{fence}</Tab>\n## Rotate keys {{ #rotate }}\nNow."
    )
    first, second = read("a.mdx", page, "https://d.example/a")
    assert (first.heading, "# set the proxy" in first.text) == ("Setup", True)
    assert (second.heading, second.url) == ("Setup > Rotate keys", "https://d.example/a#rotate")


def test_restructured_text_keeps_directives_and_loses_comments(read, tmp_path):
    (tmp_path / "private").write_text("Not for readers.")
    page = f"""Limits
~~~~~~

.. TODO old limit

   and more

.. note:: See :ref:`the plans <plans>`.

.. include:: {tmp_path / "private"}

Rotate keys
^^^^^^^^^^^

.. tab:: Linux

   .. TODO check

   .. code-block:: sh
      :caption: Shell

      # rotate
"""
    found = read("a.rst", page, "https://d.example/a")
    assert outline(found) == [
        ("Limits", "Note: See the plans."),
        ("Limits > Rotate keys", "Tab: Linux\n```\n# rotate\n```"),
    ]
    assert found[1].url == "https://d.example/a#rotate-keys"


def test_a_page_loses_its_furniture_and_keeps_its_structure(read):
    found = read(
        "plans.html",
        """<!doctype html><html><head><title>Site</title><style>p{}</style></head><body>
        <nav>Home Pricing</nav><h1>Plans<a href="#x">¶</a></h1><!-- draft -->
        <p>Pick   a <b>pl</b>an &amp; <a href="https://pay.example.com">pay</a>.</p>
        <section id="limits"><h2>Limits</h2><p hidden>Old</p><script>track()</script>
        <table><tr><th>Plan</th><th>Seats</th></tr><tr><td>Team</td><td><p>20</p></td></tr></table>
        <ul><li>One<li>Two</ul><pre>a:\n  b</pre></section><footer>Cookies</footer>""",
        "https://example.com/",
    )
    assert outline(found) == [
        ("Plans", "Pick a plan & pay (https://pay.example.com)."),
        ("Plans > Limits", "Plan | Seats\nTeam | 20\n\n- One\n- Two\n\n```\na:\n  b\n```"),
    ]
    assert found[1].url == "https://example.com/plans.html#limits"


def test_thousands_of_unclosed_tags_are_read(read):
    assert "".join(s.text for s in read("old.htm", "<div>word" * 3000)).count("word") == 3000


def test_a_pdf_is_split_by_bookmark_and_page(read):
    pages = [["Cover note", "Returns", "Send it back."], ["Within 30 days."], ["Two years."]]
    data = pdf(pages, bookmarks=[("Returns", 0), ("Warranty", 2)])
    found = read("terms.pdf", data, "https://example.com/t.pdf")
    assert outline(found) == [
        ("terms.pdf (page 1)", "Cover note"),
        ("Returns (page 1)", "Send it back."),
        ("Returns (page 2)", "Within 30 days."),
        ("Warranty (page 3)", "Two years."),
    ]
    assert found[-1].url == "https://example.com/t.pdf#page=3"


def test_a_pdf_loses_its_margins_and_matches_numbered_headings(read):
    bodies = [["Welcome.", "2.1 Naming", "Use dots."], ["Or dashes."], ["Never spaces."]]
    pages = [["Acme manual", *body, f"Page {n}"] for n, body in enumerate(bodies, 1)]
    assert outline(read("m.pdf", pdf(pages, bookmarks=[("Naming", 0)]))) == [
        ("m.pdf (page 1)", "Welcome."),
        ("Naming (page 1)", "Use dots."),
        ("Naming (page 2)", "Or dashes."),
        ("Naming (page 3)", "Never spaces."),
    ]


def test_large_type_makes_the_headings_of_a_pdf_without_bookmarks(read):
    body = "Hold the button for ten seconds."
    data = pdf([[("Router", 24), ("Reset", 16), body, ("Lights", 16), "Green is good."]])
    assert outline(read("router.pdf", data)) == [
        ("Router > Reset (page 1)", body),
        ("Router > Lights (page 1)", "Green is good."),
    ]


def test_a_pdf_that_only_restricts_editing_is_read(read):
    assert read("a.pdf", pdf([["Open to all."]], password=""))[0].text == "Open to all."


def test_each_bad_file_is_named_and_the_rest_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(pdfs, "MAX_PAGES", 2)
    files = {
        "sub/good.md": b"Fine.",
        "empty.md": codecs.BOM_UTF8,
        "logo.png": b"\x89PNG",
        ".git/notes.md": b"Hidden.",
        "cut.pdf": pdf([["Text"]])[:200],
        "locked.pdf": pdf([["Text"]], password="x"),
        "scan.pdf": pdf([[]]),
        "long.pdf": pdf([["Text"]] * 3),
        "image.txt": bytes(range(256)) * 8,
        "huge.md": b"a" * (library.MAX_TEXT_BYTES + 1),
    }
    for name, data in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
    (tmp_path / "dangling.md").symlink_to(tmp_path / "nowhere")

    docs = read_docs(tmp_path)

    assert list(docs.documents) == ["sub/good.md"]
    assert docs.other_files == 1
    reasons = {
        "cut.pdf": "damaged",
        "locked.pdf": "password",
        "scan.pdf": "OCR",
        "long.pdf": "2 pages",
        "image.txt": "not text",
        "huge.md": "5 MB",
        "dangling.md": "No such file",
    }
    assert docs.failures.keys() == reasons.keys()
    assert [name for name, word in reasons.items() if word not in docs.failures[name]] == []


@pytest.mark.parametrize(
    ("base", "name", "link"),
    [
        ("https://d.example/v2", "a b/c.md", "https://d.example/v2/a%20b/c.md"),
        ("https://d.example/{page}/", "a/c.md", "https://d.example/a/c/"),
        ("https://d.example/{page}/", "a/index.md", "https://d.example/a/"),
        ("https://d.example/{page}/", "README.md", "https://d.example/"),
    ],
)
def test_links_follow_the_path_within_the_folder(tmp_path, base, name, link):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("Text.")
    assert read_docs(tmp_path, base).documents[name][0].url == link


def test_a_wrong_path_format_or_url_is_refused(tmp_path):
    (tmp_path / "guide.docx").write_bytes(b"PK")
    with pytest.raises(InvalidInputError, match="no file or folder"):
        read_docs(tmp_path / "missing")
    with pytest.raises(InvalidInputError, match="Markdown, HTML, text or PDF"):
        read_docs(tmp_path / "guide.docx")
    with pytest.raises(InvalidInputError, match="--url"):
        read_docs(tmp_path, "docs.example.com")


def test_a_long_section_is_cut_between_paragraphs(read):
    paragraphs = [f"Step {n}. " + "Turn the dial slowly. " * 9 + "Done." for n in range(30)]
    found = read("long.md", "# Steps\n" + "\n\n".join(paragraphs))
    assert all(s.heading == "Steps" and len(s.text) <= SECTION_CHARACTERS for s in found)
    assert [p for section in found for p in section.text.split("\n\n")] == paragraphs


@given(st.text("ab。. \n", max_size=300), st.integers(1, 50))
def test_cutting_keeps_every_character_within_the_limit(text, limit):
    cut = list(pieces(text, limit))
    assert all(0 < len(piece) <= limit for piece in cut)
    assert "".join("".join(cut).split()) == "".join(text.split())


MARKUP = ["# ", "\n", "```", "---\n", "<h1>", "</h1>", "<td>", "<!--", "-->", "<![", "<pre>", "&#"]


@given(st.lists(st.sampled_from(MARKUP) | st.text(max_size=5), max_size=30).map("".join))
def test_any_markup_gives_whole_sections(text):
    for reader in (read_markdown, page_blocks, read_restructured_text):
        found = sections("doc", reader(text), None)
        assert all(section.text and section.heading for section in found)


def test_a_comment_in_the_code_of_an_indented_tab_is_kept():
    tab = '=== "Windows"\n\n    ```xml\n    <!-- your key -->\n    ```\n    <!-- TODO -->\n'
    text = "\n".join(read_markdown(tab))
    assert "<!-- your key -->" in text and "TODO" not in text


def test_markdown_loses_what_is_struck_out_except_in_code(read):
    page = "# 10<sup>6</sup> <s>rows</s>\n~~90~~30 <del>weeks</del>days, ~5 ~~ 6, `~~x~~`"
    assert outline(read("a.md", page)) == [("10^6 ~~rows~~", "30 days, ~5 ~~ 6, `~~x~~`")]


def test_restructured_text_keeps_raised_text_apart(read):
    [found] = read("a.rst", "10\\ :sup:`6` for $15\\ [2]_\n\n.. [2] Net.")
    assert found.text.startswith("10^6 for $15[2]")


@pytest.mark.parametrize(
    ("small", "text"),
    [
        ("17 4 Td (2) Tj", "$15^2 a month"),
        ("4 Ts (2) Tj 0 Ts", "$15^2 a month"),
        ("17 4 Td (th) Tj", "$15th a month"),
        ("(USD) Tj", "$15USD a month"),
    ],
)
def test_a_pdf_keeps_raised_text_apart(read, small, text):
    line = f"$15) Tj /F1 7 Tf {small} /F1 11 Tf ( a month"
    assert read("a.pdf", pdf([[line]]))[0].text == text


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("a.md", "| Code | Limit |\n|---|---|\n", "| E{0} | {0} a day |\n"),
        ("a.html", "<table><tr><th>Code<th>Limit", "<tr><td>E{0}<td>{0} a day"),
    ],
)
def test_each_section_of_a_long_table_has_the_header_and_whole_rows(read, name, header, row):
    rows = "".join(map(row.format, range(200)))
    *table, last = read(name, f"Limits.\n\n{header}{rows}\n</table>" + "The end. " * 100)
    with_rows = [s.text for s in table if "a day" in s.text]
    assert len(with_rows) > 3 and "Code" not in last.text
    assert all(t.count("Code | Limit") == 1 and len(t) <= SECTION_CHARACTERS for t in with_rows)
    assert all(sum(f"E{n} | {n} a day" in t for t in with_rows) == 1 for n in range(200))


def test_piped_commands_are_no_table():
    code = "```\n" + "".join(f"cat {n} | wc\n" for n in range(200)) + "```"
    assert "\n".join(pieces(code)) == code


@pytest.mark.parametrize(
    ("meta", "encoding"),
    [
        ('http-equiv="Content-Type" content="text/html; charset=windows-1250"', "cp1250"),
        ("charset=ISO-8859-2", "iso-8859-2"),
        ("charset=windows-1250", "utf-8"),
        ("charset=windows-1250", "utf-16"),
        ("charset=unheard-of", "utf-8"),
    ],
)
def test_a_page_is_read_in_the_encoding_that_it_declares(read, meta, encoding):
    page = f"<title>Změna hesla</title><meta {meta}><p>Přihlaste se.".encode(encoding)
    assert outline(read("a.html", page)) == [("Změna hesla", "Přihlaste se.")]


@pytest.mark.parametrize("text", ["Price: £5 a month", "Größe ändern", "¿Qué? Añade ½ taza"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_a_short_page_that_declares_no_encoding_keeps_its_letters(read, text, encoding):
    assert outline(read("a.html", f"<title>A</title><p>{text}".encode(encoding))) == [("A", text)]


@pytest.mark.parametrize(
    ("slug", "path"), [("/", ""), ("/start/", "start/"), ("b", "a/b/"), ("../../b", "b/")]
)
def test_a_link_follows_the_slug(tmp_path, slug, path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/intro.md").write_text(f"---\nslug: {slug}\n---\nText.")
    [found] = read_docs(tmp_path, "https://d.example/{page}/").documents["a/intro.md"]
    assert found.url == f"https://d.example/{path}"


def test_markdown_loses_a_struck_out_span_and_a_struck_out_estimate(read):
    page = '# Plans\n~~about ~90~~30 days, <span style="text-decoration: line-through">$9</span>$7'
    assert outline(read("a.md", page)) == [("Plans", "30 days, $7")]
    [(_, text)] = outline(read("b.md", '# Plans\nNow <span class="hover:line-through">$7</span>'))
    assert "$7" in text
