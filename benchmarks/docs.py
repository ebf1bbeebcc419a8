"""Scores the docs that a recall quotes beside BM25, and times `docs add` beside the bare model.

    python -m benchmarks.docs SUITE [--pages COUNT] [--keep FOLDER] [--url ADDRESS]

SUITE has a pages/ folder and a queries.jsonl, whose rows have `text`, the `relevant` pages and a
short `answer`. Only what is in the recall's text counts. No language model is called.

The command runs in a process of its own, and its start counts. The bare model is fastembed, given
each distinct text once. A kept store that already has the docs is not timed.
"""

import argparse
import asyncio
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from random import Random
from statistics import mean

import numpy as np
import structlog

from benchmarks.recall import Bm25, Row, percent, print_table, read
from bot.importing.docs import library
from memory import MemoryManager, Section, utc_now
from memory.recall.block import BUDGET
from memory.recall.shelves import StoredSection
from memory.search.documents import pieces
from memory.search.embedding import DEFAULT_MODEL, Model, find_model
from memory.text.markdown import plain
from memory.text.words import estimate_tokens, words

MOST_RATIO = 1.15  # of the command's processor time to the bare model's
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


def sample(pages: Path, queries: Sequence[Row], count: int, folder: Path) -> Path:
    """Copies the pages that the questions are about, and then others at random, up to `count`."""
    names = sorted(file.relative_to(pages).as_posix() for file in pages.rglob("*.*"))
    Random(0).shuffle(names)
    relevant = {name for query in queries for name in query["relevant"]}
    for name in sorted(names, key=lambda name: name not in relevant)[:count]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(pages / name, folder / name)
    return folder


def add_seconds(pages: Path, store: Path, url: str | None) -> float:
    """Runs `docs add` on this store alone, whatever the caller's settings say."""
    casekeep = [sys.executable, "-c", "from bot.cli.main import main; main()"]
    command = [*casekeep, "docs", "add", str(pages.resolve())]
    settings = {k: v for k, v in os.environ.items() if not k.startswith("CASEKEEP_")}
    settings |= {"CASEKEEP_DATA_DIR": str(store.resolve()), "PYTHONPATH": os.pathsep.join(sys.path)}
    before = os.times()
    with tempfile.TemporaryDirectory() as no_env_file:
        options = ["--url", url] if url else []
        subprocess.run([*command, *options], env=settings, cwd=no_env_file, check=True)
    after = os.times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system
    )


def add_and_time(sections: Sequence[Section], pages: Path, store: Path, url: str | None) -> None:
    """The model embeds half before the command and half after, since a machine's pace drifts."""
    documents = (StoredSection(each, 0, utc_now(), False).document() for each in sections)
    texts = list(dict.fromkeys(piece.wording for each in documents for piece in pieces(each)))
    files = find_model(DEFAULT_MODEL)
    start = time.process_time()
    encoder = Model(files)._encoder
    list(encoder.embed(texts[::2], batch_size=1))
    ours = add_seconds(pages, store, url)
    list(encoder.embed(texts[1::2], batch_size=1))
    bare = time.process_time() - start
    print_table(
        f"Processor time for {len(sections):,} sections, with {len(texts):,} distinct texts",
        ["docs add", "Bare model", "Ratio", "Target"],
        [[f"{ours:.1f} s", f"{bare:.1f} s", f"{ours / bare:.2f}x", f"{MOST_RATIO}x"]],
    )


def measure(suite: Path, count: int | None, store: Path, url: str | None) -> None:
    pages, queries = suite / "pages", read(suite / "queries.jsonl")
    if count:
        pages = sample(pages, queries, count, store / f"{count}-pages")
    store /= f"{count or 'all'}-store"
    docs = library.read_docs(pages, url)
    sections = [section for page in docs.documents.values() for section in page]
    if store.exists():
        add_seconds(pages, store, url)
    else:
        add_and_time(sections, pages, store, url)
    answerable = [each for each in queries if docs.documents.keys() & each["relevant"]]
    asyncio.run(score(sections, answerable, store))


async def score(sections: Sequence[Section], queries: Sequence[Row], store: Path) -> None:
    async with MemoryManager.open(store) as manager:
        recalls = [await manager.for_customer("anyone").recall(each["text"]) for each in queries]
    ours = [
        ({hit.section.document for hit in each.docs if hit.section.key in each.sources}, each.text)
        for each in recalls
    ]
    index = Bm25([worded(section) for section in sections])
    theirs = [by_bm25(index, sections, query["text"]) for query in queries]
    print_table(
        f"{len({each.document for each in sections})} pages, {len(queries)} questions",
        ["Method", "Right page", "Answer present", "Tokens"],
        [["Casekeep", *figures(queries, ours)], ["BM25", *figures(queries, theirs)]],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Scores the docs that a recall quotes.")
    parser.add_argument("suite", type=Path)
    parser.add_argument("--pages", type=int, help="use only this many of the pages")
    parser.add_argument("--keep", type=Path, help="keep the store here, for a faster second run")
    parser.add_argument("--url", help="where the pages are published, since links take room")
    options = parser.parse_args()
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING))
    with tempfile.TemporaryDirectory() as scratch:
        measure(options.suite, options.pages, options.keep or Path(scratch), options.url)
