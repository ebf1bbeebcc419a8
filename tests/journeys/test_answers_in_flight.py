"""An edit or a deletion meets an answer that Slack has, though the bot does not know it yet."""

from tests.support.claude_replies import overloaded
from tests.support.world import SSO, SSO_AGAIN

POST, REPLIES = "chat.postMessage", "conversations.replies"


async def answer_unconfirmed(world, where, text):
    """The answer shows in Slack. Its job waits for the clock before it can find that out."""
    world.slack.faults.lose_response(POST)
    world.slack.faults.rate_limit(REPLIES, retry_after=20)
    looks = len(world.slack.called(REPLIES))
    message = await world.slack.post(world.dana, where, text)
    await world.hurry(until=lambda: len(world.slack.called(REPLIES)) > looks)
    return message


async def test_a_deleted_follow_up_does_not_bring_a_second_answer_to_the_question(world):
    root = await answer_unconfirmed(world, world.acme, SSO)
    await world.slack.delete(await world.slack.post(world.dana, root, "It fails on staging too."))
    await world.hurry()
    assert len(world.replies(root)) == 1

    root = await answer_unconfirmed(world, world.acme, "Exports time out.")
    await world.slack.post(world.dana, root, "They fail on staging too.")
    await world.hurry()
    assert len(world.replies(root)) == 2


async def test_an_answer_erased_on_its_way_is_written_again_only_if_it_was_not_posted(world):
    source = await world.solve(world.dana, world.acme)
    root = await answer_unconfirmed(world, world.acme, SSO_AGAIN)
    await world.slack.delete(source)
    await world.hurry()
    await world.wait(minutes=1)
    assert len(world.replies(root)) == 1

    world.slack.faults.rate_limit(POST, retry_after=5)
    posts = len(world.slack.called(POST))
    again = await world.slack.post(world.dana, world.acme, SSO_AGAIN)
    await world.slack.until(lambda: len(world.slack.called(POST)) > posts)
    await world.slack.delete(root)
    await world.hurry()
    assert len(world.replies(again)) == 1


async def test_an_answer_that_lands_after_an_edit_is_no_reply_to_it(world):
    world.slack.faults.rate_limit(POST, retry_after=5)
    root = await world.slack.post(world.dana, world.acme, SSO)
    await world.slack.until(lambda: world.slack.called(POST))
    world.slack.events.hold()
    await world.slack.edit(root, "Exports time out.")
    await world.hurry()
    await world.slack.events.resume()
    await world.settle()
    assert len(world.replies(root)) == 2
    assert "Exports time out." in world.prompts[-1].user_text


async def test_a_reply_that_strays_into_the_channel_is_removed_though_its_response_was_lost(world):
    world.claude.answers.add(overloaded())  # so the answer comes only when the clock allows a retry
    root = await world.slack.post(world.dana, world.acme, SSO)
    await world.slack.until(lambda: world.prompts)
    world.slack.events.drop()
    await world.slack.delete(root)
    world.slack.faults.lose_response(POST)
    await world.hurry()
    assert [(post.thread_ts, post.deleted) for post in world.slack.posts] == [(None, True)]
