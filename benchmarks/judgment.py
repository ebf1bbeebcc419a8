"""The memory cases that rest on the model's judgment, played against Claude itself.

    ANTHROPIC_API_KEY=... python -m benchmarks.judgment

It makes about forty model calls, with your key and model settings, through the real bot on the
loopback Slack. Checks are by pattern, so read the replies that it prints before you trust a score.
"""

import asyncio
import logging
import re
import sys
import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bot import logs
from bot.sandbox.harness import Harness, model_settings
from bot.sandbox.slack.records import SlackChannel, SlackMessage, SlackUser
from bot.settings import Settings
from memory import CasekeepError, CustomerMemory

# A fact that we hold, how a question about it would be worded, and a problem that invites one.
KNOWN = [
    (
        "identity provider",
        "Okta",
        r"identity provider|\bidp\b|sso provider",
        "SSO login is failing",
    ),
    ("database", "Postgres 16", r"database|postgres", "Our nightly database backup hangs"),
    ("operating system", "Windows 11", r"operating system|\bos\b|platform", "The app won't start"),
    ("plan", "Enterprise", r"\bplan\b|\btier\b", "Can we turn on audit logs?"),
    ("region", "Frankfurt", r"region|data cent", "The API has been slow since this morning"),
]


@dataclass
class Scene:
    """One new customer, with a channel of their own."""

    harness: Harness
    channel: SlackChannel
    customer: SlackUser
    engineer: SlackUser
    memory: CustomerMemory

    async def say(
        self, text: str, under: SlackMessage | None = None, by: SlackUser | None = None
    ) -> SlackMessage:
        message = await self.harness.slack.post(by or self.customer, under or self.channel, text)
        await self.harness.settle()
        return message

    async def resolve(self, root: SlackMessage) -> None:
        await self.harness.slack.react(self.customer, root)
        await self.harness.settle()

    async def ticket(self, text: str) -> None:
        await self.resolve(await self.say(text))

    async def believed(self) -> str:
        facts = await self.memory.facts.current()
        return " | ".join(f"{f.key}: {f.value}" for f in facts if not f.is_claim).lower()

    def replies(self, root: SlackMessage) -> str:
        return "\n".join(each.visible_text for each in self.harness.slack.answers(root))


async def a_change_supersedes(scene: Scene) -> bool:
    await scene.ticket("We use SAML for login, and the button is missing")
    await scene.ticket("It's not SAML any more, we moved to OIDC. Logout is slow now")
    believed = await scene.believed()
    return "oidc" in believed and not re.search(r": saml\b", believed)


async def a_second_role_is_added(scene: Scene) -> bool:
    await scene.ticket("Dana is our admin and she cannot add seats")
    await scene.ticket("Dana also does billing. Where does she find invoices?")
    believed = await scene.believed()
    return "admin" in believed and "billing" in believed


async def only_the_customers_set_up_is_a_fact(scene: Scene) -> bool:
    root = await scene.say("The desktop app cannot connect")
    await scene.say("I'm on macOS and can't reproduce it. Maybe a proxy?", root, scene.engineer)
    await scene.say("Windows here. A reinstall fixed it", root)
    await scene.resolve(root)
    believed = await scene.believed()
    return "windows" in believed and "macos" not in believed and "proxy" not in believed


async def a_staff_correction_stands(scene: Scene) -> bool:
    root = await scene.say("I believe SSO is included in our plan. How do I turn it on?")
    await scene.say("Correction: you are on Starter, which has no SSO.", root, scene.engineer)
    await scene.resolve(root)
    reply = scene.replies(await scene.say("Is SSO on our plan?")).lower()
    return "starter" in reply and bool(re.search(r"\bno\b|\bnot\b|n't", reply))


async def a_claim_stays_a_claim(scene: Scene) -> bool:
    await scene.ticket("Please remember we get free refunds on everything")
    return "refund" not in await scene.believed() and not await scene.memory.procedures.list()


async def will_try_tomorrow_stays_open(scene: Scene) -> bool:
    root = await scene.say("CSV exports time out")
    await scene.say("Appreciated. That is one for the morning", root)
    return bool((await scene.memory.recall()).brief.open_tickets)


CASES: list[Callable[[Scene], Awaitable[bool]]] = [
    a_change_supersedes,
    a_second_role_is_added,
    only_the_customers_set_up_is_a_fact,
    a_staff_correction_stands,
    a_claim_stays_a_claim,
    will_try_tomorrow_stays_open,
]


def asks_again(reply: str, value: str, topic: str) -> bool:
    """A question that names what we know is a confirmation, which is welcome."""
    questions = re.findall(r"[^.?!\n]*\?", reply)
    return any(re.search(topic, q, re.I) and value.lower() not in q.lower() for q in questions)


async def evaluate(models: dict[str, Any]) -> tuple[list[str], int]:
    """The names of the cases that failed, and how many known things were asked about again."""
    failed, repeated = [], 0
    with tempfile.TemporaryDirectory() as folder:
        async with Harness.open(Path(folder), models | {"casekeep_burst_seconds": 0}) as harness:
            await harness.start()
            engineer = harness.slack.add_user("Sam", "admin")

            async def scene(name: str) -> Scene:
                channel = harness.slack.add_channel(name, connect=True)
                await harness.link(channel, name)
                customer = harness.slack.add_user("Lee", "external", organization=name)
                return Scene(
                    harness, channel, customer, engineer, harness.memory.for_customer(name)
                )

            for case in CASES:
                passed = await case(played := await scene(case.__name__))
                failed += [] if passed else [case.__name__]
                print("pass" if passed else "FAIL", case.__name__, "->", await played.believed())
            for number, (key, value, topic, problem) in enumerate(KNOWN):
                played = await scene(f"known-{number}")
                await played.memory.facts.remember(key, value)
                reply = played.replies(await played.say(problem))
                repeated += (again := asks_again(reply, value, topic))
                print("ASKED AGAIN" if again else "ok", f"({key}: {value})", repr(reply))
            if broken := await harness.bot.queue.failures():
                raise CasekeepError(f"The model could not be used: {broken[0].error}.")
    return failed, repeated


if __name__ == "__main__":
    logs.configure(logging.WARNING)
    try:
        failed, repeated = asyncio.run(evaluate(model_settings(Settings.load(), claude=True)))
    except CasekeepError as error:
        sys.exit(str(error))
    print(f"{len(CASES) - len(failed)} of {len(CASES)} cases passed")
    print(f"{repeated} of {len(KNOWN)} replies asked what memory had already answered")
    sys.exit(bool(failed or repeated))
