import asyncio
import json
import re
import runpy
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext

from bot.importing.sync.syncer import Syncer, try_lock
from bot.importing.tickets.pipeline import run_import
from bot.importing.tickets.reading import ImportOptions
from bot.settings import Settings
from bot.store.database import MIGRATIONS, open_store
from memory import CUSTOMER_VIEW, STAFF_VIEW, InvalidInputError
from tests.support.helpdesks import document
from tests.support.memory_commands import SSO, casekeep

FIX = "Upload the new metadata file under Security."


async def sync(memory, *, fails=False):
    report, *_ = await Syncer(Settings(), memory).sync_all()
    assert bool(report.error) == fails, report.error
    return report


async def stored(memory, customer="acme-inc"):
    """Each ticket's messages by its id, with a note in brackets."""
    if customer not in await memory.customer_ids():
        return {}
    return {
        record["id"]: [
            f"({m['text']})" if m.get("private") else m["text"] for m in record["messages"]
        ]
        async for record in memory.for_customer(customer).export()
        if "messages" in record
    }


async def recalled(memory, question=SSO, customer="acme-inc"):
    return (await memory.for_customer(customer, CUSTOMER_VIEW).recall(question)).text


async def test_zendesk_is_followed_through_every_kind_of_change(zendesk, database_url):
    zendesk.page_size, zendesk.calls_per_token = 2, 4
    zendesk.add(1, SSO, "Which provider do you use?", FIX)
    zendesk.comment(1, "They never pay on time", public=False)
    zendesk.add(2, "Invoices show zloty twice", "We corrected the tax table.")
    zendesk.add(3, "Webhooks time out", "Allow our addresses.", organization=20)
    zendesk.add(4, "Who am I?", organization=None)
    zendesk.faults["/2/comments"] = [429, 503]
    async with open_store(Settings(casekeep_database_url=database_url)) as memory:
        report = await sync(memory)
        assert (report.counts["imported"], report.counts["skipped"]) == (3, 1)
        assert (zendesk.too_early, len(zendesk.tokens) > 1) == (0, True)
        assert (await stored(memory))["1"][2:] == [FIX, "(They never pay on time)"]
        assert FIX in await recalled(memory)
        assert await memory.check_index() == []

        zendesk.requests.clear()
        assert (await sync(memory)).counts["imported"] == 0
        assert len(zendesk.requests) <= 5

        zendesk.comments[1][2]["public"] = False
        zendesk.comment(1, "Clear the cookies of your browser.")
        zendesk.change(2, status="deleted")
        zendesk.comments[3][1]["body"] = "Allow our new gateway."
        zendesk.change(3, subject="Hooks are slow")
        assert (await sync(memory)).counts["removed"] == 1
        assert list(await stored(memory)) == ["1"]
        assert f"({FIX})" in (await stored(memory))["1"]
        assert "metadata" not in (text := await recalled(memory)) and "cookies" in text
        text = await recalled(memory, "Webhooks time out", "globex")
        assert "new gateway" in text and "Hooks are slow" in text and "addresses" not in text

        zendesk.change(2, status="solved")  # restored
        zendesk.organizations |= {10: "Acme Group", 30: "GLOBEX"}
        zendesk.add(5, "Exports are empty")
        zendesk.add(6, "Reports are late", organization=30)
        zendesk.change(1, organization_id=20)
        await sync(memory)
        assert sorted(await stored(memory)) == ["2", "5"]
        assert sorted(await stored(memory, "globex")) == ["1", "3"]
        assert list(await stored(memory, "globex-30")) == ["6"]


async def test_what_was_erased_never_comes_back(zendesk, memory):
    for id in (1, 2, 3):
        zendesk.add(id, f"{SSO} {id}", FIX)
        zendesk.comment(id, "My badge says Quillfeather", author_id=200)
    zendesk.add(4, "Webhooks time out", organization=20)
    await sync(memory)
    await memory.erase("acme-inc", item="1", requested_by="test")
    await memory.erase("acme-inc", person="200", requested_by="test")
    await memory.erase("globex", requested_by="test")

    zendesk.organizations |= {20: "Globex Europe", 30: "Initech"}
    for id in zendesk.comments:
        zendesk.comment(id, "Any news?")
    zendesk.change(3, organization_id=30)
    await sync(memory)
    assert await stored(memory) == {"2": [f"{SSO} 2", FIX, "Any news?"]}
    assert await memory.customer_ids() == ["acme-inc"]
    for path in Path("data").rglob("*"):
        if path.is_file():
            assert zendesk.SECRET.encode() not in (data := path.read_bytes())
            assert b"access-0" not in data


async def test_a_ticket_past_the_retention_period_is_not_stored(zendesk, memory, monkeypatch):
    monkeypatch.setenv("CASEKEEP_RETENTION_DAYS", "7300")
    zendesk.add(1, SSO, FIX)
    zendesk.add(2, "Invoices show zloty twice", "We corrected the tax table.")
    for record in (zendesk.tickets[1], *zendesk.comments[1]):
        record["created_at"] = record["updated_at"] = "2001-01-01T00:00:00+00:00"
    await sync(memory)
    assert list(await stored(memory)) == ["2"]


async def test_what_was_erased_does_not_come_back_under_another_customer(zendesk, memory):
    zendesk.add(1, SSO, FIX)
    zendesk.comment(1, "My badge says Quillfeather", author_id=200)
    zendesk.add(2, "Webhooks time out for Dana", organization=20)
    await sync(memory)
    await memory.erase("acme-inc", person="200", requested_by="test")
    await memory.erase("globex", requested_by="test")
    zendesk.change(1, status="deleted")
    await sync(memory)

    zendesk.organizations[20] = "Former customer"
    zendesk.change(1, status="solved", organization_id=20)
    zendesk.comments[2][0]["body"] = "Webhooks time out for [redacted]"
    zendesk.change(2)
    assert (await sync(memory)).counts["skipped"] == 2
    assert await memory.customer_ids() == ["acme-inc"]


async def test_a_sync_that_is_stopped_anywhere_carries_on(zendesk, memory):
    zendesk.page_size = 2
    for id in range(1, 6):
        zendesk.add(id, f"{SSO} {id}", FIX)
    zendesk.faults = {"/4/comments": [500] * 3, "/organizations": [None, 500, 500, 500]}
    assert "HTTP 500" in (await sync(memory, fails=True)).error
    assert sorted(await stored(memory)) == ["1", "2"]

    stopped = asyncio.create_task(sync(memory))
    while "/api/v2/tickets/5/comments" not in zendesk.requests:
        await asyncio.sleep(0)
    stopped.cancel()
    await asyncio.gather(stopped, return_exceptions=True)
    await sync(memory)
    assert await stored(memory) == {str(id): [f"{SSO} {id}", FIX] for id in range(1, 6)}
    assert zendesk.requests.count("/api/v2/tickets/1/comments") == 1
    assert await memory.check_index() == []


async def test_only_public_articles_are_kept(zendesk, memory):
    async def articles():
        await sync(memory)
        return [doc.name for doc in await memory.docs.list()]

    zendesk.page_size = 2
    zendesk.article(1, "Rotate the certificate", f"<p>{FIX}</p>")
    zendesk.article(2, "Draft", "<p>Soon</p>", draft=True)
    zendesk.article(3, "Agents only", "<p>Waive it</p>", user_segment_id=7)
    zendesk.article(4, "Refunds", "<p>Ask us</p>")
    assert await articles() == ["Refunds (4)", "Rotate the certificate (1)"]
    hit, *_ = await memory.docs.search("How do I rotate the certificate?")
    assert hit.section.url == f"{zendesk.url}/hc/en-us/articles/1"
    del zendesk.articles[4]
    assert await articles() == ["Rotate the certificate (1)"]
    zendesk.articles.clear()
    assert await articles() == ["Rotate the certificate (1)"]


async def test_jira_is_followed_through_every_kind_of_change(jira, memory):
    jira.page_size = 2
    jira.add(1, SSO, "Which provider?", "Send the log.", FIX)
    jira.comment(1, "They never pay", jsdPublic=False)
    jira.add(2, "Invoices show zloty twice", "Blame the intern", project="software")
    jira.add(3, "Webhooks time out", "Allow our addresses.")
    await sync(memory)
    tickets = await stored(memory)
    assert tickets["HELP-1"][3:] == [FIX, "(They never pay)"]
    assert tickets["HELP-2"][1:] == ["(Blame the intern)"]

    jira.requests.clear()
    assert (await sync(memory)).counts["imported"] == 0
    assert len(jira.requests) <= 5

    del jira.comments[1][0]
    jira.comments[1][0]["body"] = document("Send the trace.")
    jira.comments[1][1]["visibility"] = {"type": "role", "value": "Administrators"}
    jira.change(1)
    jira.change(3, security={"name": "Staff"})
    del jira.issues[2]
    await sync(memory)
    tickets = await stored(memory)
    assert sorted(tickets) == ["HELP-1", "HELP-3"]
    assert tickets["HELP-1"] == [SSO, "Send the trace.", f"({FIX})", "(They never pay)"]
    assert "metadata" not in await recalled(memory)
    assert "addresses" not in await recalled(memory, "Webhooks time out")

    jira.add(4, "Search found this late")
    jira.issues[4]["updated"] = jira.issues[1]["updated"]
    del jira.issues[3]
    jira.faults["/jql"] = [None, 500, 500, 500]
    await sync(memory, fails=True)
    jira.issues.clear()
    await sync(memory)
    assert sorted(await stored(memory)) == ["HELP-1", "HELP-3", "HELP-4"]


async def test_jira_loses_nothing_to_a_short_listing_or_a_passing_loss_of_access(jira, memory):
    for id in (1, 2, 3):
        jira.add(id, f"{SSO} {id}", FIX, FIX, FIX)
    await sync(memory)
    hidden = jira.issues.pop(1)
    assert (await sync(memory)).counts["removed"] == 1
    jira.issues[1] = hidden
    await sync(memory)

    jira.change(3)
    jira.ids_listed = 1
    await sync(memory)
    assert sorted(await stored(memory)) == ["HELP-1", "HELP-2", "HELP-3"]


async def test_jiras_search_and_count_prove_nothing_for_a_day(jira, sqlite_folder):
    now, jira.count = datetime.now(UTC), 5
    for id in (1, 2, 3, 4):
        jira.add(id, f"{SSO} {id}", FIX)
    async with open_store(Settings(), lambda: now) as memory:
        await sync(memory)
        del jira.issues[1]
        jira.ids_listed = 2
        for left in (["HELP-2", "HELP-3", "HELP-4"], ["HELP-2", "HELP-3"]):
            now += timedelta(days=1)
            await sync(memory)
            assert sorted(await stored(memory)) == left


async def test_a_scoped_token_gives_links_to_the_site(jira, memory, monkeypatch):
    monkeypatch.setenv("CASEKEEP_JIRA_URL", f"{jira.url}/ex/jira/cloud-id")
    jira.site = "https://acme.example"
    jira.add(1, SSO, FIX)
    await sync(memory)
    assert (await memory.for_customer("acme-inc").tickets.get("HELP-1")).url == jira.link("HELP-1")
    jira.scopes.remove("read:jira-user")
    assert "read:jira-user" in (await sync(memory, fails=True)).error


async def test_an_imported_issue_that_was_deleted_before_the_first_sync_goes(jira, database_url):
    for id in range(1, 8):
        jira.add(id, f"{SSO} {id}", FIX)
    jira.change(3, security={"name": "Staff"})
    jira.keys[4] = "VAULT-4"
    issues = [jira._issue(id) for id in jira.issues]
    issues[4]["self"] = "https://globex.example/rest/api/3/issue/5"
    del issues[5]["self"]
    Path("issues.json").write_text(json.dumps({"issues": issues}))
    jira.issues = {id: jira.issues[id] for id in (1, 7)}
    jira.keys[7], jira.issues[7]["updated"] = "CORE-1", "1960-01-01T00:00:00.000+0000"  # unlisted
    settings = Settings(casekeep_database_url=database_url)
    async with open_store(settings) as memory:
        await run_import(memory, settings, Path("issues.json"), ImportOptions(), lambda *_: None)
        report = await sync(memory)
        kept = ["HELP-1", "HELP-3", "HELP-5", "HELP-6", "HELP-7", "VAULT-4"]
        assert sorted(await stored(memory)) == kept
        assert sorted(re.findall(r"HELP-\d", str(report.notes))) == ["HELP-3", "HELP-6"]


@pytest.mark.parametrize("status", [403, 500])
@pytest.mark.parametrize(("name", "path"), [("zendesk", "/2/comments"), ("jira", "-2/comment")])
async def test_one_tickets_lasting_failure_is_named_and_tried_again(
    zendesk, jira, memory, monkeypatch, name, path, status
):
    helpdesk = zendesk if name == "zendesk" else jira
    monkeypatch.delenv("CASEKEEP_JIRA_URL" if name == "zendesk" else "CASEKEEP_ZENDESK_URL")
    for id in (1, 2, 3):
        helpdesk.add(id, f"{SSO} {id}", FIX, FIX, FIX)
    helpdesk.faults[path] = [status] * 100
    for _ in range(2):
        assert f"Ticket 2 could not be read (HTTP {status})" in (await sync(memory)).notes[0]
        assert len(await stored(memory)) == 2
    helpdesk.faults.clear()
    assert (await sync(memory)).notes == []
    assert len(await stored(memory)) == 3


async def test_a_chat_is_read_from_the_conversation_log_with_its_speakers(zendesk, memory):
    zendesk.page_size = 2
    zendesk.add(1, "Conversation with Dana")
    zendesk.comments[1][0]["public"] = False
    said = [("bot", "How can I help?"), ("user", SSO), ("agent", FIX)]
    for speaker, text in said:
        zendesk.chat(1, speaker, text)
    zendesk.comment(1, f"Dana: {SSO}", via={"channel": "chat_transcript"})
    zendesk.add(2, "Invoices show zloty twice")
    await sync(memory)
    ticket = await memory.for_customer("acme-inc").tickets.get("1")
    messages = [(m.role.value, m.text) for m in ticket.messages if not m.private]
    assert messages == [("bot", "How can I help?"), ("customer", SSO), ("agent", FIX)]
    assert ticket.author == "100" and FIX in await recalled(memory)
    assert "/api/v2/tickets/2/conversation_log" not in zendesk.requests


async def test_an_organizations_fields_are_staffs_facts(zendesk, memory):
    async def facts_after_sync(view=STAFF_VIEW, **fields):
        zendesk.set_fields(10, **fields)
        await sync(memory)
        return {f.key: f.value for f in await memory.for_customer("acme-inc", view).facts.current()}

    zendesk.add(1, SSO, FIX)
    zendesk.set_fields(20, plan="Free")
    fields = {"plan": "Team", "renewal_date": "2027-03-01T00:00:00+00:00", "at_risk": True}
    expected = {"plan": "Team", "renewal date": "2027-03-01", "at risk": "yes"}
    assert await facts_after_sync(**fields, essay="x" * 100_000) == expected
    assert await memory.customer_ids() == ["acme-inc"]
    acme = memory.for_customer("acme-inc", STAFF_VIEW)
    before = [record async for record in acme.export()]
    assert await facts_after_sync(CUSTOMER_VIEW) == {}
    assert [record async for record in acme.export()] == before

    await acme.facts.state("plan", "Business", public=True)
    (risk,) = (fact for fact in await acme.facts.current() if fact.key == "at risk")
    await memory.erase("acme-inc", item=risk.id, requested_by="test")
    assert await facts_after_sync(renewal_date=None) == {"plan": "Business"}
    assert await facts_after_sync(CUSTOMER_VIEW, plan="Enterprise") == {"plan": "Enterprise"}

    await memory.erase("acme-inc", requested_by="test")
    assert await facts_after_sync(plan="Team") == {}
    assert await memory.customer_ids() == []


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("CASEKEEP_ZENDESK_CLIENT_SECRET", "mistyped"),
        ("CASEKEEP_ZENDESK_CLIENT_ID", ""),
        ("CASEKEEP_ZENDESK_URL", "{site}"),
        ("CASEKEEP_JIRA_TOKEN", "mistyped"),
        ("CASEKEEP_JIRA_URL", "{site}"),
        ("CASEKEEP_JIRA_JQL", "projekt = HELP"),
    ],
)
async def test_a_wrong_setting_is_named_in_one_line(zendesk, jira, site, monkeypatch, name, value):
    monkeypatch.setenv(name, value.format(site=site.url))
    result = await asyncio.to_thread(casekeep, "sync", "--json", code=1)
    (line,) = result.stderr.splitlines()
    assert name in line and "mistyped" not in result.output
    assert any(source["error"] is None for source in json.loads(result.stdout)["sources"])


def test_credentials_travel_only_over_https(monkeypatch):
    monkeypatch.setenv("CASEKEEP_JIRA_URL", "https://Acme.example/browse/HELP-1")
    assert Settings.load().casekeep_jira_url == "https://acme.example"
    monkeypatch.setenv("CASEKEEP_JIRA_URL", "http://acme.example")
    with pytest.raises(InvalidInputError, match=r"CASEKEEP_JIRA_URL .* https://"):
        Settings.load()


async def test_one_process_syncs_a_source_at_a_time(jira, database_url):
    settings, waiting = Settings(casekeep_database_url=database_url), asyncio.Event()
    async with open_store(settings) as memory:
        syncer = Syncer(settings, memory, lambda *_: waiting.set())
        name = f"Jira {jira.url}"
        async with try_lock(memory.database, settings.casekeep_data_dir, name) as is_ours:
            await syncer.sync_due()
            by_hand = asyncio.create_task(syncer.sync_all())
            await waiting.wait()
            assert is_ours and not jira.requests
        assert [report.error for report in await by_hand] == [None]


async def test_a_new_organization_that_takes_a_former_name_is_another_customer(zendesk, memory):
    zendesk.add(1, SSO, FIX)
    await sync(memory)
    zendesk.organizations |= {10: "Acme Group", 30: "Acme, Inc."}
    zendesk.add(2, "Reports are late", organization=30)
    zendesk.add(3, "Exports are empty")
    await sync(memory)
    assert sorted(await stored(memory)) == ["1", "3"]
    assert list(await stored(memory, "acme-inc-30")) == ["2"]


async def test_two_organizations_that_an_earlier_release_merged_are_parted(zendesk, database_url):
    def migrate(connection):
        (script,) = MIGRATIONS.glob("*_organizations.py")
        with Operations.context(MigrationContext.configure(connection)):
            runpy.run_path(str(script))["upgrade"]()

    zendesk.add(1, SSO, FIX)
    zendesk.add(2, "Reports are late")
    async with open_store(Settings(casekeep_database_url=database_url)) as memory:
        await sync(memory)
        zendesk.organizations |= {10: "Acme Group", 30: "Acme, Inc."}
        zendesk.tickets[2]["organization_id"] = 30
        async with memory.database.write() as conn:
            await conn.exec_driver_sql(
                "UPDATE synced_tickets SET organization = '30' WHERE remote_id = 2"
            )
            await conn.exec_driver_sql("DROP TABLE organizations")
            await conn.run_sync(migrate)
        await sync(memory)
        assert list(await stored(memory)) == ["1"]
        assert list(await stored(memory, "acme-inc-30")) == ["2"]
