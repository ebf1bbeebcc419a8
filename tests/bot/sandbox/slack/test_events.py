import asyncio
from datetime import timedelta

import aiohttp
from hypothesis import given
from hypothesis import strategies as st

from bot.sandbox.slack.screen import unescape, wire_text
from bot.slack.ids import moment
from tests.support.slack import FakeSlack


async def test_a_post_reaches_bolt_and_is_acked(slack, bolt, channel, dana):
    message = await slack.post(dana, channel, f"{slack.bot.mention} a < b & <b>c</b>")

    [body] = bolt.bodies
    assert body["event"]["text"] == f"<@{slack.bot.id}> a &lt; b &amp; &lt;b&gt;c&lt;/b&gt;"
    assert body["event"]["ts"] == message.ts
    assert body["team_id"] == dana.team_id != body["authorizations"][0]["team_id"]
    assert len(slack.link.ack_latencies) == 1


async def test_an_unacked_event_is_retried_three_times(slack, bolt, channel, dana):
    bolt.failures = 99
    if slack.link.connections:  # a socket has no way to say no, so Slack must time out
        slack.link.ack_timeout = 0.1
    await slack.post(dana, channel, "hello")
    await slack.events.settled()
    await slack.until(lambda: len(bolt.retries) == 4)

    assert sorted(bolt.retries) == [0, 1, 2, 3]
    assert len({body["event_id"] for body in bolt.bodies}) == 1
    assert not slack.events.deliveries[0].acked


async def test_duplicates_come_as_a_mention_and_as_a_retry(slack, bolt, channel):
    eve = slack.add_user("Eve", "external_grid")
    message = await slack.post(eve, channel, "help", also_as_mention=True)
    await slack.redeliver(message)

    [mention] = [event for event in bolt.events if event["type"] == "app_mention"]
    assert (mention["team"], mention["user_team"]) == (slack.team_id, eve.enterprise_id)
    assert [event["ts"] for event in bolt.events] == [message.ts] * 3
    assert len({body["event_id"] for body in bolt.bodies}) == 2
    assert bolt.retries == [0, 0, 1]


async def test_the_bot_hears_its_own_reply_and_the_roots_change(slack, bolt, client, channel, dana):
    root = await slack.post(dana, channel, "help")
    await client.chat_postMessage(channel=channel.id, thread_ts=root.ts, text="On it")
    await slack.events.settled()

    echoes = {event.get("subtype"): event for event in bolt.events[1:]}
    assert echoes[None]["bot_id"] == slack.bot.bot_id
    changed = echoes["message_changed"]
    assert changed["message"]["text"] == changed["previous_message"]["text"] == "help"
    assert changed["message"]["reply_count"] == 1


async def test_a_connect_file_share_has_a_stub_and_no_team(slack, bolt, channel, dana):
    await slack.post(dana, channel, files=[slack.add_file("app.log", "boom")])

    [event] = bolt.events
    assert event["subtype"] == "file_share"
    assert "team" not in event
    assert event["files"][0]["file_access"] == "check_file_info"
    assert "name" not in event["files"][0]


async def test_edits_previews_reactions_and_deletions(slack, connect, channel, dana, sam):
    bolt = await connect(slack)
    root = await slack.post(dana, channel, "one")
    await slack.unfurl(root, "https://example.com")
    assert "edited" not in bolt.events[-1]["message"]
    await slack.edit(root, "two")
    assert bolt.events[-1]["previous_message"]["text"] == "one"
    assert bolt.events[-1]["message"]["edited"]["user"] == dana.id
    await slack.react(sam, root)
    assert bolt.events[-1]["item"]["ts"] == root.ts

    reply = await slack.post(sam, root, "fixed", broadcast=True)
    await slack.events.settled()
    assert slack.messages(channel) == [root, reply]
    await slack.delete(root)
    assert bolt.events[-1]["message"]["subtype"] == "tombstone"
    await slack.delete(reply)
    await slack.events.settled()
    assert {event["deleted_ts"] for event in bolt.events[-2:]} == {root.ts, reply.ts}
    assert slack.messages(channel) == []


async def test_sharing_a_private_channel_changes_its_id(slack, bolt):
    channel = slack.add_channel("ops", private=True)
    old = channel.id
    await slack.share(channel)

    moved, shared = bolt.events
    assert (moved["old_channel_id"], moved["new_channel_id"]) == (old, shared["channel"])
    assert (old[0], channel.id[0]) == ("G", "C")


async def test_an_outage_holds_or_loses_events(slack, bolt, channel, dana):
    slack.events.drop()
    await slack.post(dana, channel, "lost")
    slack.events.hold()
    await slack.post(dana, channel, "first")
    await slack.post(dana, channel, "second")
    assert not bolt.events

    await slack.events.resume(reverse=True)
    assert [event["text"] for event in bolt.events] == ["second", "first"]
    assert len(slack.messages(channel)) == 3


async def test_the_bot_hears_only_its_channels_and_subscriptions(connect):
    async with FakeSlack.start(subscriptions=["message.channels"]) as slack:
        bolt, ann = await connect(slack, "http"), slack.add_user("Ann")
        await slack.post(ann, slack.add_channel("a", with_bot=False), "not invited")
        await slack.post(ann, slack.dm(ann), "not subscribed")
        await slack.react(ann, await slack.post(ann, slack.add_channel("b"), "heard"))
    assert [event["text"] for event in bolt.events] == ["heard"]


async def test_each_event_goes_to_just_one_socket(slack, connect, client, channel, dana):
    first, second = await connect(slack), await connect(slack)
    await asyncio.gather(*(slack.post(dana, channel, str(n)) for n in range(10)))

    assert first.events and second.events
    assert sorted(event["text"] for event in first.events + second.events) == list("0123456789")
    url = (await client.apps_connections_open(app_token=slack.app_token))["url"]
    async with aiohttp.ClientSession() as session, session.ws_connect(url) as socket:
        assert await socket.receive_json() == {"type": "hello", "num_connections": 3}


async def test_bolt_reconnects_when_asked(slack, connect, channel, dana):
    bolt = await connect(slack)
    await slack.link.refresh()
    await slack.until(lambda: slack.called("apps.connections.open")[1:] and not slack.link.tickets)
    await slack.until(lambda: slack.link.connections)
    await slack.post(dana, channel, "still there?")

    assert len(slack.called("apps.connections.open")) == 2
    assert len(bolt.events) == 1


async def test_a_closed_socket_fails_its_event_over_to_another(slack, client, channel, dana):
    url, other = [
        (await client.apps_connections_open(app_token=slack.app_token))["url"] for _ in "ab"
    ]
    async with aiohttp.ClientSession() as session:
        doomed = await session.ws_connect(url)
        await doomed.receive_json()
        posting = asyncio.create_task(slack.post(dana, channel, "hello"))
        first = await doomed.receive_json()
        spare = await session.ws_connect(other)
        await spare.receive_json()
        await doomed.close()
        retry = await spare.receive_json()
        await posting
    assert (retry["payload"], retry["retry_attempt"]) == (first["payload"], 1)


async def test_timestamps_follow_the_clock_and_never_go_back(slack, clock, channel, dana):
    first = await slack.post(dana, channel, "a")
    assert moment(first.ts) == clock.now
    clock.now -= timedelta(days=1)
    assert (await slack.post(dana, channel, "b")).ts > first.ts


@given(st.lists(st.sampled_from(["<", ">", "&", "&amp;", "&lt;", "<@U1>", "<b>", "a", " ", "|"])))
def test_typed_text_survives_the_wire(parts):
    assert unescape(wire_text("".join(parts))) == "".join(parts)
