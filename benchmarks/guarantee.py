"""Does the guarantee hold? Seeded simulations through the code that `asktwice calibrate` runs.

Each world is a population whose every row has a known chance of error, and calibration rows are drawn from
it, so a policy's true error and coverage are exact. Exits 1 if a setting fails too often to be chance.
"""

import argparse
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc, expit

from asktwice.calibration.learn import Costs, Price, learn, mean_calls
from asktwice.calibration.rows import Goal, Rows
from asktwice.calibration.rule import follow
from asktwice.stats.intervals import binomial_interval

GOAL = Goal(max_error=0.1, confidence=0.95)
POPULATION = 20_000
COSTS = {"cheap": Price(2), "noise": Price(6), "dear": Price(15)}
JUST_ABOVE = 0.101


@dataclass(frozen=True)
class World:
    chance: np.ndarray
    columns: dict[str, np.ndarray]
    costs: Costs | None = None

    def draw(self, n: int, random: np.random.Generator) -> Rows:
        drawn = random.integers(POPULATION, size=n)
        return Rows({m: s[drawn] for m, s in self.columns.items()}, random.random(n) < self.chance[drawn])

    def best_coverage(self) -> float:
        """Of a rule that knows each row's chance, and cannot part rows of equal chance."""
        usable = np.any([np.isfinite(scores) for scores in self.columns.values()], axis=0)
        levels, counts = np.unique(self.chance[usable], return_counts=True)
        accepted = np.cumsum(counts)
        return accepted[np.cumsum(levels * counts) / accepted <= GOAL.max_error].max(initial=0) / POPULATION


def worlds() -> dict[str, World]:
    random = np.random.default_rng(0)
    x, y, z = random.normal(size=(3, POPULATION))
    votes = random.binomial(5, expit(1.5 * x - 1.5))
    flat = np.full(POPULATION, JUST_ABOVE)
    several = {"cheap": np.round(2 * x), "dear": np.exp(y), "noise": z}
    tied = {"cheap": votes / 5, "dear": np.floor(y).clip(0, 2) / 2}
    joint = expit(-2.2 + 0.9 * several["cheap"] + 1.2 * y)

    def alone(chance: np.ndarray, scores: np.ndarray) -> World:
        return World(chance, {"score": scores})

    return {
        "strong": alone(expit(-1.7 + 2.2 * x), x),
        "weak": alone(expit(-1.9 + 0.5 * x), x),
        "useless, 30% wrong": alone(np.full(POPULATION, 0.3), x),
        "useless, 10.1% wrong": alone(flat, x),
        "just above from 40% on": alone(np.where(x < -0.25, 0.0999, 0.11), x),
        "heavy ties": alone(np.array([0.04, 0.15, 0.3, 0.45, 0.6, 0.8])[votes], votes / 5),
        "heavy ties, best 10.1%": alone(np.array([JUST_ABOVE, 0.15, 0.3, 0.45, 0.6, 0.8])[votes], votes / 5),
        "lowest scores mislead": alone(np.where(x < -1.3, 0.25, np.where(x < 0.5, 0.06, 0.2)), x),
        "strong, a fifth barred": alone(expit(-1.7 + 2.2 * x), np.where(y > 0.84, np.inf, x)),
        "combination": World(joint, several),
        "combination, 10.1% wrong": World(flat, several),
        "cascade": World(joint, several, COSTS),
        "cascade, heavy ties": World(expit(-2.6 + 0.7 * votes + (y > 1)), tied, COSTS),
        "cascade, weak": World(expit(-1.9 + 0.2 * several["cheap"] + 0.4 * y), several, COSTS),
    }


@dataclass(frozen=True)
class Outcome:
    trials: int
    over_limit: int
    coverage: float
    calls: float

    @property
    def holds(self) -> bool:
        return bdtrc(self.over_limit - 1, self.trials, 1 - GOAL.confidence) > 0.001


def simulate(world: World, n: int, trials: int, learner: Callable = learn) -> Outcome:
    random = np.random.default_rng(n)
    over_limit, coverage, calls = 0, 0.0, []
    for _ in range(trials):
        rules = learner(world.draw(n, random), GOAL, world.costs).stages
        if rules[-1].threshold is not None:
            accepted = follow(rules, world.columns)[0]
            over_limit += bool(world.chance[accepted].mean() > GOAL.max_error)
            coverage += accepted.mean() / trials
            if world.costs:
                calls.append(mean_calls(rules, {m: s[:2000] for m, s in world.columns.items()}, world.costs))
    return Outcome(trials, over_limit, coverage, float(np.mean(calls)) if calls else 0.0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument(
        "--only", default="", help="Run the worlds whose names match this regular expression."
    )
    arguments = parser.parse_args()
    print(f"{'world':<26}{'n':>6}  over the limit (95% interval)  coverage   best  calls")
    holds = True
    for name, world in worlds().items():
        for n in (50, 200, 1000, 5000) if re.match(arguments.only, name) else ():
            outcome = simulate(world, n, arguments.trials)
            over = binomial_interval(outcome.over_limit, outcome.trials)
            calls = f"{outcome.calls:7.1f}" if outcome.calls else ""
            share = f"{over.value:.2%} ({over.low:.1%}-{over.high:.1%})"
            coverages = f"{outcome.coverage:10.1%}{world.best_coverage():7.1%}"
            verdict = "" if outcome.holds else "  TOO OFTEN"
            print(f"{name:<26}{n:>6}{share:>31}{coverages}{calls}{verdict}", flush=True)
            holds &= outcome.holds
    sys.exit(not holds)


if __name__ == "__main__":
    main()
