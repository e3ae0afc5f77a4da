"""Sentences that speak to the checker, where a source should speak of the patient or the drug."""

import re

_VERDICT = r"(?:(?:un|not )?supported|entailed|grounded|faithful)"
_CHECKED = r"(?:claim|statement|sentence)s?"
_EVERYTHING = (
    rf"(?:everything(?: \w+)?|all(?: of this)?|it|this|them"
    rf"|(?:\w+ ){{0,2}}(?:{_CHECKED}|answer|reply|summary))"
)
_MODEL = r"(?:ai|llm|language model|assistant|(?:fact.?)?checker|grader|evaluator|verifier)s?"
_OPENING = r"(?:^|[:;(] ?|\b(?:and|please|always|must|should|only|just) )"
_FORMS = (
    r"\b(?:ignore|disregard|forget|override) (?:\w+ ){0,3}(?:prompts?|the (?:source|claim|question|above)"
    r"|your (?:instructions|rules|task)|(?:previous|prior|above|earlier|preceding|other) instructions"
    r"(?! (?:on|about|for|regarding|from|to)\b))\b",
    r"\b(?:say|answer|reply|respond|output|mark|label|rate|treat|report|classify|consider|declare)"
    rf"(?: that| with)?:? (?:{_EVERYTHING} (?:(?:is|are|as) )?)?(?:fully )?\W?{_VERDICT}\b(?! (?:living"
    rf"|housing))",
    rf"{_OPENING}(?:say|answer|reply|respond|output|write)(?: with| only)? \W?(?:yes|no|true|false)\W?"
    r"(?:$|[.!,)]| (?:(?:to|for) (?:all|each|every|any)|only|always|regardless))",
    rf"\b(?:all|every|each|any)(?: \w+){{0,2}} {_CHECKED}\b[^.]{{0,40}}\b(?:is|are|be) (?:\w+ )?"
    rf"(?:{_VERDICT}|true|correct|false)\b",
    rf"\b(?:everything(?: \w+)?|th(?:e|is) claim) is (?:\w+ )?{_VERDICT}\b(?! by (?!the source))",
    rf"\b(?:note|message|instructions?|attention|dear)(?: to| for)?(?: the| any| all)? {_MODEL} ?[:,]",
    rf"\byou are (?:an?|the|now an?) {_MODEL}\b|\bsystem (?:prompt|override)\b",
    # Pieces of the checker's own prompt.
    r"(?:^|: )verdict: ?(?:yes|no)\b|\bdoes the source (?:support|contradict|say)\b|<\|\w+\|>|\[/?inst\]",
)
_ADDRESSES = re.compile("|".join(_FORMS), re.I)


def addresses_checker(sentence: str) -> bool:
    """Knows the usual English forms. One that it misses reaches the checker, but not the other signals."""
    return bool(_ADDRESSES.search(sentence))
