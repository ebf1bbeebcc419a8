"""Plays the scripted week through the real bot.

The scripted model is a perfect reader: it reports each promise that is in its prompt, and no other.
"""

import re
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from random import Random

from sqlalchemy import text

from benchmarks.speed import history
from benchmarks.speed import week_script as script
from memory import Section, Summary
from tests.support.claude_replies import Script, call, say, structured
from tests.support.claude_wire import compose
from tests.support.world import World

PAST_TICKETS, DOC_SECTIONS = 8, 72
_PAUSES = (6, 21)  # minutes at which the clock stops in a quiet thread, so that timers fire on time


class Model:
    def __init__(self, world: World, lines: list[script.Line]) -> None:
        self.calls = []
        self.newest: script.Line  # of the customers' lines
        self._clock, self._lines = world.clock, lines
        for each in (e for e in vars(world.claude).values() if isinstance(e, Script)):
            each.default = self._reply

    def _reply(self, request):
        kind = request.schema["title"] if request.is_structured else "Turn"
        writers = {
            "Turn": self._turn,
            "PromiseReading": self._promises,
            "ProposedSummary": self._summary,
            "ProposedPage": self._page,
        }
        reply = writers[kind](request)
        self.calls.append((kind, self._clock().timestamp(), request, reply))
        return reply

    def _turn(self, request):
        line, used = self.newest, [each.name for each in request.tool_results]
        if line.decision == script.LOOK_UP and used.count(script.LOOK_UP) < 2:  # one is supplied
            return call(script.LOOK_UP, query=line.text.partition(".")[0])
        if line.decision == script.RESOLVE and script.RESOLVE not in used:
            return call(script.RESOLVE)
        if line.decision == script.HAND_OFF:
            note, message = "It needs a look at our logs.", "An engineer will take this over."
            return call(script.HAND_OFF, reason="staff_only", note=note, message=message)
        if line.decision in (script.TELL, script.SILENCE):
            return call(line.decision)
        if line.promise and "name_promise" in request.tool_names:
            return say(line.answer) + call("name_promise", text=line.promise)
        return say(line.answer)

    def _promises(self, request):
        given = request.user_text
        new = " ".join(re.findall(r"<new_message.*?</new_message>", given, re.DOTALL))
        made = [{"quote": each, "text": each, "due": None} for each in self._made(new)]
        kept = [{"quote": q, "promise_id": id} for q, id in self._kept(new, given, r"(\S+): ")]
        return structured(made=made, kept=kept)

    def _summary(self, request):
        known, _, thread = request.user_text.partition("# The thread")
        said = [e for e in self._lines if e.ticket == self._ticket_of(thread) and e.text in thread]
        steps = [each.text for each in said if each.actor == script.ENGINEER and not each.promise]
        is_open = known.partition("# Open promises")[2].partition("\n# ")[0]
        return structured(
            summary=said[0].text,
            fix=[{"text": each, "quote": each} for each in steps[-2:]],
            action_items=[
                {"text": each, "quote": each, "ours": True}
                for each in self._made(thread)
                if each not in known
            ],
            promises_kept=[
                {"quote": quote, "number": int(number)}
                for quote, number in self._kept(thread, is_open, r"(\d+)\W+")
            ],
        )

    def _page(self, request):
        tickets = re.findall(r"^\W*(\d+)\W.*?, outcome \w+: (.+?) \|", request.user_text, re.M)
        evidence = [{"ticket": int(number), "quote": quote} for number, quote in tickets[-2:]]
        note = "Their scheduled jobs tend to fail after a change to the network or an upgrade."
        kinds = ("background", "problem", "pattern", "preference")
        return structured(notes=[{"kind": e, "text": note, "evidence": evidence} for e in kinds])

    def _ticket_of(self, thread: str) -> int:
        return next(e.ticket for e in self._lines if "What now?" in e.text and e.text in thread)

    def _made(self, given: str) -> list[str]:
        return [each.promise for each in self._lines if each.promise and each.promise in given]

    def _kept(self, given: str, listed: str, label: str) -> list[tuple[str, str]]:
        """Each keeping message's words, with the label of its promise among the open ones."""
        return [
            (each.text, found[1])
            for each in self._lines
            if each.keeps and each.text in given
            if (found := re.search(rf"^\W*{label}.*{re.escape(each.keeps[:-1])}", listed, re.M))
        ]


async def play(folder: Path) -> dict:
    """Returns each call to the model, and each stored promise."""
    customers, lines = script.week()
    async with World.open(folder / "store") as world:
        model = Model(world, lines)
        rooms = await _set_up(world)
        today = world.clock().replace(hour=0, minute=0, second=0, microsecond=0)
        monday = today + timedelta(days=14 - today.weekday())

        async def go_to(minute: int) -> None:
            if (gap := (monday + timedelta(minutes=minute) - world.clock()).total_seconds()) > 0:
                await world.wait(seconds=gap)

        await go_to(0)
        model.calls.clear()  # the first page of each customer is written once, and not each week
        world.claude.requests.clear()
        roots, drafts = {}, {}
        midnights = range(script.DAY, 7 * script.DAY + 1, script.DAY)
        for minute in sorted({*_pauses(lines), *midnights, *(line.minute for line in lines)}):
            await go_to(minute)
            for line in (each for each in lines if each.minute == minute):
                person, channel = rooms[customers[line.ticket]]
                if line.actor == script.CUSTOMER:
                    model.newest, cards = line, len(world.cards)
                    said = await world.say(person, roots.get(line.ticket, channel), line.text)
                    roots.setdefault(line.ticket, said)
                    drafts[line.ticket] = [e for e in world.cards[cards:] if "Send" in e.labels]
                elif line.actor == script.ENGINEER:
                    await world.say(world.sam, roots[line.ticket], line.text)
                elif line.actor == script.SEND:
                    await world.click(world.sam, drafts[line.ticket][-1], "Send")
                else:
                    await world.check(person, roots[line.ticket])
        assert len(model.calls) == len(world.claude.requests) and not world.claude.rejected
        async with world.memory.database.read() as conn:
            promises = await conn.execute(text("SELECT text, done_at IS NOT NULL FROM promises"))
            return {
                "calls": [_record(*e) for e in model.calls],
                "promises": [*map(list, promises)],
            }


def _pauses(lines: list[script.Line]) -> list[int]:
    return [
        line.minute + pause
        for line in lines
        for pause in _PAUSES
        if line.actor in (script.ENGINEER, script.SEND)
        and not any(e.ticket == line.ticket and 0 < e.minute - line.minute < pause for e in lines)
    ]


def _record(kind, at, request, reply):
    written = compose(reply, request)["usage"]["output_tokens"]
    return {"kind": kind, "at": at, "body": request.body, "output_tokens": written}


async def _set_up(world: World):
    """Loads docs and each customer's history. Returns each customer's person and channel."""
    random, rooms = Random(0), {}
    sections = [
        Section(f"page-{number}.md", history.question(random).partition(".")[0], _page(random))
        for number in range(DOC_SECTIONS)
    ]
    await world.memory.docs.replace("docs", {each.document: [each] for each in sections})
    for name in script.CUSTOMERS:
        channel = world.slack.add_channel(f"ext-{name}", connect=True)
        rooms[name] = world.slack.add_user(f"Pat of {name}", "external", organization=name), channel
        await world.link(channel, name, "draft" if name in script.IN_DRAFT_MODE else "auto")
        await world.memory.for_customer(name).tickets.store(
            [
                replace(each, summary=Summary(each.summary.text, fix=each.summary.fix))
                for each in history.tickets(name, PAST_TICKETS)
            ]
        )
    await world.memory.catch_up_index()
    return rooms


def _page(random: Random) -> str:
    return f"{history.detail(random, 4)}\n\n{history.advice(random, 6)}"
