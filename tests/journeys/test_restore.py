"""A restore never widens or repeats, whether the store that it replaces is there or is lost."""

from contextlib import asynccontextmanager

import pytest
from sqlalchemy import select

from bot.conversation.cases import Cases
from bot.operations.backup import back_up
from bot.operations.restore import restore_backup
from bot.row_copy import TABLES
from bot.store.channels import Channels
from bot.store.database import open_store
from memory import IssueKind, IssueState, Procedure, Section
from tests.journeys.test_workspace import home_of
from tests.support.scan import files_holding, tables_holding
from tests.support.world import SSO

either_store = pytest.mark.parametrize("is_lost", [False, True], ids=["kept", "lost"])


@asynccontextmanager
async def undone(world, folder, *, is_lost=False):
    """Backs up on the way in, and restores on the way out. What Slack sent meanwhile is gone."""
    settings = world.harness.settings
    await back_up(settings, world.memory, folder / "backup.db")
    yield
    await world.stop()
    world.clock.advance(minutes=10)
    elsewhere = {"casekeep_data_dir": folder / "new", "casekeep_database_url": None}
    changes = elsewhere if is_lost else {}
    settings = settings.model_copy(update=changes)
    await restore_backup(settings, folder / "backup.db", overwrite=True, clock=world.clock)
    await world.slack.events.resume()
    await world.start(**changes)
    await world.hurry()


async def go_down(world):
    await world.stop()
    world.slack.events.drop()


async def thread_of(world, root):
    case, _ = await world.harness.bot.parts[Cases].locate(root.channel.id, root.ts)
    return case.thread


async def records(world):
    busy = {"jobs", "seen", "cards", "channels", "customers", "changes", "scrubs"}
    async with open_store(world.harness.settings) as memory, memory.database.read() as conn:
        tables = (table for table in TABLES if table.name not in {*busy, "applied_erasures"})
        return {t.name: sorted(map(repr, await conn.execute(select(t)))) for t in tables}


async def test_what_was_withdrawn_since_the_backup_stays_withdrawn(world, tmp_path):
    memory, acme = world.memory, world.memory.for_customer("acme")
    docs = {name: [Section(name, name, f"All about {name}word")] for name in ("pricing", "legacy")}
    await memory.docs.replace("handbook", docs)
    issue = await memory.issues.add(IssueKind.OUTAGE, "Exports", wording="Exports are down.")
    await world.solve(world.dana, world.acme)
    [solved] = await world.tickets("acme")
    promise = await acme.promises.add("Send the report")
    asked = await world.say(world.dana, world.acme, "Our tenant zebraword cannot export")
    [answer] = world.slack.answers(asked)

    async with undone(world, tmp_path):
        await world.slack.edit(asked, "Our tenant cannot export")
        await world.click(world.dana, answer, "Not helpful")
        await world.link(world.globex, "initech", "draft")
        await world.command(world.sam, world.staff, "/memory pause")
        await memory.docs.replace("handbook", {"pricing": docs["pricing"]}, staff_only=True)
        await memory.issues.change(issue, state=IssueState.CLOSED)
        await acme.tickets.reject_fix(solved.id)
        await acme.promises.done(promise.id)
        await world.wait(minutes=1)
        before, posts = await records(world), len(world.slack.posts)

    assert await records(world) == before
    assert before["poor_ratings"] and before["switches"] == ["('paused',)"]
    link = await Channels(world.memory.database).find(world.globex.id)
    assert (link.account, link.mode) == ("initech", "draft")
    for word in ("zebraword", "legacyword"):
        assert not await tables_holding(world.memory.database, word)
        assert not files_holding(world.harness.settings.casekeep_data_dir, word)
    assert len(world.slack.posts) == posts


async def test_what_staff_taught_or_retired_stays_and_an_imported_runbook_goes(world, tmp_path):
    await world.solve(world.dana, world.acme, "CSV exports time out", "Split the export by month.")
    async with undone(world, tmp_path):
        home = await home_of(world, world.sam)
        await world.click(world.sam, home, "Use for all customers")
        await world.click(world.sam, home, "Approve")
        [taught] = await world.memory.playbook.list()
        runbooks = [Procedure(id, f"Clear the {id}", ("Press Clear.",)) for id in ("cache", "log")]
        await world.memory.playbook.add(runbooks)
        await world.memory.playbook.retire("log")
    kept = {each.id: each.status for each in await world.memory.playbook.list()}
    assert kept == {taught.id: "approved", "log": "retired"}


async def test_without_the_old_store_the_bot_starts_paused_and_says_why(world, tmp_path):
    async with undone(world, tmp_path, is_lost=True):
        pass
    [notice] = world.cards
    assert "no store to compare" in notice.text and "/memory resume" in notice.text
    unanswered = await world.say(world.dana, world.acme, SSO)
    await world.command(world.sam, world.staff, "/memory resume")
    answered = await world.say(world.gus, world.globex, SSO)
    assert (len(world.replies(unanswered)), len(world.replies(answered))) == (0, 1)


async def test_a_wrong_link_that_came_back_shows_and_erases_nothing_in_the_pause(world, tmp_path):
    await world.solve(world.dana, world.acme)
    await world.link(world.globex, "acme")
    async with undone(world, tmp_path, is_lost=True):
        await world.link(world.globex, "globex")
    for command in ("recall Okta", "forget Okta"):
        shown = (await world.mention(world.gus, world.globex, command)).text
        assert "paused" in shown and "rotated" not in shown
    assert "rotated" in (await world.command(world.sam, world.acme, "/recall Okta")).text


@either_store
async def test_a_draft_that_was_sent_since_cannot_be_sent_again(world, tmp_path, is_lost):
    await world.link(world.acme, "acme", "draft")
    sent = await world.say(world.dana, world.acme, SSO)
    waiting = await world.say(world.dev, world.acme, "How do I add a seat?")
    card = world.cards[0]
    async with undone(world, tmp_path, is_lost=is_lost):
        await world.click(world.sam, card, "Send")

    assert "Send" not in card.labels
    assert (len(world.replies(sent)), len(world.replies(waiting))) == (1, 0)
    assert not (await thread_of(world, sent)).waiting_since
    assert (await thread_of(world, waiting)).remind_at


@either_store
async def test_slack_is_read_since_the_backup_and_nothing_is_said_twice(world, tmp_path, is_lost):
    dana, acme, dm = world.dana, world.acme, world.slack.dm(world.mo)
    taken = await world.say(dana, acme, "Exports hang")
    async with undone(world, tmp_path, is_lost=is_lost):
        answered = await world.say(dana, acme, "How do I add a seat?")
        solved = await world.say(dana, acme, "Where are the invoices?")
        await world.click(dana, world.slack.answers(solved)[0], "Resolved")
        handed_off = await world.say(dana, acme, "I need a human")
        await world.say(world.sam, taken, "I am looking at it.")
        await world.say(world.mo, dm, "How do I reset my password?")
        await world.mention(world.sam, world.globex, "mode draft")
        await world.command(world.sam, world.globex, "/memory mode auto")
        await world.mention(world.sam, world.staff, "exports")
        await go_down(world)
        missed = await world.slack.post(world.dev, acme, SSO)
        posts, told = len(world.slack.posts), len(world.slack.ephemerals(world.sam))

    assert len(world.slack.ephemerals(world.sam)) == told
    assert (await Channels(world.memory.database).find(world.globex.id)).mode == "auto"
    assert len(world.slack.posts) == posts + 1  # the notice to staff, or else the missing answer
    await world.command(world.sam, world.staff, "/memory resume")
    posts = len(world.slack.posts)
    await world.wait(minutes=1)
    assert bool((await thread_of(world, missed)).waiting_since) == is_lost
    assert not (await thread_of(world, answered)).waiting_since
    assert (await thread_of(world, solved)).resolved
    assert (await thread_of(world, handed_off)).needs_person
    await world.slack.open_home(world.sam)
    await world.settle()
    assert "I need a human" in world.slack.home(world.sam).visible_text

    for root in (taken, handed_off):
        await world.say(dana, root, "Is there any news on this?")
    assert len(world.slack.posts) == posts
    await world.say(dana, answered, "And how do I remove one?")
    assert len(world.replies(answered)) == 2


async def test_a_dm_that_was_missed_is_answered_after_the_pause(world, tmp_path):
    dm = world.slack.dm(world.mo)
    async with undone(world, tmp_path, is_lost=True):
        await world.say(world.mo, dm, "How do I reset my password?")
        await go_down(world)
        await world.slack.post(world.mo, dm, SSO)
    assert len(world.replies(dm)) == 1
    await world.command(world.sam, world.staff, "/memory resume")
    await world.wait(minutes=1)
    assert len(world.replies(dm)) == 2


async def test_a_card_from_after_the_backup_is_blanked_by_a_later_erasure(world, tmp_path):
    async with undone(world, tmp_path):
        await world.say(world.dana, world.acme, "I need a human for zebraword")
    [card] = world.cards
    assert "zebraword" in card.visible_text
    await world.memory.erase("acme", requested_by="operator")
    await world.wait(minutes=1)
    assert "zebraword" not in card.visible_text
