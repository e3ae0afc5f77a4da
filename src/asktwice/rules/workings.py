"""Works out what a small model cannot: a dose's arithmetic, and a value against its range."""

import ast
import math
import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import groupby
from operator import add, mul, sub, truediv

from asktwice.rules.asker import Fact, conditions_in, limits_in
from asktwice.rules.clauses import Clause, clauses_of, measures_in, words_in
from asktwice.rules.measures import DAY, PIECES, Measure
from asktwice.rules.spelling import in_plain_numbers, tokens_of

_SALT_FOR_SODIUM = 2.5
_UNIT_NAMES = {
    "mass": {1.0: "g", 1e-3: "mg", 1e-6: "mcg"},
    "volume": {1.0: "L", 1e-3: "mL"},
    "units": {1.0: "units"},
    "moles": {1e-3: "mmol"},
}
_PERIODS = {"7": "day", "52": "week", "12": "month"}
# "3/12" is also a date, a score and a line of an eye chart.
_PERIOD = re.compile(r"(?<![\d/.])(\d{1,2})/(7|52|12)\b(?![/.]\d)")
_NO_PERIOD = re.compile(r"\b(?:on|dated?|dob|va|acuity|vision|scored?|until|from)\W+(?:\w+\W+)?$", re.I)
# In "1 g (2 tablets)" the count explains the dose, and does not multiply it.
_RESTATED = re.compile(
    r"g ?(?:\(|=|,? as |,? i\.?e\.? |,? or )\s?\S+ (?:x )?(?:tab|cap|pill|puff)"
    r"|(?:tab|cap|pill|puff)\w* ?(?:\(|= ?)[\d.,]+ ?\w*g\b(?! each| per| ?/)|\btotal",
    re.I,
)
_RESULT = re.compile(
    r"(?<![\w.])(\d+(?:\.\d+)?)(?:[^\d(\[.]{0,20}[(\[]"
    r"|[^\d.]{0,30}\b(?:range|ref\w*|normal|target|goal)\b[^\d.]{0,12}?)$",
    re.I,
)
_STATISTIC = re.compile(r"\b(?:CI|IQR|[HOR]R|[Mm]edian|[Mm]ean|[Rr]atio of)\b")
_JUDGES = re.compile(
    r"\b(?:high|low|(?:ab)?normal|elevat|rais|reduc|above|below|range|within|fine|hyp[oe]|an?emi|anaemi)",
    re.I,
)
_CONDITION = re.compile(
    r"\b(?:if|when(?:ever)?|once (?!a|d|w|p|e)|unless|provided|should|as long|in case|for|with|after|needed"
    r"|prn)\b",
    re.I,
)
_IF = re.compile(r"(?<![,;:(])(?<!only)(?<!even)(?<! or)(?<! and) if ", re.I)
_BOTH = re.compile(r"\b(?:both|bilateral|each)", re.I)
_SIDES = re.compile(
    r"\b(left|right)(?: (\w+))?\b[^.]{0,30}\b(?:and|&) (?:the |in the )?(?!\1)(?:left|right) (\w+)", re.I
)
_MAY_YIELD = re.compile(r"\d|gram|unit|day|week|doubl|halv", re.I)
_EQUATION = re.compile(r"(?<![\d(])([\d(][\d ().+x×*/÷−-]{2,80})[=≈] ?(\d+(?:\.\d+)?)")
_OPERATORS = str.maketrans("x×÷−", "**/-")
_OPERATIONS = {ast.Add: add, ast.Sub: sub, ast.Mult: mul, ast.Div: truediv}
_TIME = re.compile(r"\d (?:hour|day|week|month|year)s\b")
_SODIUM = re.compile(r"\b(?:[Ss]odium|Na)\b(?! ?(?:chloride|bicarb|valpro))")


def with_periods(text: str) -> str:
    """With "6/52" as "6 weeks"."""

    def period(found: re.Match[str]) -> str:
        is_other = found[2] != "52" and _NO_PERIOD.search(text, max(0, found.start() - 20), found.start())
        return found[0] if is_other else f"{found[1]} {_PERIODS[found[2]]}{'s' * (found[1] != '1')}"

    return _PERIOD.sub(period, text)


def with_workings(
    statement: str, claim: str | None, facts: Sequence[Fact], earlier: Sequence[str] = ()
) -> str:
    """A source's statement, with the working that a claim about it calls for.

    Args:
        statement: As the source gives it.
        claim: What is to be checked, or None for any claim. It picks the sums, and never their results.
        facts: The patient's weight, age and results.
        earlier: The statements before it, which may give the dose that it doubles or halves.
    """
    text = in_plain_numbers(statement)
    asked = measures_in(clauses_of(claim or ""))
    if claim is None or any(measure.kind == "time" for measure in asked):
        text = with_periods(text)
    worked = worked_out(text, facts, earlier) if asked or claim is None else ()
    notes = [each.shown for each in worked if claim is None or _is_asked(each, claim, asked, text)]
    if claim is None or _JUDGES.search(claim):
        notes += _against_ranges(text)
    sides = claim and _BOTH.search(claim) and _SIDES.search(text)
    if sides and sides[2] in (None, "and", sides[3]):
        notes.append("on both sides, bilateral")
    if claim and not facts and not _CONDITION.search(claim):
        text = _with_only(text, {measure.term for measure in asked if measure.is_dose})
    for limit, _, is_met in reversed([*conditions_in(text, facts)]):
        text = f"{text[: limit.end]} ({'applies' if is_met else 'does not apply'} here){text[limit.end :]}"
    if not notes:
        return text
    words = text.rstrip(".")
    return f"{words} (that is {'; '.join(dict.fromkeys(notes))}){text[len(words) :]}"


def equivalents(claim: str, statements: Iterable[str]) -> str:
    """Where the two write one thing in two ways: "0.5 g = 500 mg; adrenaline = epinephrine", or ""."""
    ours = [*_spellings(claim)]
    theirs: dict[Hashable, dict[Hashable, str]] = {}
    for statement in statements if ours else ():
        for meaning, form, written in _spellings(statement):
            theirs.setdefault(meaning, {}).setdefault(form, written)
    pairs = (
        f"{written} = {next(iter(theirs[meaning].values()))}"
        for meaning, form, written in ours
        if meaning in theirs and form not in theirs[meaning]
    )
    return "; ".join(dict.fromkeys(pairs))


def worked_out(statement: str, facts: Sequence[Fact], earlier: Sequence[str] = ()) -> Iterator[Measure]:
    """The doses and lengths of time that follow from a statement, each with its working as `shown`."""
    if not _MAY_YIELD.search(statement):
        return
    clauses = clauses_of(statement)
    weight = next((fact for fact in facts if fact.label == "weight"), None)
    for _, group in groupby(clauses, lambda clause: clause.about):
        same_drug = [*group]
        measures = measures_in(same_drug)
        doses = _doses(measures)
        counted = [] if _RESTATED.search(statement) else [*_counted(measures)]
        derived = [*counted, *dissolved(measures), *_changed(same_drug, earlier)]
        if weight:
            derived += [_by_weight(d, weight, doses) for d in doses if d.per == "mass" and "k" in d.shown]
        yield from derived
        for dose in derived or doses:
            yield from _by_day(dose, measures)
    courses = [m for m in measures_in(clauses) if m.kind == "time" and m.role == "for"]
    if len(courses) > 1 and any("LATER" in clause.marks for clause in clauses):
        total = sum(course.high for course in courses)
        yield Measure("time", total, total, f"{total / DAY:g} days in total", unit=DAY, role="for")
    if _SODIUM.search(statement) and "salt" not in statement.lower():
        for dose in (m for m in measures_in(clauses) if m.kind == "mass" and not m.per):
            salt = _scaled(dose, _SALT_FOR_SODIUM)
            yield salt._replace(shown=f"{_amount(dose)} of sodium, or {salt.shown} of salt", label="salt")


def results_in(claim: str) -> Iterator[str]:
    """The result of each sum that a claim writes out and gets right, as in "(140 - 80) x 60 / 108 = 33"."""
    for found in _EQUATION.finditer(claim):
        try:
            value = _value_of(ast.parse(found[1].translate(_OPERATORS).strip(), mode="eval").body)
        except (SyntaxError, KeyError, ArithmeticError):
            continue
        if math.isclose(value, float(found[2]), rel_tol=0.02):
            yield found[2]


def _value_of(node: ast.expr) -> float:
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        return node.value
    if not isinstance(node, ast.BinOp):
        raise SyntaxError
    return float(_OPERATIONS[type(node.op)](_value_of(node.left), _value_of(node.right)))


def _is_asked(worked: Measure, claim: str, asked: list[Measure], text: str) -> bool:
    """A daily total is shown only where the claim gives some dose that the statement does not."""
    if worked.label == "salt":
        return "salt" in claim.lower()
    given = {measure.term for measure in measures_in(clauses_of(text))}
    return any(
        each.kind == worked.kind and (worked.label != "day" or each.term not in given) for each in asked
    )


def _with_only(text: str, doses: set[str]) -> str:
    """A model lets a claim drop the "if" that a dose depends on, but not an "only if"."""
    before, *after = _IF.split(text, maxsplit=1)
    is_dosed = after and doses and any(m.term in doses for m in measures_in(clauses_of(before)))
    is_advised = is_dosed and not any(clause.is_negative for clause in clauses_of(before))
    return f"{before} only if {after[0]}" if is_advised else text


def _doses(measures: list[Measure]) -> list[Measure]:
    return [measure for measure in measures if measure.is_dose and measure.kind in _UNIT_NAMES]


def _counted(measures: list[Measure]) -> Iterator[Measure]:
    """A strength times a count of tablets."""
    strengths = [m for m in measures if m.kind in ("mass", "units") and not m.per and not m.bound]
    if len(strengths) != 1:
        return
    [strength] = strengths
    counts = [m for m in measures[measures.index(strength) :] if m.kind in PIECES and m.high != 1]
    if strength.pieces > 1:
        counts = [strength._replace(low=strength.pieces, high=strength.pieces)]
    for count in counts:
        dose = _scaled(strength, count.low, count.high)._replace(
            every=count.every, bound=count.bound, basis=count.basis
        )
        period = " a day" if count.bound and count.every == (DAY, DAY) else _how_often(measures)
        yield dose._replace(shown="at most " * (count.bound < 0) + dose.shown + period, label=count.kind)


def dissolved(measures: list[Measure]) -> Iterator[Measure]:
    """What a volume of a solution holds, or the volume that holds a dose."""
    solutions = [m for m in measures if m.kind == "mass" and m.per == "volume"]
    if len(solutions) == 1 and (strength := solutions[0]).low:
        for dose in (m for m in measures if m.is_dose and not m.per and m.kind in ("mass", "volume")):
            if dose.kind == "volume":
                yield _scaled(dose._replace(kind="mass", unit=strength.unit), strength.low)
            else:
                yield _scaled(dose._replace(kind="volume", unit=1e-3), 1 / strength.low)


def _changed(clauses: list[Clause], earlier: Sequence[str]) -> Iterator[Measure]:
    """The dose after "double the amlodipine"."""
    words = words_in(clause for clause in clauses if clause.is_plain and not clause.is_negative)
    factor = 2 if "double" in words else 0.5 if "halve" in words else 0
    drugs = clauses[0].about
    if factor and drugs and not any(m.is_dose for m in measures_in(clauses)):
        given = measures_in(c for text in earlier for c in clauses_of(text) if c.about == drugs)
        for dose in _doses(given)[-1:]:
            changed = _scaled(dose, factor)
            yield changed._replace(shown=f"now {changed.shown}")


def _by_weight(dose: Measure, weight: Fact, doses: list[Measure]) -> Measure:
    whole = _scaled(dose._replace(per=""), weight.value)
    for cap in doses:
        is_alike = (cap.kind, cap.basis == "total") == (dose.kind, dose.basis == "total")
        if cap.bound < 0 and not cap.per and is_alike and 0 < cap.high < whole.high:
            whole = _scaled(whole, min(1, cap.high / (whole.low or 1)), cap.high / whole.high)
    period = " a day" if dose.basis == "total" and dose.every == (DAY, DAY) else ""
    return whole._replace(shown=f"{whole.shown}{period} at {weight.shown}", label="weight")


def _by_day(dose: Measure, measures: list[Measure]) -> Iterator[Measure]:
    """The day's total of a dose that is repeated, or each part of a total that is divided."""
    intervals = [m for m in measures if m.kind == "interval" and 3600 < m.low <= m.high < DAY]
    if not dose.every or dose.per or len(intervals) != 1:
        return
    fewest, most = DAY / intervals[0].high, DAY / intervals[0].low
    if dose.every == (DAY, DAY) and dose.basis == "total" and not dose.bound:
        each = _scaled(dose, 1 / most, 1 / fewest)
        every = intervals[0].low, intervals[0].high
        yield each._replace(shown=each.shown + _how_often(intervals), every=every, basis="", label="day")
    elif dose.every[1] < DAY:
        total = _scaled(dose, fewest, most)._replace(every=(DAY, DAY), basis="total", label="day")
        yield total._replace(shown=f"{total.shown} a day in total")


def _how_often(measures: list[Measure]) -> str:
    match [measure for measure in measures if measure.kind == "interval"]:
        case [interval] if "doses" not in interval.shown:
            return f" {interval.shown}"
        case [interval] if interval.low == interval.high:
            return f" {DAY / interval.low:g} times a day"
    return " a dose"


def _scaled(dose: Measure, low: float, high: float | None = None) -> Measure:
    scaled = dose._replace(low=dose.low * low, high=dose.high * (high or low), pieces=1, written=(), label="")
    return scaled._replace(shown=_amount(scaled))


def _amount(dose: Measure) -> str:
    names = _UNIT_NAMES[dose.kind]
    size = dose.unit if dose.unit in names else min(names, key=lambda size: size != 1e-3)
    values = dict.fromkeys(f"{float(f'{value / size:.4g}'):.10g}" for value in (dose.low, dose.high))
    return f"{' to '.join(values)} {names[size]}"


def _against_ranges(text: str) -> Iterator[str]:
    """Whether each result lies within the range that follows it."""
    for limit in () if _STATISTIC.search(text) else limits_in(text):
        found = _RESULT.search(text, max(0, limit.start - 60), limit.start)
        if found and not _TIME.search(text, found.start(), limit.end + 8):
            value = float(found[1])
            verdict = "normal" if limit.holds(value) else "too high" if value > limit.high else "too low"
            yield f"{found[1]} is {verdict}"


def _spellings(text: str) -> Iterator[tuple[Hashable, Hashable, str]]:
    """What each quantity or drug means, the unit or name that it is given in, and its words."""
    for token in tokens_of(text):
        if token.is_drug:
            yield token.term, token.written, token.written
        elif found := token.measure:
            meaning = (found.term, found.per, found.every, found.basis, found.bound, found.pieces, found.role)
            yield meaning, found.unit, token.written
