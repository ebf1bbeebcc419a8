"""Judges a fault run from the outside: by what Slack shows, and by what Claude was sent.

Each request carries a number and its customer's marker. The scripted model repeats every number
that it was shown, so an answer says which requests it covers.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

REQUEST = re.compile(r"req-\d+")
MARKER = re.compile(r"tenant-\d+")
_BEGINS, _ENDS = re.compile(r"Answer (\d+) begins"), re.compile(r"Answer (\d+) ends")


def answer_text(serial: int, question: str, prompt: str, *, long: bool = False) -> str:
    """It repeats each marker in the whole prompt, so that a leak would reach Slack too."""
    shown = sorted({*REQUEST.findall(question), *MARKER.findall(prompt)})
    middle = "Check each setting in turn.\n\n" * (450 if long else 1)
    return f"Answer {serial} begins. {' '.join(shown)}\n\n{middle}Answer {serial} ends."


@dataclass(frozen=True)
class Conversation:
    marker: str
    requests: Sequence[str]
    posts: Sequence[str]  # the bot's, in the thread, oldest first
    alerts: Sequence[str]  # what staff were told about it


def tally(conversations: Iterable[Conversation], prompts: Iterable[str]) -> dict[str, int]:
    names = ("requests", "answered", "handed_off", "lost", "doubled", "out_of_order", "crossed")
    counts = Counter(dict.fromkeys(names, 0))
    counts["crossed"] += sum(len(set(MARKER.findall(prompt))) > 1 for prompt in prompts)
    for each in conversations:
        counts.update(_judge(each))
    return dict(counts)


def is_clean(counts: dict[str, int]) -> bool:
    return not any(counts[name] for name in ("lost", "doubled", "out_of_order", "crossed"))


def covered(posts: Sequence[str]) -> set[str]:
    """The requests that got an answer, all of it."""
    whole = set(_ENDS.findall("\n".join(posts)))
    starts = (post for post in posts if whole.intersection(_BEGINS.findall(post)))
    return {request for post in starts for request in REQUEST.findall(post)}


def _judge(conversation: Conversation) -> Counter[str]:
    posts, alerts = conversation.posts, conversation.alerts
    counts: Counter[str] = Counter(requests=len(conversation.requests))
    answered = covered(posts)
    for request in conversation.requests:
        counts["answered" if request in answered else "handed_off" if alerts else "lost"] += 1

    earlier: set[str] = set()
    for post in dict.fromkeys(posts):
        if _BEGINS.search(post):
            shown = set(REQUEST.findall(post))
            counts["doubled"] += shown == earlier  # a second answer to the same question
            counts["out_of_order"] += not shown >= earlier  # it knows less than the one before
            earlier |= shown
    counts["doubled"] += len(posts) - len(set(posts)) + len(alerts[1:])
    counts["crossed"] += sum(
        bool(set(MARKER.findall(text)) - {conversation.marker}) for text in (*posts, *alerts)
    )
    return counts
