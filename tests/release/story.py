"""What every release is made to do before its store is frozen. `make_*.py` run it.

It runs on a release's code, never on today's: `bot`, `memory` and `tests` are the release's own.
That is why the generators import their neighbours by their bare names.
"""

import asyncio
import json
import lzma
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import workspace

from tests.support.claude import call
from tests.support.memory_commands import casekeep
from tests.support.world import SSO, SSO_AGAIN


class Story:
    """Drives the release's bot. A job stays queued only because its worker is not shown it."""

    release: str

    def __init__(self, world):
        self.world, self.slack, self.named = world, world.slack, {}
        self.fixtures = Path(__file__).resolve().with_name(self.release)
        self.fixtures.mkdir(exist_ok=True)
        self.kinds_held, self._ids_held = (), set()
        self.ian = self.slack.add_user("Ian", "external", organization="Initech")
        self.initech = self.slack.add_channel("ext-initech", connect=True)
        queue = import_module("bot.jobs.queue").Queue
        peek = queue.peek

        async def peek_past_held(queue, horizon):
            heads = await peek(queue, horizon)
            self._ids_held |= {row.id for row in heads if row.kind in self.kinds_held}
            return [row for row in heads if row.id not in self._ids_held]

        queue.peek = peek_past_held
        world.settle = self.settle

    def wake(self):
        """Wakes the worker, and returns it with its queue."""
        raise NotImplementedError

    @contextmanager
    def holding(self, *kinds):
        before = self.kinds_held
        self.kinds_held += kinds
        yield
        self.kinds_held = before

    async def settle(self):
        quiet = 0
        while quiet < 3:
            await self.slack.events.settled()
            worker, queue = self.wake()
            await asyncio.sleep(0.03)
            due = await queue.peek(self.world.clock())
            quiet = quiet + 1 if worker.is_idle and not due else 0

    async def ask(self, name, text, *answers, draft=False):
        """Names the question `name`, and the staff card that it brings `name_card`."""
        world, cards = self.world, len(self.world.cards)
        world.claude.answers.add(*answers)
        asker, channel = (self.ian, self.initech) if draft else (world.dana, world.acme)
        self.named[name] = await world.say(asker, channel, text)
        if world.cards[cards:]:
            self.named[f"{name}_card"] = world.cards[-1]
        return self.named[name]

    async def ask_to_file(self, name):
        def file_issue(request):
            tool = next(each for each in request.tool_names if "file_issue" in each)
            return call(tool, title=name, details="The sync stops.")

        return await self.ask(name, "Please file a bug for the sync", file_issue, "I have asked.")

    async def hand_off(self, name, text):
        root = await self.ask(name, text, "Try again.")
        await self.world.click(self.world.dana, self.slack.answers(root)[0], "Get a person")
        return root

    async def learn(self):
        world = self.world
        for name, questions, fix in (
            ("sso", (SSO, SSO_AGAIN), "Upload the new IdP certificate under Settings > Security."),
            ("csv", ("CSV exports time out for big reports",) * 2, "Split the export by month."),
        ):
            for question in questions:
                await world.solve(world.dana, world.acme, question, fix)
            self.named[f"{name}_procedure"] = world.cards[-1]
        stated = call("remember_fact", key="database", value="Postgres 16")
        await self.ask("answered", "We run Postgres 16 and the backup hangs", stated, "Add disk.")
        for number in range(12):
            fact = f"printer {number} = model P{number}00"
            await world.command(world.sam, world.acme, f"/memory remember {fact}")
        await world.command(world.sam, world.globex, "/memory remember plan = Starter")
        await world.solve(world.gus, world.globex, "Invoices show the wrong tax", "Set the region.")
        await world.solve(world.gus, world.globex, "Our Zanzibar office is offline", "Reboot it.")

    async def back_up(self):
        await asyncio.to_thread(casekeep, "backup", "backup")
        (self.fixtures / "backup.xz").write_bytes(lzma.compress(Path("backup").read_bytes()))
        await self.export("export.jsonl")

    async def erase_a_ticket(self):
        tickets = await self.world.tickets("globex")
        [ticket] = [each for each in tickets if "Zanzibar" in each.subject]
        await self.forget("globex", "--item", ticket.id)

    async def leave_buttons(self):
        world, named = self.world, self.named
        await self.hand_off("handed_off", "The dashboard is blank")
        named["brief"] = world.cards[-1]
        with self.holding("Remind"):
            await world.wait(hours=5)
        await self.ask("recalling", SSO_AGAIN, "Upload the certificate again.")
        await self.ask("unhelpful", "The calendar shows the wrong week", "Change the locale.")
        for name in ("sent", "edited", "discarded", "in_editor"):
            await self.ask(name, "How do I add a seat?", f"The {name} draft.", draft=True)
        await world.click(world.ada, named["in_editor_card"], "Edit")
        for name in ("approved", "declined", "overtaken"):
            await self.ask_to_file(name)
        await world.check(world.dana, named["overtaken"])
        [named["anyway"]] = await world.click(world.sam, named["overtaken_card"], "Approve")
        [named["recalled"]] = await world.command(world.sam, world.acme, "/recall printer")
        [named["forget_item"]] = await world.command(world.sam, world.acme, "/forget Postgres 16")
        [named["forget_all"]] = await world.command(world.sam, world.globex, "/forget all")
        await world.say(world.dev, world.acme, "My Quokka laptop cannot print")
        [named["forget_me"]] = await world.mention(world.dev, world.acme, "forget me")
        await world.mention(world.gus, world.globex, "forget all")
        named["erasure_request"] = world.cards[-1]

    async def leave_ticket_jobs(self):
        world, named = self.world, self.named
        with self.holding("Propose"):
            for _ in range(2):
                await world.solve(world.dana, world.acme, "Webhooks fail with 410", "Re-register.")
        with self.holding("Compose"):
            await self.ask("to_compose", "Where is the audit log?")
        with self.holding("Deliver"):
            await self.ask("to_deliver", "Can I rename a project?", "Yes, under Project settings.")
        with self.holding("OfferDraft"):
            await self.ask("to_offer", "Is there a dark theme?", "Yes, in Appearance.", draft=True)
        await self.ask("to_withdraw", "Is there an app?", "There is a Walrus app.", draft=True)
        with self.holding("WithdrawDraft"):
            await world.click(world.sam, named["to_withdraw_card"], "Discard")
        with self.holding("AskApproval"):
            await self.ask_to_file("to_ask")
        await self.ask_to_file("to_run")
        with self.holding("RunApproved"):
            await world.click(world.sam, named["to_run_card"], "Approve")
        with self.holding("AnnounceHandOff", "BriefStaff"):
            await self.hand_off("to_hand_off", "The map shows no pins")
        direct = self.slack.dm(world.mo)
        await world.say(world.mo, direct, "My badge is broken, I want to talk to a human")
        named["direct_brief"] = world.cards[-1]
        with self.holding("Forward"):
            await world.say(world.mo, direct, "The badge number is 7731")
        await self.ask("to_record", "The logo is blurred", "Upload an SVG.")
        with self.holding("Record", "AskForRating"):
            await world.check(world.dana, named["to_record"])
        await self.ask("to_learn", "Emails arrive twice", "Remove the second rule.")
        with self.holding("Learn"):
            await world.check(world.dana, named["to_learn"])
        with self.holding("Tell"):
            await world.mention(self.ian, self.initech, "forget all")

    async def leave_events(self):
        world, slack = self.world, self.slack
        edited = await self.ask("to_edit", "The limit is 50 rows", "Raise it.")
        checked = await self.ask("to_check", "The font is tiny", "Zoom in.")
        clicked = await self.ask("to_click", "The clock is wrong", "Set the zone.")
        deleted = await world.say(world.dana, edited, "Our Narwhal project is affected")
        shared = slack.add_channel("to-share")
        renumbered = slack.add_channel("to-renumber", private=True)
        for channel in (shared, renumbered):
            await world.link(channel, channel.name)
            await world.say(world.mo, channel, "How do I reset my password?")
        events = ("Posted", "Edited", "Deleted", "Checked", "SharingChanged", "Renumbered")
        with self.holding(*events, "Command", "Click", "CatchUp", "FinishErasures"):
            await world.start()
            await self.ask("to_read", "Which regions do you offer?")
            await slack.edit(edited, "The limit is 500 rows")
            await slack.delete(deleted)
            await slack.react(world.dana, checked)
            await slack.share(shared)
            await slack.change_id(renumbered)
            await slack.command(world.sam, world.acme, "/memory remember region = Frankfurt")
            await slack.click(world.dana, slack.answers(clicked)[0], "Resolved")
            await self.settle()
            await world.stop()
        self.named["missed"] = await slack.post(world.gus, world.globex, "Is there a status page?")

    async def forget(self, customer, *what):
        await asyncio.to_thread(casekeep, "forget", "--customer", customer, *what, "--yes")

    async def export(self, name):
        exported = await asyncio.to_thread(casekeep, "export", "--all")
        (self.fixtures / name).write_text(exported.stdout)

    async def freeze(self, data):
        """Call it once the bot has stopped."""
        self.write("slack.json", workspace.save(self.slack, self.named))
        shutil.make_archive(self.fixtures / "store", "xztar", data, owner="root", group="root")
        await self.export("store.jsonl")

    def write(self, name, content):
        """One line for each entry, so that the file can be searched and compared."""
        entries = [f"{json.dumps(key)}: {_lines(value)}" for key, value in content.items()]
        (self.fixtures / name).write_text("{\n" + ",\n".join(entries) + "\n}\n")


def _lines(value):
    if isinstance(value, list):
        return "[\n" + ",\n".join(map(json.dumps, value)) + "\n]"
    return json.dumps(value)


def run(commit, make_store):
    checkout = Path(import_module("bot").__file__).resolve().parents[1]
    head = subprocess.check_output(["git", "-C", checkout, "rev-parse", "HEAD"], text=True)
    if not head.startswith(commit):
        sys.exit(f"{checkout} is not a checkout of {commit}. Put one on PYTHONPATH.")
    os.environ["PYTHONPATH"] = str(checkout)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["CASEKEEP_DATA_DIR"] = str(Path(folder, "data"))
        asyncio.run(make_store(Path(folder)))
