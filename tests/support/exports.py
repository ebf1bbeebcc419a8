"""Writes small exports, and reads them back."""

import json
import zipfile
from dataclasses import dataclass

from bot.importing.read_results import BadRecord, ImportEntry, ImportNote, Omission
from bot.importing.tickets.history import read_history
from bot.importing.tickets.reading import ImportOptions

USERS = [
    {"id": "USAM", "team_id": "THOME", "name": "sam", "profile": {"real_name": "Sam Lee"}},
    {"id": "UKIM", "team_id": "THOME", "name": "kim"},
    {"id": "UGUEST", "team_id": "THOME", "name": "gus", "is_restricted": True},
]


@dataclass
class History:
    entries: list
    problems: list
    notes: str
    omissions: list

    @property
    def tickets(self):
        return [entry.ticket for entry in self.entries]

    @property
    def owners(self):
        return [entry.owner and entry.owner.id for entry in self.entries]


def read(path, **options):
    found = list(read_history(path, ImportOptions(**options)))
    return History(
        [each for each in found if isinstance(each, ImportEntry)],
        [str(each) for each in found if isinstance(each, BadRecord)],
        " ".join(each.text for each in found if isinstance(each, ImportNote)),
        [each for each in found if isinstance(each, Omission)],
    )


def said(ticket):
    return [(m.role.value, m.text, *(["private"] if m.private else [])) for m in ticket.messages]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = json.dumps(content, indent=1)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_lines(path, records):
    return write(path, "".join(json.dumps(record) + "\n" for record in records))


def write_zip(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, str) else json.dumps(content))
    return path


def ts(second):
    return f"{1_700_000_000 + second}.000100"


def post(second, user, text, thread=None, **more):
    threaded = {} if thread is None else {"thread_ts": ts(thread)}
    return {"type": "message", "ts": ts(second), "user": user, "text": text, **threaded, **more}


def slack_files(posts):
    """An export with one public channel, #help."""
    return {
        "users.json": USERS,
        "channels.json": [{"id": "CHELP", "name": "help"}],
        "help/2023-11-14.json": posts,
    }


def native(id="T-1", customer="acme", text="SSO login loops after the certificate change", **more):
    at = "2026-03-02T10:00:00Z"
    message = {"author": "dana", "role": "customer", "text": text, "ts": at}
    ticket = {"id": id, "customer": customer, "created_at": at, "subject": text[:20]}
    return {**ticket, "messages": [message], **more}
