"""What an import did or would do, and what summarizing its tickets would cost."""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from bot.importing.read_results import ImportEntry, Omission
from memory import Ticket
from memory.records import ticket_text
from memory.text import counted, estimate_tokens

_MOST_NAMED = 20  # customers or people listed before "and N more"
_MOST_KEPT = 1000  # problems and unmatched requesters that are kept, so that memory stays flat
_OMISSIONS = {
    Omission.DM: "direct and group messages",
    Omission.PRIVATE_CHANNEL: "private channels that are not linked",
    Omission.BOTS_ONLY: "conversations in which only bots spoke",
    Omission.SPAM: "spam and deleted tickets",
    Omission.REPEAT: "exact repeats",
    Omission.ERASED: "erased earlier",
    Omission.EXPIRED: "older than CASEKEEP_RETENTION_DAYS",
    Omission.ELSEWHERE: "already stored under another customer",
}

_PROMPT_TOKENS = 1_500  # the instructions and the schema
_REPLY_TOKENS = 500


@dataclass(slots=True)
class SummaryBacklog:
    """The tickets that no model has read yet."""

    keeps_ids: bool = False
    ids: dict[str, list[tuple[datetime, str]]] = field(default_factory=dict)  # by customer
    count: int = 0
    tokens: int = 0

    def add(self, customer_id: str, ticket: Ticket, unchanged: Ticket | None) -> None:
        if not ((unchanged or ticket).is_unread and ticket_text.is_significant(ticket)):
            return
        self.count += 1
        self.tokens += _PROMPT_TOKENS + sum(
            estimate_tokens(m.text) for m in ticket_text.public(ticket.messages)
        )
        if self.keeps_ids:
            self.ids.setdefault(customer_id, []).append((ticket.created_at, ticket.id))

    def dollars(self, model: str) -> float | None:
        from bot.agent.prices import cost  # slow to import

        # Each ticket is a call of its own, and one long prompt could have a higher price.
        average = cost(model, self.tokens // max(self.count, 1), _REPLY_TOKENS)
        return average and average * self.count


@dataclass(slots=True)
class Tally:
    dry_run: bool = False
    backlog: SummaryBacklog = field(default_factory=SummaryBacklog)
    imported: int = 0
    other_records: int = 0  # those of `imported` that are no tickets, such as an export's facts
    unchanged: int = 0
    open: int = 0
    without_replies: int = 0
    older_than_retention: int = 0
    unreadable: int = 0
    unmatched: int = 0
    omitted: Counter[Omission] = field(default_factory=Counter)
    customers: Counter[str] = field(default_factory=Counter)  # tickets of each
    new_customers: set[str] = field(default_factory=set)
    unmatched_requesters: Counter[str] = field(default_factory=Counter)
    unused_columns: tuple[str, ...] = ()
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    summary_cost: float | None = None
    summarized: int = 0
    summaries_failed: int = 0

    @property
    def skipped(self) -> int:
        return self.unreadable + self.unmatched + self.omitted.total()

    @property
    def seen(self) -> int:
        return self.imported + self.unchanged + self.skipped

    @property
    def failed(self) -> bool:
        """Finding tickets without a customer is what a dry run is for."""
        return bool(
            self.unreadable or self.summaries_failed or (self.unmatched and not self.dry_run)
        )

    def add_problem(self, problem: str) -> None:
        self.unreadable += 1
        if len(self.problems) < _MOST_KEPT:
            self.problems.append(problem)

    def add_unmatched(self, entry: ImportEntry) -> None:
        self.unmatched += 1
        self.unused_columns = self.unused_columns or entry.unused_columns
        requester, known = entry.requester, self.unmatched_requesters
        if requester and (requester in known or len(known) < _MOST_KEPT):
            known[requester] += 1

    def add_note(self, note: str) -> None:
        if note not in self.notes and len(self.notes) < _MOST_KEPT:
            self.notes.append(note)

    def as_json(self) -> dict[str, Any]:
        reasons = {"unreadable": self.unreadable, "no_customer": self.unmatched}
        dollars = self.summary_cost and round(self.summary_cost, 4)
        forecast = {"to_summarize": self.backlog.count, "summarize_dollars": dollars}
        return {
            "imported": self.imported,
            "unchanged": self.unchanged,
            "skipped": self.skipped,
            "without_replies": self.without_replies,
            "open": self.open,
            "older_than_retention": self.older_than_retention + self.omitted[Omission.EXPIRED],
            "skipped_because": reasons | {why.value: self.omitted[why] for why in Omission},
            "customers": dict(sorted(self.customers.items())),
            "new_customers": sorted(self.new_customers),
            "unmatched_requesters": dict(self.unmatched_requesters.most_common()),
            "summarized": self.summarized,
            "summaries_failed": self.summaries_failed,
            **(forecast if self.dry_run else {}),
            "problems": self.problems,
            "notes": self.notes,
            "dry_run": self.dry_run,
        }

    def lines(self) -> list[str]:
        verb = "Would import" if self.dry_run else "Imported"
        what = counted(self.imported - self.other_records, "ticket")
        if self.other_records:
            what += f" and {counted(self.other_records, 'other record')}"
        counts = {
            "Still open": self.open,
            "Without replies, so with no fix to learn": self.without_replies,
            "Expired at once, unless a promise is open": self.older_than_retention,
            "Skipped, unreadable": self.unreadable,
            "Skipped, no customer": self.unmatched,
            **{f"Skipped, {_OMISSIONS[why]}": count for why, count in self.omitted.items()},
            "Summarized": self.summarized,
            "Summaries that failed": self.summaries_failed,
        }
        lines = [f"{verb} {what}; {self.unchanged:,} unchanged, {self.skipped:,} skipped."]
        lines += [f"  {label}: {count:,}" for label, count in counts.items() if count]
        if self.customers:
            lines.append(f"Customers: {_listed(self.customers, self.new_customers)}")
        if self.unmatched_requesters:
            lines.append(f"Requesters with no customer: {_listed(self.unmatched_requesters, ())}")
        if self.dry_run and self.backlog.count:
            price = "" if self.summary_cost is None else f", for about ${self.summary_cost:,.2f}"
            lines.append(f"--summarize would send {self.backlog.count:,} to the model{price}.")
        lines += self.notes
        if self.dry_run:
            lines.append("Nothing was changed.")
        return lines


def _listed(counts: Counter[str], new: Container[str]) -> str:
    named = [
        f"{name} ({count:,}{', new' if name in new else ''})"
        for name, count in counts.most_common(_MOST_NAMED)
    ]
    more = len(counts) - len(named)
    return ", ".join(named) + (f" and {more:,} more" if more else "")
