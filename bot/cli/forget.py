"""`casekeep forget`: erases an item, a person or a whole customer."""

import sys
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli import flags
from bot.cli.flags import AsJson, CustomerId, Yes
from bot.cli.runner import Commands, blocking, opened_memory
from bot.terminal import say, say_answers, say_aside, say_json, warn
from memory import NotFoundError
from memory.text import counted

if TYPE_CHECKING:
    from memory import MemoryManager

app = Commands()


@app.command()
def forget(
    customer: CustomerId,
    item: Annotated[
        str | None, flags.text_option("ID", "Only this ticket, fact or other item.")
    ] = None,
    person: Annotated[str | None, flags.text_option("USER", "Only what this person wrote.")] = None,
    fact: Annotated[str | None, flags.text_option("KEY", "Only every value of this fact.")] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Erase a customer, or one item or person of theirs. Returns when it is gone from the disk."""
    if item and person:
        raise typer.BadParameter("give --item or --person, not both.")
    if fact and (item or person):
        raise typer.BadParameter("give --fact without --item or --person.")
    if not yes:
        # The question is asked between two event loops, so that Ctrl-C works at once.
        _preview(customer, item, person, fact)
        if not sys.stdin.isatty():
            warn("Nothing was erased. With no terminal to ask, pass --yes.")
            raise typer.Exit(2)
        typer.confirm("This cannot be undone. Erase?", abort=True, err=True)
    _erase(customer, item, person, fact, as_json)


@blocking
async def _preview(
    customer_id: str, item: str | None, person: str | None, fact: str | None
) -> None:
    async with opened_memory() as memory:
        customer = await memory.customer(customer_id)
        if item:
            what = f"{await _item(memory, customer.id, item)}, and all that was learned from it"
        elif fact:
            values = await memory.for_customer(customer).facts.values(fact)
            what = f"{counted(len(values), 'value')} of {fact!r}, past and present"
        elif person and person != customer.id:
            author = await memory.for_customer(customer).author_called(person)
            who = person if author == person else f"{person} ({author})"
            what = f"what {who} wrote at {customer.id}, their tickets, and all that was learned"
        else:
            what = f"all of {customer.id}: {await _holdings(memory, customer.id)}"
    say_aside(f"This erases {what}.")


async def _item(memory: "MemoryManager", customer_id: str, name: str) -> str:
    near = await memory.for_customer(customer_id).find(name, 3)
    if exact := [each for each in near if name in (each.id, each.key)]:
        what = " or ".join(f'the {e.kind} {e.id} of {e.at:%Y-%m-%d}, "{e.text}"' for e in exact)
        if holders := await memory.for_customer(customer_id).describe(exact[0].tickets):
            what += (
                f" (its fix stays in {', '.join(t.id for t in holders)}, unless you forget those)"
            )
        return what
    guesses = " or ".join(f'{each.id} ("{each.text[:60]}")' for each in near)
    hint = f"You may mean {guesses}." if near else "`casekeep recall` shows ids."
    raise NotFoundError(f"{customer_id} has no item {name!r}. {hint}")


async def _holdings(memory: "MemoryManager", customer_id: str) -> str:
    held = {each.customer.id: each for each in await memory.customers()}[customer_id]
    return (
        f"{counted(held.tickets, 'ticket')}, {counted(held.facts, 'fact')}, "
        f"{counted(held.procedures, 'procedure')} and all that goes with them"
    )


@blocking
async def _erase(
    customer_id: str, item: str | None, person: str | None, fact: str | None, as_json: bool
) -> None:
    from bot.conversation.erasure import erase

    async with opened_memory() as memory:
        # If this is a second try after a crash, the rows may be gone while their bytes are not.
        await memory.finish_erasures()
        if known := await memory.find_customer(customer_id):
            customer_id = known.id
        if person and person != customer_id:
            # An ambiguous name is refused before the queue loses anyone's words.
            with suppress(NotFoundError):
                await memory.for_customer(customer_id).author_called(person)
        receipt = await erase(
            memory, customer_id, item=item, person=person, fact_key=fact, requested_by="operator"
        )
    if as_json:
        say_json(
            {
                **asdict(receipt.erasure),
                "erased": dict(receipt.counts),
                "answers": [asdict(answer) for answer in receipt.answers],
                "still_mentioned_in": receipt.mentions,
                "fix_remains_in": receipt.fix_remains_in,
                "twins": receipt.twins,
                "receipt": receipt.lines(),
            }
        )
        return
    say("\n".join(receipt.lines()))
    if receipt.answers:
        say()
        say_answers(receipt.answers)
