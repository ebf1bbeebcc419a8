"""People act at random, and Slack and the store fail. Nothing is lost, doubled or leaked."""

import asyncio
import random
import re
from collections import Counter

import pytest
from sqlalchemy import select

from bot.conversation.cases import Cases
from bot.operations.backup import back_up
from bot.operations.restore import restore_backup
from memory.sql import tool_results
from tests.support.claude_replies import call, say

ACTIONS = 70
OUTSIDER = " for an outsider"
SECRET = "quokka-9"
REQUEST = re.compile(r"req-\d+")
METHODS = ("chat.postMessage", "users.info", "conversations.info", "conversations.replies")


def echo(request):
    """Names each request that none of its earlier answers named, so a post shows what it covers."""
    if "a human" in request.question.rpartition("<message ")[2]:
        return call("hand_off", reason="asked")
    answered = str([blocks for role, blocks in request.turns[:-2] if role == "assistant"])
    left = {*REQUEST.findall(request.user_text)} - {*REQUEST.findall(answered)}
    return say(" ".join(["Covers", *sorted(left)])).after(0.03)


async def failures(world):
    """A click may give up during an outage, and its user is then told to try again."""
    return [each for each in await world.harness.bot.queue.failures() if each.kind != "Click"]


class Walk:
    def __init__(self, world, seed):
        self.world, self.slack, self.random = world, world.slack, random.Random(seed)
        self.root_of = {}  # each customer's message that still exists, and its thread
        self.checked = set()
        self.with_a_person = set()  # messages after which an engineer replied
        self.count = 0
        self.backup = world.harness.settings.casekeep_data_dir.parent / "walk.db"
        self.files = []  # that have been shared, and still exist
        self.askers = [(world.dana, world.acme), (world.gus, world.globex)]
        self.outsiders = {
            world.general: world.slack.add_user("Gil", "guest"),
            world.acme: world.slack.add_user("Ines", "external", organization="Initech"),
        }

    def text(self):
        self.count += 1
        return f"Export req-{self.count} fails" + " so get me a human" * (
            self.random.random() < 0.1
        )

    def pick(self, among):
        return self.random.choice(list(among))

    @property
    def roots(self):
        return [each for each, root in self.root_of.items() if each is root]

    async def ask(self):
        await self.ask_as(*self.pick(self.askers))

    async def ask_as(self, user, channel, mark=""):
        text, files = self.text() + mark, []
        if self.random.random() < 0.3:
            self.files += (files := [self.slack.add_file("export.log", "ERROR no space left")])
        root = await self.slack.post(user, channel, text, files=files)
        self.root_of[root] = root

    async def follow_up(self):
        root = self.pick(self.roots)
        self.root_of[await self.slack.post(root.user, root, self.text())] = root
        self.checked.discard(root)

    async def reply_as_engineer(self):
        root = self.pick(self.roots)
        await self.slack.post(self.world.sam, root, "I am on it")
        self.with_a_person |= {each for each, its in self.root_of.items() if its is root}

    async def edit(self):
        message = self.pick(self.root_of)
        self.count += 1  # so that an answer to the new words differs from one to the old
        await self.slack.edit(message, f"{message.text} and req-{self.count}")

    async def delete(self):
        message = self.pick(self.root_of)
        await self.slack.delete(message)
        del self.root_of[message]

    async def delete_file(self):
        if self.files:
            file = self.files.pop(self.random.randrange(len(self.files)))
            await self.slack.delete_file(file, changes_message=self.random.random() < 0.5)

    async def outsider_asks(self):
        """A guest comes to an internal channel, or a second organization to a customer's."""
        channel, user = self.pick(self.outsiders.items())
        if user.id not in channel.members:
            await self.slack.invite(user, channel)
        await self.ask_as(user, channel, OUTSIDER)

    async def toggle_check_mark(self):
        root = self.pick(self.roots)
        await (self.slack.unreact if root in self.checked else self.slack.react)(root.user, root)
        self.checked ^= {root}

    async def click(self):
        root = self.pick(self.roots)
        if answers := [each for each in self.slack.answers(root) if "Get a person" in each.labels]:
            await self.slack.click(root.user, answers[-1], "Get a person")

    async def outage(self):
        fault = self.pick([self.slack.faults.unavailable, self.slack.faults.rate_limit])
        fault(self.pick(METHODS), times=2)
        self.slack.faults.lose_response("chat.postMessage")

    async def restart(self):
        """A new process cannot know the last one's calls, so Slack forgets them too."""
        self.slack.access.forget_calls()
        await self.world.start()

    async def back_up(self):
        await back_up(self.world.harness.settings, self.world.memory, self.backup)

    async def restore(self, **elsewhere):
        await self.world.stop()
        self.slack.access.forget_calls()
        settings = self.world.harness.settings.model_copy(update=elsewhere)
        await restore_backup(settings, self.backup, overwrite=True, clock=self.world.clock)
        await self.world.start(**elsewhere)

    async def pause(self):
        await asyncio.sleep(0.2)

    async def run(self):
        weights = {
            self.ask: 5, self.follow_up: 6, self.reply_as_engineer: 1, self.edit: 3, self.delete: 3,
            self.toggle_check_mark: 3, self.click: 2, self.outage: 1, self.restart: 0.5,
            self.pause: 5, self.delete_file: 2, self.outsider_asks: 1.5, self.back_up: 1,
            self.restore: 0.7,
        }  # fmt: skip
        await self.back_up()
        for action in self.random.choices(list(weights), list(weights.values()), k=ACTIONS):
            await (action if self.roots else self.ask)()
        await self.world.hurry()
        await self.world.wait(minutes=1)  # the sweep restarts an answer that a deletion removed
        await self.world.hurry()


@pytest.mark.parametrize(
    ("database_url", "seed"),
    [
        ("sqlite", 1),
        *(pytest.param("sqlite", seed, marks=pytest.mark.slow) for seed in range(3, 7)),
        *(("postgres", seed) for seed in (2, 7, 8)),
    ],
    indirect=["database_url"],
)
async def test_no_request_is_lost_or_doubled(world, seed):
    await world.link(world.general, "internal")
    await world.link(finance := world.slack.add_channel("finance"), "internal")
    for user, channel in [(world.dana, world.acme), (world.mo, finance)]:
        await world.solve(user, channel, "Export fails", f"Restart {SECRET}, and export again.")
    world.claude.answers.default = echo
    world.harness.enforce_tiers()
    await world.start()
    walk = Walk(world, seed)
    await walk.run()

    for message, root in walk.root_of.items():
        request, *_ = REQUEST.findall(message.text)  # an edit after the reply needs no answer
        covers = Counter(each for text in world.replies(root) for each in REQUEST.findall(text))
        case, _ = await world.harness.bot.parts[Cases].locate(root.channel.id, message.ts)
        thread = case.thread
        was_left = not thread.belongs_in(case.channel)  # it is on staff's queue, with no card
        staff_know = thread.waiting_since and (thread.needs_person or thread.taken or was_left)
        closed_by_people = message in walk.with_a_person or (
            thread.resolved and root in walk.checked
        )
        closed_by_people |= was_left and thread.history.rating_asked  # it went on in a new ticket
        assert covers[request] or staff_know or closed_by_people or thread.check_marks, request
        assert not (thread.answer_due or thread.triage), request
    for root in walk.roots:
        # An answer may repeat part of one that was still on its way, but never the whole of it.
        answers = [frozenset(REQUEST.findall(text)) for text in world.replies(root)]
        twice = [each for each, count in Counter(answers).items() if each and count > 1]
        assert not twice
    tagged = [post for post in world.slack.posts if post.metadata]
    tags = Counter(str(post.metadata) for post in tagged)
    assert [post.text for post in tagged if tags[str(post.metadata)] > 1] == []
    assert await failures(world) == []

    assert {OUTSIDER in each.user_text for each in world.prompts if SECRET in each.text} <= {False}
    async with world.memory.database.read() as conn:
        logged = set(await conn.scalars(select(tool_results.c.id)))
    assert not logged & {f"file-{id}" for id in world.slack.deleted_files}
    assert [each.method for each in world.slack.rejected if each.error == "ratelimited"] == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 4))
async def test_after_the_store_is_lost_each_request_has_its_answer_or_waits(world, seed, tmp_path):
    world.claude.answers.default = echo
    walk = Walk(world, seed)
    walk.outsider_asks = walk.pause
    await walk.run()
    posts = {root: len(world.replies(root)) for root in walk.roots}
    world.slack.faults.clear()  # or what is left of an outage could hit the command below
    await walk.restore(casekeep_data_dir=tmp_path / "new", casekeep_database_url=None)
    await world.command(world.sam, world.staff, "/memory resume")
    await world.hurry()

    assert {root: len(world.replies(root)) for root in walk.roots} == posts
    for message, root in walk.root_of.items():
        if root in walk.roots:
            case, _ = await world.harness.bot.parts[Cases].locate(root.channel.id, message.ts)
            request, *_ = REQUEST.findall(message.text)
            is_covered = request in REQUEST.findall(str(world.replies(root)))
            is_closed = message in walk.with_a_person or root in walk.checked
            assert is_covered or is_closed or case.thread.waiting_since, request
    assert await failures(world) == []
