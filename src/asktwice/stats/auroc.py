"""How well a score ranks wrong answers above right ones: AUROC and its kin, with their uncertainty.

All are computed from counts at each distinct score, so neither ties nor the order of rows can move them.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit, ndtri, stdtr, stdtrit

from asktwice.stats.intervals import Gap, Interval

Floats = NDArray[np.float64]
Counts = NDArray[np.intp]

_NO_VARIANCE = 1e-24
_DRAWS = 2000
_FEWEST_CLUSTERS = 5


@dataclass(frozen=True)
class Ranking:
    places: Counts
    """For each row, twice the rank of its score among the distinct scores, and one more if it is wrong."""
    wrong: Counts
    """The number of wrong answers at each distinct score, lowest first."""
    right: Counts

    @classmethod
    def of(cls, scores: ArrayLike, wrong: ArrayLike) -> Self:
        values, labels = np.asarray(scores, dtype=float), np.asarray(wrong, dtype=float)
        if values.ndim != 1 or values.shape != labels.shape:
            raise ValueError("give one score and one label for each answer")
        if np.isnan(values).any() or not np.isin(labels, (0, 1)).all():
            raise ValueError("a score or a label is missing; leave that answer out")
        if labels.all() or not labels.any():
            raise ValueError("a ranking needs both right and wrong answers")
        distinct, level = np.unique(values, return_inverse=True)
        return cls._counted(2 * level + (labels == 1), len(distinct))

    @classmethod
    def _counted(cls, places: Counts, levels: int, times: Counts | None = None) -> Self:
        counts = np.bincount(places, times, minlength=2 * levels)
        return cls(places, counts[1::2], counts[::2])

    def resampled(self, times: Counts) -> Self:
        """With each row counted so many `times`, for the AUROC or average precision of a bootstrap's draw."""
        return self._counted(self.places, len(self.wrong), times)

    @property
    def error_rate(self) -> float:
        return float(self.wrong.sum() / len(self.places))

    def auroc(self) -> float:
        """The chance that a wrong answer scores higher than a right one. Ties count a half."""
        pairs_in_order = (self.wrong * (self.right.cumsum() - self.right / 2)).sum()
        return float(pairs_in_order / (self.wrong.sum() * self.right.sum()))

    @cached_property
    def placements(self) -> tuple[Floats, Floats]:
        """For the wrong answers, then the right: the share of the other class that each is in order with."""
        level, is_wrong = np.divmod(self.places, 2)
        right_below = (self.right.cumsum() - self.right / 2) / self.right.sum()
        wrong_above = 1 - (self.wrong.cumsum() - self.wrong / 2) / self.wrong.sum()
        return right_below[level[is_wrong == 1]], wrong_above[level[is_wrong == 0]]

    @property
    def hides_its_variance(self) -> bool:
        """As with an AUROC of 1, or a few wrong answers that all tie."""
        return any(np.ptp(each) == 0 for each in self.placements)

    def average_precision(self) -> float:
        """Area under the precision-recall curve for finding wrong answers. Chance is the error rate."""
        found, flagged = self.wrong[::-1], np.maximum((self.wrong + self.right)[::-1].cumsum(), 1)
        return float((found * found.cumsum() / flagged).sum() / found.sum())

    def roc_curve(self) -> tuple[Floats, Floats]:
        """The shares of right and of wrong answers flagged, as the threshold falls."""
        right, wrong = (np.append(0, each[::-1].cumsum()) / each.sum() for each in (self.right, self.wrong))
        return right, wrong

    def risk_coverage_curve(self) -> tuple[Floats, Floats]:
        """The share accepted, lowest scores first, and its error, averaged over the orders of ties."""
        accepted = np.arange(1, len(self.places) + 1)
        rows, wrong = np.append(0, (self.wrong + self.right).cumsum()), np.append(0, self.wrong.cumsum())
        return accepted / len(accepted), np.interp(accepted, rows, wrong) / accepted

    def aurc(self) -> float:
        """Area under the risk-coverage curve. Lower is better, and chance is the error rate."""
        return float(self.risk_coverage_curve()[1].mean())

    def prediction_rejection_ratio(self) -> float:
        """The share of a perfect score's gain in AURC, over rejecting at random, that this score has."""
        accepted = np.arange(1, len(self.places) + 1)
        perfect = ((accepted - self.right.sum()).clip(min=0) / accepted).mean()
        return float((self.error_rate - self.aurc()) / (self.error_rate - perfect))


def auroc(scores: ArrayLike, wrong: ArrayLike) -> float:
    """Raises ValueError if there is only one class, or a score is NaN."""
    return Ranking.of(scores, wrong).auroc()


def auroc_interval(scores: ArrayLike, wrong: ArrayLike, confidence: float = 0.95) -> Interval:
    """DeLong's variance on the logit scale, with Welch's degrees of freedom."""
    ranking = Ranking.of(scores, wrong)
    if ranking.hides_its_variance:
        return _score_interval(ranking, confidence)
    value = ranking.auroc()
    variance, freedom = _delong(*ranking.placements)
    reach = stdtrit(freedom, (1 + confidence) / 2) * math.sqrt(variance) / (value * (1 - value))
    return Interval(value, float(expit(logit(value) - reach)), float(expit(logit(value) + reach)))


def auroc_difference(first: ArrayLike, second: ArrayLike, wrong: ArrayLike) -> Gap:
    """The first score's AUROC less the second's, on the same answers (DeLong's paired test)."""
    one, other = Ranking.of(first, wrong), Ranking.of(second, wrong)
    if np.array_equal(one.places, other.places):
        return Gap(n=len(one.places), difference=0, low=0, high=0, p=1)
    paired, freedom = _delong(*map(np.subtract, one.placements, other.placements))
    variance = paired
    for ranking in (one, other):
        # A small sample that shows no spread is not thereby certain.
        if paired < _NO_VARIANCE or ranking.hides_its_variance:
            plausible = _score_interval(ranking, 0.95)
            variance += _typical_variance((plausible.low + plausible.high) / 2, ranking)
    value, error = one.auroc() - other.auroc(), math.sqrt(variance)
    reach, p = stdtrit(freedom, 0.975) * error, 2 * stdtr(freedom, -abs(value) / error)
    low, high = max(value - reach, -1.0), min(value + reach, 1.0)
    return Gap(n=len(one.places), difference=value, low=low, high=high, p=p)


def _delong(*placements: Floats) -> tuple[float, float]:
    """The variance of the mean placement, and its degrees of freedom."""
    # Sorting makes the sums, to their last bit, the same in any order of rows.
    parts = [(float(np.sort(p).var(ddof=1)) / len(p), len(p) - 1) for p in placements if len(p) > 1]
    variance = sum(part for part, _ in parts)
    if variance < _NO_VARIANCE:
        return 0.0, max(sum(freedom for _, freedom in parts), 1)
    return variance, variance**2 / sum(part**2 / freedom for part, freedom in parts)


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


def resample_aurocs(
    cells: Sequence[tuple[Counts, Ranking]], questions: int, draws: int, random: np.random.Generator
) -> Floats:
    """AUROCs by draw and cell. A draw picks questions once for all cells. One class alone gives NaN.

    A cell is a ranking, with the number (below `questions`) of the question behind each of its rows.
    """
    drawn = islice(_draws(questions, random), draws)
    with np.errstate(invalid="ignore"):
        return np.array([[each.resampled(times[rows]).auroc() for rows, each in cells] for times in drawn])


def clustered_areas(
    scores: ArrayLike, wrong: ArrayLike, clusters: ArrayLike, random: np.random.Generator
) -> tuple[Interval, Interval] | None:
    """AUROC and average precision, with 95% intervals from drawing whole clusters of rows.

    None if either class lies in too few clusters for a resample to show its spread.
    """
    names, cluster = np.unique(np.asarray(clusters), return_inverse=True)
    is_wrong = np.asarray(wrong, dtype=bool)
    if min(len(np.unique(cluster[side])) for side in (is_wrong, ~is_wrong)) < _FEWEST_CLUSTERS:
        return None
    ranking = Ranking.of(scores, is_wrong)
    drawn = (ranking.resampled(times[cluster]) for times in _draws(len(names), random))
    usable = islice((each for each in drawn if each.wrong.any() and each.right.any()), _DRAWS)
    areas = [(each.auroc(), each.average_precision()) for each in usable]
    aurocs, precisions = np.percentile(areas, [2.5, 97.5], axis=0).T.tolist()
    return Interval(ranking.auroc(), *aurocs), Interval(ranking.average_precision(), *precisions)


def _draws(size: int, random: np.random.Generator) -> Iterator[Counts]:
    """Draw after draw of a bootstrap: how many times each of so many things was picked."""
    while True:
        yield np.bincount(random.integers(size, size=size), minlength=size)
