"""Whether two clauses put rival terms in one place: two routes, two sides, a rise and a fall."""

import re
from collections.abc import Iterator
from itertools import pairwise

from asktwice.rules.clauses import Clause
from asktwice.rules.rivals import overlaps, rivals_of

_GIVING = re.compile(r"drops?$|ointment|^(?:appl[yi]|instil|put$)")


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
