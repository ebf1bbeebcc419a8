"""The model of a fault run: it fails now and then, and repeats the numbers that it is shown."""

from collections import Counter
from itertools import count
from random import Random

from benchmarks import fault_tally
from benchmarks.fault_customers import PROBLEMS
from tests.support import claude as scripted

FAULTS = {
    "429": scripted.rate_limited(1),
    "529": scripted.overloaded(),
    "stream error": scripted.stream_error(),
    "early end": scripted.early_end(),
    "dropped socket": scripted.dropped(),
    "cut off": scripted.cut_off(scripted.say("Half of an ans")),
}


class FlakyModel:
    def __init__(self, claude: scripted.FakeClaude, seed: int, faults: Counter[str]):
        self.is_down = False
        self.counts: Counter[str] = Counter()
        self.crossed_prompts: list[str] = []
        self._claude, self._faults = claude, faults
        self._luck, self._serials = Random(seed), count(1)
        claude.answers.default, claude.extractions.default = self._answer, self._summarize

    def check_prompts(self) -> None:
        """Keeps only the crossed ones, since all the prompts of a long run would fill gigabytes."""
        for request in self._claude.requests:
            recalled = " ".join(request.results("search_memory"))
            self.counts["prompts"] += 1
            self.counts["prompts_with_another_ticket"] += bool(fault_tally.MARKER.search(recalled))
            self.counts["prompts_rejected"] += bool(request.problem)
            # The request that settles an outage compares customers, and gets back only numbers.
            is_for_outage = request in self._claude.outage_readings.requests
            if fault_tally.is_crossed(text := request.text) and not is_for_outage:
                self.crossed_prompts.append(text)
        for keeper in (self._claude, self._claude.answers, self._claude.extractions):
            keeper.requests.clear()

    def _answer(self, request):
        if self.is_down:
            return scripted.overloaded()
        luck = self._luck.random()
        if luck < 0.1:
            name = self._luck.choice(list(FAULTS))
            self._faults[f"claude {name}"] += 1
            return FAULTS[name]
        if luck < 0.11:
            self._faults["claude refusal"] += 1
            return scripted.refusal()
        text = fault_tally.answer_text(
            next(self._serials), request.user_text, request.text, long=luck > 0.96
        )
        return scripted.say(text).after(self._luck.uniform(0.05, 0.6))

    def _summarize(self, request):
        if self.is_down:
            return scripted.overloaded()
        if self._luck.random() < 0.15:
            self._faults["summary 429 or broken JSON"] += 1
            return self._luck.choice([scripted.rate_limited(1), scripted.say('{"summary": ')])
        text = request.text
        problem = next((each for each in PROBLEMS if each in text), "A problem")
        markers = " ".join(sorted(set(fault_tally.MARKER.findall(text))))
        fix = [{"text": "Check each setting.", "quote": problem}]
        return scripted.structured(summary=f"{problem} in {markers}", fix=fix)
