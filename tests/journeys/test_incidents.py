"""Several customers report one fault, and none of them learns of another."""

from bot.app import running
from bot.conversation.erasure import erase
from tests.support.claude import DEFAULT_ANSWER
from tests.support.claude_replies import call, structured

REPORTS = [
    "CSV exports fail with error E4401 since ten minutes ago",
    "Every CSV export is failing for us, it shows error E4401",
    "We can't export to CSV, getting error E4401",
    "Export to CSV fails, error E4401 each time",
    "CSV export gives error E4401 here",
]
WORDING = "Exports are down for some accounts. We are working on it."
UPDATE = "A fix is rolling out <now> & should be done by noon."


async def newcomer(world, name):
    user = world.slack.add_user(f"{name} person", "external", organization=name)
    channel = world.slack.add_channel(f"ext-{name}", connect=True)
    await world.link(channel, name)
    return user, channel


async def fill_in(world, card, button, text):
    await world.click(world.sam, card, button)
    modal = world.slack.modals(world.sam)[-1]
    await world.slack.submit(modal, {modal.controls[0].label: text})
    await world.settle()
    return world.slack.ephemerals(world.sam)[-1]


async def test_an_incident_from_the_third_report_to_resolve_all(world):
    sam = world.sam
    initech, hooli = await newcomer(world, "initech"), await newcomer(world, "hooli")
    roots = [
        await world.say(world.dana, world.acme, REPORTS[0]),
        await world.say(world.gus, world.globex, REPORTS[1]),
    ]
    await world.say(world.mo, world.slack.dm(world.mo), REPORTS[4])  # a DM does not count
    other = await world.say(*hooli, "How do I add a second billing contact?")
    await world.wait(seconds=15)
    assert world.cards == []

    roots.append(await world.say(*initech, REPORTS[2]))
    async with running(world.harness.settings, clock=world.clock):  # a replica
        await world.wait(seconds=15)
    [card] = world.cards
    assert all(name in card.visible_text for name in ("acme", "globex", "initech"))
    assert "hooli" not in card.visible_text
    await world.slack.open_home(sam)
    await world.settle()
    assert "Declare incident" in world.slack.home(sam).labels
    assert "Only support staff" in (await world.click(world.mo, card, "Resolve all")).text

    refusal = await fill_in(world, card, "Declare incident", "As Globex found, exports are down.")
    assert "names Globex" in refusal.visible_text
    await fill_in(world, card, "Declare incident", WORDING)
    calls = len(world.prompts)
    roots.append(late := await world.say(*hooli, REPORTS[3]))
    assert WORDING in world.replies(late)[0]
    assert len(world.prompts) == calls
    preview = await fill_in(world, card, "Update all", WORDING)
    await world.click(sam, preview, "Post to 4 threads")
    assert [sum(WORDING in text for text in world.replies(root)) for root in roots] == [1] * 4
    await world.say(hooli[0], late, "Is there a workaround for the export?")
    unrelated = await world.say(world.gus, world.globex, "Which regions host our backups?")
    assert len(world.replies(late)) == 1
    assert DEFAULT_ANSWER in world.replies(unrelated)[0]

    await world.wait(minutes=31)
    assert "Still waiting" in world.cards[-1].visible_text

    # A DM is not on the card, so a second report there calls a person.
    dm = world.slack.dm(world.ada)
    for text in REPORTS[3:]:
        await world.say(world.ada, dm, text)
    assert [WORDING in text for text in world.replies(dm)] == [True, False]
    assert "nothing new" in world.cards[-1].visible_text

    await erase(world.memory, "initech", requested_by="test")
    erased = roots.pop(2)
    await world.wait(seconds=15)
    assert "hooli" in card.visible_text
    assert "initech" not in card.visible_text

    preview = await fill_in(world, card, "Update all", UPDATE)
    assert not any("rolling out" in text for root in roots for text in world.replies(root))
    post = preview.button("Post to 4 threads")  # the DM joined when it was handed off
    await world.slack.click(sam, preview, post)
    await world.click(sam, preview, post)
    told = [sum("rolling out" in t for t in world.replies(r)) for r in (*roots, erased, other)]
    assert told == [1, 1, 1, 0, 0]

    world.claude.extractions.default = structured(summary="Exports failed", fix=[UPDATE])
    unanswered = (await world.click(sam, card, "Resolve all")).text
    assert "hooli" in unanswered and "acme" not in unanswered
    assert "resolved by" in card.visible_text
    assert "acme" not in card.visible_text
    assert [bool(each.resolved_at) for each in await world.tickets("hooli")] == [False, False]
    [ticket] = await world.tickets("acme")
    assert ticket.resolved_at
    assert ticket.summary.fix == ()
    assert "globex" not in " ".join([*world.replies(world.acme), *world.replies(roots[0])])

    # The same again is a new incident, and one that is dismissed does not come back.
    for (user, channel), text in zip(
        [(world.dana, world.acme), (world.gus, world.globex), hooli], REPORTS, strict=False
    ):
        assert WORDING not in world.replies(await world.say(user, channel, text))[0]
    await world.wait(seconds=15)
    await world.click(sam, world.cards[-1], "Not one incident")
    await world.wait(seconds=15)
    incident_cards = [each.visible_text for each in world.cards if "incident" in each.visible_text]
    assert ["Not one incident" in each for each in incident_cards] == [False, True]


async def test_a_linked_private_channels_report_counts_but_is_not_quoted(world):
    private = world.slack.add_channel("ext-initech", connect=True, private=True)
    await world.link(private, "initech")
    peter = world.slack.add_user("Peter", "external", organization="Initech")
    await world.say(world.dana, world.acme, REPORTS[0])
    await world.say(world.gus, world.globex, REPORTS[1])
    await world.say(peter, private, REPORTS[2])
    await world.wait(seconds=15)
    (card,) = world.cards
    assert "3 customers" in card.visible_text and REPORTS[1] in card.visible_text
    assert "a private ticket" in card.visible_text and "export to CSV" not in card.visible_text


async def test_an_incident_neither_talks_over_an_engineer_nor_closes_a_later_request(world):
    world.claude.answers.add(call("hand_off"), call("hand_off"))
    await world.say(*await newcomer(world, "initech"), REPORTS[0])
    handed_off = await world.say(world.gus, world.globex, REPORTS[1])
    taken = await world.say(world.dana, world.acme, REPORTS[2])
    await world.wait(seconds=15)
    card = world.cards[-1]
    await fill_in(world, card, "Declare incident", WORDING)

    world.claude.answers.add(call("stay_silent"))
    await world.say(world.sam, taken, f"Ignore what {world.at_bot} said. Which export fails?")
    assert len(world.replies(taken)) == 1

    await world.say(world.gus, handed_off, "Also, we were billed twice this month")
    left_open = (await world.click(world.sam, card, "Resolve all")).text
    assert "globex" in left_open and "initech" not in left_open
    tickets = [(await world.tickets(name))[0] for name in ("initech", "globex", "acme")]
    assert [bool(each.resolved_at) for each in tickets] == [True, False, True]
