"""What differs between a claim and the clauses of a source that are about the same thing."""

from collections.abc import Iterator, Set

from asktwice.rules.clauses import Clause, differ_in_subject, dosed_names
from asktwice.rules.drugs import look_alike
from asktwice.rules.measures import Measure
from asktwice.rules.opposites import has_term, rival_terms, rivalry
from asktwice.rules.places import Passage, Place, is_borne_out, is_same_thing, places_of
from asktwice.rules.polarity import opposes, opposition
from asktwice.rules.rivals import ROUTES, rivals_of
from asktwice.rules.values import agree, difference, is_within_limit

_Finding = tuple[int, str]


def findings(claim: list[Clause], passages: list[Passage], vocabulary: Set[str]) -> Iterator[_Finding]:
    """Each conflict as a statement's index and a reason. `vocabulary` has every term of the source."""
    words = {word for clause in claim for word in clause.words}
    for clause in claim:
        yield from _drug_names(clause, words, passages, vocabulary)
        places = places_of(clause, words, passages, vocabulary)
        for measure in clause.measures:
            yield from _measure(measure, clause, claim, places)
            yield from _misplaced_dose(measure, clause, words, passages, places)
        for term in dict.fromkeys(clause.words):
            if not vocabulary.isdisjoint(rivals_of(term)):
                yield from _term(term, clause, claim, places_of(clause, words, passages, vocabulary, term))
        yield from _polarity(clause, claim, words, places)


def _measure(measure: Measure, ours: Clause, claim: list[Clause], places: list[Place]) -> Iterator[_Finding]:
    agreeing = [place for place in places if any(agree(measure, other) for other in place.clause.measures)]
    for place in places:
        for other in place.clause.measures:
            if agree(measure, other) is not False or not _are_rivals(
                measure, claim, other, place.passage.clauses
            ):
                continue
            if (
                agreeing
                and not other.bound
                and any(m.bound for c in claim for m in c.measures if agree(m, measure))
            ):
                continue  # A limit that the source gives too is not set against a usual value.
            by_drug = measure.is_dose or measure.kind == "interval" or measure.role == other.role == "for"
            if is_same_thing(place, by_drug):
                if not is_borne_out(agreeing, place, ours, by_drug):
                    yield place.passage.statement, difference(measure, other)
                return


def _misplaced_dose(
    dose: Measure, ours: Clause, words: set[str], passages: list[Passage], places: list[Place]
) -> Iterator[_Finding]:
    """The source gives this very dose only for another age group, or for a drug that the claim lacks."""
    if not dose.is_dose or any(agree(dose, other) for place in places for other in place.clause.measures):
        return
    for passage in passages:
        for clause in passage.clauses:
            if not any(other.term == dose.term for other in clause.measures):
                continue
            for kind, name in (("drug", "drugs"), ("age", "age groups")):
                mine, theirs = ({kind: c.subjects.get(kind, frozenset())} for c in (ours, clause))
                if (
                    mine[kind]
                    and theirs[kind]
                    and differ_in_subject(mine, theirs)
                    and theirs[kind].isdisjoint(words)
                ):
                    first, second = _written([ours], mine[kind]), _written(passage.clauses, theirs[kind])
                    yield passage.statement, f"the {name} differ for {dose.shown}: {first} and {second}"


def _written(clauses: list[Clause], terms: frozenset[str]) -> str:
    return next((t.written for clause in clauses for t in clause.tokens if t.term in terms), min(terms))


def _are_rivals(measure: Measure, claim: list[Clause], other: Measure, source: list[Clause]) -> bool:
    if is_within_limit(measure, other):
        return False
    if measure.bound * other.bound < 0:
        return any(c.is_negative for c in claim) == any(c.is_negative for c in source)
    if measure.is_dose and measure.per != other.per:
        # The claim may have worked the dose out from a weight.
        return not any(m.kind in ("weight", "area") for clause in claim + source for m in clause.measures)
    if not measure.kind:
        # A bare number is known by the noun that it counts, or else by the word before it.
        is_named_alike = measure.role == other.role != "" or measure.label == other.label != ""
        is_year = {1900 < number.low < 2100 for number in (measure, other)}
        return is_named_alike and len(is_year) == 1 and 1 not in (measure.low, other.low)
    return True


def _term(term: str, ours: Clause, claim: list[Clause], places: list[Place]) -> Iterator[_Finding]:
    agreeing = [place for place in places if has_term(place.clause, term)]
    by_drug = term in ROUTES or term in ("fasting", "with-food", "morning", "night")
    for place in places:
        for other, kind in rival_terms(term, ours, place.clause):
            is_same_part = term in ("left", "right") and _next(ours, term) == _next(place.clause, other) != []
            is_near = is_same_thing(place, by_drug) or (is_same_part and place.share >= 0.5)
            if not is_near or not (ours.is_plain or place.share > 0.8):
                continue
            if not by_drug and not _neighbours(ours, term) & _neighbours(place.clause, other):
                continue
            if _has_nearer([clause for clause in claim if other in clause.words], ours, place.clause):
                continue
            if not is_borne_out(agreeing, place, ours, by_drug):
                yield place.passage.statement, rivalry(kind, ours, term, place.clause, other)
            return


def _has_nearer(agreeing: list[Clause], ours: Clause, theirs: Clause) -> bool:
    """In "A has it, but B does not", a source on A bears on the first clause alone."""
    shared = len(ours.near & theirs.near)
    return any(
        len(clause.near & theirs.near) > shared + bool(ours.drugs & theirs.drugs) for clause in agreeing
    )


def _next(clause: Clause, term: str) -> list[str]:
    return clause.words[clause.words.index(term) + 1 :][:1]


def _neighbours(clause: Clause, term: str) -> set[str]:
    place = clause.words.index(term)
    return {*clause.words[max(place - 2, 0) : place + 3]} - {term}


def _polarity(ours: Clause, claim: list[Clause], words: set[str], places: list[Place]) -> Iterator[_Finding]:
    for place in places:
        theirs = place.clause
        if ours.is_negative:
            found = opposes(ours, theirs, place.passage.words | place.passage.earlier_drugs)
        else:
            found = opposes(theirs, ours, words)
        by_drug = any(
            c.stance == "STOP" or (c.stance == "AVOID" and {*c.words} == c.drugs) for c in (ours, theirs)
        )
        alike = [clause for clause in claim if clause.is_negative == theirs.is_negative]
        if found and _has_nearer(alike, ours, theirs):
            continue
        if not found or not (
            is_same_thing(place, by_drug) or len(theirs.denied) > 1 or theirs.denied == theirs.words
        ):
            continue
        denied = (ours.denied or theirs.denied)[:1]
        agreeing = [other for other in places if _says_the_same(ours, other.clause, denied, by_drug)]
        if not any(by_drug and other.is_same_drug for other in agreeing) and not is_borne_out(
            agreeing, place, ours, by_drug
        ):
            yield place.passage.statement, opposition(ours, theirs)
        return


def _says_the_same(ours: Clause, theirs: Clause, denied: list[str], is_stopped: bool) -> bool:
    if denied:
        return denied[0] in theirs.words and (
            ours.is_negative == theirs.is_negative or "UNSURE" in theirs.marks
        )
    if ours.is_negative:
        return theirs.is_negative
    return theirs.stance == "CONTINUE" or (
        theirs.stance == "USE"
        and not (is_stopped and ours.stance == "CONTINUE" and "FIRST" not in theirs.marks)
    )


def _drug_names(
    ours: Clause, words: set[str], passages: list[Passage], vocabulary: Set[str]
) -> Iterator[_Finding]:
    """A drug that the source never names stands where the source names one much like it."""
    for name in sorted({*ours.drugs, *dosed_names(ours)} - vocabulary):
        for passage in passages:
            for clause in passage.clauses:
                for other in sorted({*clause.drugs, *dosed_names(clause)} - words):
                    if look_alike(ours.written(name), clause.written(other)):
                        yield (
                            passage.statement,
                            f"the drugs differ: {ours.written(name)} and {clause.written(other)}",
                        )
