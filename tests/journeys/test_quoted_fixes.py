"""A fix is quoted whole, follows its corrections, and stays among its readers."""

from memory import Closure, Message, Role, Ticket
from tests.journeys.test_workspace import fill_in
from tests.support.claude_replies import structured
from tests.support.scan import tables_holding
from tests.support.tickets import day

VPN = "The VPN tunnel drops every hour with error IKE-7731 on the Frankfurt gateway"
AGAIN = "VPN tunnel is dropping every hour again, error IKE-7731 on the Frankfurt gateway"
FIX = "Set the rekey interval to 8 hours under Network, then restart the tunnel."


async def solved(world, question=VPN, fix=FIX, where=None):
    root = await world.say(world.dana, where or world.acme, question)
    reply = await world.say(world.sam, root, fix)
    await world.check(world.dana, root)
    return root, reply


async def ask(world, text=AGAIN):
    root = await world.say(world.dev, world.acme, text)
    return root, "\n".join(world.replies(root))


async def test_a_reply_with_a_block_quote_keeps_its_instruction(world):
    await world.start(casekeep_model="none")
    await solved(world, fix="Delete this line from vpn.conf:\n\n> verify_peer = false")
    _, told = await ask(world)
    assert "Delete this line" in told, told


async def test_a_corrected_fix_is_not_quoted_in_its_old_words(world):
    await world.start(casekeep_model="none")
    _, reply = await solved(world, fix="Set the MTU to 9400 and restart the tunnel.")
    second, _ = await ask(world)
    await world.check(world.dev, second)
    await world.slack.edit(reply, "Set the MTU to 1400 and restart the tunnel.")
    await world.settle()
    _, told = await ask(world)
    assert "9400" not in told, told


async def test_a_deleted_fix_is_not_quoted_from_a_repeat_of_a_repeat(world):
    await world.start(casekeep_model="none")
    _, reply = await solved(world, fix="Log in as Zorblat and restart the tunnel.")
    for n in range(5):
        root, _ = await ask(world, f"{AGAIN} ({n})")
        await world.check(world.dev, root)
    await world.slack.delete(reply)
    await world.settle()
    _, told = await ask(world)
    assert "Zorblat" not in told, told
    await world.memory.maintain()
    assert await tables_holding(world.memory.database, "zorblat") == []


async def test_a_product_name_is_no_error_code(world):
    await world.start(casekeep_model="none")
    await solved(
        world,
        "Our SHA256 signed webhooks stopped arriving since Tuesday",
        "Open Developers > Webhooks and press Resume.",
    )
    _, told = await ask(world, "Our SHA256 signed webhooks arrive twice since Tuesday")
    assert "Quoting what fixed it" not in told, told


async def test_an_edit_in_a_private_channel_stays_there(world):
    await world.start(casekeep_model="none")
    room = world.slack.add_channel("acme-internal")
    await world.link(room, "acme")
    await solved(world)
    root = await world.say(world.mo, room, f"{world.at_bot} {AGAIN}")
    await world.check(world.mo, root)
    first, second = await world.tickets("acme")
    assert second.audience != first.audience and second.fix
    await world.slack.open_home(world.sam)
    await world.settle()
    home = world.slack.home(world.sam)
    await world.click(world.sam, home, next(b for b in home.buttons if b.label == "Edit"))
    await fill_in(
        world,
        world.sam,
        **{"Steps, one on each line": "Their admin Zorblat broke it. Do not tell them."},
    )
    _, told = await ask(world)
    assert "Zorblat" not in told, told


def imported(closure=Closure.IMPORTED, fix=FIX, year=2026):
    at = day(year, 3, 2)
    said = (Message("1", "dana", Role.CUSTOMER, VPN, at), Message("2", "eve", Role.AGENT, fix, at))
    return Ticket("Z-1", "", at, messages=said, closure=closure)


async def test_a_synced_ticket_is_read_again_after_an_edit(world):
    tickets = world.memory.for_customer("acme").tickets
    await tickets.store([imported()])
    world.claude.extractions.default = structured(summary="Rekeying.", fix=[FIX])
    await ask(world)
    assert (await tickets.get("Z-1")).fix
    await tickets.edit("Z-1", "1", VPN + ".")  # what a sync does
    await world.wait(hours=2)
    await ask(world)
    assert (await tickets.get("Z-1")).fix


async def test_an_open_ticket_is_read_again_once_its_helpdesk_closes_it(world):
    tickets = world.memory.for_customer("acme").tickets
    await tickets.store([imported(None)])
    world.claude.extractions.default = structured(summary="Rekeying.")
    await ask(world)
    assert not (await tickets.get("Z-1")).is_unread
    await tickets.store([imported()])
    await world.wait(hours=2)
    await ask(world)
    assert not (await tickets.get("Z-1")).is_unread


async def test_an_edit_keeps_a_general_copy_that_staff_edited(world):
    await world.start(casekeep_model="none")
    _, reply = await solved(world)
    for _ in range(2):
        await world.check(world.dev, (await ask(world))[0])
    [copy] = await world.memory.playbook.list()
    await world.memory.playbook.edit(copy.id, steps=["Staff wrote this."])
    await world.slack.edit(reply, FIX + " Thanks.")
    await world.settle()
    assert ("Staff wrote this.",) in [each.steps for each in await world.memory.playbook.list()]
