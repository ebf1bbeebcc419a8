"""The few things that policy must hear for itself, without a model.

The patterns are English and deliberately narrow. What they miss reaches the model, which can
still stay silent, hand off or resolve.
"""

import re

_START = 600  # people lead with their point; what follows is often a pasted log


def _pattern(*alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(alternatives), re.IGNORECASE)


_SOMEONE = (
    r"(?:an? |the |your )?(?:real |actual |live )?"
    r"(?:human(?: being)?|person|engineer|representative|support (?:agent|engineer|team))"
    r"(?![\w'-]| (?:readable|resources|record|field|role|account|id)\b)"
)
_WANTS_PERSON = _pattern(
    rf"\b(?:talk|speak|chat)(?:ing)? (?:to|with) (?:{_SOMEONE}|some(?:one|body)\b|an agent\b)",
    rf"\b(?:get me|connect me (?:to|with)|transfer me to|put me through to) {_SOMEONE}",
    rf"\b(?:i|we) (?:need|want|'d like|would like) {_SOMEONE}(?! to be\b)",
    rf"\bcan (?:(?:i|we) (?:get|have) {_SOMEONE}|{_SOMEONE} (?:help|look|take))",
    rf"^\W*(?:{_SOMEONE}|agent)\W*(?:please|pls|now)?\W*$",
    r"\bplease escalate\b|^\W*escalate(?: this)?\W*$",
)
_DECLINES = _pattern(r"\b(?:no need|don't (?:need|want)|do not (?:need|want)|rather not|without)\b")
_FRUSTRATED = _pattern(
    r"\b(?:this is|that's|that is|you're|you are|this bot is) (?:just |so |really |completely )?"
    r"(?:useless|ridiculous|unacceptable|not helping|no help|a joke)",
    r"\b(?:useless|stupid) bot\b|\bwaste of (?:my |our )?time\b|\bfed up\b",
    r"\b(?:i'm|i am|we're|we are) (?:so |really |very |getting )*(?:frustrated|furious)\b",
)
_STILL_BROKEN = _pattern(
    r"\b(?:it's|its|it is|problem is|issue is|error is|they're|came) back\b(?! (?:up|to|online))",
    r"\b(?:happening|failing|broken|broke|down|happened|failed|fails|back) again\b",
    r"\bstill (?:not|no|fail|broken|down|see|get|happen|the same|can't|cannot|doesn't|isn't)",
    r"\b(?:didn't|did not|doesn't|does not|hasn't|has not) (?:work|help|fix)",
    r"\bnot (?:fixed|resolved|solved|working)\b|\bsame (?:error|problem|issue)\b|\bno luck\b",
)
_PUTS_OFF = _pattern(
    r"(?:\bwill|'ll|\bgoing to|\bgonna|\blet me) (?:try|test|check|give|look|see|report|get back)",
    r"\blet you know\b|\b(?:haven't|have not) (?:tried|tested)\b",
)
_WORKED = _pattern(
    r"\b(?:that|it|this) (?:worked|fixed it|did it|did the trick|solved it)\b",
    r"\b(?:works|working|fixed|resolved|solved) now\b|\ball (?:good|set|sorted)\b",
)
_THANKS = _pattern(r"^\W*(?:thanks|thank you|thx|cheers|great|perfect|awesome|got it)\b")
_GOES_ON = _pattern(
    r"\?|n't\b|\b(?:but|however|also|another|though|now (?:we|i|the)|not|cannot|need|how|why)\b",
    r"\b(?:error|fail\w*|broken|down|crash\w*|stuck|missing|wrong|please)\b",
)


def _says(pattern: re.Pattern[str], text: str) -> bool:
    return pattern.search(text[:_START].replace("\u2019", "'")) is not None


def wants_person(text: str) -> bool:
    return _says(_WANTS_PERSON, text) and not _says(_DECLINES, text)


def is_frustrated(text: str) -> bool:
    return _says(_FRUSTRATED, text)


def says_still_broken(text: str) -> bool:
    return _says(_STILL_BROKEN, text)


def puts_off(text: str) -> bool:
    return _says(_PUTS_OFF, text)


def says_it_worked(text: str) -> bool:
    return _says(_WORKED, text) and is_acknowledgement(text) and not puts_off(text)


def is_acknowledgement(text: str) -> bool:
    """Thanks, "that worked" or "will try", with nothing further asked of us."""
    closes = any(_says(pattern, text) for pattern in (_THANKS, _WORKED, _PUTS_OFF))
    return closes and len(text) < 160 and not (_says(_GOES_ON, text) or says_still_broken(text))
