"""The files that each release left behind, and how to compare them with today's store."""

import json
from functools import cached_property
from pathlib import Path

from tests.support.memory_commands import casekeep

# The kinds that 0.1.0 had. Every release's queue holds these, and the newer kinds that it has.
JOB_KINDS = {
    "Posted", "Edited", "Deleted", "Checked", "SharingChanged", "Renumbered", "Command", "Click",
    "Compose", "Deliver", "OfferDraft", "WithdrawDraft", "AskApproval", "RunApproved",
    "AnnounceHandOff", "BriefStaff", "Forward", "Remind", "Tell", "AskForRating", "Record",
    "Learn", "Propose", "CatchUp", "FinishErasures", "Sweep", "Reindex", "Maintain",
}  # fmt: skip


class Release:
    def __init__(self, version):
        self.folder = Path(__file__).with_name(version)
        self.export = self.folder / "export.jsonl"  # made with the backup, before the erasures

    def read(self, name):
        return json.loads((self.folder / name).read_text())

    def records(self, name):
        return [json.loads(line) for line in (self.folder / name).read_text().splitlines()]

    @cached_property
    def actions(self):
        """The ids of every button, menu and open modal in its Slack."""
        slack = self.read("slack.json")
        surfaces = [*slack["messages"], *(each["view"] for each in slack.get("homes", ()))]
        modals = {each["view"]["callback_id"] for each in slack["modals"]}
        return modals | set(_action_ids(surfaces))


FIRST, SECOND = Release("0.1.0"), Release("0.2.0")


def _action_ids(node):
    if isinstance(node, dict):
        if "action_id" in node:
            yield node["action_id"]
        node = list(node.values())
    if isinstance(node, list):
        for each in node:
            yield from _action_ids(each)


def exported():
    return [json.loads(line) for line in casekeep("export", "--all").stdout.splitlines()]


def missing(records, imported=False):
    """Those of a release's records that today's export lacks, or has with another value."""
    today, wanted = exported(), _without_guesses(records)
    if imported:  # an import dates customers anew, and has no playbook for outcomes to refer to
        known = {each["id"] for each in records if each.get("type") == "procedure"}
        wanted = [each for each in wanted if each.get("procedure") in {None, *known}]
        wanted = [_without(each, "created_at") if "is_person" in each else each for each in wanted]
    return [old for old in wanted if not any(_holds(new, old) for new in today)]


def _without_guesses(records):
    """With no model, a release guessed each fix. A later one may judge such a ticket afresh.

    So its summary and its procedures are left out. What people wrote, and staff's verdict, stay.
    Which tickets look alike was a guess too. That is now a note, which has a test of its own.
    """
    quoted = {each["id"] for each in records if each.get("summary", {}).get("extractive")}
    taught = {
        each.get("id") or each["procedure"]
        for each in records
        if each.get("type") in ("procedure", "outcome") and each["ticket"] in quoted
    }
    kept = []
    for record in (_without(each, "insight") for each in records):
        if record.get("id") in quoted:
            record = _without(record, "summary", "learning")
        elif "summary" in record:  # its action items are promises, which have their own records
            record = record | {"summary": _without(record["summary"], "action_items")}
        if "messages" in record:
            said = [
                _without(each, "sources") if any(id in str(each) for id in taught) else each
                for each in record["messages"]
            ]
            kept.append(record | {"messages": said})
        elif not {record.get("id"), record.get("procedure")} & taught:
            kept.append(record)
    return kept


def _without(record, *names):
    return {name: value for name, value in record.items() if name not in names}


def _holds(new, old):
    """Whether `new` has every field of `old`, with the same value."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(_holds(new.get(name), old[name]) for name in old)
    if isinstance(old, list):
        return isinstance(new, list) and len(new) == len(old) and all(map(_holds, new, old))
    return new == old
