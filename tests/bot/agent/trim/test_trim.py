import csv
import io
import json
import re
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.agent.trim import trim
from bot.agent.trim.excerpts import BUDGET, page

RARE = "2026-03-01 10:00:00,123 ERROR payment ledger is corrupt"
NAMES = ["".join(letters) for letters in product("abcdefghij", repeat=4)]


def log(line="INFO served request {n} in 12 ms", rare=RARE):
    lines = [
        f"2026-03-01 10:{n % 60:02}:00,{n % 1000:03} " + line.format(n=n, name=NAMES[n])
        for n in range(8000)
    ]
    lines[4000] = rare
    return lines


def test_a_log_keeps_its_ends_and_the_error_with_its_stack():
    lines = log(rare=f"{RARE}\n\tat Ledger.post(Ledger.java:7)")
    trimmed = trim("\n".join(lines))
    assert all(lines[n] in trimmed for n in (0, 4000, -1))
    assert "8001 lines, 1 with errors" in trimmed


def test_an_offset_leads_to_the_first_line_left_out():
    lines = log()
    text = "\n".join(lines)
    last_shown, offset = re.search(r"(.*)\n\[\d+ .* from offset (\d+)", trim(text)).groups()
    assert page(text, int(offset)).splitlines()[1] == lines[lines.index(last_shown) + 1]


@pytest.mark.parametrize(
    ("flood", "rare"),
    [
        ("ERROR upstream timed out", RARE),
        ("ERROR request {n:x}f3a9 timed out after {n} ms", RARE),
        ("ERROR no such user {name}", RARE),
        ("ERROR order ORD-{n:05} was declined", RARE),
        ("WARN {name} {name} is slow", RARE),
        ("ERROR upstream said 502", "2026-03-01 10:00:00,000 ERROR upstream said 401"),
        ("ERROR sync stopped: E1042", "2026-03-01 10:00:00,000 ERROR sync stopped: E7001"),
    ],
)
def test_a_flood_of_errors_does_not_hide_a_rare_one(flood, rare):
    trimmed = trim("\n".join(log(flood, rare)))
    assert rare in trimmed
    assert flood.split()[0] in trimmed.replace(rare, "")


@pytest.mark.parametrize(
    "wrap",
    [
        " ".join,
        lambda lines: json.dumps({"result": "\n".join(lines)}),
        lambda lines: json.dumps({"data": {"lines": lines}}, indent=2),
        lambda lines: "\n".join(json.dumps({"message": line}) for line in lines),
        lambda lines: "time,message\n" + "\n".join(lines),
        lambda lines: "<html><pre>" + "\n".join(lines),
    ],
    ids=["one line", "json string", "json list", "json lines", "csv", "html"],
)
def test_the_error_is_found_in_any_wrapping(wrap):
    assert "payment ledger is corrupt" in trim(wrap(log()))


def test_json_keeps_its_small_fields_and_counts_the_rest():
    orders = [{"id": n, "status": "shipped"} for n in range(5000)]
    trimmed = json.loads(trim(json.dumps({"orders": orders, "cursor": "abc"})))
    *shown, note = trimmed["orders"]
    assert trimmed["cursor"] == "abc"
    assert shown[:100] == orders[:100]
    assert note == f"[{5000 - len(shown)} of 5000 items omitted]"


@pytest.mark.parametrize(
    "text",
    [
        "[" * 50_000 + "]" * 50_000,
        '{"a":' * 500 + json.dumps("x" * 9000) + "}" * 500,
        f"[{'9' * 9000}]",
        json.dumps({str(n): n for n in range(5000)}),
        json.dumps({"k" * 9000: 1}),
        json.dumps(["\ud800\x01" * 9000]),
        "[" + "1e999," * 3000 + "1]",
    ],
    ids=range(7),
)
def test_awkward_json_stays_valid(text):
    trimmed = trim(text)
    json.loads(trimmed.encode(), parse_constant=pytest.fail)
    assert len(trimmed) <= BUDGET


@pytest.mark.parametrize("delimiter", ",\t;")
def test_a_table_keeps_whole_rows(delimiter):
    rows = [["id", "note"], *([str(n), 'two\nlines, "quoted"'] for n in range(3000))]
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows(rows)
    *shown, (note, _) = csv.reader(io.StringIO(trim(file.getvalue())), delimiter=delimiter)
    assert shown[:-1] == rows[: len(shown) - 1]
    omitted, offset = re.fullmatch(r"\[(\d+) of 3000 .* (\d+)\]", note).groups()
    assert int(omitted) == len(rows) - len(shown)
    assert file.getvalue()[int(offset) :].startswith(f"{len(shown) - 2}{delimiter}")


def test_search_results_keep_the_top_ones_even_after_a_long_first():
    results = [f"{n}. Page {n}\n{'words ' * (5000 if n == 1 else 40)}\n" for n in range(1, 301)]
    trimmed = trim("\n".join(results))
    shown = [int(n) for n in re.findall(r"Page (\d+)", trimmed)]
    assert "300 results" in trimmed
    assert len(shown) > 10
    assert shown == list(range(1, len(shown) + 1))


def test_html_becomes_its_text():
    html = (
        f"<!DOCTYPE html><title>Status</title><script>{'if (a<b) x();' * 900}</script><!-- hm -->"
        "<svg/><p>All <b>good</b> &amp; well<table><tr><td>API</td><td>up</td></tr></table>"
    )
    assert trim(html) == "[Text of an HTML page]\nStatus\nAll good & well\nAPI | up"


@pytest.mark.parametrize(
    ("opening", "failure", "closing"),
    [
        (
            "=== test session starts ===",
            "____ test_tax ____\n" + "    source()\n" * 900 + "E   got 3",
            "=== 1 failed, 4000 passed in 2s ===",
        ),
        ("=== RUN TestA", "--- FAIL: TestTax (0s)\n    tax_test.go:9: got 3", "FAIL shop 2s"),
        ("PASS a.js", "  ● tax\n\n    got 3", "Tests:  1 failed, 4000 passed"),
    ],
    ids=["pytest", "go", "jest"],
)
def test_test_output_keeps_the_failure_and_the_summary(opening, failure, closing):
    passes = [f"test_error_{name} PASSED" for name in NAMES[:2000]]
    trimmed = trim("\n".join([opening, *passes, failure, *passes, closing]))
    assert all(part in trimmed for part in (failure.splitlines()[0], "got 3", closing))


def test_prose_keeps_its_beginning_and_end():
    trimmed = trim("First. " + "Some more words.\n\n" * 2000 + "Last.")
    assert trimmed.startswith("First.")
    assert trimmed.endswith("Last.")


OPENINGS = ["", "<html>", "a,b\n", "=== RUN a\n", "1. a\n", "[1]\n[2]\n[3]\n", "10:00:00 "]
PIECES = [*'\n\r",<>[{ İ', "ERROR x\n", "1,2\n", "2. b\n", "--- FAIL: a\n", '{"a":1}\n', "<p>"]
bodies = st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=8).map("".join)
budgets = st.integers(1, 120) | st.integers(120, 1500)
values = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | bodies,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(bodies, inner, max_size=4),
    max_leaves=8,
)


@settings(max_examples=400)
@given(st.sampled_from(OPENINGS), bodies, st.integers(1, 400), budgets)
def test_never_over_budget_and_untouched_within_it(opening, body, repeats, budget):
    text = opening + body * repeats
    assert len(trim(text, budget)) <= budget
    assert trim(text, len(text)) == text


@settings(max_examples=150)
@given(values, st.integers(2, 60), budgets)
def test_json_and_json_lines_stay_valid(value, repeats, budget):
    document = trim(json.dumps({"a": [value] * repeats, "b": value}), budget)
    lines = trim("\n".join([json.dumps({"a": value})] * repeats), budget)
    for each in [document, *lines.split("\n")]:
        json.loads(each)
    assert max(len(document), len(lines)) <= budget
