"""Has release 0.2.0 make the files in `0.2.0/`. They are never made by later code.

    git worktree add ../release-0.2.0 df35822
    PYTHONPATH=../release-0.2.0 python tests/release/make_0_2_0.py

It fails unless the result has every kind of job, card, action and tombstone that 0.2.0 knows.
Keys are random, so each run changes every file. `contents.json` says where things are:

    canaries    for each erasure, a word that is in the backup and `export.jsonl`, not the store
    tickets     the customer and the id of each ticket that a test asks for by name
    quoted      the tickets summarized with no model: what was taken for the fix, and its procedures
    zendesk     what the synced helpdesk held
"""

import asyncio
import json
import lzma
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from unittest.mock import patch

from shop import Shop
from story import Story, run

from bot.domain import job_types, slack_jobs
from bot.domain.job import Job
from bot.jobs.worker import Worker
from bot.slack.views.blocks import ActionId
from bot.store import database
from bot.store.cards import CardKind
from memory import ItemKind, Section, utc_now
from memory.archive import archiver
from memory.erasure import ledger
from memory.scope.tombstones import Gone
from tests.support.claude import call, structured
from tests.support.helpdesks import FakeZendesk
from tests.support.memory_commands import casekeep
from tests.support.scan import files_holding
from tests.support.world import World

# Long past, so that the tests find the store as old today as they will in a year.
START = datetime(2026, 3, 2, 8, tzinfo=UTC)

CANARIES = {
    "ticket": "Zanzibar",
    "cited ticket": "Kumquat",
    "answer": "Axolotl",
    "tool result": "Tamarind",
    "customer": "Capybara",
    "person": "Pangolin",
    "person in a thread": "Persimmon",
    "fact": "Fennelwick",
    "promise": "Porcupine",
    "procedure": "Platypus",
    "page": "Papyrus",
    "deleted message": "Dugong",
    "deleted file": "Flamingo",
    "deleted message's summary": "Salamander",
    "edited message": "Echidna",
    "edited message's fact": "Chinchilla",
    "imported ticket": "Ibexford",
}
ZENDESK = {
    "organizations": [[10, "Vandelay"]],
    "tickets": [
        [1, "The latex catalogue does not load", "Clear the catalogue cache."],
        [2, "Customs forms print blank", "Pick the A4 template."],
    ],
}
FAILED = "I tried that and it did not help, the problem is still there."
WORKED = "That worked, thanks!"
# By name: a canary, a question, and advice that holds the canary.
GUESSES = {
    "live": ("Gazelle", "The barcode scanner adds no item", "Switch the scanner to {} mode."),
    "kept": ("Kestrel", "Shipping labels come out sideways", "Set the label layout to {}."),
    "edited": ("Egret", "Our bank rejects the payroll file", "Choose the {} format and resend."),
    "rejected": ("Raccoon", "Video calls freeze after a minute", "Turn off {} acceleration."),
    "approved": ("antelope", "Our invites arrive an hour late", "Turn on the {} time zone option."),
    "proposed": ("pelican", "Search finds no archived contracts", "Turn on the {} index option."),
}


class SecondStory(Story):
    release = "0.2.0"

    def __init__(self, world):
        super().__init__(world)
        self.canaries, self.tickets, self.quoted, self.buried = dict(CANARIES), {}, {}, set()
        has_room, add_tombstones = Worker.has_room, ledger.add_tombstones

        def has_room_unless_held(worker, job, customer_key):
            return job.kind not in self.kinds_held and has_room(worker, job, customer_key)

        async def add_and_note(services, change, key, cutoffs):
            self.buried |= {name[0] for name in cutoffs}
            await add_tombstones(services, change, key, cutoffs)

        Worker.has_room, ledger.add_tombstones = has_room_unless_held, add_and_note
        database.open_store = partial(database.open_store, clock=world.clock)  # for the commands

    def wake(self):
        bot = self.world.harness.bot
        bot.queue.wake_up.set()
        return bot.worker, bot.queue

    async def customer(self, id, person):
        return self.slack.add_user(person, "external", organization=id), await self.room(id)

    async def room(self, id, suffix="", mode="auto", private=False):
        channel = self.slack.add_channel(f"ext-{id}{suffix}", connect=True, private=private)
        await self.world.link(channel, id, mode)
        return channel

    async def say(self, name, user, where, text, *answers):
        """Names the message `name`, and the staff card that it brings `name_card`."""
        cards = len(self.world.cards)
        self.world.claude.answers.add(*answers)
        self.named[name] = await self.world.say(user, where, text)
        assert not self.world.claude.answers.steps, name
        if self.world.cards[cards:]:
            self.named[f"{name}_card"] = self.world.cards[-1]
        return self.named[name]

    async def ticket(self, name, customer):
        """The ticket of the message with this name, which goes by that name from now on."""
        ts, tickets = self.named[name].ts, await self.world.tickets(customer)
        [ticket] = [each for each in tickets if ts in {message.id for message in each.messages}]
        self.tickets[name] = {"name": name, "customer": customer, "id": ticket.id}
        return ticket

    async def open_modal(self, name, user, surface, label):
        await self.world.click(user, surface, label)
        self.named[name] = self.slack.modals(user)[-1]

    async def fill_in(self, surface, label, text):
        """Returns the newest thing that Sam alone was shown."""
        sam = self.world.sam
        await self.world.click(sam, surface, label)
        await self.slack.submit(self.slack.modals(sam)[-1], text)
        await self.settle()
        return self.slack.ephemerals(sam)[-1]

    async def open_home(self, user):
        await self.slack.open_home(user)
        await self.settle()
        return self.slack.home(user)

    async def load(self, customer, *tickets):
        """Imports tickets that are each an id, a resolution, and messages with their roles."""
        lines = []
        for day, (id, resolution, *said) in enumerate(tickets, 1):
            at = datetime(2025, 6, day, 10, tzinfo=UTC)
            messages = [
                {"author": role, "role": role, "text": text, "ts": at + timedelta(minutes=n)}
                for n, (role, text) in enumerate(said)
            ]
            line = {"id": id, "customer": customer, "created_at": at, "subject": said[0][1]}
            lines.append(line | {"messages": messages, "resolution": resolution})
        text = "\n".join(json.dumps(each, default=datetime.isoformat) for each in lines)
        Path("tickets.jsonl").write_text(text)
        await asyncio.to_thread(casekeep, "import", "tickets.jsonl")

    async def archive(self):
        """It comes first, so that the lowered limits apply to no other customer."""
        await self.load(
            "oldco",
            ("O-1", "Replace the driver of the fax modem.", ("customer", "Fax error FX-881")),
            ("O-2", "Renew the licence under Billing.", ("customer", "Our pagers are silent")),
        )
        with patch.multiple(archiver, _LARGE=1, _NEWEST=1):
            await self.world.memory.maintain()

    async def add_docs_and_sync(self):
        docs = self.world.memory.docs
        guide = "To renew a kiosk token, open Devices and press Renew."
        url = "https://docs.example/kiosks"
        await docs.replace("handbook", {"kiosks.md": [Section("kiosks.md", "Kiosks", guide, url)]})
        secret = Section("console.md", "Kiosk tokens", "Renew a kiosk token in the Osprey console.")
        await docs.replace("internal", {"console.md": [secret]}, staff_only=True)
        Path("runbook.md").write_text("# Unlock a turnstile\n\n1. Hold the reset key.\n")
        await asyncio.to_thread(casekeep, "procedures", "import", "runbook.md")
        async with FakeZendesk.start() as zendesk:
            zendesk.organizations = dict(ZENDESK["organizations"])
            for each in ZENDESK["tickets"]:
                zendesk.add(*each)
            with patch.dict("os.environ", zendesk.environment):
                await asyncio.to_thread(casekeep, "sync")
            self.zendesk_url = zendesk.url

    async def guess(self):
        """With no model, the classifier picks each fix."""
        world = self.world
        tony, stark = await self.customer("stark", "Tony")
        await self.load(
            "stark",
            (
                "S-1", "Fixed",
                ("customer", "The warehouse map shows the wrong aisles"),
                ("agent", "Please try clearing your browser cache."),
                ("customer", FAILED),
                ("agent", "Upload the Iguana floor plan again under Sites."),
                ("customer", WORKED),
            ),
            (
                "S-2", None,
                ("customer", "Our thermostat readings are missing"),
                ("agent", "Try pairing the Urchin sensor again under Devices."),
            ),
            (
                "S-3", "Reinstalled the Heron certificate on the mail relay.",
                ("customer", "Outgoing mail bounces with a TLS error"),
            ),
            (
                "S-4", None,
                ("customer", "Timesheets cannot be approved"),
                ("agent", "Give your managers the Bison role under People."),
                ("customer", WORKED),
            ),
        )  # fmt: skip
        for id in ("S-3", "S-4"):  # an import alone teaches no procedure
            await world.memory.for_customer("stark").tickets.learn(id)
        for name, id, word in (
            ("imported", "S-1", "Iguana"),
            ("imported_unconfirmed", "S-2", "Urchin"),
            ("imported_resolution", "S-3", "Heron"),
            ("imported_learned", "S-4", "Bison"),
        ):
            self.quoted[name] = id, word

        await world.start(casekeep_model="none")
        for name, (word, question, advice) in GUESSES.items():
            root = await self.say(f"guess_{name}", tony, stark, question)
            await world.say(world.sam, root, "Please try restarting the app.")
            await world.say(tony, root, FAILED)
            await world.say(world.sam, root, advice.format(word))
            await world.say(tony, root, WORKED)
            self.quoted[name] = (await self.ticket(f"guess_{name}", "stark")).id, word
            if name in ("approved", "proposed"):  # the bot quotes the guess, and it works again
                again = await self.say(f"guess_{name}_again", tony, stark, question)
                await world.say(tony, again, WORKED)
                ticket = await self.ticket(f"guess_{name}_again", "stark")
                self.quoted[f"{name}_again"] = ticket.id, word
                self.named[f"guess_{name}_procedure"] = world.cards[-1]
        await world.click(world.sam, self.named["guess_kept_card"], "Keep")
        await self.fill_in(self.named["guess_edited_card"], "Edit", "Choose the Ermine format.")
        await world.click(world.sam, self.named["guess_rejected_card"], "Not a fix")
        await world.click(world.sam, self.named["guess_approved_procedure"], "Approve")
        await world.start(casekeep_model="claude-sonnet-5-6")

    async def summarize(self):
        world = self.world
        self.hal, self.hooli = await self.customer("hooli", "Hal")
        await world.start(casekeep_notebook=True)
        asked = "Checkout is slow. Checkout runs on db-07, and our cluster is air-gapped."
        page = call("memory", command="create", path="/memories/hosts.md", file_text="db-07: Oslo")
        note = call("take_note", intent="Speed up checkout", tried=["A restart"])
        root = await self.say("summarized", self.hal, self.hooli, asked, page + note, "Restart it.")
        await world.say(self.hal, root, "A restart changed nothing. We prefer e-mail to calls.")
        fix, promise = "Rebuild the orders index.", "I will send the tuning guide"
        await world.say(world.sam, root, f"{fix} We will waive this month's fee. {promise}.")
        tie = {"source": "Checkout", "relation": "runs on", "target": "db-07"}
        summary = structured(
            summary="Checkout was slow because of a bloated index.",
            kind="problem",
            outcome="Fast again",
            fix=[fix],
            fix_name="Rebuild an index",
            failed_attempts=["A restart changed nothing"],
            topics=["checkout"],
            decisions=["We will waive this month's fee"],
            preferences=["We prefer e-mail to calls"],
            action_items=[{"text": "Send the tuning guide", "quote": promise, "ours": True}],
            facts=[{"key": "cluster", "value": "air-gapped", "constraint": True}],
            entities=[{"name": "Checkout", "kind": "system"}, {"name": "db-07", "kind": "host"}],
            ties=[tie | {"quote": "Checkout runs on db-07"}],
        )
        world.claude.extractions.add(summary)
        await world.check(self.hal, root)
        await self.ticket("summarized", "hooli")
        promises = world.memory.for_customer("hooli").promises
        await promises.done((await promises.add("Send the welcome pack")).id)
        relapsed = await world.solve(self.hal, self.hooli, "Badges expire early", "Sync the clock.")
        await world.say(self.hal, relapsed, "It's back")
        await world.check(world.sam, relapsed)

    async def say_what_will_be_erased(self):
        world, word = self.world, self.canaries
        uma, umbrella = await self.customer("umbrella", "Uma")
        self.uri = self.slack.add_user("Uri", "external", organization="umbrella")

        # The page comes first, so that it cites nothing else that is erased.
        page = call("memory", command="create", path="/memories/lab.md", file_text=word["page"])
        root = await self.say("paged", uma, umbrella, "Where is the lab roster?", page, "In Teams.")
        await self.say(
            "persons_reply", self.uri, root, f"Also the {word['person in a thread']} one?"
        )
        await self.say("persons", self.uri, umbrella, f"My {word['person']} tablet will not charge")

        locked = "The door lock rejects every keycard"
        asked = f"{locked} in {word['cited ticket']}"
        self.named["cited"] = await world.solve(uma, umbrella, asked, "Re-key it.")
        search = call("search_memory", query=f"{locked} {word['tool result']}")
        await self.say("citing", uma, umbrella, locked, search, f"Re-key it, {word['answer']}.")

        said = f"Our vault vendor is {word['fact']} Systems, and uploads stall"
        stated = call("remember_fact", key="vault vendor", value=f"{word['fact']} Systems")
        await self.say("stating", uma, umbrella, said, stated, "Retry the upload.")

        root = await self.say("promising", uma, umbrella, "The audit totals look odd")
        made = {"text": f"Send the {word['promise']} report", "quote": "I will send", "due": None}
        world.claude.promise_readings.add(structured(made=[made]))
        await world.say(world.sam, root, "I will send it once I have the figures.")

        self.named["teaching"] = await world.solve(
            uma, umbrella, "The freezer alarm rings all night", "Raise the alarm threshold.",
            fix_name=f"The {word['procedure']} fix",
        )  # fmt: skip

        root = await self.say("deleted_from", uma, umbrella, "The centrifuge log has gaps")
        log = self.slack.add_file("spin.log", f"ERROR {word['deleted file']} stalled")
        self.deleted = await world.say(uma, root, f"See {word['deleted message']}", files=[log])
        world.claude.extractions.add(structured(summary=word["deleted message's summary"]))
        await world.check(uma, root)

        site = word["edited message's fact"]
        said = f"Our site is {site} and the {word['edited message']} badge printer jams"
        stated = call("remember_fact", key="site", value=site)
        await self.say("reworded", uma, umbrella, said, stated, "Clean the rollers.")

        recurring = ("customer", "The nightly sample sync times out with error SY-504")
        await self.load("umbrella", *((f"U-{n}", None, recurring) for n in range(3)))
        table = "Ticket ID,Created,Subject\n900,2025-07-01,The {} greenhouse is too warm\n"
        (self.fixtures / "erased.csv").write_text(table.format(word["imported ticket"]))
        await asyncio.to_thread(
            casekeep, "import", self.fixtures / "erased.csv", "--customer", "umbrella"
        )
        await world.memory.maintain()
        for name in ("paged", "cited", "citing", "stating", "promising", "teaching", "reworded"):
            await self.ticket(name, "umbrella")

        cy, cyberdyne = await self.customer("cyberdyne", "Cy")
        await self.say("departed", cy, cyberdyne, f"{word['customer']} is down, get me a human")

    async def erase(self):
        world, word = self.world, self.canaries
        umbrella = world.memory.for_customer("umbrella")
        for kind, words in (
            (ItemKind.PAGE, word["page"]),
            (ItemKind.PROMISE, word["promise"]),
            (ItemKind.PROCEDURE, word["procedure"]),
            (ItemKind.INSIGHT, "SY-504"),
            (ItemKind.FACT, word["fact"]),
        ):
            found = await umbrella.find("", 100)
            [item] = [each for each in found if each.kind is kind and words in str(each)]
            if kind is ItemKind.INSIGHT:  # it has no words of its own
                word["insight"] = item.id
            await self.forget("umbrella", "--item", item.id)
        await self.forget("umbrella", "--item", self.tickets["cited"]["id"])
        await self.forget("umbrella", "--item", "900")
        await self.forget("umbrella", "--person", self.uri.id)
        await self.forget("cyberdyne")
        await self.erase_a_ticket()
        await self.slack.delete(self.deleted)
        await self.slack.edit(self.named["reworded"], "The badge printer jams")
        await self.settle()
        await world.wait(minutes=11)  # for the cards to be redrawn and the summaries made again
        await world.memory.maintain()

    async def leave_reminders(self):
        """Most of the cards are Wayne's, and show the word Gotham until Wayne is erased."""
        world = self.world
        self.bruce, self.wayne = await self.customer("wayne", "Bruce")
        await self.say("reminded", self.bruce, self.wayne, "Gotham is dark, get me a human")
        promises, today = world.memory.for_customer("wayne").promises, world.clock().date()
        await promises.add("Send the Gotham quote", due=today, owner=world.sam.id)
        self.kept = await promises.add("Return the spare keys", due=today, owner=world.sam.id)
        await world.wait(hours=2, minutes=1)
        for name, words in (
            ("reminder", "Still waiting"),
            ("promise_card", "Gotham quote"),
            ("kept_promise_card", "spare keys"),
        ):
            theirs = (each for each in world.cards if "wayne" in each.visible_text)
            [self.named[name]] = [each for each in theirs if words in each.visible_text]
        await promises.add("Ship the grappling hook", due=today, owner=world.sam.id)

    async def leave_cards(self):
        world, named, bruce, wayne = self.world, self.named, self.bruce, self.wayne
        sam, ada = world.sam, world.ada
        for _ in range(2):
            await world.solve(bruce, wayne, "The signal lamp flickers", "Fit the gotham bulb.")
        named["wayne_procedure"] = world.cards[-1]
        await self.open_modal("procedure_modal", ada, named["wayne_procedure"], "Edit")
        filing = call("shop__file_issue", title="Gotham outage", details="It is dark.")
        await self.say("wayne_approval", bruce, wayne, "Please file a bug", filing, "I have asked.")
        drafts = await self.room("wayne", "-drafts", "draft")
        await self.say("wayne_draft", bruce, drafts, "Do you ship to Gotham?", "We do.")

        question = "The cave lift stops between floors"
        await world.solve(bruce, wayne, question, "Recalibrate the Lemur sensor.")
        rated = await self.say("rated", bruce, wayne, question, "Recalibrate it, in Gotham.")
        await world.click(bruce, self.slack.answers(rated)[0], "Not helpful")
        named["rating_card"] = world.cards[-1]

        for name, question, fix in (
            ("fix_to_keep", "Receipts lack our logo", "Upload it under Branding."),
            ("fix_to_reject", "The survey link is dead", "Publish the survey."),
            ("fix_in_editor", "Dates show in US order", "Change the region."),
        ):
            named[name] = await world.solve(self.hal, self.hooli, f"{question}, get a human", fix)
            named[f"{name}_card"] = world.cards[-1]
            await self.ticket(name, "hooli")
        await self.open_modal("fix_modal", ada, named["fix_in_editor_card"], "Edit")

        for name, question in (
            ("unowned", "The org chart is upside down"),
            ("owned", "Seats are counted twice"),
            ("snoozed", "The trial banner will not close"),
        ):
            await self.say(name, self.hal, self.hooli, f"{question}, get me a human")
        await self.say("note", sam, named["owned_card"], "They are on the Nightjar contract.")
        await world.click(ada, named["owned_card"], "Take")
        await self.slack.choose(sam, named["snoozed_card"], "Snooze", "4 hours")
        await self.settle()

        for name, channel in (("link_offer", "hooli-support"), ("link_choice", "ext-newcomer")):
            await self.invite(channel)
            named[name] = world.cards[-1]
        await self.open_modal("link_modal", ada, named["link_choice"], "Choose a customer")

    async def invite(self, name):
        channel = self.slack.add_channel(name, connect=True, with_bot=False)
        await self.slack.invite(self.slack.bot, channel)
        await self.settle()

    async def talk_in_private(self):
        world, hal, slack = self.world, self.hal, self.slack
        private = await self.room("hooli", "-finance", private=True)
        root = await self.say("private_unshared", hal, private, "The Marmoset merger bill is wrong")
        made = {"text": "Send the Marmoset figures", "quote": "I will send them", "due": None}
        world.claude.promise_readings.add(structured(made=[made]))
        await world.say(world.sam, root, "I will send them when I have checked.")
        await self.say("private_shared", hal, private, "The Ocelot refund is late, get me a human")
        drafts = await self.room("hooli", "-legal", "draft", private=True)
        await self.say("private_draft", hal, drafts, "Is the Wombat contract signed?", "It is.")
        nia, pat = slack.add_user("Nia"), slack.add_user("Pat")
        await self.say("direct_unshared", nia, slack.dm(nia), "My Tapir payslip is wrong")
        await self.say("direct_shared", pat, slack.dm(pat), "My Jackal desk broke, get me a human")
        await self.say("forwarded", pat, slack.dm(pat), "The desk is number 4410")
        for name in ("private_unshared", "private_shared", "private_draft"):
            await self.ticket(name, "hooli")
        await self.ticket("direct_unshared", nia.id)
        await self.ticket("direct_shared", pat.id)
        self.visitor = nia

    async def leave_incidents(self):
        world, named = self.world, self.named
        reporters = (self.hal, self.hooli), (self.bruce, self.wayne), (world.gus, world.globex)
        for name, fault in (
            ("declared", "PDF previews fail with error E7710"),
            ("suspected", "Push notifications are rejected with code N9925"),
        ):
            for number, ending in enumerate(("since this morning", "in Gotham", "for all of us")):
                await self.say(f"{name}_{number}", *reporters[number], f"{fault} {ending}")
            await world.wait(seconds=15)
            named[name] = world.cards[-1]
        await self.fill_in(named["declared"], "Declare incident", "Previews are down.")
        named["update_preview"] = await self.fill_in(named["declared"], "Update all", "Almost.")
        await self.open_modal("update_modal", world.ada, named["declared"], "Update all")
        await self.open_modal("declare_modal", world.ada, named["suspected"], "Declare incident")

    async def leave_homes(self):
        """Ada is on the second page of the promises, which alone has a Previous button."""
        world = self.world
        for number in range(30):
            await world.memory.for_customer("soylent").promises.add(f"Deliver crate {number}")
        await self.open_home(world.sam)
        await self.open_home(self.visitor)
        home = await self.open_home(world.ada)
        await world.click(world.ada, home, home.button("Show all", after="Promises due"))
        await world.click(world.ada, home, "Next")

    async def leave_newer_jobs(self):
        world, named, hal, hooli = self.world, self.named, self.hal, self.hooli
        await self.say("to_refresh", hal, hooli, "The footer overlaps, get me a human")
        with self.holding("RefreshCards"):
            await world.click(world.sam, named["to_refresh_card"], "Take")
        root = await self.say("to_report", hal, hooli, "Can I merge two tags?", "Try the Tag menu.")
        with self.holding("ReportRating"):
            await world.click(hal, self.slack.answers(root)[0], "Not helpful")
        root = await self.say("to_promise", hal, hooli, "We need the 2025 statement")
        with self.holding("ReadPromises"):
            await world.say(world.sam, root, "I will post the statement to you.")
        words = call("hand_off", reason="staff_only", message="A colleague will extend your trial.")
        with self.holding("AnnounceHandOff"):
            await self.say("to_announce", hal, hooli, "Please extend our trial", words)
        preview = await self.fill_in(named["declared"], "Update all", "We have found the cause.")
        with self.holding("PostUpdate", "DrawIncident"):
            await world.click(world.sam, preview, "Post to 3 threads")
        await world.memory.for_customer("wayne").promises.done(self.kept.id)
        with self.holding("RefreshStaleCards"):
            await world.wait(seconds=31)
        with self.holding("Joined"):
            await self.invite("ext-latecomer")
        with self.holding("ShowHome"):
            await self.open_home(world.mo)
        checked = await self.say("to_uncheck", world.gus, world.globex, "Our avatar is square")
        await world.check(world.gus, checked)
        with self.holding("Unchecked"):
            await self.slack.unreact(world.gus, checked)
            await self.settle()

    async def describe_guesses(self):
        memory = self.world.memory
        stark = memory.for_customer("stark")
        known = [*await stark.procedures.list(), *await memory.playbook.list()]
        known = {each.id: each for each in known}.values()
        described = []
        for name, (id, word) in self.quoted.items():
            ticket = await stark.tickets.get(id)
            summary, word = ticket.summary, "Ermine" if name == "edited" else word
            assert summary.extractive and (word in str(summary.fix)) == (name != "rejected"), name
            taught = {each.id: each.status for each in known if word in str(each.steps)}
            described.append(
                {"name": name, "customer": "stark", "id": id, "canary": word}
                | {"verdict": ticket.review and ticket.review.verdict, "procedures": taught}
                | {"fix": summary.fix, "failed_attempts": summary.failed_attempts}
                | {"result": summary.result, "outcome": summary.outcome}
            )
        return described

    def check(self, data):
        """Nothing that the release can store is missing, and nothing erased is left."""
        with closing(sqlite3.connect(data / "casekeep.db")) as db:

            def values(query):
                return {value for (value,) in db.execute(query)}

            kinds = {
                each.kind
                for each in (vars(job_types) | vars(slack_jobs)).values()
                if isinstance(each, type) and issubclass(each, Job) and hasattr(each, "kind")
            }
            assert values("SELECT kind FROM jobs") == kinds, kinds - values("SELECT kind FROM jobs")
            assert not values("SELECT kind FROM jobs WHERE error IS NOT NULL OR lease IS NOT NULL")
            # Only the upgrade of a 0.1.0 store makes a card of the kind OTHER.
            assert values("SELECT kind FROM cards") == set(CardKind) - {CardKind.OTHER}
            assert values("SELECT state FROM incidents") == {"suspected", "declared"}
            assert values("SELECT id FROM tickets WHERE archive_terms IS NOT NULL") == {"O-1"}
            assert values("SELECT reason FROM flags") == {"failed"}
            assert values("SELECT digest FROM tombstones WHERE digest = customer_digest")
        assert self.buried == set(Gone), set(Gone) - self.buried

        saved = (self.fixtures / "slack.json").read_text()
        for action in ActionId:
            assert f'_id": "{action}"' in saved, action  # an action_id, or a modal's callback_id
        backup = lzma.decompress((self.fixtures / "backup.xz").read_bytes())
        export = (self.fixtures / "export.jsonl").read_text()
        for word in self.canaries.values():
            assert word in export and word.encode() in backup, word
            assert not files_holding(data, word), word


async def make_store(folder):
    ahead = utc_now() - START
    with patch("tests.support.world.utc_now", lambda: utc_now() - ahead):
        async with World.open(folder / "data") as world:
            story = SecondStory(world)
            await world.start(casekeep_mcp_config=Shop(folder).config)
            await world.link(story.initech, "initech", "draft")
            await story.archive()
            await story.add_docs_and_sync()
            await story.guess()
            await story.learn()
            await story.summarize()
            await story.say_what_will_be_erased()
            await story.leave_reminders()
            with story.holding("RemindOfPromise"):
                await story.leave_buttons()
            await story.leave_cards()
            await story.talk_in_private()
            await story.leave_incidents()
            await story.open_home(world.sam)
            await story.back_up()
            await story.erase()
            await story.leave_homes()
            await story.leave_newer_jobs()
            await story.leave_ticket_jobs()
            contents = {
                "canaries": story.canaries,
                "tickets": list(story.tickets.values()),
                "quoted": await story.describe_guesses(),
                "zendesk": ZENDESK | {"url": story.zendesk_url},
            }
            await story.leave_events()
            assert not world.claude.rejected
            story.write("contents.json", contents)
            await story.freeze(folder / "data")
            story.check(folder / "data")


if __name__ == "__main__":
    run("df35822", make_store)
