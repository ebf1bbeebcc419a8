"""The features. None imports another, so each can be read and changed by itself."""

from pkgutil import resolve_name

# Their lists on Home, and their lines in the help, come in this order.
_FEATURES = (
    "lookup.recall:RecallCommands",
    "lookup.ask:AskCommand",
    "accounts:Accounts",
    "forget.command:ForgetCommand",
    "forget.namesakes:Namesakes",
    "home:Home",
    "team_queue.queue:TeamQueue",
    "team_queue.overview:Overview",
    "team_queue.handover:Handover",
    "reminders:Reminders",
    "handoff:HandOffs",
    "drafts:Drafts",
    "approvals:Approvals",
    "links:Links",
    "readers:Readers",
    "promise_reading:PromiseReader",
    "promises:Promises",
    "issues.records:KnownIssues",
    "issues.links:IssueLinks",
    "issues.news:IssueNews",
    "issues.outages:Outages",
    "ratings:Ratings",
    "lessons:Lessons",
    "procedures:Procedures",
    "doc_corrections:DocCorrections",
    "mending:Mending",
    "rules.proposals:RuleProposals",
    "rules.review:HouseRules",
    "reports:Reports",
    "sync:SyncRoutine",
)


def load() -> list[type]:
    """Imports each feature, which also puts its tables on the store's `metadata`."""
    return [resolve_name(f"{__name__}.{name}") for name in _FEATURES]
