import json

from tests.support.memory_commands import casekeep, reported

WORDING = "CSV exports of more than 10,000 rows time out. Filter by month for now."


def test_issues_are_added_linked_listed_recalled_and_closed(tmp_path):
    path = tmp_path / "tickets.csv"
    rows = [f"{n},{name},Export,The export hangs,2026-01-05" for n, name in enumerate("aab")]
    path.write_text("\n".join(["id,customer,subject,description,created", *rows]))
    casekeep("import", path)
    wish = reported("issues", "add", "--kind", "request", "--title", "Dark mode")
    bug = reported("issues", "add", "--kind", "bug", "--title", "mark_title", "--wording", WORDING)
    assert bug == bug | {"kind": "bug", "state": "open", "url": None, "tickets": 0, "customers": 0}

    for n, name in [*enumerate("aab"), (0, "a")]:
        casekeep("issues", "link", bug["id"].lower(), "--customer", name, "--ticket", str(n))
    casekeep("issues", "link", wish["id"], "--customer", "b", "--ticket", "2")
    listed = reported("issues", "list")["issues"]
    assert [(e["id"], e["tickets"], e["customers"]) for e in listed] == [
        (bug["id"], 3, 2),
        (wish["id"], 1, 1),
    ]
    recall = "recall", "--customer", "b", "my CSV export times out"
    assert WORDING in casekeep(*recall).stdout
    assert "mark_title" not in json.dumps(reported(*recall))

    casekeep("forget", "--customer", "a", "--yes")
    assert reported("issues", "close", bug["id"])["customers"] == 1
    assert WORDING not in casekeep(*recall).stdout
    assert [each["id"] for each in reported("issues", "list")["issues"]] == [wish["id"]]


def test_a_bad_issue_is_refused_and_nothing_is_stored():
    casekeep("promises", "add", "--customer", "acme-inc", "Call back")
    for flag, value, cause in (
        ("--wording", "As Acme noticed, exports hang.", "names Acme"),
        ("--wording", "Use password=Xk3-vv9Qzz for now", "secret"),
        ("--wording", "x" * 1401, "1,400"),
        ("--url", "ENG-12", "https://"),
        ("--title", "x" * 201, "title"),
    ):
        refused = casekeep("issues", "add", "--kind", "bug", "--title", "T", flag, value, code=1)
        assert cause in refused.stderr
    assert reported("issues", "list", "--all") == {"issues": []}
    assert "no issue" in casekeep("issues", "close", "K-0", code=1).stderr
