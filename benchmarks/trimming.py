"""Shows that trimming and masking take time in proportion to their input, whatever its shape.

    python benchmarks/trimming.py [--megabytes 50] [WORD ...]

Each shape runs at a tenth of the size and at the full size. `growth` compares the processor time
per character: 1 is linear, and 10 would be quadratic. The run fails above 3.
"""

import argparse
import sys
import time
from collections.abc import Callable
from itertools import count

from bot.agent.trim import trim
from bot.agent.trim.excerpts import BUDGET, grep
from memory.text.masking import mask

MAX_GROWTH = 3
TOO_QUICK_TO_COMPARE = 0.005

Shape = Callable[[int], str]


def repeated(piece: str, before: str = "", after: str = "") -> Shape:
    return lambda size: before + piece * (size // len(piece)) + after


def varied(line: str) -> Shape:
    def make(size: int) -> str:
        letters = str.maketrans("0123456789", "ghijklmnop")
        names = (f"{n:07}".translate(letters) for n in count())
        return "".join(line.format(next(names)) for _ in range(size // (len(line) + 5)))

    return make


def nested(depth: int) -> Shape:
    return repeated(f"{ROW},", '{"a":[' * depth, "0" + "]}" * depth)


LOG = "2026-03-01 10:00:00 INFO served GET /orders/1042 to 10.0.0.7 in 12 ms\n"
ROW = '{"id": 1042, "status": "shipped", "note": "left with a neighbour"}'
BEGIN = "-----BEGIN PRIVATE" + " KEY-----"

TRIMMED: dict[str, Shape] = {
    "log": repeated(LOG),
    "log, every error different": varied("10:00:00 ERROR no account for the user {} was found\n"),
    "log, one giant line": repeated("ERROR "),
    "json": nested(1),
    "json, 200 deep": nested(100),
    "json, too deep to parse": lambda size: "[" * (size // 2) + "]" * (size // 2),
    "json, one giant string": repeated(LOG.replace("\n", "\\n"), '{"log": "', '"}'),
    "json, unclosed": repeated(f"{ROW},", "["),
    "json lines": repeated(f"{ROW}\n"),
    "csv": repeated('1042,shipped,"left with a neighbour, at 7"\n', "id,status,note\n"),
    "csv, unclosed quote": repeated("1,2\n", 'a,b\n1,"'),
    "html": repeated("<tr><td>Order 1042</td><td>shipped &amp; paid</td></tr>", "<html>"),
    "html, deep nesting": repeated("<div>"),
    "html, unclosed tags": repeated("<a href='", "<html>"),
    "html, unclosed comments": repeated("<!-- <script>", "<html>"),
    "test output": repeated("--- FAIL: TestTax (0s)\n    tax_test.go:9: got 3\n", "=== RUN a\n"),
    "search results": repeated("1. Exporting orders\nHow to export your orders as CSV.\n\n"),
    "plain": repeated("The quick brown fox jumps over the lazy dog.\n\n"),
    "plain, one giant word": repeated("a"),
    "plain, only line ends": repeated("\n"),
}
MASKED: dict[str, Shape] = {
    "no secret": repeated(LOG),
    "a secret on every line": repeated(LOG.replace("GET", "password=" + "hunter2")),
    "json with a secret": repeated(f"{ROW},", "[", '{"password": "a"}]'),
    "digits": repeated("4111 "),
    "names without values": repeated("password is token: "),
    "one chain of names": repeated("token=pwd:"),
    "unclosed quotes": repeated("secret=\u201c"),
    "near tokens": repeated("eyJ-sk-SG.xox"),
    "urls without hosts": repeated("://a:b", "@"),
    "unclosed keys": repeated(f"{BEGIN}\nab\n"),
    "one giant key": repeated("Ab1/", BEGIN),
}


def seconds(work: Callable[[str], object], text: str) -> float:
    started = time.process_time()
    work(text)
    return time.process_time() - started


def checked_trim(text: str) -> None:
    if len(trim(text)) > BUDGET:
        sys.exit("A result was over its budget.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=50)
    parser.add_argument("words", nargs="*", help="run only the shapes with one of these words")
    options = parser.parse_args()
    size = int(options.megabytes * 1_000_000)
    cases: list[tuple[str, Callable[[str], object], Shape]] = [
        *((f"trim: {name}", checked_trim, shape) for name, shape in TRIMMED.items()),
        ("grep: log", lambda text: grep(text, "orders"), repeated(LOG)),
        *((f"mask: {name}", mask, shape) for name, shape in MASKED.items()),
    ]
    worst = 0.0
    print(f"{'shape':36}{'seconds':>9}{'growth':>9}")
    for name, work, shape in cases:
        if not options.words or any(word in name for word in options.words):
            small, large = seconds(work, shape(size // 10)), seconds(work, shape(size))
            growth = large / max(small, TOO_QUICK_TO_COMPARE) / 10
            worst = max(worst, growth)
            print(f"{name:36}{large:9.2f}{growth:9.2f}", flush=True)
    if worst > MAX_GROWTH:
        sys.exit(f"Time per character grew {worst:.1f} times, so something is not linear.")


if __name__ == "__main__":
    main()
