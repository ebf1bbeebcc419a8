from tests.support.memory_commands import casekeep, store_history


def test_a_wrong_data_folder_does_not_cost_the_backup(tmp_path, monkeypatch):
    store_history()
    file = tmp_path / "backup.db"
    assert "3 tickets of 2 customers" in casekeep("backup", file).stdout
    good = file.read_bytes()
    monkeypatch.setenv("CASEKEEP_DATA_DIR", str(tmp_path / "typo"))
    assert "typo is empty" in casekeep("backup", file, code=1).stderr
    assert file.read_bytes() == good
