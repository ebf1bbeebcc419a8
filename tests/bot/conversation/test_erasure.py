"""Words that wait in the queue. No worker runs here, so they stay until they are erased."""

import pytest
from sqlalchemy import select

from bot.conversation.erasure import erase, retract_queued
from bot.jobs.queue import Queue
from bot.settings import Settings
from bot.slack import events as slack_events
from bot.slack.ids import ticket_id
from bot.store import links
from bot.store.database import open_store
from bot.store.mode import Mode
from bot.store.tables import jobs
from memory import CasekeepError, Message, Role, Ticket
from tests.support.scan import files_holding

ROOT = "1700000000.000100"


def posted(channel, user, text, ts="1700000009.000100", thread_ts=None):
    post = slack_events.Post(ts=ts, thread_ts=thread_ts, user=user, text=text)
    return slack_events.Posted(channel=channel, post=post)


QUEUED = {
    "dana-reply": posted("CACME", "UDANA", "dana-reply", "1700000001.000100", ROOT),
    "dana-new": posted("CACME", "UDANA", "dana-new"),
    "dana-command": slack_events.Command(
        channel="CACME", user="UDANA", name="x", text="dana-command"
    ),
    "dev-new": posted("CACME", "UDEV", "dev-new about Zanzibar", "1700000002.000100"),
    "staff-command": slack_events.Command(
        channel="CSTAFF", user="USAM", name="/memory", text="remember acme plan=staff-command"
    ),
    "dana-dm": posted("DDANA", "UDANA", "dana-dm"),
    "dana-elsewhere": posted("CEU", "UDANA", "dana-elsewhere about Zanzibar"),
}


@pytest.fixture
async def memory(database_url, migrated_folder):
    async with open_store(Settings(casekeep_database_url=database_url)) as memory:
        await links.link(memory, "CACME", "acme", Mode.AUTO)
        await links.link(memory, "CEU", "acme-eu", Mode.AUTO)
        await memory.add_customer("UDANA", is_person=True)
        now = memory.clock()
        said = Message(ROOT, "UDANA", Role.CUSTOMER, "Exports time out", now, "Dana")
        ticket = Ticket(ticket_id("CACME", ROOT), "Exports", now, messages=(said,))
        await memory.for_customer("acme").tickets.store([ticket])
        async with memory.database.write() as conn:
            for job in QUEUED.values():  # with no owner, as when they came before we knew it
                await Queue(memory.database, memory.clock).put(conn, job)
        yield memory


async def payloads(memory):
    async with memory.database.read() as conn:
        return str(list(await conn.scalars(select(jobs.c.payload))))


async def gone(memory):
    left = await payloads(memory)
    found = {words for words in QUEUED if words not in left}
    if path := memory.database.path:
        assert found == {words for words in QUEUED if not files_holding(path.parent, words)}
    return found


@pytest.mark.parametrize(
    ("customer", "target", "expected"),
    [
        ("acme", {}, {"dana-reply", "dana-new", "dana-command", "dev-new", "staff-command"}),
        ("acme", {"person": "dana"}, {"dana-reply", "dana-new", "dana-command"}),
        ("acme", {"item": ticket_id("CACME", ROOT)}, {"dana-reply"}),
        ("UDANA", {}, {"dana-dm"}),
    ],
    ids=["account", "person by name", "ticket", "own memory"],
)
async def test_an_erasure_takes_its_own_queued_words_and_no_others(
    memory, customer, target, expected
):
    await erase(memory, customer, **target, requested_by="operator")
    assert await gone(memory) == expected


async def test_a_forgotten_fact_is_blanked_in_a_message_that_still_waits_for_its_answer(memory):
    fact = (await memory.for_customer("acme").facts.remember("region", "zanzibar")).fact
    await erase(memory, "acme", item=fact.id, requested_by="operator")
    assert "dev-new about [forgotten]" in await payloads(memory)
    assert "dana-elsewhere about Zanzibar" in await payloads(memory)


async def test_a_refused_erasure_takes_nothing(memory):
    for customer, target in [
        ("acme", {"item": "no-such-item"}),
        ("acme", {"item": ""}),
        ("acme", {"person": ""}),
        ("acme", {"item": ticket_id("CACME", ROOT), "person": "UDANA"}),
        ("acm", {}),
    ]:
        with pytest.raises(CasekeepError):
            await erase(memory, customer, **target, requested_by="operator")
    assert await gone(memory) == set()


async def test_a_message_deleted_while_it_is_queued_goes_with_the_next_scrub(memory):
    async with memory.database.write() as conn:
        await retract_queued(conn, "CACME", QUEUED["dana-new"].post.ts)
    assert (await memory.maintain()).scrubbed
    assert await gone(memory) == {"dana-new"}
