import asyncio
import json

import aiohttp
import pytest
from slack_sdk.signature import SignatureVerifier
from structlog.testing import capture_logs

from bot.app import running
from memory import Message, Role, Ticket
from tests.support.claude_replies import Gate, say, structured
from tests.support.world import SSO

HOSTILE = "<!channel> @here see [bank](https://other.example) or <https://other.example|bank>"


async def test_an_event_resent_while_the_model_works_is_acked_and_answered_once(world):
    world.claude.answers.add(say("Try this.").behind(gate := Gate()))
    root = await world.slack.post(world.dana, world.acme, SSO)
    await gate.reached()
    await world.slack.redeliver(root)
    await world.slack.events.settled()
    assert await world.slack.until(lambda: world.slack.status(root))
    assert world.replies(root) == []
    gate.open()
    await world.settle()
    assert len(world.replies(root)) == len(world.prompts) == 1
    assert world.slack.status(root) == ""


async def test_a_post_that_also_comes_as_a_mention_and_gains_a_preview_gets_one_reply(world):
    text = f"{world.at_bot} https://status.example is down"
    root = await world.say(world.dana, world.acme, text, also_as_mention=True)
    await world.slack.unfurl(root, "https://status.example", "Status")
    await world.settle()
    assert len(world.replies(root)) == len(world.prompts) == 1


@pytest.mark.parametrize("length", [3_001, 12_001, 14_000])
async def test_a_long_answer_arrives_whole(world, length):
    words = [f"w{number:06}" for number in range(length // 8 + 1)]
    world.claude.answers.add(" ".join(words))
    root = await world.say(world.dana, world.acme, SSO)
    posted = [word for word in " ".join(world.replies(root)).split() if word in set(words)]
    assert posted == words
    assert ["Resolved" in each.labels for each in world.slack.answers(root)].count(True) == 1


async def test_two_hundred_matches_are_paged(world, tmp_path):
    await world.start(casekeep_embedding_model=str(tmp_path / "none"))  # which saves embedding them
    now = world.clock()
    await world.memory.for_customer("acme").tickets.store(
        [
            Ticket(f"T-{n}", f"Export {n} fails", now, messages=(message,), resolved_at=now)
            for n in range(200)
            for message in [Message("1", "dana", Role.CUSTOMER, f"export {n} " + "&<> " * 900, now)]
        ]
    )
    [page] = await world.command(world.sam, world.acme, "/recall export")
    first = page.visible_text
    assert page.labels.count("Forget") > 1
    await world.click(world.sam, page, "More")
    assert "Forget" in page.labels
    assert page.visible_text != first


async def test_model_text_and_memories_ping_no_one_and_hide_no_link(world):
    await world.solve(world.dana, world.acme, f"{SSO} {HOSTILE}", HOSTILE)
    world.claude.answers.add(HOSTILE)
    root = await world.say(world.dana, world.acme, SSO)
    [answer] = world.slack.answers(root)
    await world.command(world.sam, world.acme, "/recall SSO")
    await world.click(world.sam, answer, "Why?")
    await world.click(world.dana, answer, "Get a person")
    assert not world.slack.pings & {"here", "channel", "everyone"}
    assert "bank (https://other.example)" in answer.visible_text
    assert "[bank](" not in answer.visible_text


async def test_an_outsider_sharing_a_file_is_not_taken_for_staff(world):
    root = await world.say(world.dana, world.acme, SSO)
    log = world.slack.add_file("sso.log", "ERROR certificate expired")
    await world.say(world.dev, root, "here is the log", files=[log])
    assert len(world.replies(root)) == 2
    assert "certificate expired" in world.prompts[-1].text


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)  # SQLite has one writer
async def test_threads_that_resolve_at_once_stay_with_their_own_customers(world):
    def summarize(request):
        return structured(summary="acme-x" if "acme-x" in request.text else "globex-x").after(0.2)

    world.claude.extractions.default = summarize
    sides = [(world.dana, world.acme, "acme"), (world.gus, world.globex, "globex")]
    asked = [
        (user, await world.slack.post(user, channel, f"Report {n} of {name}-x will not load"))
        for n in range(20)
        for user, channel, name in sides
    ]
    await world.settle()
    await asyncio.gather(*(world.slack.react(user, root) for user, root in asked))
    await world.settle()
    for _, _, name in sides:
        tickets = await world.tickets(name)
        assert [ticket.summary.text for ticket in tickets] == [f"{name}-x"] * 20
        assert all(f"{name}-x" in ticket.subject for ticket in tickets)


async def test_a_second_connection_is_a_warning_unless_the_store_is_shared(world, database_url):
    before = len(world.slack.called("conversations.history"))
    with capture_logs() as logs:
        async with running(world.harness.settings, clock=world.clock):
            await world.slack.until(
                lambda: len(world.slack.called("conversations.history")) > before
            )
    warned = any(line["event"] == "events_are_being_split" for line in logs)
    assert warned == (database_url is None)


async def test_over_http_only_signed_requests_are_taken(world):
    await world.start(http=True)
    body = json.dumps({"type": "url_verification", "challenge": "c-1"})
    stamp = str(int(world.clock().timestamp()))

    async def send(secret):
        signature = SignatureVerifier(secret).generate_signature(timestamp=stamp, body=body)
        headers = {"x-slack-request-timestamp": stamp, "x-slack-signature": signature}
        async with aiohttp.request(
            "POST", world.harness.bot.transport.url, data=body, headers=headers
        ) as response:
            return response.status, await response.text()

    assert (await send("another secret"))[0] == 401
    status, text = await send(world.slack.signing_secret)
    assert (status, "c-1" in text) == (200, True)


async def test_work_in_hand_at_shutdown_is_released_and_done_after_the_restart(world, monkeypatch):
    monkeypatch.setattr("bot.app.DRAIN_SECONDS", 0.05)
    await world.start()
    world.claude.answers.add(say("Never sent.").behind(gate := Gate()), "After the restart.")
    root = await world.slack.post(world.dana, world.acme, SSO)
    await gate.reached()
    await world.start()
    await world.settle(within=20)  # well before the lease would have run out
    [reply] = world.replies(root)
    assert "After the restart." in reply
