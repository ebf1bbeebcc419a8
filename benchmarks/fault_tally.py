"""Judges a fault run from the outside: by what Slack shows, and by what Claude was sent.

Each request carries a number and its customer's marker, and an edit gives it a new number. The
scripted model repeats every number that it was shown, so an answer says which requests it covers.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

REQUEST = re.compile(r"req-\d+")
MARKER = re.compile(r"tenant-\d+")
FLAWS = ("lost", "doubled", "out_of_order", "crossed", "files_kept")
_BEGINS, _ENDS = re.compile(r"Answer (\d+) begins"), re.compile(r"Answer (\d+) ends")
_NOT_A_CALL = re.compile("The request was deleted|Still waiting after")


def answer_text(serial: int, question: str, prompt: str, *, long: bool = False) -> str:
    """It repeats each marker in the whole prompt, so that a leak would reach Slack too."""
    shown = sorted({*REQUEST.findall(question), *MARKER.findall(prompt)})
    middle = "Check each setting in turn.\n\n" * (450 if long else 1)
    return f"Answer {serial} begins. {' '.join(shown)}\n\n{middle}Answer {serial} ends."


@dataclass
class Request:
    number: str  # in its final text
    former_number: str | None = None  # before it was edited
    had_reply: bool = False  # when it was edited, so that an answer to either text will do
    deleted: bool = False

    def is_in(self, numbers: set[str]) -> bool:
        return self.number in numbers or (self.had_reply and self.former_number in numbers)


@dataclass(frozen=True)
class Conversation:
    marker: str
    requests: Sequence[Request]
    posts: Sequence[str]  # the bot's, in the thread, oldest first
    cards: Sequence[str]  # for each card about it in the staff channel, all that it has shown

    @property
    def alerts(self) -> list[str]:
        """The cards that call a person. A reminder is no new call, and a closed card is none."""
        return [card for card in self.cards if not _NOT_A_CALL.search(card)]


def tally(conversations: Iterable[Conversation], prompts: Iterable[str]) -> dict[str, int]:
    counts = Counter(dict.fromkeys(("requests", "answered", "handed_off", "deleted", *FLAWS), 0))
    counts["crossed"] += sum(map(is_crossed, prompts))
    for each in conversations:
        counts.update(judge(each))
    return dict(counts)


def is_clean(counts: dict[str, int]) -> bool:
    return not any(counts[name] for name in FLAWS)


def is_crossed(prompt: str) -> bool:
    return len(set(MARKER.findall(prompt))) > 1


def judge(conversation: Conversation) -> Counter[str]:
    requests, posts, alerts = conversation.requests, conversation.posts, conversation.alerts
    counts: Counter[str] = Counter(requests=len(requests))
    answered = _covered(posts)
    for request in requests:
        if request.deleted:
            counts["deleted"] += 1
        else:
            counts[
                "answered" if request.is_in(answered) else "handed_off" if alerts else "lost"
            ] += 1

    standing = {request.number for request in requests if not request.deleted}
    earlier: set[str] = set()
    for post in dict.fromkeys(posts):
        if _BEGINS.search(post):
            shown = set(REQUEST.findall(post))
            if not shown >= earlier & standing:  # it knows less than the one before
                counts["out_of_order"] += 1
            elif shown <= earlier:  # it answers nothing new
                counts["doubled"] += 1
            earlier |= shown
    counts["doubled"] += len(posts) - len(set(posts)) + len(alerts[1:])
    counts["crossed"] += sum(
        bool(set(MARKER.findall(text)) - {conversation.marker})
        for text in (*posts, *conversation.cards)
    )
    return counts


def _covered(posts: Sequence[str]) -> set[str]:
    """The numbers that got an answer, all of it."""
    whole = set(_ENDS.findall("\n".join(posts)))
    starts = (post for post in posts if whole.intersection(_BEGINS.findall(post)))
    return {number for post in starts for number in REQUEST.findall(post)}
