"""Walks every state that a thread can reach, and checks each event against the invariants."""

from dataclasses import astuple, replace
from datetime import timedelta
from functools import cache
from itertools import islice, product
from random import Random

import pytest

from bot.agent.turn import ForStaff, Grounding, HandOff, Reason, Reply, Silence
from bot.conversation import events
from bot.conversation.events import (
    DraftWritten,
    Enqueue,
    HandedOff,
    RatingDue,
    SetStaffAccess,
    StateChanged,
    WithdrawDrafts,
)
from bot.conversation.jobs import Compose, Deliver
from bot.conversation.moves import REMIND_AFTER
from bot.conversation.policy import IncomingMessage
from bot.conversation.step import step
from bot.conversation.thread import AnswerStage, OutgoingAnswer, State, Thread
from bot.slack.ids import moment
from bot.slack.people import Person
from bot.store.channels import Channel
from bot.store.mode import Mode
from memory import Audience, Circle, Closure, StaffAccess

ROOT, REPLY, TURN = "1000.000000", "1001.000000", 5
NOW = moment(REPLY)
LATER = NOW + timedelta(days=1)
SNOOZED_UNTIL = NOW + timedelta(hours=4)
FRESH = Thread("k", "T", "c", "ch", Audience(), "dana", ROOT, ROOT, ROOT, NOW)
DANA, SAM = Person("dana", "Dana"), Person("sam", "Sam", member=True, staff=True)
MO = Person("mo", "Mo", member=True)
AUTO = Channel("ch", "C1", "room", NOW, "acme", Mode.AUTO, shared=True)


def message(by, **fields):
    return IncomingMessage(REPLY, ROOT, by, **fields)


def answer(turn, stage=AnswerStage.READY, **fields):
    return OutgoingAnswer("m", "k", turn, stage, (), Grounding.NONE, **fields)


MESSAGES = [
    message(DANA),
    message(DANA, mentions_bot=True),
    message(DANA, addressee=SAM),
    message(MO),
    message(SAM),
    message(SAM, mentions_bot=True),
    message(SAM, mentions_bot=True, says_stop=True),
]
EVENTS = [
    *(events.MessagePosted(NOW, each, AUTO) for each in MESSAGES),
    events.MessagePosted(NOW, MESSAGES[0], replace(AUTO, link_mode=Mode.MENTION)),
    events.MessagePosted(NOW, message(SAM), AUTO, next_request_at=NOW),
    *(events.MessageEdited(NOW, MESSAGES[0], AUTO, had_reply) for had_reply in (False, True)),
    events.MessageDeleted(NOW, ROOT, next_request_at=NOW),
    events.MessageDeleted(NOW, REPLY),
    events.MessageDeleted(NOW, REPLY, next_request_at=NOW),
    events.MessageDeleted(NOW, "1002.000000", unanswered_since=NOW, reminds=True),
    events.EngineerFound(NOW),
    *(events.StaffNoted(NOW, "sam", REPLY, is_personal) for is_personal in (False, True)),
    *(events.MarkedUrgent(NOW, urgent) for urgent in (False, True)),
    events.Reminded(NOW),
    events.Breached(NOW),
    events.Assigned(NOW, "ada"),
    events.Snoozed(NOW, "sam", SNOOZED_UNTIL),
    events.PersonRequested(NOW),
    events.Resolved(NOW, Closure.STAFF),
    events.Resolved(NOW, Closure.CONFIRMED, "mark"),
    events.CheckMarkRemoved(NOW, "mark"),
    *(
        event
        for turn in (TURN, TURN - 1)
        for event in (
            events.TurnEnded(NOW, turn, Reply(""), answer(turn)),
            events.TurnEnded(NOW, turn, Reply(""), answer(turn, AnswerStage.REVIEW)),
            events.TurnEnded(NOW, turn, HandOff(Reason.NOTHING_NEW)),
            events.TurnEnded(NOW, turn, HandOff(Reason.STAFF_ONLY), urgent=True),
            events.TurnEnded(NOW, turn, HandOff(Reason.ASKED), answer(turn, AnswerStage.REVIEW)),
            events.TurnEnded(NOW, turn, ForStaff(), reminds=True),
            events.TurnEnded(NOW, turn, ForStaff(engineer_has_it=True)),
            events.TurnEnded(NOW, turn, ForStaff(), waits_for_resume=True),
            events.TurnEnded(NOW, turn, Silence("chosen")),
            events.TurnEnded(NOW, turn, Silence("chosen"), resolves=True),
            events.AnswerDropped(NOW, turn, "paused"),
            events.AnswerDropped(NOW, turn, "engineer_posted", rewrites=True),
            events.DraftRequired(NOW, answer(turn)),
            *(events.DraftDecided(NOW, answer(turn), "sam", key) for key in ("m", "copy", None)),
            events.BotPosted(NOW, answer(turn)),
            events.BotPosted(NOW, answer(turn, resolves=True)),
        )
    ),
    events.BotPosted(NOW),
    *(events.ApprovalEnded(NOW, erased) for erased in (False, True)),
    *(events.JobGaveUp(NOW, answering) for answering in (False, True)),
    *(events.TimerFired(LATER, *flags) for flags in product((False, True), repeat=3)),
    *(events.BackupRestored(NOW, is_owed) for is_owed in (False, True)),
    *(events.OwnPostFound(NOW, kind) for kind in events.OwnPost),
    events.MessagePosted(NOW, MESSAGES[0], AUTO, is_replayed=True),
]


def canonical(thread):
    """Drops only what counts, tells the time or is never read by `step`, so that the walk ends.

    Turns are counted back from the present one. Questions that `step` cannot tell apart are one.
    """
    marks = thread.check_marks and replace(thread.check_marks, marks=("mark",))
    history = replace(
        thread.history, spoke=False, went_to_staff=False, has_card=True, withdrawn=False
    )
    questions = {
        replace(each, turn=TURN if each.turn == thread.turn else TURN - 1)
        for each in thread.questions
    }
    return replace(
        thread,
        turn=TURN,
        active_at=NOW,
        check_marks=marks,
        history=history,
        questions=tuple(sorted(questions, key=astuple)),
        owner=thread.owner and "mo",
        reminders=0,
        breached=False,
        urgent=False,
        remind_at=thread.remind_at and (thread.snoozed_until or NOW + REMIND_AFTER),
    )


@cache
def walk(most_states):
    """Every (state, event, next state, effects) from the states that are nearest a new thread."""
    found, states = [], [canonical(FRESH)]
    known = set(states)
    for before in islice(states, most_states):  # the list grows as it is walked
        for event in EVENTS:
            after, effects = step(before, event)
            found.append((before, event, after, effects))
            if (state := canonical(after)) not in known:
                known.add(state)
                states.append(state)
    return found


@pytest.fixture(params=[600, pytest.param(None, marks=pytest.mark.slow)], ids=["nearest", "all"])
def transitions(request):
    return walk(request.param)


def queued(effects, kind):
    return [e.job for e in effects if isinstance(e, Enqueue) and isinstance(e.job, kind)]


def emitted(effects, kind):
    return [effect for effect in effects if isinstance(effect, kind)]


def test_the_walk_tries_every_event_and_reaches_every_state(transitions):
    defined = {each for each in vars(events).values() if isinstance(each, type)}
    leaves = {c for c in defined if issubclass(c, events.ThreadEvent) and not c.__subclasses__()}
    assert {each.__name__ for each in leaves} - {"ThreadEvent", "MessageEvent"} == {
        type(event).__name__ for event in EVENTS
    }
    assert {after.state for _, _, after, _ in transitions} == set(State)


def test_an_answer_is_due_only_in_an_open_thread_that_no_engineer_has(transitions):
    for _, event, after, _ in transitions:
        if after.answer_due:
            assert after.state in (State.OPEN, State.REOPENED) and not after.taken, event


def test_whoever_is_owed_something_is_waiting_and_nobody_waits_in_a_resolved_thread(transitions):
    for _, event, after, _ in transitions:
        if after.answer_due or after.needs_person or after.remind_at:
            assert after.waiting_since, event
        assert not (after.resolved and after.waiting_since), event


def test_the_turn_never_falls_and_an_old_turns_answer_never_goes_out(transitions):
    for before, event, after, effects in transitions:
        assert after.turn >= before.turn
        if before.answer_due and after.turn > before.turn:
            assert any(isinstance(effect, WithdrawDrafts) for effect in effects), event
        if queued(effects, Deliver) or emitted(effects, DraftWritten):
            turn = getattr(event, "turn", None) or getattr(event, "draft", None) or event.answer
            assert after.awaits_answer(getattr(turn, "turn", turn)), event


def test_a_newly_due_answer_has_a_job(transitions):
    for before, event, after, effects in transitions:
        assert not (after.answer_due and after.triage), event
        if after.awaits_responder(after.turn) and not before.awaits_responder(after.turn):
            turns = [job.turn for job in queued(effects, Compose)]
            assert after.turn in turns or isinstance(event, events.BackupRestored), event


def test_staff_are_called_once_for_each_wait_and_a_rating_is_asked_for_once(transitions):
    for before, event, after, effects in transitions:
        cards = emitted(effects, HandedOff)
        assert len(cards) <= (not before.needs_person), event
        if after.needs_person and not before.needs_person:
            assert cards or isinstance(event, events.CheckMarkRemoved | events.OwnPostFound), event
        if emitted(effects, RatingDue):
            assert after.history.rating_asked and not before.history.rating_asked
        assert after.history.rating_asked >= before.history.rating_asked


def test_after_a_take_over_only_a_mention_brings_the_bot_back(transitions):
    for before, event, after, _ in transitions:
        if before.taken and not after.taken:
            assert event.words and before.triage.may_answer
        if (
            after.taken
            and after.triage
            and after.triage.may_answer
            and after.triage != before.triage
        ):
            assert event.message.mentions_bot


def test_a_wait_ends_only_by_an_answer_a_person_a_resolve_or_a_deletion(transitions):
    for before, event, after, _ in transitions:
        if before.waiting_since and not after.waiting_since:
            match event:
                case events.BotPosted(answer=OutgoingAnswer(turn=turn)):
                    assert all(each.turn <= turn for each in before.questions)
                case events.TurnEnded(outcome=Silence()):
                    assert event.turn == before.turn and (event.resolves or before.answer_due)
                case events.MessagePosted():
                    assert event.message.by.staff
                case events.MessageDeleted():
                    assert moment(event.ts) == before.waiting_since and not event.next_request_at
                case events.OwnPostFound():
                    assert event.kind in (events.OwnPost.ANSWER, events.OwnPost.RATING)
                case events.StaffNoted():
                    assert event.is_personal
                case _:
                    by_people = events.Resolved | events.EngineerFound
                    assert isinstance(event, by_people), event


def test_no_timer_closes_a_thread_in_which_we_owe_anything(transitions):
    closed = 0
    for before, event, after, _ in transitions:
        if isinstance(event, events.TimerFired) and after.resolved and not before.resolved:
            assert not (event.is_owed or before.oldest_request_at), event
            closed += 1
    assert closed


def test_reminders_go_on_for_as_long_as_the_wait(transitions):
    for before, event, after, _ in transitions:
        if before.remind_at and after.waiting_since:
            assert after.remind_at, event
        if isinstance(event, events.MessagePosted) and event.message.by is MO:
            assert not after.answer_due
            assert bool(after.oldest_request_at) == bool(before.oldest_request_at)
            assert after.remind_at or not after.waiting_since


@pytest.mark.parametrize(
    ("urgent", "hours"), [(False, [1, 2, 4, 8, 16, 24, 24]), (True, [1, 2, 2])]
)
def test_reminders_grow_further_apart_and_start_afresh_with_each_wait(urgent, hours):
    thread, _ = step(FRESH, events.PersonRequested(NOW))
    thread, _ = step(thread, events.MarkedUrgent(NOW, urgent))
    for expected in hours:
        thread, _ = step(thread, events.Reminded(NOW))
        assert thread.remind_at - NOW == timedelta(hours=expected)
    thread, _ = step(
        step(thread, events.Breached(NOW))[0], events.MessagePosted(NOW, message(SAM), AUTO)
    )
    assert (thread.reminders, thread.breached, thread.remind_at) == (0, False, None)


def test_the_responder_reads_every_message_of_the_customers(transitions):
    for _, event, after, _ in transitions:
        if isinstance(event, events.MessagePosted) and event.message.by is DANA:
            assert after.answer_due or after.triage, event


def test_a_message_leaves_triage_only_if_someone_then_knows_of_it_or_it_needs_nothing(transitions):
    settled = events.Resolved | events.MessageDeleted | events.EngineerFound | events.OwnPostFound
    for before, event, after, _ in transitions:
        if before.triage and not (after.triage or after.waiting_since):
            is_silence = isinstance(getattr(event, "outcome", None), Silence)
            assert is_silence or isinstance(event, settled) or event.message.by is SAM, event


def test_cards_are_redrawn_when_they_would_be_wrong_and_only_if_there_are_any(transitions):
    def shown(thread):
        return bool(thread.waiting_since), thread.owner, thread.snoozed_until, thread.resolved

    for before, event, after, effects in transitions:
        if shown(before) != shown(after) or emitted(effects, WithdrawDrafts):
            assert emitted(effects, StateChanged) or isinstance(event, events.DraftDecided), event
    for event in EVENTS:
        assert not emitted(step(FRESH, event)[1], StateChanged), event


def test_questions_are_kept_exactly_while_an_answer_is_due(transitions):
    for _, event, after, _ in transitions:
        assert after.answer_due or not after.questions, event
    assert any(len(after.questions) > 1 for _, _, after, _ in transitions)


def test_staff_can_read_a_private_ticket_only_after_a_hand_off_or_while_a_draft_waits():
    random, seen = Random(0), set()
    for _ in range(300):
        thread = replace(FRESH, audience=Audience(Circle.ROOM, "room"))
        access, handed_off = StaffAccess.HIDDEN, False
        for event in random.choices(EVENTS, k=8):
            thread, effects = step(replace(thread, turn=TURN), event)
            access = next((each.access for each in emitted(effects, SetStaffAccess)), access)
            was_found = event == events.OwnPostFound(NOW, events.OwnPost.HAND_OFF)
            handed_off = handed_off or was_found or bool(emitted(effects, HandedOff))
            if handed_off or emitted(effects, DraftWritten):
                assert access is StaffAccess.READABLE, event
            elif not thread.answer_due:
                assert access is not StaffAccess.READABLE, event
            assert access is not StaffAccess.HIDDEN or not thread.owner
            seen.add(access)
    assert seen == set(StaffAccess)


def test_only_an_assignment_changes_an_owner_and_a_snooze_ends_with_its_reminder(transitions):
    for before, event, after, _ in transitions:
        if before.owner and not isinstance(event, events.Assigned):
            assert after.owner == before.owner, event
        assert after.snoozed_until in (None, after.remind_at), event
        assert after.owner or not after.snoozed_until, event
    assert any(before.snoozed_until for before, *_ in transitions)


def test_a_customer_ends_a_snooze_and_an_engineer_owns_what_they_answer():
    waiting, _ = step(FRESH, events.PersonRequested(NOW))
    snoozed, _ = step(waiting, events.Snoozed(NOW, "mo", LATER))
    assert (snoozed.owner, snoozed.remind_at) == ("mo", LATER)
    written_again, _ = step(snoozed, events.MessagePosted(NOW, message(DANA), AUTO))
    assert (written_again.snoozed_until, written_again.remind_at) == (None, NOW + REMIND_AFTER)
    assert step(waiting, events.MessagePosted(NOW, message(SAM), AUTO))[0].owner == "sam"
