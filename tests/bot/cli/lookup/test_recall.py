import json

import pytest

from memory import Message, Procedure, Role
from tests.support.memory_commands import (
    SSO,
    casekeep,
    reported,
    store,
    store_history,
    ticket,
    with_memory,
)


def ids(found):
    return [ticket["id"] for ticket in found["tickets"]]


def test_a_recall_has_the_documented_shape():
    store_history()
    runbook = Procedure("P-1", "Renew SSO", ("Upload the metadata.",), (SSO,))
    with_memory(lambda memory: memory.playbook.add([runbook]))
    casekeep("remember", "--customer", "acme", "--key", "sso provider", "--value", "Okta")

    found = reported("recall", "--customer", "acme", *SSO.split())

    assert list(found) == ["tickets", "facts", "procedure", "tokens"]
    hit, (fact,) = found["tickets"][0], found["facts"]
    assert list(hit) == [
        "id",
        "created_at",
        "subject",
        "summary",
        "excerpt",
        "score",
        "strong",
        "kind",
        "outcome",
        "fix",
        "ending",
        "verdict",
    ]
    assert (hit["id"], hit["created_at"], hit["strong"]) == ("T-1", "2024-03-02T10:00:00Z", True)
    assert list(fact) == ["id", "key", "value", "valid_from", "source"]
    assert list(found["procedure"]) == ["id", "name", "steps", "score"]
    assert found["procedure"]["steps"] == ["Upload the metadata."]
    assert 0 < found["tokens"] <= 2000
    plain = casekeep("recall", "--customer", "acme", SSO).stdout
    assert "T-1" in plain and fact["id"] in plain


def test_as_of_a_day_includes_that_day():
    store_history()
    asking = ("recall", "--customer", "acme", SSO, "--as-of")
    assert ids(reported(*asking, "2 March 2024")) == ["T-1"]
    assert ids(reported(*asking, "2024-03-02T00:00")) == []


def test_an_unknown_customer_is_an_error_that_suggests_names():
    store_history()
    result = casekeep("recall", "--customer", "acne", "sso", code=1)
    assert result.stdout == "" and "'acme'" in result.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["sso"],
        ["--batch", "q.jsonl", "--customer", "acme"],
        ["--customer", "acme", "--as-of", "soon"],
        ["--customer", "acme", "--as-of", "03/04/2024"],
    ],
)
def test_wrong_usage_touches_nothing(arguments, tmp_path):
    casekeep("recall", *arguments, code=2)
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_batch_answers_each_good_line_and_names_each_bad_one(tmp_path, encoding):
    store_history()
    asked = {"customer": "acme", "text": f"{SSO}\u2028"}
    lines = [
        {"id": "now", **asked, "relevant": ["ignored"]},
        "",
        {"id": 7, **asked, "asked_at": "2024-03-02T10:00:00Z"},
        '{"id": "cut',
        {"id": "stranger", **asked, "customer": "initech", "asked_at": None},
        {"id": "no text", "customer": "acme"},
        {"id": "no date", **asked, "asked_at": "soon"},
        {"id": "no one", **asked, "customer": " "},
    ]
    text = "\r\n".join(
        x if isinstance(x, str) else json.dumps(x, ensure_ascii=False) for x in lines
    )
    (tmp_path / "q.jsonl").write_bytes(text.encode(encoding))

    result = casekeep("recall", "--batch", "q.jsonl", code=1)

    answers = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(each["id"], ids(each)[:1]) for each in answers] == [
        ("now", ["T-1"]),
        (7, []),
        ("stranger", []),
    ]
    assert [n for n in range(1, 9) if f"q.jsonl, line {n}:" in result.stderr] == [4, 6, 7, 8]
    assert [each["id"] for each in reported("customers")] == ["acme", "acme-eu"]


def test_search_by_keyword_only_is_announced(tmp_path, monkeypatch):
    store_history()
    (tmp_path / "no-model").mkdir()
    monkeypatch.setenv("CASEKEEP_EMBEDDING_MODEL", str(tmp_path / "no-model"))

    result = casekeep("recall", "--customer", "acme", "SAML-4012", "--json")

    assert ids(json.loads(result.stdout)) == ["T-1"]
    assert "by keyword only" in result.stderr
    assert "left as it is" in casekeep("reindex", code=1).stderr


def test_a_staff_note_is_labelled():
    at = ticket("N", "2024-07-01", "", "").resolved_at
    note = Message("3", "sam", Role.AGENT, "Their quokka cluster is unpaid", at, private=True)
    store("noted", ticket("N-1", "2024-07-01", "Slow", "Restart.", more=[note]))
    said = casekeep("recall", "--customer", "noted", "quokka cluster unpaid").stdout
    assert "(staff note) sam: Their quokka" in said


def test_recall_and_search_filter_by_kind_outcome_and_day():
    store(
        "sorted",
        ticket(
            "B-1",
            "2024-07-01",
            "We were charged twice",
            "Sorry.",
            resolution="Reversed the second charge by hand.",
        ),
        ticket("P-1", "2024-07-02", "The app crashes twice a day", "Upgrade to the newest build."),
    )
    for command in ("recall", "search"):

        def found(*options, command=command):
            return ids(reported(command, "twice", "--customer", "sorted", *options))

        assert found("--kind", "billing", "--outcome", "solved") == ["B-1"]
        assert found("--since", "2024-07-02", "--until", "2024-07-02") == ["P-1"]
        assert found("--outcome", "open") == []
