"""`casekeep issues`: the outages, bugs and requests that customers wait for."""

from typing import Annotated, Any

import typer

from bot.cli import flags
from bot.cli.flags import AsJson, CustomerId
from bot.cli.runner import Commands, opened_memory
from bot.terminal import fields_of, say_result
from memory import STAFF_VIEW, InvalidInputError, Issue, IssueKind, IssueState
from memory.text import counted

app = Commands(
    name="issues",
    help="The outages, bugs and requests that customers wait for.",
    no_args_is_help=True,
)

IssueId = Annotated[str, typer.Argument(metavar="ID", help="As `issues list` shows it.")]


@app.command()
async def add(
    kind: Annotated[IssueKind, typer.Option(help="What it is.")],
    title: Annotated[str, flags.text_option("TEXT", "For staff alone.")],
    wording: Annotated[
        str | None, flags.text_option("TEXT", "What any customer may be told.")
    ] = None,
    url: Annotated[
        str | None, flags.text_option("URL", "Its link in GitHub, Linear or Jira.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Start an issue. The running bot gives staff its card, with the tickets that look like it."""
    async with opened_memory() as memory:
        _show(await memory.issues.add(kind, title, wording=wording or "", url=url), as_json)


@app.command("list")
async def list_issues(
    closed: Annotated[bool, typer.Option("--all", help="Closed ones too.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the open issues. Those with the most customers come first."""
    async with opened_memory() as memory:
        found = await memory.issues.list(IssueState.OPEN, *([IssueState.CLOSED] if closed else []))
    text = "\n".join(map(_line, found)) or "No open issues."
    say_result(as_json, {"issues": [_as_json(each) for each in found]}, text)


@app.command()
async def link(
    id: IssueId,
    customer: CustomerId,
    ticket: Annotated[str, flags.text_option("ID", "One of that customer's tickets.")],
    as_json: AsJson = False,
) -> None:
    """Record that a ticket reports an issue."""
    async with opened_memory() as memory:
        issue = await memory.issues.get(id)
        if issue.state is not IssueState.OPEN:
            raise InvalidInputError(
                f"{issue.id} is {issue.state}. Link the ticket to an open issue."
            )
        theirs = memory.for_customer(await memory.customer(customer), STAFF_VIEW)
        await memory.issues.link(issue.key, [(await theirs.tickets.get(ticket)).key])
        _show(await memory.issues.get(id), as_json)


@app.command()
async def close(id: IssueId, as_json: AsJson = False) -> None:
    """Close an issue. Nobody is told, and its tickets stay as they are."""
    async with opened_memory() as memory:
        issue = await memory.issues.get(id)
        _show(await memory.issues.change(issue, state=IssueState.CLOSED, changed_by=None), as_json)


def _show(issue: Issue, as_json: bool) -> None:
    say_result(as_json, _as_json(issue), _line(issue))


def _as_json(issue: Issue) -> dict[str, Any]:
    names = "id", "kind", "title", "wording", "state", "url", "tickets", "customers"
    return fields_of(issue, *names, "tracker_state")


def _line(issue: Issue) -> str:
    tracker = (
        f"; in the tracker: {issue.tracker_state.replace('_', ' ')}" if issue.tracker_state else ""
    )
    reach = f"{counted(issue.customers, 'customer')}, {counted(issue.tickets, 'ticket')}"
    return f"{issue.id}  {issue.kind:7}  {issue.state:6}  {issue.title} ({reach}{tracker})"
