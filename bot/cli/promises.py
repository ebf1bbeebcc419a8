"""`casekeep promises`: what is still to be done for customers."""

from datetime import datetime
from typing import Annotated, Any

import typer

from bot.cli import flags
from bot.cli.flags import AsJson, CustomerId
from bot.cli.identity import meant_customer
from bot.cli.runner import Commands, opened_memory
from bot.terminal import fields_of, say_result
from memory import STAFF_VIEW, Promise

app = Commands(
    name="promises", help="What is still to be done for customers.", no_args_is_help=True
)


@app.command("list")
async def list_promises(
    customer: Annotated[str | None, flags.text_option("ID", "Only this customer's.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the open promises, soonest due first. Those from DMs and private channels stay out."""
    async with opened_memory() as memory:
        if customer is None:
            found = await memory.promises.list()
        else:
            known = await memory.customer(customer)
            found = await memory.for_customer(known, STAFF_VIEW).promises.list()
    say_result(as_json, _as_json(*found), "\n".join(map(_line, found)) or "No open promises.")


@app.command()
async def add(
    customer: CustomerId,
    text: Annotated[str, typer.Argument(help="What we will do.")],
    due: Annotated[datetime | None, flags.date_option("By when.")] = None,
    owner: Annotated[
        str | None, flags.text_option("USER", "Who will do it: a Slack user id.")
    ] = None,
    new: flags.New = False,
    as_json: AsJson = False,
) -> None:
    """Record a promise to a customer, who is created if new. They can see it."""
    async with opened_memory() as memory:
        theirs = memory.for_customer(await meant_customer(memory, customer, new)).promises
        promise = await theirs.add(text, due=due.date() if due else None, owner=owner)
    say_result(as_json, _as_json(promise), _line(promise))


@app.command()
async def done(
    id: Annotated[str, typer.Argument(metavar="ID", help="As `promises list` shows it.")],
    as_json: AsJson = False,
) -> None:
    """Close a promise, which takes it out of the customer's brief."""
    async with opened_memory() as memory:
        promise = await memory.promises.done(id)
    say_result(as_json, _as_json(promise), f"Done: {promise.text}")


@app.command("close-old")
async def close_old(
    yes: Annotated[
        bool, typer.Option("--yes", help="Close them. Without it, only list them.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Close the promises from imported history that are over 30 days past their date."""
    async with opened_memory() as memory:
        old = await memory.promises.old_imported()
        if yes:
            await memory.promises.close(old)
    verdict = f"Closed {len(old):,}." if yes else "To close these, pass --yes."
    text = "\n".join([*map(_line, old), verdict if old else "There are none."])
    say_result(as_json, _as_json(*old) | {"closed": yes}, text)


def _line(promise: Promise) -> str:
    owner = f" ({promise.owner})" if promise.owner else ""
    return f"{promise.id}  {promise.customer}  {promise.sentence}{owner}"


def _as_json(*promises: Promise) -> dict[str, Any]:
    names = "id", "customer", "text", "owner", "due", "ours"
    return {"promises": [fields_of(each, *names) for each in promises]}
