"""The commands that show what is remembered, from `customers` and `recall` to `export`."""

import asyncio
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from bot.cli import flags
from bot.cli.flags import AsJson, CustomerId, Kind, Outcome, Since, Until
from bot.cli.runner import Commands, opened_memory
from bot.terminal import (
    KEYWORD_ONLY,
    fields_of,
    say,
    say_json,
    say_result,
    say_table,
    warn,
)
from memory import STAFF_VIEW, Account, CustomerHit, Entity, Recall, TicketHit, Tie
from memory.text import day, one_line

app = Commands()


@app.command()
async def customers(as_json: AsJson = False) -> None:
    """List customers, with what is held about each."""
    async with opened_memory() as memory:
        overviews = await memory.customers()
    rows = [
        {
            "id": each.customer.id,
            "name": each.customer.name,
            "kind": "person" if each.customer.is_person else "account",
            "tickets": each.tickets,
            "open": each.open,
            "facts": each.facts,
            "procedures": each.procedures,
            "last_activity": each.last_activity,
        }
        for each in overviews
    ]
    if as_json:
        say_json(rows)
    elif not rows:
        say("No customers yet. Start with `casekeep import` or `casekeep channels link`.")
    else:
        headings = [name.replace("_", " ").capitalize() for name in rows[0]]
        say_table(headings, [list(row.values()) for row in rows])


@app.command()
async def account(customer: CustomerId, as_json: AsJson = False) -> None:
    """Show a customer's page, as staff see it."""
    from bot.store.accounts import load_account

    async with opened_memory() as memory:
        page = await load_account(memory, await memory.customer(customer), STAFF_VIEW)
    say_result(as_json, _account_json(page), page.text)


def _account_json(page: Account) -> dict[str, Any]:
    counts = fields_of(page, "total", "open", "kinds", "outcomes", "first_at")
    wait = page.first_reply and page.first_reply.total_seconds()
    return {
        "customer": page.customer.id,
        "name": page.customer.name,
        "tickets": counts | {"first_reply_seconds": wait},
        "ratings": page.ratings,
        "recent": [fields_of(e, "id", "subject", "created_at", "outcome") for e in page.recent],
        "facts": [
            fields_of(e, "id", "key", "value", "valid_from", "staff_only") for e in page.facts
        ],
        "promises": [fields_of(e, "id", "text", "owner", "due", "ours") for e in page.promises],
        "issues": [fields_of(each, "id", "kind", "title", "url") for each in page.issues],
        "notes": [
            {"id": e.key, "kind": e.kind, "text": e.text, "sources": e.tickets} for e in page.notes
        ],
    }


@app.command()
async def recall(
    query: Annotated[
        list[str] | None,
        typer.Argument(metavar="[QUERY]", help="A question. Without one, the customer's brief."),
    ] = None,
    customer: Annotated[str | None, typer.Option(metavar="ID", help="The customer's id.")] = None,
    as_of: Annotated[datetime | None, flags.as_of_option("What was true then.")] = None,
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
            await customer.tickets.index(for_staff=False)
        found = await customer.recall(query, as_of=as_of, **only)
    if query and found.keyword_only:
        warn(KEYWORD_ONLY)
    if as_json:
        say_json(_recall_json(found))
        return
    say(found.text or "Nothing is remembered about that.")
    if found.facts:  # the model has no use for their ids, but `forget --item` does
        say()
        say_table(("Fact", "Key"), [(fact.id, fact.key) for fact in found.facts])


async def _recall_batch(path: Path, only: dict[str, Any]) -> None:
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
            say_json({"id": entry.id, **_recall_json(found)})
    if keyword_only:
        warn(KEYWORD_ONLY)
    if any(isinstance(entry, BadRecord) for entry in entries):
        raise typer.Exit(1)


def _recall_json(found: Recall) -> dict[str, Any]:
    best = found.procedure
    issues = [fields_of(each, "id", "kind", "text", "is_open", "strong") for each in found.issues]
    docs = [
        {**fields_of(hit.section, "document", "heading", "text", "url"), "score": hit.score}
        for hit in found.docs
    ]
    return {
        "tickets": [_ticket_json(each) for each in found.tickets],
        "facts": [fields_of(e, "id", "key", "value", "valid_from", "source") for e in found.facts],
        "procedure": best
        and {**fields_of(best.procedure, "id", "name", "steps"), "score": best.score},
        **({"docs": docs} if docs else {}),
        **({"issues": issues} if issues else {}),
        "tokens": found.tokens,
    }


def _ticket_json(hit: TicketHit) -> dict[str, Any]:
    match = fields_of(hit, "id", "created_at", "subject", "summary", "excerpt", "score", "strong")
    result = fields_of(hit, "kind", "outcome", "fix", "ending", "verdict")
    hops = [{"entity": hop.entity, **_tie_json(hop.tie)} for hop in hit.via]
    return match | result | ({"via": hops} if hops else {})


@app.command()
async def search(
    query: Annotated[
        list[str] | None,
        typer.Argument(metavar="[QUERY]", help="Words or an error. Without one, the newest."),
    ] = None,
    customer: Annotated[str | None, typer.Option(metavar="ID", help="Only this customer.")] = None,
    kind: Kind = None,
    outcome: Outcome = None,
    since: Since = None,
    until: Until = None,
    as_json: AsJson = False,
) -> None:
    """Search every customer's tickets, as staff see them."""
    words = " ".join(query or ()).strip()
    async with opened_memory() as memory:
        if words and not await memory.warm_up():
            warn(KEYWORD_ONLY)
        elif words:
            await memory.catch_up_index()
        hits = await memory.search(
            words, customer=customer, kind=kind, outcome=outcome, since=since, until=until
        )
    text = "\n\n".join(map(_hit_text, hits)) or "No ticket matches."
    say_result(as_json, {"tickets": [_hit_json(hit) for hit in hits]}, text)


def _hit_text(hit: CustomerHit) -> str:
    ticket = hit.ticket
    about = [hit.customer.id, ticket.id, day(ticket.created_at), ticket.outcome, ticket.kind]
    if ticket.strong:
        about.append("strong match")
    heading = " · ".join(filter(None, about))
    conclusion = one_line(ticket.conclusion or "", 300)
    return "\n  ".join([heading, ticket.subject, *filter(None, (conclusion, ticket.url))])


def _hit_json(hit: CustomerHit) -> dict[str, Any]:
    names = ("id", "subject", "kind", "outcome", "created_at", "score", "strong", "fix", "url")
    return {"customer": hit.customer.id, **fields_of(hit.ticket, *names)}


@app.command()
async def entities(
    customer: CustomerId,
    name: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]", help="One entity. Without it, the 50 most named."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show a customer's people, systems and projects, their ties, and the tickets that say so."""
    wanted = " ".join(name or ()).strip()
    async with opened_memory() as memory:
        found = await memory.for_customer(await memory.customer(customer)).entities(wanted)
    if as_json:
        say_json({"entities": [_entity_json(each) for each in found]})
    elif found:
        say("\n\n".join(each.text for each in found))
    else:
        none = "No summary names that." if wanted else "No summary names an entity yet."
        say(f"{none} A model finds them as tickets resolve, or with `casekeep import --summarize`.")


def _tie_json(tie: Tie) -> dict[str, Any]:
    own = fields_of(tie, "names", "relation", "quote", "at")
    return {**own, "ticket": tie.ticket_id, "message": tie.message_id or None}


def _entity_json(entity: Entity) -> dict[str, Any]:
    own = fields_of(entity, "name", "kind", "aliases", "ticket_count")
    return {**own, "tickets": list(entity.tickets), "ties": [_tie_json(tie) for tie in entity.ties]}


@app.command()
async def export(
    customer: Annotated[str | None, typer.Option(metavar="ID", help="One customer.")] = None,
    everyone: Annotated[
        bool, typer.Option("--all", help="Every customer. See also: backup.")
    ] = False,
) -> None:
    """Print JSON Lines that `import` reads back: one for each ticket, fact or other record."""
    if everyone == (customer is not None):
        raise typer.BadParameter("give either --customer ID or --all.")
    async with opened_memory() as memory:
        if customer is None:
            chosen = [each.customer for each in await memory.customers()]
        else:
            chosen = [await memory.customer(customer)]
        for each in chosen:
            async for record in memory.for_customer(each).export():
                say_json(record)


@app.command()
async def mcp(customer: CustomerId) -> None:
    """Serve one customer's memory to a coding assistant: read-only MCP over stdio."""
    from bot.agent.mcp.memory_server import memory_server

    async with opened_memory() as memory:
        found = await memory.customer(customer)
        await memory_server(memory, found.id).run_stdio_async()
