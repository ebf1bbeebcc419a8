"""All that the page shows at one moment, as the JSON that it draws."""

from dataclasses import asdict
from datetime import datetime
from operator import attrgetter

from pydantic import BaseModel
from sqlalchemy import func, select

from bot.conversation.cases import Cases
from bot.jobs.job import LeaseLostError
from bot.sandbox.company import HOME, Company, Persona
from bot.sandbox.harness import Inspection, SuppliedAnswer, inspect
from bot.sandbox.markup_tree import mrkdwn, parse
from bot.sandbox.slack.records import (
    SLACKBOT,
    Modal,
    SlackChannel,
    SlackMessage,
    SlackUser,
    SlackView,
)
from bot.sandbox.slack.screen import Button, Control, Json, buttons, controls, texts
from bot.slack.ids import moment
from bot.slack.message_text import plain
from bot.store import tables
from bot.store.accounts import load_account
from bot.store.channels import Channels, key_of
from memory import EVERYTHING, MemoryManager, NotFoundError
from memory.store.tables import customers, team
from memory.text import one_line

MOST_LISTED = 50
FILTER_FROM = 9  # customers
_HOME_ENTRY = {"id": HOME, "name": "Home", "kind": "home", "messages": 0}

_COUNTERS = select(
    select(func.sum(customers.c.version)).scalar_subquery(),
    select(team.c.version).scalar_subquery(),
    select(func.max(tables.milestones.c.id)).scalar_subquery(),
)

MOST_REMEMBERED = 12


class PageBlocks:
    """Describes what one person sees."""

    def __init__(self, company: Company, reader: SlackUser) -> None:
        slack = company.harness.slack
        self._staff = company.staff
        self._reader = reader
        self._names = {each.id: each.name for each in slack.users.values()}
        self._names |= {each.id: each.name for each in slack.channels.values()}

    def message(self, post: SlackMessage) -> Json:
        user = post.user
        if post.shows_blocks:
            blocks = [self._block(block) for block in post.blocks]
        else:
            blocks = [{"type": "section", "nodes": mrkdwn(post.text, self._names), "elements": []}]
        return {
            "ts": post.ts,
            "at": moment(post.ts),
            "author": user.name,
            "part": self._part(user),
            "ephemeral": post.only_for is not None,
            "edited": bool(post.edited_ts and not user.bot_id and not post.deleted),
            "typed": plain(post.text, self._names) if user is self._reader else None,
            "blocks": blocks,
            "reactions": {name: len(users) for name, users in post.reactions.items()},
        }

    def home(self, shown: SlackView) -> Json:
        return {"id": shown.id, "blocks": [self._block(block) for block in shown.blocks]}

    def modal(self, shown: Modal) -> Json:
        return {
            "id": shown.id,
            "title": shown.title,
            "submit": shown.view.get("submit", {}).get("text"),
            "close": shown.view.get("close", {}).get("text", "Cancel"),
            "blocks": [self._block(block) for block in shown.blocks],
        }

    def _part(self, user: SlackUser) -> str:
        if user is SLACKBOT:
            return "slack"
        return "bot" if user.bot_id else "engineer" if user in self._staff else "customer"

    def _block(self, block: Json) -> Json:
        return {
            "type": block["type"],
            "nodes": [node for text in texts([block]) for node in parse(text, self._names)],
            "elements": [*map(_button, buttons([block])), *map(self._control, controls([block]))],
        }

    def _control(self, control: Control) -> Json:
        people = {user.name: user.id for user in self._staff}
        options = people if control.type == "users_select" else control.options
        return {
            "type": control.type,
            "label": control.label,
            "placeholder": control.element.get("placeholder", {}).get("text"),
            "block": control.block_id,
            "action": control.action_id,
            "value": control.initial,
            "options": list(options.items()),
            "multiline": control.element.get("multiline"),
            "required": control.is_required and not control.sends_action,
            "sends": control.sends_action,
        }


def _button(button: Button) -> Json:
    confirm = button.element.get("confirm")
    return {
        "type": "button",
        "label": button.label,
        "action": button.action_id,
        "value": button.value,
        "style": button.element.get("style"),
        "url": button.element.get("url"),
        "question": confirm and confirm["text"]["text"],
    }


class PageQuery(BaseModel):
    channel: str = ""
    part: Persona = Persona.CUSTOMER
    thread: str = ""
    filter: str = ""


async def version(company: Company) -> str:
    """Changes when the view may have. Memory also learns things that Slack never hears of."""
    harness = company.harness
    async with harness.memory.database.read() as conn:
        counters = (await conn.execute(_COUNTERS)).one()
    return f"{harness.slack.version} {counters} {harness.bot.worker.is_idle} {_now(company)}"


def _now(company: Company) -> datetime | None:
    return company.clock().replace(second=0, microsecond=0) if company.clock else None


async def describe(company: Company, looking: PageQuery) -> Json:
    harness = company.harness
    is_home = looking.channel == HOME
    is_known = is_home or looking.channel in harness.slack.channels
    channel = await company.enter(looking.channel if is_known else next(iter(company.accounts)))
    user = company.actor(channel, looking.part)
    linked = await harness.bot.parts[Channels].find(channel.id)
    customer_id = linked.account if linked else None
    cast = company.cast(channel)
    modals, home = harness.slack.modals(user), harness.slack.home(user)
    blocks = PageBlocks(company, user)
    opened = channel.by_ts.get(looking.thread)
    return {
        "company": company.name,
        "model": None if harness.settings.quoting else harness.settings.casekeep_model,
        "directory": _directory(company, looking.filter),
        "now": _now(company),
        "suggestions": [{"title": each.title, "hint": each.hint} for each in company.suggestions],
        "channel": (_HOME_ENTRY if is_home else _entry(company, channel))
        | {"customer": customer_id, "mode": linked.link_mode if linked else None},
        "cast": {part: each.name for part, each in cast.items()},
        "part": next(part for part, each in cast.items() if each is user),
        "threads": [] if is_home else await _threads(company, channel, user, blocks),
        "thread": (opened and opened.thread_ts) or looking.thread,  # a link may name a reply
        "home": blocks.home(home) if is_home and home else None,
        "modal": blocks.modal(modals[-1]) if modals else None,
        "panel": await _panel(harness.bot.parts[Cases], opened, customer_id),
    }


def _directory(company: Company, words: str) -> Json:
    wanted = words.strip().casefold()
    found = [
        account.channel
        for account in company.accounts.values()
        if wanted in f"#{account.channel.name} {account.customer_id}".casefold()
    ]
    others = [c for c in company.harness.slack.channels.values() if c.id not in company.accounts]
    dms = [each for each in others if each.dm_with and each.dm_with not in company.staff]
    return {
        "customers": [_entry(company, channel) for channel in found[:MOST_LISTED]],
        "dms": [_entry(company, channel) for channel in dms],
        "more": max(0, len(found) - MOST_LISTED),
        "filtered": len(company.accounts) >= FILTER_FROM,
        "others": [_HOME_ENTRY, *(_entry(company, each) for each in others if each not in dms)],
    }


def _entry(company: Company, channel: SlackChannel) -> Json:
    reader = channel.dm_with
    return {
        "id": channel.id,
        "name": f"casekeep and {reader.name}" if reader else channel.name,
        "kind": "dm" if reader else "customer" if channel.id in company.accounts else "staff",
        "messages": len(channel.by_ts),
    }


async def _threads(
    company: Company, channel: SlackChannel, reader: SlackUser, blocks: PageBlocks
) -> list[Json]:
    slack, threads = company.harness.slack, tables.threads.c
    async with company.harness.memory.database.read() as conn:
        here = threads.channel_key == await key_of(conn, channel.id)
        rows = await conn.execute(select(threads.root_ts, threads.state).where(here))
        states = {row.root_ts: row.state for row in rows}
    ephemeral = [each for each in slack.ephemerals(reader) if each.channel is channel]
    by_time = attrgetter("ts")
    roots = [*channel.timeline, *(each for each in ephemeral if each.thread_ts is None)]
    shown = []
    for root in sorted(roots, key=by_time):
        replies = [*root.replies, *(each for each in ephemeral if each.thread_ts == root.ts)]
        posts = [root, *sorted(replies, key=by_time)]
        shown.append(
            {
                "ts": root.ts,
                "state": states.get(root.ts),
                "status": slack.status(root),
                "messages": [blocks.message(post) for post in posts],
            }
        )
    return shown


async def _panel(cases: Cases, root: SlackMessage | None, customer_id: str | None) -> Json:
    """The side panel shows memory as the store holds it, whoever is being played."""
    try:
        seen = await inspect(cases, root) if root else None
    except (NotFoundError, LeaseLostError):
        seen = None  # erased while we were reading
    if seen:
        customer_id = seen.case.customer.id
    memory = cases.memory.for_customer(customer_id) if customer_id else None
    items = await memory.find(limit=MOST_REMEMBERED + 1) if memory else []
    others = [item for item in items if seen is None or item.key != seen.ticket.key]
    return {
        "customer": customer_id,
        "ticket": _ticket(seen) if seen else None,
        "account": await _account(cases.memory, customer_id) if customer_id else None,
        "remembered": others[:MOST_REMEMBERED],
        "playbook": None if customer_id else await _playbook(cases),
    }


async def _account(memory: MemoryManager, customer_id: str) -> Json | None:
    if (customer := await memory.customer(customer_id)) is None:
        return None
    sections = (await load_account(memory, customer, EVERYTHING)).sections
    return {heading: [each.text for each in lines] for heading, lines in sections.items()}


async def _playbook(cases: Cases) -> list[Json]:
    return [
        {"id": each.id, "name": each.name, "status": each.status, "record": each.track_record}
        for each in (await cases.memory.playbook.list())[:MOST_REMEMBERED]
    ]


def _ticket(seen: Inspection) -> Json:
    return {
        "id": seen.ticket.id,
        "answers": [_answer(supply) for supply in seen.supplies],
        "summary": seen.ticket.summary if seen.ticket.resolved_at else None,
        "facts": [f"{fact.key}: {fact.value}" for fact in seen.facts],
        "promises": [each.sentence for each in seen.promises],
        "procedures": [{"id": each.id, "record": each.track_record} for each in seen.procedures],
    }


def _answer(supply: SuppliedAnswer) -> Json:
    answer = supply.answer
    return {
        "opening": one_line(answer.text, 90),
        "kind": "Draft" if answer.draft else "Hand-off" if answer.private else "Answer",
        "items": [asdict(item) | {"cited": item.key in supply.cited} for item in supply.items],
    }
