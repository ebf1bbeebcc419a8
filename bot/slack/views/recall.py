"""What is remembered, shown to the one person who asked."""

from collections.abc import Sequence

from pydantic import BaseModel

from bot.slack.blocks import (
    ActionId,
    Block,
    Content,
    actions,
    bullets,
    button,
    context,
    excerpt,
    section,
    ticket_link,
)
from bot.slack.markup import link
from bot.slack.views.erasure import Target
from bot.slack.views.thread import cited, prose
from memory import Answer, Brief, Customer, Fact, Item, Recall, Remark
from memory.text import day

PAGE_LENGTH = 8


class RecallPage(BaseModel):
    """What the More button carries."""

    customer_key: str
    words: str
    start: int = 0


def page(
    customer: Customer, search: RecallPage, items: Sequence[Item], lead: Sequence[Block] = ()
) -> Content:
    """One page of results. `items` holds one more than the page if another follows."""
    name, end = excerpt(customer.name, 100), search.start + PAGE_LENGTH
    about = f" about “{excerpt(search.words, 100)}”" if search.words else ""
    if not items and not lead:
        return Content.of(f"I remember nothing for *{name}*{about}.")
    rows = [
        section(line(item), button("Forget", ActionId.FORGET, Target.of(customer, item).value))
        for item in items[search.start : end]
    ]
    if len(items) > end:
        following = search.model_copy(update={"start": end}).model_dump_json()
        rows.append(actions(button("More", ActionId.MORE, following)))
    return Content.of(f"What I remember for *{name}*{about}:", *lead, *rows)


def line(item: Item, length: int = 500) -> str:
    title = f"*{item.kind.capitalize()}* {link(item.url, item.id)}, {day(item.at)}"
    return f"{title}\n{excerpt(item.text, length)}"


def brief(of: Brief, limit: int) -> list[Block]:
    """The customer's brief, with at most `limit` characters for each part."""
    return [
        *bullets("Open tickets", [_remark(each) for each in of.open_tickets], limit),
        *bullets("Open promises", [_remark(each) for each in of.action_items], limit),
        *bullets("Environment", [_fact(each) for each in of.environment], limit),
        *bullets("Decisions", [_remark(each) for each in of.decisions], limit),
        *bullets("Insights", [_remark(each) for each in of.insights], limit),
    ]


def private_answer(customer: Customer, text: str, sources: Sequence[Item]) -> Content:
    lead = f"About *{excerpt(customer.name, 100)}*, for you alone:"
    return Content.of(lead, prose(text)[0], *cited(sources))


def recalled(customer: Customer, recall: Recall, why_no_answer: str) -> Content:
    """What a private question recalled, for when no model can answer it."""
    tickets = [
        f"{ticket_link(hit)}: "
        + excerpt(" ".join([hit.summary or hit.subject, hit.conclusion]), 500)
        for hit in recall.tickets
    ]
    docs = [link(each.section.url, each.section.heading) for each in recall.docs]
    procedures = [recall.procedure.procedure] if recall.procedure else []
    found = [
        *bullets("Tickets", tickets),
        *bullets("Facts", [_fact(f) for f in recall.facts if f not in recall.brief.environment]),
        *bullets(
            "Procedure", [excerpt(" ".join([f"{p.name}:", *p.steps]), 900) for p in procedures]
        ),
        *bullets("Docs", docs),
        *brief(recall.brief, 1000),
    ]
    what = "This is what" if found else "There is nothing that"
    return Content.of(
        f"{why_no_answer} {what} I recall for *{excerpt(customer.name, 100)}*.", *found
    )


def why(items: Sequence[Item]) -> list[Content]:
    if not items:
        return [Content.of("That answer used no memories and no tools: only the thread itself.")]
    pages = [items[start : start + 25] for start in range(0, len(items), 25)]
    return [
        Content.of("That answer was given:", *(context(line(each, 220)) for each in some))
        for some in pages
    ]


def relied_on(answers: Sequence[Answer]) -> list[Block]:
    return bullets("Answers that relied on it", [_answer(each) for each in answers])


def corrected(url: str, answers: Sequence[Answer]) -> str:
    latest = "; ".join(_answer(each) for each in answers[-10:])
    return f"A fact changed in {link(url, 'this thread')}. Answers that had the old one: {latest}"


def _answer(answer: Answer) -> str:
    return f"{link(answer.url, answer.ticket_id)}, {day(answer.at)}"


def _remark(remark: Remark) -> str:
    return f"{excerpt(remark.text, 200)} ({day(remark.at)})"


def _fact(fact: Fact) -> str:
    claimed = "their claim, " if fact.is_claim else ""
    text = excerpt(f"{fact.key}: {fact.value}", 200)
    return f"{text} ({claimed}since {day(fact.valid_from)})"
