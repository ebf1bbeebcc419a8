import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.importing.runbooks import read_runbooks, to_json_lines, to_markdown
from memory import InvalidInputError, Procedure
from tests.support.exports import write

PIECES = ["a", "é", " ", "\n", "\n\n", "# ", "- ", "1. ", "```", "> ", "<!--", "*", "    ", "---"]
texts = st.lists(st.sampled_from(PIECES), max_size=8).map(lambda p: f"{''.join(p)}x".strip())
some_texts = st.lists(texts, min_size=1, max_size=3)
names = st.sampled_from(["Reset SSO", "Steps", "C #", "1. *Réinitialiser*"])


@given(st.lists(st.tuples(names, some_texts, some_texts | st.just([])), min_size=1, max_size=2))
@pytest.mark.parametrize("render", [to_markdown, to_json_lines])
def test_an_export_reads_back_the_same(tmp_path_factory, render, parts):
    procedures = [
        Procedure(f"p-{number}", name, tuple(steps), tuple(triggers))
        for number, (name, steps, triggers) in enumerate(parts)
    ]
    path = write(tmp_path_factory.mktemp("export") / "playbook", render(procedures))
    assert read_runbooks(path) == procedures


def test_a_handbook_holds_a_procedure_under_each_heading(tmp_path):
    handbook = (
        "# Handbook\nRead this first.\n"
        "## Reset SSO\n### When to use\n- login loops\n### Fix\n1. Run:\n```\nreset\n```\n"
        "### Rollback\nRestore the old key.\n"
        "## Refund\n1. Find the order\n2. Press Refund\n"
    )
    assert read_runbooks(write(tmp_path / "handbook.md", handbook.encode("utf-16"))) == [
        Procedure(
            "reset-sso",
            "Reset SSO",
            ("Run:\n```\nreset\n```", "Rollback\nRestore the old key."),
            ("login loops",),
        ),
        Procedure("refund", "Refund", ("Find the order", "Press Refund")),
    ]


@pytest.mark.parametrize(
    "parts",
    [
        ("Meaning", "Impact", "Diagnosis", "Mitigation"),
        ("Overview", "Customer impact", "What to look at", "Remediation"),
        ("Bedeutung", "Auswirkung", "Diagnose", "Behebung"),
    ],
)
@pytest.mark.parametrize("title", ["# {}\n", "---\ntitle: {}\n---\n"])
def test_a_runbook_in_parts_is_one_procedure(tmp_path, parts, title):
    for name in ("DiskFull", "QueueSlow"):
        body = "".join(f"## {part}\n{name} {number}.\n" for number, part in enumerate(parts))
        write(tmp_path / f"{name.lower()}.md", title.format(name) + body)
    assert [(p.name, p.steps[-1]) for p in read_runbooks(tmp_path)] == [
        (name, f"{parts[-1]}\n{name} 3.") for name in ("DiskFull", "QueueSlow")
    ]


def test_a_folder_takes_names_from_front_matter_or_files(tmp_path):
    write(tmp_path / "books/clear cache.md", "1. Sign out\n2. Clear it\n")
    write(tmp_path / "books/more/b.md", "---\nid: b7\ntitle: Rotate keys\n---\n- Rotate\n")
    write(tmp_path / "books/logo.png", b"\x89PNG")
    found = read_runbooks(tmp_path / "books")
    assert [(p.id, p.name) for p in found] == [
        ("clear-cache", "clear cache"),
        ("b7", "Rotate keys"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"name": "A", "steps": ["x"]}\n{"steps": ["x"]}\n', 'line 2: "name" is missing'),
        ('{"name": "A", "steps": ["x"]}\n{"name": \n', "line 2: it is not valid JSON"),
        ("# A\n- x\n# A\n- y\n", "line 3: the id 'a' is also used at book, line 1"),
        ("", "holds no procedure"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, content, message):
    with pytest.raises(InvalidInputError, match=message):
        read_runbooks(write(tmp_path / "book", content))


@pytest.mark.parametrize("title", ["# {}\n", "---\ntitle: {}\n---\n", ""])
@pytest.mark.parametrize("under_fixes", ["", "### Steps\n"])
def test_runbooks_from_one_template_are_a_procedure_each(tmp_path, title, under_fixes):
    for name in ("disk", "queue"):
        body = (
            f"## Quick check\n- Look at the {name}\n## Known fixes\n{under_fixes}"
            f"1. Clear the {name}\n## Escalation path\n- Page the {name} team\n"
        )
        [found] = read_runbooks(write(tmp_path / f"{name}.md", title.format(name) + body))
        assert (found.id, "\n".join(found.steps).count(name)) == (name, 3)


def test_an_id_makes_a_heading_a_procedure_of_its_own(tmp_path):
    handbook = "# Handbook\n## Refund\n<!-- id: r -->\n- Pay\n## Cancel\n<!-- id: c -->\n- Stop\n"
    assert [p.id for p in read_runbooks(write(tmp_path / "book.md", handbook))] == ["r", "c"]
