import pytest

from bot.slack.manifest import SCOPES
from tests.support.world import SSO, SSO_AGAIN, SSO_FIX


@pytest.mark.parametrize("http", [False, True], ids=["socket", "http"])
async def test_a_fix_is_remembered_for_its_customer_alone_until_it_is_forgotten(world, http):
    await world.start(http=http, casekeep_model="none")
    first = await world.say(world.dana, world.acme, SSO)
    assert "no past fix" in world.replies(first)[0]
    await world.say(world.sam, first, SSO_FIX)
    await world.check(world.dana, first)

    await world.start(http=http)
    again = await world.say(world.dana, world.acme, SSO_AGAIN)
    [answer] = world.slack.answers(again)
    assert "clear the metadata cache" in answer.visible_text
    assert first.ts.replace(".", "") in str(answer.blocks)
    assert f"{world.clock():%b %Y}" in answer.visible_text

    other = await world.say(world.gus, world.globex, SSO_AGAIN)
    assert "no past fix" in world.replies(other)[0]
    assert "metadata" not in str(world.replies(world.globex))

    assert "metadata cache" in (await world.command(world.sam, world.acme, "/recall SSO")).text
    [preview] = await world.command(world.sam, world.acme, "/forget all")
    assert await world.tickets("acme")
    await world.click(world.sam, preview, "Erase")
    assert await world.tickets("acme") == []
    assert world.replies(world.slack.dm(world.sam))
    after = await world.say(world.dana, world.acme, SSO_AGAIN)
    assert "no past fix" in world.replies(after)[0]
    assert world.claude.requests == []


async def test_claude_gets_the_past_fix_as_a_tool_result_and_never_as_an_instruction(world):
    await world.solve(world.dana, world.acme)
    await world.say(world.dana, world.acme, SSO_AGAIN)
    prompt = world.prompts[-1]
    assert "metadata cache" in prompt.results("search_memory")[0]
    assert "metadata cache" not in prompt.system + prompt.user_text

    await world.say(world.gus, world.globex, SSO_AGAIN)
    assert "metadata cache" not in world.prompts[-1].text


async def test_a_dm_and_a_mention_are_answered_even_for_an_admin(world):
    dm = world.slack.dm(world.ada)
    await world.say(world.ada, dm, "How do I export a report?")
    [inline] = world.slack.answers(dm)
    assert inline.thread_ts is None

    root = await world.say(world.ada, world.general, f"{world.at_bot} why is the export slow?")
    await world.say(world.ada, root, "It takes ten minutes for one month of data")
    assert len(world.replies(root)) == 2


async def test_every_scope_in_the_manifest_is_used(world):
    await world.start(casekeep_staff=(world.slack.add_group(world.sam),))
    private = world.slack.add_channel("acme-security", private=True)
    await world.link(private, "acme")
    await world.say(world.mo, private, SSO, files=[world.slack.add_file("a.log", "ERROR")])
    await world.say(world.mo, world.slack.dm(world.mo), SSO)
    await world.say(world.dana, world.acme, SSO)
    await world.start()  # catching up reads each kind of history
    await world.settle()
    for_events = {"commands", "reactions:read"}
    assert world.slack.access.scopes_used | for_events == set(SCOPES)
