"""Cards for staff: drafts, hand-offs and approvals."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from bot.agent.turn import Reason
from bot.conversation.events import STALE
from bot.conversation.thread import Thread
from bot.slack.blocks import (
    SECTION_LIMIT,
    ActionId,
    Block,
    Content,
    actions,
    bullets,
    button,
    context,
    excerpt,
    mention,
    plain_text,
    section,
    ticket_link,
)
from bot.slack.markup import defanged_parts, escape, link, split
from bot.slack.views import recall as recall_views
from bot.slack.views import ticket_state
from bot.slack.views.thread import cited
from memory import Item, Message, Recall, Role, Ticket, TicketHit, ToolResult
from memory.admin import ticket_text

LONGEST_PREVIEW = 8000

_REASONS = {
    Reason.ASKED: "They asked for a person",
    Reason.FRUSTRATED: "They are frustrated",
    Reason.STAFF_ONLY: "Only staff can do or decide this",
    Reason.NOTHING_NEW: "I have nothing new to offer",
    Reason.NOTHING_TO_QUOTE: "I have no past fix to quote",
    Reason.MAY_BE_RELATED: "I quoted an earlier ticket, which may not be the same problem",
    Reason.REFUSED: "The model declined to answer",
    Reason.FAILED: "I could not write or post an answer",
    Reason.SPEND_LIMIT: "Today's spending limit is reached",
    Reason.CAME_BACK: "They are back in a thread that an engineer had taken",
    Reason.ROOT_DELETED: "They deleted the first message, and a later one has had no answer",
}
_NOTES = "Replies under this card are private notes on the ticket."


@dataclass(frozen=True, slots=True)
class Heading:
    customer: str
    asker: str
    channel: str | None  # None where staff cannot follow a link
    url: str

    def __str__(self) -> str:
        who = f"*{excerpt(self.customer, 100)}* · {mention(self.asker)}"
        if self.channel is None:
            return f"{who} · in private, so message them directly"
        return f"{who} in <#{self.channel}> · {link(self.url, 'open the thread')}"


def draft(
    heading: Heading, asked: Sequence[Message], message: Message, sources: Sequence[Item]
) -> Content:
    preview, *rest = defanged_parts(message.text, LONGEST_PREVIEW)
    more = [context("The draft goes on. *Edit* shows all of it.")] if rest else []
    return Content.of(
        f"Draft for {heading}",
        section("\n".join(f"> {excerpt(each.text, 400)}" for each in asked) or "> …"),
        {"type": "markdown", "text": preview},
        *more,
        *cited(sources),
        actions(
            button("Send", ActionId.SEND, message.key, "primary"),
            button("Edit", ActionId.EDIT, message.key),
            button("Discard", ActionId.DISCARD, message.key, "danger"),
            button("Why?", ActionId.WHY, message.key),
        ),
        context(_NOTES),
    )


def settled(heading: Heading, verdict: str) -> Content:
    return Content.of(f"Draft for {heading}", context(verdict or STALE))


def hand_off(heading: Heading, reason: Reason | None, ticket: Ticket, recall: Recall) -> Content:
    spoken = ticket_text.public(ticket.messages)
    asked = [each for each in spoken if each.role is Role.CUSTOMER]
    problem = [f"> {excerpt(each.text, 450)}" for each in asked[:2] + asked[2:][-2:]]
    suggested = [each.text for each in spoken if each.role is not Role.CUSTOMER][-3:]
    tried = [excerpt(each, 250) for each in (*ticket.scratchpad.tried, *suggested)]
    notes = [excerpt(each.text, 400) for each in ticket.messages if each.private][-3:]
    earlier = [
        f"{ticket_link(hit)} ({_likeness(hit)}): "
        + excerpt(" ".join([hit.summary or hit.subject, hit.conclusion]), 350)
        for hit in recall.tickets
    ]
    why = f"{_REASONS[reason]}." if reason else "Handed off."
    return Content.of(
        f"{why} {heading}",
        section("\n".join(["*The problem*", *problem])),
        *bullets("Tried so far", tried, 1200),
        *bullets("Notes", notes, 1000),
        *bullets("Earlier tickets", earlier, 1700),
        *recall_views.brief(recall.brief, 900),
        actions(button("Resolved", ActionId.RESOLVE, ticket.key)),
        *([context(_NOTES)] if reason else []),
    )


def _likeness(hit: TicketHit) -> str:
    if hit.via:
        return f"via {excerpt(', '.join(hop.entity for hop in hit.via), 120)}"
    return "likely the same" if hit.strong else "similar"


def erased() -> Content:
    return Content.of("What this card showed has been erased.")


def rating_closed(heading: Heading) -> Content:
    return Content.of(f"A poor rating has been dealt with. {heading}")


def forwarded(message: Message) -> Content:
    return Content.of(f"{mention(message.author)} added:\n> {excerpt(message.text, 2500)}")


def reminder_opening(staff: Sequence[str], waited: timedelta) -> str:
    return " ".join([*map(mention, staff), f"Still waiting after {duration(waited)}:"])


def reminder(heading: Heading, opening: str, thread: Thread) -> Content:
    lead = opening if thread.waiting_since else "Nobody is waiting now."
    return Content.of(f"{lead} {heading}", *ticket_state.footer(thread))


def duration(span: timedelta) -> str:
    minutes = int(span.total_seconds() // 60)
    return f"{minutes} min" if minutes < 120 else f"{minutes // 60} h"


def approval(heading: Heading, call: ToolResult, key: str) -> Content:
    shown = json.dumps(json.loads(call.arguments), ensure_ascii=False, indent=1)
    # Plain text, since a backtick in an argument could end a code block and hide the rest.
    parts = [
        {"type": "section", "text": plain_text(escape(part)) | {"emoji": False}}
        for part in split(shown, SECTION_LIMIT // 5)
    ]
    return Content.of(
        f"May I run `{escape(call.tool)}` for {heading}?",
        *parts,
        _approval_buttons(key),
    )


def erased_approval(heading: Heading, key: str) -> Content:
    """It keeps its buttons, because the ticket waits until one is pressed."""
    text = f"What I asked to run has been erased, so either button only closes this: {heading}"
    return Content.of(text, _approval_buttons(key))


def _approval_buttons(key: str) -> Block:
    return actions(
        button("Approve", ActionId.APPROVE_TOOL, key, "primary"),
        button("Decline", ActionId.DECLINE_TOOL, key, "danger"),
    )


def approve_anyway(heading: Heading, key: str) -> Content:
    return Content.of(
        f"Nothing has run. The ticket was resolved after I asked, so read it first: {heading}",
        actions(button("Approve anyway", ActionId.APPROVE_TOOL_ANYWAY, key)),
    )
