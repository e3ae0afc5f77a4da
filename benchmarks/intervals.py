"""How often the AUROC intervals cover a known truth.

python benchmarks/intervals.py [--trials 3000]
"""

import argparse
import itertools
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from asktwice.stats.auroc import auroc_difference, auroc_interval

SIZES = (50, 150, 1000)
SHARES_WRONG = (0.15, 0.5, 0.7)
AUROCS = (0.5, 0.7, 0.9)


@dataclass(frozen=True)
class Score:
    """A normal score, shifted for wrong answers. Their spread may be wider, and the score cut into levels."""

    spread: float = 1.0
    cuts: tuple[float, ...] = ()

    def auroc(self, shift: float) -> float:
        if not self.cuts:
            return float(ndtr(shift / np.hypot(1, self.spread)))
        edges = ndtri([0, *self.cuts, 1])
        right, wrong = np.diff(ndtr(edges)), np.diff(ndtr((edges - shift) / self.spread))
        return float((wrong * (right.cumsum() - right / 2)).sum())

    def draw(self, noise: np.ndarray, wrong: np.ndarray, auroc: float) -> np.ndarray:
        shift = brentq(lambda shift: self.auroc(shift) - auroc, -1, 8)
        scores = np.where(wrong, noise * self.spread + shift, noise)
        return np.searchsorted(ndtri(self.cuts), scores) if self.cuts else scores


SCORES = {
    "continuous": Score(),
    "wrong answers 1.5 times as spread": Score(spread=1.5),
    "six levels, as two-phase gives": Score(cuts=(0.45, 0.65, 0.8, 0.9, 0.96)),
    "three levels, mostly 0": Score(cuts=(0.85, 0.95)),
}


def single(score, wrong, auroc, trials, random):
    samples = score.draw(random.normal(size=(trials, len(wrong))), wrong, auroc)
    return np.mean([auroc_interval(sample, wrong).covers(auroc) for sample in samples])


def paired(score, wrong, auroc, trials, random):
    """Against a continuous score of AUROC 0.7, whose noise correlates with this one's at 0.5."""
    common, own, other = random.normal(size=(3, trials, len(wrong))) / np.sqrt(2)
    pairs = zip(score.draw(common + own, wrong, auroc), Score().draw(common + other, wrong, 0.7), strict=True)
    return np.mean([auroc_difference(first, second, wrong).covers(auroc - 0.7) for first, second in pairs])


def study(measure, trials, random):
    noise = 1.96 * (0.95 * 0.05 / trials) ** 0.5
    print(f"\n{measure.__name__} intervals, {trials:,} trials a setting (±{noise:.1%})")
    outside = []
    for name, score in SCORES.items():
        covered = []
        for n, share, auroc in itertools.product(SIZES, SHARES_WRONG, AUROCS):
            wrong = np.arange(n) < round(n * share)
            covered.append(measure(score, wrong, auroc, trials, random))
            if not 0.93 <= covered[-1] <= 0.97:
                outside.append(f"{name}; n {n}, {wrong.sum()} wrong, AUROC {auroc}: {covered[-1]:.1%}")
        print(f"  {name:36} {min(covered):.1%} to {max(covered):.1%}, mean {np.mean(covered):.1%}")
    print(
        f"  outside 93-97%: {len(outside)} of {len(SCORES) * len(covered)} settings", *outside, sep="\n    "
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=3000)
    trials, random = parser.parse_args().trials, np.random.default_rng(2407)
    study(single, trials, random)
    study(paired, trials // 2, random)


if __name__ == "__main__":
    main()
