"""Shows stretches of a text: as many as fit, one page, or the lines that match a search."""

BUDGET = 8000

Span = tuple[int, int]

_HEADING_ROOM = 100


class Excerpts:
    """The chosen stretches. Pass `offsets=False` if the model pages through a different text."""

    def __init__(self, text: str, budget: int, heading: str = "", *, offsets: bool = True) -> None:
        self._text = text
        self._offsets = offsets
        self._heading = f"[{heading}]\n" if heading and len(heading) < budget // 4 else ""
        self._spans: list[Span] = []
        self._gap_cost = len(self._gap(len(text), 2 * len(text))) + 2
        self._budget = budget - len(self._heading) - self._gap_cost

    @property
    def room(self) -> int:
        """How long a stretch is sure to fit."""
        return max(self._budget - self._cost(self._spans) - self._gap_cost, 0)

    def add(self, start: int, end: int) -> bool:
        if start >= end:
            return False
        merged: list[Span] = []
        for span in sorted([*self._spans, (start, end)]):
            # A gap shorter than its own marker is cheaper to show.
            if merged and span[0] - merged[-1][1] <= self._gap_cost:
                merged[-1] = merged[-1][0], max(merged[-1][1], span[1])
            else:
                merged.append(span)
        fits = self._cost(merged) <= self._budget
        if fits:
            self._spans = merged
        return fits

    def add_head(self, size: int) -> None:
        """Shows up to `size` more characters of the beginning."""
        start = self._spans[0][1] if self._spans and self._spans[0][0] == 0 else 0
        self.add(0, end_within(self._text, start, size))

    def add_tail(self, size: int) -> None:
        total = len(self._text)
        end = self._spans[-1][0] if self._spans and self._spans[-1][1] == total else total
        self.add(start_within(self._text, end, size), total)

    def render(self) -> str:
        """Empty when the budget had no room for anything."""
        if not self._spans:
            return ""
        pieces = []
        done = 0
        for start, end in self._spans:
            if start > done:
                pieces.append(self._gap(done, start))
            pieces.append(self._text[start:end].removesuffix("\n"))
            done = end
        if done < len(self._text):
            pieces.append(self._gap(done, len(self._text)))
        return self._heading + "\n".join(pieces)

    def _cost(self, spans: list[Span]) -> int:
        return sum(end - start + self._gap_cost for start, end in spans)

    def _gap(self, start: int, end: int) -> str:
        where = f" from offset {start}" if self._offsets else ""
        return f"[{end - start} characters omitted{where}]"


def end_within(text: str, start: int, size: int) -> int:
    """Up to `size` characters on, at the end of a line if that wastes no more than half."""
    end = start + size
    if end >= len(text):
        return len(text)
    return text.rfind("\n", start + size // 2, end) + 1 or end


def start_within(text: str, end: int, size: int) -> int:
    start = end - size
    if start <= 0:
        return 0
    return text.find("\n", start, end - size // 2) + 1 or start


def line_around(text: str, position: int, reach: int = 300) -> Span:
    """The line that holds `position`, or the nearby part of a very long one."""
    earliest, latest = max(position - reach, 0), min(position + reach, len(text))
    start = text.rfind("\n", earliest, position) + 1 or earliest
    return start, text.find("\n", position, latest) + 1 or latest


def lowercase(text: str) -> str:
    """Lower case with the same offsets. Only the dotted capital I would otherwise grow."""
    return text.replace("İ", "i").lower()


def clip(text: str, size: int) -> str:
    return text if len(text) <= size else (text[: max(size - 1, 0)] + "…")[: max(size, 0)]


def trim_plain(text: str, budget: int, *, offsets: bool = True) -> str:
    """Text of no known kind: mostly its beginning, and its end."""
    excerpts = Excerpts(text, budget, offsets=offsets)
    excerpts.add_head(excerpts.room * 3 // 4)
    excerpts.add_tail(excerpts.room)
    return excerpts.render() or clip(text, budget)


def page(text: str, offset: int, budget: int = BUDGET) -> str:
    """The text from `offset` on, unchanged. A negative offset counts back from the end."""
    start = max(len(text) + offset, 0) if offset < 0 else offset
    if start >= len(text):
        return f"[Nothing there: the text ends at offset {len(text)}]"
    end = end_within(text, start, budget - _HEADING_ROOM)
    onward = f"next offset {end}" if end < len(text) else "this is the end"
    return f"[Characters {start} to {end} of {len(text)}; {onward}]\n{text[start:end]}"


def grep(text: str, needle: str, budget: int = BUDGET, *, offset: int = 0) -> str:
    """The lines that hold `needle`, taken literally and in any case, each after its offset."""
    room = budget - _HEADING_ROOM
    if not needle:
        return "[Give some text to search for]"
    lowered, needle = lowercase(text), lowercase(needle)
    found = lowered.find(needle, max(offset, 0))
    if found < 0:
        return f"[No match in {len(text)} characters]"
    total = lowered.count(needle, found)
    lines = []
    while found >= 0:
        start, end = line_around(text, found, max(min(room // 3, 300), 1))
        line = f"{start}: {text[start:end].rstrip()}"
        room -= len(line) + 1
        if room < 0:
            break
        lines.append(line)
        found = lowered.find(needle, max(end - len(needle) + 1, found + 1))
    onward = f"the rest begin at next offset {found}" if found >= 0 else "all are shown"
    return "\n".join([f"[Matches: {total}; each line follows its offset; {onward}]", *lines])
