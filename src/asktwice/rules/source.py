"""Holds a claim's doses, routes, sides, negations and drug names against those of its source."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from asktwice.rules.clauses import Clause, clauses_of
from asktwice.rules.findings import findings
from asktwice.rules.places import Passage

_MOST_STATEMENTS = 16  # compared with one claim
_MOST_POSTINGS = 4000  # read to find them
_MOST_CLAUSES = 40  # of a claim, and in a passage; a longer statement is several passages
_DRUG_REACH = 3  # statements for which "it" may still be the drug last named


class Conflict(NamedTuple):
    statement: int
    """The index of the source's statement that bears on the claim."""
    reason: str
    """What differs, with the claim's value first."""


class SourceFacts:
    """A source, indexed once, against which many claims can be held.

    Args:
        statements: The source's sentences or table cells in order, each with its headings.
    """

    def __init__(self, statements: Sequence[str]) -> None:
        self._statements = frozenset(statements)
        self._passages = list(_passages(statements))
        self._postings: dict[str, list[int]] = defaultdict(list)
        for place, passage in enumerate(self._passages):
            for term in {*passage.words, *passage.earlier_drugs, *_measure_terms(passage.clauses)}:
                self._postings[term].append(place)

    def conflict(self, claim: str) -> Conflict | None:
        """The first value of the claim that the source gives otherwise for the same thing, or None.

        Args:
            claim: One sentence or table cell, with the words that give it its meaning.
        """
        if claim in self._statements:
            return None
        clauses = clauses_of(claim)[:_MOST_CLAUSES]
        found = next(findings(clauses, self._nearest(clauses), self._postings.keys()), None)
        return Conflict(*found) if found else None

    def _nearest(self, clauses: list[Clause]) -> list[Passage]:
        """The passages that share most with the claim, by its rarest terms."""
        terms = {word for clause in clauses for word in clause.words} | _measure_terms(clauses)
        scores: Counter[int] = Counter()
        read = 0
        for term in sorted(terms & self._postings.keys(), key=lambda term: (len(self._postings[term]), term)):
            places = self._postings[term]
            if read and read + len(places) > _MOST_POSTINGS:
                break
            read += len(places)
            weight = round(100 * math.log(1 + len(self._passages) / len(places)))
            for place in places[:_MOST_POSTINGS]:
                scores[place] += weight
        best = heapq.nsmallest(_MOST_STATEMENTS, scores, key=lambda place: (-scores[place], place))
        # A value often stands in the statement after the one that names its subject.
        following = [
            place + step for place in best[:3] for step in (1, -1) if 0 <= place + step < len(self._passages)
        ]
        return [self._passages[place] for place in dict.fromkeys(best + following)]


def _passages(statements: Sequence[str]) -> Iterator[Passage]:
    drugs: frozenset[str] = frozenset()
    earlier: frozenset[str] = frozenset()
    named_at = 0
    for index, statement in enumerate(statements):
        whole = clauses_of(statement)
        for start in range(0, len(whole), _MOST_CLAUSES):
            clauses = whole[start : start + _MOST_CLAUSES]
            words = frozenset(word for clause in clauses for word in clause.words)
            named = frozenset(drug for clause in clauses for drug in clause.drugs)
            if named or index - named_at > _DRUG_REACH:
                drugs, named_at = named, index
            yield Passage(index, clauses, words, earlier, drugs - named)
            earlier = words


def _measure_terms(clauses: list[Clause]) -> set[str]:
    return {measure.term for clause in clauses for measure in clause.measures}
