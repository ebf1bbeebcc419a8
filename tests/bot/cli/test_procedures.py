import json

from typer.testing import CliRunner

from bot.cli.main import build
from tests.support.exports import write

RUNBOOKS = "# Reset SSO\n## Triggers\n- login loops\n## Steps\n1. Rotate\n# Refund\n1. Press it\n"


def procedures(*arguments):
    arguments = ["procedures", *map(str, arguments)]
    return CliRunner().invoke(build(), arguments, catch_exceptions=False)


def listed(*options):
    return {p["id"]: p["status"] for p in json.loads(procedures("list", "--json", *options).stdout)}


def test_runbooks_are_imported_retired_approved_and_exported(tmp_path):
    path = write(tmp_path / "book.md", RUNBOOKS)
    assert procedures("import", path).stdout == "Imported 2; 0 unchanged.\n"
    assert "1. Rotate\n\nApproved; not tried yet." in procedures("show", "reset-sso").stdout

    procedures("retire", "refund")
    procedures("import", path)
    assert listed() == {"refund": "retired", "reset-sso": "approved"}
    assert listed("--status", "retired") == {"refund": "retired"}
    assert json.loads(procedures("export").stdout)["triggers"] == ["login loops"]

    procedures("approve", "refund")
    procedures("export", tmp_path / "out.md")
    assert (tmp_path / "out.md").read_text().startswith("# ")
    assert procedures("import", tmp_path / "out.md").stdout == "Imported 0; 2 unchanged.\n"

    missed = procedures("show", "reset-ss")
    assert (missed.exit_code, "Did you mean 'reset-sso'" in missed.stderr) == (1, True)


def test_an_unknown_customer_is_an_error():
    result = procedures("list", "--customer", "nobody")
    assert (result.exit_code, "no customer 'nobody'" in result.stderr) == (1, True)
