"""A small version of benchmarks/guarantee.py."""

import numpy as np
import pytest

from asktwice.calibration.learn import learn, with_threshold
from benchmarks.guarantee import COSTS, simulate, worlds

WORLDS = worlds()


@pytest.mark.parametrize("name", WORLDS)
@pytest.mark.parametrize("n", [50, 1000])
def test_true_error_passes_the_limit_no_more_often_than_promised(name, n):
    assert simulate(WORLDS[name], n, trials=400 if len(WORLDS[name].columns) == 1 else 60).holds


def test_the_simulation_catches_a_cut_at_the_observed_error():
    def cut_where_observed(rows, goal, costs):
        learned = learn(rows, goal, costs)
        thresholds, accepted, wrong = learned.tally
        highest = thresholds[wrong <= goal.max_error * accepted].max()
        return learned._replace(stages=with_threshold(learned.stages, highest))

    assert not simulate(WORLDS["strong"], 1000, trials=60, learner=cut_where_observed).holds


@pytest.mark.parametrize("name", ["strong", "combination", "cascade"])
def test_strong_scores_reach_four_fifths_of_the_best_coverage(name):
    assert simulate(WORLDS[name], 5000, trials=10).coverage >= 0.8 * WORLDS[name].best_coverage()


def test_a_cascade_saves_calls_and_keeps_most_of_the_coverage():
    staged, plain = (simulate(WORLDS[name], 5000, trials=10) for name in ("cascade", "combination"))
    assert 0 < staged.calls < 0.6 * COSTS["dear"].calls
    assert np.isclose(staged.coverage, plain.coverage, rtol=0.1)
