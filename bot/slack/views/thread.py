"""What the bot posts where a customer reads it."""

from collections.abc import Sequence

from bot.agent.turn import Reason
from bot.conversation.thread import OutgoingAnswer
from bot.slack.blocks import (
    ActionId,
    Block,
    Content,
    actions,
    button,
    context,
    excerpt,
    mention,
    section,
    thumbs,
)
from bot.slack.markup import defanged_parts, link, shorten
from bot.text.notices import Notices
from memory import Item, ItemKind, Message
from memory.text import day

PART_LENGTH = 10_000  # leaves room for the sources and buttons inside a message's 13,000 or so
MOST_SOURCES = 5

_COULD_NOT_ANSWER = (Reason.NOTHING_NEW, Reason.REFUSED, Reason.FAILED, Reason.SPEND_LIMIT)


def answer(
    outgoing: OutgoingAnswer, text: str, sources: Sequence[Item], notices: Notices
) -> list[Content]:
    """One message, or several for a long answer. Sources and buttons go on the last."""
    ticket_key = outgoing.ticket_key
    buttons = actions(
        button(notices.resolved, ActionId.RESOLVE, ticket_key, "primary"),
        button(notices.get_person, ActionId.GET_PERSON, ticket_key),
        button(notices.why, ActionId.WHY, outgoing.message_key),
    )
    controls = (
        []
        if outgoing.resolves
        else [buttons, thumbs(ticket_key, notices.helpful, notices.not_helpful)]
    )
    return _parts(text, [*cited(sources, notices.sources), *controls])


def update(text: str) -> list[Content]:
    return _parts(text, [])


def _parts(text: str, last_blocks: Sequence[Block]) -> list[Content]:
    parts = [Content(excerpt(each["text"], 300), [each]) for each in prose(text)]
    parts[-1].blocks.extend(last_blocks)
    return parts


def prose(text: str) -> list[Block]:
    parts = defanged_parts(text, PART_LENGTH) or ["…"]
    return [{"type": "markdown", "text": part} for part in parts]


def cited(sources: Sequence[Item], label: str = "From:") -> list[Block]:
    lines = [source(item) for item in sources[:MOST_SOURCES]]
    return [context(shorten(f"{label} " + " · ".join(lines), 1800))] if lines else []


def source(item: Item) -> str:
    title = shorten(item.text.partition("\n")[0], 80)
    if item.kind is ItemKind.TICKET:
        return f"{link(item.url, f'{item.id}, {day(item.at)}')} {excerpt(title, 90)}"
    return link(item.url, title)


def hand_off_notice(reason: Reason, notices: Notices) -> str:
    if reason is Reason.NOTHING_TO_QUOTE:
        return f"{notices.nothing_to_quote} {notices.handed_off}"
    return f"{notices.could_not_answer} " * (reason in _COULD_NOT_ANSWER) + notices.handed_off


def handed_off(
    words: Message | None, sources: Sequence[Item], notice: str, ticket_key: str, notices: Notices
) -> list[Content]:
    """The model's words, if it wrote any, and then our own notice, if one is needed."""
    resolve = actions(button(notices.resolved, ActionId.RESOLVE, ticket_key))
    if words is None:
        return [Content.of(notice, resolve)]
    ours = [section(notice)] if notice else []
    return _parts(words.text, [*cited(sources, notices.sources), *ours, resolve])


def reminder(staff: Sequence[str], notices: Notices) -> Content:
    return Content.of(" ".join([*map(mention, staff), notices.still_waiting]))


def rating(ticket_key: str, notices: Notices) -> Content:
    return Content.of(notices.rating, thumbs(ticket_key, notices.helpful, notices.not_helpful))
