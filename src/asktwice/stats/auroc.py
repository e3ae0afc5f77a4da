"""AUROC: the chance that a wrong answer scores higher than a right one. Ties count a half."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr, ndtri

from asktwice.stats.intervals import Interval


@dataclass(frozen=True)
class Difference(Interval):
    p: float


def _placements(scores: ArrayLike, wrong: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    s, w = np.asarray(scores, float), np.asarray(wrong, bool)
    if w.all() or not w.any():
        raise ValueError("AUROC needs both right and wrong answers")
    _, level = np.unique(s, return_inverse=True)
    bad, good = np.bincount(level, w), np.bincount(level, ~w)
    below = (good.cumsum() - good / 2) / good.sum()
    above = 1 - (bad.cumsum() - bad / 2) / bad.sum()
    return below[level[w]], above[level[~w]]


def auroc(scores: ArrayLike, wrong: ArrayLike) -> float:
    return float(_placements(scores, wrong)[0].mean())


def auroc_interval(scores: ArrayLike, wrong: ArrayLike, confidence: float = 0.95) -> Interval:
    a, b = _placements(scores, wrong)
    half = float(ndtri(0.5 + confidence / 2) * np.sqrt(a.var() / len(a) + b.var() / len(b)))
    value = float(a.mean())
    return Interval(value, max(0, value - half), min(1, value + half))


def auroc_difference(
    first: ArrayLike, second: ArrayLike, wrong: ArrayLike, confidence: float = 0.95
) -> Difference:
    a, b = (x - y for x, y in zip(_placements(first, wrong), _placements(second, wrong), strict=True))
    error, value = float(np.sqrt(a.var() / len(a) + b.var() / len(b))), float(a.mean())
    half = float(ndtri(0.5 + confidence / 2)) * error
    return Difference(
        value, value - half, value + half, float(2 * ndtr(-abs(value) / error)) if error else 1.0
    )
