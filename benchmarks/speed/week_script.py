"""One week of support: who says what and when, and what the model makes of it.

Eight customers, of which three are in `draft` mode, open eight tickets on each working day.
"""

from dataclasses import dataclass, replace
from random import Random

from benchmarks.speed import history

CUSTOMERS = [f"customer-{number}" for number in range(8)]
IN_DRAFT_MODE = CUSTOMERS[:3]
HOUR, DAY = 60, 24 * 60  # in minutes

CUSTOMER, ENGINEER, CHECK_MARK, SEND = "customer", "engineer", "check mark", "send"
ANSWER, LOOK_UP = "answer", "search_memory"  # the other decisions are tools that end the turn
HAND_OFF, TELL, SILENCE, RESOLVE = "hand_off", "tell_staff", "stay_silent", "resolve_ticket"


@dataclass(frozen=True)
class Line:
    minute: int  # since the line before; in `week`, since Monday began
    actor: str
    text: str = ""
    decision: str = ""  # the model's, about a customer's message
    answer: str = ""
    promise: str = ""  # the words of the text, or of the answer, that make one
    keeps: str = ""  # the promise that the text fulfils
    ticket: int = 0


class Story:
    """The lines of one ticket. Each public method is a way that a ticket can go."""

    def __init__(self, ticket: int, is_draft: bool) -> None:
        self._random, self._is_draft = Random(ticket), is_draft
        self._case = 7000 + ticket
        self._promise = f"I will send you the report on case {self._case} tomorrow."

    def answered(self) -> list[Line]:
        return [*self._ask(), Line(20, CHECK_MARK)]

    def followed_up(self) -> list[Line]:
        return [
            *self._ask(LOOK_UP),
            *self._ask(after=9),
            *self._ask(RESOLVE, after=25, text="That fixed it, we can close this."),
        ]

    def abandoned(self) -> list[Line]:
        return self._ask()

    def taken_over(self) -> list[Line]:
        return [
            *self._ask(),
            *self._ask(HAND_OFF, after=6),
            *self._burst(3, after=14),
            self._details(after=12),
            *self._burst(2, after=8),
            Line(30, CHECK_MARK),
        ]

    def quick_word(self) -> list[Line]:
        return [*self._ask(HAND_OFF), *self._burst(1, after=10), Line(15, CHECK_MARK)]

    def promised(self) -> list[Line]:
        kept = f"Here is the report on case {self._case}, with the cause and what we changed."
        return [
            *self._ask(HAND_OFF),
            *self._burst(2, after=18),
            Line(2, ENGINEER, self._promise, promise=self._promise),
            Line(7, CUSTOMER, "Thanks, talk tomorrow.", SILENCE),
            Line(22 * HOUR, ENGINEER, kept, keeps=self._promise),
            *self._burst(1, after=1),
            Line(40, CHECK_MARK),
        ]

    def remarked_on(self) -> list[Line]:
        return [
            *self._ask(),
            *self._burst(2, after=16),
            Line(11, CHECK_MARK),
            Line(1, CUSTOMER, "Thanks for the quick help!", SILENCE),
            *self._burst(2, after=2),
        ]

    def resolved_with_a_promise(self) -> list[Line]:
        promise = Line(1, ENGINEER, self._promise, promise=self._promise)
        return [*self._ask(HAND_OFF), *self._burst(2, after=9), promise, Line(2, CHECK_MARK)]

    def promised_afterwards(self) -> list[Line]:
        return [*self.quick_word(), Line(3, ENGINEER, self._promise, promise=self._promise)]

    def drafted_promise(self) -> list[Line]:
        asked, *sent = self._ask()
        answer = f"{asked.answer} {self._promise}"
        return [replace(asked, answer=answer, promise=self._promise), *sent]

    def _ask(self, decision: str = ANSWER, after: int = 0, text: str = "") -> list[Line]:
        random = self._random
        text = text or (history.detail(random, 2) if after else history.question(random))
        answer = "Glad to hear it." if decision == RESOLVE else _ANSWER
        asked = Line(after, CUSTOMER, text, decision, answer)
        return [asked, Line(3, SEND)] if self._is_draft and decision != HAND_OFF else [asked]

    def _burst(self, count: int, after: int) -> list[Line]:
        gaps = [after, *(self._random.randint(1, 3) for _ in range(count - 1))]
        return [Line(gap, ENGINEER, history.advice(self._random)) for gap in gaps]

    def _details(self, after: int) -> Line:
        return Line(after, CUSTOMER, history.detail(self._random, 2), TELL)


_ANSWER = (
    "This looks like the problem that you had earlier this year.\n"
    "1. Open Settings, and raise the limit for this job.\n"
    "2. Rotate the service token, since an expired one is refused without a clear error.\n"
    "3. Run it again in smaller batches, with compression on.\n"
    "If it still fails, send me the trace of one request and I can narrow it down."
)
_STORIES = {
    Story.answered: 7,
    Story.followed_up: 6,
    Story.abandoned: 3,
    Story.taken_over: 7,
    Story.quick_word: 3,
    Story.promised: 5,
    Story.remarked_on: 4,
    Story.resolved_with_a_promise: 2,
    Story.promised_afterwards: 1,
    Story.drafted_promise: 2,
}


def week() -> tuple[list[str], list[Line]]:
    """The customer of each ticket, and every line in order of time."""
    random, customers, lines = Random(0), [], []
    stories = [story for story, count in _STORIES.items() for _ in range(count)]
    random.shuffle(stories)
    for ticket, story in enumerate(stories):
        customer = random.choice(IN_DRAFT_MODE if story is Story.drafted_promise else CUSTOMERS)
        customers.append(customer)
        minute = ticket // 8 * DAY + random.randrange(9 * HOUR, 17 * HOUR)
        for line in story(Story(ticket, customer in IN_DRAFT_MODE)):
            minute += line.minute
            lines.append(replace(line, minute=minute, ticket=ticket))
    return customers, sorted(lines, key=lambda line: line.minute)
