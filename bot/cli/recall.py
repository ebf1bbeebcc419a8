"""`casekeep recall`: what the bot would be given."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bot.cli import option_parsers
from bot.cli.entities import tie_json
from bot.cli.filter_options import Kind, Outcome, Since, Until
from bot.cli.runner import AsJson, command, opened_memory
from bot.terminal import KEYWORD_ONLY, say, say_json, say_table, warn

if TYPE_CHECKING:
    from memory import Recall, TicketHit

app = typer.Typer()


@app.command()
@command
async def recall(
    query: Annotated[
        list[str] | None,
        typer.Argument(metavar="[QUERY]", help="A question. Without one, the customer's brief."),
    ] = None,
    customer: Annotated[str | None, typer.Option(metavar="ID", help="The customer's id.")] = None,
    as_of: Annotated[
        datetime | None,
        typer.Option(
            parser=option_parsers.as_of_date,
            metavar="DATE",
            help="What was true then. A day alone means its end, in UTC.",
        ),
    ] = None,
    batch: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="JSON Lines of id, customer, text and asked_at."),
    ] = None,
    kind: Kind = None,
    outcome: Outcome = None,
    since: Since = None,
    until: Until = None,
    as_json: AsJson = False,
) -> None:
    """Show what memory returns for a question, or for a file of them."""
    if batch and (query or customer is not None or as_of):
        raise typer.BadParameter("with --batch, each line has its own customer, text and date.")
    only = {"kind": kind, "outcome": outcome, "since": since, "until": until}
    if batch:
        await _recall_batch(batch, only)
    elif customer is None:
        raise typer.BadParameter("give --customer ID, or --batch FILE.")
    else:
        await _recall_one(customer, " ".join(query or ()).strip(), as_of, only, as_json)


async def _recall_one(
    customer_id: str, query: str, as_of: datetime | None, only: dict[str, Any], as_json: bool
) -> None:
    async with opened_memory() as memory:
        customer = memory.for_customer(await memory.customer(customer_id))
        if query:
            await customer.tickets.index()
        found = await customer.recall(query, as_of=as_of, **only)
    if query and found.keyword_only:
        warn(KEYWORD_ONLY)
    if as_json:
        say_json(_as_json(found))
        return
    say(found.text or "Nothing is remembered about that.")
    if found.facts:  # the model has no use for their ids, but `forget --item` does
        say()
        say_table(("Fact", "Key"), [(fact.id, fact.key) for fact in found.facts])


async def _recall_batch(path: Path, only: dict[str, Any]) -> None:
    import asyncio

    from bot.importing.batches import read_questions
    from bot.importing.read_results import BadRecord

    entries = await asyncio.to_thread(read_questions, path)
    keyword_only = False
    async with opened_memory() as memory:
        await memory.catch_up_index()
        for entry in entries:
            if isinstance(entry, BadRecord):
                warn(str(entry))
                continue
            customer = memory.for_customer(entry.customer)
            found = await customer.recall(entry.text, as_of=entry.asked_at, **only)
            keyword_only |= found.keyword_only
            say_json({"id": entry.id, **_as_json(found)})
    if keyword_only:
        warn(KEYWORD_ONLY)
    if any(isinstance(entry, BadRecord) for entry in entries):
        raise typer.Exit(1)


def _as_json(found: "Recall") -> dict[str, Any]:
    ticket = (
        "id",
        "created_at",
        "subject",
        "summary",
        "excerpt",
        "score",
        "strong",
        "kind",
        "outcome",
        "fix",
        "ending",
        "verdict",
    )
    fact = ("id", "key", "value", "valid_from", "source")
    best = found.procedure
    docs = [
        {**_fields(hit.section, "document", "heading", "text", "url"), "score": hit.score}
        for hit in found.docs
    ]
    return {
        "tickets": [_fields(each, *ticket) | _via(each) for each in found.tickets],
        "facts": [_fields(each, *fact) for each in found.facts],
        "procedure": best
        and {**_fields(best.procedure, "id", "name", "steps"), "score": best.score},
        **({"docs": docs} if docs else {}),
        "tokens": found.tokens,
    }


def _via(hit: "TicketHit") -> dict[str, Any]:
    hops = [{"entity": hop.entity, **tie_json(hop.tie)} for hop in hit.via]
    return {"via": hops} if hops else {}


def _fields(record: object, *names: str) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names}
