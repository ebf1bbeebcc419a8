import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.importing import input_files
from bot.importing.read_results import Omission
from memory import InvalidInputError
from tests.support.exports import native, read, write, write_lines, write_zip

TICKETS = [native("T-1", text="Café login loops"), native("T-2", "globex")]
LINES = "\n".join(json.dumps(each, ensure_ascii=False) for each in TICKETS)


@pytest.mark.parametrize(
    "saved",
    [
        LINES.encode("utf-16"),
        LINES.encode("cp1252"),
        LINES.replace("\n", "\r"),
        f"```json\n// exported by hand\n{LINES},\n  \n```\n",
        LINES.replace('"role": "customer"', '"role": " Customer."'),
        LINES.replace("2026-03-02T10:00:00Z", "2 Mar 2026 15:30 +0530"),
        json.dumps(TICKETS),
        json.dumps({"tickets": TICKETS}, indent=2),
        "".join(json.dumps(each, indent=2) for each in TICKETS),
    ],
    ids=range(9),
)
def test_native_tickets_however_they_were_saved(tmp_path, saved):
    clean = read(write_lines(tmp_path / "clean.jsonl", TICKETS))
    assert clean.owners == ["acme", "globex"]
    assert [ticket.id for ticket in clean.tickets] == ["T-1", "T-2"]
    history = read(write(tmp_path / "saved.txt", saved))
    assert (history.owners, history.tickets, history.problems) == (clean.owners, clean.tickets, [])


def test_bad_lines_are_reported_and_the_rest_is_read(tmp_path):
    undated = native("T-4", created_at=None)
    deep = json.dumps(native("T-5"))[:-1] + ', "x": ' + "[" * 5000 + "]" * 5000 + "}"
    lines = ['{"id": "T-0", ', LINES, "7", json.dumps(undated), deep, json.dumps(TICKETS[0])]
    history = read(write(tmp_path / "t.jsonl", "\n".join(lines)))
    assert (len(history.tickets), history.omissions) == (2, [Omission.REPEAT])
    expected = [
        (1, "not valid JSON"),
        (4, "not a JSON object"),
        (5, "created_at"),
        (6, "100 levels"),
    ]
    for problem, (line, cause) in zip(history.problems, expected, strict=True):
        assert problem.startswith(f"t.jsonl, line {line}: ")
        assert cause in problem


@pytest.mark.parametrize("wrap", [list, lambda tickets: {"count": 9, "tickets": tickets}])
def test_a_document_too_large_to_hold_is_streamed(tmp_path, monkeypatch, wrap):
    monkeypatch.setattr(input_files, "MAX_RECORD_CHARACTERS", 600_000)
    tickets = [native(f"T-{n}", text="é" * 20_000) for n in range(9)]
    path = write(tmp_path / "t.json", json.dumps(wrap(tickets)))
    assert [ticket.id for ticket in read(path).tickets] == [f"T-{n}" for n in range(9)]
    history = read(write(path, path.read_text()[:-100]))
    assert len(history.tickets) == 8
    assert history.problems[0].startswith("t.json, record 9: it is not valid JSON")


def test_a_line_past_the_limit_costs_only_itself(tmp_path):
    huge = "x" * (input_files.MAX_RECORD_CHARACTERS + 1)
    history = read(write(tmp_path / "t.csv", f"subject,date\n{huge},2024-01-01\nB,2024-01-01\n"))
    assert [ticket.subject for ticket in history.tickets] == ["B"]
    assert "line 2: it is longer than the limit of 8,000,000" in history.problems[0]


def test_a_zip_is_measured_before_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(input_files, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InvalidInputError, match="unpacks to more than the limit"):
        read(write_zip(tmp_path / "t.zip", {"t.jsonl": LINES * 10}))


@pytest.mark.parametrize(
    ("named", "owners"),
    [
        ([None, None], ["given", "given"]),
        (["acme", "acme"], ["given", "given"]),
        (["acme", None], ["acme", "given"]),
        (["acme", "globex"], ["acme", "globex"]),
    ],
)
def test_the_customer_option_never_merges_customers(tmp_path, named, owners):
    path = write_lines(tmp_path / "t", [native(f"T-{n}", each) for n, each in enumerate(named)])
    assert read(path, customer="given").owners == owners


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (b"PK\x03\x04cut short", "damaged or cut short"),
        (b"\xd0\xcf\x11\xe0old", "Save it as xlsx or CSV"),
        (b"%PDF-1.7", "nothing to import"),
        ([{"name": "Reset", "steps": []}], "casekeep procedures import"),
        ([{"type": "message", "ts": "1.2"}], "whole ZIP"),
        ([{"convo": 1, "turns": []}], "keys convo, turns.*created_at"),
        ('{\n "tickets": [\n  {"id": 1,,}', "line 3: it is not valid JSON"),
    ],
)
def test_a_file_that_cannot_be_used_is_told_why(tmp_path, content, message):
    with pytest.raises(InvalidInputError, match=message):
        read(write(tmp_path / "file", content))


KEYS = (
    "id key customer type subject messages role text created_at created fields comment comments "
    "body author author_id public via conversations conversation_parts source ticket_id status"
)
values = st.recursive(
    st.sampled_from([None, True, 2, 1e400, "", "conversation", "fact", "2024-01-01", "\ud800"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(KEYS.split()), inner),
    max_leaves=25,
)


@given(values | st.binary())
def test_no_file_crashes_the_reader(tmp_path_factory, content):
    saved = content if isinstance(content, bytes) else json.dumps(content)
    try:
        history = read(write(tmp_path_factory.mktemp("any") / "file", saved))
    except InvalidInputError as error:
        assert "file" in str(error)
    else:
        assert all(problem.startswith("file") for problem in history.problems)


def test_a_message_without_text_does_not_cost_its_ticket(tmp_path):
    ticket = native(text="It fails")
    ticket["messages"] += [{"role": "agent", "text": text} for text in (None, "Restart it")]
    history = read(write(tmp_path / "t.jsonl", json.dumps(ticket)))
    assert [message.text for message in history.tickets[0].messages] == ["It fails", "Restart it"]


def test_a_subject_typed_on_macos_has_composed_accents(tmp_path):
    line = json.dumps(native(subject="Cafe\u0301"))
    assert read(write(tmp_path / "t.jsonl", line)).tickets[0].subject == "Caf\u00e9"
