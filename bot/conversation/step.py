"""The thread's state machine. `step` is pure, and nothing else changes a thread.

These hold after every step, and test_step.py checks them in every state:

- An answer is due only while the thread is open or reopened, and no engineer has taken it.
- If an answer is due, a person is needed or a reminder is set, the customer counts as waiting.
- Nobody waits in a resolved thread.
- Only staff, the customer or an answer can end a wait, and reminders go on until one of them does.
- No timer closes a thread while the customer waits, or while we owe them anything else.
- `turn` never falls. When it rises, the drafts of the old turn are withdrawn.
- A due answer, and a message that waits for triage, always have a job, unless a pause postponed it.
- A snooze ends with its reminder, and every change that a card shows redraws the cards.
- Staff are called once for each wait, and a rating is asked for once.
"""

from dataclasses import replace
from functools import singledispatch

from bot.agent.turn import ForStaff, HandOff, Reason, Reply, Silence
from bot.conversation import events, policy
from bot.conversation.events import Milestone, OwnPost
from bot.conversation.jobs import DiscardDraft, Learn
from bot.conversation.moves import Moves
from bot.conversation.policy import Action
from bot.conversation.thread import AnswerStage, CheckMarks, OutgoingAnswer, State, Thread
from bot.slack.ids import moment
from memory import Closure, StaffAccess


def step(thread: Thread, event: events.ThreadEvent) -> tuple[Thread, list[object]]:
    """Returns the new thread, and the effects from `events.py` that the event has."""
    moves = Moves(thread, event.at)
    _handle(event, moves)
    outdates_drafts = thread.answer_due and moves.thread.turn != thread.turn
    if outdates_drafts:
        moves.emit(events.WithdrawDrafts())
    if moves.thread.waiting_since and not thread.waiting_since:
        moves.record(Milestone.ASKED)
    if thread.waiting_since and not moves.thread.waiting_since:
        moves.set(reminders=0, breached=False)
    if moves.thread.snoozed_until not in (None, moves.thread.remind_at):
        moves.set(snoozed_until=None)
    if isinstance(event, events.MessageEdited | events.MessageDeleted) and moves.thread.resolved:
        moves.queue(Learn)
    outdates_cards = outdates_drafts or moves.thread.shown_on_cards != thread.shown_on_cards
    if thread.history.has_card and outdates_cards:
        moves.emit(events.StateChanged())
    if thread.is_private and (access := _new_staff_access(thread, moves.thread, event)):
        moves.effects.insert(0, events.SetStaffAccess(access))
    return moves.thread, moves.effects


def _new_staff_access(
    before: Thread, after: Thread, event: events.ThreadEvent
) -> StaffAccess | None:
    """The one rule for what staff may see of a private ticket, which starts hidden.

    They may read it once it is handed off, and while a draft for it waits. It is listed if it has
    an owner or is in an account's channel, since the team answers for those.
    """
    is_linked = isinstance(event, events.MessageEvent) and event.channel.linked
    if is_linked or (before.owner, before.is_quoted) != (after.owner, after.is_quoted):
        return StaffAccess.READABLE if after.is_quoted else StaffAccess.LISTED
    return None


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
        _one_of_us_replied(event, moves)
    elif moves.thread.snoozed_until and not (message.by.staff or message.by.bot):
        _end_snooze(moves)  # the customer has written again
    if event.is_replayed:
        _read_after_restore(event, moves)
    elif not event.is_old:
        _read(event, moves, event.delay)


def _end_snooze(moves: Moves) -> None:
    """A breach that the snooze held back is told at once."""
    if moves.thread.breached:
        moves.set(remind_at=moves.now, snoozed_until=moves.now)
    else:
        moves.set(remind_at=None)
        moves.remind_later()


def _read_after_restore(event: events.MessagePosted, moves: Moves) -> None:
    """Not all that the bot did shows in the thread, so a request goes to staff if they can help."""
    moves.remember(rating_asked=True)
    if not moves.thread.needs_responder:
        moves.skip_lost_turns()
    if event.is_old or policy.decide(moves.thread, event.message, event.channel) is Action.IGNORE:
        return
    if event.message.mentions_bot:
        moves.remember(invited=True)
    if event.was_handled:
        return
    if moves.thread.answer_due or (moves.thread.is_private and not event.channel.linked):
        _read(event, moves)
    else:
        moves.start_triage(moment(event.message.ts), may_answer=False)


def _one_of_us_replied(event: events.MessagePosted, moves: Moves) -> None:
    by, was_waiting = event.message.by, moves.thread.oldest_request_at
    moves.log_silence("engineer_replied")
    if by.staff or by.id == moves.thread.asker:
        moves.take_over()
        moves.record(Milestone.STAFF_REPLIED)
        if was_waiting and event.next_request_at:
            moves.start_triage(event.next_request_at, may_answer=False)
    else:
        moves.stand_back()
    if by.staff:
        moves.own_if_unowned(by.id)
    if not event.is_old:
        moves.emit(events.EngineerWrote(event.message.ts))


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
    elif thread.needs_responder:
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
    moves.emit(events.NoteWritten(event.message_id))
    if event.is_personal:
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
def _marked_urgent(event: events.MarkedUrgent, moves: Moves) -> None:
    if event.urgent:
        moves.mark_urgent()
    else:
        moves.set(urgent=False)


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
        marks = CheckMarks(
            marks=(event.check_mark,),
            waiting_since=before.oldest_request_at,
            answer_due=before.answer_due,
            needs_person=before.needs_person,
            reminds=bool(before.remind_at),
        )
        moves.set(check_marks=marks)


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
    draft, key = event.draft, event.draft.message_key
    if not moves.thread.awaits_answer(draft.turn):
        return
    if event.send_key is None:
        moves.emit(events.WithdrawDrafts("discarded"))
        moves.emit(events.DraftClosed(key, "discarded", event.by))
        moves.log_silence("draft_discarded")
        moves.cancel_answer()
        return
    if event.send_key == key:
        moves.record(Milestone.DRAFT, "sent")
        moves.emit(events.DraftClosed(key, "sent", event.by))
    else:
        moves.emit(events.WithdrawDrafts("edited"))
        moves.emit(events.DraftClosed(key, "edited", event.by, sent_as=event.send_key))
    moves.own_if_unowned(event.by)
    moves.deliver(replace(draft, message_key=event.send_key, sender=event.by))


# What the bot did.


@_handle.register
def _turn_ended(event: events.TurnEnded, moves: Moves) -> None:
    outcome = event.outcome
    if isinstance(outcome, ForStaff) and event.waits_for_resume and not outcome.engineer_has_it:
        _postpone(event, moves)
        return
    detail = events.NOTHING_ASKED if isinstance(outcome, Silence) else event.grounding
    moves.record(Milestone.COMPOSED, detail if moves.thread.awaits_answer(event.turn) else "")
    if not moves.thread.awaits_responder(event.turn):
        return
    match outcome:
        case Reply():
            _reply(event, moves)
        case HandOff() if event.words and event.words.stage is AnswerStage.REVIEW:
            _reply(event, moves)  # the part that it could answer becomes a draft
            moves.call_staff(outcome.reason)
        case HandOff():
            moves.reopen(fix_failed=event.fix_failed)
            words = _hand_off_words(outcome, event.words) if event.words else None
            moves.hand_off(outcome.reason, words)
        case ForStaff():
            _leave_to_staff(event, moves, outcome.engineer_has_it)
        case Silence():
            _stay_silent(event, moves, outcome.reason)
    if event.urgent:
        moves.mark_urgent()


def _reply(event: events.TurnEnded, moves: Moves) -> None:
    assert event.words is not None
    if triage := moves.thread.triage:
        if not triage.may_answer:
            moves.leave_to_staff(remind=True)
            return
        moves.take_back(triage.since, fix_failed=event.fix_failed)
    if event.words.stage is AnswerStage.REVIEW:
        moves.offer_draft(event.words)
    else:
        moves.deliver(event.words)


def _hand_off_words(outcome: HandOff, words: OutgoingAnswer) -> events.HandOffWords:
    return events.HandOffWords(
        message_key=words.message_key,
        shown=words.shown if outcome.answer else (),
        tells_of_hand_off=bool(outcome.message.strip()),
    )


def _leave_to_staff(event: events.TurnEnded, moves: Moves, engineer_has_it: bool) -> None:
    moves.log_silence("left_to_staff")
    if moves.thread.is_handed_off:
        for key in event.forward_keys:
            moves.emit(events.Forwarded(key))
    was_due = moves.thread.answer_due  # such a wait began with no reminder
    moves.leave_to_staff(remind=event.reminds, fix_failed=event.fix_failed)
    if engineer_has_it:
        moves.set(taken=True, state=State.WITH_STAFF)
    if event.reminds and (was_due or engineer_has_it):
        moves.remind_later()


def _stay_silent(event: events.TurnEnded, moves: Moves, reason: str) -> None:
    ends_wait = moves.thread.answer_due and not moves.thread.has_earlier_request
    moves.log_silence(reason)
    moves.cancel_answer()
    if event.resolves and not (moves.thread.resolved and not moves.thread.history.assumed):
        moves.resolve(Closure.CONFIRMED)
        if not moves.thread.taken:  # an engineer may still be talking
            moves.ask_for_rating()
    elif ends_wait:
        moves.finish_answer()


def _postpone(event: events.TurnEnded, moves: Moves) -> None:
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
    if event.message_key:
        # In this order, so that an engineer's edit can be given back before it is discarded.
        moves.emit(events.DraftClosed(event.message_key, "dropped"))
        moves.queue(DiscardDraft, message_key=event.message_key)
    if not moves.thread.awaits_responder(event.turn):
        return
    if event.rewrites:
        moves.start_turn()
        return
    moves.leave_to_staff(remind=False)
    if event.reason != events.PAUSED:  # staff who pause the bot know that they must answer
        moves.remind_later()


@_handle.register
def _draft_required(event: events.DraftRequired, moves: Moves) -> None:
    if moves.thread.awaits_answer(event.answer.turn):
        moves.offer_draft(event.answer)


@_handle.register
def _bot_posted(event: events.BotPosted, moves: Moves) -> None:
    moves.remember(spoke=True)
    if answer := event.answer:
        moves.emit(events.SaveAnswer(replace(answer, stage=AnswerStage.POSTED)))
        moves.record(Milestone.ANSWERED, answer.grounding)
        if answer.sender:  # a draft that an engineer sends is their word, as a reply would be
            moves.emit(events.EngineerWrote(event.message_id))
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
        moves.hand_off(event.reason)
    elif triage:
        moves.leave_to_staff(remind=True)


@_handle.register
def _timer_fired(event: events.TimerFired, moves: Moves) -> None:
    thread = moves.thread
    if event.stranded and thread.answer_due:
        moves.make_answer_due()
    elif event.quiet and not (thread.waiting_since or thread.triage or event.is_owed):
        moves.resolve(Closure.ASSUMED)


@_handle.register
def _reminded(event: events.Reminded, moves: Moves) -> None:
    if moves.thread.remind_at:
        moves.count_reminder()


@_handle.register
def _breached(event: events.Breached, moves: Moves) -> None:
    if moves.thread.remind_at and not moves.thread.breached:
        moves.set(breached=True, remind_at=moves.thread.snoozed_until or event.at)
        moves.remember(has_card=True)
        moves.record(Milestone.BREACHED, "urgent" if moves.thread.urgent else "")


@_handle.register
def _backup_restored(event: events.BackupRestored, moves: Moves) -> None:
    """The restore queues the job for the new turn, which first reads what Slack shows."""
    thread = moves.thread
    moves.skip_lost_turns()  # which withdraws a draft, since it may have been sent
    moves.set(questions=tuple(replace(each, drafted=False) for each in thread.questions))
    if event.is_owed and not thread.resolved:
        moves.start_waiting()
    if not thread.snoozed_until:
        moves.set(remind_at=None)  # one that is overdue has probably been sent
    moves.remind_later()
    moves.remember(rating_asked=True)


@_handle.register
def _own_post_found(event: events.OwnPostFound, moves: Moves) -> None:
    """The thread moves as it did then, but nobody is told a second time."""
    moves.remember(spoke=True)
    match event.kind:
        case OwnPost.ANSWER:
            moves.reopen()
            moves.cancel_answer()
            moves.finish_answer()
        case OwnPost.HAND_OFF:
            moves.reopen()
            moves.start_waiting()
            moves.cancel_answer()
            moves.set(state=State.WITH_STAFF, needs_person=True)
            moves.remember(went_to_staff=True)
            moves.remind_later()
        case OwnPost.RATING:
            moves.remember(rating_asked=True)
            moves.resolve(Closure.ASSUMED)  # Slack does not show who resolved it
