"""Estimates that carry their uncertainty, and tests of two systems on the same questions."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, computed_field
from scipy.special import bdtr, betaincinv, ndtr, ndtri

_FLIPS = 10_000
_MOST_FLIPPED = 300


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float

    def covers(self, value: float) -> bool:
        return self.low <= value <= self.high


class Share(BaseModel):
    """`count` of `total`, with an exact 95% interval."""

    count: int
    total: int
    value: float
    low: float
    high: float

    @classmethod
    def of(cls, count: int, total: int) -> Self | None:
        return cls(count=count, total=total, **vars(binomial_interval(count, total))) if total else None


class Gap(BaseModel):
    """One figure less another, on `n` questions that both have, with a 95% interval."""

    n: int
    difference: float
    low: float
    high: float
    p: float
    """Two-sided, and not adjusted for other comparisons."""

    @property
    def deciding_p(self) -> float:
        return self.p

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Literal["worse", "better", "within noise"]:
        return "within noise" if self.deciding_p >= 0.05 else "better" if self.difference > 0 else "worse"


def binomial_interval(count: float, total: float, confidence: float = 0.95) -> Interval:
    """A share with its exact two-sided interval (Clopper and Pearson), which never covers too seldom."""
    if total < 1 or not 0 <= count <= total:
        raise ValueError(f"{count} of {total} is not a share")
    tail = (1 - confidence) / 2
    low = betaincinv(count, total - count + 1, tail) if count else 0.0
    high = betaincinv(count + 1, total - count, 1 - tail) if count < total else 1.0
    return Interval(count / total, float(low), float(high))


def mean_interval(shares: ArrayLike) -> Interval:
    """The mean of values from 0 to 1, with the interval of a share of that variance (Korn and Graubard)."""
    values = np.asarray(shares, dtype=float)
    mean, size = float(values.mean()), len(values)
    # One more value, at the far end, keeps a sample that happens to hold no bad row from seeming exact.
    variance = float(np.append(values, mean < 0.5).var(ddof=1))
    worth = max(size, size * mean * (1 - mean) / variance)
    return replace(binomial_interval(mean * worth, worth), value=mean)


def accuracy_difference(first: ArrayLike, second: ArrayLike) -> Gap:
    """The first's share right less the second's: McNemar's exact test, and Agresti and Min's interval."""
    one, other = np.asarray(first, dtype=bool), np.asarray(second, dtype=bool)
    wins, losses = int((one & ~other).sum()), int((other & ~one).sum())
    p = min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5)))
    found = mean_difference(one, other)
    return Gap(n=len(one), difference=found.value, low=found.low, high=found.high, p=p)


def mean_difference(first: ArrayLike, second: ArrayLike) -> Interval:
    """Of paired values from 0 to 1. As Agresti and Min do for shares, it adds half a win and a loss."""
    gaps = np.asarray(first, dtype=float) - np.asarray(second, dtype=float)
    total, padded = float(gaps.sum()), len(gaps) + 2
    centre = total / padded
    reach = float(ndtri(0.975)) * math.sqrt(float(gaps @ gaps) + 1 - total * centre) / padded
    return Interval(total / len(gaps), max(centre - reach, -1.0), min(centre + reach, 1.0))


def sign_flip_p(gaps: ArrayLike) -> float:
    """The chance of a sum this high, if each gap were as likely to have had the other sign."""
    moved = np.sort(np.asarray(gaps, dtype=float))
    moved = moved[moved != 0]
    if len(moved) > _MOST_FLIPPED:
        return float(ndtr(-moved.sum() / math.sqrt(moved @ moved)))
    if is_exact := 2 ** len(moved) <= _FLIPS:
        flipped = np.arange(2 ** len(moved))[:, None] >> np.arange(len(moved)) & 1
    else:
        flipped = np.random.default_rng(0).integers(2, size=(_FLIPS, len(moved)), dtype=np.int8)
    # Flipping some gaps leaves the sum as high if they add up to nothing or less.
    as_high = int(np.count_nonzero(flipped @ moved <= 1e-9))
    return as_high / len(flipped) if is_exact else (as_high + 1) / (_FLIPS + 1)
