import os
import subprocess
import sys

import pytest

from memory import Message, Role
from tests.support.memory_commands import casekeep, reported, store, store_history, ticket


@pytest.fixture(autouse=True)
def history(own_environment):
    store_history()


def tickets():
    return {each["id"]: each["tickets"] for each in reported("customers")}


def on_disk(folder, word):
    return any(word in file.read_bytes() for file in folder.rglob("*") if file.is_file())


def test_a_customer_leaves_the_disk_and_their_namesake_stays(tmp_path):
    casekeep("reindex")
    assert on_disk(tmp_path, b"SAML-4012")

    receipt = casekeep("forget", "--customer", "acme", "--yes").stdout

    assert "2 tickets" in receipt and "Out of our reach" in receipt
    assert tickets() == {"acme-eu": 1}
    assert not on_disk(tmp_path, b"SAML-4012")


@pytest.mark.parametrize("target", [("--item", "T-2"), ("--person", "lee")])
def test_one_item_or_person_goes_alone(target, tmp_path):
    receipt = reported("forget", "--customer", "acme", *target, "--yes")
    assert receipt["erased"]["ticket"] == 1 and receipt["requested_by"] == "operator"
    assert tickets() == {"acme": 1, "acme-eu": 1}
    assert on_disk(tmp_path, b"SAML-4012") and not on_disk(tmp_path, b"zloty")


@pytest.mark.parametrize(
    ("arguments", "code", "reason"),
    [
        (["--yes"], 2, "--customer"),
        (["--customer", "acme"], 2, "pass --yes"),
        (["--customer", "acme", "--item", "T-1"], 2, "SAML-4012"),
        (["--customer", "acme", "--item", "", "--yes"], 2, "empty"),
        (["--customer", "acme", "--person", " ", "--yes"], 2, "empty"),
        (["--customer", "acme", "--item", "T-1", "--person", "lee", "--yes"], 2, "not both"),
        (["--customer", "acme", "--item", "E-1", "--yes"], 1, "no item"),
        (["--customer", "acme", "--item", "zloty"], 1, "may mean T-2"),
        (["--customer", "acme", "--person", "nobody"], 1, "Nothing here was written"),
        (["--customer", "acm", "--yes"], 1, "'acme'"),
    ],
)
def test_a_doubtful_request_erases_nothing(arguments, code, reason):
    assert reason in casekeep("forget", *arguments, code=code).stderr
    assert tickets() == {"acme": 2, "acme-eu": 1}


def test_namesakes_are_erased_one_at_a_time(tmp_path):
    at = ticket("T", "2024-07-01", "", "").resolved_at
    said = [("U1", "quokka"), ("U2", "wombat")]
    more = [Message(id, id, Role.CUSTOMER, text, at, "Alex") for id, text in said]
    store("acme", ticket("T-3", "2024-07-01", "Slow", "Restart.", more=more))
    forget = ("forget", "--customer", "acme", "--yes", "--person")
    assert "U1, U2" in casekeep(*forget, "Alex", code=1).stderr
    casekeep(*forget, "U1")
    assert on_disk(tmp_path, b"wombat") and not on_disk(tmp_path, b"quokka")
    casekeep(*forget, "alex")
    assert not on_disk(tmp_path, b"wombat")


@pytest.mark.parametrize(("reply", "code", "left"), [(b"\n", 1, 2), (b"y\n", 0, None)])
def test_a_terminal_is_shown_a_preview_and_asked(reply, code, left):
    keyboard, terminal = pytest.importorskip("pty").openpty()
    os.write(keyboard, reply)
    program = [sys.executable, "-c", "from bot.cli.main import main; main()"]
    result = subprocess.run(
        [*program, "forget", "--customer", "acme"], stdin=terminal, capture_output=True, text=True
    )
    os.close(keyboard)
    os.close(terminal)

    assert result.returncode == code and "all of acme: 2 tickets" in result.stderr
    assert tickets().get("acme") == left
