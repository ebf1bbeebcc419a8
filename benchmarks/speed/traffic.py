"""What the people and the model do during the load run."""

import asyncio
import time
from collections import Counter, deque
from contextlib import suppress
from itertools import cycle
from random import Random

from benchmarks.speed import history
from bot.sandbox.slack.records import SlackMessage, SlackUser
from tests.support.claude import FakeClaude
from tests.support.claude_replies import say, structured
from tests.support.claude_requests import Request
from tests.support.slack import FakeSlack

NEW, FOLLOW_UP = "new questions", "follow-up questions"
ENGINEER, CHECK_MARK, THANKS = "engineers' replies", "check marks", "thanks"
MIX = (NEW, FOLLOW_UP, NEW, ENGINEER, NEW, CHECK_MARK, NEW, FOLLOW_UP, NEW, THANKS)
_ANSWER = "This looks like a problem that you have had before."
_PEOPLE = 4  # at each customer


class Traffic:
    """Events keep to a timetable, whether or not the bot keeps up."""

    def __init__(self, slack: FakeSlack, claude: FakeClaude, customers: int) -> None:
        self.slack, self.claude = slack, claude
        self.model_seconds: float = 2
        self.engineer = slack.add_user("Sam")
        self.channels = [slack.add_channel(f"ext-{n}", connect=True) for n in range(customers)]
        self.sent: Counter[str] = Counter(dict.fromkeys(MIX, 0))
        self._people = [
            (slack.add_user(f"Person {n}", "external", organization=channel.name), channel)
            for channel in self.channels
            for n in range(_PEOPLE)
        ]
        self._random = Random(0)
        self._questions: list[SlackMessage] = []
        self._open: deque[SlackMessage] = deque(maxlen=200)  # threads that may be continued
        claude.answers.default, claude.extractions.default = self._answer, self._summarize

    async def play(self, seconds: float, rate: float) -> None:
        started = time.monotonic()
        async with asyncio.TaskGroup() as group:
            for number, kind in zip(range(round(seconds * rate)), cycle(MIX)):
                await asyncio.sleep(started + number / rate - time.monotonic())
                group.create_task(self._act(kind))

    async def warm_up(self) -> None:
        """One person at each customer gets an answer. From then on only those people ask."""
        self._people = self._people[::_PEOPLE]
        for user, channel in self._people:
            await self._ask(user, channel, history.question(self._random))
        await self._answered()

    async def ask_and_wait(self, count: int = 1, rate: float = 1) -> None:
        """New questions only. Returns once all are answered."""
        for number in range(count):
            await asyncio.sleep(1 / rate if number else 0)
            await self._act(NEW)
        await self._answered()

    async def finish(self, patience: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                while self.reply_times()[1]:
                    await asyncio.sleep(1)

    def reply_times(self) -> tuple[list[float], int]:
        """From each question to its answer, by Slack's clock, and how many have none."""
        pairs = [(asked, self._reply_to(asked)) for asked in self._questions]
        seconds = [float(reply.ts) - float(asked.ts) for asked, reply in pairs if reply]
        return seconds, len(pairs) - len(seconds)

    async def _answered(self) -> None:
        await self.slack.until(lambda: all(map(self._reply_to, self._questions)), within=120)

    async def _act(self, kind: str) -> None:
        random, slack = self._random, self.slack
        # Only an answered thread is continued. With none at hand, a new question is asked.
        last = None if kind == NEW else next(filter(self._reply_to, self._open), None)
        self.sent[kind if last else NEW] += 1
        if last is None:
            await self._ask(*random.choice(self._people), history.question(random))
            return
        self._open.remove(last)
        if kind == FOLLOW_UP:
            await self._ask(last.user, last, f"{history.detail(random)} Does that change things?")
        elif kind == ENGINEER:
            await slack.post(self.engineer, last, history.advice(random))
        elif kind == CHECK_MARK:
            await slack.react(last.user, slack.thread(last)[0])
        else:
            await slack.post(last.user, last, "Thanks!")

    async def _ask(self, user: SlackUser, where, text: str) -> None:
        question = await self.slack.post(user, where, text)
        self._questions.append(question)
        self._open.append(question)

    def _reply_to(self, question: SlackMessage) -> SlackMessage | None:
        later = (each for each in self.slack.answers(question) if each.ts > question.ts)
        return next((each for each in later if _ANSWER in each.text), None)

    def _answer(self, _: Request):
        self.claude.requests.clear()  # or this process would grow, and slow down, as it runs
        self.claude.answers.requests.clear()
        return say(f"{_ANSWER} {history.answer(self._random)}").after(self.model_seconds)

    def _summarize(self, request: Request):
        summary, fix = history.detail(self._random), history.advice(self._random, 1)
        quote = next(word for word in reversed(request.user_text.split()) if word.isalpha())
        return structured(summary=summary, fix=[{"text": fix, "quote": quote}]).after(
            self.model_seconds
        )
