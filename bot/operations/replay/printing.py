"""Prints a replay: its counts, and our answers beside the agents'."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from bot.operations.replay import CAVEAT, Replay
from bot.operations.replay.past_store import Replayed, totals
from bot.reports.wording import cost, duration, share
from bot.terminal import printable, say, say_table
from memory.text import clip, counted, day, one_line

if TYPE_CHECKING:
    from bot.operations.replay.comparison import Attempt

_MOST_CUSTOMERS = 10
_LONGEST_CELL = 700
_WIDEST = 130
_NO_QUOTE = "(No fix was known yet, so it would have gone to a person.)"
_NO_REPLY = "(The history has no public reply or fix.)"
_OUTCOME_PREFIXES = {
    "handed_off": "(Handed to staff.)",
    "silent": "(Said nothing.)",
    "failed": "(Failed.)",
}


def show_replay(replay: Replay, examples: int) -> None:
    _show_summary(replay)
    if replay.comparisons:
        _show_comparisons(replay)
    else:
        _show_examples(replay.replayed, examples)


def _show_summary(replay: Replay) -> None:
    replayed, customers = replay.replayed, replay.by_customer
    total = totals(replayed)
    say(
        f"Replayed {counted(total.tickets, 'ticket')} of {counted(len(customers), 'customer')}, "
        f"{day(replayed[0].asked_at)} to {day(replayed[-1].asked_at)}, "
        "each with only what was known by then.\n"
    )
    say(f"  Recognized as repeats       {share(total.repeats)}")
    say(f"  Repeats with a known fix    {share(total.repeats_with_fix)}")
    say(f"  Answered with a quote       {share(total.quoted)}")
    if (wait := total.agent_reply_when_quoted).count:
        basis = f"median, of the {wait.count:,} with a dated reply"
        say(f"  Their wait for an agent     {duration(wait.median_seconds)} ({basis})")
    say("\n" + "\n".join([CAVEAT, *replay.history.notes]))
    if len(customers) > 1:
        say()
        rows = [
            (one_line(id, 40), each.tickets, share(each.repeats), share(each.quoted))
            for id, each in list(customers.items())[:_MOST_CUSTOMERS]
        ]
        say_table(("Customer", "Tickets", "Repeats", "Quoted"), rows)
        if rest := len(customers) - len(rows):
            say(f"...and {rest:,} more, in --json.")


def _show_examples(replayed: Sequence[Replayed], most: int) -> None:
    """Show the newest matches, quotes first. Choosing the best ones would flatter the bot."""
    found = [each for each in reversed(replayed) if each.repeat_of or each.we_would_say]
    shown = sorted(found, key=lambda each: each.we_would_say is None)[:most]
    if shown:
        say(f"\n{len(shown):,} of {len(found):,} matches, newest quotes first. --show N has more.")
    for each in shown:
        _introduce(each)
        if each.we_would_say or each.agent_did:
            _side_by_side(each, {"We would have said": each.we_would_say or _NO_QUOTE})


def _show_comparisons(replay: Replay) -> None:
    repeats = sum(bool(each.ticket.repeat_of) for each in replay.comparisons)
    for each in replay.comparisons:
        on, off = _words(each.with_memory), _words(each.without_memory)
        _introduce(each.ticket)
        _side_by_side(each.ticket, {"Claude with memory": on, "Claude without": off})
    say(
        f"\nClaude on {counted(len(replay.comparisons), 'ticket')}, {repeats:,} of them repeats. "
        "Nothing grades the answers: that is for you to do.\n"
    )
    headings = ("Answered", "Handed off", "Silent", "Failed", "Tokens in", "Tokens out", "Cost")
    rows = [
        (name, *s.outcomes.values(), s.spend.prompt_tokens, s.spend.output_tokens, cost(s.spend))
        for name, s in zip(("On", "Off"), replay.sides.values(), strict=True)
    ]
    say_table(("Memory", *headings), rows)


def _words(attempt: "Attempt") -> str:
    return f"{_OUTCOME_PREFIXES.get(attempt.outcome, '')} {attempt.text}".strip()


def _introduce(ticket: Replayed) -> None:
    say(f"\n{ticket.id} ({ticket.customer}, {day(ticket.asked_at)})")
    say(f"  Asked:   {one_line(ticket.question, 240)}")
    for match in ticket.repeat_of[:1]:
        say(f"  Repeats: {match.id} ({day(match.created_at)}) {one_line(match.subject, 120)}")


def _side_by_side(ticket: Replayed, ours: Mapping[str, str]) -> None:
    columns = {**ours, "The agent": ticket.agent_did or _NO_REPLY}
    table = Table(box=box.SQUARE, expand=True)
    for heading in columns:
        table.add_column(heading, ratio=1, overflow="fold")
    texts = (text.replace("\r\n", "\n") for text in columns.values())
    table.add_row(*(Text(printable(clip(text, _LONGEST_CELL))) for text in texts))
    console = Console()
    console.print(table, width=min(console.width, _WIDEST))
