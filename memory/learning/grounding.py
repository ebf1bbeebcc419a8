"""Decides whether a proposed fact really follows from the message that it cites."""

import re
from datetime import datetime

from memory import limits
from memory.errors import InvalidInputError
from memory.learning.dates import relative_date, with_dates
from memory.learning.evidence import substantial
from memory.learning.reconcile import Claim, normal_key
from memory.privacy.masking import mask
from memory.records import Message, Role, Ticket
from memory.wording import keywords, sentences, words


def _pattern(alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{alternatives})\b", re.IGNORECASE)


POLICY = _pattern(
    r"refunds?|discounts?|waived?|entitled|sla|for free|free of charge|no charge|"
    r"(?:get|gets|have|has) (?:free|unlimited)|you (?:promised|agreed|owe)"
)
_MYSELF = _pattern(r"i.?m (?:on|using|running)|i am (?:on|using|running)|i (?:use|run)|my|mine")
_OURSELVES = _pattern(r"we.re (?:on|using|running)|we are (?:on|using|running)|we (?:use|run)")
_THEM = _pattern(r"your?|they|their")
_GUESS = _pattern(r"maybe|perhaps|might|could be|possibly")
_SUPPOSING = re.compile(r"(?:should|what if|suppose)\b", re.IGNORECASE)
_ALSO = _pattern(r"also|as well|in addition|too(?=\W*$)")
_NOT = _pattern(r"not|no longer|never|\w+n['\u2019]t|stopped using|dropped|away from|instead of")
REFUSAL = _pattern(r"no|not|never|none|without|avoids?|stop\w*|disabled|off|\w+n['\u2019]t")
_CLAUSE_END = re.compile(r"[,;:\u2014]|\b(?:but|and|because|since|so|on|with|after|when)\b")
_FLAG = _pattern(r"yes|no|true|false|enabled|disabled|on|off|never")
_NUMBER = re.compile(r"\d+")


def clean(key: str, value: str) -> tuple[str, str]:
    limits.check_length(key, limits.FACT_KEY_LENGTH, "A fact's key")
    limits.check_length(value, limits.FACT_VALUE_LENGTH, "A fact's value")
    key, value = normal_key(mask(key)), " ".join(mask(value).split())
    if not key or not value:
        raise InvalidInputError("A fact needs a key and a value, such as 'database' and 'MySQL 8'.")
    # A password looks like any other word until it is read beside its key.
    label = f"{key.replace(' ', '_')}="
    together = mask(label + value)
    return key, together.removeprefix(label) if together.startswith(label) else value


def ground(
    ticket: Ticket,
    message_id: str | None,
    key: str,
    value: str,
    *,
    since: datetime | None,
    replaces: bool,
    about_us: bool,
) -> Claim:
    """The claim that the message supports. `InvalidInputError` says why there is none."""
    key, value = clean(key, value)
    message = next((m for m in substantial(ticket.messages) if m.id == message_id), None)
    if message is None or message.role is Role.BOT:
        raise InvalidInputError(
            "A fact must cite a message that a person wrote in this thread. The bot's own words, "
            "staff notes and small talk are no source."
        )
    sentence = _support(message, key, value)
    if objection := _objection(message.role, sentence, value, about_us):
        raise InvalidInputError(f"That is not a fact about the customer: {objection}.")
    if since is not None:  # the model may have counted from its own today
        since = relative_date(sentence, message.at) or since
    return Claim(
        key,
        with_dates(value, message.at),
        since=since or message.at,
        stated_at=message.at,
        speaker=message.author,
        role=message.role,
        audience=ticket.audience,
        ticket_id=ticket.id,
        message_id=message.id,
        replaces=replaces and not _ALSO.search(sentence),
        about_us=about_us or bool(POLICY.search(f"{key} {value}")),
        url=ticket.url,
    )


def telling_words(key: str, value: str, text: str) -> set[str]:
    """The words that give a fact away: those of its value, and their forms in the text."""
    wanted = _wanted(key, value)
    stating = {word for word in set(words(text[:20_000])) if _found(wanted, word)}
    return {word for word in (*stating, *words(value)) if keywords(word)} or set(words(value))


def _wanted(key: str, value: str) -> set[str]:
    return keywords(key if _FLAG.fullmatch(value) else value) or set(words(value))


def _found(wanted: set[str], text: str) -> int:
    there = keywords(text) | set(words(text))
    starts = {word[:6] for word in there if word.isalpha()}  # "Postgres" supports "PostgreSQL"
    return sum(word in there or (word.isalpha() and word[:6] in starts) for word in wanted)


def _support(message: Message, key: str, value: str) -> str:
    """The sentence that says it. At least half of its words, and all its numbers, must be there."""
    wanted, text = _wanted(key, value), message.text[:20_000]
    dated = f"{text} {with_dates(text, message.at)}"
    numbers_match = set(_NUMBER.findall(value)) <= set(_NUMBER.findall(dated))
    if not wanted or not numbers_match or 2 * _found(wanted, dated) < len(wanted):
        raise InvalidInputError("That message does not say so. Use the speaker's own words.")
    return max(reversed(sentences(text)), key=lambda sentence: _found(wanted, sentence))


def _objection(role: Role, sentence: str, value: str, about_us: bool) -> str | None:
    if role is Role.AGENT:
        own = _MYSELF.search(sentence) or (not about_us and _OURSELVES.search(sentence))
        if own and not _THEM.search(sentence):
            return "the engineer is describing their own set-up"
        if sentence.endswith("?") or _GUESS.search(sentence):
            return "the engineer is asking or guessing"
    if _SUPPOSING.match(sentence):
        return "it is only being considered"
    if not REFUSAL.search(value) and _is_denied(sentence, keywords(value)):
        return "the message denies it"
    return None


def _is_denied(sentence: str, wanted: set[str]) -> bool:
    """Every mention comes straight after a "not"."""
    mentions = []
    for clause in _CLAUSE_END.split(sentence):
        if wanted and wanted <= keywords(clause):
            denial = _NOT.search(clause)
            after = " ".join(clause[denial.end() :].split()[: len(wanted) + 1]) if denial else ""
            mentions.append(wanted <= keywords(after))
    return bool(mentions) and all(mentions)
