"""What a message is for, as the classifier reads it."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum, auto

from memory.core.records import TicketKind


class Intent(StrEnum):
    THANKS = auto()  # thanks, a greeting, "will try" or another pleasantry that asks nothing
    WORKED = auto()  # the problem is over, and nothing more is asked
    FAILED = auto()  # what was suggested did not help
    RELAPSE = auto()  # the problem was over, and is back
    PERSON = auto()  # a request for a person, or anger at the bot
    ADVICE = auto()  # what the customer can do
    QUESTION_BACK = auto()  # support asks for details
    BOILERPLATE = auto()  # a notice, a reminder, a holding reply or a sign-off
    OTHER = auto()  # a new question, or information
    UNSURE = auto()

    @property
    def asks_nothing(self) -> bool:
        return self in (Intent.THANKS, Intent.WORKED)


class Label(StrEnum):
    """The classifier's finer classes. Its file of examples says what each means."""

    THANKS = auto()
    WORKED = auto()
    FAILED = auto()
    RELAPSE = auto()
    PERSON = auto()
    ADVICE = auto()
    QUESTION_BACK = auto()
    BOILERPLATE = auto()
    DETAIL = auto()
    PROBLEM = auto()
    QUESTION = auto()
    REQUEST = auto()
    BILLING = auto()
    ACCESS = auto()


KINDS = (Label.PROBLEM, Label.QUESTION, Label.REQUEST, Label.BILLING, Label.ACCESS)

_LABELS = {
    Intent.THANKS: (Label.THANKS,),
    Intent.WORKED: (Label.WORKED,),
    Intent.FAILED: (Label.FAILED,),
    Intent.RELAPSE: (Label.RELAPSE,),
    Intent.PERSON: (Label.PERSON,),
    Intent.ADVICE: (Label.ADVICE,),
    Intent.QUESTION_BACK: (Label.QUESTION_BACK,),
    Intent.BOILERPLATE: (Label.BOILERPLATE,),
    Intent.OTHER: (Label.DETAIL, *KINDS),
    Intent.UNSURE: (),
}


@dataclass(frozen=True, slots=True)
class Chances:
    """How likely each label is for one text. Together they make 1, or 0 if it was not read."""

    by_label: Mapping[Label, float]

    def of(self, *labels: Label) -> float:
        return sum(self.by_label.get(label, 0) for label in labels)

    def of_intent(self, intent: Intent) -> float:
        return self.of(*_LABELS[intent])

    @property
    def of_pleasantry(self) -> float:
        return self.of_intent(Intent.THANKS) + self.of_intent(Intent.WORKED)

    @property
    def of_request(self) -> float:
        return self.of(Label.FAILED, Label.RELAPSE, Label.PERSON, Label.QUESTION_BACK, *KINDS)

    @property
    def kind(self) -> TicketKind | None:
        if not self.by_label:
            return None
        chances = {TicketKind(label): self.of(label) for label in KINDS}
        chances[TicketKind.PROBLEM] += self.of(Label.FAILED, Label.RELAPSE)
        return max(chances, key=chances.__getitem__)
