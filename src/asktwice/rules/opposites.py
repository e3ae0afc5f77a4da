"""Whether two clauses put rival terms in one place, or one denies what the other affirms."""

import re
from collections.abc import Iterator, Set
from itertools import pairwise

from asktwice.rules.clauses import Clause, differ_in_subject, required_terms
from asktwice.rules.vocabulary import SUBJECTS, overlaps, rivals_of

_GIVING = re.compile(r"drops?$|ointment|^(?:appl[yi]|instil|put$)")
# "Do not stop it suddenly" agrees with "stop it gradually".
_MANNERS = {"sudden", "abrupt", "gradual", "slower"}
_ADVICE = {"USE": "to use", "AVOID": "to avoid", "STOP": "to stop", "CONTINUE": "to continue"}


def rival_terms(term: str, ours: Clause, theirs: Clause) -> Iterator[tuple[str, str]]:
    """The terms of theirs that stand against one of ours, each with what differs."""
    rivals = rivals_of(term)
    found = [other for other in theirs.words if other in rivals and other not in ours.words]
    if not found or has_term(theirs, term) or ours.is_negative != theirs.is_negative:
        return
    for other in found:
        kind = rivals[other]
        if kind in ("directions", "times") and _is_turned_round(ours, term, theirs, other):
            continue
        if kind == "sites" and not (_gives_a_drug(ours) or _gives_a_drug(theirs)):
            continue  # A disease may affect both the ears and the eyes.
        if not (_corrects(ours, term, theirs, other) or _corrects(theirs, other, ours, term)):
            yield other, kind


def has_term(clause: Clause, term: str) -> bool:
    return any(overlaps(term, word) for word in clause.words)


def rivalry(kind: str, ours: Clause, term: str, theirs: Clause, other: str) -> str:
    first, second = (
        (term, other)
        if kind == "routes" and "-" not in term + other
        else (ours.written(term), theirs.written(other))
    )
    return f"the {kind} differ: {first} and {second}"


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
    return (
        len(_directions(ours)) > 1
        and len(_directions(theirs)) > 1
        and not _directions(ours) & _directions(theirs)
    )


def _sides(clause: Clause, term: str) -> tuple[set[str], set[str]]:
    row = [token.term for token in clause.tokens]
    pivot = term if term in ("before", "after") else "THAN"
    place = row.index(pivot) if pivot in row else len(row)
    words = {*clause.words} - {term}
    return words.intersection(row[:place]), words.intersection(row[place:])


def _directions(clause: Clause) -> set[str]:
    return {word for word in clause.words if "directions" in rivals_of(word).values()}


def opposes(negative: Clause, positive: Clause, context: Set[str], *, is_answer: bool = False) -> bool:
    """`context` is all that the positive clause is about. An answer may leave out what its question said."""
    if not (negative.is_negative and negative.is_plain and positive.is_plain) or positive.is_negative:
        return False
    if differ_in_subject(negative.subjects, positive.subjects) or _differ_in_time(negative, positive):
        return False
    required = {*required_terms(negative), *negative.conditions}
    missing = required - {*required_terms(positive), *positive.conditions, *context}
    if any(rivals_of(term).keys() & positive.words for term in missing):
        return False  # "Does not raise it" agrees with "lowers it".
    if _stops_what_is_continued(negative, positive):
        return True
    if positive.conditions - required:
        return False
    if negative.denied[:1] == ["need"] and any(t.written in ("should", "must") for t in positive.tokens):
        missing.discard("need")
    elif not _speaks_of_it(negative, positive, required, is_answer):
        return False
    if is_answer and {*required_terms(positive)} <= required:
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
    return not required.isdisjoint(positive.near | positive.subjects.get("drug", set()))


def _stops_what_is_continued(negative: Clause, positive: Clause) -> bool:
    return (
        negative.stance == "STOP"
        and positive.stance in ("CONTINUE", "USE")
        and negative.conditions == positive.conditions
        and not negative.subjects.get("drug", frozenset()).isdisjoint(positive.subjects.get("drug", ()))
        and not _MANNERS & ({*negative.words} ^ {*positive.words})
        and not {"before", "after"} & {*negative.words, *positive.words}
        and not any(measure.kind == "time" for measure in negative.measures)
    )


def opposition(first: Clause, second: Clause) -> str:
    """Why two clauses that oppose each other do, as a clause."""
    negative = first if first.is_negative else second
    if negative.denied:
        words = " ".join(dict.fromkeys(negative.written(term) for term in negative.denied[:4]))
        return f'one denies what the other affirms: "{words}"'
    ours, theirs = (_ADVICE[clause.stance or "USE"] for clause in (first, second))
    return f"the advice differs: {ours} and {theirs}"
