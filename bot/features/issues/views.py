"""An issue's card, its row in a list, its form and its previews. All are for staff."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from bot.conversation.ticket_cards import PRIVATE_TICKET
from bot.slack.blocks import (
    Block,
    Content,
    actions,
    bullets,
    button,
    context,
    excerpt,
    mention,
    menu,
    section,
    text_input,
)
from bot.slack.markup import escape, link, shorten
from memory import Issue, IssueKind, IssueLink, IssueState, LinkState, StaffAccess, TrackerState
from memory.text import counted, day

UNNAMED = "Incident"  # a suggested outage's title, until it is declared
WORDING = "What any customer who reports it is told"
_MOST_LINKED = 15
_MOST_SUGGESTED = 8
_KINDS = {IssueKind.OUTAGE: "Outage", IssueKind.BUG: "Bug", IssueKind.REQUEST: "Feature request"}
_TRACKER_SAYS = {
    TrackerState.FIXED: "The tracker says that it is *fixed*. Once that is released, *Update all*.",
    TrackerState.WONT_FIX: "The tracker says that it *will not be fixed*. To say so, *Update all*.",
    TrackerState.DUPLICATE: "The tracker calls it a *duplicate*. *Edit* it to follow the original.",
    TrackerState.CLOSED: "The tracker has *closed* it. Check there whether it was fixed.",
    TrackerState.NOT_VISIBLE: "It is *not visible* in the tracker: deleted, or out of my reach.",
}


def card(issue: Issue, links: Sequence[IssueLink]) -> Content:
    """Once it is closed, it names no customer."""
    if issue.state in (IssueState.CLOSED, IssueState.DISMISSED):
        return _ending(issue).showing(issue.key)
    linked = [each for each in links if each.state is LinkState.LINKED]
    suggested = [each for each in links if each.state is LinkState.SUGGESTED][:_MOST_SUGGESTED]
    content = Content.of(_headline(issue), _notice(issue))
    content += [_ticket(each, "Unlink", "reject_link") for each in linked[-_MOST_LINKED:]]
    if len(linked) > _MOST_LINKED:
        content += [context(f"…and {len(linked) - _MOST_LINKED} earlier ones")]
    if suggested:
        all_of_them = " ".join([issue.key, *(each.ticket_key for each in suggested)])
        content += [
            section("*These look like it*, and are not linked:"),
            *(_ticket(each, "Link", "confirm_link") for each in suggested),
            actions(
                button("Link all", "confirm_link", all_of_them),
                button("None of these", "reject_link", all_of_them),
            ),
        ]
    content += [_buttons(issue)]
    return content.showing(issue.key, *(each.ticket_key for each in links))


def row(issue: Issue, *, has_buttons: bool = True) -> Content:
    blocks = [section(_headline(issue), button("Show", "show_issue", issue.key))]
    return Content("", [*blocks, _buttons(issue)] if has_buttons else blocks).showing(issue.key)


def mention_of(issue: Issue, lead: str, accessory: Block | None = None) -> Content:
    return Content("", [section(f"{lead} {_name(issue)}", accessory)]).showing(issue.key)


def inputs(issue: Issue | None = None, url: str = "") -> list[Block]:
    kinds = {kind.value: label for kind, label in _KINDS.items()}
    return [
        text_input("title", "Title, for staff", issue.title if issue else ""),
        menu("kind", "Kind", kinds, issue.kind if issue else IssueKind.BUG),
        text_input("wording", WORDING, issue.wording if issue else "", multiline=True),
        text_input("url", "Its link in GitHub, Linear or Jira", (issue and issue.url) or url),
    ]


def preview(
    text: str, links: Sequence[IssueLink], reachable: Collection[str], kept: int, value: str
) -> Content:
    threads = counted(len(reachable), "thread")
    closes = f", and close {counted(kept, 'promise')}" if kept else ""
    return Content.of(
        f"Nothing is posted yet. This will go, once, to each of {threads}{closes}:",
        section(_quoted(text)),
        *_listed("It goes to", [each for each in links if each.ticket_key in reachable]),
        *_listed(
            "Tell these yourself, since I cannot post there",
            [each for each in links if each.ticket_key not in reachable],
        ),
        actions(button(f"Post to {threads}", "post_update", value, "primary")),
    )


def closing(
    issue: Issue, resolved: Sequence[IssueLink], staying: Sequence[IssueLink], value: str
) -> Content:
    untold = "" if issue.news else " You have sent no update about it."
    return Content.of(
        f"Close {_name(issue)}? Nothing has changed yet.{untold}",
        _notice(replace(issue, state=IssueState.CLOSED)),
        *_listed("These will be resolved", resolved),
        *_listed("These stay open, since a reply, a promise or another issue is owed", staying),
        actions(button("Close the issue", "close_issue", value, "primary")),
    )


def _name(issue: Issue) -> str:
    return f"*{_KINDS[issue.kind]} {issue.id}:* {link(issue.url, issue.title)}"


def _headline(issue: Issue) -> str:
    count = counted(issue.customers, "customer")
    if issue.state is IssueState.SUGGESTED:
        return f"*Possible incident:* {count} seem to report the same fault."
    news = _TRACKER_SAYS.get(issue.tracker_state or TrackerState.OPEN, "")
    return f"{_name(issue)} · {count}\n{news}".strip()


def _ending(issue: Issue) -> Content:
    by, count = issue.changed_by, counted(issue.tickets, "ticket")
    if issue.state is IssueState.CLOSED:
        text = f"{_name(issue)} was resolved{f' by {mention(by)}' if by else ''}. It had {count}."
        stop = button("Stop telling", "stop_telling", issue.key) if issue.public_text else None
        update = button("Update all", "update_all", issue.key)
        return Content.of(text, _notice(issue), actions(update, stop))
    if by is None:
        return Content.of("A possible incident was not declared, and has lapsed.")
    return Content.of(f"Not one incident, said {mention(by)}. Its {count} go on separately.")


def _listed(title: str, links: Sequence[IssueLink]) -> list[Block]:
    return bullets(title, [_line(each) for each in links])


def _ticket(linked: IssueLink, label: str, action: str) -> Block:
    return section(_line(linked), button(label, action, f"{linked.issue_key} {linked.ticket_key}"))


def _line(linked: IssueLink) -> str:
    if linked.staff_access is StaffAccess.HIDDEN:
        return PRIVATE_TICKET
    is_readable = linked.staff_access is StaffAccess.READABLE
    words = excerpt(linked.subject, 110) if is_readable else "a private ticket"
    when = link(linked.url, f"{day(linked.created_at)} {linked.created_at:%H:%M} UTC")
    return f"*{excerpt(linked.customer_name, 50)}* · {when}: {words}"


def _notice(issue: Issue) -> Block:
    if not issue.public_text:
        return context("A new report is told nothing about it.")
    return section(f"*A new report is told*\n{_quoted(issue.public_text)}")


def _quoted(text: str) -> str:
    """With its line breaks, as a customer will read it."""
    return shorten("\n".join(f"> {line}" for line in escape(text).splitlines()), 2900)


def _buttons(issue: Issue) -> Block:
    key, is_outage = issue.key, issue.kind is IssueKind.OUTAGE
    declare = button("Declare incident", "declare_incident", key, "primary")
    return actions(
        declare if is_outage and not issue.wording else None,
        button("Edit", "edit_issue", key) if issue.state is IssueState.OPEN else None,
        button("Update all", "update_all", key),
        button("Resolve all", "resolve_all", key),
        button("Not one incident", "dismiss_incident", key, "danger") if is_outage else None,
    )
