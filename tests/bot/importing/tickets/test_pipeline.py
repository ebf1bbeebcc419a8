from datetime import UTC, datetime
from unittest.mock import patch

import pytest

from bot.importing.read_results import Omission
from bot.importing.tickets import loader
from bot.importing.tickets.pipeline import run_import
from bot.importing.tickets.reading import ImportOptions
from bot.settings import Settings
from bot.slack.ids import moment, ticket_id
from bot.store.channels import Channels
from bot.store.database import open_store
from bot.store.mode import Mode
from memory import CUSTOMER_VIEW, InvalidInputError, Message, Role
from tests.support.claude import FakeClaude
from tests.support.claude_replies import refusal, structured
from tests.support.exports import native, post, slack_files, ts, write, write_lines, write_zip

NOW = datetime(2026, 6, 1, tzinfo=UTC)
TABLE = (
    "id,company,subject,created,status,reply,comment\n"
    '1,"Acme, Inc.",SSO login loops forever,2024-01-01,closed,Rotate the certificate,Zebra\n'
    '2,"Acme, Inc.",Invoice shows the wrong VAT,2026-05-01,open,,\n'
)


@pytest.fixture
async def memory(sqlite_folder):
    async with open_store(Settings(), lambda: NOW) as memory:
        yield memory


async def run(memory, path, options=None, settings=None, progress=lambda *_: None, **flags):
    settings, options = settings or Settings(), options or ImportOptions()
    return await run_import(memory, settings, path, options, progress, **flags)


async def exported(memory, customer):
    return [record async for record in memory.for_customer(customer).export()]


async def test_the_list_of_all_tickets_is_not_read_again_for_each_customer(memory, tmp_path):
    names = ("Acme", "Globex", "Initech", "Umbrella")
    rows = "".join(f"{n},{name},Login fails at {name},2024-01-01\n" for n, name in enumerate(names))
    path = write(tmp_path / "t.csv", "id,company,subject,created\n" + rows)
    search = memory._services.search
    with patch.object(search, "pool", wraps=search.pool) as pool:
        assert (await run(memory, path)).imported == len(names)
    assert pool.call_count == 1
    assert await memory.check_index() == []


async def test_history_is_recalled_without_its_notes_and_a_repeat_changes_nothing(memory, tmp_path):
    path = write(tmp_path / "t.csv", TABLE)
    first = await run(memory, path)
    assert (first.imported, first.open, first.without_replies) == (2, 1, 1)
    assert (await memory.customer("acme-inc")).name == "Acme, Inc."
    assert await memory.check_index() == []
    acme = memory.for_customer("acme-inc", CUSTOMER_VIEW)
    recall = await acme.recall("SSO login is looping")
    assert "Rotate the certificate" in recall.text
    assert "Zebra" not in recall.text
    assert (await acme.recall("wrong VAT on an invoice")).tickets[0].id == "2"

    before = await exported(memory, "acme-inc")
    for dry_run in (True, False):
        again = await run(memory, path, dry_run=dry_run)
        assert (again.imported, again.unchanged) == (0, 2)
    assert await exported(memory, "acme-inc") == before

    await run(memory, path, ImportOptions(public_comments=True))
    assert "Zebra" in [message.text for message in (await acme.tickets.get("1")).messages]


async def test_a_dry_run_forecasts_and_stores_nothing(memory, tmp_path):
    rows = "3,,No company here,2026-05-01,closed,,\n4,Globex,Export is slow,2026-05-01,closed,,\n"
    settings = Settings(casekeep_retention_days=365)
    tally = await run(memory, write(tmp_path / "t.csv", TABLE + rows), None, settings, dry_run=True)
    assert (tally.imported, tally.unmatched, tally.omitted["expired"]) == (2, 1, 1)
    assert (tally.backlog.count, tally.new_customers) == (2, {"acme-inc", "globex"})
    assert 0 < tally.summary_cost < 0.05
    assert await memory.customers() == []


async def test_an_interrupted_import_resumes(memory, tmp_path, monkeypatch):
    monkeypatch.setattr(loader, "_BATCH_RESULTS", 4)
    path = write_lines(tmp_path / "t.jsonl", [native(f"T-{n}") for n in range(10)])

    def stop(_, done, __):
        if done:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        await run(memory, path, progress=stop)
    tally = await run(memory, path)
    assert (tally.imported, tally.unchanged) == (6, 4)
    assert [each.tickets for each in await memory.customers()] == [10]
    assert await memory.check_index() == []


@pytest.mark.parametrize("known_as", [None, "Acme, Inc."])
async def test_an_erased_customer_does_not_come_back(memory, tmp_path, known_as):
    if known_as:
        await memory.add_customer(known_as)
    path = write(tmp_path / "t.csv", TABLE)
    await run(memory, path)
    await memory.erase(known_as or "acme-inc", requested_by="test")
    for dry_run in (True, False):
        tally = await run(memory, path, dry_run=dry_run)
        assert (tally.omitted, tally.failed) == ({Omission.ERASED: 2}, False)
    assert await memory.customers() == []


@pytest.mark.parametrize("what", [{}, {"item": "1"}, {"person": "dana"}])
async def test_another_customer_id_neither_copies_a_ticket_nor_revives_it(memory, tmp_path, what):
    path = write(tmp_path / "t.csv", "id,requester,question,date\n1,dana,SSO loops,2025-02-03\n")
    await run(memory, path, ImportOptions("old"))
    copied = await run(memory, path, ImportOptions("new"))
    assert copied.omitted == {Omission.ELSEWHERE: 1}
    assert "join old --into new" in " ".join(copied.notes)

    await memory.erase("old", requested_by="test", **what)
    for dry_run in (True, False):
        tally = await run(memory, path, ImportOptions("new"), dry_run=dry_run)
        assert tally.omitted == {Omission.ERASED: 1}
    write(path, "id,requester,question,date\n1,lee,Slow sync,2025-02-03\n")
    assert (await run(memory, path, ImportOptions("new"))).imported == 1


async def test_native_records_are_taken_at_their_word(memory, tmp_path):
    await run(memory, write_lines(tmp_path / "a.jsonl", [native(customer="acme")]))
    await memory.erase("acme", requested_by="test")
    twins = [native(customer="globex"), native(customer="initech")]
    assert (await run(memory, write_lines(tmp_path / "b.jsonl", twins))).imported == 2


async def test_a_moved_ticket_does_not_regain_what_was_erased_before_the_move(memory, tmp_path):
    path = write(
        tmp_path / "t.csv", "id,question,date,agent,reply\n1,SSO loops,2025-02-03,sam,Zebra\n"
    )
    await run(memory, path, ImportOptions("old"))
    await memory.erase("old", person="sam", requested_by="test")
    moved = write_lines(tmp_path / "moved.jsonl", await exported(memory, "old"))
    await run(memory, moved, ImportOptions("new"))
    await memory.erase("old", requested_by="test")
    assert (await run(memory, path, ImportOptions("new"))).unchanged == 1
    assert "Zebra" not in str(await exported(memory, "new"))


@pytest.mark.parametrize("fraction", ["000000", "000100"])
async def test_an_erased_live_thread_does_not_return_in_an_export(memory, tmp_path, fraction):
    root = f"1700000000.{fraction}"
    live = memory.for_customer("acme").tickets
    await live.open(ticket_id("CHELP", root), subject="", created_at=moment(root))
    await memory.erase("acme", requested_by="test")
    posts = [{"ts": root, "user": "UGUEST", "text": "VPN drops"}]
    tally = await run(memory, write_zip(tmp_path / "e.zip", slack_files(posts)))
    assert tally.omitted == {Omission.ERASED: 1}


@pytest.mark.parametrize(
    ("before", "account"), [("", "help"), ("namesake", "CHELP"), ("link", "acme")]
)
async def test_a_shared_channel_finds_its_history(memory, tmp_path, before, account):
    channels = Channels(memory.database)
    if before == "namesake":
        await memory.add_customer("help")
    elif before == "link":
        await channels.link("CHELP", "acme", Mode.AUTO, NOW)
    posts = [post(0, "UEXT", "The VPN drops", user_team="TACME")]
    path = write_zip(tmp_path / "e.zip", slack_files(posts))
    assert [(await run(memory, path)).customers for _ in range(2)] == [{account: 1}] * 2
    channel = await channels.find("CHELP")
    assert (channel.account, channel.linked) == (account, before == "link")
    assert await memory.for_customer(account, CUSTOMER_VIEW).find()


async def test_an_export_comes_back_whole(memory, tmp_path):
    await run(memory, write(tmp_path / "t.csv", TABLE))
    acme = memory.for_customer("acme-inc")
    await acme.facts.remember("database", "Postgres 16")
    await acme.tickets.learn("1")
    await acme.notebook.write("/memories/setup.md", "Two regions", ticket_id="2")
    records = await exported(memory, "acme-inc")
    assert {"customer", "fact", "page"} <= {record.get("type") for record in records}
    elsewhere = Settings().model_copy(update={"casekeep_data_dir": tmp_path / "other"})
    now = NOW
    async with open_store(elsewhere, lambda: now) as other:
        path = write_lines(tmp_path / "all.jsonl", records)
        assert (await run(other, path, dry_run=True)).imported == len(records)
        tally = await run(other, path)
        assert (tally.imported, tally.problems) == (len(records), [])
        assert await exported(other, "acme-inc") == records
        assert (await run(other, path, dry_run=True)).unchanged == len(records)
        now = NOW.replace(day=2)
        await other.erase("acme-inc", requested_by="test")
        assert (await run(other, path, dry_run=True)).omitted == {Omission.ERASED: len(records)}


async def test_a_record_that_memory_refuses_costs_only_itself(memory, tmp_path):
    orphan = {"type": "fact", "customer": "acme", "key": "plan", "value": "Pro", "ticket": "T-9"}
    records = [native(), orphan | {"since": "2026-01-01"}, native("T-2", "a" * 300), native("T-3")]
    tally = await run(memory, write_lines(tmp_path / "t.jsonl", records))
    assert (tally.imported, tally.failed) == (2, True)
    assert [problem[:15] for problem in tally.problems] == ["t.jsonl, line 2", "t.jsonl, line 3"]


async def test_two_helpdesks_with_one_id_keep_both_tickets(memory, tmp_path):
    await run(memory, write(tmp_path / "a.csv", TABLE))
    other = write(tmp_path / "b.csv", "id,company,subject,date\n1,acme inc,Slow sync,2025-02-03\n")
    assert [(await run(memory, other)).imported for _ in range(2)] == [1, 0]
    tickets = memory.for_customer("acme-inc").tickets
    assert (await tickets.get("1")).subject == "SSO login loops forever"
    assert (await tickets.get("1-20250203")).subject == "Slow sync"


async def test_a_linked_channel_gets_its_history_and_keeps_its_live_threads(memory, tmp_path):
    await memory.add_customer("acme")
    channel = await Channels(memory.database).link("CHELP", "acme", Mode.AUTO, NOW)
    acme, live = memory.for_customer("acme", channel.view), ticket_id("CHELP", ts(9000))
    at = moment(ts(9000))
    await acme.tickets.open(live, subject="Slow", created_at=at, audience=channel.audience)
    await acme.tickets.add(live, Message(ts(9000), "UKIM", Role.CUSTOMER, "Exports are slow", at))
    posts = [
        post(0, "UKIM", "The VPN drops every hour", 0),
        post(60, "USAM", "Raise the lease time", 0),
        post(9000, "UKIM", "Exports are slow"),
    ]
    tally = await run(memory, write_zip(tmp_path / "e.zip", slack_files(posts)))
    assert (tally.imported, tally.unchanged) == (1, 1)
    assert (await acme.tickets.get(live)).resolved_at is None
    assert "Raise the lease time" in (await acme.recall("VPN keeps dropping")).text


async def test_summaries_are_asked_for_and_paid_for_once(memory, tmp_path):
    path = write_lines(tmp_path / "t.jsonl", [native(f"T-{n}") for n in range(3)])
    with pytest.raises(InvalidInputError, match="ANTHROPIC_API_KEY"):
        await run(memory, path, summarize=True)
    async with FakeClaude.start() as claude:
        settings = Settings(anthropic_api_key=claude.api_key, anthropic_base_url=claude.url)
        await run(memory, path, settings=settings)
        assert claude.extractions.requests == []
        claude.extractions.add(refusal(), *[structured(summary="SSO login loops")] * 3)
        runs = [await run(memory, path, settings=settings, summarize=True) for _ in range(3)]
        assert [(t.summarized, t.summaries_failed) for t in runs] == [(2, 1), (1, 0), (0, 0)]
        assert len(claude.extractions.requests) == 4


async def test_summaries_go_oldest_first_so_that_keys_are_reused_and_open_tickets_count(
    memory, tmp_path
):
    table = (
        "id,company,description,created,status\n"
        "2,Acme,We moved to Postgres 16 and it is slow,2026-05-01,open\n"
        "1,Acme,Our Postgres 14 drops connections,2024-01-01,closed\n"
    )
    async with FakeClaude.start() as claude:
        for value in ("Postgres 14", "Postgres 16"):
            stated = {"key": "main database", "value": value, "message": 1, "quote": value}
            claude.extractions.add(structured(summary="A database fault", facts=[stated]))
        settings = Settings(anthropic_api_key=claude.api_key, anthropic_base_url=claude.url)
        await run(memory, write(tmp_path / "t.csv", table), settings=settings, summarize=True)
        assert "main database: Postgres 14" in claude.extractions.requests[1].text
    acme = memory.for_customer("acme")
    assert [each.value for each in await acme.facts.current()] == ["Postgres 16"]
    assert (await acme.tickets.get("2")).outcome == "open"


async def test_what_is_past_the_retention_period_is_not_kept(memory, tmp_path):
    settings = Settings(casekeep_retention_days=365)
    old = native("T-9", customer="acme-inc", created_at="2020-01-01T00:00:00Z")
    old["messages"][0]["ts"] = old["created_at"]
    for path in (write(tmp_path / "t.csv", TABLE), write_lines(tmp_path / "t.jsonl", [old])):
        await run(memory, path, settings=settings)
        assert [each["id"] for each in await exported(memory, "acme-inc") if "id" in each] == ["2"]


async def test_a_trackers_verdict_is_recalled_with_its_duplicate_and_is_no_fix(memory, tmp_path):
    table = (
        "Issue key,Summary,Created,Resolved,Resolution,Outward issue link (Duplicate),Comment\n"
        "SD-1,The map crashes,2025-03-02,2025-03-09,Cannot Reproduce,,\n"
        "SD-2,Invoices are late,2025-03-02,2025-03-09,Duplicate,SD-7,\n"
    )
    await run(memory, write(tmp_path / "t.csv", table), ImportOptions(customer="acme"))
    acme = memory.for_customer("acme")
    for question, verdict in (
        ("The map crashes", "Closed as Cannot Reproduce"),
        ("Invoices are late", "Closed as Duplicate (a duplicate of SD-7)"),
    ):
        recall = await acme.recall(question)
        assert (recall.tickets[0].fix, recall.tickets[0].outcome) == ((), "unknown")
        assert verdict in recall.text
