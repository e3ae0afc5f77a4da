"""Whether two measures agree, differ, or measure different things."""

import math

from asktwice.rules.measures import DAY, Measure

_NAMES = {
    "time": "durations",
    "interval": "frequencies",
    "age": "ages",
    "share": "proportions",
    "length": "sizes",
    "celsius": "temperatures",
}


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
    if {first.basis, second.basis} == {"dose", "total"} and not (first.every and second.every):
        return False if _equal(first, second) else None
    if (
        first.every
        and second.every
        and first.every != second.every
        and "total" in (first.basis, second.basis)
    ):
        if max(first.every[1], second.every[1]) <= DAY and _equal(_daily(first), _daily(second)):
            return True
        if _equal(_rate_only(first), _rate_only(second)) and _equal(first, second):
            return True
        return None if is_within_limit(_daily(first), _daily(second)) and not _equal(first, second) else False
    if _equal(_whole(first), _whole(second)) or (
        1 in (first.pieces, second.pieces) and _equal(first, second)
    ):
        return True
    if first.role and second.role and first.role != second.role:
        return None
    periods = [dose.every[1] for dose in (first, second) if dose.every]
    return None if len(periods) == 1 and periods[0] <= 3600 else False  # A rate does not give the amount.


def _whole(dose: Measure) -> Measure:
    return dose._replace(low=dose.low * dose.pieces, high=dose.high * dose.pieces)


def _rate_only(dose: Measure) -> Measure:
    shortest, longest = dose.every or (0, 0)
    return Measure("interval", shortest, longest, "")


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
    if first.kind == "pair":
        return False
    return any(
        value.low == value.high
        and span.low < span.high
        and span.low * 0.999 <= value.low <= span.high * 1.001
        for value, span in ((first, second), (second, first))
    )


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
    return gap <= 0.05 and (
        _rounds_to(one, other, second.unit, gap) or _rounds_to(other, one, first.unit, gap)
    )


def _rounds_to(exact: float, rounded: float, unit: float, gap: float) -> bool:
    places = (2, 1, 0, -1, -2, -3) if gap <= 0.025 else (2, 1, 0)
    return any(math.isclose(round(exact / unit * (1 + 1e-9), place), rounded / unit) for place in places)
