"""A source of documents held in a dictionary, for tests of search."""

from datetime import UTC, datetime, timedelta

from memory.search.documents import Document, Kind, Passage

NOW = datetime(2025, 6, 12, 15, tzinfo=UTC)  # a Thursday


class Documents:
    def __init__(self, shelf="acme"):
        self.shelf = shelf
        self.held = {}
        self.changes = 0
        self.reads = []

    def put(self, key, title, *passages, kind=Kind.TICKET, days_ago=30):
        self.changes += 1
        passages = tuple(Passage("", p) if isinstance(p, str) else p for p in passages)
        at = NOW - timedelta(days=days_ago)
        self.held[key] = Document(key, self.changes, kind, title, at, passages)
        return self

    def remove(self, key):
        self.changes += 1
        del self.held[key]

    def erase(self):
        self.held.clear()

    async def revisions(self, keys=None):
        return {
            key: each.revision for key, each in self.held.items() if keys is None or key in keys
        }

    async def documents(self, keys):
        self.reads.append(list(keys))
        return [self.held[key] for key in keys if key in self.held]


def support_history(count=5, shelf="acme"):
    """Up to five tickets on different subjects."""
    tickets = {
        "export": (
            "CSV export times out after 30 seconds",
            "Every time we export the monthly report as CSV it times out.",
            "Raise export_timeout to 120 in Settings.",
        ),
        "login": (
            "SSO login loops back to the sign-in page",
            "Users get sent back to the sign-in page after authenticating with Okta.",
            "The identity provider's clock was off. Resync NTP.",
        ),
        "webhook": (
            "Webhook deliveries are rejected",
            "Our webhooks stopped arriving, and the log says unauthorized.",
            "Rotate the signing secret and paste it into the endpoint.",
        ),
        "billing": (
            "Charged twice this month",
            "We see two charges on our card for the March invoice.",
            "Refunded the duplicate.",
        ),
        "sync": (
            "Salesforce sync is failing",
            "The nightly sync stops halfway with a rate limit.",
            "Lower the batch size to 200.",
        ),
    }
    source = Documents(shelf)
    for key, (title, question, answer) in list(tickets.items())[:count]:
        source.put(key, title, Passage("Dana", question), Passage("Sam", answer))
    return source


def keys(matches):
    return [match.key for match in matches]


async def whole_shelf(search, source):
    return await search.shelf(source, await source.revisions())
