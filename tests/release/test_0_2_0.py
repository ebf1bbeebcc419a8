"""What 0.2.0 was the first to store and post works today. `test_store.py` has the rest.

`make_0_2_0.py` tells how each thing came to be. No test here says what becomes of a fix that the
classifier guessed. One that wants to finds those tickets in `contents.json`, under "quoted".
"""

import asyncio
import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from memory import ErasedError, MemoryManager, Verdict
from tests.release.frozen import FIRST, JOB_KINDS, SECOND, exported
from tests.support.claude_replies import as_summary, structured
from tests.support.helpdesks import FakeZendesk
from tests.support.memory_commands import casekeep, reported
from tests.support.scan import files_holding

CONTENTS = SECOND.read("contents.json")
CANARIES = CONTENTS["canaries"]
IDS = {each["name"]: each["id"] for each in CONTENTS["tickets"]}
NEW_JOB_KINDS = {
    "Unchecked", "Joined", "ShowHome", "PostUpdate", "RefreshCards", "ReportRating", "ReadPromises",
    "RemindOfPromise", "Sync", "DetectIncidents", "DrawIncident", "RefreshStaleCards",
}  # fmt: skip


@pytest.fixture
def release():
    return SECOND


def canaries_in(store):
    return {name for name, word in CANARIES.items() if files_holding(store, word)}


async def home_of(world, user):
    await world.slack.open_home(user)
    await world.settle()
    return world.slack.home(user).visible_text


async def test_the_newer_kinds_of_job_are_done(upgrade):
    world, old, said = upgrade.world, upgrade.old, upgrade.said
    assert upgrade.queued == JOB_KINDS | NEW_JOB_KINDS
    made = {"text": "Post the statement", "quote": "I will post the statement", "due": None}
    world.claude.promise_readings.default = structured(made=[made])
    await upgrade.start()

    assert (await upgrade.ticket(old.to_uncheck, "globex")).resolved_at is None
    [offer] = upgrade.cards(old.channels["ext-latecomer"].id)
    assert "Choose a customer" in offer.labels
    assert "What I remember about you" in world.slack.home(old.mo).visible_text
    assert f"Owner: {old.sam.mention}" in old.to_refresh_card.visible_text
    [rating] = upgrade.cards("Try the Tag menu.")
    assert "Looked at it" in rating.labels
    assert said(old.to_announce).count("A colleague will extend your trial.") == 1
    await world.wait(minutes=21)
    assert "Post the statement" in [e.text for e in await upgrade.handle("hooli").promises.list()]
    [due] = [each for each in upgrade.cards("A promise is due") if "hook" in each.visible_text]
    assert "Done" in due.labels
    assert "it is done" in old.kept_promise_card.visible_text
    for root in (old.declared_0, old.declared_1, old.declared_2):
        assert said(root).count("We have found the cause.") == 1
    assert "We have found the cause." in old.declared.visible_text

    # The incidents are still watched.
    acme = old.channels["ext-acme"]
    await world.say(old.dev, acme, "PDF previews fail with error E7710 here too")
    assert "Previews are down." in world.prompts[-1].text
    await world.say(old.dev, acme, "Push notifications are rejected with code N9925 here too")
    await world.wait(seconds=15)
    assert "4 customers" in old.suspected.visible_text
    assert "acme" in old.declared.visible_text.partition("These look like it")[2]

    # Reminders go on, a promise's comes only once, and a snooze lasts as long as it should.
    def reminders(root):
        link = root.ts.replace(".", "")
        return [each for each in upgrade.cards("Still waiting") if link in each.visible_text]

    await world.wait(minutes=31)
    assert reminders(old.reminded)[0] is old.reminder and len(reminders(old.reminded)) > 1
    assert upgrade.cards("A promise is due") == [old.promise_card, due]
    assert old.ada.mention in reminders(old.owned)[0].visible_text
    assert reminders(old.snoozed) == []
    await world.wait(hours=4)
    assert old.sam.mention in reminders(old.snoozed)[0].visible_text

    # Slack still has the erased threads. Catching up has read them again, and so does a mention.
    await world.link(old.departed.channel, "successor")
    for user, root in ((old.uma, old.cited), (old.cy, old.departed)):
        await world.say(user, root, f"{world.slack.bot.mention} is there any news on this?")
        assert "Today's answer." in said(root)
    assert canaries_in(upgrade.folder) == set()


async def test_the_newer_buttons_menus_and_modals_work(upgrade):
    world, old, said = upgrade.world, upgrade.old, upgrade.said
    press, choose, submit = upgrade.press, upgrade.choose, upgrade.submit
    sam, ada, hooli = old.sam, old.ada, old.channels["ext-hooli"]
    await upgrade.start(with_jobs=False)

    def newest_modal():
        return world.slack.modals(sam)[-1]

    async def review(name):
        return (await upgrade.handle("hooli").tickets.get(IDS[name])).review

    # Home.
    sams, adas = world.slack.home(sam), world.slack.home(ada)
    await press(ada, adas, "Previous")
    assert "1 to 30" in adas.visible_text
    await press(ada, adas, "Overview")
    assert "Unassigned" in adas.visible_text
    await choose(sam, sams, "Search every customer", "SAML-4012")
    assert "IdP certificate" in sams.visible_text
    await press(sam, sams, "Take", after="Gotham is dark")
    assert f"Owner: {sam.mention}" in old.reminded_card.visible_text
    await choose(sam, sams, "Assign", ada.id, after="Gotham is dark")
    assert f"Owner: {ada.mention}" in old.reminded_card.visible_text

    # Owning a ticket, and keeping a promise.
    await press(sam, old.owned_card, "Take")
    assert f"Owner: {sam.mention}" in old.owned_card.visible_text
    await choose(sam, old.unowned_card, "Assign", ada.id)
    assert "assigned you" in upgrade.said_to(ada)
    await choose(ada, old.unowned_card, "Snooze", "1 day")
    assert "Snoozed until" in old.unowned_card.visible_text
    await press(sam, old.promise_card, "Done")
    assert "Gotham" not in str(await upgrade.handle("wayne").promises.list())

    # Reviewing what was learned.
    await press(sam, old.fix_to_keep_card, "Keep")
    assert (await review("fix_to_keep")).verdict is Verdict.KEPT
    await press(sam, old.fix_to_reject_card, "Not a fix")
    assert (await review("fix_to_reject")).verdict is Verdict.REJECTED
    await press(sam, old.fix_in_editor_card, "Edit")
    assert "Change the region." in newest_modal().fields.values()
    await submit(old.fix_modal, "Pick a British locale.")
    assert "Pick a British locale." in old.fix_in_editor_card.visible_text
    await press(sam, old.wayne_procedure, "Edit")
    assert "Fit the gotham bulb." in newest_modal().fields.values()
    await submit(old.procedure_modal, {"Steps, one on each line": "Fit a new bulb."})
    assert "Fit a new bulb." in old.wayne_procedure.visible_text

    # A poor rating holds its sources back until someone has looked.
    async def is_offered():
        root = await world.say(old.bruce, old.rated.channel, old.rated.text)
        prompt, ticket = world.prompts[-1].text, await upgrade.ticket(root, "wayne")
        await world.memory.erase("wayne", item=ticket.id, requested_by="a test")  # or it is a rival
        return "Lemur" in prompt

    assert not await is_offered()
    await press(sam, old.rating_card, "Looked at it")
    assert await is_offered()

    # Linking a channel.
    await press(sam, old.link_offer, "Link to hooli")
    await press(sam, old.link_choice, "Choose a customer")
    assert newest_modal().title == "Link the channel"
    await submit(old.link_modal, "newcomer")
    links = (await asyncio.to_thread(casekeep, "channels", "list")).stdout
    assert all(old.channels[name].id in links for name in ("hooli-support", "ext-newcomer"))

    # Incidents.
    await press(sam, old.suspected, "Declare incident")
    assert newest_modal().title == "Declare incident"
    await submit(old.declare_modal, "Pushes are down.")
    assert "Pushes are down." in old.suspected.visible_text
    await press(sam, old.suspected, "Not one incident")
    assert "Not one incident, said" in old.suspected.visible_text
    await press(sam, old.declared, "Update all")
    assert newest_modal().title == "Update all"
    await submit(old.update_modal, "Ada's update.")
    assert "Ada's update." in upgrade.said_to(ada) and "Ada's update." not in said(hooli)
    await press(sam, old.update_preview, "Post to 3 threads")
    assert said(old.declared_0).count("Almost.") == 1
    await press(sam, old.declared, "Resolve all")
    await world.click(sam, world.slack.ephemerals(sam)[-1], "Close the issue")
    assert (await upgrade.ticket(old.declared_0, "hooli")).resolved_at

    assert upgrade.used == SECOND.actions - FIRST.actions


async def test_old_cards_and_homes_are_kept_current(upgrade):
    world, old = upgrade.world, upgrade.old
    await upgrade.start(with_jobs=False)

    # The ticket moves on.
    await world.say(old.sam, old.owned, "Remove the second seat group.")
    assert "An engineer has replied" in old.owned_card.visible_text
    assert f"Owner: {old.ada.mention}" in old.owned_card.visible_text
    await world.check(old.hal, old.owned)
    assert old.owned_card.visible_text.startswith("Resolved.")
    await world.say(old.ian, old.sent, "Never mind the seat. How do I remove one?")
    assert "Send" not in old.sent_card.labels
    await world.say(old.sam, old.unowned_card, "A note under an old card")
    note = (await upgrade.ticket(old.unowned, "hooli")).messages[-1]
    assert (note.text, note.private) == ("A note under an old card", True)
    await world.say(old.sam, old.direct_shared_card, "I have it")
    await world.slack.delete(old.forwarded)
    await world.settle()
    await world.wait(minutes=1)
    assert "4410" not in old.forwarded_card.visible_text
    await world.check(old.bruce, old.reminded)
    assert old.reminder.visible_text.startswith("Resolved.")

    # Its customer is erased.
    theirs = [
        old.reminded_card, old.reminder, old.promise_card, old.wayne_procedure, old.rating_card,
        old.wayne_approval_card, old.wayne_draft_card, old.declared, old.suspected,
        old.direct_shared_card, world.slack.home(old.sam), world.slack.home(old.nia),
    ]  # fmt: skip

    def telling():
        words = ("wayne", "gotham", "jackal", "tapir")
        return [each for each in theirs if any(w in each.visible_text.lower() for w in words)]

    assert telling() == theirs
    for customer in ("wayne", old.pat.id, old.nia.id):
        await world.memory.erase(customer, requested_by="a test")
    await world.wait(minutes=1)
    assert telling() == []
    assert "has been erased" in old.reminded_card.visible_text
    assert "hooli" in old.declared.visible_text


async def test_private_words_reach_only_those_who_could_see_them(upgrade):
    world, old = upgrade.world, upgrade.old
    await upgrade.start(with_jobs=False)

    async def prompt(user, channel, text):
        await world.say(user, channel, text)
        return world.prompts[-1].text

    shown = await home_of(world, old.sam)
    for words in ("merger bill is wrong", "payslip is wrong"):
        shown += (await world.command(old.sam, world.staff, f"/memory search {words}")).text
    shown += (await world.command(old.sam, world.staff, "/memory promises hooli")).text
    assert "Marmoset" not in shown and "Tapir" not in shown
    assert all(words in shown for words in ("A private ticket", "Ocelot", "Jackal"))
    assert "Jackal" in (await world.command(old.sam, world.staff, "/memory search desk")).text

    asked = "What about the merger bill, the late refund, the contract, and seats counted twice?"
    public = await prompt(old.hal, old.channels["ext-hooli"], asked)
    assert not any(word in public for word in ("Marmoset", "Ocelot", "Wombat", "Nightjar"))
    assert "Marmoset" in await prompt(old.hal, old.channels["ext-hooli-finance"], asked)
    assert "Tapir" in await home_of(world, old.nia)

    await upgrade.press(old.sam, old.private_draft_card, "Send")
    assert "It is." in upgrade.said(old.private_draft)


def test_what_was_learned_is_recalled(store):
    found = reported("recall", "--customer", "hooli", "Checkout is slow again")
    assert found["tickets"][0]["fix"] == ["Rebuild the orders index."]
    assert "air-gapped" in [fact["value"] for fact in found["facts"]]
    brief = casekeep("recall", "--customer", "hooli").stdout
    assert "waive this month's fee" in brief
    assert "tuning guide" in brief and "welcome pack" not in brief
    assert "runs on" in casekeep("entities", "--customer", "hooli", "db-07").stdout

    for query in ("FX-881", "The fax machine reports a fault"):  # the ticket is in the archive
        assert reported("recall", "--customer", "oldco", query)["tickets"][0]["id"] == "O-1"
    assert "Heron" in casekeep("search", "Outgoing mail bounces with a TLS error").stdout


def assert_the_teams_own_records_are_kept():
    """No export holds these."""
    assert "press Renew" in casekeep("recall", "--customer", "acme", "Renew a kiosk token").stdout
    docs = {each["name"]: each["staff_only"] for each in reported("docs", "list")}
    assert docs == {"kiosks.md": False, "console.md": True}
    playbook = {each["name"]: each["status"] for each in reported("procedures", "list")}
    assert playbook["Unlock a turnstile"] == "approved"
    assert playbook["CSV exports time out for big reports"] == "proposed"
    links = [(each["customer"], each["mode"]) for each in reported("channels", "list")]
    assert {("acme", "auto"), ("initech", "draft"), ("hooli", "draft")} <= set(links)


def test_the_store_keeps_docs_the_playbook_and_links(store):
    assert_the_teams_own_records_are_kept()


def test_the_backup_keeps_docs_the_playbook_and_links(backup, database_url, monkeypatch):
    monkeypatch.setenv("CASEKEEP_DATABASE_URL", database_url or "")
    casekeep("restore", backup)
    assert_the_teams_own_records_are_kept()


async def test_a_sync_carries_on_from_where_it_was(store, monkeypatch):
    async with FakeZendesk.start() as zendesk:
        # A source is known by its address, and this Zendesk has another port.
        with closing(sqlite3.connect(store / "casekeep.db")) as db, db:
            for table, column in (("sync_states", "name"), ("synced_tickets", "source")):
                moved = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
                db.execute(moved, (CONTENTS["zendesk"]["url"], zendesk.url))
        for name, value in zendesk.environment.items():
            monkeypatch.setenv(name, value)
        zendesk.organizations = dict(CONTENTS["zendesk"]["organizations"])
        for each in CONTENTS["zendesk"]["tickets"]:
            zendesk.add(*each)
        zendesk.change(2, status="deleted")
        zendesk.add(3, "Pallets are counted twice")
        await asyncio.to_thread(casekeep, "sync")
    held = await asyncio.to_thread(casekeep, "export", "--customer", "vandelay")
    assert "latex" in held.stdout and "Pallets" in held.stdout and "Customs" not in held.stdout
    assert not any("/tickets/1/" in path for path in zendesk.requests)


def test_an_old_export_brings_back_nothing_that_was_erased(store):
    assert all(word in SECOND.export.read_text() for word in CANARIES.values())
    casekeep("import", SECOND.export)
    # Under another name, only the ticket's origin shows that it was erased.
    casekeep("import", SECOND.folder / "erased.csv", "--customer", "renamed")
    assert canaries_in(store) == set()


def test_an_old_backup_brings_back_nothing_that_was_erased(store, backup):
    assert canaries_in(backup.parent) == set(CANARIES)
    casekeep("restore", backup, "--yes")
    assert canaries_in(store) == set()
    records = exported()
    assert "lab roster" in json.dumps(records)
    assert CANARIES["edited message's fact"] not in [each.get("value") for each in records]


class Model:
    def __init__(self, **summary):
        self._summary = {"summary": "It is over.", "result": "unknown"} | summary

    async def extract(self, instructions, text, schema):
        return schema.model_validate(as_summary(self._summary))


def old_ticket(id, author, text):
    at = datetime(2025, 1, 1, tzinfo=UTC).isoformat()
    said = {"author": author, "role": "customer", "text": text, "ts": at}
    return {"id": id, "created_at": at, "messages": [said]}


async def test_what_was_erased_does_not_return_in_other_words(store):
    [uri] = [each["id"] for each in SECOND.read("slack.json")["users"] if each["name"] == "Uri"]
    vendor = CANARIES["fact"]
    async with MemoryManager.open(store) as memory:
        umbrella = memory.for_customer("umbrella")

        # An older file has more from a person or a customer, and states a fact again.
        fact = {"type": "fact", "key": "vault vendor", "since": "2025-01-01T00:00:00Z"}
        await umbrella.restore(
            [old_ticket("U-8", uri, "Lost"), fact | {"value": f"{vendor} Systems"}]
        )
        await memory.for_customer("cyberdyne").restore([old_ticket("C-8", "cy", "Lost")])
        assert "Lost" not in str([each async for each in umbrella.export()])
        assert [e async for e in memory.for_customer("cyberdyne").export() if "messages" in e] == []

        # A model reads the fact in another ticket.
        await umbrella.restore([old_ticket("U-9", "uma", f"We pay {vendor} Systems for the vault")])
        model = Model(summary=f"{vendor} Systems", facts=[{"key": "vault vendor", "value": vendor}])
        assert await umbrella.tickets.learn("U-9", model)
        assert vendor not in (await umbrella.tickets.get("U-9")).summary.text
        assert vendor not in str(await umbrella.facts.history())

        # It words the promise and the fix anew.
        said = (await umbrella.tickets.get(IDS["promising"])).messages[-1]
        with pytest.raises(ErasedError):
            await umbrella.promises.add(
                "Share the totals", ticket_id=IDS["promising"], message_id=said.id, quote=said.text
            )
        said = (await umbrella.tickets.get(IDS["teaching"])).messages[-1]
        await umbrella.tickets.edit(IDS["teaching"], said.id, f"{said.text} Then save.")
        model = Model(result="solved", fix=["Raise the alarm threshold. Then save."])
        assert await umbrella.tickets.learn(IDS["teaching"], model)
        assert "threshold" not in str(await umbrella.procedures.list())

        # The blanked answer arrives again.
        answer = (await umbrella.tickets.get(IDS["citing"])).messages[-1]
        await umbrella.tickets.edit(IDS["citing"], answer.id, CANARIES["answer"])
        assert (await umbrella.tickets.get(IDS["citing"])).messages[-1].text == "[forgotten]"

        # The tickets of the insight are still there, and still alike.
        await memory.maintain()
        assert (await umbrella.account()).notes == []


@pytest.mark.parametrize("source", ["store", "export"])
def test_what_the_classifier_guessed_is_only_what_was_said(source, request):
    if source == "store":
        request.getfixturevalue("store")
    else:
        casekeep("import", SECOND.folder / "store.jsonl")
    records = [each for each in exported() if each["customer"] == "stark"]
    tickets = {each["id"]: each for each in records if "messages" in each}
    status = {e["id"]: e["status"] for e in records if e.get("type") == "procedure"}

    for id, canary in (("S-1", "Iguana"), ("S-2", "Urchin"), ("S-4", "Bison")):
        summary = tickets[id]["summary"]
        assert not {"fix", "failed_attempts"} & summary.keys()
        assert summary["result"] == ("solved" if id == "S-1" else "unknown")  # by its verdict
        assert canary in " ".join(summary["said"])
    assert status["P-a7aad5a430"] == "retired"  # it rests on S-4 alone

    # The helpdesk's own text, and what staff kept or wrote.
    for id, canary, procedure in (
        ("S-3", "Heron", "P-6fe5f24d0a"),
        ("S-b54b2d6ad8", "Kestrel", "P-e1cc2d9949"),
        ("S-95a89a4afa", "Ermine", "P-02c5de9ea1"),
    ):
        assert canary in tickets[id]["summary"]["fix"][0]
        assert status[procedure] == "learned"


async def test_undoing_an_old_keep_gives_back_a_models_fix_and_no_guess(upgrade):
    await upgrade.start(with_jobs=False)
    kept = [
        (tickets, ticket)
        for customer in await upgrade.world.memory.customer_ids()
        for tickets in [upgrade.handle(customer).tickets]
        for ticket in await upgrade.world.tickets(customer)
        if ticket.review and ticket.review.verdict is Verdict.KEPT
    ]
    assert kept
    for tickets, ticket in kept:
        own = () if ticket.is_unread else ticket.fix
        assert ticket.review.replaced == ticket.fix != ()
        assert (await tickets.undo_review(ticket.id)).fix == own


def test_an_insight_opens_as_a_note_and_goes_with_one_of_its_tickets(store):
    def notes():
        return reported("account", "--customer", "initech")["notes"]

    [note] = notes()
    assert note["id"] == "I-542d784a66" and len(note["sources"]) == 4
    assert note["text"] == "4 tickets look alike: How do I add a seat?"
    casekeep("forget", "--customer", "initech", "--item", note["sources"][0], "--yes")
    assert notes() == []
