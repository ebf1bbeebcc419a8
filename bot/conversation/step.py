"""The thread's state machine. `step` is pure, and nothing else changes a thread.

These hold after every step, and tests/bot/domain/test_step.py checks them in every state:

- An answer is due only while the thread is open or reopened, and no engineer has taken it.
- If an answer is due, a person is needed or a reminder is set, the customer counts as waiting.
- Nobody waits in a resolved thread.
- `turn` never falls. When it rises, the drafts of the old turn are withdrawn.
- A due answer, and a message that waits for triage, always have a job, unless a pause postponed it.
- A snooze ends with its reminder, and every change that a card shows redraws the cards.
- Staff are called once for each wait, and a rating is asked for once.
"""

from dataclasses import replace
from functools import singledispatch

from bot.agent.turn import Reason
from bot.conversation import events, job_types, policy
from bot.conversation.events import NOTHING_ASKED, Effect, Milestone, SaveAnswer, WithdrawDrafts
from bot.conversation.moves import Moves
from bot.conversation.policy import Action
from bot.conversation.thread import AnswerStage, CheckMarks, State, Thread
from bot.slack.ids import moment
from memory import Closure


def step(thread: Thread, event: events.ThreadEvent) -> tuple[Thread, list[Effect]]:
    moves = Moves(thread, event.at)
    _handle(event, moves)
    if thread.answer_due and moves.thread.turn != thread.turn:
        moves.effects.append(WithdrawDrafts())
    if moves.thread.waiting_since and not thread.waiting_since:
        moves.record(Milestone.ASKED)
    if moves.thread.snoozed_until not in (None, moves.thread.remind_at):
        moves.set(snoozed_until=None)
    changes_words = isinstance(event, events.MessageEdited | events.MessageDeleted)
    if changes_words and moves.thread.resolved:
        moves.queue(job_types.Learn)
    if thread.history.has_card and (
        changes_words or moves.thread.shown_on_cards != thread.shown_on_cards
    ):
        moves.queue(job_types.RefreshCards)
    return moves.thread, moves.effects


@singledispatch
def _handle(event: events.ThreadEvent, moves: Moves) -> None:
    raise NotImplementedError(type(event))


# What people did.


@_handle.register
def _message_posted(event: events.MessagePosted, moves: Moves) -> None:
    message = event.message
    moves.set(active_at=event.at)
    moves.remember(deleted=False)
    if message.parent_ts is None and message.by.id == moves.thread.asker:
        moves.set(top_ts=max(message.ts, moves.thread.top_ts))
    if message.parent_ts or event.channel.direct:
        moves.set(reply_ts=message.parent_ts)
    if policy.takes_over(moves.thread, message, event.channel):
        moves.log_silence("engineer_replied")
        was_waiting = moves.thread.oldest_request_at
        moves.take_over()
        if was_waiting and event.next_request_at:
            moves.start_triage(event.next_request_at, may_answer=False)
        moves.record(Milestone.STAFF_REPLIED)
        if message.by.staff:
            moves.own_if_unowned(message.by.id)
        if not event.is_old:
            moves.queue(job_types.ReadPromises, message_id=message.ts)
        if moves.thread.resolved:  # the fix is often written down after the check mark
            moves.queue(job_types.Learn)
    elif moves.thread.snoozed_until and not (message.by.staff or message.by.bot):
        moves.set(remind_at=None)  # the customer has written again, which ends the snooze
        moves.remind_later()
    if not event.is_old:
        _read(event, moves, event.delay)


@_handle.register
def _message_edited(event: events.MessageEdited, moves: Moves) -> None:
    """A message that has had no reply is read again as if it were new."""
    turn = moves.thread.turn
    if not event.had_reply:
        _read(event, moves)
    if moves.thread.awaits_responder(turn):
        moves.start_turn()


def _read(event: events.MessageEvent, moves: Moves, delay: float = 0) -> None:
    action = policy.decide(moves.thread, event.message, event.channel)
    since = moment(event.message.ts)
    if action is Action.IGNORE:
        moves.log_silence("not_for_the_bot")
    elif action is Action.ANSWER or moves.thread.answer_due:  # an answer under way lacks it
        if event.message.mentions_bot:
            moves.invite()
        moves.make_answer_due(since, delay)
    else:
        moves.start_triage(since, may_answer=action is Action.TRIAGE, delay=delay)


@_handle.register
def _message_deleted(event: events.MessageDeleted, moves: Moves) -> None:
    _move_anchors(event, moves)
    written_at, next_at = moment(event.ts), event.next_request_at
    moves.set(questions=tuple(q for q in moves.thread.questions if q.written_at != written_at))
    if (triage := moves.thread.triage) and triage.since == written_at:
        moves.set(triage=next_at and replace(triage, since=next_at))
    if moves.thread.waiting_since == written_at:
        if next_at is None:
            _withdraw_request(moves)
            return
        moves.set(waiting_since=next_at)
    thread = moves.thread
    if thread.answer_due and thread.history.deleted:
        moves.hand_off(Reason.ROOT_DELETED)
    elif thread.awaits_responder(thread.turn):
        moves.start_turn()
    elif thread.taken and event.unanswered_since and not thread.resolved:
        moves.start_waiting(event.unanswered_since, remind=event.reminds)


def _move_anchors(event: events.MessageDeleted, moves: Moves) -> None:
    """In a burst, another post can take the place of the deleted one."""
    if event.ts == moves.thread.top_ts and event.tops:
        moves.set(top_ts=event.tops[-1])
    if event.ts == moves.thread.reply_ts:
        if event.tops:
            moves.set(root_ts=event.tops[0], reply_ts=event.tops[0])
        else:
            moves.remember(deleted=True)


def _withdraw_request(moves: Moves) -> None:
    moves.log_silence("deleted")
    moves.remember(withdrawn=True)
    if moves.thread.is_handed_off:
        moves.set(state=State.OPEN)
    moves.end_waiting()


@_handle.register
def _engineer_found(event: events.EngineerFound, moves: Moves) -> None:
    moves.take_over()


@_handle.register
def _staff_noted(event: events.StaffNoted, moves: Moves) -> None:
    moves.own_if_unowned(event.by)
    moves.set(needs_person=False)
    if not moves.thread.answer_due:
        moves.finish_answer()


@_handle.register
def _assigned(event: events.Assigned, moves: Moves) -> None:
    moves.set(owner=event.owner)
    moves.remind_later()


@_handle.register
def _snoozed(event: events.Snoozed, moves: Moves) -> None:
    """Whoever snoozes a ticket that has no owner takes it, so that it stays on someone's list."""
    if moves.thread.waiting_since:
        moves.own_if_unowned(event.by)
        moves.set(remind_at=event.until, snoozed_until=event.until)


@_handle.register
def _person_requested(event: events.PersonRequested, moves: Moves) -> None:
    moves.hand_off(Reason.ASKED)


@_handle.register
def _resolved(event: events.Resolved, moves: Moves) -> None:
    before = moves.thread
    moves.resolve(event.closure)
    resolved_it = moves.thread != before
    moves.ask_for_rating()
    if event.check_mark is None:
        moves.set(check_marks=None)
    elif earlier := before.check_marks:
        moves.set(check_marks=replace(earlier, marks=(*earlier.marks, event.check_mark)))
    elif resolved_it:
        wait = (
            before.oldest_request_at,
            before.answer_due,
            before.needs_person,
            bool(before.remind_at),
        )
        moves.set(check_marks=CheckMarks((event.check_mark,), *wait))


@_handle.register
def _check_mark_removed(event: events.CheckMarkRemoved, moves: Moves) -> None:
    if (checked := moves.thread.check_marks) is None:
        return
    if others := tuple(mark for mark in checked.marks if mark != event.check_mark):
        moves.set(check_marks=replace(checked, marks=others))
        return
    moves.reopen()
    moves.set(active_at=event.at)
    if checked.waiting_since:
        moves.start_waiting(checked.waiting_since, remind=checked.reminds)
        moves.set(needs_person=checked.needs_person)
    if checked.answer_due and not moves.thread.taken:
        moves.make_answer_due()
    elif checked.needs_person:
        moves.set(state=State.WITH_STAFF)


@_handle.register
def _draft_decided(event: events.DraftDecided, moves: Moves) -> None:
    draft, by = event.draft, f"by <@{event.by}>."
    if not moves.thread.awaits_answer(draft.turn):
        return
    if event.send_key is None:
        moves.effects.append(WithdrawDrafts("discarded", f"Discarded {by}"))
        moves.log_silence("draft_discarded")
        moves.cancel_answer()
        return
    if event.send_key == draft.message_key:
        moves.record(Milestone.DRAFT, "sent")
        moves.queue(
            job_types.WithdrawDraft, message_key=None, card_ts=draft.card_ts, verdict=f"Sent {by}"
        )
    else:
        moves.effects.append(WithdrawDrafts("edited", f"Edited and sent {by}"))
    ready = replace(draft, message_key=event.send_key, stage=AnswerStage.READY, sender=event.by)
    moves.effects.append(SaveAnswer(ready))
    moves.queue(job_types.Deliver, message_key=ready.message_key, turn=ready.turn)


# What the bot did.


def _is_current(event: events.TurnEnded, moves: Moves, detail: str | None = None) -> bool:
    """Record the turn, and say whether the thread still waits for its decision."""
    was_due = moves.thread.awaits_answer(event.turn)
    moves.record(Milestone.COMPOSED, (detail or event.grounding) if was_due else "")
    return moves.thread.awaits_responder(event.turn)


@_handle.register
def _answer_composed(event: events.AnswerComposed, moves: Moves) -> None:
    if not _is_current(event, moves):
        return
    if triage := moves.thread.triage:
        if not triage.may_answer:
            moves.leave_to_staff(remind=True)
            return
        moves.take_back(triage.since, fix_failed=event.fix_failed)
    moves.effects.append(SaveAnswer(event.answer))
    if event.answer.stage is AnswerStage.REVIEW:
        moves.queue(job_types.OfferDraft, message_key=event.answer.message_key)
    else:
        moves.queue(job_types.Deliver, message_key=event.answer.message_key, turn=event.turn)


@_handle.register
def _hand_off_chosen(event: events.HandOffChosen, moves: Moves) -> None:
    if _is_current(event, moves):
        moves.reopen(fix_failed=event.fix_failed)
        moves.hand_off(event.reason, event.words)


@_handle.register
def _left_to_staff(event: events.LeftToStaff, moves: Moves) -> None:
    if not _is_current(event, moves):
        return
    moves.log_silence("left_to_staff")
    for key in event.forward_keys if moves.thread.is_handed_off else ():
        moves.queue(job_types.Forward, message_key=key)
    was_due = moves.thread.answer_due  # such a wait began with no reminder
    moves.leave_to_staff(remind=event.reminds, fix_failed=event.fix_failed)
    if event.engineer_has_it:
        moves.set(taken=True, state=State.WITH_STAFF)
    if event.reminds and (was_due or event.engineer_has_it):
        moves.remind_later()


@_handle.register
def _silence_chosen(event: events.SilenceChosen, moves: Moves) -> None:
    if not _is_current(event, moves, NOTHING_ASKED):
        return
    ends_wait = moves.thread.answer_due and not moves.thread.has_earlier_request
    moves.log_silence(event.reason)
    moves.cancel_answer()
    if event.resolves and not (moves.thread.resolved and not moves.thread.history.assumed):
        moves.resolve(Closure.CONFIRMED)
        if not moves.thread.taken:  # an engineer may still be talking
            moves.ask_for_rating()
    elif ends_wait:
        moves.finish_answer()


@_handle.register
def _answer_postponed(event: events.AnswerPostponed, moves: Moves) -> None:
    """The answer is left without a job, and the sweep starts it again after the pause."""
    moves.log_silence("paused")
    thread = moves.thread
    if not (thread.triage and thread.turn == event.turn):
        return
    if thread.triage.may_answer and not thread.is_with_staff:
        moves.take_back(thread.triage.since, fix_failed=event.fix_failed)
    else:
        moves.leave_to_staff(remind=False, fix_failed=event.fix_failed)


@_handle.register
def _answer_dropped(event: events.AnswerDropped, moves: Moves) -> None:
    moves.log_silence(event.reason)
    if not moves.thread.awaits_responder(event.turn):
        return
    if event.rewrites:
        moves.start_turn()
    else:
        moves.leave_to_staff(remind=False)


@_handle.register
def _draft_required(event: events.DraftRequired, moves: Moves) -> None:
    if not moves.thread.awaits_answer(event.answer.turn):
        return
    moves.effects.append(SaveAnswer(replace(event.answer, stage=AnswerStage.REVIEW)))
    moves.queue(job_types.OfferDraft, message_key=event.answer.message_key)


@_handle.register
def _draft_offered(event: events.DraftOffered, moves: Moves) -> None:
    moves.remember(has_card=True)
    moves.set(questions=tuple(replace(each, drafted=True) for each in moves.thread.questions))
    moves.remind_later()


@_handle.register
def _bot_posted(event: events.BotPosted, moves: Moves) -> None:
    moves.remember(spoke=True)
    if answer := event.answer:
        moves.effects.append(SaveAnswer(replace(answer, stage=AnswerStage.POSTED)))
        moves.record(Milestone.ANSWERED, answer.grounding)
    if (turn := answer.turn if answer else event.erased_turn) is None:
        return
    if not moves.thread.awaits_answer(turn):
        moves.count_late_answer(turn)
        return
    moves.finish_answer()
    if answer and answer.resolves:
        moves.resolve(Closure.CONFIRMED)
        moves.ask_for_rating()


@_handle.register
def _approval_ended(event: events.ApprovalEnded, moves: Moves) -> None:
    if moves.thread.resolved:
        return
    if event.erased:
        moves.start_waiting()
    elif not moves.thread.is_with_staff:
        moves.make_answer_due()


@_handle.register
def _job_gave_up(event: events.JobGaveUp, moves: Moves) -> None:
    triage = moves.thread.triage
    if moves.thread.answer_due or (triage and triage.may_answer) or not event.was_answering:
        moves.hand_off(Reason.FAILED)
    elif triage:
        moves.leave_to_staff(remind=True)


@_handle.register
def _timer_fired(event: events.TimerFired, moves: Moves) -> None:
    thread = moves.thread
    if event.stranded and thread.answer_due:
        moves.make_answer_due()
    elif event.quiet and not (thread.waiting_since or thread.triage):
        moves.resolve(Closure.ASSUMED)
    elif thread.remind_at and thread.remind_at <= event.at:
        moves.set(remind_at=None)
        moves.remember(has_card=True)
        moves.queue(job_types.Remind)


@_handle.register
def _backup_restored(event: events.BackupRestored, moves: Moves) -> None:
    """The bot went on working after the backup, so whatever was pending may have been posted."""
    if moves.thread.triage or (moves.thread.answer_due and not event.has_draft_card):
        moves.cancel_answer()
    moves.set(remind_at=None)
    moves.remember(rating_asked=True)
