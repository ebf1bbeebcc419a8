import pytest

from memory import CUSTOMER_VIEW
from tests.support.memory_commands import casekeep, reported, with_memory
from tests.support.pdfs import pdf

REFUNDS = "Agents may waive the refund fee for angry customers."


@pytest.fixture(autouse=True)
def folder(tmp_path):
    folder = tmp_path / "guide"
    (folder / "internal").mkdir(parents=True)
    (folder / "sso.md").write_text("# SSO\n## Rotate the certificate\nUpload the new metadata.")
    (folder / "router.pdf").write_bytes(pdf([["Hold the reset button for ten seconds."]]))
    (folder / "internal/refunds.md").write_text(f"# Refunds\n{REFUNDS}")
    return folder


def changes(*arguments, code=0):
    counts = reported("docs", "add", *arguments, code=code)
    return {what: count for what, count in counts.items() if count}


def listed():
    return sorted((doc["name"], doc["staff_only"]) for doc in reported("docs", "list"))


def seen_by_customers(question):
    recall = with_memory(lambda memory: memory.for_customer("a", CUSTOMER_VIEW).recall(question))
    return recall.text


def test_a_recall_cites_the_page():
    casekeep("docs", "add", "guide", "--url", "https://docs.example.com/{page}")
    casekeep("remember", "--customer", "acme", "--key", "region", "--value", "EU")
    doc = reported("recall", "--customer", "acme", "How do I rotate the certificate?")["docs"][0]
    assert (doc["heading"], doc["url"]) == (
        "SSO > Rotate the certificate",
        "https://docs.example.com/sso#rotate-the-certificate",
    )


def test_the_end_of_a_long_section_reaches_the_model(folder):
    filler = "Exports run in the background and are sent by e-mail when they are ready. " * 19
    (folder / "sso.md").write_text(f"# Exports\n{filler}The export row limit is 250,000.")
    casekeep("docs", "add", "guide")
    assert "250,000" in seen_by_customers("What is the export row limit?")


def test_adding_again_updates_what_changed_and_drops_what_is_gone(folder):
    assert changes("guide") == {"added": 3}
    assert changes(folder) == {"unchanged": 3}
    (folder / "sso.md").write_text("# SSO\nCertificates now rotate by themselves.")
    (folder / "router.pdf").unlink()

    assert changes("./guide/") == {"updated": 1, "unchanged": 1, "removed": 1}
    assert "by themselves" in seen_by_customers("Do certificates rotate?")
    assert "ten seconds" not in seen_by_customers("Hold the reset button")


def test_a_file_that_goes_bad_keeps_its_earlier_version(folder):
    casekeep("docs", "add", "guide")
    (folder / "router.pdf").write_bytes(b"%PDF-1.7 cut short")
    (folder / "new.txt").write_text("Shipping takes two days.")

    result = casekeep("docs", "add", "guide", code=1)

    assert "router.pdf: it is damaged" in result.stderr and "1 added" in result.stdout
    for path in ("guide/router.pdf", "guide"):
        casekeep("docs", "add", path, code=1)
        assert "ten seconds" in seen_by_customers("Hold the reset button for how long?")


def test_a_hidden_folder_that_was_added_by_name_stays(folder):
    (folder / ".extra").mkdir()
    (folder / ".extra/faq.md").write_text("We ship on Mondays.")
    casekeep("docs", "add", "guide/.extra")
    casekeep("docs", "add", "guide")
    assert ("faq.md", False) in listed()


@pytest.mark.parametrize("restricted_first", [True, False])
def test_staff_only_docs_stay_so_until_made_public(restricted_first):
    steps = [("guide",), ("guide/internal", "--staff-only")]
    again = [("guide",), ("guide/internal",), ("guide/internal/refunds.md",), ("guide",)]
    for arguments in (steps[::-1] if restricted_first else steps) + again:
        casekeep("docs", "add", *arguments)

    assert listed() == [("refunds.md", True), ("router.pdf", False), ("sso.md", False)]
    assert "waive" not in seen_by_customers(REFUNDS)
    casekeep("docs", "add", "guide/internal", "--public")
    casekeep("docs", "add", "guide/internal/refunds.md", "--public")
    assert "waive" in seen_by_customers(REFUNDS)


def test_a_file_added_alone_and_with_its_folder_is_held_once():
    for path in ("guide", "guide/sso.md", "guide"):
        casekeep("docs", "add", path)
        assert [name for name, _ in listed()] == ["internal/refunds.md", "router.pdf", "sso.md"]


def test_documents_are_removed_by_name_or_by_path(tmp_path):
    (tmp_path / "sso.md").write_text("Another page of the same name.")
    casekeep("docs", "add", "guide")
    casekeep("docs", "add", "sso.md")

    assert "Several documents" in casekeep("docs", "remove", "sso.md", code=1).stderr
    assert "'router.pdf'" in casekeep("docs", "remove", "ruoter.pdf", code=1).stderr
    casekeep("docs", "remove", "", code=1)
    assert reported("docs", "remove", "router.pdf") == {"removed": 1}
    assert reported("docs", "remove", "guide/internal") == {"removed": 1}
    assert reported("docs", "remove", "guide") == {"removed": 1}
    assert str(tmp_path / "sso.md") in casekeep("docs", "list").stdout


def test_a_folder_with_nothing_to_read_is_an_error(tmp_path):
    (tmp_path / "empty").mkdir()
    assert "holds no" in casekeep("docs", "add", "empty", code=1).stderr


def test_a_staff_only_folder_that_was_renamed_does_not_become_public(folder):
    casekeep("docs", "add", "guide/internal", "--staff-only")
    (folder / "internal").rename(folder / "private")
    assert "--staff-only" in casekeep("docs", "add", "guide", code=1).stderr
    assert REFUNDS not in seen_by_customers("May agents waive the refund fee?")


@pytest.mark.parametrize(
    ("name", "matter"),
    [
        ("a.md", "+++\ndraft = true\n+++"),
        ("a.mdx", "---\n# Not yet\ntitle: Prices: new\nPublished: False # soon\n---"),
        ("a.md", "\ufeff---\r\nstatus: 'draft'\r\n---"),
        ("a.html", "---\npublished: no\n---"),
        ("a.rst", ":status: draft"),
    ],
)
def test_a_draft_is_skipped_and_counted_and_its_stored_copy_goes(tmp_path, name, matter):
    (folder := tmp_path / "site").mkdir()
    (folder / name).write_text("The new price is 40.")
    (folder / "b.md").write_text("---\ndraft: false\n---\nSet this:\n\ndraft: true")
    assert reported("docs", "add", folder)["added"] == 2

    (folder / name).write_text(f"{matter}\n\nThe new price is 40.")
    assert reported("docs", "add", folder)["drafts"] == 1
    assert [doc["name"] for doc in reported("docs", "list")] == ["b.md"]
    assert "1 draft" in casekeep("docs", "add", folder / name).output
