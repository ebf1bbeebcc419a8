"""The side panel: memory as the store holds it, whoever is being played."""

from dataclasses import asdict

from bot.conversation.cases import Cases
from bot.jobs.job import LeaseLostError
from bot.sandbox.inspection import Inspection, Supply, inspect
from bot.sandbox.slack.records import SlackMessage
from bot.sandbox.slack.screen import Json
from memory import NotFoundError
from memory.text import one_line

MOST_REMEMBERED = 12


async def panel(cases: Cases, root: SlackMessage | None, customer_id: str | None) -> Json:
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
        "remembered": others[:MOST_REMEMBERED],
        "playbook": None if customer_id else await _playbook(cases),
    }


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


def _answer(supply: Supply) -> Json:
    answer = supply.answer
    return {
        "opening": one_line(answer.text, 90),
        "kind": "Draft" if answer.draft else "Hand-off" if answer.private else "Answer",
        "items": [asdict(item) | {"cited": item.key in supply.cited} for item in supply.items],
    }
