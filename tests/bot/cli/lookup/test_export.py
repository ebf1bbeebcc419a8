import json

from tests.support.memory_commands import casekeep, store_history


def test_one_customer_is_exported_alone():
    store_history()
    lines = casekeep("export", "--customer", "acme").stdout.splitlines()
    records = [json.loads(line) for line in lines]
    assert [(each["customer"], each["id"]) for each in records] == [
        ("acme", "T-1"),
        ("acme", "T-2"),
    ]


def test_import_reads_a_whole_export_back(tmp_path, monkeypatch):
    store_history()
    casekeep("remember", "--customer", "acme", "--key", "office", "--value", "Kraków")
    casekeep("maintain")
    exported = casekeep("export", "--all").stdout
    (tmp_path / "all.jsonl").write_text(exported)

    monkeypatch.setenv("CASEKEEP_DATA_DIR", str(tmp_path / "elsewhere"))
    said = casekeep("import", "all.jsonl").stdout

    assert said.startswith("Imported 3 tickets and 1 other record;")
    assert len(exported.splitlines()) == 4
    assert casekeep("export", "--all").stdout == exported


def test_it_must_be_told_whom_to_export():
    casekeep("export", code=2)
    casekeep("export", "--all", "--customer", "acme", code=2)
    assert casekeep("export", "--customer", "acme", code=1).stdout == ""
