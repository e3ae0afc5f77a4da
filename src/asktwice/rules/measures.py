"""Doses, frequencies and other numbers in respelled text, each in one unit, and whether two agree."""

import math
import re
from typing import NamedTuple

DAY = 86_400.0
_PREFIXES = {
    "": 1, "k": 1e3, "kilo": 1e3, "d": 0.1, "deci": 0.1, "c": 0.01, "centi": 0.01, "m": 1e-3, "milli": 1e-3,
    "mc": 1e-6, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "micro": 1e-6,
    "n": 1e-9, "nano": 1e-9, "p": 1e-12, "pico": 1e-12,
}  # fmt: skip
_METRIC = {
    "mass": "g gm gram gramme",
    "volume": "l liter litre",
    # A milliequivalent is a millimole for the ions that are commonly given in both.
    "moles": "mol mole eq equivalent",
    "units": "u iu unit",
    "length": "m meter metre",
}
_OTHER = (
    ("time", 1, "sec second"),
    ("time", 1e-3, "ms msec millisecond"),
    ("time", 60, "min minute"),
    ("time", 3600, "h hr hour"),
    ("time", DAY, "d day"),
    ("time", 7 * DAY, "wk week"),
    ("time", 30 * DAY, "mo month"),
    ("time", 360 * DAY, "y yr year"),  # Twelve months of thirty days.
    ("age", 360 * DAY, "yo y/o"),
    ("volume", 1e-6, "mm3"),
    ("volume", 1e-3, "cc"),
    ("volume", 0.005, "tsp teaspoon teaspoonful"),
    ("volume", 0.015, "tbsp tablespoon tablespoonful"),
    ("mass", 28.35, "oz ounce"),
    ("mass", 453.6, "lb pound"),
    ("mass", 1e3, "kilo"),
    ("length", 0.0254, "inch inche"),
    ("length", 0.3048, "foot feet ft"),
    ("area", 1, "m2 m²"),
    ("pressure", 1, "mmhg"),
    ("share", 0.01, "% percent"),
    ("celsius", 1, "°c celsius"),
    ("fahrenheit", 1, "°f fahrenheit"),
    ("tablet", 1, "tablet tab pill capsule cap caplet"),
    ("drop", 1, "drop gtt"),
    ("puff", 1, "puff inhalation spray"),
    ("patch", 1, "patch patche"),
)
PIECES = ("tablet", "puff", "patch")
DOSE_KINDS = frozenset({"mass", "volume", "moles", "units", "drop", *PIECES})
_UNITS: dict[str, tuple[str, float]] = {
    prefix + name: (kind, size)
    for kind, names in _METRIC.items()
    for name in names.split()
    for prefix, size in _PREFIXES.items()
} | {name: (kind, size) for kind, size, names in _OTHER for name in names.split()}
del _UNITS["pm"], _UNITS["dm"], _UNITS["du"], _UNITS["pu"]
_ADVERBS = {"hourly": "h", "daily": "d", "weekly": "wk", "monthly": "mo", "yearly": "y", "annually": "y"}
_N = r"\d{1,15}(?:\.\d{1,9})?(?:e\d{1,2})?"
_UNIT = rf"(?:{'|'.join(sorted(map(re.escape, _UNITS), key=len, reverse=True))})s?(?![a-z\d])"
_TIME = r"(?:min(?:ute)?|h(?:ou)?r|h|day|d|week|wk|month|year|yr)s?\b"
_TO = r"(?: ?- ?| to | or )"
_PER = r"(?: ?/ ?| per | for (?:each|every) )"
_DIVISOR = re.compile(rf"(?:{_PER}| in (?=[\d.]+ ?ml|24 ?h|1 day))(?:({_N}) ?)?({_UNIT}|dose\b)")
MEASURE = (
    rf"(?P<interval>(?:(?P<fewest>[1-9]\d?)(?:{_TO}(?P<most>[1-9]\d?))?[ -]?(?:times?|x|doses?)[ -]?)?"
    rf"(?:(?P<lead>every |each |per |an? |/ ?|in (?=24 ?h|1 day))"
    rf"(?:(?P<shortest>{_N})(?:{_TO}(?P<longest>{_N}))?[ -]?)?(?P<period>{_TIME})"
    rf"|(?P<adverb>{'|'.join(_ADVERBS)})\b))"
    r"|(?P<divided>(?:in|into|as) (?P<doses>[1-9])(?: ?- ?| to | or )?(?P<most_doses>[1-9])? "
    r"(?:divided |equal |separate )?doses)"
    r"|(?P<course>life-?long|for life|indefinitely|(?<=a )single dose)\b"
    r"|(?P<code>\d{1,4}[/.-]\d{1,2}[/.-]\d{2,4}\b|\d{1,2}:\d\d ?[ap]m\b)"
    r"|(?P<name>type|stage|grade|class|factor|phase|chromosome|trisomy|days?|weeks?|cycle|[a-z]{4,10}(?= #))"
    rf" #?(?P<number>\d{{1,3}})(?:{_TO}(?P<last>\d{{1,3}}))?\b(?![.,]\d| times| ?{_UNIT})"
    rf"|(?P<measure>(?P<bound>[<>] ?)?"
    rf"(?:(?P<count>[1-9]) ?x ?(?=\d)|(?P<pieces>[1-9]) (?={_N} ?m?c?g (?:tab|cap|pill)))?"
    rf"(?P<sign>(?<![\w)%] )(?<![\w)%])-|(?<=is )-|(?<=of )-|minus )?(?<![\d.])(?P<low>{_N})"
    rf"(?:(?P<over>/|:| in (?:every )?| out of (?:every )?| of | over )"
    rf"(?P<under>{_N})(?![\d.]{{0,9}} ?{_TIME})"
    rf"|(?P<halved>/[2-4])"
    rf"|(?:[ -]?(?P<low_unit>{_UNIT}))?{_TO}(?P<high>{_N}))?"
    rf"(?:[ -]?(?P<unit>{_UNIT})|(?![a-z\d]))(?P<per>(?:{_DIVISOR.pattern}){{0,3}})"
    r"(?P<age>[ -]olds?\b| of age\b)?"
    r"(?: (?:or|and) (?:(?P<up>more|above|over|higher|greater|older|longer)"
    r"|(?P<down>less|below|under|lower|fewer|younger))\b(?! than))?)"
)
_NAMES = {
    "time": "durations",
    "interval": "frequencies",
    "age": "ages",
    "share": "proportions",
    "length": "sizes",
    "celsius": "temperatures",
}


class Measure(NamedTuple):
    kind: str  # "mass", "time", "interval", "share", "#type" for a numbered thing, or "" for a bare number
    low: float  # in the kind's base unit
    high: float
    shown: str
    written: tuple[float, ...] = ()
    unit: float = 1.0
    per: str = ""  # "mass" for a dose by weight, "area", or "volume" for a concentration
    every: tuple[float, float] | None = None  # the seconds in which a dose is given
    basis: str = ""  # "total" over that time, "dose" for each dose, or "" if it is not said
    pieces: int = 1  # the 2 of "two 500 mg tablets"
    bound: int = 0  # 1 for "at least", -1 for "at most"
    role: str = ""  # "first" or "later" of a dose; "for" of a time; "dosed" of a frequency; the counted noun
    is_rough: bool = False
    label: str = ""  # the term before a bare number, such as "inr"

    @property
    def is_dose(self) -> bool:
        return self.kind in DOSE_KINDS and self.per != "volume"

    @property
    def term(self) -> str:
        """One spelling for equal values."""
        values = "-".join(dict.fromkeys(f"{value:.4g}" for value in (self.low, self.high)))
        return f"{values}{self.kind and ':'}{self.kind}{self.per and '/'}{self.per}"


def measure_of(found: re.Match[str]) -> Measure | None:
    """For a match of MEASURE. None for a date or a time of day."""
    shown = found[0].strip()
    if found["interval"]:
        return _interval(found)
    if found["divided"]:
        fewest, most = int(found["doses"]), int(found["most_doses"] or found["doses"])
        return Measure("interval", DAY / most, DAY / fewest, shown, role="divided")
    if found["course"]:
        days, role = (1, "once") if shown == "single dose" else (36_000, "for")
        return Measure("time", days * DAY, days * DAY, shown, role=role)
    if found["name"]:
        span = float(found["number"]), float(found["last"] or found["number"])
        return Measure(f"#{found['name'].removesuffix('s')}", *span, shown.replace("#", ""), span)
    return _amount(found) if found["measure"] else None


def _interval(found: re.Match[str]) -> Measure:
    size = _unit(found["period"] or _ADVERBS[found["adverb"]])[1]
    shortest = float(found["shortest"] or 1)
    fewest = int(found["fewest"] or 1)
    low = size * shortest / int(found["most"] or fewest)
    high = size * float(found["longest"] or shortest) / fewest
    # "Daily" and "a day" may give a total, and then say nothing of how it is divided.
    is_exact = found["fewest"] or (found["shortest"] and found["lead"] == "every ")
    shown = re.sub(r"^([12]) times", lambda times: ("once", "twice")[int(times[1]) - 1], found[0])
    basis = "" if is_exact else "dose" if found["adverb"] or found["lead"] in ("every ", "each ") else "total"
    return Measure("interval", low, high, shown, unit=size, basis=basis)


def _amount(found: re.Match[str]) -> Measure:
    low = float(found["low"]) * (-1 if found["sign"] else 1) / int((found["halved"] or "/1")[1])
    high = float(found["high"] or low)
    kind, size = _unit(found["unit"] or found["low_unit"])
    written, is_rough = (low, high), False
    if under := float(found["under"] or 0):
        written = (low, under)
        if low > under and found["over"] in ("/", " over "):
            kind, high = "pair", under
        else:
            low = high = low / under
            kind, is_rough = kind or "share", not kind and under <= 10
    low_kind, low_size = _unit(found["low_unit"])
    low, high = low * (low_size if low_kind == kind else size), high * size
    if kind == "fahrenheit":
        kind, low, high = "celsius", (low - 32) / 1.8, (high - 32) / 1.8
    elif kind == "time" and found["age"]:
        kind = "age"
    elif kind == "mass" and size > 400:
        kind = "weight"
    if kind != "pair":
        low, high = sorted((low, high))
    sign = (found["bound"] or " ")[0]
    measure = Measure(
        kind,
        low,
        high,
        shown=found[0].lstrip("<> "),
        written=written,
        unit=size,
        pieces=int(found["count"] or found["pieces"] or 1),
        bound=(sign == ">" or bool(found["up"])) - (sign == "<" or bool(found["down"])),
        is_rough=is_rough,
    )
    for number, name in _DIVISOR.findall(found["per"]):
        measure = _divided(measure, float(number or 1) or 1, name)
    return measure


def _divided(measure: Measure, number: float, name: str) -> Measure:
    if name == "dose":
        return measure._replace(basis="dose")
    kind, size = _unit(name)
    size *= number
    if kind == "time":
        return measure._replace(every=(size, size), basis="total")
    size /= 1e3 if kind == "mass" else 1  # by the kilogram
    return measure._replace(low=measure.low / size, high=measure.high / size, per=kind)


def _unit(name: str | None) -> tuple[str, float]:
    return (_UNITS.get(name) or _UNITS[name.removesuffix("s")]) if name else ("", 1.0)


def agree(first: Measure, second: Measure) -> bool | None:
    """None if the two cannot be compared, as a dose and a duration cannot."""
    if first.kind == second.kind == "interval":
        return _frequencies_agree(first, second)
    if (first.kind, first.per) != (second.kind, second.per):
        return _unlike_kinds_agree(first, second)
    if "once" in (first.role, second.role) and not (first.role and second.role):
        return None  # A single dose stands against a course, and no other time.
    if first.bound * second.bound < 0:
        # "At least 1 g" and "at most 4 g" are two ends of one range.
        return False if _equal(first, second) else None
    if first.is_dose:
        return _doses_agree(first, second)
    if _equal(first, second):
        return True
    if bool(first.bound) != bool(second.bound):
        limit, value = (first, second) if first.bound else (second, first)
        reach = 3 if first.kind == "time" else 1.34
        return _is_within(value, limit) and 1 / reach <= value.low / (limit.low or 1) <= reach
    return False


def is_within_limit(first: Measure, second: Measure) -> bool:
    """Whether one is a limit and the other a value that keeps to it."""
    limit, value = (first, second) if first.bound else (second, first)
    return bool(limit.bound) and not value.bound and limit.kind == value.kind and _is_within(value, limit)


def is_far_from_limit(first: Measure, second: Measure) -> bool:
    """Whether a value lies too far inside a limit for both to be right, as 4 g a day does in 40 g a day."""
    if bool(first.bound) == bool(second.bound) or (first.kind, first.per) != (second.kind, second.per):
        return False
    limit, value = (first, second) if first.bound else (second, first)
    # A starting dose, or what may be one dose of several in a day, lies further below a maximum.
    gap = 10 if value.role == "first" or (limit.every and not value.every) else 5
    if limit.every and value.every:
        limit, value = _daily(limit), _daily(value)
    return (limit.high >= 0.999 * gap * value.high) if limit.bound < 0 else value.low >= gap * limit.low > 0


def difference(first: Measure, second: Measure) -> str:
    """Why two measures that do not agree differ, as a clause."""
    ours, theirs = _shown(first), _shown(second)
    if first.bound * second.bound < 0:
        name = "limits"
    elif first.kind in _NAMES and first.kind == second.kind:
        name = _NAMES[first.kind]
    elif first.is_dose and first.every != second.every and (first.low, first.per) == (second.low, second.per):
        name = "frequencies" if first.every and second.every and first.every[0] > 3600 else "rates"
    elif first.written == second.written and first.pieces == second.pieces:
        name = "units"
    else:
        name = "doses" if first.is_dose else "concentrations" if first.per == "volume" else "numbers"
    return f"the {name} differ: {ours} and {theirs}"


def _shown(measure: Measure) -> str:
    limit = {1: "at least ", -1: "at most ", 0: ""}[measure.bound * (" or " not in measure.shown[-11:])]
    each = " per dose" if measure.is_dose and measure.basis == "dose" and "dose" not in measure.shown else ""
    return f"{limit}{measure.shown}{each}"


def _frequencies_agree(first: Measure, second: Measure) -> bool | None:
    if _equal(first, second):
        return True
    short, long = sorted((first, second), key=lambda measure: (measure.low, measure.high))
    if not long.basis:
        return None if is_within_limit(first, second) else False
    if short.role == long.role == "dosed":
        return None  # The doses decide, as one may be the other's total.
    if long.basis == "dose" and (long.role == "dosed" or short.high < DAY / 6):
        return False
    return long.low <= DAY or short.low > DAY * 1.5 >= long.low / 5


def _doses_agree(first: Measure, second: Measure) -> bool | None:
    bases = {first.basis, second.basis}
    if bases == {"dose", "total"} and not (first.every and second.every):
        return False if _equal(first, second) else None
    if first.every and second.every and first.every != second.every and "total" in bases:
        if max(first.every[1], second.every[1]) <= DAY and _equal(_daily(first), _daily(second)):
            return True
        rates = (Measure("interval", *every, "") for every in (first.every, second.every))
        if _equal(*rates) and _equal(first, second):
            return True
        return None if is_within_limit(_daily(first), _daily(second)) and not _equal(first, second) else False
    counts_one = 1 in (first.pieces, second.pieces)
    if _equal(_whole(first), _whole(second)) or (counts_one and _equal(first, second)):
        return True
    if first.role and second.role and first.role != second.role:
        return None
    periods = [dose.every[1] for dose in (first, second) if dose.every]
    return None if len(periods) == 1 and periods[0] <= 3600 else False  # A rate does not give the amount.


def _whole(dose: Measure) -> Measure:
    return dose._replace(low=dose.low * dose.pieces, high=dose.high * dose.pieces)


def _daily(dose: Measure) -> Measure:
    shortest, longest = dose.every or (DAY, DAY)
    dose = _whole(dose)
    return dose._replace(low=dose.low * DAY / (longest or DAY), high=dose.high * DAY / (shortest or DAY))


def _unlike_kinds_agree(first: Measure, second: Measure) -> bool | None:
    same_number = bool(first.written) and first.written == second.written
    kinds = {first.kind, second.kind}
    if first.is_dose and second.is_dose:
        return False if same_number or first.kind == second.kind else None
    if first.per == second.per == "volume":
        return False if same_number and "" not in kinds else same_number or None
    if kinds == {"share", "mass"} and "volume" in (first.per, second.per):
        share, mass = (first, second) if first.kind == "share" else (second, first)
        return math.isclose(share.low * 1000, mass.low) or None  # 1% is 10 g in a litre.
    if kinds == {"time", "age"}:
        return _equal(first, second) or None
    if kinds == {"mass", "weight"}:
        return _equal(first, second) or (False if same_number else None)
    if "" in kinds or len(kinds) == 1 or "pair" in kinds or any(kind.startswith("#") for kind in kinds):
        return bool({*first.written} & {*second.written}) or None
    return None


def _is_within(value: Measure, limit: Measure) -> bool:
    return value.low >= limit.low if limit.bound > 0 else value.high <= limit.high


def _equal(first: Measure, second: Measure) -> bool:
    """Equal but for rounding, or one a value in the other's range."""
    if _close(first.low, second.low, first, second) and _close(first.high, second.high, first, second):
        return True
    value, span = (first, second) if first.low == first.high else (second, first)
    is_in_span = span.low * 0.999 <= value.low <= span.high * 1.001
    return first.kind != "pair" and value.low == value.high and span.low < span.high and is_in_span


def _close(one: float, other: float, first: Measure, second: Measure) -> bool:
    if math.isclose(one, other, rel_tol=1e-6):
        return True
    if first.kind == "celsius":
        return abs(one - other) < 0.35
    if first.kind.startswith("#") or first.kind == "pair" or (not first.kind and 1900 < one < 2100):
        return False
    gap = abs(one - other) / max(abs(one), abs(other))
    if first.is_rough or second.is_rough:
        return gap <= 0.1
    if first.unit != second.unit and gap <= (0.07 if first.kind in ("time", "interval", "age") else 0.021):
        return True  # Four weeks are a month, and a pound is not a round number of grams.
    return gap <= 0.05 and any(
        math.isclose(round(exact / unit * (1 + 1e-9), place), rounded / unit)
        for exact, rounded, unit in ((one, other, second.unit), (other, one, first.unit))
        for place in range(-3 if gap <= 0.025 else 0, 3)
    )
