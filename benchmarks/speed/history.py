"""Generated customers: tickets of six messages, and vectors that are quick to make."""

import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from itertools import count, product
from random import Random
from unittest.mock import patch

import numpy as np

from memory import Closure, MemoryManager, Message, Role, Summary, Ticket, TicketKind, utc_now
from memory.limits import batches
from memory.recall.shelves import OwnShelf
from memory.search import index
from memory.search.corpus import Corpus
from memory.search.documents import Kind
from memory.search.embedding import Embedder, Model, Vectors, unit
from memory.search.index import sync_index

_AREAS = (
    *("SSO login", "CSV export", "webhook delivery", "nightly sync", "invoice run", "audit log"),
    *("password reset", "mobile app", "search page", "billing portal", "user import", "REST API"),
    *("PDF report", "email digest", "calendar feed", "file upload", "backup job", "dashboard"),
)
_SYMPTOMS = (
    *("times out", "returns an empty result", "is denied for some users", "shows duplicates"),
    *("has become very slow", "stops halfway", "uses the wrong time zone", "crashes on start"),
)
_PROBLEMS = [f"The {area} {symptom}" for area, symptom in product(_AREAS, _SYMPTOMS)]
_DETAILS = (
    "It began after we moved to version {n}.{m} on the {place} cluster.",
    "About {n} of our {m}0 people have run into it so far, all in the {place} office.",
    "The log on host {place}-{n} has error E{n}{m} just before it happens.",
    "We restarted the {place} workers {n} times and cleared the browser cache, with no change.",
    "Our proxy in {place} cuts connections after {n}0 seconds, in case that matters.",
    "It works in the staging workspace, which has only {n}{m} records.",
    "Request {n}{m}{n} from this morning is a good example to look at.",
    "This blocks the month-end close for the {place} team, who need it within {n} days.",
)
_ADVICE = (
    "Raise the limit under Settings > {place} to {n}00 and run it again.",
    "I can see {m} failed attempts from {place} in our logs, each refused by the gateway.",
    "Rotate the {place} service token, since the old one expired {n} days ago.",
    "Could you send the trace for one failing request, and the version of your agent?",
    "Version {n}.{m} has a fix for this, so upgrade the {place} connector first.",
    "Split the job into batches of {n}000 records and turn on compression.",
    "Allow our {n} outgoing addresses in the {place} firewall, then retry.",
)
_PLACES = ("Berlin", "Austin", "Osaka", "Lagos", "Lima", "Oslo", "Pune", "Perth", "Quebec", "Cork")
_ASKED = count(1)
_NOISE = 0.7  # leaves a piece about as close to its title as the model puts it


def problem(random: Random) -> str:
    return random.choice(_PROBLEMS)


def question(random: Random) -> str:
    """Never the same twice, because the model keeps the vectors of recent texts."""
    return f"{problem(random)}. {detail(random)} What now? ({next(_ASKED)})"


def with_new_questions(calls: Mapping[str, Callable], random: Random) -> dict[str, Callable]:
    """For `in_turn`: each call ignores its input and is asked a question of its own."""
    return {name: lambda _, call=call: call(question(random)) for name, call in calls.items()}


def detail(random: Random, sentences: int = 1) -> str:
    return _sentences(random, _DETAILS, sentences)


def advice(random: Random, sentences: int = 2) -> str:
    return _sentences(random, _ADVICE, sentences)


def answer(random: Random) -> str:
    """Advice with no version in it, since one that is in no source would wait for staff."""
    return re.sub(r"Version [\d.]+", "The newest build", advice(random, 4))


def tickets(customer: str, count: int) -> list[Ticket]:
    """Resolved, spread over the last year, and the same on every run."""
    random, now, made = Random(customer), utc_now(), []
    for number in range(count):
        at, subject = now - timedelta(days=random.uniform(40, 400)), random.choice(_PROBLEMS)
        lines = [
            (Role.AGENT, advice(random, 3)) if turn % 2 else (Role.CUSTOMER, detail(random, 3))
            for turn in range(6)
        ]
        lines[0] = (Role.CUSTOMER, f"{subject}. {lines[0][1]}")
        said = tuple(
            Message(f"m{turn}", role.value, role, text, at + timedelta(minutes=turn))
            for turn, (role, text) in enumerate(lines)
        )
        closed = {"resolved_at": said[-1].at, "closure": Closure.IMPORTED}
        # It counts as read by a model, so nothing has to classify it or summarize it later.
        summary = Summary(said[0].text, fix=(said[-1].text,))
        known = {"summary": summary, "kind": TicketKind.PROBLEM}
        made.append(Ticket(f"T-{number}", subject, at, messages=said, **closed, **known))
    return made


class QuickVectors:
    """Stands in for the model in bulk: the real vector of a piece's title, plus seeded noise.

    Really embedded questions then find tickets on their subject, so ranking has its usual work.
    """

    def __init__(self, model: Model, titles: Vectors) -> None:
        self.model = model
        self.fingerprint = model.fingerprint
        self._titles = dict(zip(_PROBLEMS, titles, strict=True))

    @classmethod
    async def load(cls) -> "QuickVectors":
        embedder = Embedder()
        if (model := await embedder.load()) is None:
            raise SystemExit(f"The embedding model could not be loaded: {embedder.problem}")
        return cls(model, await model.embed(_PROBLEMS))

    async def embed(self, texts: Sequence[str]) -> Vectors:
        titles = np.array([self._titles[text.partition("\n")[0]] for text in texts])
        seeds = (np.random.default_rng(zlib.crc32(text.encode())) for text in texts)
        noise = unit(np.array([seed.standard_normal(titles.shape[1]) for seed in seeds]))
        return unit(titles + _NOISE * noise)

    async def fill(self, memory: MemoryManager, customer: str, count: int) -> None:
        """Stores and indexes a customer's history, as an import does."""
        for batch in batches(tickets(customer, count), 2000):
            await memory.for_customer(customer).tickets.store(batch)
        source = OwnShelf(memory._services, (await memory.customer(customer)).key)
        with patch.object(index, "_BATCH", 2000):  # these vectors cost next to nothing
            await sync_index(source.services.index, source, self)


async def ticket_corpus(memory: MemoryManager, customer: str) -> Corpus:
    """The customer's tickets as the ranker holds them."""
    source = OwnShelf(memory._services, (await memory.customer(customer)).key)
    shelf = await source.services.search.shelf(source, await source.revisions())
    return shelf.corpora[Kind.TICKET]


def _sentences(random: Random, forms: Sequence[str], count: int) -> str:
    return " ".join(
        form.format(n=random.randint(2, 9), m=random.randint(10, 99), place=random.choice(_PLACES))
        for form in random.sample(forms, count)
    )
