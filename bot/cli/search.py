"""`casekeep search`: has any customer seen this?"""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from bot.cli.filter_options import Kind, Outcome, Since, Until
from bot.cli.runner import AsJson, command, opened_memory
from bot.terminal import KEYWORD_ONLY, say, say_json, warn

if TYPE_CHECKING:
    from memory import CustomerHit

app = typer.Typer()


@app.command()
@command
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
    if as_json:
        say_json({"tickets": [_as_json(hit) for hit in hits]})
    else:
        say("\n\n".join(map(_as_text, hits)) or "No ticket matches.")


def _as_text(hit: "CustomerHit") -> str:
    from memory.text import day, one_line

    ticket = hit.ticket
    about = [hit.customer.id, ticket.id, day(ticket.created_at), ticket.outcome]
    about += [ticket.kind] if ticket.kind else []
    lines = [" · ".join([*about, "strong match"] if ticket.strong else about), ticket.subject]
    lines += [one_line(ticket.conclusion, 300)] if ticket.conclusion else []
    return "\n  ".join([*lines, ticket.url] if ticket.url else lines)


def _as_json(hit: "CustomerHit") -> dict[str, Any]:
    names = ("id", "subject", "kind", "outcome", "created_at", "score", "strong", "fix", "url")
    return {"customer": hit.customer.id, **{name: getattr(hit.ticket, name) for name in names}}
