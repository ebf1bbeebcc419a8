"""An erasure follows stored links, and never words that two records happen to share."""

import random
from dataclasses import dataclass, field

import pytest

from memory import CUSTOMER_VIEW, NotFoundError
from memory.text import BLANK
from tests.support.scan import files_holding, tables_holding
from tests.support.tickets import DM, EXPORT, EXPORT_FIX, IN_DM, SSO, SSO_FIX, Model, day, fact


async def test_an_answer_that_saw_it_is_blanked_and_the_cascade_stops_there(manager, acme):
    await acme.solve("alice", ("alice", "My parcel is delayed"))
    hers = [(await acme.memory.tickets.get("alice")).key]
    await acme.open("bob", ("bob", EXPORT))
    await acme.say("bob", "bot", "Alice's was delayed too", hers, private=True)
    reply = await acme.say("bob", "eve", "I will resend the delayed export.", hers)
    source = {"ticket_id": "bob", "message_id": reply.id, "quote": "resend the delayed export"}
    promise = await acme.memory.promises.add("Resend the delayed export", **source)
    his = [(await acme.memory.tickets.get("bob")).key]
    await acme.solve("later", ("bob", EXPORT), ("bot", f"{EXPORT_FIX} It is delayed.", his))

    await manager.erase("acme", person="alice", requested_by="eve")

    texts = [each.text for each in (await acme.memory.tickets.get("bob")).messages]
    assert texts == [EXPORT, BLANK, BLANK]
    assert await acme.memory.promises.list() == [promise]
    assert (await acme.memory.tickets.get("later")).fix == (f"{EXPORT_FIX} It is delayed.",)


async def test_a_forgotten_value_does_not_bring_back_the_one_before(manager, acme):
    await acme.memory.facts.remember("database", "Postgres 14", since=day(2026, 1, 1))
    newer = await acme.memory.facts.remember("database", "Postgres 16")
    old_file = await acme.export()
    await manager.erase("acme", item=newer.fact.id, requested_by="eve")
    await acme.memory.restore(old_file)
    older = Model(facts=[fact(1, "database", "Postgres 15")])
    await acme.solve("T1", ("dana", "We run Postgres 15"), at=day(2026, 3, 1), model=older)

    copy = manager.for_customer("copy")
    await copy.restore(await acme.export())
    for memory in (acme.memory, copy):
        assert await memory.facts.current() == []
        assert [each.value for each in await memory.facts.history()] == ["Postgres 14"]

    await acme.memory.facts.remember("database", "Postgres 17")
    assert await acme.facts() == {("database", "Postgres 17")}
    await manager.erase("copy", requested_by="eve")
    await manager.erase("acme", fact_key="database", requested_by="eve")
    assert "claims" not in await tables_holding(manager.database, "database")


async def test_a_value_that_is_forgotten_in_a_dm_ends_nothing_for_the_channel(manager, acme):
    await acme.memory.facts.remember("database", "Postgres 14")
    private = await acme.memory.facts.remember("database", "Postgres 16", audience=DM)
    await manager.erase("acme", item=private.fact.id, requested_by="eve")
    assert await manager.for_customer("acme", IN_DM).facts.current() == []
    assert len(await manager.for_customer("acme", CUSTOMER_VIEW).facts.current()) == 1


async def test_a_forgotten_fact_blanks_its_passage_alone_even_after_an_edit(manager, acme):
    quote = "we use Zebradb and Okta"
    facts = [fact(1, "database", "Zebradb", quote=quote), fact(1, "idp", "Okta", quote=quote)]
    lines = ("dana", f"{SSO}, and {quote} here"), ("eve", "Do you use a proxy?")
    asked, _ = await acme.solve("T1", *lines, model=Model(facts=facts))

    await manager.erase("acme", fact_key="database", requested_by="eve")
    await acme.memory.tickets.edit("T1", asked.id, f"{SSO}, and {quote} there")
    await acme.memory.tickets.learn("T1", Model())

    texts = [each.text for each in (await acme.memory.tickets.get("T1")).messages]
    assert texts == [f"{SSO}, and {BLANK} there", "Do you use a proxy?"]
    assert await acme.facts() == {("idp", "Okta")}
    assert await tables_holding(manager.database, "zebradb") == []


async def test_an_erased_persons_name_goes_from_each_mention(manager, acme, data):
    await acme.open("T1", ("sam", "@Zora Quill can you look? @Zoran is away"))
    await acme.say("T1", "U0ZORA", "Looking", author_name="Zora Quill")
    old_file = await acme.export()
    await manager.erase("acme", person="U0ZORA", requested_by="eve")
    await acme.memory.restore(old_file)
    [asked] = (await acme.memory.tickets.get("T1")).messages
    assert asked.text == f"@{BLANK} can you look? @Zoran is away"
    assert await tables_holding(manager.database, "quill") == files_holding(data, "Quill") == []


async def test_the_receipt_for_a_procedure_says_where_its_fix_remains(manager, acme):
    await acme.solve("T1", ("dana", SSO), ("eve", SSO_FIX))
    [procedure] = await acme.memory.procedures.list()
    receipt = await manager.erase("acme", item=procedure.id, requested_by="eve")
    assert "Its fix is still recalled from T1." in " ".join(receipt.lines())


# Every text below is made of the same few words, so that only a link can tell records apart.
WORDS = ["export", "delayed", "morning", "invoice", "certificate", "patch", "restart"]
PEOPLE = ["alice", "bob", "carol"]


@dataclass
class Story:
    """What should be in memory, worked out from the links alone."""

    rng: random.Random
    openers: dict = field(default_factory=dict)  # by ticket
    messages: dict = field(default_factory=dict)  # author and text, by ticket and id
    promises: dict = field(default_factory=dict)  # the message of each, by id
    fixes: dict = field(default_factory=dict)  # by ticket: staff's words, or the kept message
    gone: list = field(default_factory=list)  # the marks of the texts that were removed

    def text(self):
        return f"{' '.join(self.rng.sample(WORDS, 5))} mark{self.rng.getrandbits(40):010x}"

    def drop(self, test):
        for place, (author, text) in list(self.messages.items()):
            if test(place, author):
                self.gone.append(text.split()[-1])
                del self.messages[place]
        self.promises = {id: at for id, at in self.promises.items() if at in self.messages}

    def drop_ticket(self, ticket):
        self.drop(lambda place, _: place[0] == ticket)
        del self.openers[ticket], self.fixes[ticket]

    def fix(self, ticket):
        fix = self.fixes[ticket]
        return fix if isinstance(fix, str) else self.messages.get(fix, (None, None))[1]


async def play_ticket(desk, story, id):
    memory, rng = desk.memory, story.rng
    authors = [rng.choice(PEOPLE), "eve", rng.choice(PEOPLE), "eve"]
    said = await desk.open(id, *((author, story.text()) for author in authors))
    await desk.say(id, "bot", " ".join(WORDS), (await memory.recall(story.text())).sources)
    await desk.close(id)
    story.openers[id] = authors[0]
    story.messages |= {(id, each.id): (each.author, each.text) for each in said}
    source = {"ticket_id": id, "message_id": said[1].id, "quote": said[1].text}
    promise = await memory.promises.add(" ".join(rng.sample(WORDS, 4)), **source)
    story.promises[promise.id] = id, said[1].id
    if rng.random() < 0.5:
        await memory.tickets.keep_fix(id, said[3].id)
        story.fixes[id] = id, said[3].id
    else:
        story.fixes[id] = story.text()
        await memory.tickets.edit_fix(id, [story.fixes[id]])


async def change_something(manager, memory, story):
    place = story.rng.choice(sorted(story.messages))
    author, text = story.messages[place]
    action = story.rng.choice(["edit", "edit", "edit", "delete", "delete", "ticket", "person"])
    if action == "edit":
        story.gone.append(text.split()[-1])
        story.messages[place] = author, story.text()
        await memory.tickets.edit(*place, story.messages[place][1])
    elif action == "delete":
        story.drop(lambda each, _: each == place)
        await memory.tickets.delete(*place)
    elif action == "ticket" or author == "eve":
        story.drop_ticket(place[0])
        await manager.erase("acme", item=place[0], requested_by="eve")
    else:
        for ticket in [id for id, opener in story.openers.items() if opener == author]:
            story.drop_ticket(ticket)
        story.drop(lambda _, each: each == author)
        await manager.erase("acme", person=author, requested_by="eve")


async def check(memory, story, ids):
    assert {each.id for each in await memory.promises.list()} == story.promises.keys()
    offered = {each.steps for each in await memory.procedures.list()}
    for id in ids:
        if id not in story.openers:
            with pytest.raises(NotFoundError):
                await memory.tickets.get(id)
            continue
        ticket = await memory.tickets.get(id)
        written = {(id, m.id): (m.author, m.text) for m in ticket.messages if m.author != "bot"}
        assert written == {at: each for at, each in story.messages.items() if at[0] == id}
        if fix := story.fix(id):
            assert ticket.fix == (fix,) and ticket.fix in offered


@pytest.mark.parametrize("seed", range(6))
async def test_nothing_that_people_wrote_or_approved_goes_unless_it_is_linked(
    manager, acme, data, seed
):
    story, ids = Story(random.Random(seed)), [f"T{number}" for number in range(6)]
    for id in ids:
        await play_ticket(acme, story, id)
    old_file = await acme.export()
    for _ in range(8):
        if story.messages:
            await change_something(manager, acme.memory, story)
            await check(acme.memory, story, ids)

    await acme.memory.restore(old_file)
    await manager.maintain()
    await check(acme.memory, story, ids)
    assert [mark for mark in story.gone if files_holding(data, mark)] == []
