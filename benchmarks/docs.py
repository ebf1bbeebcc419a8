"""Scores the docs that a recall quotes, beside BM25 with the same room.

    python -m benchmarks.docs SUITE [--keep FOLDER] [--url ADDRESS]

SUITE has a pages/ folder and a queries.jsonl, whose rows have `text`, the `relevant` pages and a
short `answer`. Only what is in the recall's text counts. No language model is called.
"""

import argparse
import asyncio
import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import mean

import numpy as np
import structlog

from benchmarks.recall import Bm25, Row, percent, print_table, read
from bot.importing.docs import library
from memory import MemoryManager, Section
from memory.recall.block import BUDGET
from memory.text.markdown import plain
from memory.text.words import estimate_tokens, words

PRESENT = 0.8  # the share of an answer's words that the text must hold


def by_bm25(index: Bm25, sections: Sequence[Section], question: str) -> tuple[set[str], str]:
    """The pages and the text of the best sections, as many as a whole recall has room for."""
    pages, text = set(), ""
    for place in np.argsort(-index.scores(question, np.ones(len(sections), dtype=bool))):
        if estimate_tokens(longer := f"{text}{worded(sections[place])}\n") > BUDGET:
            break
        pages.add(sections[place].document)
        text = longer
    return pages, text


def worded(section: Section) -> str:
    return f"{section.document}, {section.heading}\n{plain(section.text)}"


def figures(queries: Sequence[Row], results: Sequence[tuple[set[str], str]]) -> list[str]:
    pairs = list(zip(queries, results, strict=True))
    return [
        percent(not pages.isdisjoint(query["relevant"]) for query, (pages, _) in pairs),
        percent(holds(text, query["answer"]) for query, (_, text) in pairs),
        f"{mean(estimate_tokens(text) for _, text in results):.0f}",
    ]


def holds(text: str, answer: str) -> bool:
    wanted = set(words(answer))
    return len(wanted & set(words(text))) >= PRESENT * len(wanted)


async def score(suite: Path, folder: Path, url: str | None) -> None:
    docs, queries = library.read_docs(suite / "pages", url), read(suite / "queries.jsonl")
    async with MemoryManager.open(folder) as manager:
        await library.add(manager, docs, staff_only=False)
        recalls = [await manager.for_customer("anyone").recall(each["text"]) for each in queries]
    ours = [
        ({hit.section.document for hit in each.docs if hit.section.key in each.sources}, each.text)
        for each in recalls
    ]
    sections = [section for page in docs.documents.values() for section in page]
    index = Bm25([worded(section) for section in sections])
    theirs = [by_bm25(index, sections, query["text"]) for query in queries]
    print_table(
        f"{len(docs.documents)} pages, {len(queries)} questions",
        ["Method", "Right page", "Answer present", "Tokens"],
        [["Casekeep", *figures(queries, ours)], ["BM25", *figures(queries, theirs)]],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Scores the docs that a recall quotes.")
    parser.add_argument("suite", type=Path)
    parser.add_argument("--keep", type=Path, help="keep the store here, for a faster second run")
    parser.add_argument("--url", help="where the pages are published, since links take room")
    options = parser.parse_args()
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING))
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(score(options.suite, options.keep or Path(scratch), options.url))
