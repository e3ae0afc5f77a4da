"""A drug, dose or unit of a claim that its evidence cannot yield. The rule objects only when it is sure."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from asktwice.rules.asker import Fact, conditions_in, limits_in
from asktwice.rules.clauses import Clause, clauses_of, differ_in_subject
from asktwice.rules.corrections import is_rejected
from asktwice.rules.drugs import look_alike
from asktwice.rules.measures import Measure
from asktwice.rules.values import agree, difference
from asktwice.rules.workings import PIECES, with_periods, worked_out

_Subjects = dict[str, frozenset[str]]
_BRANCH = re.compile(r";|,? \b(?:otherwise|but|whereas)\b|, (?:and|or)\b", re.I)
_SPEAKS_OF_STRENGTH = re.compile(r"\b(?:tab|cap|pill|strength)", re.I)
_SALT = re.compile(r"\bsalt\b", re.I)


class Objection(NamedTuple):
    statement: int
    """The place of the statement that bears on the claim."""
    reason: str
    """What differs, with the claim's value first."""
    blamed: str
    """The claim's value or drug, in the rule's spelling."""


class _Value(NamedTuple):
    statement: int
    measure: Measure
    subjects: _Subjects
    barred: str = ""
    """Why it is no dose to give, though the source writes it."""


def objection(
    claim: str,
    before: str,
    statements: dict[int, str],
    facts: Sequence[Fact],
    is_named: Callable[[str], bool],
) -> Objection | None:
    """The first thing in a claim that the statements rule out, or None.

    Args:
        claim: One sentence or table cell, with its headings.
        before: The sentence or question before it, which may name its drug.
        statements: The evidence by place, that which bears most on the claim first.
        facts: The patient's weight, age and results.
        is_named: Whether a drug is named anywhere in the sources or the question.
    """
    clauses = clauses_of(claim)
    if not any(clause.measures or clause.drugs for clause in clauses):
        return None
    values = _values(statements, facts)
    inherited = _only_subjects(clauses_of(before))
    found = (
        each
        for clause in clauses
        for each in (
            *_drugs(clause, clauses, statements, is_named),
            *_measures(claim, clause, inherited | clause.subjects, values),
        )
    )
    return next(found, None)


def _values(statements: dict[int, str], facts: Sequence[Fact]) -> list[_Value]:
    """All that the statements give or yield, each with the drug and the age group that it is for."""
    values: dict[int, list[_Value]] = {}
    earlier: list[str] = []
    for place, text in sorted(statements.items()):
        clauses = clauses_of(text)
        inherited = _only_subjects(clauses_of(statements.get(place - 1, "")))
        derived = [*worked_out(text, facts, earlier)]
        is_counted = any(measure.label == "tablet" and not measure.bound for measure in derived)
        ruled_out = _ruled_out(text, facts)
        values[place] = [
            _Value(
                place,
                measure,
                inherited | clause.subjects,
                ruled_out.get(measure.term) or ("strength" if is_counted and measure.kind == "mass" else ""),
            )
            for clause in [*clauses, *clauses_of(with_periods(text))]
            for measure in clause.measures
        ]
        subjects = inherited | _only_subjects(clauses)
        values[place][:0] = [_Value(place, measure, subjects) for measure in derived]
        earlier.append(text)
    return [value for place in statements for value in values[place]]


def _only_subjects(clauses: list[Clause]) -> _Subjects:
    """The drug and the age group of a text that names just one."""
    named: _Subjects = {}
    for clause in clauses:
        for kind, names in clause.subjects.items():
            named[kind] = named.get(kind, frozenset()) | names
    return {kind: names for kind, names in named.items() if len(names) == 1}


def _ruled_out(text: str, facts: Sequence[Fact]) -> dict[str, str]:
    """The doses that a statement gives only under a condition that the patient does not meet, with why."""
    reasons: dict[str, list[str]] = {}
    for branch in _BRANCH.split(text) if facts else ():
        conditions = [*conditions_in(branch, facts)]
        unmet = [
            f"it is for {fact.label} {limit.written}, and the question gives {fact.shown}"
            for limit, fact, _ in conditions
        ]
        is_out = conditions and not any(is_met for *_, is_met in conditions)
        if is_out and not any(
            clause.is_negative or clause.marks & {"UNSURE", "WITHOUT"} for clause in clauses_of(branch)
        ):
            reason = unmet[0]
        else:
            reason = ""
        for measure in (m for clause in clauses_of(branch) for m in clause.measures if m.is_dose):
            reasons.setdefault(measure.term, []).append(reason)
    return {term: found[0] for term, found in reasons.items() if all(found)}


def _measures(claim: str, clause: Clause, subjects: _Subjects, values: list[_Value]) -> Iterator[Objection]:
    """A warning may name a value that the source does not, as "never take it daily" does."""
    for measure in clause.measures:
        if is_rejected(measure, clause) or (clause.is_negative and not measure.bound):
            continue
        is_dosing = measure.is_dose or measure.role == "dosed"
        ours = [value for value in values if not is_dosing or not differ_in_subject(subjects, value.subjects)]
        agreeing = [value for value in ours if agree(measure, value.measure)]
        barred = [_barred(claim, measure, value, ours) for value in agreeing]
        if barred and all(barred):
            yield Objection(agreeing[0].statement, barred[0], measure.shown)
        elif not agreeing and not _is_a_difference(measure, ours):
            for value in ours:
                if agree(measure, value.measure) is False and _is_rival(measure, subjects, value):
                    yield Objection(value.statement, difference(measure, value.measure), measure.shown)


def _barred(claim: str, measure: Measure, value: _Value, values: list[_Value]) -> str:
    same = [each.measure for each in values if each.statement == value.statement]
    if measure.kind == "mass" and _SALT.search(claim) and "sodium" not in claim.lower():
        salt = next((each for each in same if each.label == "salt" and not agree(measure, each)), None)
        if salt and not any(each.label == "salt" and agree(measure, each) for each in same):
            return f"salt is not sodium: the source gives {salt.shown}"
    if value.barred == "strength":
        is_counted = measure.pieces > 1 or any(
            m.kind in PIECES for c in clauses_of(claim) for m in c.measures
        )
        whole = next(each for each in same if each.label == "tablet")
        is_dose = measure.every and not is_counted and not _SPEAKS_OF_STRENGTH.search(claim)
        return f"the doses differ: {measure.shown} and {whole.shown}" if is_dose else ""
    is_conditional = any("IF" in clause.marks for clause in clauses_of(claim)) or any(limits_in(claim))
    return (
        f"the dose of {measure.shown} does not apply: {value.barred}"
        if value.barred and not is_conditional
        else ""
    )


def _is_a_difference(measure: Measure, values: list[_Value]) -> bool:
    """Whether two values add up to it, or lie that far apart, as in "raised by 10 mg"."""
    sizes = sorted(
        {v.measure.high for v in values if (v.measure.kind, v.measure.per) == (measure.kind, measure.per)}
    )
    return any(
        abs(result - measure.high) <= 1e-6 * result
        for low, high in combinations(sizes, 2)
        for result in (high - low, high + low)
    )


def _is_rival(measure: Measure, subjects: _Subjects, value: _Value) -> bool:
    other = value.measure
    is_same_drug = not subjects.get("drug", frozenset()).isdisjoint(value.subjects.get("drug", ()))
    if measure.is_dose:
        return (
            is_same_drug or measure.written == other.written or bool(subjects.keys() & value.subjects.keys())
        )
    if measure.role == "dosed":
        return is_same_drug and other.role == "dosed"
    return False


def _drugs(
    clause: Clause, claim: list[Clause], statements: dict[int, str], is_named: Callable[[str], bool]
) -> Iterator[Objection]:
    """A drug that no source names stands where one names a drug much like it, or gives that dose."""
    named = {drug for each in claim for drug in each.drugs}
    doses = {measure.term for measure in clause.measures if measure.is_dose}
    for name in sorted(drug for drug in clause.drugs if not is_named(drug)):
        for place, text in statements.items():
            for theirs in clauses_of(text):
                for other in sorted(theirs.drugs - named):
                    ours, written = clause.written(name), theirs.written(other)
                    if look_alike(ours, written) or doses & {measure.term for measure in theirs.measures}:
                        yield Objection(place, f"the drugs differ: {ours} and {written}", ours)
