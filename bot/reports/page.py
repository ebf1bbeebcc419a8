"""The report as one HTML page with weekly charts. It has no script and nothing to fetch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from math import ceil, floor, log10

from jinja2 import Environment, PackageLoader, StrictUndefined

from bot.reports import wording
from bot.reports.figures import Figures, ReportOutcome
from bot.reports.report import Report
from bot.reports.weekly import WeeklyReview

_MOST_LABELS = 12
_FILL = 0.66  # of each week's width

_SERIES = {
    **{outcome.value: label for outcome, (label, _) in wording.OUTCOMES.items()},
    "strong": "Strong recall",
    "sourced": "Another source",
    "unsourced": "No source",
    "cost": "Estimated cost",
}


@dataclass(frozen=True, slots=True)
class Bar:
    series: str
    x: float
    y: float
    width: float
    height: float
    tip: str


@dataclass(frozen=True, slots=True)
class AxisLabel:
    at: float
    text: str


@dataclass(frozen=True, slots=True)
class Chart:
    """Places are percentages of the plot, so that the page stretches a chart and not its text."""

    bars: tuple[Bar, ...]
    ticks: tuple[AxisLabel, ...]
    weeks: tuple[AxisLabel, ...]


def stacked(
    weeks: Mapping[datetime, Mapping[str, float]],
    names: Mapping[str, str],
    spell: Callable[[float], str],
    *,
    least_step: float,
) -> Chart:
    """Each week's series are stacked from the bottom, in the order given."""
    ticks = _ticks(max(sum(values.values()) for values in weeks.values()), least_step)
    slot, scale = 100 / len(weeks), 100 / ticks[-1]
    every = ceil(len(weeks) / _MOST_LABELS)
    bars, labels = [], []
    for place, (monday, values) in enumerate(weeks.items()):
        middle, top, date = slot * (place + 0.5), 100.0, f"{monday.day} {monday:%b}"
        for series, value in values.items():
            if value:
                top -= value * scale
                tip = f"Week of {date}. {names[series]}: {spell(value)}"
                width = min(slot * _FILL, 12)
                bars.append(Bar(series, middle - width / 2, top, width, value * scale, tip))
        if place % every == 0:
            labels.append(AxisLabel(middle, date))
    marks = tuple(AxisLabel(100 - tick * scale, spell(tick)) for tick in ticks)
    return Chart(tuple(bars), marks, tuple(labels))


def _ticks(highest: float, least_step: float) -> Sequence[float]:
    """Round numbers from zero, in at most five steps, of which the last clears `highest`."""
    rough = max(highest / 5, least_step)
    power = 10.0 ** floor(log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    return [step * number for number in range(max(ceil(highest / step), 1) + 1)]


def render(report: Report, last_week: WeeklyReview | None = None) -> str:
    def weekly(values: Callable[[Figures], Mapping[str, float]], *, money: bool) -> Chart:
        weeks = {week.start: values(week.figures) for week in report.weeks}
        if money:
            return stacked(weeks, _SERIES, "${:,.2f}".format, least_step=0.01)
        return stacked(weeks, _SERIES, "{:,.0f}".format, least_step=1)

    environment = Environment(
        loader=PackageLoader("bot.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    quoted = [*report.unsourced, *(problem.latest for problem in report.recurring)]
    quoted += [each.topic for each in report.badly_rated]
    return environment.get_template("page.html").render(
        report=report,
        last_week=last_week,
        words=wording,
        sections=wording.sections(report.total),
        Outcome=ReportOutcome,
        series=_SERIES,
        outcome_chart=weekly(_outcomes, money=False),
        source_chart=weekly(_sources, money=False),
        cost_chart=weekly(lambda figures: {"cost": figures.spend.dollars}, money=True),
        quotes_private=any(topic.private for topic in quoted),
    )


def _outcomes(figures: Figures) -> dict[str, float]:
    return {outcome.value: share.count for outcome, share in figures.outcomes.items()}


def _sources(figures: Figures) -> dict[str, float]:
    strong, unsourced = figures.strong_recall.count, figures.no_source.count
    sourced = figures.no_source.of - strong - unsourced
    return {"strong": strong, "sourced": sourced, "unsourced": unsourced}
