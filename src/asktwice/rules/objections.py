"""The drugs, numbers, units and routes of a claim that its evidence cannot yield."""

import math
import re
from collections.abc import Iterator, Sequence, Set
from itertools import combinations
from typing import NamedTuple

from asktwice.rules.asker import Fact, conditions_in, limits_in
from asktwice.rules.clauses import Clause, Subjects, clauses_of, differ_in_subject, is_rejected, measures_in
from asktwice.rules.drugs import could_be_a_name, look_alike
from asktwice.rules.measures import PIECES, Measure, agree, difference, is_within_limit
from asktwice.rules.vocabulary import ROUTES, overlaps
from asktwice.rules.workings import dissolved, results_in, with_periods, worked_out

_BRANCH = re.compile(r";|,? \b(?:otherwise|but|whereas)\b|, (?:and|or)\b", re.I)
_SPEAKS_OF_STRENGTH = re.compile(r"\b(?:tab|cap|pill|strength)", re.I)
# Such a claim may rest on more steps of arithmetic than the rule takes.
_WORKS_IT_OUT = re.compile(
    r"\b(?:total|adds? up|in all|altogether|course|would|that['’]s|cap(?:ped)?\b|by \d|\d+ ?(?:kg|lb)"
    r"|in \w+ doses|(?:day|week|month)s?(?: of|['’]s? worth))",
    re.I,
)
_IF = re.compile(r"\b(?:if|when|unless|provided)\b", re.I)
_AMOUNT = re.compile(r"(?P<number>[\d.]+) ?(?P<unit>[^\W\d]+)\b(?<!to)")
_NOT_CURRENT = re.compile(
    r"\b(?:was|were|had|took|been|prior|previous\w*|before|home|admission|until|if|when|after|once|stop\w*"
    r"|discontinu\w*|held|hold|not|no|never|avoid|instead|replac\w*|switch\w*|used|takes|taken|history"
    r"|started|given|received)\b",
    re.I,
)
_STOPPED_LIST = re.compile(
    r"(?:^|[.:] )(?:(?:\w+ ){0,2}(?:stopped|discontinued|ceased|stop taking|do not take)"
    r"(?: (?:these|the following))?(?: (?:med\w+|drugs|tablets))?|on hold): [^:]*$"
    r"|status: (?:stopped|discontinued|cancelled|on.hold)\b",
    re.I,
)
_MAY_GO_ON = re.compile(
    r"\b(?:until|resum|restart|re-start|then|before|prior|for \d|sudden|abrupt|may\b|can\b|should be|in \d"
    r"|after \d|favou?r|instead|switch|on day|not stop|never stop)",
    re.I,
)
_COMPARES = re.compile(
    r"\b(?:by|los[ts]\w*|gain\w*|more|less|total\w*|in all|altogether|extra|further|differ\w*|than|left|up"
    r"|down|below|above|after|before|later|a day|daily)\b",
    re.I,
)
# Each value is held against every other, so the rest of a longer claim is left to the checker.
_LONGEST_CLAIM = 2000
_MOST_SIZES = 40


class Objection(NamedTuple):
    blamed: str
    """The claim's value, drug or route, in the rule's spelling."""
    statement: int | None = None
    """The place of the statement that rules it out. With None the rule is not sure: it only lacks it."""
    reason: str = ""
    """What differs, with the claim's value first."""


class _Line(NamedTuple):
    """A clause of the evidence."""

    statement: int
    clause: Clause
    subjects: Subjects


class _Value(NamedTuple):
    statement: int
    measure: Measure
    subjects: Subjects
    own_drugs: frozenset[str] = frozenset()
    """Those that its very clause names."""
    is_strength: bool = False
    """Of a tablet, where the dose is several or half of one."""
    unmet: str = ""
    """The condition that it is given under, if the patient does not meet it."""


def objections(
    claim: str, before: str, statements: dict[int, str], facts: Sequence[Fact], named: Set[str]
) -> list[Objection]:
    """All in a claim that the statements do not yield, with what they surely rule out first.

    Args:
        claim: One sentence or table cell, with its headings.
        before: The sentence or question before it, which may name its drug.
        statements: The evidence by place, that which bears most on the claim first.
        facts: The patient's weight, age and results.
        named: Those of the claim's drugs and numbers that stand anywhere in the sources or the question.
    """
    claim = claim[-_LONGEST_CLAIM:]
    clauses = clauses_of(claim)
    lines = [
        _Line(place, clause, _only_subjects(statements.get(place - 1, "")) | clause.subjects)
        for place, text in statements.items()
        for form in dict.fromkeys([text, with_periods(text)])
        for clause in clauses_of(form)
    ]
    values = _values(statements, lines, facts) if measures_in(clauses) else []
    named = {*named, *results_in(claim)}
    found: list[Objection] = []
    for clause in clauses:
        subjects = _only_subjects(before) | clause.subjects
        if not clause.drugs and any(could_be_a_name(t.written) for t in clause.tokens if t.term.islower()):
            subjects.pop("drug", None)  # Its dose may be that of a drug that is not known here.
        found += _drugs(clause, clauses, lines, named)
        found += _routes(clause, subjects, lines)
        found += _stopped(clause, claim, statements)
        for measure in clause.measures:
            # A warning may name a value that the source does not, as "never take it daily" does.
            if not is_rejected(measure, clause) and (measure.bound or not clause.is_negative):
                found += _measure(claim, measure, clause, subjects, values, named)
    return sorted(found, key=lambda each: each.statement is None)


def _only_subjects(text: str) -> Subjects:
    """The drug and the age group of a text that names just one."""
    named: Subjects = {}
    for clause in clauses_of(text):
        for kind, names in clause.subjects.items():
            named[kind] = named.get(kind, frozenset()) | names
    return {kind: names for kind, names in named.items() if len(names) == 1}


def _values(statements: dict[int, str], lines: list[_Line], facts: Sequence[Fact]) -> list[_Value]:
    """All that the statements give or yield, each with the drug and the age group that it is for."""
    values: list[_Value] = []
    for place, text in statements.items():
        earlier = [statements[each] for each in sorted(statements) if each < place]
        derived, unmet = [*worked_out(text, facts, earlier)], _unmet(text, facts)
        is_counted = any(measure.label == "tablet" and not measure.bound for measure in derived)
        subjects = _only_subjects(statements.get(place - 1, "")) | _only_subjects(text)
        worked = [_Value(place, measure, subjects, unmet=unmet.get("", "")) for measure in derived]
        # A reason names the first rival, so a day's total comes after the source's own words.
        values += [value for value in worked if value.measure.label != "day"]
        for _, clause, its_subjects in (line for line in lines if line.statement == place):
            # A clause drops its times of day where it has another frequency.
            times = (t.measure for t in clause.tokens if t.measure and t.measure.role == "time of day")
            for each in (*clause.measures, *times):
                is_strength, why = is_counted and each.kind == "mass", unmet.get(each.term, "")
                values.append(_Value(place, each, its_subjects, clause.drugs, is_strength, why))
        values += [value for value in worked if value.measure.label == "day"]
    # A bottle's strength often stands far from its doses.
    solutions = [*dict.fromkeys(each.measure for each in values if each.measure.per == "volume")][:2]
    return values + [
        value._replace(measure=dose)
        for value in values
        for solution in solutions
        for dose in dissolved([solution, value.measure])
        if value.measure.kind == "volume"
    ]


def _unmet(text: str, facts: Sequence[Fact]) -> dict[str, str]:
    """The doses that a statement gives only under a condition that the patient does not meet, with why.

    The empty term stands for the statement as a whole.
    """
    reasons: dict[str, list[str]] = {}
    for branch in _BRANCH.split(text) if facts else ():
        conditions, clauses, reason = [*conditions_in(branch, facts)], clauses_of(branch), ""
        is_plain = not any(clause.is_negative or clause.marks & {"UNSURE", "WITHOUT"} for clause in clauses)
        if conditions and is_plain and not any(is_met for *_, is_met in conditions):
            limit, fact, _ = conditions[0]
            reason = f"it is for {fact.label} {limit.written}, and the patient's is {fact.shown}"
        for term in ["", *(each.term for each in measures_in(clauses) if each.is_dose)]:
            reasons.setdefault(term, []).append(reason)
    return {term: found[0] for term, found in reasons.items() if all(found)}


def _measure(
    claim: str, measure: Measure, clause: Clause, subjects: Subjects, values: list[_Value], named: Set[str]
) -> Iterator[Objection]:
    ours = _comparable(claim, measure, subjects, values)
    is_plain = not _WORKS_IT_OUT.search(claim)
    if agreeing := [value for value in ours if agree(measure, value.measure)]:
        reasons = [_misread(claim, measure, value, ours) for value in agreeing]
        if measure.is_dose and all(reasons) and is_plain:
            yield Objection(measure.shown, agreeing[0].statement, reasons[0])
        elif measure.kind == "time" and _is_from_elsewhere(measure, agreeing[0], ours):
            yield Objection(measure.shown)
    elif not (_COMPARES.search(claim) and _is_a_difference(measure, ours)):
        rivals = [value for value in ours if _is_rival(measure, clause, subjects, value)]
        is_sure = is_plain and not _may_follow(measure, rivals, ours, claim)
        if rival := next((value for value in rivals if not value.unmet and is_sure), None):
            blamed = _blamed(measure, rival.measure)
            yield Objection(blamed, rival.statement, difference(measure, rival.measure))
        elif _is_new(measure, ours, named) and not _explains(measure, claim, ours):
            yield Objection(measure.shown)


def _comparable(claim: str, measure: Measure, subjects: Subjects, values: list[_Value]) -> list[_Value]:
    """The values that could bear a measure out."""
    if measure.is_dose or measure.role == "dosed":
        values = [value for value in values if not differ_in_subject(subjects, value.subjects)]
    if measure.kind == "interval" and not measure.basis:  # A day's total would agree with any frequency.
        return [value for value in values if value.measure.basis != "total"]
    if measure.kind == "time" and not measure.bound:  # "Within a week" yields no other length of time.
        return [value for value in values if not value.measure.bound or value.measure.term == measure.term]
    on_salt = {value.statement for value in values if value.measure.label == "salt"}
    if on_salt and measure.kind == "mass" and "salt" in claim.lower():
        return [value for value in values if value.statement in on_salt]
    return values


def _is_from_elsewhere(measure: Measure, agreeing: _Value, values: list[_Value]) -> bool:
    """Whether the best line sets another limit, and only a line on something else has this one."""
    best = (each.measure for each in values if each.statement == values[0].statement)
    is_opposed = any(other.bound == measure.bound != 0 and agree(measure, other) is False for other in best)
    return is_opposed and agreeing.statement != values[0].statement


def _explains(measure: Measure, claim: str, values: list[_Value]) -> bool:
    """Whether it only spaces out a frequency that is borne out: "five times a day, three-hourly"."""
    others = [m for m in measures_in(clauses_of(claim)) if m.kind == "interval" and m.low > measure.high]
    is_hourly = measure.kind == "interval" and measure.unit == 3600
    return is_hourly and any(agree(m, value.measure) for m in others if not m.basis for value in values)


def _is_new(measure: Measure, values: list[_Value], named: Set[str]) -> bool:
    """Whether it is worth a doubt that no value agrees. "Half" and "a month" are often only ways to speak."""
    if not measure.kind:
        return measure.low != 1 and f"{measure.low:g}" not in named
    if measure.kind == "share":
        sizes = [value.measure.high for value in values if value.measure.high]
        ratios = (each for low, high in _pairs(sizes) for each in (low / high, 1 - low / high))
        return not measure.is_rough and not any(abs(ratio - measure.high) < 0.005 for ratio in ratios)
    if measure.kind == "interval":
        nearest = [*dict.fromkeys(value.statement for value in values)][:2]
        is_opposed = any(agree(measure, v.measure) is False for v in values if v.statement in nearest)
        return is_opposed and (measure.basis != "total" or measure.role == "dosed")
    return measure.is_dose or measure.kind == "time" or any(f"{n:g}" not in named for n in measure.written)


def _may_follow(dose: Measure, rivals: list[_Value], values: list[_Value], claim: str) -> bool:
    """Whether it may be a few times a rival, half of one under a condition, or for an unknown weight."""
    is_by_weight = not dose.per and any(value.measure.per == "mass" for value in values)
    if is_by_weight and not any(value.measure.label == "weight" for value in values):
        return True
    for other in (value.measure for value in rivals if dose.is_dose and value.measure.label != "day"):
        factors = [*range(2, 9)] * (dose.every != other.every) + [0.5] * bool(_IF.search(claim))
        if any(math.isclose(dose.high, factor * other.high) for factor in factors):
            return True
    return False


def _blamed(ours: Measure, theirs: Measure) -> str:
    """The number of a dose whose unit is right, the unit where the number is, or else all of it."""
    if ours.kind != "interval" and (amount := _AMOUNT.match(ours.shown)):
        if ours.written == theirs.written:
            return amount["unit"] if ours.unit != theirs.unit else ours.shown[amount.end() :] or ours.shown
        return amount["number"] if ours.unit == theirs.unit else amount[0]
    return ours.shown


def _misread(claim: str, dose: Measure, value: _Value, values: list[_Value]) -> str:
    """Why a dose is wrong though the source writes it, or ""."""
    beside = [each.measure for each in values if each.statement == value.statement]
    salts = [each for each in beside if each.label == "salt"]
    if salts and "salt" in claim.lower() and "sodium" not in claim.lower() and value.measure not in salts:
        return f"salt is not sodium: the source gives {salts[0].shown}"
    if value.is_strength and dose.every and dose.pieces == 1 and not _SPEAKS_OF_STRENGTH.search(claim):
        whole = next(each for each in beside if each.label == "tablet")
        if not any(each.kind in PIECES for each in measures_in(clauses_of(claim))):
            return f"the doses differ: {dose.shown} and {whole.shown}"
    if value.unmet and not _IF.search(claim) and not any(limits_in(claim)):
        return f"the dose of {dose.shown} does not apply: {value.unmet}"
    return ""


def _is_a_difference(measure: Measure, values: list[_Value]) -> bool:
    """Whether two values add up to it, or lie that far apart. A table's row may give them with no unit."""
    alike = [v.measure.high for v in values if (v.measure.kind, v.measure.per) == (measure.kind, measure.per)]
    best = (value.measure for value in values if value.statement == values[0].statement)
    bare = [each.high for each in best if each.kind[:1] in ("", "#")]
    return measure.kind != "interval" and any(
        math.isclose(result, wanted)
        for sizes, wanted in ((alike, measure.high), (bare, max(measure.written, default=-1)))
        for low, high in _pairs(sizes)
        for result in (high - low, high + low)
    )


def _pairs(sizes: list[float]) -> Iterator[tuple[float, float]]:
    return combinations(sorted([*dict.fromkeys(sizes)][:_MOST_SIZES]), 2)


def _is_rival(measure: Measure, clause: Clause, subjects: Subjects, value: _Value) -> bool:
    """Whether it is plainly the source's value for the same thing."""
    other = value.measure
    if (measure.kind, measure.per) != (other.kind, other.per) or agree(measure, other) is not False:
        return False
    if measure.bound != other.bound and (measure.bound or is_within_limit(measure, other)):
        return False
    if measure.kind == "interval":
        return bool(clause.drugs & value.own_drugs) and measure.role == other.role == "dosed"
    is_count = measure.kind in (*PIECES, "drop")
    if not measure.is_dose or is_count or (measure.basis == "total" and not other.every):
        return False
    # A value for another drug or age group was set aside before.
    return measure.written == other.written or bool({"drug", "age"} & subjects.keys() & value.subjects.keys())


def _routes(clause: Clause, subjects: Subjects, lines: list[_Line]) -> Iterator[Objection]:
    """It is sure where the claim and the source each name the drug beside its route."""
    is_given = clause.stance == "USE" or any(each.is_dose for each in clause.measures)
    for route in sorted(ROUTES.intersection(clause.words)) if not clause.is_negative else ():
        given = [(line, other) for line in lines for other in sorted(ROUTES.intersection(line.clause.words))]
        given = [(line, other) for line, other in given if not differ_in_subject(subjects, line.subjects)]
        if given and not any(overlaps(route, other) for _, other in given):
            ours = clause.written(route)
            rivals = (
                Objection(ours, line.statement, f"the routes differ: {ours} and {line.clause.written(other)}")
                for line, other in given
                if is_given and clause.about & line.clause.about and not line.clause.is_negative
            )
            yield next(rivals, Objection(ours))


def _stopped(clause: Clause, claim: str, statements: dict[int, str]) -> Iterator[Objection]:
    """A drug that the claim gives as current, where the sources' last word on it is that it was stopped."""
    if clause.stance not in ("USE", "CONTINUE") or _NOT_CURRENT.search(claim):
        return
    for drug in sorted(clause.drugs):
        naming = [at for at, text in statements.items() if any(drug in c.drugs for c in clauses_of(text))]
        last = max(naming, default=-1)
        text = statements.get(last, "")
        ours = [each for each in clauses_of(text) if drug in each.drugs]
        is_stopped = _STOPPED_LIST.search(text) or (ours and all(each.stance == "STOP" for each in ours))
        following = f"{text} {statements.get(last + 1, '')}"
        if is_stopped and not _MAY_GO_ON.search(following) and not _IF.search(text):
            name = clause.written(drug)
            yield Objection(name, last, f"the advice differs: to take {name}, and that it is stopped")


def _drugs(clause: Clause, claim: list[Clause], lines: list[_Line], named: Set[str]) -> Iterator[Objection]:
    """A drug that no source names. It is sure if one names a drug much like it, or another at that dose."""
    in_claim = {drug for each in claim for drug in each.drugs}
    doses = {measure.term for measure in clause.measures if measure.is_dose}
    for ours in sorted(clause.written(drug) for drug in clause.drugs - named):
        rivals = (
            Objection(ours, line.statement, f"the drugs differ: {ours} and {theirs}")
            for line in lines
            for theirs in sorted(map(line.clause.written, line.clause.drugs - in_claim))
            if look_alike(ours, theirs) or doses & {measure.term for measure in line.clause.measures}
        )
        yield next(rivals, Objection(ours))
