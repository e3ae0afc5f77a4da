"""A chat checker's doubt, from its probability and the claim's words that the sources lack."""

import math
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

FOLDER = Path(__file__).parent / "fitted"
WORDS_ALONE = "words-alone"
CAUTIOUS_CUTOFF = 0.3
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


class Weights(BaseModel):
    """Of the log-odds that a claim is not supported."""

    bias: float
    checker: float
    overlap: dict[str, float]
    cutoff: float = CAUTIOUS_CUTOFF
    """A claim passes with a doubt up to this."""

    def doubt(self, supported: float, overlap: Overlap) -> float:
        words = sum(weight * getattr(overlap, name) for name, weight in self.overlap.items())
        doubt = 1 / (1 + math.exp(-(self.bias + self.checker * odds_against(supported) + words)))
        return max(doubt, self.cutoff + 0.01) if self.checker and supported < _LEAST_TO_PASS else doubt


def weigh(supported: float, overlap: Overlap, model: str | None) -> tuple[float, bool]:
    """The doubt, and whether the claim passes. For a model with no weights, the worse signal decides."""
    if weights := _weights_for(model or ""):
        doubt = weights.doubt(supported, overlap)
        return doubt, doubt <= weights.cutoff
    doubt = max(1 - supported, _fitted()[WORDS_ALONE].doubt(supported, overlap))
    return doubt, doubt <= CAUTIOUS_CUTOFF


def is_fitted(model: str) -> bool:
    return _weights_for(model) is not None


def _weights_for(model: str) -> Weights | None:
    return _fitted().get(model.replace(":", "/").rpartition("/")[2].lower())


def odds_against(supported: float) -> float:
    """As a logarithm."""
    held = min(max(supported, _SUREST_NO), _SUREST_YES)
    return math.log((1 - held) / held)


@cache
def _fitted() -> dict[str, Weights]:
    return {
        path.stem.lower(): Weights.model_validate_json(path.read_bytes()) for path in FOLDER.glob("*.json")
    }
