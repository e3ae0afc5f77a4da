"""Which clauses of a source are about the same thing as a clause of a claim."""

from collections.abc import Set
from typing import NamedTuple

from asktwice.rules.clauses import Clause, differ_in_subject

_SAME_THING = 0.6  # the share of a claim's terms that a clause must have
_CLEARLY_NEARER = 0.15


class Passage(NamedTuple):
    statement: int
    clauses: list[Clause]
    words: frozenset[str]
    earlier_words: frozenset[str]  # of the statement before it
    earlier_drugs: frozenset[str]  # what "it" may be, if it names no drug


class Place(NamedTuple):
    """A clause of the source, as it stands to one clause of the claim."""

    passage: Passage
    clause: Clause
    share: float
    shared: int
    is_same_drug: bool


def places_of(
    ours: Clause, words: set[str], passages: list[Passage], vocabulary: Set[str], apart: str = ""
) -> list[Place]:
    """The clauses that are not about another drug or population, nearest first."""
    near = ours.near - {apart}
    # A word that the source never uses may be a paraphrase, and the rest of the sentence says less.
    weights = {w: (1 if w in near else 0.4) * (1 if w in vocabulary else 0.6) for w in words - {apart}}
    total = sum(weights.values()) or 1
    places = []
    for passage in passages:
        for clause in passage.clauses:
            if differ_in_subject(ours.subjects, clause.subjects):
                continue
            drugs = clause.subjects.get("drug") or passage.earlier_drugs
            context = passage.earlier_words | drugs
            share = 0.0
            for word, weight in sorted(weights.items()):
                if word in clause.near or (word in passage.words and word not in near):
                    share += weight
                else:
                    share += weight * (0.7 if word in passage.words else 0.4 * (word in context))
            shared = len(weights.keys() & (passage.words | drugs))
            is_same_drug = not drugs.isdisjoint(ours.subjects.get("drug", ()))
            places.append(Place(passage, clause, share / total, shared, is_same_drug))
    return sorted(places, key=lambda place: -place.share)


def is_same_thing(place: Place, by_drug: bool) -> bool:
    if by_drug and place.is_same_drug:
        return True
    return place.share >= _SAME_THING and (place.shared >= 2 or place.share > 0.99)


def is_borne_out(agreeing: list[Place], rival: Place, ours: Clause, by_drug: bool) -> bool:
    """Whether a clause that agrees is about the claim's subject as much as the one that differs."""
    for place in agreeing:
        if by_drug and place.is_same_drug and place.passage.statement != rival.passage.statement:
            return True
        if place.share > rival.share - _CLEARLY_NEARER or (place.clause.near - rival.clause.near) & ours.near:
            return True
    return False
