"""A source of documents held in a dictionary, for tests of search."""

from datetime import UTC, datetime, timedelta

from memory.search.documents import Document, Kind, Passage

NOW = datetime(2025, 6, 12, 15, tzinfo=UTC)  # a Thursday


class Documents:
    def __init__(self, shelf="acme"):
        self.shelf = shelf
        self.held = {}
        self.erased = False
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
        self.erased = True
        self.held.clear()

    async def version(self):
        return None if self.erased else self.changes

    async def revisions(self):
        return {key: document.revision for key, document in self.held.items()}

    async def documents(self, keys):
        self.reads.append(list(keys))
        return [self.held[key] for key in keys if key in self.held]
