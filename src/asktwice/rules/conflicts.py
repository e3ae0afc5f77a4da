"""Differences of dose, number, unit or negation, which entailment models often overlook."""

from collections import defaultdict

from asktwice.prose.words import spelled_out
from asktwice.rules.negations import contradicts
from asktwice.rules.quantities import AMOUNTS, Quantity, quantities_in

_Key = tuple[str, tuple[str, ...]]


def factual_conflict(first: str, second: str) -> str | None:
    """Why `first` and `second`, two answers to one question, cannot both hold; or None.

    Detail in only one of them is no conflict. The reason quotes nothing but numbers, so it may be stored
    where text may not.
    """
    first, second = spelled_out(first).strip(), spelled_out(second).strip()
    ours, theirs = quantities_in(first), quantities_in(second)
    return (
        _unmatched(ours, theirs)
        or _rearranged(ours, theirs)
        or ("one answer denies what the other affirms" if contradicts(first, second) else None)
    )


def _unmatched(ours: list[Quantity], theirs: list[Quantity]) -> str | None:
    """Each text gives a quantity that the other lacks, and the two measure the same thing."""
    only_ours, only_theirs = _lacking(ours, theirs), _lacking(theirs, ours)
    by_family = {_family(quantity): quantity for quantity in reversed(only_theirs)}
    by_number = {quantity.written: quantity for quantity in only_theirs if not quantity.kind.startswith("#")}
    for mine in only_ours:
        if other := by_family.get(_family(mine)):
            return _reason(mine, other)
        if (other := by_number.get(mine.written)) and _is_measured(mine) and _is_measured(other):
            return _reason(mine, other)
    # A bare "7" answers the same question as "10 days".
    if len(ours) == len(theirs) == len(only_ours) == len(only_theirs) == 1:
        kinds = sorted((ours[0].kind, theirs[0].kind))
        if not kinds[0] or not (kinds[0].startswith("#") or _is_measured(ours[0]) or _is_measured(theirs[0])):
            return _reason(ours[0], theirs[0])
    return None


def _lacking(ours: list[Quantity], theirs: list[Quantity]) -> list[Quantity]:
    keys = {_key(quantity) for quantity in theirs}
    written = {quantity.written for quantity in theirs}
    without_unit = {quantity.written for quantity in theirs if not _is_measured(quantity)}
    return [
        quantity
        for quantity in ours
        if _key(quantity) not in keys
        and quantity.written not in (without_unit if _is_measured(quantity) else written)
    ]


def _rearranged(ours: list[Quantity], theirs: list[Quantity]) -> str | None:
    """The same numbers, but swapped between their subjects or on opposite sides of a limit."""
    bounds = {(_key(quantity), quantity.bound) for quantity in theirs}
    for mine in ours:
        if mine.bound and (_key(mine), -mine.bound) in bounds and (_key(mine), mine.bound) not in bounds:
            return f"one answer says above {_shown(mine)} and the other below"
    first, second = _by_subject(ours), _by_subject(theirs)
    swapped = [
        subject for subject in first.keys() & second.keys() if first[subject].isdisjoint(second[subject])
    ]
    return "the same numbers are given for different things" if len(swapped) > 1 else None


def _by_subject(quantities: list[Quantity]) -> dict[tuple[str, str], set[_Key]]:
    grouped = defaultdict(set)
    for quantity in quantities:
        grouped[quantity.subject, quantity.kind].add(_key(quantity))
    return grouped


def _key(quantity: Quantity) -> _Key:
    # Rounding absorbs the error of converting; 100.4 °F is 38.0 °C, and 101 °F is 38.3 °C.
    form = ".1f" if quantity.kind == "celsius" else ".5g"
    return quantity.kind, tuple(format(value, form) for value in quantity.values)


def _family(quantity: Quantity) -> str:
    """Doses compare with doses and concentrations with concentrations, whatever their units."""
    measured, _, per = quantity.kind.partition("/")
    if measured not in AMOUNTS:
        return quantity.kind
    return "concentration" if per == "volume" else f"amount of {measured}"


def _is_measured(quantity: Quantity) -> bool:
    return quantity.kind.partition("/")[0] in (
        *AMOUNTS,
        "time",
        "interval",
        "length",
        "pressure",
        "share",
        "celsius",
    )


def _reason(first: Quantity, second: Quantity) -> str:
    if first.kind == second.kind == "interval":
        return "the frequencies differ"
    if first.written == second.written:
        return f"the units of {_shown(first)} differ"
    return f"the numbers differ: {_shown(first)} and {_shown(second)}"


def _shown(quantity: Quantity) -> str:
    return "–".join(f"{number:.12g}" for number in quantity.written)
