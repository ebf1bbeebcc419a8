import aiohttp
import pytest
from slack_sdk.errors import SlackApiError


async def error_of(call):
    with pytest.raises(SlackApiError) as caught:
        await call
    return caught.value.response["error"]


async def test_tokens_and_scopes_are_checked(slack, client, sam):
    slack.access.scopes = {"chat:write", "commands"}
    identity = await client.auth_test()
    assert (identity["user_id"], identity["bot_id"]) == (slack.bot.id, slack.bot.bot_id)
    assert identity.headers["x-oauth-scopes"] == "chat:write,commands"

    assert await error_of(client.users_info(user=sam.id)) == "missing_scope"
    assert await error_of(client.auth_test(token="wrong")) == "invalid_auth"
    opening = client.apps_connections_open(app_token=slack.bot_token)
    assert await error_of(opening) == "not_allowed_token_type"
    assert len(slack.rejected) == 3


async def test_where_the_bot_cannot_post(slack, client, channel):
    await slack.archive(channel)
    for room, error in [
        (channel, "is_archived"),
        (slack.add_channel("a", with_bot=False), "not_in_channel"),
        (slack.add_channel("b", with_bot=False, private=True), "channel_not_found"),
    ]:
        assert await error_of(client.chat_postMessage(channel=room.id, text="hi")) == error
    assert not slack.posts


async def test_a_reply_to_a_deleted_root_lands_in_the_channel(slack, client, channel, dana):
    root = await slack.post(dana, channel, "oops")
    await slack.delete(root)
    posted = await client.chat_postMessage(channel=channel.id, thread_ts=root.ts, text="Answer")

    assert "thread_ts" not in posted["message"]
    assert [message.text for message in slack.messages(channel)] == ["Answer"]


async def test_the_bot_changes_only_its_own_messages(slack, client, channel, dana):
    root = await slack.post(dana, channel, "help")
    await client.assistant_threads_setStatus(channel_id=channel.id, thread_ts=root.ts, status="...")
    assert slack.status(root) == "..."
    ts = (await client.chat_postMessage(channel=channel.id, thread_ts=root.ts, text="a"))["ts"]
    assert slack.status(root) == ""

    def update(ts, text):
        return client.chat_update(channel=channel.id, ts=ts, text=text)

    await update(ts, "b")
    assert [answer.text for answer in slack.answers(root)] == ["b"]
    assert await error_of(update(ts, "x" * 4001)) == "msg_too_long"
    assert await error_of(update(root.ts, "mine")) == "cant_update_message"
    await client.chat_delete(channel=channel.id, ts=ts)
    assert slack.thread(root) == [root]


async def test_history_pages_newest_first_and_leaves_out_replies(slack, client, channel, dana):
    posts = [await slack.post(dana, channel, str(n)) for n in range(7)]
    reply = await slack.post(dana, posts[-1], "reply")
    await slack.react(dana, posts[-1], "eyes")

    pages = await client.conversations_history(channel=channel.id, oldest=posts[1].ts, limit=2)
    messages = [message async for page in pages for message in page["messages"]]
    assert [message["text"] for message in messages] == list("65432")
    assert (messages[0]["reply_count"], messages[0]["latest_reply"]) == (1, reply.ts)
    assert messages[0]["reactions"] == [{"name": "eyes", "users": [dana.id], "count": 1}]


async def test_replies_repeat_the_root_and_give_metadata_on_request(slack, client, channel, dana):
    root = await slack.post(dana, channel, "root")
    for name in ("post", "not valid", "post"):
        tag = {"event_type": name, "event_payload": {"id": "7"}}
        await client.chat_postMessage(channel=channel.id, thread_ts=root.ts, text="a", metadata=tag)
    slack.access.page_size = 2
    thread = {"channel": channel.id, "ts": root.ts}

    pages = await client.conversations_replies(**thread, include_all_metadata=True)
    tags = [[message.get("metadata") for message in page["messages"]] async for page in pages]
    assert tags == [[None, tag, None], [None, tag]]
    brief = await client.conversations_replies(**thread)
    assert "event_payload" not in brief["messages"][1]["metadata"]


async def test_people_look_as_they_do_in_slack(slack, client):
    async def info(kind):
        return (await client.users_info(user=slack.add_user("Al", kind).id))["user"]

    guest, sibling, outsider = (
        await info("guest"),
        await info("sibling"),
        await info("external_grid"),
    )
    assert guest["team_id"] == slack.team_id and guest["is_restricted"]
    assert sibling["team_id"] != slack.team_id
    assert sibling["enterprise_user"]["enterprise_id"] == slack.enterprise_id
    assert outsider["enterprise_user"]["enterprise_id"] != slack.enterprise_id
    assert await error_of(info("invisible")) == "user_not_visible"


async def test_channels_members_and_groups(slack, client, channel, dana, sam):
    private = slack.add_channel("staff", private=True, members=[sam])
    slack.add_channel("elsewhere", with_bot=False)
    slack.join(dana, channel)
    slack.dm(sam)
    slack.access.page_size = 1

    pages = await client.users_conversations(types=["public_channel", "private_channel"])
    assert [c["id"] async for page in pages for c in page["channels"]] == [channel.id, private.id]
    pages = await client.conversations_members(channel=private.id)
    assert [user async for page in pages for user in page["members"]] == [sam.id, slack.bot.id]
    info = (await client.conversations_info(channel=channel.id))["channel"]
    assert info["is_ext_shared"] and dana.team_id in info["connected_team_ids"]
    assert (await client.usergroups_users_list(usergroup=slack.add_group(sam)))["users"] == [sam.id]


async def test_a_download_without_the_token_gives_a_login_page(slack, client):
    file = slack.add_file("my app.log", "boom")
    url = (await client.files_info(file=file.id))["file"]["url_private"]
    async with aiohttp.ClientSession() as session:
        allowed = await session.get(url, headers={"Authorization": f"Bearer {slack.bot_token}"})
        assert await allowed.text() == "boom"
        async with session.get(url) as refused:
            assert (refused.status, refused.content_type) == (200, "text/html")


async def test_faults_apply_in_order_and_then_stop(slack, client, channel):
    def post(text):
        return client.chat_postMessage(channel=channel.id, text=text)

    slack.faults.rate_limit("chat.postMessage", retry_after=7)
    slack.faults.unavailable("chat.postMessage")
    slack.faults.error("chat.postMessage", "restricted_action")
    slack.faults.lose_response("chat.postMessage")
    slack.faults.delay("chat.postMessage", 0.01)

    with pytest.raises(SlackApiError) as limited:
        await post("a")
    assert limited.value.response.headers["Retry-After"] == "7"
    with pytest.raises(SlackApiError) as outage:
        await post("b")
    assert outage.value.response.status_code == 503
    assert await error_of(post("c")) == "restricted_action"
    with pytest.raises(aiohttp.ClientError):
        await post("landed")
    await post("late")
    await post("fine")
    assert [message.text for message in slack.posts] == ["landed", "late", "fine"]
    assert not slack.rejected


async def test_the_posting_rate_is_per_channel(slack, client, channel, sam):
    slack.access.posts_per_second = 0.001
    for _ in range(3):
        await client.chat_postMessage(channel=channel.id, text="burst")
    assert await error_of(client.chat_postMessage(channel=channel.id, text="a")) == "ratelimited"
    await client.chat_postMessage(channel=sam.id, text="elsewhere")
    assert len(slack.answers(slack.dm(sam))) == 1
