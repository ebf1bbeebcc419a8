"""The story that `casekeep demo` plays.

Only the people's lines are written here. The rest is read from Slack or from memory.
"""

from collections.abc import Awaitable, Iterable
from datetime import datetime
from typing import TypeVar

from rich.console import Console
from rich.padding import Padding
from rich.status import Status
from rich.table import Table
from rich.text import Text

from bot.conversation.cases import Cases
from bot.sandbox.harness import Harness, Inspection, StoryClock, inspect
from bot.sandbox.markup_tree import Element, Node, mrkdwn, parse
from bot.sandbox.slack.records import SlackChannel, SlackMessage, SlackUser
from bot.sandbox.slack.screen import texts
from bot.sandbox.slack.workspace import Workspace
from bot.terminal import printable
from memory import CasekeepError, ItemKind, ProcedureStatus
from memory.text import day, one_line

_WIDEST = 100
_MEMORY_COLOUR = "magenta"
_STYLES = {
    "strong": "bold",
    "em": "italic",
    "code": "bold",
    "a": "underline",
    "mark": "blue",
    "blockquote": "italic",
}
_BLOCK_TAGS = {"p", "pre", "blockquote", "ul", "ol", "li", "tr"}

T = TypeVar("T")

DAYS = 41  # how long the story takes, so that it ends today
_PATIENCE_SECONDS = 180

_FAULT = "SSO login fails with error SAML-4012 since we rotated our Okta certificate."
_FIX = "Upload the new acme.okta.com certificate under Settings > SSO, then clear the cache."
_GENERAL_FIX = "Upload your new Okta certificate under Settings > SSO, then clear the cache."
_AGAIN = "SSO login is failing with SAML-4012. We rotated the Okta certificate this morning."
_THIRD = "New Okta certificate, and SSO login fails with SAML-4012 again."


class Narrator:
    """Prints the story. Everything is built as `Text`, so no message is read as Rich markup."""

    def __init__(self, console: Console, slack: Workspace) -> None:
        self._console = console
        self._slack = slack
        self._scenes = 0

    def aside(self, text: str, title: str = "") -> None:
        self._console.print()
        line = Text.assemble((f"{title}  " if title else "", "bold"), (text, "dim"))
        self._console.print(line, width=self._width)

    def scene(self, title: str, at: datetime) -> None:
        self._scenes += 1
        number = (f" {self._scenes} ", "bold reverse")
        self._console.print()
        self._console.print(Text.assemble(number, " ", (title, "bold"), "  ", (day(at), "dim")))

    def said(self, message: SlackMessage) -> None:
        names = {each.id: each.name for each in self._slack.users.values()}
        if message.shows_blocks:
            # Context blocks are small print, which the lines about memory say better.
            blocks = [block for block in message.blocks if block["type"] != "context"]
            nodes = [node for text in texts(blocks) for node in parse(text, names)]
        else:
            nodes = mrkdwn(message.text, names)
        self._row(self._name(message.user), _text(nodes))

    def did(self, user: SlackUser, action: str) -> None:
        self._row(self._name(user), Text(action, "dim"))

    def memory(self, verb: str, lines: Iterable[str]) -> None:
        self._row(
            Text(f"◆ {verb}", _MEMORY_COLOUR), Text(printable("\n".join(lines)), _MEMORY_COLOUR)
        )

    def waiting(self) -> Status:
        """A spinner, on a terminal."""
        return self._console.status("", spinner_style="dim")

    @property
    def _width(self) -> int:
        return min(self._console.width, _WIDEST)

    def _name(self, user: SlackUser) -> Text:
        colour = "green" if user is self._slack.bot else "cyan" if user.is_external else "yellow"
        return Text(user.name, f"bold {colour}")

    def _row(self, label: Text, body: Text) -> None:
        row = Table.grid(padding=(0, 2))
        row.add_column(width=10, justify="right", no_wrap=True)
        row.add_column(overflow="fold")
        row.add_row(label, body)
        self._console.print(Padding(row, (0, 0, 0, 2), expand=False), width=self._width)


def _text(nodes: list[Node], parent: str = "") -> Text:
    text = Text(style=_STYLES.get(parent, ""))
    for number, node in enumerate(nodes, 1):
        if not isinstance(node, Element):
            text.append(printable(node))
            continue
        if text and node.tag in _BLOCK_TAGS:
            text.append("\n")
        text.append({"ol": f"{number}. ", "ul": "• ", "tr": "  "}.get(parent, ""))
        text.append(_text(node.children, node.tag))
    return text


class SceneError(CasekeepError):
    """The bot did not do what the story is about to say that it did."""


class Story:
    def __init__(self, harness: Harness, clock: StoryClock, narrator: Narrator) -> None:
        self._harness = harness
        self._slack = harness.slack
        self._clock = clock
        self._tell = narrator
        self._dana = self._slack.add_user("Dana", "external", organization="Acme")
        self._gus = self._slack.add_user("Gus", "external", organization="Globex")
        self._sam = self._slack.add_user("Sam")
        self._acme = self._slack.add_channel("ext-acme", connect=True)
        self._globex = self._slack.add_channel("ext-globex", connect=True)

    async def play(self) -> None:
        await self._harness.start(casekeep_staff=(self._sam.id,))
        await self._harness.link(self._acme, "Acme")
        await self._harness.link(self._globex, "Globex")
        first = await self._acme_reports()
        await self._sam_fixes(first)
        await self._acme_returns()
        await self._globex_asks()
        await self._page()
        await self._approval()
        await self._recall()
        await self._forget()

    async def _acme_reports(self) -> SlackMessage:
        await self._scene("Dana of Acme reports a fault")
        root, seen = await self._ask(self._dana, self._acme, _FAULT)
        _expect(not seen.supplied, "an empty memory supplied something")
        return root

    async def _sam_fixes(self, root: SlackMessage) -> None:
        await self._scene("Sam of support fixes it, and the thread resolves")
        self._tell.said(await self._settled(self._slack.post(self._sam, root, _FIX)))
        seen = await self._resolve(root)
        _expect(seen.procedures, "no fix was learned from the resolved thread")

    async def _acme_returns(self) -> None:
        await self._harness.stop()
        self._clock.skip(21)
        await self._harness.start()
        await self._scene("The bot restarts. Three weeks later, Acme is back")
        root, seen = await self._ask(self._dana, self._acme, _AGAIN)
        _expect(_has(seen, ItemKind.TICKET), "Acme's earlier ticket was not recalled")
        await self._resolve(root)

    async def _globex_asks(self) -> None:
        await self._scene("Gus of Globex asks the same, and gets nothing of Acme's")
        _, seen = await self._ask(self._gus, self._globex, _AGAIN)
        _expect(not seen.supplied, "memory supplied something to Globex")
        self._expect_no_leak()

    async def _page(self) -> None:
        await self._scene("It hits Acme a third time, and their page shows it", after_days=18)
        root = await self._settled(self._slack.post(self._dana, self._acme, _THIRD))
        self._tell.said(root)
        await self._settled(self._slack.react(self._dana, root))
        self._tell.did(self._dana, "gets the fix again and reacts with ✅. Daily upkeep runs")
        await self._settle(after_days=2)
        page = await self._harness.memory.for_customer("Acme").account()
        _expect(page.notes, "the page does not show the repeated tickets")
        self._tell.memory("noticed", [note.text for note in page.notes])

    async def _approval(self) -> None:
        await self._scene("Staff approve the fix for everyone, and now it helps Globex")
        cards = self._slack.answers(self._harness.staff_channel)
        proposals = await self._harness.memory.playbook.list(ProcedureStatus.PROPOSED)
        card = next((each for each in cards if "Approve" in each.labels), None)
        if card is None or not proposals:
            raise _missed("the fix was not proposed in the staff channel")
        self._tell.memory("proposed", proposals[0].steps)
        await self._settled(self._slack.click(self._sam, card, "Edit"))
        reworded = {"Name": "Renew the SSO certificate", "Steps, one on each line": _GENERAL_FIX}
        await self._settled(self._slack.submit(self._slack.modals(self._sam)[-1], reworded))
        await self._settled(self._slack.click(self._sam, card, "Approve"))
        self._tell.did(self._sam, f"rewords it and presses Approve in #{card.channel.name}")
        _, seen = await self._ask(self._gus, self._globex, _THIRD)
        _expect(_has(seen, ItemKind.PROCEDURE), "the approved fix did not reach Globex")
        self._expect_no_leak()

    async def _recall(self) -> None:
        await self._scene("See what is remembered")
        shown = await self._command("/recall SAML-4012")
        _expect("Forget" in shown.labels, "/recall found nothing")

    async def _forget(self) -> None:
        await self._scene("Erase it, with a receipt")
        preview = await self._command("/forget all")
        _expect("Erase" in preview.labels, "/forget offered nothing to erase")
        await self._settled(self._slack.click(self._sam, preview, "Erase"))
        self._tell.did(self._sam, "presses Erase")
        receipts = self._slack.answers(self._slack.dm(self._sam))
        _expect(receipts, "no receipt arrived")
        self._tell.said(receipts[0])
        _expect(not await self._harness.memory.for_customer("Acme").find(), "Acme was not erased")

    async def _scene(self, title: str, after_days: int = 0) -> None:
        await self._settle(after_days)
        self._tell.scene(title, self._clock())

    async def _ask(
        self, user: SlackUser, channel: SlackChannel, text: str
    ) -> tuple[SlackMessage, Inspection]:
        root = await self._slack.post(user, channel, text)
        self._tell.said(root)
        await self._settle()
        seen = await self._inspect(root)
        supplied = [one_line(f"{each.kind} {each.id}: {each.text}", 84) for each in seen.supplied]
        self._tell.memory("supplied", supplied or ["nothing"])
        _expect(self._slack.answers(root), "the bot did not reply")
        for answer in self._slack.answers(root):
            self._tell.said(answer)
        return root, seen

    async def _resolve(self, root: SlackMessage) -> Inspection:
        await self._settled(self._slack.react(root.user, root))
        self._tell.did(root.user, "reacts with ✅")
        seen = await self._inspect(root)
        _expect(seen.ticket.resolved_at, "the thread did not resolve")
        learned = [
            *(f"fact: {fact.key} = {fact.value}" for fact in seen.facts),
            *(f"procedure {each.id}, {each.track_record}" for each in seen.procedures),
        ]
        self._tell.memory("learned", ["; ".join([f"ticket {seen.ticket.id}", *learned])])
        return seen

    async def _command(self, line: str) -> SlackMessage:
        self._tell.did(self._sam, f"types {line} in #{self._acme.name}")
        shown = (await self._settled(self._slack.command(self._sam, self._acme, line))).messages
        _expect(shown, f"{line} got no reply")
        self._tell.said(shown[0])
        return shown[0]

    async def _inspect(self, root: SlackMessage) -> Inspection:
        if seen := await inspect(self._harness.bot.parts[Cases], root):
            return seen
        raise _missed("the question did not become a ticket")

    async def _settled(self, action: Awaitable[T]) -> T:
        result = await action
        await self._settle()
        return result

    async def _settle(self, after_days: int = 0) -> None:
        self._clock.skip(after_days)
        try:
            with self._tell.waiting():
                await self._harness.settle(_PATIENCE_SECONDS)
        except TimeoutError:
            raise _missed("the bot did not finish its work in time") from None

    def _expect_no_leak(self) -> None:
        told = " ".join(each.visible_text for each in self._slack.answers(self._globex))
        _expect("acme" not in told.lower(), "Globex was told something of Acme's")


def _has(seen: Inspection, kind: ItemKind) -> bool:
    return any(item.kind is kind for item in seen.supplied)


def _expect(happened: object, otherwise: str) -> None:
    if not happened:
        raise _missed(otherwise)


def _missed(what: str) -> SceneError:
    return SceneError(
        f"The demo stopped, because {what}. With --claude, check the key and the model. "
        "Otherwise this is a bug in Casekeep; please report it."
    )
