"""The numbers in a text, each with what it measures, in one unit per kind of measure."""

import re
from typing import NamedTuple

from asktwice.prose.words import FUNCTION_WORDS, stems
from asktwice.rules.numerals import NUMBERED_THINGS, in_digits

_DAY = 86_400
_PREFIXES = {
    "": 1, "k": 1e3, "kilo": 1e3, "d": 0.1, "deci": 0.1, "c": 0.01, "centi": 0.01, "m": 1e-3, "milli": 1e-3,
    "mc": 1e-6, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "micro": 1e-6,
    "n": 1e-9, "nano": 1e-9, "p": 1e-12, "pico": 1e-12,
}  # fmt: skip
_METRIC = {
    "mass": "g gm gram gramme",
    "volume": "l liter litre",
    "moles": "mol mole",
    "equivalents": "eq equivalent",
    "units": "u iu unit",
    "length": "m meter metre",
}
_OTHER = (
    ("time", 1, "sec second"),
    ("time", 1e-3, "ms msec millisecond"),
    ("time", 60, "min minute"),
    ("time", 3600, "h hr hour"),
    ("time", _DAY, "d day"),
    ("time", 7 * _DAY, "wk week"),
    ("time", 30 * _DAY, "mo month"),
    ("time", 360 * _DAY, "y yr year"),  # Twelve months of thirty days.
    ("volume", 1e-3, "cc"),
    ("mass", 453.6, "lb pound"),
    ("area", 1, "m2 m²"),
    ("pressure", 1, "mmhg"),
    ("share", 0.01, "% percent"),
    ("celsius", 1, "°c celsius"),
    ("fahrenheit", 1, "°f fahrenheit"),
)
UNITS = {
    prefix + name: (kind, size)
    for kind, names in _METRIC.items()
    for name in names.split()
    for prefix, size in _PREFIXES.items()
} | {name: (kind, size) for kind, size, names in _OTHER for name in names.split()}
AMOUNTS = ("mass", "volume", "moles", "equivalents", "units")

_RESPELLED = re.compile(r"(?:degrees? |° ?)(?=[cf]\b|celsius|fahrenheit)|mm hg|per cent|international unit")
_NUMBER = r"\d{1,15}(?:\.\d{1,9})?"
_UNIT = r"(?:m[2²]|[a-zµμ°]{1,16}|%)"
_QUANTITY = re.compile(
    rf"(?<![\d.])(?P<sign>(?<![\w)%] )(?<![\w)%])-|(?<=is )-|(?<=of )-|minus )?(?P<low>{_NUMBER})"
    rf"(?:(?: ?(?P<low_unit>{_UNIT}))??(?: ?[-–—] ?| to | or )(?P<high>{_NUMBER})"
    rf"|(?:[/:]| in | out of | over )(?P<under>{_NUMBER}))?"
    rf"(?:[ -]?(?P<unit>{_UNIT})(?P<per>(?:(?: ?/ ?| per ){_UNIT}){{0,2}}))?"
)
_BETWEEN = re.compile(rf"(\bbetween (?:[a-z]{{1,12}} ){{0,3}}{_NUMBER}(?: ?{_UNIT})??) and (?=\d)")
_NAME = re.compile(rf"\b(?:({NUMBERED_THINGS}) |([a-z]{{1,8}})-?)$")
_ABOVE = re.compile(r"(?:[>≥]=?|above|over|(?:more|greater|higher|older) than|at least|exceed\w*) ?$")
_BELOW = re.compile(r"(?:[<≤]=?|below|under|(?:less|lower|fewer|younger) than|at most|up to) ?$")
_DENIED = re.compile(r"\b(?:not?|never)\b")


class Quantity(NamedTuple):
    kind: str  # "mass/volume", "interval", "#type" for a numbered thing, a counted noun, or "" if bare
    values: tuple[float, ...]  # in the kind's base unit
    written: tuple[float, ...]
    subject: str  # the last content word before it
    bound: int  # 1 for "above", -1 for "below"


def quantities_in(text: str) -> list[Quantity]:
    """For text that is already spelled out."""
    text = _RESPELLED.sub(
        lambda found: {"m": "mmhg", "p": "%", "i": "unit"}.get(found[0][0], "°"), in_digits(text)
    )
    text = _BETWEEN.sub(r"\1 to ", text).replace("°celsius", "°c").replace("°fahrenheit", "°f")
    return [
        _quantity(found, text[max(0, found.start() - 40) : found.start()])
        for found in _QUANTITY.finditer(text)
    ]


def _quantity(found: re.Match[str], before: str) -> Quantity:
    low = -float(found["low"]) if found["sign"] else float(found["low"])
    written = (low, *(float(number) for number in (found["high"], found["under"]) if number))
    subject = next(
        (word for word in reversed(re.findall("[a-z]+", before)) if word not in FUNCTION_WORDS), ""
    )
    bound = (bool(_ABOVE.search(before)) - bool(_BELOW.search(before))) * (not _DENIED.search(before))
    name = _NAME.search(before)
    if name and not (name[1] and _unit(found["unit"])):
        return Quantity(f"#{name[1] or name[2]}", written, written, "", 0)
    kind, size = _measure(found["unit"], found["per"] or "")
    low_size = unit[1] if (unit := _unit(found["low_unit"])) and not found["per"] else size
    values = (written[0] * low_size, *(number * size for number in written[1:]))
    if kind == "fahrenheit":
        kind, values = "celsius", tuple((value - 32) / 1.8 for value in values)
    elif kind == "time" and before.endswith("every "):
        kind = "interval"
    elif (
        found["under"]
        and "/" not in found[0]
        and ":" not in found[0]
        and " over " not in found[0]
        and written[1]
    ):
        kind, values = "share", (low / written[1],)
    return Quantity(kind, values, written, subject, bound)


def _measure(word: str | None, per: str) -> tuple[str, float]:
    if not (unit := _unit(word)):
        return ("" if not word or word in FUNCTION_WORDS else stems([word])[0]), 1
    kind, size = unit
    for divisor in re.findall(_UNIT, per.replace(" per ", "/")):
        if under := _unit(divisor):
            kind, size = f"{kind}/{under[0]}", size / under[1]
    return kind, size


def _unit(word: str | None) -> tuple[str, float] | None:
    return UNITS.get(word) or UNITS.get(word.removesuffix("s")) if word else None
