"""Several customers wait for one thing. Each hears its news, and none learns of another."""

from bot.app import running
from bot.conversation.cases import Cases
from bot.conversation.erasure import erase
from memory import CUSTOMER_VIEW, IssueKind, IssueState, TrackerState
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
BUG = "Invoices in PDF show the total in dollars although the account is set to euros"
BUG_AGAIN = "Our invoice PDF shows the total in dollars, but our account is set to euros"
BUG_WORDING = "Invoice PDFs can show the total in dollars when the account is set to euros."
TRACKER = "https://github.com/parcelwise/app/issues/412"
UPDATE = "Good news!\nA fix is rolling out <now> & should be done by noon."


async def newcomer(world, name):
    user = world.slack.add_user(f"{name} person", "external", organization=name)
    channel = world.slack.add_channel(f"ext-{name}", connect=True)
    await world.link(channel, name)
    return user, channel


async def fill_in(world, card, button, values):
    """Returns what Sam alone was then shown, if anything."""
    await world.click(world.sam, card, button)
    shown = await world._shown(
        world.sam, world.slack.submit(world.slack.modals(world.sam)[-1], values)
    )
    return shown[-1] if shown else None


def card_with(world, label):
    return [each for each in world.cards if label in each.labels][-1]


async def suspected(world):
    """Three reports, and the card that they bring."""
    roots = [
        await world.say(world.dana, world.acme, REPORTS[0]),
        await world.say(world.gus, world.globex, REPORTS[1]),
        await world.say(*await newcomer(world, "initech"), REPORTS[2]),
    ]
    await world.wait(seconds=15)
    return roots, card_with(world, "Declare incident")


async def known_bug(world, *roots, **fields):
    issue = await world.memory.issues.add(
        IssueKind.BUG, "mark_title Invoice currency", **{"wording": BUG_WORDING} | fields
    )
    await world.memory.issues.link(issue.key, [await key_of(world, each) for each in roots])
    await world.wait(seconds=15)
    return issue, card_with(world, "Update all")


async def key_of(world, root):
    case, _ = await world.harness.bot.parts[Cases].locate(root.channel.id, root.ts)
    return case.key


async def is_resolved(world, root):
    case, _ = await world.harness.bot.parts[Cases].locate(root.channel.id, root.ts)
    return case.thread.resolved


async def test_an_outage_from_the_third_report_to_resolve_all(world):
    sam, hooli = world.sam, await newcomer(world, "hooli")
    await world.say(world.mo, world.slack.dm(world.mo), REPORTS[4])  # a DM does not count
    other = await world.say(*hooli, "How do I add a second billing contact?")
    async with running(world.harness.settings, clock=world.clock):  # a replica
        roots, card = await suspected(world)
    assert world.cards == [card]
    assert all(name in card.visible_text for name in ("acme", "globex", "initech"))
    assert "hooli" not in card.visible_text
    await world.slack.open_home(sam)
    await world.settle()
    assert "Declare incident" in world.slack.home(sam).labels
    assert "Only support staff" in (await world.click(world.mo, card, "Resolve all")).text

    refusal = await fill_in(world, card, "Declare incident", "As Globex found, exports are down.")
    assert "names Globex" in refusal.visible_text and "You wrote: As" in refusal.visible_text
    await fill_in(world, card, "Declare incident", WORDING)
    [issue] = await world.memory.issues.list()
    world.claude.answers.add(call("link_issue", issue_id=issue.id), WORDING)
    roots.append(late := await world.say(*hooli, REPORTS[3]))
    assert WORDING in world.prompts[-1].text and "globex" not in world.prompts[-1].text.lower()
    await world.wait(seconds=15)
    assert WORDING in world.replies(late)[0] and "4 customers" in card.visible_text
    preview = await fill_in(world, card, "Update all", WORDING)
    await world.click(sam, preview, "Post to 4 threads")
    assert [sum(WORDING in text for text in world.replies(root)) for root in roots] == [1] * 4

    await erase(world.memory, "initech", requested_by="test")
    erased = roots.pop(2)
    await world.wait(seconds=31)
    assert "hooli" in card.visible_text and "initech" not in card.visible_text

    preview = await fill_in(world, card, "Update all", UPDATE)
    assert not any("rolling out" in text for root in roots for text in world.replies(root))
    post = preview.button("Post to 3 threads")
    await world.slack.click(sam, preview, post)
    await world.click(sam, preview, post)
    told = [sum("rolling out" in t for t in world.replies(r)) for r in (*roots, erased, other)]
    assert told == [1, 1, 1, 0, 0]

    world.claude.extractions.default = structured(summary="Exports failed", fix=[UPDATE])
    [confirmation] = await world.click(sam, card, "Resolve all")
    await world.click(sam, confirmation, "Close the issue")
    assert "resolved by" in card.visible_text and "acme" not in card.visible_text
    [ticket] = await world.tickets("acme")
    assert ticket.resolved_at and ticket.summary.fix == ()

    # The same again is a new suggestion, and one that is dismissed does not come back.
    reporters = [(world.dana, world.acme), (world.gus, world.globex), hooli]
    for (user, channel), text in zip(reporters, REPORTS, strict=False):
        await world.say(user, channel, text)
    assert "Known issues" not in world.prompts[-1].user_text
    await world.wait(seconds=15)
    await world.click(sam, world.cards[-1], "Not one incident")
    await world.wait(seconds=15)
    assert "Not one incident, said" in world.cards[-1].visible_text and len(world.cards) == 2


async def test_during_an_outage_the_model_reads_each_report_and_likeness_links_none(world):
    _, card = await suspected(world)
    await fill_in(world, card, "Declare incident", WORDING)
    [issue] = await world.memory.issues.list()
    world.claude.answers.add(call("link_issue", issue_id=issue.id), call("hand_off"))
    both = await world.say(world.dev, world.acme, "E4401 here too. Also revoke this admin's key")
    assert "Linked to" in card_with(world, "Take").visible_text

    lookalike = await world.say(*await newcomer(world, "hooli"), REPORTS[3])
    assert DEFAULT_ANSWER in world.replies(lookalike)[0]
    await world.wait(seconds=15)
    assert "3 customers" in card.visible_text
    assert "hooli" in card.visible_text.partition("These look like it")[2]

    [confirmation] = await world.click(world.sam, card, "Resolve all")
    await world.click(world.sam, confirmation, "Close the issue")
    assert not await is_resolved(world, both) and not await is_resolved(world, lookalike)


async def test_resolve_all_keeps_an_unanswered_hand_off_and_closes_a_thank_you(world):
    world.claude.answers.add(call("hand_off"))
    (handed_off, thanked, answered), card = await suspected(world)
    await world.say(world.gus, thanked, "thanks")
    [confirmation] = await world.click(world.sam, card, "Resolve all")
    closing, _, staying = confirmation.visible_text.partition("These stay open")
    assert "globex" in closing and "acme" in staying and "acme" not in closing
    assert not await is_resolved(world, thanked)

    await world.say(world.sam, handed_off, "It is back up.")
    await world.click(world.sam, confirmation, "Close the issue")
    assert "have changed" in confirmation.visible_text and not await is_resolved(world, thanked)
    world.claude.answers.add(call("hand_off"))
    await world.say(world.dana, handed_off, "Also, we were billed twice")
    for _ in range(2):
        await world.click(world.sam, confirmation, "Close the issue")
    resolved = [await is_resolved(world, each) for each in (handed_off, thanked, answered)]
    assert resolved == [False, True, True]


async def test_a_bug_from_a_pasted_link_to_the_news_of_its_fix(world):
    sam = world.sam
    older = await world.solve(world.gus, world.globex, BUG_AGAIN, "Please convert it by hand.")
    root = await world.say(world.dana, world.acme, BUG)
    await world.say(sam, root, f"Known bug, I'll tell you when it ships: {TRACKER}#issuecomment-1")
    [ticket] = await world.tickets("acme")
    promises = world.memory.for_customer("acme").promises
    kept = await promises.add("Tell them when it ships", ticket_id=ticket.id)
    other = await promises.add("Send a credit note", ticket_id=ticket.id)
    offer = card_with(world, "Link to issue")
    await fill_in(
        world, offer, "Link to issue", {"title": "Invoice currency", "wording": BUG_WORDING}
    )
    [issue] = await world.memory.issues.list()
    assert (issue.url, issue.tickets) == (TRACKER, 1) and "Linked to" in offer.visible_text

    await world.wait(seconds=1)
    card = card_with(world, "Update all")
    assert "globex" in card.visible_text.partition("These look like it")[2]
    await world.click(sam, card, "Link all")
    assert "2 customers" in card.visible_text

    await world.start()
    await world.memory.issues.change(issue, tracker_state=TrackerState.FIXED)
    await world.wait(seconds=15)
    await world.wait(seconds=15)
    [news] = [each for each in world.cards if "*fixed*" in each.visible_text and each is not card]
    assert not any("2.4" in text for text in world.replies(root))
    values = {"What to post in each thread": "Fixed in version 2.4.", "kept-0": kept.id}
    await world.click(sam, await fill_in(world, news, "Update all", values), "Post to 2 threads")
    assert ["2.4" in world.replies(each)[-1] for each in (root, older)] == [True, True]
    assert await is_resolved(world, older)
    assert [each.id for each in await promises.list()] == [other.id]

    await world.memory.issues.change(
        await world.memory.issues.get(issue.id), state=IssueState.CLOSED
    )
    later = (await world.memory.for_customer("hooli", CUSTOMER_VIEW).recall(BUG)).text
    assert "closed: Fixed in version 2.4." in later and BUG_WORDING not in later


async def test_a_link_in_a_note_joins_the_issue_that_has_it(world):
    issue, _ = await known_bug(world, url=TRACKER)
    await world.say(world.dana, world.acme, "Can I talk to a human?")
    await world.say(world.sam, card_with(world, "Take"), f"Probably {TRACKER}")
    await world.click(world.sam, world.cards[-1], "Link to issue")
    assert (await world.memory.issues.get(issue.id)).customers == 1


async def test_any_of_more_issues_than_a_menu_holds_can_be_linked(world):
    await world.say(world.dana, world.acme, "Exports hang, get me a human")
    [card] = world.cards
    for number in range(101):
        issue = await world.memory.issues.add(IssueKind.BUG, f"Bug {number}")
        await world.memory.issues.change(issue, announced=TrackerState.OPEN)
    last = (await world.memory.issues.list())[-1]
    await fill_in(world, card, "Link to issue", {"issue-2": f"{last.id} {last.title}"})
    assert (await world.memory.issues.get(last.key)).tickets == 1


async def test_every_customer_gets_the_wording_and_nothing_else_of_an_issue(world):
    first = await world.say(world.dana, world.acme, f"{BUG} mark_acme")
    await known_bug(world, first, url=TRACKER)
    await world.memory.issues.add(IssueKind.BUG, f"mark_wordless {BUG}")
    await world.say(world.gus, world.globex, BUG_AGAIN)
    prompt = world.prompts[-1].text
    assert BUG_WORDING in prompt
    assert not any(word in prompt for word in ("mark_", "github.com"))

    world.claude.answers.add(call("link_issue", issue_id="K-00000000"))
    await world.say(world.gus, world.globex, "Which regions host our backups?")
    assert BUG_WORDING not in world.prompts[-1].text
    assert "none of the open known issues" in world.prompts[-1].results("link_issue")[0]


async def test_without_a_model_the_wording_is_only_offered_and_staff_confirm_the_link(world):
    await world.start(casekeep_model="none")
    issue, _ = await known_bug(world)
    root = await world.say(world.dana, world.acme, BUG)
    assert "may be something" in world.replies(root)[0] and BUG_WORDING in world.replies(root)[0]
    assert "From:" not in world.replies(root)[0]
    assert (await world.memory.issues.get(issue.id)).tickets == 0
    await world.click(world.sam, card_with(world, "Take"), "Link")
    assert (await world.memory.issues.get(issue.id)).tickets == 1


async def test_a_dm_counts_and_is_told_but_is_not_shown(world):
    issue, card = await known_bug(world)
    world.claude.answers.add(call("link_issue", issue_id=issue.id))
    dm = world.slack.dm(world.mo)
    await world.say(world.mo, dm, f"{BUG} mark_private")
    await world.wait(seconds=31)
    preview = await fill_in(world, card, "Update all", "Fixed in version 2.4.")
    for shown in (card.visible_text, preview.visible_text):
        assert "A private ticket" in shown and "mark_private" not in shown and "*Mo*" not in shown
    await world.click(world.sam, preview, "Post to 1 thread")
    assert "2.4" in world.replies(dm)[-1]


async def test_an_open_issue_keeps_its_tickets_from_closing_and_from_expiring(world):
    quiet = await world.say(world.dana, world.acme, BUG)
    solved = await world.solve(world.gus, world.globex, BUG_AGAIN)
    issue, _ = await known_bug(world, quiet, solved)
    await world.wait(days=40)
    assert not await is_resolved(world, quiet) and await world.memory.expire(30) == 0
    await world.memory.issues.change(issue, state=IssueState.CLOSED)
    assert await world.memory.expire(30) == 1
    await world.wait(minutes=1)
    assert await is_resolved(world, quiet)


async def test_an_issue_is_started_by_command_and_listed_by_its_customers(world):
    roots = [
        await world.say(world.dana, world.acme, BUG),
        await world.say(world.gus, world.globex, BUG),
    ]
    await known_bug(world, *roots)
    [started] = await world.command(world.sam, world.staff, "/memory issue Dark <mode> & more")
    await fill_in(world, started, "Edit", {"kind": "Feature request"})
    listed = (await world.command(world.sam, world.staff, "/memory issues")).text
    assert listed.index("2 customers") < listed.index("Feature request") < listed.index("<mode> &")
    assert (
        "Only support staff"
        in (await world.command(world.mo, world.general, "/memory issues")).text
    )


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


async def test_staff_see_and_can_stop_what_a_closed_issue_still_tells(world):
    _, card = await known_bug(world, await world.say(world.dana, world.acme, BUG))
    preview = await fill_in(world, card, "Update all", "We are on the invoice totals.\n- in euros")
    assert "> We are on the invoice totals.\n> - in euros" in preview.visible_text
    await world.click(world.sam, preview, "Post to 1 thread")
    [confirmation] = await world.click(world.sam, card, "Resolve all")
    assert "We are on" in confirmation.visible_text and BUG_WORDING not in confirmation.visible_text
    await world.click(world.sam, confirmation, "Close the issue")

    theirs = world.memory.for_customer("globex", CUSTOMER_VIEW)
    assert "We are on" in card.visible_text and "We are on" in (await theirs.recall(BUG)).text
    await world.click(world.sam, card, "Stop telling")
    assert "We are on" not in card.visible_text + (await theirs.recall(BUG)).text


async def test_a_title_and_a_link_that_staff_gave_are_kept(world):
    page = "https://status.example/eu"
    await world.command(world.sam, world.staff, f"/memory issue Slow search {page}")
    outage = await world.memory.issues.add(IssueKind.OUTAGE, "EU database failover")
    await world.wait(seconds=15)
    await fill_in(world, card_with(world, "Declare incident"), "Declare incident", WORDING)
    await world.say(world.sam, await world.say(world.dana, world.acme, BUG), f"See {TRACKER}")
    offer = card_with(world, "Link to issue")
    await fill_in(world, offer, "Link to issue", {"issue": f"{outage.id} {outage.title}"})
    listed = [(each.title, each.url) for each in await world.memory.issues.list()]
    assert listed == [("EU database failover", TRACKER), ("Slow search", page)]
    assert "Linked to" in offer.visible_text
