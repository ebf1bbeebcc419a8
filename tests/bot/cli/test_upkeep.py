import shutil

from tests.support.memory_commands import casekeep, reported, store_history, with_memory


def held():
    return sum(each["tickets"] for each in reported("customers"))


def test_tickets_expire_only_with_retention_and_without_dry_run(monkeypatch):
    store_history()
    said = casekeep("maintain").stdout
    assert "is unset" in said and "Kinds and the index" in said and held() == 3

    monkeypatch.setenv("CASEKEEP_RETENTION_DAYS", "30")
    assert (reported("maintain", "--dry-run")["expired"], held()) == (3, 3)
    assert (reported("maintain")["expired"], held()) == (3, 0)


def test_reindex_rebuilds_a_lost_index(tmp_path):
    store_history()
    with_memory(lambda memory: memory.catch_up_index())
    shutil.rmtree(tmp_path / "data" / "index")
    assert with_memory(lambda memory: memory.check_index())

    assert reported("reindex") == {"customers": 2, "tickets": 3}
    assert with_memory(lambda memory: memory.check_index()) == []


def test_a_wrong_data_folder_does_not_cost_the_backup(tmp_path, monkeypatch):
    store_history()
    file = tmp_path / "backup.db"
    assert "3 tickets of 2 customers" in casekeep("backup", file).stdout
    good = file.read_bytes()
    monkeypatch.setenv("CASEKEEP_DATA_DIR", str(tmp_path / "typo"))
    assert "typo is empty" in casekeep("backup", file, code=1).stderr
    assert file.read_bytes() == good
