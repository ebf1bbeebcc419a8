"""The features. None imports another, so each can be read and changed by itself."""

from pkgutil import resolve_name

# Their lists on Home, and their lines in the help, come in this order.
_FEATURES = (
    "lookup.recall:RecallCommands",
    "lookup.ask:AskCommand",
    "forget:ForgetCommand",
    "home:Home",
    "team_queue:TeamQueue",
    "handoff:HandOffs",
    "drafts:Drafts",
    "approvals:Approvals",
    "links:Links",
    "readers:Readers",
    "promises:Promises",
    "incidents.handlers:Incidents",
    "ratings:Ratings",
    "lessons:Lessons",
    "procedures:Procedures",
    "stats:StatsCommand",
    "sync:SyncRoutine",
)


def load() -> list[type]:
    """Imports each feature, which also puts its tables on the store's `metadata`."""
    return [resolve_name(f"{__name__}.{name}") for name in _FEATURES]
