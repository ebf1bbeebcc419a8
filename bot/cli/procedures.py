"""`casekeep procedures`: the team's playbook."""

import asyncio
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from bot.cli.flags import AsJson, Encoding
from bot.cli.runner import Commands, opened_memory
from bot.terminal import say, say_json, say_result, warn
from memory import Procedure, ProcedureStatus, Stored

app = Commands(name="procedures", help="The team's playbook.", no_args_is_help=True)

ProcedureId = Annotated[str, typer.Argument(metavar="ID", help="As `procedures list` shows it.")]
Learner = Annotated[
    str | None,
    typer.Option("--customer", metavar="ID", help="Look among those learned from this customer."),
]


class StatusChoice(StrEnum):
    PROPOSED = "proposed"
    APPROVED = "approved"
    RETIRED = "retired"


class FormatChoice(StrEnum):
    JSONL = "jsonl"
    MARKDOWN = "markdown"


@app.command("import")
async def import_runbooks(
    path: Annotated[Path, typer.Argument(help="Markdown or JSON Lines, or a folder of them.")],
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Add runbooks as approved procedures. One with a known id is updated."""
    from bot.importing.runbooks import read_runbooks

    runbooks = await asyncio.to_thread(read_runbooks, path, encoding, warn)
    async with opened_memory() as memory:
        changed = (await memory.playbook.add(runbooks)).count(Stored.IMPORTED)
    same = len(runbooks) - changed
    text = f"Imported {changed:,}; {same:,} unchanged."
    say_result(as_json, {"imported": changed, "unchanged": same}, text)


@app.command("list")
async def list_procedures(
    status: Annotated[StatusChoice | None, typer.Option(help="Only those in this state.")] = None,
    customer: Learner = None,
    as_json: AsJson = False,
) -> None:
    """List procedures with their track records."""
    known = await _known_procedures(customer)
    found = [each for each in known if not status or each.status == status.value]
    if as_json:
        say_json([_procedure_json(each) for each in found])
    elif not found:
        say("No procedures. Add runbooks with `casekeep procedures import PATH`.")
    else:
        width = max(len(each.id) for each in found)
        for each in found:
            say(f"{each.id:{width}}  {each.status:8}  {each.name} ({_standing(each)})")


@app.command()
async def show(id: ProcedureId, customer: Learner = None, as_json: AsJson = False) -> None:
    """Show a procedure's triggers, steps and track record."""
    from bot.importing.runbooks import to_markdown

    procedure = next((each for each in await _known_procedures(customer) if each.id == id), None)
    if procedure is None:
        async with opened_memory() as memory:
            procedure = await memory.playbook.get(id)  # its error suggests near ids
    text = f"{to_markdown([procedure])}\n{procedure.status.capitalize()}; {_standing(procedure)}."
    say_result(as_json, _procedure_json(procedure), text)


@app.command()
async def approve(id: ProcedureId) -> None:
    """Publish a proposed or retired procedure to every customer, or clear its flag."""
    async with opened_memory() as memory:
        approved = await memory.playbook.approve(id, by="operator")
    is_general = approved.status is ProcedureStatus.APPROVED
    say(f"Approved {id}, for {'every customer' if is_general else 'its own customer alone'}.")


@app.command()
async def retire(id: ProcedureId) -> None:
    """Stop suggesting a procedure."""
    async with opened_memory() as memory:
        await memory.playbook.retire(id)
    say(f"Retired {id}. To undo this, approve it.")


@app.command()
async def export(
    file: Annotated[Path | None, typer.Argument(help="Instead of standard output.")] = None,
    format: Annotated[
        FormatChoice | None, typer.Option(help="By default jsonl, or markdown for a .md file.")
    ] = None,
) -> None:
    """Write the approved procedures in a form that `procedures import` reads back."""
    from bot.importing.runbooks import to_json_lines, to_markdown

    async with opened_memory() as memory:
        approved = await memory.playbook.list(ProcedureStatus.APPROVED)
    is_markdown = format is FormatChoice.MARKDOWN or (not format and file and file.suffix == ".md")
    text = to_markdown(approved) if is_markdown else to_json_lines(approved)
    if file:
        await asyncio.to_thread(file.write_text, text, "utf-8")
    elif text:
        say(text.removesuffix("\n"))


async def _known_procedures(customer: str | None) -> list[Procedure]:
    async with opened_memory() as memory:
        if customer is None:
            return list(await memory.playbook.list())
        return list(await memory.for_customer(await memory.customer(customer)).procedures.list())


def _standing(procedure: Procedure) -> str:
    tries = procedure.worked + procedure.failed
    parts = [f"worked {procedure.worked} of {tries}" if tries else "not tried yet"]
    if procedure.last_failed:
        parts.append(f"last failed {procedure.last_failed:%Y-%m-%d}")
    if procedure.flag:
        parts.append(f"flagged: {procedure.flag}")
    return ", ".join(parts)


def _procedure_json(procedure: Procedure) -> dict[str, Any]:
    return {name: value for name, value in asdict(procedure).items() if name != "key"}
