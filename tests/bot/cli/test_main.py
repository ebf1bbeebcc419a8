from importlib.metadata import version

from tests.support.memory_commands import casekeep


def test_the_version_is_printed_without_opening_a_store(tmp_path):
    assert casekeep("--version").stdout == f"casekeep {version('casekeep')}\n"
    assert not (tmp_path / "data").exists()


def test_help_says_what_casekeep_is_and_offers_the_version():
    shown = casekeep("--help").stdout
    assert "A self-hosted Slack support bot" in shown and "Print the version" in shown
