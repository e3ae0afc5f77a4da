"""Estimates that carry their uncertainty, and tests of two systems on the same questions."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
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


@dataclass(frozen=True)
class Difference(Interval):
    p: float
    """Two-sided, and not adjusted for other comparisons."""


def binomial_interval(count: int, total: int, confidence: float = 0.95) -> Interval:
    """A share with its exact two-sided interval (Clopper and Pearson), which never covers too seldom."""
    if total < 1 or not 0 <= count <= total:
        raise ValueError(f"{count} of {total} is not a share")
    return _beta_interval(count, total, confidence)


def mean_interval(shares: ArrayLike, confidence: float = 0.95) -> Interval:
    """The mean of values from 0 to 1, with the interval of a share of that variance (Korn and Graubard)."""
    values = np.asarray(shares, dtype=float)
    mean, size = float(values.mean()), len(values)
    # One more value, at the far end, keeps a sample that happens to hold no bad row from seeming exact.
    variance = float(np.append(values, mean < 0.5).var(ddof=1))
    worth = max(size, size * mean * (1 - mean) / variance)
    return replace(_beta_interval(mean * worth, worth, confidence), value=mean)


def _beta_interval(count: float, total: float, confidence: float) -> Interval:
    tail = (1 - confidence) / 2
    low = betaincinv(count, total - count + 1, tail) if count else 0.0
    high = betaincinv(count + 1, total - count, 1 - tail) if count < total else 1.0
    return Interval(count / total, float(low), float(high))


def accuracy_difference(first: ArrayLike, second: ArrayLike) -> Difference:
    """The first's share right less the second's: McNemar's exact test, and Agresti and Min's interval."""
    one, other = np.asarray(first, dtype=bool), np.asarray(second, dtype=bool)
    wins, losses = int((one & ~other).sum()), int((other & ~one).sum())
    p = min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5)))
    return Difference(**vars(mean_difference(one, other)), p=p)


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
