"""What each release stored and posted works today. `story.py` tells how each thing came to be."""

import asyncio
import json
from array import array

import pytest
from sqlalchemy import select

from memory import Closure, MemoryManager, ProcedureStatus
from memory.store.tables import tickets
from memory.store.tickets import load_tickets, ticket_columns
from tests.release.frozen import FIRST, JOB_KINDS, SECOND, exported, missing
from tests.support.memory_commands import casekeep, reported
from tests.support.scan import files_holding
from tests.support.world import SSO

ERASED = "Zanzibar"  # in a ticket of Globex's that was erased after the backup and the export


@pytest.fixture(params=[FIRST, SECOND], ids=lambda release: release.folder.name)
def release(request):
    return request.param


async def test_the_queued_jobs_are_done(upgrade):
    world, old, said = upgrade.world, upgrade.old, upgrade.said
    assert upgrade.queued >= JOB_KINDS
    earlier_cards = len(world.slack.answers(old.channels["support-staff"]))
    await upgrade.start()
    await world.wait(minutes=1)  # The sweep begins again any answer that drew on the deleted post.
    cards = "\n".join(card.visible_text for card in world.cards[earlier_cards:])

    # What people did in Slack.
    assert said(old.to_read).count("Today's answer.") == 1
    assert said(old.missed).count("Today's answer.") == 1
    assert (await upgrade.ticket(old.to_edit)).messages[0].text == "The limit is 500 rows"
    assert "Narwhal" not in await upgrade.remembered("acme")
    for root in (old.to_check, old.to_click, old.to_record):
        assert (await upgrade.ticket(root)).closure is Closure.CONFIRMED
    links = (await asyncio.to_thread(casekeep, "channels", "list")).stdout
    assert old.channels["to-renumber"].id in links
    assert said(await world.say(old.mo, old.channels["to-share"], "Is this shared now?")) == ""
    assert "Frankfurt" in await upgrade.remembered("acme")
    assert "Frankfurt" in upgrade.said_to(old.sam)

    # Answers, drafts and approvals.
    assert said(old.to_compose).count("Today's answer.") == 1
    assert said(old.to_deliver).count("under Project settings") == 1
    [offered] = upgrade.cards("Yes, in Appearance.")
    assert "Send" in offered.labels
    assert "Send" not in old.to_withdraw_card.labels
    assert "Walrus" not in await upgrade.remembered("initech")
    [asked] = upgrade.cards("to_ask")
    assert "Approve" in asked.labels
    assert upgrade.shop.filed == ["to_run"]

    # Getting a person.
    reminders = [card.visible_text for card in upgrade.cards("Still waiting")]
    assert "a person" in world.replies(old.to_hand_off)[-1]
    assert "The map shows no pins" in cards
    assert "7731" in said(old.direct_brief)
    assert any(old.handed_off.ts.replace(".", "") in each for each in reminders)
    assert f"{old.ian.mention} asks us to erase" in cards

    # Resolving.
    assert "How did we do?" in said(old.to_record)
    assert any("Remove the second rule" in each.text for each in world.claude.extractions.requests)
    assert (await upgrade.ticket(old.to_learn)).summary
    assert "Re-register" in cards

    # Daily maintenance still comes, and takes the deleted post out of the files.
    await world.wait(days=1, hours=1)
    assert files_holding(upgrade.folder, "Narwhal") == []
    assert files_holding(upgrade.folder, ERASED) == []


async def test_the_posted_buttons_work(upgrade):
    world, old, said = upgrade.world, upgrade.old, upgrade.said
    press = upgrade.press
    await upgrade.start(with_jobs=False)

    # Under an answer.
    [answer], [unhelpful] = world.slack.answers(old.answered), world.slack.answers(old.unhelpful)
    assert "SAML-4012" in await press(old.sam, world.slack.answers(old.recalling)[0], "Why?")
    await press(old.dana, answer, "Helpful")
    assert upgrade.cards("Add disk.") == []
    await press(old.dana, unhelpful, "Not helpful")
    assert "Rated as not helpful" in upgrade.cards("Change the locale.")[0].visible_text
    stats = await world.command(old.sam, old.channels["ext-acme"], "/memory stats acme")
    assert "Rated helpful: *1 of 2" in stats.text
    await press(old.dana, unhelpful, "Get a person")
    assert upgrade.cards("The calendar shows the wrong week")
    await press(old.dana, answer, "Resolved")
    assert (await upgrade.ticket(old.answered)).closure is Closure.CONFIRMED

    # A hand-off, and drafts.
    await press(old.sam, old.brief, "Resolved")
    assert (await upgrade.ticket(old.handed_off)).closure is Closure.STAFF
    await press(old.sam, old.sent_card, "Send")
    assert "The sent draft." in said(old.sent)
    await press(old.sam, old.edited_card, "Edit")
    assert list(world.slack.modals(old.sam)[0].fields.values()) == ["The edited draft."]
    await upgrade.submit(world.slack.modals(old.ada)[0], "Ada's own words.")
    await press(old.sam, old.discarded_card, "Discard")
    assert "Ada's own words." in said(old.in_editor)
    assert "Send" not in old.discarded_card.labels
    assert said(old.discarded) == ""

    # Tool calls and procedures.
    await press(old.sam, old.declined_card, "Decline")
    await press(old.sam, old.approved_card, "Approve")
    await press(old.sam, old.anyway, "Approve anyway")
    assert "declined" in old.declined_card.visible_text
    assert upgrade.shop.filed == ["approved", "overtaken"]
    assert "still has <name>" in await press(old.sam, old.sso_procedure, "Approve")
    copy = old.sso_procedure.button("Approve").value
    await world.memory.playbook.edit(copy, name="Renew SSO", steps=["Upload the certificate."])
    for card, label, status in (
        (old.sso_procedure, "Approve", ProcedureStatus.APPROVED),
        (old.csv_procedure, "Retire", ProcedureStatus.RETIRED),
    ):
        procedure_id = card.button(label).value
        await press(old.sam, card, label)
        assert (await world.memory.playbook.get(procedure_id)).status is status

    # Recall, and each kind of erasure.
    first_page = old.recalled.visible_text
    assert await press(old.sam, old.recalled, "More") not in ("", first_page)
    assert "printer" in old.recalled.visible_text
    await press(old.sam, old.recalled, "Forget")
    assert "Erase" in old.recalled.labels
    assert "Nothing was erased" in await press(old.sam, old.forget_all, "Keep")
    for user, message, customer, words in (
        (old.sam, old.forget_item, "acme", '"value": "Postgres 16"'),
        (old.dev, old.forget_me, "acme", "Quokka"),
        (old.sam, old.erasure_request, "globex", "wrong tax"),
    ):
        assert words in await upgrade.remembered(customer)
        await press(user, message, "Erase")
        assert words not in await upgrade.remembered(customer)
    assert upgrade.used == FIRST.actions


def assert_recalls():
    found = reported("recall", "--customer", "acme", SSO)
    assert "SAML-4012" in found["tickets"][0]["subject"]
    assert "IdP certificate" in found["procedure"]["steps"][0]
    found = reported("recall", "--customer", "acme", "Which database do we run?")
    assert "Postgres 16" in [fact["value"] for fact in found["facts"]]


def test_the_store_opens_whole(release, store):
    assert missing(release.records("store.jsonl")) == []
    assert_recalls()


@pytest.mark.parametrize("command", ["restore", "import"])
def test_a_backup_or_an_export_fills_a_new_store(
    release, command, backup, database_url, monkeypatch
):
    monkeypatch.setenv("CASEKEEP_DATABASE_URL", database_url or "")
    casekeep(command, backup if command == "restore" else release.export)
    assert ERASED in release.export.read_text()
    assert missing(release.records("export.jsonl"), imported=command == "import") == []
    assert_recalls()


def test_what_the_release_erased_stays_erased(release, store, backup):
    for command in (("import", release.export), ("restore", backup, "--yes")):
        casekeep(*command)
        assert "wrong tax" in json.dumps(exported())
        assert ERASED not in json.dumps(exported())
        assert files_holding(store, ERASED) == []


async def test_every_old_ticket_can_be_found_by_keyword_and_shown_in_the_brief(store):
    async with MemoryManager.open(store, embedding_model=str(store / "no-model")) as memory:
        async with memory.database.read() as connection:
            rows = (await connection.execute(select(tickets))).all()
            whole = await load_tickets(connection, [row.key for row in rows])
        for row in rows:
            today = ticket_columns(whole[row.key])
            assert row.has_remarks == today["has_remarks"]
            assert set(array("I", today["terms"])) <= set(array("I", row.terms))
        oldest = (await memory.search(limit=100))[-1].ticket
        assert oldest.key in {hit.ticket.key for hit in await memory.search(oldest.subject)}
