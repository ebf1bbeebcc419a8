"""Trims logs and the output of test runners to the faults that they report."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

from bot.agent.trim.excerpts import Excerpts, Span, end_within, line_around, lowercase, start_within

_FAULT = re.compile(
    r"err(?:or|no|\b)|exception|fatal|panic|crit(?:ical|\b)|severe|emerg\b|fail|traceback|denied"
    r"|refused|time(?:d )?out|killed|segfault|segmentation|out of memory|deadlock|warn"
    r'|" 5\d\d |status\W{1,4}5\d\d\b'
)
_SEVERITIES = (
    re.compile(r"\b(?:fatal|panic|crit|critical|emerg)\b"),
    re.compile(r"(?:error|exception)\b|\b(?:err|severe|traceback)\b"),
)
_WORD = re.compile(
    r"(?<![\w-])(?:[a-z]{1,5}[-_]?\d{3,5}|[45]\d\d(?<![.,:]...)(?![.,:]\d))(?![\w-])|\b[^\W\d]++\b"
)
_COMMON = 5
_MAX_EXAMPLES = 200

_STAMP = re.compile(r"\d\d:\d\d:\d\d|\b(?:INFO|DEBUG|TRACE|WARN|WARNING)\b|\blevel=")
_REPORT = re.compile(r"ERROR|FATAL|CRITICAL|Traceback|Exception|[Ee]rror[:\]]|panic:|fatal:")
_STACK = re.compile(r"(?:(?:[ \t]|Caused by|Traceback)[^\n]*\n){1,12}")
_WITH_CONTEXT = 5

_RUNNER = re.compile(
    r"^(?:=+ (?:test session starts|FAILURES|short test summary)|Ran \d+ tests? in |TAP version"
    r"|(?:=+ )?\d+ (?:passed|failed)\b.{0,80} in \d|Tests: +\d|test result: |=== RUN |--- FAIL: "
    r"|(?:\[\w+\] )?Tests run: \d|\d+ examples?, \d+ failure| +\d+ passing)",
    re.MULTILINE,
)
_FAILURE = re.compile(
    r"^(?:_{3,}+ \S|(?:FAIL|ERROR): | {0,8}--- FAIL: | {0,4}● |not ok |---- \S{1,200} stdout"
    r"| {2}\d+\) |[^\n]{0,300}<<< (?:FAILURE|ERROR))",
    re.MULTILINE,
)
_VERDICT = re.compile(r"^(?:E {3}|FAILED |\w{0,40}Error\b)", re.MULTILINE)
_SAMPLE = 4000
_MIN_DETAIL = 400


@dataclass(frozen=True)
class ErrorLines:
    lines: int
    examples: list[Span]  # Most telling first, and never two that differ only in times and ids.


def find_error_lines(text: str) -> ErrorLines:
    """Finds the lines that report a fault, ranked so that a flood cannot hide a rare one."""
    lowered = lowercase(text)
    first: dict[str, Span] = {}
    counts: Counter[str] = Counter()
    end = 0
    while fault := _FAULT.search(lowered, end):
        start, end = line_around(lowered, fault.start())
        wording = " ".join(_WORD.findall(lowered, start, end))
        first.setdefault(wording, (start, end))
        counts[wording] += 1
    return ErrorLines(counts.total(), [first[wording] for wording in _rank(counts)])


def _rank(counts: Counter[str]) -> list[str]:
    """Orders wordings by severity and rarity, alternating between groups of similar ones."""
    spread = Counter(word for wording in counts for word in set(wording.split()))
    by_template: defaultdict[str, list[str]] = defaultdict(list)
    for wording in sorted(counts, key=counts.__getitem__):
        template = " ".join(word if spread[word] >= _COMMON else "*" for word in wording.split())
        by_template[template].append(wording)
    families = sorted(
        by_template.values(),
        key=lambda family: (_mildness(family[0]), sum(counts[wording] for wording in family)),
    )
    turns = chain.from_iterable(zip_longest(*families[:_MAX_EXAMPLES]))
    return list(islice((wording for wording in turns if wording is not None), _MAX_EXAMPLES))


def _mildness(wording: str) -> int:
    levels = (level for level, words in enumerate(_SEVERITIES) if words.search(wording))
    return next(levels, len(_SEVERITIES))


def trim_log(text: str, budget: int, *, offsets: bool = True) -> str | None:
    """Keeps the head, the tail, and one of each kind of error between them."""
    if not _is_log(text):
        return None
    errors = find_error_lines(text)
    lines = text.count("\n") + (not text.endswith("\n"))
    heading = f"Log of {lines} lines, {errors.lines} with errors or warnings"
    excerpts = Excerpts(text, budget, heading, offsets=offsets)
    if errors.examples:
        excerpts.add(*errors.examples[0])
    excerpts.add_head(budget // 10)
    excerpts.add_tail(budget // 8)
    for start, end in errors.examples:
        if excerpts.room > budget // 6:
            excerpts.add(start, end)
    for start, end in errors.examples[:_WITH_CONTEXT]:
        stack = _STACK.match(text, end, end + budget // 8)
        after = stack.end() if stack else end_within(text, end, 200)
        excerpts.add(start_within(text, start, 200), after)
    excerpts.add_head(excerpts.room // 3)
    excerpts.add_tail(excerpts.room)
    return excerpts.render()


def _is_log(text: str) -> bool:
    """Whether it has timestamps, many short lines or error reports, which prose does not."""
    sample = text[:4000].splitlines()
    is_stamped = sum(bool(_STAMP.search(line)) for line in sample) * 3 >= len(sample)
    is_listing = len(sample) >= 30 and all(sample)
    return is_stamped or is_listing or bool(_REPORT.search(text))


def trim_test_output(text: str, budget: int) -> str | None:
    """Keeps the closing summary, and the failures with their details."""
    if not _RUNNER.search(f"{text[:_SAMPLE]}\n{text[-_SAMPLE:]}"):
        return None
    starts = [failure.start() for failure in _FAILURE.finditer(text)]
    if not starts:
        return None
    excerpts = Excerpts(text, budget, f"Test output with {len(starts)} failures")
    excerpts.add_head(budget // 20)
    excerpts.add_tail(budget // 5)
    share = max(excerpts.room // len(starts), _MIN_DETAIL)
    shown = starts[: budget // _MIN_DETAIL + 1]
    for start, end in zip(shown, [*starts[1:], len(text)], strict=False):
        excerpts.add(start, min(end, end_within(text, start, share // 2)))
        # Some runners print the source first and what went wrong last.
        for verdict in islice(_VERDICT.finditer(text, start, end), 3):
            excerpts.add(*line_around(text, verdict.start()))
    excerpts.add_tail(min(excerpts.room, budget // 5))
    return excerpts.render()
