"""An incident's card, its row on Home, and the preview of an update. All are for staff."""

from collections.abc import Sequence

from bot.features.incidents.rules import FaultReport, Incident, IncidentState
from bot.slack.blocks import (
    Block,
    Content,
    actions,
    bullets,
    button,
    context,
    excerpt,
    mention,
    section,
)
from bot.slack.markup import link
from memory.text import counted

_REPORTS_PER_BLOCK = 10
_MOST_REPORTS = 40


def card(incident: Incident) -> Content:
    """Once it is closed, it names no customer."""
    if not incident.state.is_open:
        return Content.of(_ending(incident))
    lines = [_line(report) for report in incident.reports]
    shown = lines[:_MOST_REPORTS]
    listed = [
        section("\n".join(shown[start : start + _REPORTS_PER_BLOCK]))
        for start in range(0, len(shown), _REPORTS_PER_BLOCK)
    ]
    if len(lines) > len(shown):
        listed.append(context(f"…and {len(lines) - len(shown)} more"))
    content = Content.of(_headline(incident), *listed, *_notice(incident), _buttons(incident))
    return content.showing(*(report.ticket_key for report in incident.reports))


def on_home(incident: Incident) -> Content:
    lines = bullets("Reports", [_line(report) for report in incident.reports], 1500)
    content = Content.of(_headline(incident), *lines, _buttons(incident))
    return content.showing(*(report.ticket_key for report in incident.reports))


def preview(incident: Incident, text: str, value: str) -> Content:
    threads = counted(len(incident.unresolved), "thread")
    return Content.of(
        f"Nothing is posted yet. This will go, once, to each of {threads}:",
        section(f"> {excerpt(text, 2900)}"),
        actions(button(f"Post to {threads}", "post_update", value, "primary")),
    )


def left_open(reports: Sequence[FaultReport]) -> Content:
    return Content.of(
        "Resolved, except where customers have written again, perhaps about something else.",
        *bullets("Still open, and waiting for a reply", [_line(report) for report in reports]),
    )


def _headline(incident: Incident) -> str:
    count = counted(len(incident.customers), "customer")
    if incident.state is IncidentState.DECLARED:
        return f"*Incident*, declared by {mention(incident.changed_by or '')}: {count} affected."
    return f"*Possible incident:* {count} seem to report the same fault."


def _ending(incident: Incident) -> str:
    if incident.changed_by is None:
        return "A possible incident was not declared, and has lapsed."
    by, count = mention(incident.changed_by), counted(len(incident.reports), "ticket")
    if incident.state is IncidentState.RESOLVED:
        return f"The incident was resolved by {by}. It had {count}."
    return f"Not one incident, said {by}. Its {count} go on separately."


def _line(report: FaultReport) -> str:
    name = f"*{excerpt(report.customer_name, 50)}*"
    when = link(report.url, f"{report.at:%H:%M} UTC")
    words = "a private ticket" if report.is_private else excerpt(report.text, 110)
    return f"{name} · {when}{' · resolved' if report.resolved else ''}: {words}"


def _notice(incident: Incident) -> list[Block]:
    if not incident.wording:
        return [context("Customers have been told nothing about it.")]
    return [section(f"*A new report is told*\n> {excerpt(incident.notice, 2900)}")]


def _buttons(incident: Incident) -> Block:
    key = incident.key
    declare = button("Declare incident", "declare_incident", key, "primary")
    return actions(
        declare if incident.state is IncidentState.SUSPECTED else None,
        button("Update all", "update_all", key),
        button("Resolve all", "resolve_all", key),
        button("Not one incident", "dismiss_incident", key, "danger"),
    )
