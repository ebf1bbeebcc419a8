import json
import sys
from pathlib import Path

import pytest
from sqlalchemy import func, select

from bot import logs
from bot.agent.mcp.servers import McpServers
from bot.conversation.parser import MessageParser
from bot.jobs.job import JobError
from bot.operations.backup import back_up
from bot.operations.restore import restore_backup
from bot.store.tables import jobs
from memory import Closure, Message, Role, Stored, Ticket
from tests.support.claude_replies import Gate, call, overloaded, say, structured
from tests.support.scan import files_holding, stored_vectors, tables_holding, vectors_on_disk
from tests.support.world import SSO

SHOP = Path(__file__).parents[2] / "examples" / "shop_server.py"


async def held(world, *canaries):
    """Those that are in any table or, on SQLite, in any byte of the data folder."""
    database, folder = world.memory.database, world.harness.settings.casekeep_data_dir
    return {
        each
        for each in canaries
        if await tables_holding(database, each) or files_holding(folder, each)
    }


def vectors(world, keys=None):
    """Empty on PostgreSQL, whose files are not ours."""
    folder = world.harness.settings.casekeep_data_dir
    found = stored_vectors(folder, keys)
    assert found or world.memory.database.is_postgres
    assert vectors_on_disk(folder, found) == found
    return found


def still_on_disk(world, found):
    return vectors_on_disk(world.harness.settings.casekeep_data_dir, found)


async def failed_jobs(world):
    async with world.memory.database.read() as conn:
        return await conn.scalar(select(func.count()).where(jobs.c.failed_at.is_not(None)))


async def post_that_fails(world, user, where, text):
    """A message that the bot cannot take in, so its words stay in a failed job."""

    async def broken(*_):
        raise JobError("broken", permanent=True)

    before = await failed_jobs(world)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(MessageParser, "parse", broken)
        message = await world.say(user, where, text)
    assert await failed_jobs(world) == before + 1
    return message


async def erase_by_mention(world, user, what):
    [preview] = await world.mention(user, world.acme, f"forget {what}")
    return (await world.click(user, preview, "Erase")).text


async def test_an_account_is_erased_with_all_that_is_in_play_and_stays_erased(world, tmp_path):
    shop = {
        "command": sys.executable,
        "args": [str(SHOP)],
        "allow": ["get_order"],
        "bind": {"account_id": "customer"},
    }
    (config := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"shop": shop}}))
    await world.start(casekeep_mcp_config=config, casekeep_notebook=True)
    await world.link(world.globex, "acme-eu")
    await world.solve(world.gus, world.globex, "Invoices print bystanderword", "Update the driver.")
    await world.memory.catch_up_index()
    theirs = vectors(world)

    [get_order] = [tool.name for tool in world.harness.bot.parts[McpServers].tools()]
    world.claude.answers.add(
        call(get_order, order_id="A-1002")
        + call("memory", command="create", path="/memories/index.md", file_text="pageword")
        + call("take_note", plan="planword"),
        "Try answerword.",
    )
    log = world.slack.add_file("sync.log", "ERROR fileword")
    root = await world.say(world.dana, world.acme, "Sync fails on our askedword", files=[log])
    await world.say(world.sam, root, "Restart the connector with fixword.")
    facts = [{"message": 1, "key": "platform", "value": "askedword"}]
    world.claude.extractions.add(structured(summary="summaryword", fix=["fixword"], facts=facts))
    await world.check(world.dana, root)

    await world.link(world.acme, "acme", "draft")
    world.claude.answers.add("Maybe draftword.")
    await world.say(world.dev, world.acme, "Why is the dashboard blank?")
    await world.say(world.sam, world.cards[-1], "noteword")
    await post_that_fails(world, world.dev, world.acme, "What about failedword?")
    now, acme = world.clock(), world.memory.for_customer("acme")
    old_file = [
        Ticket(
            f"T-{n}",
            f"Printer {n}",
            now,
            messages=(Message("1", "lee", Role.CUSTOMER, f"importedword jams tray {n}", now),),
            resolved_at=now,
            closure=Closure.IMPORTED,
        )
        for n in range(250)
    ]
    await acme.tickets.store(old_file)
    await world.memory.catch_up_index()
    export = [record async for record in acme.export()]
    await back_up(world.harness.settings, world.memory, tmp_path / "before.db")

    kinds = ("asked", "answer", "fix", "summary", "plan", "page", "file", "draft", "note", "failed")
    canaries = {f"{kind}word" for kind in kinds} | {"importedword", "ZX-4471-0093"}
    assert await held(world, *canaries) == canaries
    ours = vectors(world) - theirs

    assert "Say what to forget" in (await world.mention(world.dana, world.acme, "forget")).text
    asked = await world.mention(world.dana, world.acme, "forget all")
    assert "Nothing is erased yet" in asked.text
    await world.click(world.sam, world.cards[-1], "Erase")
    [receipt] = world.replies(world.slack.dm(world.dana))
    assert "252 tickets" in receipt
    assert await held(world, *canaries, "bystanderword") == {"bystanderword"}
    assert still_on_disk(world, ours | theirs) == theirs

    posts = len(world.slack.posts)
    await world.slack.redeliver(root)
    await world.start()
    await world.settle()
    acme = world.memory.for_customer("acme")
    assert set(await acme.tickets.store(old_file)) == {Stored.ERASED}
    assert Stored.IMPORTED not in await acme.restore(export)
    assert await held(world, *canaries) == set()

    await world.stop()
    await restore_backup(
        world.harness.settings, tmp_path / "before.db", overwrite=True, clock=world.clock
    )
    await world.start(casekeep_mcp_config=None)
    await world.settle()
    assert await held(world, *canaries, "bystanderword") == {"bystanderword"}
    assert still_on_disk(world, ours) == set()
    assert len(world.slack.posts) == posts

    await world.link(world.acme, "acme")
    again = await world.say(world.dana, root, f"{world.at_bot} sync fails again")
    assert len(world.slack.posts) == posts + 1
    assert (await world.tickets("acme"))[0].messages[0].id == again.ts
    assert not any(word in world.prompts[-1].text for word in canaries)
    assert await held(world, *canaries) == set()


async def test_forget_me_takes_one_persons_words_and_leaves_their_colleagues(world):
    await world.solve(world.dana, world.acme, "Sync fails on danaword", "Use fixword.")
    root = await world.say(world.dev, world.acme, "Exports time out on devword")
    world.claude.answers.add("So echoword is down too.")
    log = world.slack.add_file("trace.log", "fileword")
    await world.say(world.dana, root, "Same here on echoword, why?", files=[log])
    await post_that_fails(world, world.dana, root, "And failedword?")
    await world.memory.catch_up_index()
    ours = vectors(world, {(await world.tickets("acme"))[0].key})
    canaries = {"danaword", "fixword", "echoword", "fileword", "failedword"}
    assert await held(world, *canaries) == canaries

    assert "Erased" in await erase_by_mention(world, world.dana, "me")
    assert await held(world, *canaries, "devword") == {"devword"}
    assert still_on_disk(world, ours) == set()

    await world.start()
    await world.say(world.dev, root, "Is there any news on the exports?")
    assert "devword" in world.prompts[-1].text
    assert await held(world, *canaries) == set()


async def test_a_forgotten_ticket_takes_the_answers_that_drew_on_it(world):
    await world.solve(world.dana, world.acme, SSO, "Upload the certificate with fixword.")
    await world.link(world.acme, "acme", "draft")
    world.claude.answers.add("Last time fixword helped.")
    await world.say(world.dev, world.acme, f"{SSO}, keptword")
    past, _ = await world.tickets("acme")
    assert await held(world, "fixword")

    await erase_by_mention(world, world.dana, past.id)
    assert await held(world, "fixword", "keptword") == {"keptword"}
    await world.wait(minutes=1)  # the thread whose draft went gets another
    assert "Send" in world.cards[-1].labels
    assert "fixword" not in world.cards[-1].visible_text + world.prompts[-1].text


async def test_a_forgotten_fact_is_not_learned_again_from_an_older_thread(world):
    facts = [{"message": 1, "key": "region", "value": "Zanzibar"}]
    older = await world.say(world.dana, world.acme, "Exports are slow in our region Zanzibar")
    await world.solve(world.dana, world.acme, "Our region is Zanzibar, SSO fails", facts=facts)
    known = world.memory.for_customer("acme").facts
    [fact] = await known.current()

    assert "still mentioned" in await erase_by_mention(world, world.dana, fact.id)
    world.claude.extractions.default = structured(summary="Exports were slow", facts=facts)
    await world.check(world.dana, older)
    assert (await world.tickets("acme"))[0].summary.text == "Exports were slow"
    assert not await known.history()


async def test_work_in_flight_writes_nothing_after_an_erasure(world):
    root = await world.say(world.dana, world.acme, "Sync fails on askedword")
    gate = Gate()
    world.claude.extractions.add(structured(summary="summaryword").behind(gate))
    world.claude.answers.add((call("take_note", plan="planword") + say("lateword")).behind(gate))
    await world.slack.react(world.dana, root)
    waiting = await world.slack.post(world.dev, world.acme, "Why is waitingword down?")
    await gate.reached(2)

    asked = await world.slack.command(world.sam, world.acme, "/forget all")
    [preview] = await world.slack.until(lambda: asked.messages)
    await world.slack.click(world.sam, preview, "Erase")
    await world.slack.until(lambda: world.replies(world.slack.dm(world.sam)))
    gate.open()
    await world.settle()
    words = ("askedword", "summaryword", "planword", "lateword", "waitingword")
    assert await held(world, *words) == set()
    assert world.replies(waiting) == []
    assert await failed_jobs(world) == 0


@pytest.mark.parametrize("what", ["ticket", "me"])
async def test_a_reply_in_an_erased_thread_brings_none_of_it_back(world, what):
    await world.start(casekeep_burst_seconds=60)
    root, burst = [
        await world.slack.post(world.dana, world.acme, text)
        for text in ("Sync fails on askedword", "Also on burstword")
    ]
    await world.slack.post(world.sam, root, "Restart fixword.")
    await world.settle()
    [ticket] = await world.tickets("acme")
    await erase_by_mention(world, world.dana, ticket.id if what == "ticket" else what)

    await world.say(world.dana, root, "It is back on newword, help?")
    assert world.replies(root) == []  # it is still Sam's thread
    await world.say(world.dana, burst, f"{world.at_bot} and what about this?")
    assert len(world.replies(burst)) == 1
    assert await held(world, "askedword", "burstword", "fixword", "newword") == {"newword"}


@pytest.mark.parametrize("whole", [True, False], ids=["account", "person"])
async def test_what_a_channel_said_before_it_was_linked_is_erased_too(world, whole):
    room = world.slack.add_channel("ext-initech", connect=True)
    root = await world.say(world.dana, room, f"{world.at_bot} sync fails on earlyword")
    linked = await world.command(world.sam, room, "/memory link initech auto")
    assert f"stay under {room.id}" in linked.text
    await world.say(world.gus, room, "Why is colleagueword down?")

    user = world.sam if whole else world.dana
    [preview] = await world.mention(user, room, "forget all" if whole else "forget me")
    assert f"{1 + whole} ticket" in (await world.click(user, preview, "Erase")).text
    await world.say(world.dana, root, f"{world.at_bot} is anyone there?")
    left = await held(world, "earlyword", "colleagueword")
    assert left == (set() if whole else {"colleagueword"})


async def test_one_persons_erased_reply_stays_out_of_a_later_ticket_in_that_thread(world):
    room = world.slack.add_channel("ext-initech", connect=True)
    root = await world.say(world.dana, room, f"{world.at_bot} sync fails on danaword")
    await world.say(world.dev, root, "Same here on devword")
    await world.link(room, "initech")
    for user in (world.dev, world.dana):
        [preview] = await world.mention(user, room, "forget me")
        await world.click(user, preview, "Erase")
    await world.say(world.dana, root, f"{world.at_bot} why is newword down?")
    assert await held(world, "danaword", "devword", "newword") == {"newword"}


async def test_a_message_from_before_an_erasure_does_not_bring_the_persons_name_back(world):
    person = world.slack.add_user("Nameword")
    await world.say(person, world.slack.dm(person), SSO)
    world.slack.events.hold()
    await world.slack.post(person, world.slack.dm(person), "And why is lateword down?")
    await world.memory.erase(person.id, requested_by="test")
    await world.slack.events.resume()
    await world.settle()
    assert await held(world, "Nameword") == set()
    await world.wait(hours=25)
    assert await held(world, "lateword") == set()

    await world.say(person, world.slack.dm(person), "Why is newword down?")
    assert await held(world, "Nameword", "newword") == {"Nameword", "newword"}


async def test_the_daily_run_scrubs_deleted_messages_and_expired_tickets(world):
    await world.start(casekeep_retention_days=30)
    await world.solve(world.dana, world.acme, "Sync fails on expiredword")
    await world.memory.catch_up_index()
    expired = vectors(world)
    await world.wait(days=29, hours=12)
    root = await world.say(world.dev, world.acme, "Exports time out on keptword")
    slip = await world.say(world.dev, root, "Here is deletedword, does that help?")
    words = {"expiredword", "deletedword", "keptword"}
    assert await held(world, *words) == words

    await world.slack.delete(slip)
    await world.settle()
    await world.wait(hours=25)
    assert await held(world, *words) == {"keptword"}
    assert still_on_disk(world, expired) == set()


async def test_secrets_reach_neither_the_store_nor_the_logs_nor_the_model(world, capsys):
    logs.configure()
    token, key = "-".join(["xoxb", "1234567890", "abcDEF123456"]), "AKIA" + "Q7" * 8
    password, card = "hunter2" + "Xq9", " ".join(["4242"] * 4)
    world.claude.answers.add(overloaded())
    env = world.slack.add_file("env.txt", f"fileword\nAWS_ACCESS_KEY_ID={key}")
    text = f"SAML-4012 with {token} on postgres://app:{password}@db.example/prod"
    root = await world.say(world.dana, world.acme, text, files=[env])
    reply = await world.say(world.dana, root, "Can you charge the card?")
    await world.slack.edit(reply, f"Can you charge the card {card}?")
    await world.command(world.sam, world.acme, f"/memory remember login=password: {password}")
    await post_that_fails(world, world.dana, root, f"Or is it {token}?")
    await world.check(world.dana, root)

    secrets = (token, key, password, card)
    sent = " ".join(request.text for request in world.claude.requests)
    logged = capsys.readouterr().err
    assert await held(world, *secrets, "SAML-4012", "fileword") == {"SAML-4012", "fileword"}
    assert [each for each in (*secrets, "fileword") if each in sent] == ["fileword"]
    assert [each for each in (*secrets, "SAML", "answered") if each in logged] == ["answered"]
