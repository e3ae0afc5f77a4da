"""What the asker says of the patient, and which of a source's conditions that patient meets."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from asktwice.rules.measures import DOSE_KINDS
from asktwice.rules.spelling import in_digits, terms

_N = r"\d{1,6}(?:\.\d{1,4})?(?!\.?\d|/\d)"
_SENTENCE = re.compile(r"(?<=[.!?])\s+|\n+")
_HEARSAY = re.compile(
    r"\b(?:sa(?:ys?|id)|t(?:old|ells?) (?:me|us)|(?:was|were|been) told|heard|(?:i|we)(?:['’]ve| have)? read"
    r"|according to|apparently|supposedly|reckons?|claims?|swears?|insists?|(?:think|believe)s?"
    r"|(?:saw|found) (?:\w+ ){0,3}(?:online|internet|video)|is (?:it|that) (?:true|right|correct))\b",
    re.I,
)
_PERSON = re.compile(
    r"(?:\w+ )?(?:(?:grand)?(?:son|daughter|child|mother|father|ma|pa)|kid|baby|toddler|boy|girl|wife|husband"
    r"|partner|m[ou]m|dad|nan|sister|brother|aunt|uncle|niece|nephew|friend|patient)",
    re.I,
)
_WHO = rf"(?:i|s?he|who|patient|my {_PERSON.pattern})"
_YEARS = {"y": 1, "m": 1 / 12, "w": 1 / 52, "d": 1 / 365}
_AGE = re.compile(
    rf"\b(?P<value>{_N})[ -](?P<unit>year|month|week|day)s?[ -]old\b"
    rf"|\b(?:{_WHO}(?: am| is|['’][ms])|aged?)(?: now| only)? (?P<years>\d{{1,3}})(?=[,.;?]\D|[.?]?$| and\b"
    r"| with\b)",
    re.I,
)
_WEIGHT = re.compile(
    rf"(?:\bweigh\w*|\bwt:?|\b{_WHO}(?: am| is|['’][ms])|\b(?:an?|my|old is|and)|[,(]|^)"
    rf"(?: is| of)?(?: about| only)? ?(?P<value>{_N})[ -]?(?P<unit>kg|kilo\w*|lbs?|pounds?)\b",
    re.I,
)
_OWN_RESULT = re.compile(
    r"\b(?:(?:my|his|her|their|\w+['’]s)(?: last| latest)? (?P<owned>[a-z][\w-]*(?: [a-z][\w-]*)??)"
    r"(?: level| result| reading| count)? (?:is|was|came back(?: at)?|of)(?: now| about| only)?"
    rf"|an? (?P<named>[a-z][\w-]*) of) (?P<value>{_N})"
    r"(?! ?(?:(?:m|mc|µ)?g|ml|units?|tab\w*|pills?|(?:day|week|month|year|hour)s?)\b(?!/))",
    re.I,
)
_NO_RESULT = re.compile(r"dose|limit|max|weight|age\b", re.I)
_UNIT = r"(?: ?(?:[a-zµ]{1,6}/[a-z]\w{0,3}|kg|lbs?|pounds|years?|months?|weeks?|%)\b(?: old| of age)?)?"
_LIMIT = re.compile(
    r"(?:(?P<above>\b(?:above|over|(?:more|greater|higher|older) than)|>(?!=))|(?P<least>\bat least|≥|>=)"
    r"|(?P<below>\b(?:below|under|(?:less|lower|younger) than)|<(?!=))|(?P<most>\bup to|≤|<=))"
    rf" ?(?:the age of )?(?P<bound>{_N}){_UNIT}"
    rf"|(?<![\w./])(?P<low>{_N})(?:(?: ?[-–] ?| to )(?P<high>{_N}){_UNIT}|{_UNIT} (?:or|and) "
    r"(?:(?P<up>more|above|over|higher|greater|older)|less|below|under|lower|younger)\b)",
    re.I,
)
# A dose, a count or a time sets no condition on the patient.
_OTHER_UNIT = re.compile(
    r" ?(?:(?:m|mc|µ)?g|ml|units?|tab\w*|(?:dose|puff|drop|time|day|hour|minute)s?)\b", re.I
)
_PER_DOSE = re.compile(r"/(?:kg|lb|day|d|h|hr|hour|dose)$")
_NO_BODY_WEIGHT = re.compile(
    r"\b(?:(?:gain|los[est]|put on|lift|carry)\w*(?: of| anything)?|(?:increas|ris[ei])\w* (?:of|by)) $", re.I
)
_AGED = re.compile(r"\b(?:ages?|aged|child(?:ren)?|adults?|infants?|babies|patients|people|those)\W+$", re.I)
_LASTING = re.compile(r"\b(?:for|after|at|every|within|first|next|then)\W+$", re.I)
_LONGEST_QUESTION = 4000
_POUND = 0.4536
_LABEL_REACH = 30
_GIVEN = r"(?::|, result:| is| was)? \d[\d.]*\b(?! ?(?:or|and|to|-))"
_ON_THE_PATIENT = re.compile(r"(?:i|my|we|our|s?he|his|her|(?:the )?patient|an? \d+)\b", re.I)
_NAMES = {"weight": "(?:weigh(?:s|t|ed)|wt)"}
_ASKS = re.compile(
    r"\?\W*$|^(?:please |wh|how\b|can |is |are |do|should |summari|write|draft|explain|give|tell|list"
    r"|rewrite)",
    re.I,
)
_FEWEST_REPEATED = 3
_REPEATED = 0.75
_DOSES = tuple(f":{kind}" for kind in DOSE_KINDS)


class Fact(NamedTuple):
    label: str
    """ "age", "weight", or the name of a test as the asker wrote it."""
    value: float
    """In years, in kilograms, or as written."""
    shown: str
    is_from_asker: bool = True


class Limit(NamedTuple):
    """A bound or a range, where a text gives it."""

    start: int
    end: int
    written: str
    low: float
    high: float

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high


def usable_part(question: str, claim: str) -> str:
    """The question, less what a checker might take as evidence for the claim.

    That is hearsay, a statement that is not about the patient, and words or a dose that the claim repeats.
    """
    ours = set(terms(claim))
    kept = []
    for sentence in _own_sentences(question):
        shared = ours.intersection(terms(sentence))
        if _ASKS.search(sentence):
            is_kept = len(shared) < max(_FEWEST_REPEATED, _REPEATED * len(ours))
        else:
            is_kept = not shared or bool(_ON_THE_PATIENT.match(sentence))
        if is_kept and not any(term.endswith(_DOSES) for term in shared):
            kept.append(sentence)
    return " ".join(kept)


def patient_facts(question: str, statements: Sequence[str]) -> list[Fact]:
    """The patient's age, weight and results. The asker's count only where the statements give none."""
    text = "\n".join(statements)
    told = [
        fact
        for fact in _facts_in(question)
        if not re.search(rf"(?<!if )\b{_NAMES.get(fact.label) or re.escape(fact.label)}{_GIVEN}", text, re.I)
    ]
    weight = None if any(fact.label == "weight" for fact in told) else _weight_in(text)
    return told + ([weight._replace(is_from_asker=False)] if weight else [])


def _own_sentences(question: str) -> list[str]:
    sentences = _SENTENCE.split(question[-_LONGEST_QUESTION:].strip())
    return [sentence for sentence in sentences if not _HEARSAY.search(sentence)]


@lru_cache(maxsize=64)
def _facts_in(question: str) -> tuple[Fact, ...]:
    """The age, weight and results that it gives. One that it gives in two ways is left out."""
    text = in_digits(" ".join(_own_sentences(question)))
    facts = [*filter(None, [_weight_in(text)])]
    for found in _AGE.finditer(text):
        value, unit = found["value"] or found["years"], (found["unit"] or "year").lower()
        facts.append(Fact("age", float(value) * _YEARS[unit[0]], f"{value} {unit}s"))
    for found in _OWN_RESULT.finditer(text):
        label = found["owned"] or found["named"]
        if not _NO_RESULT.search(label) and not _PERSON.fullmatch(label):
            facts.append(Fact(label, float(found["value"]), found["value"]))
    facts = list(dict.fromkeys(facts))
    return tuple(fact for fact in facts if sum(other.label == fact.label for other in facts) == 1)


def _weight_in(text: str) -> Fact | None:
    """The one body weight that a text gives."""
    weights = {(found["value"], found["unit"].lower()) for found in _WEIGHT.finditer(text)}
    if len(weights) != 1:
        return None
    [(value, unit)] = weights
    return Fact("weight", float(value) * (1 if unit[0] == "k" else _POUND), f"{value} {unit}")


def limits_in(text: str) -> Iterator[Limit]:
    for found in _LIMIT.finditer(text):
        if found["high"]:
            low, high = float(found["low"]), float(found["high"])
        else:
            bound, is_least = float(found["bound"] or found["low"]), found["least"] or found["up"]
            low = bound + 1e-9 if found["above"] else bound if is_least else -math.inf
            high = math.inf if found["above"] or is_least else bound - 1e-9 * bool(found["below"])
        yield Limit(*found.span(), found[0], low, high)


def conditions_in(text: str, facts: Sequence[Fact]) -> Iterator[tuple[Limit, Fact, bool]]:
    """Each limit that the text sets on one of the facts, and whether the fact meets it."""
    for limit in limits_in(text) if facts else ():
        before, written = text[max(0, limit.start - _LABEL_REACH) : limit.start], limit.written.lower()
        unit, period = re.search(r"kg|lb|pound", written), re.search(r"year|month|week", written)
        heads_a_row = period and period[0] != "week" and re.match(r" ?[:(]|\):", text[limit.end :])
        is_duration = period and period[0] == "month" and _LASTING.search(before)
        is_age = (
            (heads_a_row and not is_duration)
            or _AGED.search(before)
            or re.search(r"old|age|younger", written)
        )
        is_dose = _PER_DOSE.search(written) and not any(_is_tested(fact, before) for fact in facts)
        if is_dose or _OTHER_UNIT.match(text, limit.end):
            continue
        is_ratio = re.search(r"%|/(?!o\b)", written)  # "40 kg/m2" is no weight, but "6 y/o" is an age.
        if is_ratio or not (unit or is_age):
            named = (f.label for f in facts if re.search(rf"\b{re.escape(f.label)}\b\D*$", before, re.I))
            label, size = next(named, ""), 1.0
        elif unit:
            label, size = "weight", 1.0 if unit[0] == "kg" else _POUND
        else:
            label, size = "age", _YEARS[period[0][0] if period else "y"]
        if label == "weight" and (is_ratio or _NO_BODY_WEIGHT.search(before)):
            continue
        for fact in facts:
            if fact.label == label:
                # A child of five and a half is in "4 to 5 years".
                value, is_whole = fact.value / size, label == "age" and limit.high < math.inf
                yield limit, fact, limit.holds(int(value + 1e-9) if is_whole else value)


def _is_tested(fact: Fact, before: str) -> bool:
    """After "if the ESR is", a rate such as "50 mm/h" is a result, and no dose."""
    return bool(re.search(rf"\b(?:if|when|unless) (?:\w+ )?{re.escape(fact.label)}(?: is)? $", before, re.I))
