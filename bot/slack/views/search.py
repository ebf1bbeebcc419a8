"""Tickets of several customers. Only staff may be shown these."""

from collections.abc import Sequence

from bot.slack.blocks import (
    ActionId,
    Block,
    Content,
    bullets,
    context,
    excerpt,
    plain_text,
    section,
    ticket_link,
)
from memory import CustomerHit

SEARCH_BOX: Block = {
    "type": "input",
    "dispatch_action": True,
    "label": plain_text("Search every customer"),
    "element": {
        "type": "plain_text_input",
        "action_id": ActionId.SEARCH,
        "placeholder": plain_text("Has anyone seen this error?"),
    },
}


def results(words: str, hits: Sequence[CustomerHit]) -> Content:
    about = f"“{excerpt(words, 100)}”"
    if not hits:
        return Content.of(f"No customer's ticket matches {about}.")
    return Content.of(
        f"Tickets of every customer that match {about}:",
        *(
            section(_line(hit, "\n") + "\n_Likely the same problem_" * hit.ticket.strong)
            for hit in hits
        ),
        context("Only you see this. DMs and private channels are not searched."),
    )


def also_seen(hits: Sequence[CustomerHit]) -> list[Block]:
    return bullets("Also seen at", [_line(hit, " — ") for hit in hits[:3]])


def _line(hit: CustomerHit, gap: str) -> str:
    ticket = hit.ticket
    ending = excerpt(ticket.conclusion, 400) or (
        "No fix is recorded." if ticket.resolved else "Still open."
    )
    name, subject = excerpt(hit.customer.name, 100), excerpt(ticket.subject, 150)
    return f"*{name}* · {ticket_link(ticket)}: {subject}{gap}{ending}"
