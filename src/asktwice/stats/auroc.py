"""AUROC: the chance that a wrong answer scores higher than a right one. Ties count a half."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit, ndtri, stdtr, stdtrit

from asktwice.stats.intervals import Difference, Interval
from asktwice.stats.ranking import Floats, Ranking

_NO_VARIANCE = 1e-24


def auroc(scores: ArrayLike, wrong: ArrayLike) -> float:
    """Raises ValueError if there is only one class, or a score is NaN."""
    return Ranking.of(scores, wrong).auroc()


def auroc_interval(scores: ArrayLike, wrong: ArrayLike, confidence: float = 0.95) -> Interval:
    """DeLong's variance on the logit scale, with Welch's degrees of freedom."""
    ranking = Ranking.of(scores, wrong)
    placements = ranking.placements()
    if _one_class_is_flat(placements):
        return _score_interval(ranking, confidence)
    value = ranking.auroc()
    variance, freedom = _delong(placements)
    reach = stdtrit(freedom, (1 + confidence) / 2) * math.sqrt(variance) / (value * (1 - value))
    return Interval(value, float(expit(logit(value) - reach)), float(expit(logit(value) + reach)))


def auroc_difference(
    first: ArrayLike, second: ArrayLike, wrong: ArrayLike, confidence: float = 0.95
) -> Difference:
    """The first score's AUROC less the second's, on the same answers (DeLong's paired test)."""
    one, other = Ranking.of(first, wrong), Ranking.of(second, wrong)
    if np.array_equal(one.level, other.level):
        return Difference(0.0, 0.0, 0.0, p=1.0)
    ours, theirs = one.placements(), other.placements()
    paired, freedom = _delong((ours[0] - theirs[0], ours[1] - theirs[1]))
    variance = paired
    for ranking, placements in ((one, ours), (other, theirs)):
        # A small sample that shows no spread is not thereby certain.
        if paired < _NO_VARIANCE or _one_class_is_flat(placements):
            plausible = _score_interval(ranking, 0.95)
            variance += _typical_variance((plausible.low + plausible.high) / 2, ranking)
    value, error = one.auroc() - other.auroc(), math.sqrt(variance)
    reach = float(stdtrit(freedom, (1 + confidence) / 2)) * error
    p = float(2 * stdtr(freedom, -abs(value) / error))
    return Difference(value, max(value - reach, -1.0), min(value + reach, 1.0), p)


def _delong(placements: tuple[Floats, Floats]) -> tuple[float, float]:
    """The variance of the mean placement, and its degrees of freedom."""
    # Sorting makes the sums, to their last bit, the same in any order of rows.
    parts = [(float(np.sort(p).var(ddof=1)) / len(p), len(p) - 1) for p in placements if len(p) > 1]
    variance = sum(part for part, _ in parts)
    if variance < _NO_VARIANCE:
        return 0.0, max(sum(freedom for _, freedom in parts), 1)
    return variance, variance**2 / sum(part**2 / freedom for part, freedom in parts)


def _one_class_is_flat(placements: tuple[Floats, Floats]) -> bool:
    """As with an AUROC of 1, or a few wrong answers that all tie: the sample hides its own variance."""
    return any(np.ptp(each) == 0 for each in placements)


def _typical_variance(value: float, ranking: Ranking) -> float:
    """Hanley and McNeil's variance at a true AUROC, in Newcombe's symmetric form."""
    wrong, right = int(ranking.wrong.sum()), int(ranking.right.sum())
    shared = (1 - value) / (2 - value) + value / (1 + value)
    return value * (1 - value) * (1 + ((wrong + right) / 2 - 1) * shared) / (wrong * right)


def _score_interval(ranking: Ranking, confidence: float) -> Interval:
    """Every true AUROC from which the observed one is no surprise, as in Wilson's interval for a share."""
    from scipy.optimize import brentq  # Slow to import, and seldom needed.

    value, z = ranking.auroc(), float(ndtri((1 + confidence) / 2))

    def surprise(truth: float) -> float:
        return abs(value - truth) - z * math.sqrt(_typical_variance(truth, ranking))

    inside = min(max(value, 1e-12), 1 - 1e-12)
    low = brentq(surprise, 0, inside) if value > 0 else 0.0
    high = brentq(surprise, inside, 1) if value < 1 else 1.0
    return Interval(value, float(low), float(high))
