import asyncio
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from pydantic import SecretStr
from sqlalchemy import select

from bot.agent.mcp.servers import McpServers
from bot.cli.runner import opened_memory
from bot.features.approvals import RunApproved
from bot.operations.backup import back_up
from bot.operations.restore import restore_backup
from bot.row_copy import TABLES, replace_rows
from bot.settings import Settings
from bot.store.database import open_store
from bot.store.tables import metadata
from memory import InvalidInputError, StoreError
from tests.support.claude_replies import Gate, call, say
from tests.support.memory_commands import casekeep, reported, store, store_history, ticket
from tests.support.scan import files_holding
from tests.support.world import SSO, SSO_AGAIN

SHOP = Path(__file__).parents[3] / "examples" / "shop_server.py"


@pytest.fixture
def backup(tmp_path):
    store_history()
    casekeep("backup", tmp_path / "backup.db")
    return tmp_path / "backup.db"


@pytest.fixture
def live(tmp_path):
    return tmp_path / "data" / "casekeep.db"


def customers():
    return {each["id"]: each["tickets"] for each in reported("customers")}


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


async def rows(settings):
    async with open_store(settings) as memory, memory.database.read() as conn:
        return {t.name: sorted(map(repr, await conn.execute(select(t)))) for t in TABLES}


def test_a_backup_is_private_and_restores_into_an_empty_store_with_its_index(
    backup, tmp_path, monkeypatch
):
    assert backup.stat().st_mode & 0o777 == 0o600
    assert {each.name for each in tmp_path.iterdir()} == {"data", "backup.db"}
    monkeypatch.setenv("CASEKEEP_DATA_DIR", str(tmp_path / "new"))
    assert reported("restore", backup)["tickets"] == 3
    found = {each["check"]: each["status"] for each in reported("doctor")["findings"]}
    assert {found[check] for check in ("store", "index", "permissions")} == {"ok"}
    assert reported("recall", "--customer", "acme", "cannot sign in")["tickets"][0]["id"] == "T-1"


def test_a_restore_leaves_out_what_is_past_the_retention_period(backup, tmp_path, monkeypatch):
    monkeypatch.setenv("CASEKEEP_DATA_DIR", str(tmp_path / "new"))
    monkeypatch.setenv("CASEKEEP_RETENTION_DAYS", "30")
    assert reported("restore", backup)["tickets"] == 0
    assert files_holding(tmp_path / "new", "zloty") == []


def test_data_is_replaced_only_with_yes_and_what_was_erased_stays_erased(backup, live):
    store("later", ticket("L-1", "2025-01-01", "Laterword is down", "Restarted."))
    casekeep("reindex")
    casekeep("forget", "--customer", "acme", "--item", "T-2", "--yes")
    casekeep("forget", "--customer", "acme-eu", "--yes")
    assert "--yes" in casekeep("restore", backup, code=1).stderr
    assert "empty store" in casekeep("restore", backup, "--yes", "--resume", code=1).stderr
    assert customers() == {"acme": 1, "later": 1}

    assert reported("restore", backup, "--yes")["erasures_reapplied"] == 2
    assert customers() == {"acme": 1}
    words = ("zloty", "Webhooks", "Laterword", "SAML-4012")
    assert [each for each in words if files_holding(live.parent, each)] == ["SAML-4012"]


def test_a_restore_brings_back_what_expired_and_undoes_an_import_of_docs(
    backup, tmp_path, monkeypatch
):
    before = casekeep("export", "--customer", "acme").stdout
    (tmp_path / "wrong.md").write_text("# Wrong\n\nThis was never meant for the bot.")
    casekeep("docs", "add", tmp_path / "wrong.md")
    with monkeypatch.context() as mistake:
        mistake.setenv("CASEKEEP_RETENTION_DAYS", "1")
        assert reported("maintain")["expired"] == 3

    assert reported("restore", backup, "--yes")["paused_because"] is None
    assert reported("docs", "list") == []
    after = casekeep("export", "--customer", "acme").stdout
    assert after.splitlines()[1:] == before.splitlines()[1:]


def test_a_restore_keeps_docs_that_were_moved_or_made_staff_only(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    (old / "internal").mkdir(parents=True)
    (old / "seats.md").write_text("# Seats\n\nPress Add.")
    (old / "internal" / "margins.md").write_text("# Margins\n\nThey are thin.")
    casekeep("docs", "add", old)
    casekeep("backup", tmp_path / "backup.db")
    casekeep("docs", "remove", old)
    old.rename(new)
    (new / "internal" / "margins.md").write_text("# Margins\n\nThey are thinner.")
    casekeep("docs", "add", new / "internal", "--staff-only")
    casekeep("docs", "add", new)
    before = reported("docs", "list")

    assert reported("restore", tmp_path / "backup.db", "--yes")["paused_because"] is None
    assert reported("docs", "list") == before
    casekeep("docs", "add", new)
    audiences = {each["name"]: each["staff_only"] for each in reported("docs", "list")}
    assert audiences == {"margins.md": True, "seats.md": False}


@pytest.mark.parametrize("flags", [(), ("--resume",)], ids=["restored", "moved"])
def test_a_store_that_is_older_than_the_backup_has_no_say(backup, tmp_path, monkeypatch, flags):
    (tmp_path / "newer.md").write_text("# Newer\n\nPress Renew.")
    casekeep("docs", "add", tmp_path / "newer.md")
    casekeep("backup", tmp_path / "newer.db")
    monkeypatch.setenv("CASEKEEP_DATA_DIR", str(tmp_path / "new"))
    casekeep("restore", backup, *flags)
    assert "did not follow" in reported("restore", tmp_path / "newer.db", "--yes")["paused_because"]
    assert [each["name"] for each in reported("docs", "list")] == ["newer.md"]


def _foreign(path):
    path.unlink()
    sql(path, "CREATE TABLE customers (id)")


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-5000]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes().replace(b"tax", b"tux")), "damaged"),
        (lambda path: path.write_bytes(b""), "not a Casekeep backup"),
        (_foreign, "not a Casekeep backup"),
        (lambda path: sql(path, "UPDATE bot_version SET version_num = '9999'"), "newer"),
        (lambda path: sql(path, "UPDATE memory_version SET version_num = '9999'"), "newer"),
        (Path.unlink, "no file"),
    ],
    ids=["cut", "one letter", "empty", "foreign", "newer bot", "newer memory", "missing"],
)
def test_a_bad_backup_is_refused_before_the_store_is_touched(backup, live, spoil, reason):
    before = live.read_bytes()
    spoil(backup)
    [line] = casekeep("restore", backup, "--yes", code=1).stderr.splitlines()
    assert reason in line
    assert live.read_bytes() == before


def test_an_older_backup_is_upgraded(backup):
    for table in (*reversed(metadata.sorted_tables), "bot_version"):
        sql(backup, f"DROP TABLE {table}")
    sql(backup, "PRAGMA user_version = 0")
    assert reported("restore", backup, "--yes")["tickets"] == 3


@pytest.mark.parametrize("damage", ["header", "tail", "page"])
def test_a_damaged_store_is_restored_with_its_ledger_if_that_can_be_read(backup, live, damage):
    casekeep("forget", "--customer", "acme-eu", "--yes")
    [(page,)] = sql(live, "SELECT rootpage FROM sqlite_master WHERE name = 'messages'")
    data = bytearray(live.read_bytes())
    if damage == "tail":
        [(ledger,)] = sql(live, "SELECT rootpage FROM sqlite_master WHERE name = 'erasures'")
        del data[(ledger - 1) * 4096 :]
    else:
        start = 0 if damage == "header" else (page - 1) * 4096
        data[start : start + 4096] = b"\xff" * 4096
    live.write_bytes(data)
    failed = [
        each for each in reported("doctor", code=1)["findings"] if each["status"] == "failure"
    ]
    assert failed[0]["check"] == "store"
    assert all("restore" in each["fix"] for each in failed)

    done = casekeep("restore", backup, "--yes")
    assert ("erase it again" in done.stderr) == ("acme-eu" in customers()) == (damage != "page")
    assert "was damaged" in done.stderr and "Answers are paused" in done.stderr
    assert customers()["acme"] == 2
    assert sql(live, "PRAGMA journal_mode") == [("wal",)]


def test_a_backup_replaces_only_another_backup(backup, live, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    for path in (live, notes, tmp_path, tmp_path / "absent" / "backup.db"):
        assert len(casekeep("backup", path, code=1).stderr.splitlines()) == 1
    assert notes.read_text() == "mine"
    casekeep("backup", backup)
    assert customers() == {"acme": 2, "acme-eu": 1}


async def test_a_backup_made_during_writes_holds_whole_transactions(database_url, tmp_path):
    settings = Settings(casekeep_database_url=database_url)
    written = asyncio.Event()

    async def write():
        async with open_store(settings) as other:
            for n in range(10_000):
                pair = [ticket(f"{n}{half}", "2024-01-01", "Slow", "Fixed") for half in "ab"]
                await other.for_customer("acme").tickets.store(pair)
                written.set()

    async with open_store(settings) as memory:
        writing = asyncio.create_task(write())
        await written.wait()
        await back_up(settings, memory, tmp_path / "backup.db")
        assert writing.cancel()
        await asyncio.wait([writing])
    [(tickets, messages)] = sql(
        tmp_path / "backup.db", "SELECT count(*), (SELECT count(*) FROM messages) FROM tickets"
    )
    assert tickets > 0
    assert (tickets % 2, messages) == (0, 2 * tickets)


async def test_a_store_in_use_is_refused(database_url, tmp_path, monkeypatch):
    monkeypatch.setenv("CASEKEEP_DATABASE_URL", database_url or "")
    async with opened_memory() as memory:
        await back_up(Settings(), memory, tmp_path / "backup.db")
        await memory.add_customer("acme")
        with pytest.raises(StoreError, match="open in another program"):
            await restore_backup(Settings(), tmp_path / "backup.db", overwrite=True)
        assert await memory.customer("acme")


async def test_a_team_moves_to_postgres_and_back_whole(world, postgres_url, tmp_path, monkeypatch):
    await world.solve(world.dana, world.acme)
    many = [ticket(f"T-{n}", "2024-01-01", "Printer jams", "Shake it") for n in range(260)]
    await world.memory.for_customer("globex").tickets.store(many)
    await world.memory.erase("globex", item="T-0", requested_by="operator")
    here = world.harness.settings
    there = here.model_copy(update={"casekeep_database_url": SecretStr(postgres_url)})
    back = here.model_copy(update={"casekeep_data_dir": tmp_path / "back"})
    await world.stop()
    for source, target in ((here, there), (there, back)):
        async with open_store(source) as memory:
            await back_up(source, memory, tmp_path / "move.db")
        await restore_backup(target, tmp_path / "move.db", resume=True)
        assert await rows(target) == await rows(here)

    with pytest.raises(InvalidInputError, match="--yes"):
        await restore_backup(there, tmp_path / "move.db")

    async def copy_and_fail(source, target):
        await replace_rows(source, target)
        if target.dialect.name == "postgresql":
            raise OSError

    monkeypatch.setattr("bot.operations.locked_store.replace_rows", copy_and_fail)
    with pytest.raises(OSError):
        await restore_backup(there, tmp_path / "move.db", overwrite=True)
    assert await rows(there) == await rows(here)

    await world.start(casekeep_database_url=there.casekeep_database_url)
    root = await world.say(world.dana, world.acme, SSO_AGAIN)
    assert len(world.replies(root)) == 1
    assert "metadata cache" in world.prompts[-1].text


async def ask_for_approval(world, tmp_path):
    shop = {
        "command": sys.executable,
        "args": [str(SHOP)],
        "env": {"TRACKER_FILE": str(tracker := tmp_path / "issues.jsonl")},
        "approve": ["file_issue"],
        "bind": {"account_id": "customer"},
    }
    (config := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"shop": shop}}))
    await world.start(casekeep_mcp_config=config)
    [tool] = world.harness.bot.parts[McpServers].tools()
    world.claude.answers.add(call(tool.name, title="Sync", details="Fails"), "I asked staff.")
    await world.say(world.dana, world.acme, "Please file a bug about sync")
    return tracker


async def test_an_action_that_may_have_been_approved_since_is_left_to_staff(world, tmp_path):
    tracker = await ask_for_approval(world, tmp_path)
    [card] = world.cards
    await back_up(world.harness.settings, world.memory, tmp_path / "backup.db")
    await world.stop()
    fresh = world.harness.settings.model_copy(update={"casekeep_data_dir": tmp_path / "new"})
    await restore_backup(fresh, tmp_path / "backup.db", clock=world.clock)
    await world.start(casekeep_data_dir=tmp_path / "new")
    await world.wait(hours=24)
    assert "cannot tell whether" in card.visible_text and "Approve" not in card.labels
    assert "Still waiting" in world.cards[-1].visible_text and not tracker.exists()


async def test_nothing_is_posted_or_called_again_after_a_restore(world, tmp_path):
    tracker = await ask_for_approval(world, tmp_path)
    gate = Gate()
    world.claude.answers.add(say("One moment.").behind(gate))
    answering = await world.slack.post(world.dev, world.acme, SSO)
    await gate.reached()
    worker, handlers = world.harness.bot.worker, world.harness.bot.worker._handlers
    run = handlers[RunApproved]

    async def run_later(*job):
        await gate.pass_through()
        await run(*job)

    handlers[RunApproved] = run_later
    await world.slack.click(world.sam, world.cards[-1], "Approve")
    await gate.reached(2)
    await back_up(world.harness.settings, world.memory, tmp_path / "backup.db")
    gate.open()
    await world.say(world.gus, world.globex, "Asked and answered after the backup?")
    posts = len(world.slack.posts)
    assert worker.outcomes["RunApproved", "done"] == 1

    await world.stop()
    fresh = world.harness.settings.model_copy(update={"casekeep_data_dir": tmp_path / "new"})
    done = await restore_backup(fresh, tmp_path / "backup.db", clock=world.clock)
    assert done.paused_because
    await world.start(casekeep_data_dir=tmp_path / "new")
    await world.settle()
    assert "A backup was restored" in world.cards[-1].text
    await world.command(world.sam, world.staff, "/memory resume")
    await world.wait(hours=1)
    assert len(world.slack.posts) == posts + 2  # that notice, and the one about resuming
    assert len(tracker.read_text().splitlines()) == 1

    await world.say(world.dev, answering, "It also fails on mobile")
    assert len(world.slack.posts) == posts + 3
