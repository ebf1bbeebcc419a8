"""The basic changes to a thread, from which `step` builds its response to each event."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

from bot.agent.turn import Reason
from bot.conversation import events
from bot.conversation.events import HandOffWords, Milestone
from bot.conversation.jobs import Compose, Deliver, SaveResolution
from bot.conversation.thread import AnswerStage, OutgoingAnswer, Question, State, Thread, Triage
from bot.jobs.job import TicketJob
from memory import Closure

REMIND_AFTER = timedelta(minutes=30)  # each later gap is twice the one before, up to these limits
LONGEST_GAP = timedelta(hours=24)
LONGEST_URGENT_GAP = timedelta(hours=2)


@dataclass(slots=True)
class Moves:
    """A thread in the middle of one step, and the effects that the step has had so far."""

    thread: Thread
    now: datetime
    effects: list[object] = field(default_factory=list)

    def set(self, **values: Any) -> None:
        self.thread = replace(self.thread, **values)

    def remember(self, **history: bool) -> None:
        self.set(history=replace(self.thread.history, **history))

    def queue(self, job_type: type[TicketJob], delay: float = 0, **fields: Any) -> None:
        self.emit(events.Enqueue(job_type(ticket_key=self.thread.ticket_key, **fields), delay))

    def record(self, milestone: Milestone, detail: str = "") -> None:
        self.emit(events.RecordMilestone(milestone, detail))

    def emit(self, effect: object) -> None:
        self.effects.append(effect)

    def log_silence(self, reason: str) -> None:
        self.emit(events.LogSilence(reason))

    def start_waiting(self, since: datetime | None = None, *, remind: bool = False) -> None:
        """The customer waits for us. Only the start of a wait sets a reminder."""
        since = since or self.now
        is_new = self.thread.waiting_since is None
        self.set(waiting_since=min(since, self.thread.oldest_request_at or since))
        self.remember(withdrawn=False)
        if remind and is_new:
            self.remind_later()

    def remind_later(self) -> None:
        if self.thread.waiting_since and not self.thread.remind_at:
            self.set(remind_at=self.now + REMIND_AFTER)

    def count_reminder(self) -> None:
        count = self.thread.reminders + 1
        longest = LONGEST_URGENT_GAP if self.thread.urgent else LONGEST_GAP
        gap = REMIND_AFTER * min(2**count, longest // REMIND_AFTER)
        self.set(reminders=count, remind_at=self.now + gap)
        self.remember(has_card=True)

    def mark_urgent(self) -> None:
        """Staff are mentioned at once, and the reminders start afresh."""
        if not (self.thread.urgent or self.thread.resolved):
            self.set(urgent=True, reminders=0, remind_at=None)
            self.remind_later()
            self.remember(has_card=True)
            self.emit(events.BecameUrgent())

    def make_answer_due(self, since: datetime | None = None, delay: float = 0) -> None:
        self.start_waiting(since)
        self.set(answer_due=True, triage=None)
        self.start_turn(delay)
        question = Question(since or self.now, self.thread.turn)
        self.set(questions=(*self.thread.questions, question))

    def start_triage(self, since: datetime, *, may_answer: bool, delay: float = 0) -> None:
        earlier = self.thread.triage or Triage(since, may_answer)
        self.set(triage=Triage(min(since, earlier.since), may_answer or earlier.may_answer))
        self.start_turn(delay)

    def start_turn(self, delay: float = 0) -> None:
        """Have the responder read the thread afresh. What it was writing is out of date."""
        self.set(turn=self.thread.turn + 1)
        self.queue(Compose, delay, turn=self.thread.turn)

    def skip_lost_turns(self) -> None:
        """Posts and buttons are named after their turn, and a lost store has used unknown ones."""
        self.set(turn=max(self.thread.turn + 1, int(self.now.timestamp() // 60)))

    def cancel_answer(self) -> None:
        """The bot will not answer this turn. The customer may still be waiting for a person."""
        self.set(turn=self.thread.turn + 1, answer_due=False, questions=(), triage=None)

    def finish_answer(self) -> None:
        """No answer is due now. If a person was requested, the customer still counts as waiting."""
        self.set(answer_due=False, questions=(), active_at=self.now)
        if not self.thread.needs_person:
            self.set(waiting_since=None, remind_at=None)

    def count_late_answer(self, turn: int) -> None:
        """An old turn's answer was already on its way, so what it covers needs no second one."""
        left = tuple(each for each in self.thread.questions if each.turn > turn)
        if left == self.thread.questions:
            return
        self.set(questions=left)
        if not left:
            self.cancel_answer()
            self.finish_answer()
        elif not self.thread.needs_person:
            self.set(waiting_since=min(each.written_at for each in left))

    def end_waiting(self) -> None:
        """Nobody waits any more, for the bot or for a person."""
        self.cancel_answer()
        self.set(needs_person=False)
        self.finish_answer()

    def invite(self) -> None:
        """The bot was called into the thread, and takes it back from staff."""
        self.remember(invited=True)
        self.set(taken=False)
        if self.thread.state is State.WITH_STAFF:
            self.set(state=State.OPEN)

    def take_back(self, since: datetime, *, fix_failed: bool) -> None:
        """The messages that were in triage are the bot's to answer, in this same turn."""
        self.reopen(fix_failed=fix_failed)
        self.invite()
        self.start_waiting()
        self.set(answer_due=True, triage=None, questions=(Question(since, self.thread.turn),))

    def own_if_unowned(self, user: str) -> None:
        self.set(owner=self.thread.owner or user)

    def take_over(self) -> None:
        self.end_waiting()
        self.set(taken=True, state=State.RESOLVED if self.thread.resolved else State.WITH_STAFF)

    def stand_back(self) -> None:
        """A colleague who is not staff has replied. That silences the bot, and answers nobody."""
        if (since := self.thread.oldest_request_at) and not self.thread.resolved:
            self.start_waiting(since)
            self.remind_later()
        unread = self.thread.triage if self.thread.resolved else None
        self.cancel_answer()
        self.set(taken=True, state=State.RESOLVED if self.thread.resolved else State.WITH_STAFF)
        if unread:
            self.start_triage(unread.since, may_answer=False)

    def leave_to_staff(self, *, remind: bool, fix_failed: bool = False) -> None:
        """The new messages wait for a person. An engineer who had resolved the thread is called."""
        came_back = self.thread.resolved and self.thread.taken
        self.reopen(fix_failed=fix_failed)
        self.start_waiting(remind=remind)
        self.cancel_answer()
        if came_back:
            self.hand_off(Reason.CAME_BACK)

    def hand_off(self, reason: Reason, words: HandOffWords | None = None) -> None:
        self.reopen()
        self.start_waiting()
        self.cancel_answer()
        self.set(state=State.WITH_STAFF)
        self.call_staff(reason, words)

    def call_staff(self, reason: Reason, words: HandOffWords | None = None) -> None:
        """Call staff and tell the customer, unless staff have already been called."""
        if not self.thread.needs_person:
            self.set(needs_person=True, remind_at=self.now + REMIND_AFTER)
            self.remember(went_to_staff=True, has_card=True)
            self.record(Milestone.HANDED_OFF, reason)
            self.emit(events.HandedOff(reason, words))

    def offer_draft(self, answer: OutgoingAnswer) -> None:
        self.set(questions=tuple(replace(each, drafted=True) for each in self.thread.questions))
        self.remember(has_card=True)
        self.remind_later()
        self.emit(events.SaveAnswer(replace(answer, stage=AnswerStage.REVIEW)))
        self.emit(events.DraftWritten(answer.message_key))

    def deliver(self, answer: OutgoingAnswer) -> None:
        self.emit(events.SaveAnswer(replace(answer, stage=AnswerStage.READY)))
        self.queue(Deliver, message_key=answer.message_key, turn=answer.turn)

    def resolve(self, closure: Closure) -> None:
        """A resolved thread is resolved again only to replace an assumed closure."""
        assumed = closure is Closure.ASSUMED
        if self.thread.resolved and (assumed or not self.thread.history.assumed):
            return
        self.end_waiting()
        self.set(state=State.RESOLVED, urgent=False)
        self.remember(assumed=assumed)
        self.record(Milestone.RESOLVED, closure)
        self.queue(SaveResolution, closure=closure)

    def ask_for_rating(self) -> None:
        if not self.thread.history.rating_asked:
            self.remember(rating_asked=True)
            self.emit(events.RatingDue())

    def reopen(self, *, fix_failed: bool = False) -> None:
        if self.thread.resolved:
            self.set(state=State.REOPENED, check_marks=None)
            self.record(Milestone.REOPENED)
            self.queue(SaveResolution, closure=None, fix_failed=fix_failed)
