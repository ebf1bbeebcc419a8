"""Turns a responder's decision into messages for memory and an event for the thread."""

from dataclasses import replace
from datetime import datetime

from bot.agent.turn import ANSWER_PREFIX, ForStaff, HandOff, Outcome, Reply, Silence, Turn
from bot.conversation import events
from bot.conversation.cases import Case
from bot.conversation.job_types import HandOffWords
from bot.conversation.thread import AnswerStage, OutgoingAnswer
from bot.store.mode import Mode
from memory import Message, Role


async def messages_of(turn: Turn, outcome: Outcome) -> list[Message]:
    """Whatever the model wrote goes to memory, where an erasure can follow its sources."""
    for_customer, for_staff = [], ""
    if isinstance(outcome, Reply):
        for_customer = [outcome.text, *turn.caveats]
    elif isinstance(outcome, HandOff):
        for_customer = [outcome.answer, outcome.message]
        # In a DM the note could draw on earlier DMs, which staff may not see.
        for_staff = "" if turn.personal else outcome.note
    blank = Message(
        "", turn.bot_user, Role.BOT, "", turn.now, "Casekeep", sources=tuple(turn.sources)
    )
    text = "\n\n".join(filter(str.strip, for_customer))
    written = [
        replace(blank, id=f"{ANSWER_PREFIX}{turn.number}", text=text, draft=True),
        replace(blank, id=f"hand-off-{turn.number}", text=for_staff, private=True),
    ]
    return [replace(each, text=await turn.memory.mask(each.text)) for each in written if each.text]


def event_of(
    case: Case,
    turn: Turn,
    outcome: Reply | HandOff | ForStaff | Silence,
    draft: Message | None,
    now: datetime,
) -> events.TurnEnded:
    """`draft` is the stored message for the customer."""
    ended = now, turn.number, turn.grounding, turn.fix_failed
    match outcome:
        case Reply():
            assert draft is not None
            answer = OutgoingAnswer(
                message_key=draft.key,
                ticket_key=case.thread.ticket_key,
                turn=turn.number,
                stage=AnswerStage.REVIEW if case.channel.mode is Mode.DRAFT else AnswerStage.READY,
                shown=tuple(turn.shown),
                grounding=turn.grounding,
                resolves=turn.resolves,
            )
            return events.AnswerComposed(*ended, answer=answer)
        case HandOff():
            words = None
            if draft:
                words = HandOffWords(
                    message_key=draft.key,
                    shown=tuple(turn.shown) if outcome.answer else (),
                    tells_of_hand_off=bool(outcome.message.strip()),
                )
            return events.HandOffChosen(*ended, reason=outcome.reason, words=words)
        case ForStaff(engineer_has_it=False) if case.waits_for_resume:
            return events.AnswerPostponed(*ended)
        case ForStaff():
            # Staff cannot open a private room, so they get a copy of all that waits for them.
            forwarded = turn.new_messages if outcome.forwards or case.is_personal else []
            return events.LeftToStaff(
                *ended,
                reminds=case.channel.answers_unasked and not case.paused,
                forward_keys=tuple(each.key for each in forwarded),
                engineer_has_it=outcome.engineer_has_it,
            )
        case Silence():
            return events.SilenceChosen(*ended, reason=outcome.reason, resolves=turn.resolves)
