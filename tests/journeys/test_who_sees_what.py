"""Every role does everything in every room, and no marked text turns up where it may not.

The scripted Claude repeats each marker that it is shown, in answers and in summaries, so a leak
into a prompt also shows as a leak into whatever is made from it.
"""

import re

import pytest

from tests.support.claude_replies import structured

TOPIC = "The nightly export to the warehouse times out"
MARKER = re.compile(r"mark_[a-z]+")

# Room: who acts there, and the markers that its answers may draw on.
ROOMS = {
    "connect": (["external", "member", "staff", "unknown"], {"mark_acme"}),
    "private connect": (["external", "member", "staff"], {"mark_acme", "mark_private"}),
    "linked internal": (["member", "staff"], {"mark_acme", "mark_internal"}),
    "linked with guests": (["guest", "member", "staff"], {"mark_acme"}),
    "unlinked connect": (["external", "member", "staff"], set()),
    "unlinked internal": (["member", "guest", "staff"], set()),
    "dm": (["external", "member", "staff"], set()),
}
# What staff alone may also be shown, when they ask about Acme.
FOR_STAFF = {"mark_acme", "mark_internal", "mark_note", "mark_draft"}


def markers(text):
    return set(MARKER.findall(text))


def echo(request):
    return " ".join(["Seen:", *sorted(markers(request.text))])


def echo_summary(request):
    seen = echo(request)
    cited = [{"text": seen, "quote": TOPIC}]
    return structured(summary=f"{TOPIC}. {seen}", fix=cited, decisions=cited, preferences=cited)


@pytest.fixture
async def company(world):
    slack = world.slack
    world.claude.answers.default = echo
    world.claude.extractions.default = echo_summary
    people = {
        "external": world.dana,
        "member": world.mo,
        "staff": world.sam,
        "guest": slack.add_user("Gwen", "guest"),
        "unknown": slack.add_user("Ivy", "invisible"),
    }
    rooms = {
        "connect": world.acme,
        "private connect": slack.add_channel("acme-security", connect=True, private=True),
        "linked internal": slack.add_channel("about-acme"),
        "linked with guests": slack.add_channel("acme-guests"),
        "unlinked connect": slack.add_channel("ext-initech", connect=True),
        "unlinked internal": world.general,
    }
    for name in ("private connect", "linked internal", "linked with guests"):
        await world.link(rooms[name], "acme")

    async def plant(user, channel, marker):
        await world.check(user, await world.say(user, channel, f"{TOPIC} on {marker}"))

    await plant(world.dev, world.acme, "mark_acme")
    await plant(world.gus, world.globex, "mark_globex")
    await plant(world.dev, rooms["private connect"], "mark_private")
    await plant(world.mo, rooms["linked internal"], "mark_internal")
    await plant(world.mo, slack.dm(world.mo), "mark_dm")

    await world.link(world.acme, "acme", "draft")
    world.claude.answers.add("mark_draft")
    root = await world.say(world.dev, world.acme, f"{TOPIC} again")
    await world.say(world.sam, world.cards[-1], f"{TOPIC} because of mark_note")
    await world.check(world.dev, root)
    await world.link(world.acme, "acme")
    await world.say(people["guest"], rooms["linked with guests"], "hi")
    return people, rooms


async def do_everything(world, user, channel):
    """Returns all that this person alone was shown."""
    root = await world.say(user, channel, f"{world.at_bot} {TOPIC}")
    answer = world.slack.answers(channel)[-1]
    shown = []
    for words in ("recall", "recall export warehouse", "forget export warehouse", "memory"):
        shown += await world.mention(user, channel, words)
    for named in ("globex export", f"{world.mo.mention} export"):
        if user is not world.sam:
            shown += await world.mention(user, channel, f"recall {named}")
    text = " ".join(each.visible_text for each in shown)
    for page in [each for each in shown if "Forget" in each.labels][:1]:
        text += (await world.click(user, page, "Forget")).text
    for button in ("Why?", "Helpful", "Get a person", "Resolved"):
        text += (await world.click(user, answer, button)).text
    await world.check(user, root)
    return text


@pytest.mark.parametrize(
    ("database_url", "room"),
    [*(("sqlite", room) for room in ROOMS), ("postgres", "private connect")],
    indirect=["database_url"],
)
async def test_no_marker_leaves_its_audience(world, company, room):
    people, rooms = company
    roles, allowed = ROOMS[room]
    for role in roles:
        user = people[role]
        channel = rooms.get(room) or world.slack.dm(user)
        may = allowed | ({"mark_dm"} if (room, role) == ("dm", "member") else set())
        requests, posts = len(world.claude.requests), len(world.slack.posts)

        shown = await do_everything(world, user, channel)

        prompted = markers(" ".join(each.text for each in world.claude.requests[requests:]))
        assert prompted == may, role  # equal, so each marker is known to be findable
        new = [each for each in world.slack.posts[posts:] if each.only_for is None]
        in_room = markers(" ".join(each.visible_text for each in new if each.channel is channel))
        assert in_room <= may, role
        for_staff = may | (FOR_STAFF if allowed else set())
        assert markers(shown) <= (for_staff if role == "staff" else may), role
        elsewhere = " ".join(each.visible_text for each in new if each.channel is not channel)
        assert markers(elsewhere) <= for_staff, role


async def test_staff_who_name_a_customer_see_neither_dms_nor_private_channels(world, company):
    async def recalled(name):
        return markers((await world.command(world.sam, world.staff, f"/recall {name} export")).text)

    assert await recalled("globex") == {"mark_globex"}
    assert {"mark_acme", "mark_internal"} <= await recalled("acme") <= FOR_STAFF
    assert await recalled(world.mo.mention) == set()


async def test_only_staff_can_press_staffs_buttons(world):
    await world.link(world.acme, "acme", "draft")
    root = await world.say(world.dana, world.acme, TOPIC)
    await world.mention(world.dana, world.acme, "forget all")
    draft, erasure = world.cards
    unknown = world.slack.add_user("Ivy", "invisible")
    buttons = [(card, button) for card in (draft, erasure) for button in card.buttons]
    send = draft.button("Send")  # the card is hidden once an outsider is in its channel
    for user in (world.mo, world.dana, unknown):
        for card, button in buttons:
            assert "Only support staff" in (await world.click(user, card, button)).text
        assert world.slack.modals(user) == []
    world.slack.faults.error("users.info", "user_not_found")
    assert "Only support staff" in (await world.click(world.sam, draft, send)).text
    assert world.replies(root) == []
    assert len(await world.tickets("acme")) == 1


@pytest.mark.parametrize(("failures", "is_sent"), [(1, True), (3, False)])
async def test_staff_who_cannot_be_looked_up_just_now_are_not_taken_for_guests(
    world, failures, is_sent
):
    await world.link(world.acme, "acme", "draft")
    root = await world.say(world.dana, world.acme, "Zorblat exports hang")
    [draft] = world.cards
    world.slack.faults.unavailable("users.info", times=failures)
    await world.slack.click(world.sam, draft, "Send")
    await world.hurry()
    assert bool(world.replies(root)) == is_sent
    assert "hidden" not in draft.visible_text
    dms = world.replies(world.slack.dm(world.sam))
    assert ["Please try again" in each for each in dms] == ([] if is_sent else [True])


async def test_a_customer_who_cannot_be_looked_up_just_now_still_gets_a_person(world):
    root = await world.say(world.dana, world.acme, "Zorblat exports hang")
    [answer] = world.slack.answers(root)
    world.slack.faults.unavailable("users.info", times=3)
    await world.slack.click(world.dana, answer, "Get a person")
    await world.hurry()
    [card] = world.cards
    assert "Zorblat" in card.visible_text


async def test_a_member_may_recall_an_account_but_not_erase_it(world):
    await world.solve(world.dana, world.acme)
    [page] = await world.command(world.mo, world.acme, "/recall SSO")
    assert "Only the customer" in (await world.click(world.mo, page, "Forget")).text
    assert "Only the customer" in (await world.command(world.mo, world.acme, "/forget SSO")).text
    for line in ("link globex auto", "mode mention", "pause", "procedures"):
        refused = await world.command(world.mo, world.acme, f"/memory {line}")
        assert "Only support staff" in refused.text


async def test_commands_answer_to_their_configured_names(world):
    await world.start(casekeep_commands=("/ck-recall", "/ck-forget", "/ck"))
    await world.solve(world.dana, world.acme)
    assert "SAML-4012" in (await world.command(world.sam, world.acme, "/ck-recall SSO")).text
    assert "/ck-forget" in (await world.command(world.sam, world.acme, "/ck help")).text
