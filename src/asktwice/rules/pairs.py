"""Why two short texts on one matter cannot both hold."""

import re
from collections.abc import Iterator
from itertools import pairwise, product

from asktwice.rules.clauses import Clause, clauses_of, differ_in_subject, dosed_names, is_rejected, words_in
from asktwice.rules.drugs import could_be_a_name, look_alike
from asktwice.rules.measures import Measure, agree, difference, is_far_from_limit, is_within_limit
from asktwice.rules.spelling import Token
from asktwice.rules.vocabulary import SUBJECTS, overlaps, rivals_of, term_of

# Each is compared with every other, so only the first of a very long text are.
_MOST_CLAUSES = 60
_MOST_MEASURES = 100
_USUAL = {"usual", "typical", "standard"}
_SPEEDS = {"faster", "slower", "bolus", term_of("infusion")}  # "Rapid push" says one thing twice.
_YES_OR_NO = re.compile(r"\W{0,8}(?:answer: ?)?(?:(yes|true)|no|false)\W{0,2}(?:[.,!;:\n]| [-–—]|$)", re.I)

_Placed = tuple[Measure, Clause]
_GIVING = re.compile(r"drops?$|ointment|^(?:appl[yi]|instil|put$)")
# "Do not stop it suddenly" agrees with "stop it gradually".
_MANNERS = {"sudden", "abrupt", "gradual", "slower"}


def claim_conflict(first: str, second: str) -> str | None:
    """Why two texts cannot both hold, as a clause such as "the doses differ: 40 g and 4 g", or None.

    Detail in only one text, a more specific answer, or another of several right answers is no conflict.
    The reason quotes both texts.

    Args:
        first: A short answer to a question, or the sentence that the question was about.
        second: Another answer to that question.
    """
    openings = [_YES_OR_NO.match(text) for text in (first, second)]
    if len({bool(opening[1]) for opening in openings if opening}) == 2:
        return "one says yes and the other no"
    ours, theirs = _clauses(first), _clauses(second)
    checks = (_drug_names, _measures, _swapped_measures, _terms, _polarity)
    return next((reason for check in checks for reason in check(ours, theirs)), None)


def _clauses(text: str) -> list[Clause]:
    clauses = clauses_of(text[opening.end() :] if (opening := _YES_OR_NO.match(text)) else text)
    return [clause for clause in clauses if clause.words or clause.measures or clause.stance][:_MOST_CLAUSES]


def _drug_names(ours: list[Clause], theirs: list[Clause]) -> Iterator[str]:
    gives_examples = any("EXAMPLE" in clause.marks for clause in ours + theirs)
    for mine, other in product(_names(ours, words_in(theirs)), _names(theirs, words_in(ours))):
        # Two drugs of one class may both be right.
        are_examples = gives_examples and mine.term[-4:] == other.term[-4:]
        if not are_examples and look_alike(mine.written, other.written):
            yield f"the drugs differ: {mine.written} and {other.written}"


def _names(clauses: list[Clause], others: set[str]) -> list[Token]:
    """What may name a drug, and is not among the `others`."""
    alone = len(words_in(clauses)) == 1
    dosed = {name for clause in clauses for name in dosed_names(clause)}
    tokens = (t for clause in clauses for t in clause.tokens if t.term and t.term not in others)
    names = [t for t in tokens if t.is_drug or t.term in dosed or (alone and could_be_a_name(t.written))]
    return names[:_MOST_MEASURES]


def _measures(ours: list[Clause], theirs: list[Clause]) -> Iterator[str]:
    """Each text gives a value that the other lacks, and the two are values of one thing."""
    mine, others = _placed(ours), _placed(theirs)
    is_single = len(mine) == len(others) == 1
    same_polarity = any(c.is_negative for c in ours) == any(c.is_negative for c in theirs)
    for (first, here), (second, there) in product(_lacking(mine, others), _lacking(others, mine)):
        if differ_in_subject(here.subjects, there.subjects):
            continue
        if not same_polarity and first.bound * second.bound < 0:
            continue  # "Avoid it below 30" agrees with "use it above 30".
        if (verdict := agree(first, second)) is None:
            # A bare "7" answers the same question as "10 days".
            kinds, bare = (first.kind, second.kind), there if first.kind else here
            is_bare = is_single and "" in kinds and "interval" not in kinds and not bare.words
            verdict = not (is_bare or (first.every and second.every and is_far_from_limit(first, second)))
        if not verdict and _measure_one_thing(first, here, second, there):
            yield difference(first, second)


def _measure_one_thing(first: Measure, here: Clause, second: Measure, there: Clause) -> bool:
    if not first.kind and not second.kind and first.role and second.role and first.role != second.role:
        return False
    if is_within_limit(first, second) and _is_usual(*((second, there) if first.bound else (first, here))):
        return is_far_from_limit(first, second)
    if first.kind == second.kind == "time" and _nest(first, second):
        return False
    if first.kind.startswith("#"):
        return {*here.words} <= {*there.words} or {*there.words} <= {*here.words}
    if first.is_dose or first.kind == "interval":
        return not all(clause.writes("available", "comes in") for clause in (here, there))
    return not (here.words and there.words) or bool(here.near & there.near) or first.role == second.role != ""


def _is_usual(value: Measure, clause: Clause) -> bool:
    """Whether it is given as an ordinary value. A bare value may be the answer's own limit."""
    is_advised_range = clause.writes("recommended") and value.low < value.high
    return is_advised_range or clause.writes(*_USUAL) or bool(clause.marks & {"FIRST", "LATER"})


def _nest(first: Measure, second: Measure) -> bool:
    """Whether one range only narrows the other, as 7 to 10 days narrows 7 to 14."""
    inner, outer = sorted((first, second), key=lambda measure: measure.high - measure.low)
    return outer.low <= inner.low < inner.high <= outer.high <= 2 * inner.high


def _placed(clauses: list[Clause]) -> list[_Placed]:
    return [(measure, clause) for clause in clauses for measure in clause.measures][:_MOST_MEASURES]


def _lacking(ours: list[_Placed], theirs: list[_Placed]) -> list[_Placed]:
    """A value that the other text rejects matches only one that this text rejects too."""
    upheld = [placed for placed in theirs if not is_rejected(*placed)]
    return [
        (measure, clause)
        for measure, clause in ours
        if not any(
            agree(measure, other) and not differ_in_subject(clause.subjects, there.subjects)
            for other, there in (theirs if is_rejected(measure, clause) else upheld)
        )
    ]


def _swapped_measures(ours: list[Clause], theirs: list[Clause]) -> Iterator[str]:
    """Both texts give several values, and differ in which belongs to what."""
    mine, others = _by_place(ours), _by_place(theirs)
    shared = [place for place in mine if place in others]
    for place in shared if len(shared) > 1 else ():
        pairs = list(product(mine[place], others[place]))
        if all(agree(*pair) is False for pair in pairs):
            yield difference(*pairs[0])


def _by_place(clauses: list[Clause]) -> dict[object, list[Measure]]:
    places: dict[object, list[Measure]] = {}
    for measure, clause in _placed(clauses):
        place = (frozenset(clause.words), measure.kind, measure.bound, "LATER" in clause.marks)
        places.setdefault(place, []).append(measure)
    return places


def _terms(ours: list[Clause], theirs: list[Clause]) -> Iterator[str]:
    """The two put rival terms in one place, as "left" and "right"."""
    for here, there in product(ours, theirs):
        if differ_in_subject(here.subjects, there.subjects) or here.is_negative != there.is_negative:
            continue
        for term, other, kind in _rival_terms(here, there):
            aside = _SPEEDS if term in _SPEEDS else set()
            mine = {*here.words} - {term, *rivals_of(term), *aside}
            others = {*there.words} - {other, *rivals_of(other), *aside}
            shared = len(mine & others)
            if _is_one_matter(kind, here, there, mine, others) and not (
                _also_says(theirs, term, here, mine, shared) or _also_says(ours, other, there, others, shared)
            ):
                if kind != "routes" or "-" in term + other:
                    term, other = here.written(term), there.written(other)
                yield f"the {kind} differ: {term} and {other}"


def _rival_terms(ours: Clause, theirs: Clause) -> Iterator[tuple[str, str, str]]:
    """Each term of ours, one of theirs that stands against it, and what then differs."""
    for term, other in product(filter(rivals_of, ours.words), theirs.words):
        if not (kind := rivals_of(term).get(other)) or other in ours.words or _has_term(theirs, term):
            continue
        if kind in ("directions", "times") and _is_turned_round(ours, term, theirs, other):
            continue
        if kind == "sites" and not (_gives_a_drug(ours) or _gives_a_drug(theirs)):
            continue  # A disease may affect both the ears and the eyes.
        if not (_corrects(ours, term, theirs, other) or _corrects(theirs, other, ours, term)):
            yield term, other, kind


def _has_term(clause: Clause, term: str) -> bool:
    return any(overlaps(term, word) for word in clause.words)


def _gives_a_drug(clause: Clause) -> bool:
    return clause.stance == "USE" or any(_GIVING.search(token.written) for token in clause.tokens)


def _corrects(acting: Clause, change: str, stating: Clause, state: str) -> bool:
    """To raise a level agrees with its being low."""
    return stating.written(state) in ("high", "low") and any(
        first.written == "to" and second.term == change for first, second in pairwise(acting.tokens)
    )


def _is_turned_round(ours: Clause, term: str, theirs: Clause, other: str) -> bool:
    """ "A is higher than B" says that B is lower than A, and "A before B" that B comes after A."""
    (our_left, our_right), (their_left, their_right) = _sides(ours, term), _sides(theirs, other)
    crossed = len(our_left & their_right) + len(our_right & their_left)
    if "THAN" in ours.marks | theirs.marks:
        return crossed > 0 and not (our_right - our_left) & their_right
    if term in ("before", "after"):
        return crossed > len(our_left & their_left) + len(our_right & their_right)
    # "Less exercise raises the risk" says that more exercise lowers it.
    mine, others = ({w for w in c.words if "directions" in rivals_of(w).values()} for c in (ours, theirs))
    return len(mine) > 1 and len(others) > 1 and not mine & others


def _sides(clause: Clause, term: str) -> tuple[set[str], set[str]]:
    row = [token.term for token in clause.tokens]
    pivot = term if term in ("before", "after") else "THAN"
    place = row.index(pivot) if pivot in row else len(row)
    words = {*clause.words} - {term}
    return words.intersection(row[:place]), words.intersection(row[place:])


def _is_one_matter(kind: str, here: Clause, there: Clause, mine: set[str], others: set[str]) -> bool:
    """`mine` and `others` are the rest of the two clauses' terms."""
    if kind in ("routes", "names") and _is_open(here) and _is_open(there):
        return False  # "It can be swallowed" leaves room for "it can be injected".
    shared, (fewer, more) = len(mine & others), sorted((len(mine), len(others)))
    if kind == "directions" and not shared and "OPEN" in here.marks & there.marks:
        return False  # A bare "it might fall" leaves room for "it might still be high".
    if _are_openings(here, there):
        return kind == "routes" or shared >= 0.66 * fewer
    return shared >= 0.66 * more or (kind == "routes" and bool(here.drugs & there.drugs))


def _is_open(clause: Clause) -> bool:
    return not clause.writes("only") and bool(clause.marks & {"OPEN", "EXAMPLE"} or clause.writes("or"))


def _are_openings(here: Clause, there: Clause) -> bool:
    """An answer's first sentence may leave its subject to the question. A later one may have another."""
    return here.sentence == there.sentence == 0


def _also_says(clauses: list[Clause], term: str, saying: Clause, rest: set[str], shared: int) -> bool:
    return any(
        _has_term(clause, term) and (len(rest & about) >= shared or {term} < about <= rest | {term})
        for clause in clauses
        if saying.is_negative or term not in clause.denied[:1]
        for about in [clause.near | clause.about]
    )


def _polarity(ours: list[Clause], theirs: list[Clause]) -> Iterator[str]:
    for denying, affirming in ((ours, theirs), (theirs, ours)):
        for negative, positive in product([c for c in denying if c.is_negative], affirming):
            context = words_in([c for c in affirming if 0 <= positive.sentence - c.sentence <= 1])
            is_answer = min(len(denying), len(affirming)) == 1 and _are_openings(negative, positive)
            if not _opposes(negative, positive, context, is_answer):
                continue
            # A text that says both, of different things, contradicts neither.
            if any(_repeats(c, positive) for c in denying) or any(_repeats(c, negative) for c in affirming):
                continue
            if negative.denied:
                words = " ".join(dict.fromkeys(negative.written(term) for term in negative.denied[:4]))
                yield f'one denies what the other affirms: "{words}"'
            else:
                advice = [f"to {(clause.stance or 'use').lower()}" for clause in (negative, positive)]
                yield f"the advice differs: {' and '.join(advice if denying is ours else advice[::-1])}"


def _repeats(clause: Clause, other: Clause) -> bool:
    words = {*(other.denied or other.words)}
    if clause.is_negative != other.is_negative:
        return False
    if not clause.stance and (not words or (other.stance and words.isdisjoint(clause.words))):
        return False  # A clause does not repeat advice just by standing near the drug's name.
    return words <= {*clause.words, *clause.about}


def _opposes(negative: Clause, positive: Clause, context: set[str], is_answer: bool) -> bool:
    """`context` is all that the positive clause is about. An answer may leave out what its question said."""
    if not (negative.is_plain and positive.is_plain) or positive.is_negative:
        return False
    if differ_in_subject(negative.subjects, positive.subjects) or _differ_in_time(negative, positive):
        return False
    required = negative.required | negative.conditions
    missing = required - positive.required - positive.conditions - context
    if any(rivals_of(term).keys() & positive.words for term in missing):
        return False  # "Does not raise it" agrees with "lowers it".
    if _stops_what_is_continued(negative, positive):
        return True
    if positive.conditions - required:
        return False
    if negative.denied[:1] == ["need"] and positive.writes("should", "must"):
        missing.discard("need")
    elif not _speaks_of_it(negative, positive, required, is_answer):
        return False
    if is_answer and positive.required <= required:
        return True
    if any(term in SUBJECTS or term in negative.drugs or term[0] in "+-" for term in missing):
        return False
    return len(missing) <= len(required) // 4


def _differ_in_time(negative: Clause, positive: Clause) -> bool:
    """What was stopped was once taken, and what is barred for a time is allowed after it."""
    if negative.stance == "STOP" and "PAST" in positive.marks:
        return True
    return "after" in positive.words and any(measure.role == "for" for measure in negative.measures)


def _speaks_of_it(negative: Clause, positive: Clause, required: set[str], is_answer: bool) -> bool:
    """Whether the positive clause has the term that is denied, or advises what is advised against."""
    if negative.denied:
        return negative.denied[0] in positive.words
    if not positive.stance:
        return bool(required) and required == {*positive.words}
    if not positive.words:
        return True
    if not required:
        return is_answer
    return not required.isdisjoint(positive.near | positive.about)


def _stops_what_is_continued(negative: Clause, positive: Clause) -> bool:
    return (
        negative.stance == "STOP"
        and positive.stance in ("CONTINUE", "USE")
        and negative.conditions == positive.conditions
        and bool(negative.about & positive.about)
        and not _MANNERS & ({*negative.words} ^ {*positive.words})
        and not {"before", "after"} & {*negative.words, *positive.words}
        and not any(measure.kind == "time" for measure in negative.measures)
    )
