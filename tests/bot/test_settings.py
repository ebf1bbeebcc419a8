from pathlib import Path

import pytest

from bot.settings import Settings
from memory import InvalidInputError

EXAMPLE = Path(__file__).parents[2] / ".env.example"


def test_the_example_file_loads_as_it_is():
    settings = Settings.load(EXAMPLE)
    assert (settings.casekeep_staff, settings.casekeep_staff_channel) == ((), None)
    with pytest.raises(InvalidInputError, match="SLACK_BOT_TOKEN is not set"):
        settings.secret("slack_bot_token")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_an_env_file_reads_the_same_however_it_was_saved(encoding, monkeypatch):
    lines = ["export CASEKEEP_STAFF = U01, S02 ", "# café", 'CASEKEEP_MODEL="none"', ""]
    Path(".env").write_bytes("\r\n".join([*lines, "CASEKEEP_BURST_SECONDS=5"]).encode(encoding))
    monkeypatch.setenv("CASEKEEP_BURST_SECONDS", "9")
    settings = Settings.load()
    assert (settings.casekeep_staff, settings.quoting) == (("U01", "S02"), True)
    assert settings.casekeep_burst_seconds == 9


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("CASEKEEP_STAFF", "@sam"),
        ("CASEKEEP_STAFF_CHANNEL", "#support"),
        ("CASEKEEP_RETENTION_DAYS", "0"),
        ("CASEKEEP_BURST_SECONDS", "soon"),
        ("CASEKEEP_COMMANDS", "/recall"),
        ("CASEKEEP_INSTRUCTIONS", "missing.md"),
        ("CASEKEEP_DATABASE_URL", "mysql://user:hunter2@host/db"),
        ("SLACK_API_URL", "slack.com"),
    ],
)
def test_a_wrong_setting_is_named_in_one_line_without_its_value(name, value, monkeypatch):
    monkeypatch.setenv(name, value)
    with pytest.raises(InvalidInputError, match=f"^{name} is wrong: [^\n]+$") as refused:
        Settings.load()
    assert "hunter2" not in str(refused.value)


def test_a_line_of_the_env_file_that_cannot_be_read_is_not_skipped_in_silence():
    Path(".env").write_text("CASEKEEP_MODEL=none\nCASEKEEP_RETENTION_DAYS: 30\n")
    with pytest.raises(InvalidInputError, match="line 2"):
        Settings.load()
