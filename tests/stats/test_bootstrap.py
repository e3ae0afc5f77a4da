import numpy as np
import pytest

from asktwice.stats.auroc import Ranking, auroc_interval, resample_aurocs


def test_draws_spread_as_the_interval_says_and_follow_questions_across_cells():
    random = np.random.default_rng(0)
    wrong = random.random(300) < 0.4
    scores, numbers = np.round(random.normal(wrong)), np.arange(300)
    cells = [(numbers, Ranking.of(scores, wrong)), (numbers[::-1], Ranking.of(scores[::-1], wrong[::-1]))]
    forwards, backwards = resample_aurocs(cells, 300, 2000, random).T
    interval = auroc_interval(scores, wrong)
    assert np.quantile(forwards, [0.025, 0.975]) == pytest.approx([interval.low, interval.high], abs=0.01)
    assert np.array_equal(forwards, backwards)
