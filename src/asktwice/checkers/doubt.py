"""A chat checker's doubt, from its probability and the claim's words that the sources lack."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from asktwice.checkers.fits import SupportWeights, fit_for

_WORDS_ALONE = SupportWeights(
    bias=-4.316,
    checker=0,
    overlap={"count_lacking": 1.074, "share_scattered": 2.332, "new_number": 0.732},
    cutoff=0.3,
)
_SUREST_NO = 0.0001
# A small checker says yes to most plausible additions, so a surer yes counts for no more.
_SUREST_YES = 0.95
# However well the words match, a claim does not pass if the checker gives it less.
_LEAST_TO_PASS = 0.1
# Terms that begin alike, as those of "diagnosis" and "diagnostic" do, count as one.
_BEGINNING = 5


class Overlap(NamedTuple):
    """How much of a claim its sources lack. It finds added content, and misses a changed word."""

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


def weigh(supported: float, overlap: Overlap, model: str | None) -> tuple[float, bool]:
    """The doubt, and whether the claim passes. For a model with no weights, the worse signal decides."""
    if weights := weights_for(model or ""):
        least = weights.cutoff + 0.01 if supported < _LEAST_TO_PASS else 0
        doubt = max(_weighed(weights, supported, overlap), least)
        return doubt, doubt <= weights.cutoff
    doubt = max(1 - supported, _weighed(_WORDS_ALONE, supported, overlap))
    return doubt, doubt <= _WORDS_ALONE.cutoff


def weights_for(model: str) -> SupportWeights | None:
    return fit.support if (fit := fit_for(model)) else None


def _weighed(weights: SupportWeights, supported: float, overlap: Overlap) -> float:
    held = min(max(supported, _SUREST_NO), _SUREST_YES)
    words = sum(weight * getattr(overlap, name) for name, weight in weights.overlap.items())
    return 1 / (1 + math.exp(-(weights.bias + weights.checker * math.log((1 - held) / held) + words)))
