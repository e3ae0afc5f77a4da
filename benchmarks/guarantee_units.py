"""Does the guarantee hold where rows come in clusters, and on claims? Seeded simulations.

python -m benchmarks guarantee-units

Each trial draws clusters from a fixed population, so a policy's true error is exact. It is the error over all
the population's rows, as a user would count it. Exits 1 if a setting fails too often to be chance.
"""

import argparse
import sys
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from asktwice.calibration.claim_result import safe_below
from asktwice.calibration.learn import learn
from asktwice.calibration.rows import Rows, one_of_each
from asktwice.calibration.rule import follow
from asktwice.stats.intervals import binomial_interval
from benchmarks.guarantee import GOAL, Outcome

CLUSTERS = 5000


@dataclass(frozen=True)
class World:
    sizes: np.ndarray
    """Of each cluster. The other arrays have a row for each of their rows, in order."""
    scores: np.ndarray
    """For claims, a column for each."""
    wrong: np.ndarray

    def draw(self, clusters, random):
        """The rows drawn, and the places among them of those that certify."""
        chosen = random.integers(len(self.sizes), size=clusters)
        sizes = self.sizes[chosen]
        units = np.repeat(np.arange(clusters), sizes)
        within = np.arange(len(units)) - np.repeat(sizes.cumsum() - sizes, sizes)
        rows = (self.sizes.cumsum() - self.sizes)[chosen][units] + within
        return rows, one_of_each(units, random.integers(2**64, size=len(rows), dtype=np.uint64))


def worlds():
    random = np.random.default_rng(0)
    hardness = random.normal(size=CLUSTERS)
    ones, fives, mixed = np.ones(CLUSTERS, int), np.full(CLUSTERS, 5), random.integers(1, 10, CLUSTERS)

    def copies(share):
        wrong = np.arange(CLUSTERS) < share * CLUSTERS
        return World(fives, np.zeros(fives.sum()), wrong.repeat(5))

    def alike(sizes, base, claims=(), strength=2.0):
        """A cluster's rows share its luck, and an answer's claims share the answer's."""
        shape = (sizes.sum(), *claims)

        def spread(values):
            return np.repeat(values, sizes).reshape(-1, *[1] * len(claims))

        scores = 0.7 * spread(hardness) + 0.7 * random.normal(size=shape)
        odds = spread(base + random.normal(size=CLUSTERS)) + strength * scores
        return World(sizes, scores, random.random(shape) < expit(odds))

    return {
        "five copies, 15% wrong": copies(0.15),
        "five copies, 10.1% wrong": copies(0.101),
        "conversations of 1 to 9 turns": alike(mixed, -1.7),
        "the same, long ones worse": alike(mixed, -3.2 + 0.3 * mixed),
        "claims, strong score": alike(ones, -4.0, (8,)),
        "claims, useless score": alike(ones, -3.0, (8,), strength=0),
        "claims, in conversations": alike(mixed, -4.0, (8,)),
        "claims, long conversations worse": alike(mixed, -5.5 + 0.3 * mixed, (8,)),
    }


def simulate(world, clusters, trials, count_every_row=False):
    """`count_every_row` takes the rows for independent, which they are not."""
    random = np.random.default_rng(clusters)
    of_claims = world.scores.ndim == 2
    lowest = np.where(world.wrong, world.scores, np.inf).min(axis=-1)
    ordered = np.sort(world.scores, axis=None)
    over_limit, coverage = 0, 0.0
    for _ in range(trials):
        rows, drawn = world.draw(clusters, random)
        drawn = np.arange(len(rows)) if count_every_row else drawn
        if of_claims:
            bound = safe_below(lowest[rows[drawn]], lowest[rows], GOAL)
            error, passed = (lowest < bound).mean(), ordered.searchsorted(bound) / len(ordered)
        else:
            every = Rows({"score": world.scores[rows]}, world.wrong[rows])
            accepted = follow(learn(every[drawn], GOAL, every=every).stages, {"score": world.scores})[0]
            error, passed = (world.wrong & accepted).sum() / max(accepted.sum(), 1), accepted.mean()
        over_limit += bool(error > GOAL.max_error)
        coverage += passed / trials
    return Outcome(trials, over_limit, coverage, 0.0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials, holds = parser.parse_args().trials, True
    print("world | clusters | over the limit (95% interval) | coverage | over it, counting every row")
    for name, world in worlds().items():
        for clusters in (60, 300, 1500):
            outcome = simulate(world, clusters, trials)
            naive = simulate(world, clusters, trials // 4, count_every_row=True)
            over = binomial_interval(outcome.over_limit, trials)
            print(
                f"{name} | {clusters} | {over.value:.1%} ({over.low:.1%}-{over.high:.1%}) | "
                f"{outcome.coverage:.0%} | {naive.over_limit / naive.trials:.1%}",
                flush=True,
            )
            holds &= outcome.holds
    sys.exit(not holds)


if __name__ == "__main__":
    main()
