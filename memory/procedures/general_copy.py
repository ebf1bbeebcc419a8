"""Puts a general copy of a proven procedure before staff, without its customer's details.

The anonymizing is a privacy guard, so it must work with no model. Shapes and the customer's known
names do most of the work in any language. The English words either catch more ("ask Priya",
"account 42"), or keep a step readable where a name or an id is also an ordinary word or an error
code. Staff read what is left before it is shared.
"""

import asyncio
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from sqlalchemy import insert, select

from memory.procedures.names import ALSO_A_WORD, can_be_a_name, name_parts
from memory.procedures.rows import Outcome, load_outcomes, procedure_columns, update_procedure
from memory.records.lessons import Procedure, ProcedureStatus
from memory.scope import CustomerWrite
from memory.store.rows import insert_all, note_changes
from memory.store.tables import messages, outcomes, procedures, tickets
from memory.text.masking import BLANK
from memory.text.words import keywords, one_line, sentences
from memory.visibility import Audience, Circle

# A setting such as `server.timeout` has dots too, so a host is told by how it ends.
_DOMAIN = (
    "com|net|org|edu|gov|biz|dev|app|cloud|tech|xyz|local|internal|intranet|corp|lan|example|test"
    r"|(?!(?:js|ts|py|rb|go|cs|sh|md|gz|db|so|id|ip|ms|ui)\b)[a-z]{2}"
)
_STAGE = "(?:prod|production|staging|uat)"
_DETAILS = {
    "<url>": r"\b[a-z][a-z0-9+]{1,15}://[^\s>)]*[^\s>).,]",
    "<email>": r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+",
    "<name>": (
        r"(?<!\w)@[\w.-]*\w|(?<=/home/)[\w.-]+|(?<=/Users/)[\w.-]+"
        r"|(?:(?<=\b[Aa]sk )|(?<=\b[Tt]ell )|(?<=\b[Cc]ontact )|(?<=\b[Pp]ing ))"
        r"(?!Support)[A-Z][a-z]+(?: [A-Z][a-z]+)?\b"
    ),
    "<host>": (
        r"\b\d{1,3}(?:\.\d{1,3}){3}\b|\b(?:[0-9a-f]{1,4}::?){3,7}[0-9a-f]{1,4}\b"
        rf"|(?i:\b(?:[a-z0-9-]{{1,63}}\.){{1,8}}(?:{_DOMAIN})\b(?![.(]\w|\()"
        rf"|\b(?:[a-z0-9]{{1,30}}[.-]){{1,4}}(?:{_STAGE}|corp)(?:[.-][a-z0-9]{{1,30}}){{1,4}}\b"
        r"|(?<!-)\b(?!err)[a-z]{2,20}0\d\b|\b[a-z]{0,20}(?:prod|srv)[a-z]{0,20}\d{1,3}\b)"
        r"|\b[a-z]{2,20}(?:-[a-z]{1,20}){0,4}-[a-z]?\d{1,3}\b"
    ),
    "<phone>": (
        r"\+\d[\d ().-]{7,20}\d|(?:\(\d{3}\) ?|\b\d{3}[ .-])\d{3}[ .-]\d{4}\b"
        r"|\b0\d{1,4}[ -]\d{3,4}[ -]?\d{3,4}\b"
    ),
    "<id>": (
        r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b"
        r"|\b(?!ERR|E\d|0x)(?=[\w-]{0,60}\d{5})[\w-]+|#\d+|\b[a-z]{2,10}_(?=\w{0,40}\d)\w{3,}"
        r"|\b(?=[a-z]{0,40}\d)(?=\d{0,40}[a-f])[0-9a-f]{7,}\b|\b[UWCT](?=[A-Z]{0,9}\d)[A-Z0-9]{7,}\b"
        r"|\b(?!ERR)[A-Z]{2,10}-\d{2,}\b"
        r"|(?i:(?:(?<=account )|(?<=tenant )|(?<=order )|(?<=invoice )|(?<=org )|(?<=\bid )"
        r"|(?<=workspace )|(?<=customer )|(?<=number ))[\w-]*\d[\w-]*)"
    ),
}
_PATTERNS = {label: re.compile(pattern) for label, pattern in _DETAILS.items()}
_STANDARD = re.compile(
    r"(?:utf|sha|md|aes|rsa|tls|ssl|iso|rfc|pkcs|http|oauth|base|latin|windows|cp|ipv)-\d+"
    r"|(?:us|eu|ap|sa|ca|me|af)-(?:gov-)?(?:north|south|east|west|central){1,2}-\d",
    re.IGNORECASE,
)
_CODE = r"([A-Z]{2,10}-\d{2,8})\b"
_ERROR_CODE = re.compile(
    r"(?i:\b(?:errors?|code|shows?|showing|says|returns?|throws?|get|gets|getting|got|see|seeing"
    rf"|(?:fail|reject|crash|abort|stop)\w*(?: \w+){{0,2}} with))[ :`'\"]{{1,3}}{_CODE}"
    rf"|\b{_CODE}`? (?:errors?|in the logs?)\b"
)

_NOT = r"(?:not|cannot|\w+n['\u2019]t|(?:do|does|did|is|ca|wo)nt)"
_CLAUSE_END = re.compile(
    r"[,;:](?!\d)|[\u2014\uff0c(]| - |\b(?:but|because|so|although|though|whereas)\b"
    rf"|\band(?= (?:we|i|it|our|my|you|your|they|he|she|the|now|{_NOT})\b)",
    re.I,
)
# What follows these words is background, such as who is affected and why.
_ASIDE = re.compile(r"\b(?:since|while|who|whose|due to|as(?= (?:he|she|they|i|we)\b))\b", re.I)
# Prefers the clause with the problem, because a request often shares no word with its fix.
_PROBLEM = re.compile(
    rf"\b(?:{_NOT}|no|unable|fail\w*|errors?|broken?|stop\w*|stuck|hangs?|crash\w*|slow|missing"
    r"|wrong|blank|reject\w*|tim\w+ out|locked|forgot|down|how|where)\b",
    re.IGNORECASE,
)
# A clause about someone's health or private life is never kept.
_PERSONAL = re.compile(
    r"\b(?:he|she|him|his|her|on (?:\w+ )?leave|medical|sick|ill|unwell|hospital|surgery"
    r"|pregnan\w+|died|passed away|divorce\w*|laid off|was fired)\b",
    re.IGNORECASE,
)
_PLAIN_WORD = re.compile(r"(?<![\w<])[^\W\d_]+(?![\w>])")
# A first word that is capitalized but is no name, as in "Exporting" or "Approvals are".
_OPENS_WITH_NOUN = re.compile(r"\w+ing\b|\w+s (?:are|were|have|keep|fail|do)(?:n.t)?\b")
_AMOUNT = re.compile(r"[$€£¥] ?\d(?:[\d,.]*\d)?[kKmM]?")
_NAMES = re.compile(r"<name>(?: <name>)+")

PROVEN = 2  # successes before a general copy is proposed


def error_codes(text: str) -> frozenset[str]:
    """WH-410 and WS-4821 look alike, so a code is told from an id by the words beside it."""
    return frozenset(before or after for before, after in _ERROR_CODE.findall(text))


@dataclass(frozen=True, slots=True)
class Details:
    """What would give one customer away."""

    account: Collection[str]  # its id and name
    people: Collection[str] = ()
    codes: Collection[str] = ()  # the product's, which stay

    def taken_from(self, text: str) -> str:
        for label, pattern in _PATTERNS.items():
            text = pattern.sub(partial(self._replacement, label), text)
        names = {*self.account, *self.people}
        parts = {name.casefold() for name in names if can_be_a_name(name)} | name_parts(names)
        if plain := sorted(parts - ALSO_A_WORD, key=len, reverse=True):
            either = "|".join(map(re.escape, plain))
            text = re.sub(rf"(?<![A-Za-z0-9])(?:{either})(?![a-z0-9])", "<name>", text, flags=re.I)
        if everyday := "|".join(part.title() for part in parts & ALSO_A_WORD):
            # "Mark it as paid" is a step, whereas "ask Mark" and "Mark, try this" name someone.
            after = r"(?=[,:]|['\u2019]s| (?:can|will|has|is|should|needs|must)\b)"
            text = re.sub(rf"(?<=[a-z,] )(?:{everyday})\b|\b(?:{everyday}){after}", "<name>", text)
        return text

    def are_in(self, text: str) -> bool:
        """A stricter second look, which also finds the account's name inside a longer word."""
        folded = text.casefold()
        inside = (
            part in folded for part in name_parts(self.account) - ALSO_A_WORD if len(part) > 3
        )
        return any(inside) or self.taken_from(text) != text

    def _replacement(self, label: str, found: re.Match[str]) -> str:
        return found[0] if found[0] in self.codes or _STANDARD.fullmatch(found[0]) else label


def general_trigger(request: str, fix: str, details: Details) -> str:
    """The one clause that states the problem, and its error codes. Empty if there is none.

    A playbook's triggers outlive erasure, so the rest of the request must go. A proper name stays
    only if the fix uses it too, as it does a product's. In languages other than English, only
    punctuation and the fix's words guide the cut. The classifier cannot do this job: it has no
    label for personal details, and a write transaction must not wait for it.
    """
    known = keywords(fix)
    candidates = [
        part.strip(" .")
        for sentence in sentences(details.taken_from(request))
        for clause in _CLAUSE_END.split(sentence)
        for part in _ASIDE.split(clause)
        if part.strip() and not _PERSONAL.search(part)
    ]
    problem = max(
        candidates,
        key=lambda part: (bool(_PROBLEM.search(part)), len(known & keywords(part))),
        default="",
    )

    def unnamed(word: re.Match[str]) -> str:
        is_name = word[0][0].isupper() and not word[0].isupper() and keywords(word[0]) - known
        is_noun = word.start() == 0 and _OPENS_WITH_NOUN.match(problem)
        return "<name>" if is_name and not is_noun else word[0]

    text = _NAMES.sub("<name>", _PLAIN_WORD.sub(unnamed, _AMOUNT.sub("<amount>", problem)))
    codes = [code for code in sorted(details.codes) if code in request and code not in text]
    text = ", ".join(filter(None, [one_line(text, 160), *codes]))
    return "" if details.are_in(text) else text


async def propose(change: CustomerWrite, procedure: Procedure, proven: int = PROVEN) -> str | None:
    """Stores a general copy for staff to approve, once the procedure has worked often enough.

    Returns the key of the copy, which may be an earlier one, or None if there is none.
    """
    connection = change.connection
    origin = (await connection.execute(select(procedures).filter_by(key=procedure.key))).one()
    record = await _open_record(change, procedure.key)
    id = f"G-{procedure.id.removeprefix('P-')}"
    key = change.key("procedure", id)
    if await connection.scalar(select(procedures.c.key).where(procedures.c.key == key)):
        return key
    if origin.circle == Circle.ROOM or sum(each.worked for each in record) < proven:
        return None
    if (copy := await _copy(change, procedure, record)) is None:
        return None
    await connection.execute(
        insert(procedures).values(
            customer_key=change.customer.key,
            ticket_key=origin.ticket_key,
            copy_of=procedure.key,
            **procedure_columns(replace(copy, id=id, key=key), change.now, Audience(Circle.STAFF)),
        )
    )
    ours = {"procedure_key": key}
    tries = [ours | {"ticket_key": o.ticket_key, "worked": o.worked, "at": o.at} for o in record]
    await insert_all(connection, outcomes, tries)
    return key


async def reword(change: CustomerWrite) -> None:
    """Names the customer's copies, and gives them triggers, from the requests as they are now.

    One that staff have reworded keeps its name, and may have outlived the procedure behind it.
    """
    origins = procedures.alias()
    query = select(*procedures.c["key", "copy_of", "reworded"], *origins.c["name", "steps"])
    query = query.outerjoin(origins, origins.c.key == procedures.c.copy_of)
    ours = (procedures.c.customer_key == change.customer.key) & procedures.c.copy_of.is_not(None)
    for row in (await change.connection.execute(query.where(ours))).all():
        origin = Procedure("", row.name or "", tuple(row.steps or ()))
        copy = await _copy(change, origin, await _open_record(change, row.copy_of))
        words: dict[str, object] = {"triggers": copy.triggers if copy else ()}
        if not row.reworded:
            words["name"] = copy.name if copy else BLANK
        await update_procedure(change.connection, row.key, **words)
        await note_changes(change.connection, [row.key])


async def _open_record(change: CustomerWrite, procedure_key: str) -> list[Outcome]:
    """Leaves out DMs and private channels, which staff may not see."""
    return [
        each
        for each in await load_outcomes(change.connection, change.customer.key)
        if each.procedure_key == procedure_key and each.audience.circle is not Circle.ROOM
    ]


async def _copy(
    change: CustomerWrite, procedure: Procedure, record: Sequence[Outcome]
) -> Procedure | None:
    customer = change.customer
    people = select(messages.c.author, messages.c.author_name).join_from(messages, tickets)
    people = people.where(tickets.c.customer_key == customer.key).distinct()
    names = {name for row in await change.connection.execute(people) for name in row}
    requests = [each.request for each in record if each.request]
    details = Details({customer.id, customer.name}, names)
    return await asyncio.to_thread(anonymized_copy, procedure, requests, details)


def anonymized_copy(
    procedure: Procedure, requests: Sequence[str], details: Details
) -> Procedure | None:
    """The procedure without the customer's details, or None if some cannot be taken out."""
    details = replace(details, codes=error_codes("\n".join([*requests, *procedure.steps])))
    steps = tuple(map(details.taken_from, procedure.steps))
    fix = " ".join(steps)
    # With no model to name it, a procedure is called by its ticket's subject.
    if any(procedure.name[:50] in request for request in requests):
        name = general_trigger(procedure.name, fix, details) or one_line(fix, 80)
    else:
        name = details.taken_from(procedure.name)
        fix += f" {name}"
    if any(map(details.are_in, (name, *steps))):
        return None
    triggers = dict.fromkeys(general_trigger(request, fix, details) for request in requests)
    return Procedure("", name, steps, tuple(filter(None, triggers)), ProcedureStatus.PROPOSED)
