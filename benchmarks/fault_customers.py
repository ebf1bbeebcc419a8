"""The customers of a fault run, who ask, follow up, edit, delete and resolve."""

import asyncio
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import count
from random import Random

from benchmarks import fault_tally
from benchmarks.fault_tally import Conversation, Request
from bot.sandbox.slack.records import SlackChannel, SlackMessage, SlackUser
from bot.sandbox.slack.screen import visible_text

# Every customer has the same problems, so another's ticket would be the best match if it leaked.
PROBLEMS = (
    "SSO login fails with SAML-4012 since we rotated the certificate",
    "The CSV export times out with EXP-504 on large reports",
    "Webhooks arrive late and some return HOOK-429",
    "The nightly sync stops with SYNC-77 at the invoices table",
)
MOST_WAITING = 25  # of the last 60 threads, so that a slow machine only takes longer
LONGEST_PAUSE = 5
_PERMALINK = re.compile(r"/p(\d+)(\d{6})\b")


@dataclass(eq=False)
class Account:
    marker: str
    user: SlackUser
    channel: SlackChannel
    customer: str
    is_retired: bool = False  # an outsider has taken its place

    @property
    def is_live(self) -> bool:
        return not (self.is_retired or self.channel.archived)


@dataclass(eq=False)
class Thread:
    account: Account
    root: SlackMessage
    requests: dict[SlackMessage, Request] = field(default_factory=dict)
    cards: list[SlackMessage] = field(default_factory=list)
    deletions: dict[str, str] = field(default_factory=dict)  # when each number was deleted
    closed: bool = False

    @property
    def is_live(self) -> bool:
        is_gone = self.root.ts not in self.account.channel.by_ts
        return self.account.is_live and not (self.closed or is_gone)


class Customers:
    def __init__(self, slack, staff: SlackChannel, random: Random, faults: Counter[str]):
        self.accounts: list[Account] = []
        self.threads: list[Thread] = []
        self.asked = 0
        self.waiting: set[Thread] = set()  # those that set the pace
        self._slack, self._staff, self._random, self._faults = slack, staff, random, faults
        self._by_root: dict[str, Thread] = {}
        self._card_texts: defaultdict[str, str] = defaultdict(str)  # every version, by ts
        self._posts_read = self._calls_read = 0
        self._numbers = (f"req-{number:05}" for number in count(1))

    def add_account(
        self, kind: str = "external", customer: str = "", channel: SlackChannel | None = None
    ) -> Account:
        """One person of this kind, with a marker of their own. By default the rest is new too."""
        number = len(self.accounts)
        marker = f"tenant-{number:03}"
        user = self._slack.add_user(f"User {number}", kind, organization=marker)
        channel = channel or self._slack.add_channel(
            f"room-{number}", connect=user.is_external, members=[user]
        )
        self.accounts.append(Account(marker, user, channel, customer or marker))
        return self.accounts[-1]

    async def retire(self, account: Account, within: float) -> None:
        """Its tickets are resolved, and so are there to leak to whoever comes next."""
        account.is_retired = True
        theirs = [each for each in self.threads if each.account is account]

        def are_answered() -> bool:
            self._read_posts()
            return not any(map(self._is_waiting, theirs))

        await self._slack.until(are_answered, within=within)
        for thread in theirs:
            if not (thread.closed or thread.root.deleted):
                await self._slack.react(account.user, thread.root)

    async def ask(self) -> Thread:
        """One request: a new question, or a follow-up, which may overtake the last answer."""
        number, pick = next(self._numbers), self._random.choice
        if self._random.random() < 0.4 and (thread := self._recent_thread()):
            text = f"{number}: it fails on the second {thread.account.marker} server too, why?"
            message = await self._slack.post(thread.account.user, thread.root, text)
        else:
            account = pick([each for each in self.accounts if each.is_live])
            text = f"{pick(PROBLEMS)} in workspace {account.marker}, see {number}"
            files = []
            if self._random.random() < 0.15:
                files.append(self._slack.add_file("app.log", f"ERROR in {account.marker}"))
            message = await self._slack.post(account.user, account.channel, text, files=files)
            thread = self._by_root[message.ts] = Thread(account, message)
            self.threads.append(thread)
        thread.requests[message] = Request(number)
        self.asked += 1
        self._note_wait(thread)
        return thread

    async def change_something(self) -> None:
        """Now and then edit or delete something, or resolve a ticket so that memory could leak."""
        luck = self._random.random()
        if luck < 0.1 and (thread := self._recent_thread()):
            message, request = self._random.choice(list(thread.requests.items()))
            if not (request.deleted or request.former_number):
                await (self._edit if luck < 0.06 else self._delete)(thread, message)
                self._note_wait(thread)
        elif luck < 0.2 and self._slack.files:
            self._faults["deleted file"] += 1
            await self._slack.delete_file(self._random.choice(list(self._slack.files.values())))
        elif luck > 0.8:
            self._read_posts()
            for thread in self.threads[-60:-8]:
                if thread.is_live and not (thread.root.deleted or self._is_waiting(thread)):
                    thread.closed = True
                    await self._slack.react(thread.account.user, thread.root)
                    break

    async def wait_for_the_bot(self) -> None:
        self.waiting.intersection_update(self.threads[-60:])
        for _ in range(LONGEST_PAUSE * 20):
            self._read_posts()
            if len(self.waiting) < MOST_WAITING:
                return
            await asyncio.sleep(0.05)

    def conversations(self) -> dict[Thread, Conversation]:
        self._read_posts()
        return {thread: self._conversation(thread) for thread in self.threads}

    def story(self, thread: Thread) -> list[str]:
        """What happened in a thread and when, to be read beside the bots' logs."""
        messages = [*thread.requests, *self._slack.answers(thread.root), *thread.cards]
        lines = [f"{each.ts} {each.channel.id} {each.visible_text[:150]!r}" for each in messages]
        lines += [f"{ts} deleted {number}" for number, ts in thread.deletions.items()]
        edited = (each for each in thread.requests if each.edited_ts)
        return sorted(lines + [f"{each.edited_ts} {thread.requests[each]}" for each in edited])

    def _recent_thread(self) -> Thread | None:
        """Among the last few, an answer is often under way. Further back it has been posted."""
        recent = self.threads[-self._random.choice((8, 40)) :]
        live = [each for each in recent if each.is_live]
        return self._random.choice(live) if live else None

    async def _edit(self, thread: Thread, message: SlackMessage) -> None:
        former, number = thread.requests[message].number, next(self._numbers)
        had_reply = any(post.ts > message.ts for post in self._slack.answers(thread.root))
        thread.requests[message] = Request(number, former, had_reply)
        self._faults["edit after a reply" if had_reply else "edit before a reply"] += 1
        await self._slack.edit(message, message.visible_text.replace(former, number))

    async def _delete(self, thread: Thread, message: SlackMessage) -> None:
        thread.requests[message].deleted = True
        thread.deletions[thread.requests[message].number] = self._slack.new_ts()
        self._faults["deletion"] += 1
        await self._slack.delete(message)

    def _read_posts(self) -> None:
        """Looks once at each new post of the bot's, so that a long run does not slow down."""
        for post in self._slack.posts[self._posts_read :]:
            is_card = post.channel is self._staff
            link = _PERMALINK.search(post.text) if is_card else None
            if thread := self._by_root.get(".".join(link.groups()) if link else post.thread_ts):
                if is_card:
                    thread.cards.append(post)
                    self._card_texts[post.ts] += _own_part(post.blocks)
                self._note_wait(thread)
        for call in self._slack.calls[self._calls_read :]:
            if call.method == "chat.update" and not (call.fault or call.error):
                self._card_texts[call.arguments["ts"]] += _own_part(call.arguments["blocks"])
        self._posts_read, self._calls_read = len(self._slack.posts), len(self._slack.calls)

    def _note_wait(self, thread: Thread) -> None:
        (self.waiting.add if self._is_waiting(thread) else self.waiting.discard)(thread)

    def _is_waiting(self, thread: Thread) -> bool:
        return fault_tally.judge(self._conversation(thread))["lost"] > 0

    def _conversation(self, thread: Thread) -> Conversation:
        account = thread.account
        cards = [self._card_texts[card.ts] for card in thread.cards if not card.deleted]
        # Staff may see the whole of a customer, including what an outsider who joined it wrote.
        for other in self.accounts:
            if other.customer == account.customer:
                cards = [card.replace(other.marker, account.marker) for card in cards]
        return Conversation(
            account.marker,
            list(thread.requests.values()),
            [post.visible_text for post in self._slack.answers(thread.root)],
            cards,
        )


def _own_part(blocks) -> str:
    """A staff card without its one section that is meant to name other customers."""
    texts = (visible_text([block]) for block in blocks)
    return "".join(f"{text}\n" for text in texts if not text.startswith("*Also seen at*"))
