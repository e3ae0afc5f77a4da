"""How much of a claim's content its sources lack. It finds added content, and misses a changed word."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

# Terms that begin alike, as those of "diagnosis" and "diagnostic" do, count as one.
_BEGINNING = 5


class Overlap(NamedTuple):
    """Higher is worse in each."""

    share_lacking: float = 0
    count_lacking: float = 0
    """The logarithm of one more than the count."""
    share_scattered: float = 0
    """Of the terms that the nearest statement lacks."""
    new_number: float = 0
    """1 if the sources lack one of its numbers."""


def overlap(claim: Sequence[str], sources: Collection[str], nearest: Collection[str]) -> Overlap:
    """From the terms of the claim, of its sources, and of their nearest statement."""
    terms = set(claim)
    lacking = _lacking(terms, sources)
    return Overlap(
        len(lacking) / (len(terms) + 1),
        math.log1p(len(lacking)),
        len(_lacking(terms, nearest)) / (len(terms) + 1),
        float(any(term[0].isdigit() for term in lacking)),
    )


def _lacking(terms: set[str], known: Collection[str]) -> list[str]:
    beginnings = set(map(_beginning, known))
    return [term for term in terms if _beginning(term) not in beginnings]


def _beginning(term: str) -> str:
    return term[:_BEGINNING] if term.isalpha() else term
