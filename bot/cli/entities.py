"""`casekeep entities`: a customer's people, systems and projects, and how they are tied."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from bot.cli.runner import AsJson, CustomerId, command, opened_memory
from bot.terminal import say, say_json

if TYPE_CHECKING:
    from memory import Entity, Tie

app = typer.Typer()


@app.command()
@command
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
        say_json({"entities": [_as_json(each) for each in found]})
    elif found:
        say("\n\n".join(each.text for each in found))
    else:
        none = "No summary names that." if wanted else "No summary names an entity yet."
        say(f"{none} A model finds them as tickets resolve, or with `casekeep import --summarize`.")


def tie_json(tie: "Tie") -> dict[str, Any]:
    own = {name: getattr(tie, name) for name in ("names", "relation", "quote", "at")}
    return {**own, "ticket": tie.ticket_id, "message": tie.message_id or None}


def _as_json(entity: "Entity") -> dict[str, Any]:
    names = ("name", "kind", "aliases", "ticket_count")
    own = {name: getattr(entity, name) for name in names}
    return {**own, "tickets": list(entity.tickets), "ties": [tie_json(tie) for tie in entity.ties]}
