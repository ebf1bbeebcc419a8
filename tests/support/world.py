"""A small company for whole stories: the bot between a loopback Slack and a scripted Claude."""

import asyncio
from contextlib import asynccontextmanager
from datetime import timedelta

from pydantic import SecretStr

from bot.store.mode import Mode
from memory import utc_now
from tests.support.claude import DEFAULT_ANSWER, FakeClaude
from tests.support.claude_replies import call, structured
from tests.support.slack import FakeHarness

SSO = "SSO login fails with error SAML-4012 after we rotated our Okta certificate"
SSO_AGAIN = "SSO login is failing again with SAML-4012, we rotated the Okta certificate today"
SSO_FIX = "Upload the new IdP certificate under Settings > Security, then clear the metadata cache."


# What the scripted Claude does with the stock phrases of these stories. It answers anything else.
STOCK_DECISIONS = {
    ("a human", "to a person"): call("hand_off", reason="asked"),
    ("This is useless",): call("hand_off", reason="frustrated"),
    ("thanks", "Thanks", "morning!", "good morning", "\nhi\n"): call("stay_silent"),
}


def stock_reply(request):
    newest = request.question.rpartition("<message ")[2]
    if "it's back" in newest.lower() and not request.results("reopen_ticket"):
        return call("reopen_ticket", fix_failed=True)
    decided = (reply for cues, reply in STOCK_DECISIONS.items() if any(c in newest for c in cues))
    return next(decided, DEFAULT_ANSWER)


class Clock:
    """Runs like the real one, and can be put forward."""

    def __init__(self):
        self._ahead = timedelta()

    def __call__(self):
        return utc_now() + self._ahead

    def advance(self, **span):
        self._ahead += timedelta(**span)


class World:
    """Dana and Dev work at Acme, and Gus at Globex. Sam is staff, Ada an admin, Mo a member."""

    def __init__(self, harness, claude, clock):
        self.harness, self.slack, self.claude, self.clock = harness, harness.slack, claude, clock
        self.start, self.stop, self.settle = harness.start, harness.stop, harness.settle
        add = self.slack.add_user
        claude.answers.default = stock_reply
        self.dana = add("Dana", "external", organization="Acme")
        self.dev = add("Dev", "external_grid", organization="Acme")
        self.gus = add("Gus", "external", organization="Globex")
        self.sam, self.ada, self.mo = add("Sam"), add("Ada", "admin"), add("Mo")
        self.acme = self.slack.add_channel("ext-acme", connect=True)
        self.globex = self.slack.add_channel("ext-globex", connect=True)
        self.general = self.slack.add_channel("general")
        self.staff = harness.staff_channel
        self.at_bot = self.slack.bot.mention

    @classmethod
    @asynccontextmanager
    async def open(cls, folder, database_url=None):
        clock = Clock()
        async with FakeClaude.start() as claude:
            settings = {
                "anthropic_api_key": SecretStr(claude.api_key),
                "anthropic_base_url": claude.url,
                "casekeep_model": "claude-sonnet-5-6",
                "casekeep_burst_seconds": 0,
                "casekeep_database_url": database_url and SecretStr(database_url),
            }
            async with FakeHarness.open(folder, settings, clock) as harness:
                world = cls(harness, claude, clock)
                await harness.start(casekeep_staff=(world.sam.id,))
                await harness.link(world.acme, "acme")
                await harness.link(world.globex, "globex")
                await harness.settle()
                yield world

    @property
    def memory(self):
        return self.harness.memory

    @property
    def prompts(self):
        """The requests for answers, oldest first."""
        return self.claude.answers.requests

    @property
    def cards(self):
        return self.slack.answers(self.staff)

    def replies(self, where):
        return [each.visible_text for each in self.slack.answers(where)]

    async def make_ada_staff(self):
        await self.start(casekeep_staff=(self.sam.id, self.ada.id))

    async def link(self, channel, customer, mode="auto"):
        await self.harness.link(channel, customer, Mode(mode))

    async def say(self, user, where, text="", **options):
        """Post, and wait until the bot has dealt with it. So do the other verbs."""
        return await self._settled(self.slack.post(user, where, text, **options))

    async def check(self, user, message):
        await self._settled(self.slack.react(user, message))

    async def click(self, user, message, button):
        """Returns what this person alone was shown in response."""
        return await self._shown(user, self.slack.click(user, message, button))

    async def command(self, user, channel, line):
        return await self._shown(user, self.slack.command(user, channel, line))

    async def mention(self, user, where, text):
        return await self._shown(user, self.slack.post(user, where, f"{self.at_bot} {text}"))

    async def wait(self, **span):
        self.clock.advance(**span)
        await self.settle()

    async def hurry(self, until=None):
        """Settles, or waits for `until`, while the clock skips the backoffs."""
        waiting = asyncio.create_task(self.slack.until(until) if until else self.settle(90))
        while not (await asyncio.wait([waiting], timeout=0.05))[0]:
            if self.harness.bot.worker.is_idle:
                self.clock.advance(seconds=2)
                self.harness.bot.queue.wake_up.set()
        await waiting

    async def solve(self, user, channel, question=SSO, fix=SSO_FIX, **summary):
        """A whole ticket: asked, fixed by Sam, and resolved by the asker."""
        root = await self.say(user, channel, question)
        await self.say(self.sam, root, fix)
        self.claude.extractions.add(structured(**{"summary": question, "fix": [fix]} | summary))
        await self.check(user, root)
        return root

    async def tickets(self, customer):
        memory = self.memory.for_customer(customer)
        ids = [record["id"] async for record in memory.export() if "messages" in record]
        return sorted([await memory.tickets.get(each) for each in ids], key=lambda t: t.created_at)

    async def _settled(self, action):
        result = await action
        await self.settle()
        return result

    async def _shown(self, user, action):
        before = {each: each.visible_text for each in self.slack.ephemerals(user)}
        await self._settled(action)
        now = self.slack.ephemerals(user)
        return Shown(each for each in now if before.get(each) != each.visible_text)


class Shown(list):
    @property
    def text(self):
        return "\n".join(each.visible_text for each in self)
