"""How a ticket stands, and the controls that change that, for cards and for Home."""

from datetime import datetime

from bot.conversation.thread import Thread
from bot.slack.blocks import ActionId, Block, actions, button, context, mention, plain_text

SNOOZE_HOURS = {"1 hour": 1, "4 hours": 4, "1 day": 24, "3 days": 72, "1 week": 168}


def sentence(thread: Thread) -> str:
    if thread.resolved:
        return "Closed, since it went quiet." if thread.history.assumed else "Resolved."
    if thread.history.withdrawn:
        return "The request was deleted, so nobody is waiting."
    if thread.snoozed_until:
        return f"Snoozed until {local_time(thread.snoozed_until)}."
    if thread.waiting_since:
        return "The customer is waiting."
    return "An engineer has replied." if thread.taken else "The customer has had a reply."


def footer(thread: Thread) -> list[Block]:
    """The end of an open ticket's card."""
    row = controls(thread.ticket_key, f"{thread.owner}", is_waiting=bool(thread.waiting_since))
    return [context(f"{sentence(thread)} {owner(thread.owner)}"), row]


def owner(user: str | None) -> str:
    return f"Owner: {mention(user)}" if user else "No owner"


def controls(ticket_key: str, name: str, *, is_waiting: bool, may_take: bool = True) -> Block:
    """A menu carries no value, so the ticket's key follows `name` in the block's id.

    Slack keeps a menu's choice for as long as that id stays the same.
    """
    take = button("Take", ActionId.TAKE, ticket_key)
    assign = {
        "type": "users_select",
        "action_id": ActionId.ASSIGN,
        "placeholder": plain_text("Assign"),
    }
    snooze = {
        "type": "static_select",
        "action_id": ActionId.SNOOZE,
        "placeholder": plain_text("Snooze"),
        "options": [{"text": plain_text(label), "value": label} for label in SNOOZE_HOURS],
    }
    row = actions(*[take] * may_take, assign, *[snooze] * is_waiting)
    return row | {"block_id": f"{name} {ticket_key}"}


def local_time(at: datetime) -> str:
    """Slack shows this in each reader's time zone."""
    return f"<!date^{int(at.timestamp())}^{{date_short_pretty}} {{time}}|{at:%d %b %H:%M} UTC>"
