"""How remembered things read in Slack, wherever they are shown."""

from collections.abc import Sequence
from dataclasses import replace

from bot.slack.blocks import Block, bullets, context, excerpt
from bot.slack.ids import is_permalink
from bot.slack.markup import link, shorten
from memory import (
    Brief,
    CustomerHit,
    Fact,
    Item,
    ItemKind,
    Remark,
    TicketHit,
)
from memory.text import day

MOST_SOURCES = 5


def item_line(item: Item, length: int = 500) -> str:
    title = f"*{item.kind.capitalize()}* {link(item.url, item.id)}, {day(item.at)}"
    return f"{title}\n{excerpt(item.text, length)}"


def ticket_link(hit: TicketHit) -> str:
    return link(hit.url, f"{hit.id}, {day(hit.created_at)}")


def gist(hit: TicketHit, length: int) -> str:
    return excerpt(f"{hit.summary or hit.subject} {hit.conclusion}", length)


def cited(sources: Sequence[Item], label: str = "From:") -> list[Block]:
    lines = [source(item) for item in sources[:MOST_SOURCES]]
    return [context(shorten(f"{label} " + " · ".join(lines), 1800))] if lines else []


def for_customers(items: Sequence[Item]) -> list[Item]:
    """Without links to a helpdesk, whose pages only its agents can open."""
    return [
        each if each.kind is ItemKind.DOC or is_permalink(each.url) else replace(each, url=None)
        for each in items
    ]


def source(item: Item) -> str:
    """By its title. An id or a file's name means nothing to a customer."""
    title = link(item.url, shorten(item.title or item.text.partition("\n")[0], 80))
    return f"{title} ({day(item.at)})" if item.kind is ItemKind.TICKET else title


def brief(of: Brief, limit: int) -> list[Block]:
    """The customer's brief, with at most `limit` characters for each part."""
    return [
        *bullets("Open tickets", [_remark(each) for each in of.open_tickets], limit),
        *bullets("Open promises", [_remark(each) for each in of.promises], limit),
        *bullets("Environment", [fact_line(each) for each in of.environment], limit),
        *bullets("Decisions", [_remark(each) for each in of.decisions], limit),
        *bullets("Worth knowing", [_remark(each) for each in of.notes], limit),
        *bullets("Last tickets", [_remark(each) for each in of.recent], limit),
    ]


def _remark(remark: Remark) -> str:
    return f"{excerpt(remark.text, 300)} ({day(remark.at)})"


def fact_line(fact: Fact) -> str:
    return excerpt(fact.label, 300)


def hit_line(hit: CustomerHit, gap: str) -> str:
    """Another customer's ticket. Only staff may be shown it."""
    ticket = hit.ticket
    ending = excerpt(ticket.conclusion, 400) or (
        "No fix is recorded." if ticket.resolved else "Still open."
    )
    name, subject = excerpt(hit.customer.name, 100), excerpt(ticket.subject, 150)
    return f"*{name}* · {ticket_link(ticket)}: {subject}{gap}{ending}"
