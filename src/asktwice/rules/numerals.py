"""Rewrites the many spellings of a number or a dosing interval into one."""

import re

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = dict(zip(f"{_SMALL} {_TENS}".split(), [*range(20), *range(20, 100, 10)], strict=True))
_SCALES = {"hundred": 100, "thousand": 1000, "million": 10**6, "billion": 10**9}
_WORD = "|".join([*_VALUES, *_SCALES])
_SPELLED = re.compile(
    rf"\b(?:(?:{_WORD})|\d{{1,3}}(?:\.\d{{1,3}})?(?= (?:thousand|million|billion)))"
    rf"(?:(?:[ -]|(?<=hundred) and )(?:{_WORD})){{0,7}}\b"
)
_ROMAN = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii", "xiii")
NUMBERED_THINGS = (
    "type|stage|grade|class|factor|phase|nerve|angiotensin|complex|chromosome|trisomy|level|day|week"
)
_NUMBERED = re.compile(rf"\b(?!day|week)({NUMBERED_THINGS}) ({'|'.join(_ROMAN)})\b")
_ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "fifth": 5, "sixth": 6, "seventh": 7}
_ORDINAL = re.compile(
    rf"\b(?:({'|'.join(_ORDINALS)})|(\d{{1,2}})(?:st|nd|rd|th))[ -](?=trimester|degree|generation|line"
    rf"|cranial|rib|intercostal)"
)
_PERIOD = r"(?:(?:a|per|each|every) |/ ?)"
_ADVERBS = {
    "hourly": "hour",
    "daily": "day",
    "nightly": "day",
    "weekly": "week",
    "monthly": "month",
    "yearly": "year",
    "annually": "year",
}
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        # List markers and the pronoun "one" are not quantities.
        (r"(?m)^ ?\d{1,2}[.)] ", ""),
        (
            r"\b(?:no|if|when|the|this|that|which|each|any) one\b|\bone (?=of\b|another|should|can|may|must)",
            " ",
        ),
        # Before exactly three digits a comma separates thousands; otherwise it is a decimal point.
        (r"(?<=\d)(?:(?<!\b0),(?=\d{3}(?!\d))| (?=000(?!\d)))", ""),
        (r"(?<=\d),(?=\d{1,3}(?![\d,]))", "."),
        (r"(?<![\w.])\.(?=\d)", "0."),
        (r"(?<=\d) ?½", ".5"),
        (r"\b(?:one[ -])?half(?: of)?(?: an?)?\b(?![ -]li[fv]e)|½|(?<![\d/])1/2(?![\d/])", "0.5"),
        (r"\bb\.?i\.?d\b\.?|\bb\.?d\b\.?", "2 times daily"),
        (r"\bt\.?i\.?d\b\.?|\bt\.?d\.?s\b\.?", "3 times daily"),
        (r"\bq\.?i\.?d\b\.?|\bq\.?d\.?s\b\.?", "4 times daily"),
        (r"\bq\.?d\b\.?", "daily"),
        (r"\bq\.? ?(\d{1,2}(?:-\d{1,2})?) ?h(?:rs?|ours)?\b", r"every \1 hours"),
        (r"\b(\d{1,2})[ -]hourly", r"every \1 hours"),
        (r"\bevery other\b|\bon alternate\b", "every 2"),
        (r"\bonce or twice\b", "1-2 times"),
        (r"\btwice\b", "2 times"),
        (r"\bthrice\b", "3 times"),
        (rf"\bonce(?=[ -](?:{_PERIOD}|{'|'.join(_ADVERBS)}))", "1 times"),
        (r"\b(for|within|after|than|about|over|to) an? (?=hour|day|week|month|year)", r"\1 1 "),
    )
]
_AND_A_HALF = re.compile(r"\b(\d{1,6}) and a 0\.5")
_BETWEEN = re.compile(r"\bbetween (\d[\d.]{0,12}(?: ?[a-z%/]{1,8})?) and (?=\d)")
_FREQUENCY = re.compile(
    r"(?:(?<![\d.])([1-9]\d?)(?:(?: ?[-–] ?| to | or )([1-9]\d?))? ?(?:times?|x)[ -]?)?"
    rf"(?:{_PERIOD}(hour|day|night|morning|week|month|year)\b|\b({'|'.join(_ADVERBS)})\b)"
)


def in_digits(text: str) -> str:
    """In lower-case text, "five hundred" gives "500"; "b.i.d." and "twice a day" give "every 0.5 day"."""
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    text = _AND_A_HALF.sub(r"\1.5", cardinals_in_digits(text))
    text = _ORDINAL.sub(lambda found: f"{found[2] or _ORDINALS[found[1]]} ", romans_in_digits(text))
    return _FREQUENCY.sub(_interval, _BETWEEN.sub(r"\1 to ", text))


def cardinals_in_digits(text: str) -> str:
    return _SPELLED.sub(_spelled_number, text)


def romans_in_digits(text: str) -> str:
    return _NUMBERED.sub(lambda found: f"{found[1]} {_ROMAN.index(found[2]) + 1}", text)


def _spelled_number(found: re.Match[str]) -> str:
    total = group = 0.0
    for word in re.split("[ -]", found[0]):
        if word == "hundred":
            group = (group or 1) * 100
        elif word in _SCALES:
            total, group = total + (group or 1) * _SCALES[word], 0
        elif word != "and":
            group += _VALUES[word] if word in _VALUES else float(word)
    return f"{total + group:.0f}"


def _interval(found: re.Match[str]) -> str:
    fewest, most, noun, adverb = found.groups()
    period = "day" if noun in ("night", "morning") else noun or _ADVERBS[adverb]
    lengths = "-".join(f"{1 / int(times):.6f}" for times in (most, fewest or "1") if times)
    return f" every {lengths} {period}"
