"""Answers without a model, by quoting. It never says anything of its own, and closes nothing.

The classifier says what the new messages are for. Whatever it is unsure of counts as a request.
Likeness cannot tell "webhooks stopped" from "webhooks arrive twice", so an earlier ticket is
called the same problem only if both have one error code. Otherwise a person is told as well.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.agent.turn import ForStaff, Grounding, HandOff, Outcome, Reason, Reply, Silence, Turn
from bot.slack.message_text import MENTION
from bot.text.notices import Notices, notices_for
from memory import Intent, ProcedureStatus, Recall, Role, TicketOutcome
from memory.text import day

_CODE = r"\b[A-Z][A-Z_]*[-_]?\d{2,}\b|\b(?:ERR|E)_[A-Z_]+\b"
_AS_AN_ERROR = (
    r"\b(?i:error|code|status|fail|get|got|return|throw|show|say|reject)[^.\n]{0,25}?"
    rf"({_CODE})"
)


@dataclass(frozen=True, slots=True)
class Quote:
    key: str
    lead: str
    lines: Sequence[str]
    grounding: Grounding = Grounding.SOURCED
    needs_person: bool = False
    caveat: str = ""
    has_title: bool = True  # to name under the reply; an issue's is for staff alone

    @property
    def body(self) -> str:
        numbered = len(self.lines) > 1 and not self.caveat
        steps = (f"{n}. {line}" if numbered else line for n, line in enumerate(self.lines, 1))
        return "\n".join(f"> {line}" for step in steps for line in step.splitlines())

    @property
    def text(self) -> str:
        return f"{self.lead}\n\n{self.body}\n\n{self.caveat}".strip()


def quotes(asked: str, recall: Recall, notices: Notices) -> Iterator[Quote]:
    """Best first. Never a weak match, or a one-off action of ours."""
    for issue in (each for each in recall.issues if each.strong):
        lead = notices.quoting_issue
        yield Quote(issue.key, lead, [issue.text], needs_person=True, has_title=False)
    similar = [hit for hit in recall.tickets if hit.strong and hit.reusable]
    for hit in (each for each in similar if each.fix and each.outcome is TicketOutcome.SOLVED):
        is_same = _share_a_code(asked, hit.subject, hit.summary)
        lead = (notices.quoting_ticket if is_same else notices.quoting_related).format(
            day(hit.created_at)
        )
        yield Quote(hit.key, lead, hit.fix, Grounding.STRONG, needs_person=not is_same)
    if (match := recall.procedure) and (procedure := match.procedure).steps:
        lead = notices.quoting_procedure.format(procedure.name)
        # Staff vouch for the playbook. A learned procedure is only some ticket's fix.
        if procedure.status is ProcedureStatus.APPROVED:
            yield Quote(procedure.key, lead, procedure.steps)
        elif match.strong:
            is_same = _share_a_code(asked, *procedure.triggers)
            yield Quote(procedure.key, lead, procedure.steps, needs_person=not is_same)
    for found in (each for each in recall.docs if each.strong):
        section = found.section
        yield Quote(section.key, notices.quoting_docs.format(section.heading), [section.text])
    for hit in (each for each in similar if each.ending):
        lead = notices.quoting_ending.format(day(hit.created_at))
        yield Quote(
            hit.key,
            lead,
            hit.ending,
            Grounding.STRONG,
            needs_person=True,
            caveat=notices.unconfirmed,
        )


def _share_a_code(asked: str, *earlier: str) -> bool:
    """SHA256 has the shape of a code too, so one of the texts must also give it as an error."""
    before = " ".join(earlier)
    shared = set(re.findall(_CODE, asked)) & set(re.findall(_CODE, before))
    errors = re.findall(_AS_AN_ERROR, f"{asked}\n{before}")
    return any(code in errors or code.startswith(("ERR", "E_")) for code in shared)


class Quoter:
    async def respond(self, turn: Turn) -> Outcome:
        new = turn.new_messages
        asked = "\n".join(message.text for message in new)
        intents = await turn.memory.classify([message.text for message in new])
        ours = [each.text for each in turn.context.messages if each.role is not Role.CUSTOMER]
        notices = await notices_for(asked)

        if all(message.role is Role.AGENT for message in new) and not _is_asked(intents, asked):
            return Silence("engineer_replied")
        # "It worked" may mean that the ticket is over, or that it worked last week. Staff decide.
        idle = (Intent.THANKS, Intent.WORKED) if turn.is_resolved else (Intent.THANKS,)
        if all(intent in idle for intent in intents) and not turn.has_files:
            greets = turn.is_called and turn.may_answer and not ours
            return Reply(notices.greeting) if greets else Silence("nothing_asked")
        if ours and all(intent.asks_nothing for intent in intents) and not turn.has_files:
            return ForStaff()
        if Intent.PERSON in intents:
            return HandOff(Reason.ASKED)
        if await _answers_an_engineer(turn):
            return ForStaff(engineer_has_it=True)
        if not turn.may_answer or (turn.is_with_staff and MENTION in asked):
            return ForStaff(forwards=bool(turn.movable))
        if turn.has_files:
            turn.caveats.append(notices.cannot_read_files)
        return _quote(turn, asked, ours, notices)


def _is_asked(intents: Sequence[Intent], text: str) -> bool:
    """Whether an engineer's mention is a question for the bot, and not a remark about it."""
    return intents[-1] in (Intent.OTHER, Intent.QUESTION_BACK) and MENTION not in text


async def _answers_an_engineer(turn: Turn) -> bool:
    """Whether the channel's last post before this ticket's newest was an engineer's question."""
    before = [post for post in turn.nearby if post.at < turn.context.messages[-1].at][-1:]
    ours = [post.text for post in before if post.role is Role.AGENT]
    return bool(ours) and await turn.memory.classify(ours) == [Intent.QUESTION_BACK]


def _quote(turn: Turn, asked: str, already_said: Sequence[str], notices: Notices) -> Outcome:
    for quote in quotes(asked, turn.recall, notices):
        if not any(quote.body in earlier for earlier in already_said):
            turn.saw([quote.key])
            turn.ground(quote.grounding)
            if quote.has_title:
                turn.show(quote.key, quote.grounding)
            if (match := turn.recall.procedure) and match.procedure.steps == quote.lines:
                turn.saw([match.procedure.key])  # so that the outcome counts toward it
            if not quote.needs_person:
                return Reply(quote.text)
            if turn.personal:
                return Reply(f"{quote.text}\n\n{notices.offer_person}")
            return HandOff(Reason.MAY_BE_RELATED, answer=quote.text)
    note = ""
    if strong := [hit for hit in turn.recall.tickets if hit.strong]:
        note = f"Possibly the same as {strong[0].id}, which has no fix that I could still offer."
        turn.saw(hit.key for hit in strong)
        turn.ground(Grounding.STRONG)
    if turn.personal:  # a hand-off would show the room to staff, which is for its author to decide
        return Reply(f"{notices.nothing_to_quote} {notices.offer_person}")
    return HandOff(Reason.NOTHING_TO_QUOTE, note)
