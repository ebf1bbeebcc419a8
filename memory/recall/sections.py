"""Chooses what a recall quotes of the docs: the best sections, and extracts of other pages."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, takewhile
from operator import ne

from sqlalchemy import bindparam, select
from sqlalchemy.ext.asyncio import AsyncConnection

from memory.recall.shelves import Lessons
from memory.records.results import SectionHit
from memory.search.documents import CHUNK_LENGTH, Match
from memory.store.tables import sections
from memory.text.markdown import lead_in, plain
from memory.text.words import keywords

CANDIDATES = 60
LEADING = 2  # sections that are given however weakly they match. No other one is strong
_WHOLE = 3
_MOST = 16
_SAME_PAGE = 0.9  # of its score that a section keeps, for each better one on its page
_ON_TOPIC = 0.7  # the least score of a further section, so that small talk brings no long block
_LOOK_BACK = 40  # sections, for the start of a table or a code block
_SENTENCE = re.compile(r"(?<=\n)|(?<=[.!?] )|(?<=。)")

# Text under one heading is stored as several sections, if it is long.
_hit = sections.alias()
_UNDER_SAME_HEADING = (
    select(_hit.c.key, sections.c.key)
    .where(
        _hit.c.key.in_(bindparam("keys", expanding=True)),
        *(sections.c[name] == _hit.c[name] for name in ("document", "origin", "heading")),
        sections.c.position.between(_hit.c.position - _LOOK_BACK, _hit.c.position + 1),
    )
    .order_by(sections.c.position)
)


async def section_hits(
    connection: AsyncConnection, team: Lessons, matches: Sequence[Match]
) -> list[SectionHit]:
    """Best first. Each hit's text is the part to quote, and the block takes as many as fit."""
    chosen = _spread(team, matches)
    if not chosen:
        return []
    runs = {match.key: list[str]() for match in chosen}
    for key, other in await connection.execute(_UNDER_SAME_HEADING, {"keys": list(runs)}):
        if other in team.sections:
            runs[key].append(other)

    # The best section may go on in the next one, with the rest of its steps.
    best, whole = chosen[0], {match.key for match in chosen[:_WHOLE]}
    if best.score >= _ON_TOPIC and best.key in runs[best.key][:-1]:
        sequel = replace(best, key=runs[best.key][-1])
        runs[sequel.key] = runs[best.key]
        whole.add(sequel.key)
        chosen.insert(LEADING, sequel)

    hits: dict[str, SectionHit] = {}
    for match in chosen:
        section = team.sections[match.key].section
        earlier = takewhile(partial(ne, match.key), runs[match.key])
        before = "".join(f"{team.sections[key].section.text}\n" for key in earlier)
        if match.key in whole:
            text = lead_in(before, section.text) + section.text
        else:
            text = _extract(before, section.text, match.excerpt)
        is_strong = match.strong and len(hits) < LEADING
        hits.setdefault(match.key, SectionHit(replace(section, text=text), match.score, is_strong))
    return list(hits.values())


def _spread(team: Lessons, matches: Sequence[Match]) -> list[Match]:
    """Moves other pages forward. The page that is most about a topic may not hold the answer."""
    seen, scores = Counter[str](), {}
    for match in matches:
        page = team.sections[match.key].section.document
        scores[match.key] = match.score * _SAME_PAGE ** seen[page]
        seen[page] += 1
    ranked = sorted(matches, key=lambda match: -scores[match.key])
    return ranked[:LEADING] + [each for each in ranked[LEADING:_MOST] if each.score >= _ON_TOPIC]


def _extract(before: str, text: str, matched: str) -> str:
    """The sentences that were matched. The match itself is plain text, which is unfit to quote."""
    sentences, wanted = _SENTENCE.split(text), keywords(matched)
    bare = [plain(sentence) for sentence in sentences]
    shared = [keywords(sentence) & wanted for sentence in bare]

    def end_of(start: int) -> int:
        lengths = accumulate(map(len, bare[start + 1 :]), initial=len(bare[start]))
        return start + max(1, len(list(takewhile(lambda total: total <= CHUNK_LENGTH, lengths))))

    start = max(range(len(bare)), key=lambda at: len(set().union(*shared[at : end_of(at)])))
    part, rest = "".join(sentences[start : end_of(start)]), "".join(sentences[end_of(start) :])
    part = lead_in(before + "".join(sentences[:start]), part) + part.strip("\n")
    return f"{part} …" if rest.strip() else part
