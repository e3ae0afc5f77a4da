"""Estimates that carry their uncertainty."""

from dataclasses import dataclass

from scipy.special import betaincinv


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float

    def covers(self, value: float) -> bool:
        return self.low <= value <= self.high


def binomial_interval(count: int, total: int, confidence: float = 0.95) -> Interval:
    """A share with its exact two-sided interval (Clopper and Pearson), which never covers too seldom."""
    if total < 1 or not 0 <= count <= total:
        raise ValueError(f"{count} of {total} is not a share")
    tail = (1 - confidence) / 2
    low = betaincinv(count, total - count + 1, tail) if count else 0.0
    high = betaincinv(count + 1, total - count, 1 - tail) if count < total else 1.0
    return Interval(count / total, float(low), float(high))
