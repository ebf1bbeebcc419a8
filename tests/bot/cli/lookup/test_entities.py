import json

from tests.support.memory_commands import casekeep, reported

RUNS_ON = "Since the weekend our checkout runs on ord-db-07."
DISK = "The disk of ord-db-07 is 97% full."


def ticket(number, text, **more):
    return {"id": f"T-{number}", "customer": "acme", "created_at": f"2026-03-0{number}T10:00Z"} | {
        "messages": [{"id": "1", "author": "Dana Ruiz", "role": "customer", "text": text}],
        **more,
    }


def store(tmp_path, *tickets):
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, tickets)))
    casekeep("import", str(tmp_path / "t.jsonl"))


def test_tickets_are_tied_by_what_their_summaries_state(tmp_path):
    tie = {"source": "checkout", "relation": "runs on", "target": "ord-db-07"}
    host = {"name": "ord-db-07", "kind": "host", "aliases": []}
    first = {"text": RUNS_ON, "ties": [tie | {"message_id": "1", "quote": RUNS_ON}]}
    second = {"text": DISK, "entities": [host | {"message_id": "1", "quote": DISK}]}
    store(tmp_path, ticket(1, RUNS_ON, summary=first), ticket(2, DISK, summary=second))

    host, system = reported("entities", "--customer", "acme")["entities"]
    assert (host["name"], host["kind"], host["tickets"]) == ("ord-db-07", "host", ["T-2", "T-1"])
    assert system["name"] == "checkout"
    assert casekeep("entities", "--customer", "acme", "checkout").stdout == (
        f'checkout (1 ticket): T-1\n  2026-03-01 [T-1] checkout runs on ord-db-07: "{RUNS_ON}"\n'
    )
    assert reported("entities", "--customer", "acme", "nobody") == {"entities": []}

    first, second = reported("recall", "--customer", "acme", "Checkout is slow")["tickets"]
    assert "via" not in first
    (hop,) = second["via"]
    assert (hop["entity"], hop["ticket"], hop["message"]) == ("ord-db-07", "T-1", "1")
    assert (hop["quote"], hop["at"]) == (RUNS_ON, "2026-03-01T10:00:00Z")


def test_no_name_is_an_entity_by_its_shape(tmp_path):
    code = "Cannot read Version 4.2.1 of Banana on ord-db-07: ERR_SYNC-311"
    store(tmp_path, ticket(1, code), ticket(2, code))
    casekeep("maintain")
    assert reported("entities", "--customer", "acme") == {"entities": []}
    assert "import --summarize" in casekeep("entities", "--customer", "acme").stdout
