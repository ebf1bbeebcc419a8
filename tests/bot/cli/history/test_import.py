import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bot.cli.main import build
from tests.support.exports import write

BENCHMARK_DATA = Path(__file__).parents[4] / "benchmarks/data"
SAMPLES = Path(__file__).parents[5] / "shared/data/samples"


def casekeep(*arguments):
    return CliRunner().invoke(build(), list(map(str, arguments)), catch_exceptions=False)


def test_options_shape_the_import_and_a_bad_row_fails_it_after_the_rest_is_stored(tmp_path):
    path = write(tmp_path / "t.csv", "Betreff;Date\nLogin loops;01/02/2024 10:00\nNo date;\n")
    options = ["--map", "subject=Betreff", "--date-order", "dmy", "--timezone", "asia/tokyo"]
    result = casekeep("import", path, "--customer", "acme", *options, "--json")
    counts = json.loads(result.stdout)
    assert [counts[k] for k in ("imported", "unchanged", "skipped", "without_replies")] == [
        1,
        0,
        1,
        1,
    ]
    assert (result.exit_code, counts["notes"]) == (1, [])
    assert result.stderr.startswith("t.csv, line 3: Date is empty")
    stored = json.loads(casekeep("export", "--customer", "acme").stdout)
    assert stored["created_at"] == "2024-02-01T01:00:00Z"


def test_a_history_in_other_languages_is_told_of_the_multilingual_model():
    setting = "CASEKEEP_EMBEDDING_MODEL=multilingual"
    english = casekeep("import", BENCHMARK_DATA / "multi-hop/tickets.jsonl")
    assert (english.exit_code, setting in english.output) == (0, False)
    assert setting not in casekeep("doctor").output
    assert setting in casekeep("import", BENCHMARK_DATA / "languages/tickets.jsonl").output
    assert setting in casekeep("doctor").output


def test_tickets_without_a_customer_are_listed_with_the_fix(tmp_path):
    path = write(tmp_path / "t.csv", "subject,date,email\nHelp,2024-01-01,a\x9bb@gmail.com\n")
    dry, real = casekeep("import", path, "--dry-run"), casekeep("import", path)
    assert (dry.exit_code, real.exit_code) == (0, 1)
    assert "Requesters with no customer: a\ufffdb@gmail.com (1)" in dry.stdout
    assert "--customer" in real.stderr


@pytest.mark.parametrize(
    "option",
    ["--timezone=Mars", "--encoding=hex", "--map=colour=B", "--date-order=x", "--customer="],
)
def test_a_wrong_option_is_wrong_usage(option):
    assert casekeep("import", "t.csv", option).exit_code == 2


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="the public samples are not here")
def test_every_public_sample_is_read_or_told_what_it_needs():
    needs = {
        "freshdesk-api-conversations.json": "/api/v2/tickets",
        "zendesk-api-ticket-comments.json": "/api/v2/tickets",
    }
    for path in (path for path in SAMPLES.iterdir() if not path.name.startswith("abcd")):
        result = casekeep("import", path, "--customer", "acme", "--dry-run", "--json")
        if path.name in needs:
            assert needs[path.name] in result.stderr
        else:
            counts = json.loads(result.stdout)
            assert (counts["imported"] > 0, counts["skipped"]) == (True, 0), path.name


def test_an_unrecognized_customer_column_is_offered_to_map(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("Subject,Date,Tenant\nSlow,2025-03-02,Acme\n")
    error = CliRunner().invoke(build(), ["import", str(path)]).stderr
    assert error.index("--map") < error.index("Tenant") < error.index("--customer")
