import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bot.cli.main import build
from bot.slack.manifest import SCOPES
from tests.support.memory_commands import store_history


def casekeep(line):
    return CliRunner().invoke(build(), line.split())


def links():
    return json.loads(casekeep("channels list --json").stdout)


def test_a_channel_is_linked_offline_and_unlinked_again():
    assert casekeep("channels link C01 --customer acme --mode auto").exit_code == 0
    assert links() == [{"channel": "C01", "customer": "acme", "mode": "auto"}]
    assert "acme" in casekeep("customers").stdout
    assert casekeep("channels unlink C01").exit_code == 0
    assert links() == []
    assert casekeep("channels unlink C01").exit_code == 1


def test_a_new_customer_is_called_new_and_a_near_id_is_named():
    casekeep("channels link C01 --customer acme-inc --mode auto")
    refusal = casekeep("channels link C02 --customer acme --mode auto").stderr
    assert "mean acme-inc" in refusal and len(links()) == 1
    assert "acme is a new" in casekeep("channels link C02 --customer acme --mode auto --new").stdout
    assert "new" not in casekeep("channels link C02 --customer acme-inc --mode auto").stdout


def test_a_relink_says_where_imported_history_stays():
    store_history()
    casekeep("channels link C01 --customer acme --mode auto")
    assert "stay under acme" in casekeep("channels link C01 --customer globex --mode auto").stdout
    assert "stay under" not in casekeep("channels link C01 --customer acme --mode auto").stdout


def test_draft_is_the_default_and_needs_a_staff_channel(monkeypatch):
    refused = casekeep("channels link C01 --customer acme")
    assert (refused.exit_code, "--mode mention" in refused.stderr) == (1, True)
    monkeypatch.setenv("CASEKEEP_STAFF_CHANNEL", "C99")
    casekeep("channels link C01 --customer acme")
    assert links()[0]["mode"] == "draft"


@pytest.mark.parametrize("channel", ["#acme", "D01", "C99"])
def test_a_name_a_dm_or_the_staff_channel_cannot_be_linked(channel, monkeypatch):
    monkeypatch.setenv("CASEKEEP_STAFF_CHANNEL", "C99")
    assert casekeep(f"channels link {channel} --customer acme").exit_code == 1
    assert links() == []


def test_two_hundred_are_linked_from_a_csv_and_a_bad_row_links_none():
    rows = ["channel,customer", *(f"C{n:04},customer-{n // 2}" for n in range(200))]
    Path("bad.csv").write_text("\n".join([*rows, "general,acme"]))
    refused = casekeep("channels link bad.csv --mode mention")
    assert (refused.exit_code, "line 202" in refused.stderr, links()) == (1, True, [])

    Path("links.csv").write_text("\n".join(rows))
    assert casekeep("channels link links.csv --mode mention").exit_code == 0
    assert len(links()) == 200
    assert links()[-1] == {"channel": "C0199", "customer": "customer-99", "mode": "mention"}


def test_the_manifest_follows_the_transport_and_the_command_names(monkeypatch):
    monkeypatch.setenv("CASEKEEP_COMMANDS", "/a,/b,/c")
    socket = json.loads(casekeep("manifest").stdout)
    assert socket["settings"]["socket_mode_enabled"]
    assert socket["oauth_config"]["scopes"]["bot"] == list(SCOPES)

    http = json.loads(casekeep("manifest --url https://bot.example").stdout)
    url = "https://bot.example/slack/events"
    assert not http["settings"]["socket_mode_enabled"]
    assert http["settings"]["event_subscriptions"]["request_url"] == url
    commands = [(each["command"], each["url"]) for each in http["features"]["slash_commands"]]
    assert commands == [("/a", url), ("/b", url), ("/c", url)]
