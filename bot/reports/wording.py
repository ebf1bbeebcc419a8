"""The figures in words, the same in the terminal, on the page and in Slack. Pure."""

from dataclasses import dataclass
from datetime import timedelta

from bot.reports.figures import Figures, ReportOutcome, Share, Spend, Timing
from bot.reports.report import RecurringProblem, Report
from bot.reports.weekly import WeeklyReview
from memory.text import counted, day

NOTHING = "-"
OUTCOMES = {
    ReportOutcome.CONFIRMED: ("Confirmed", "the bot alone answered, and the customer resolved it"),
    ReportOutcome.SOLVED_BY_STAFF: (
        "Solved by staff",
        "an engineer replied, sent a draft or closed it",
    ),
    ReportOutcome.ASSUMED: ("Assumed", "went quiet, so nobody knows if it is solved"),
    ReportOutcome.WITHDRAWN: ("Withdrawn", "the customer closed it with no answer from us"),
    ReportOutcome.REOPENED: ("Reopened", "came back, and is not resolved again yet"),
    ReportOutcome.WAITING: ("Waiting", "still open"),
}
COLUMNS = (
    "Tickets",
    *(
        "Staff" if o is ReportOutcome.SOLVED_BY_STAFF else label
        for o, (label, _) in OUTCOMES.items()
    ),
    *("First answer", "Resolution", "Helpful", "Unedited", "No source", "Cost"),
)
EMPTY = (
    "No one asked the bot anything in this period. Imported tickets are not counted, since the "
    "bot had no part in them."
)
NEXT_STEPS = (
    ("casekeep replay PATH", "shows what it would have done with your past tickets"),
    ("casekeep sandbox", "lets you try it in a browser"),
    ("casekeep run", "connects it to Slack, and this report fills from then on"),
    ("casekeep report --weeks 52", "looks further back"),
)


@dataclass(frozen=True, slots=True)
class Line:
    label: str
    value: str
    note: str = ""


def sections(figures: Figures) -> dict[str, list[Line]]:
    return {
        "Outcomes": _outcomes(figures),
        "Speed": _speed(figures),
        "Quality": _quality(figures),
        "Model use": _model_use(figures),
    }


def cells(figures: Figures) -> list[str]:
    """A row under `COLUMNS`."""
    medians = figures.first_answer.all.median_seconds, figures.resolution.all.median_seconds
    shares = figures.helpful, figures.drafts_sent_unedited, figures.no_source
    return [
        f"{figures.tickets:,}",
        *(f"{figures.outcomes[outcome].count:,}" for outcome in ReportOutcome),
        *map(duration, medians),
        *(f"{each.count:,}/{each.of:,}" if each.of else NOTHING for each in shares),
        cost(figures.spend),
    ]


def title(report: Report) -> str:
    return f"Support report for {report.customer}" if report.customer else "Support report"


def dates(report: Report) -> str:
    return f"{day(report.period.start)} to {day(report.period.end)}"


def review_title(review: WeeklyReview) -> str:
    sunday = review.end - timedelta(days=1)
    return f"The week of {day(review.start)} to {day(sunday)}"


def review_sections(review: WeeklyReview) -> dict[str, list[Line]]:
    """Only those that have something to say."""
    breaches = [
        Line(each.customer, f"{each.count:,}", f"{each.urgent:,} urgent" if each.urgent else "")
        for each in review.breaches
    ]
    issues = [
        Line(each.title, counted(each.customers, "customer"), f"{each.kind} {each.id}")
        for each in review.issues
    ]
    promises = [
        Line(each.customer, f"due {each.due}", f"{each.id}: {each.text}")
        for each in review.overdue_promises
    ]
    ratings = [
        Line(each.customer, share(each.helpful), f"helpful, after {share(each.helpful_before)}")
        for each in review.worse_ratings
    ]
    waits = [
        Line(
            each.customer,
            duration(each.median_seconds),
            f"median to a first answer, after {duration(each.median_seconds_before)}",
        )
        for each in review.worse_waits
    ]
    titled = {
        f"Breaches ({sum(each.count for each in review.breaches):,})": breaches,
        "Open issues with the most customers": issues,
        f"Overdue promises ({len(promises):,})": promises,
        "Worse ratings than the week before": ratings,
        "Longer waits than the week before": waits,
    }
    return {heading: lines for heading, lines in titled.items() if lines}


def kind(name: str | None) -> str:
    return name.capitalize() if name else "Not known yet"


def recurrence(problem: RecurringProblem) -> str:
    return f"{problem.in_period:,} in this period, of {problem.in_all:,} since {day(problem.since)}"


def percent(part: Share) -> str:
    """A whole percentage, which is 0% or 100% only when that is exact."""
    if not part.of:
        return NOTHING
    rounded = round(100 * part.count / part.of)
    if rounded == 0 and part.count:
        return "<1%"
    return ">99%" if rounded == 100 and part.count < part.of else f"{rounded}%"


def share(part: Share) -> str:
    return f"{part.count:,} of {part.of:,} ({percent(part)})" if part.of else NOTHING


def duration(seconds: float | None) -> str:
    if seconds is None:
        return NOTHING
    if seconds < 90:
        return f"{seconds:.0f} s" if seconds >= 1 else "<1 s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    hours = seconds / 3600
    return f"{hours:.1f} h" if hours < 48 else f"{hours / 24:,.1f} days"


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def cost(spend: Spend) -> str:
    if not spend.calls:
        return NOTHING
    if spend.unpriced_calls == spend.calls:
        return "unknown"
    return f"{dollars(spend.dollars)}+" if spend.unpriced_calls else dollars(spend.dollars)


def _outcomes(figures: Figures) -> list[Line]:
    return [
        Line(label, share(figures.outcomes[outcome]), meaning)
        for outcome, (label, meaning) in OUTCOMES.items()
    ]


def _speed(figures: Figures) -> list[Line]:
    def line(label: str, timing: Timing, verb: str) -> Line:
        note = f"{timing.count:,} of {timing.of:,} {verb}"
        if timing.count:
            note = f"median; 90% within {duration(timing.p90_seconds)}; {note}"
        return Line(label, duration(timing.median_seconds), note if timing.of else "")

    return [
        each
        for name, timings, verb in (
            ("First answer", figures.first_answer, "answered"),
            ("Resolution", figures.resolution, "solved"),
        )
        for each in (
            line(name, timings.all, verb),
            line(f"{name}, strong recall", timings.with_strong_recall, verb),
            line(f"{name}, no strong recall", timings.without_strong_recall, verb),
        )
    ]


def _quality(figures: Figures) -> list[Line]:
    rated = f"of rated tickets; {figures.rated.count:,} of {figures.rated.of:,} were rated"
    others = "{edited:,} edited, {discarded:,} discarded, {stale:,} went stale"
    had_a_turn = "of tickets in which the bot had a turn"
    return [
        Line("Rated helpful", share(figures.helpful), rated),
        Line(
            "Drafts sent unedited",
            share(figures.drafts_sent_unedited),
            others.format_map(figures.drafts),
        ),
        Line("Strong recall", share(figures.strong_recall), had_a_turn),
        Line("No source", share(figures.no_source), had_a_turn),
        Line("Handed to staff", share(figures.handed_off), "of all tickets"),
        Line("Ever reopened", share(figures.ever_reopened), "of tickets that were ever closed"),
        Line("Waiting for us", share(figures.waiting_for_us), "of waiting and reopened tickets"),
        Line("Quiet after an engineer", share(figures.assumed_after_staff), "of assumed tickets"),
    ]


def _model_use(figures: Figures) -> list[Line]:
    spend = figures.spend
    basis = "at list prices"
    if spend.unpriced_calls:
        basis += f"; {spend.unpriced_calls:,} of {spend.calls:,} calls have no known price"
    elif spend.calls and figures.tickets:
        basis += f"; {dollars(spend.dollars / figures.tickets)} a ticket"
    cached = f"{figures.cache_hits.count:,} of {figures.cache_hits.of:,} tokens in"
    return [
        Line("Estimated cost", cost(spend), basis),
        Line("Model calls", f"{spend.calls:,}", "answers and summaries"),
        Line("Tokens in", f"{spend.prompt_tokens:,}", "cached or not"),
        Line("Tokens out", f"{spend.output_tokens:,}", "thinking included"),
        Line("Cache hits", percent(figures.cache_hits), cached),
    ]
