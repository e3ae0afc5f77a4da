from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtri
from scipy.stats import brunnermunzel
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

from asktwice.stats.auroc import Ranking, auroc, auroc_difference, auroc_interval, resample_aurocs

tied = st.integers(0, 4) | st.floats(-100, 100)
answers = st.lists(st.tuples(tied, tied, st.booleans()), min_size=2, max_size=40).filter(
    lambda rows: len({wrong for *_, wrong in rows}) == 2
)


@given(answers)
def test_auroc_equals_scikit_learns_with_ties(rows):
    scores, _, wrong = zip(*rows, strict=True)
    assert auroc(scores, wrong) == pytest.approx(roc_auc_score(wrong, scores), abs=1e-12)


@given(answers, st.randoms())
def test_no_figure_changes_with_row_order(rows, random):
    def figures(first, second, wrong):
        return auroc_interval(first, wrong), auroc_difference(first, second, wrong)

    shuffled = random.sample(rows, len(rows))
    assert figures(*zip(*rows, strict=True)) == figures(*zip(*shuffled, strict=True))


@given(answers)
def test_intervals_hold_their_estimate_and_agree_with_p(rows):
    first, second, wrong = zip(*rows, strict=True)
    single, gap = auroc_interval(first, wrong), auroc_difference(first, second, wrong)
    assert 0 <= single.low <= single.value <= single.high <= 1
    assert single.low < single.high
    assert -1 <= gap.low <= gap.difference <= gap.high <= 1
    assert (gap.low <= 0 <= gap.high) == (gap.p >= 0.05)
    assert auroc_difference(second, first, wrong).p == pytest.approx(gap.p)


@pytest.mark.parametrize(
    ("scores", "wrong", "cause"),
    [
        ([1, 2], [True, True], "both right and wrong"),
        ([], [], "both right and wrong"),
        ([1, float("nan")], [True, False], "missing"),
        ([1, None], [True, False], "missing"),
        ([1, 2, 3], [True, False, None], "missing"),
        ([1, 2, 3], [True, False], "one score and one label"),
    ],
)
def test_what_has_no_auroc_is_refused(scores, wrong, cause):
    with pytest.raises(ValueError, match=cause):
        auroc(scores, wrong)


def test_a_perfect_ranking_is_only_as_certain_as_its_size_allows():
    few, some, many = (auroc_interval(range(2 * n), [False] * n + [True] * n) for n in (2, 10, 200))
    assert few.value == some.value == many.value == 1
    assert few.low < 0.5 < some.low < 0.85
    assert 0.98 < many.low < 1


def test_a_perfect_ranking_of_six_answers_does_not_beat_a_constant():
    gap = auroc_difference(range(6), [0] * 6, [False] * 3 + [True] * 3)
    assert gap.difference == 0.5
    assert gap.p > 0.05


def test_scores_in_the_same_order_do_not_differ():
    gap = auroc_difference([1, 2, 3, 4], [10, 20, 30, 99], [False, True, False, True])
    assert (gap.low, gap.high, gap.p) == (0, 0, 1)


def test_the_interval_reaches_chance_where_brunner_and_munzels_test_says_it_should():
    random = np.random.default_rng(0)
    wrong = random.random(400) < 0.3
    scores = random.normal(0.3 * wrong)
    reference = brunnermunzel(scores[wrong], scores[~wrong]).pvalue
    assert auroc_interval(scores, wrong, 1 - reference).low == pytest.approx(0.5, abs=0.005)


@pytest.mark.parametrize(("n", "share", "truth"), [(50, 0.3, 0.9), (60, 0.15, 0.5), (150, 0.7, 0.7)])
def test_intervals_cover_the_truth_95_times_in_100(n, share, truth):
    random, wrong = np.random.default_rng(1), np.arange(n) < n * share
    samples = random.normal(wrong * 2**0.5 * ndtri(truth), size=(2000, n))
    assert 0.93 <= np.mean([auroc_interval(sample, wrong).covers(truth) for sample in samples]) <= 0.97


def test_equal_correlated_methods_with_ties_differ_5_times_in_100():
    random, wrong = np.random.default_rng(2), np.arange(100) < 35
    common = random.normal(wrong, size=(2000, 1, 100))
    pairs = np.round(common + random.normal(scale=0.5, size=(2000, 2, 100)))
    assert 0.03 <= np.mean([auroc_difference(*pair, wrong).p < 0.05 for pair in pairs]) <= 0.07


def answers(most):
    rows = st.lists(st.tuples(st.integers(0, 3), st.booleans()), min_size=2, max_size=most)
    return rows.filter(lambda rows: len({wrong for _, wrong in rows}) == 2)


@given(answers(40))
def test_precision_and_the_roc_curve_equal_scikit_learns(rows):
    scores, wrong = zip(*rows, strict=True)
    ranking = Ranking.of(scores, wrong)
    assert ranking.average_precision() == pytest.approx(average_precision_score(wrong, scores))
    np.testing.assert_allclose(ranking.roc_curve(), roc_curve(wrong, scores, drop_intermediate=False)[:2])


@given(answers(5))
def test_aurc_is_the_mean_over_every_order_of_tied_rows(rows):
    errors = [[wrong for _, wrong in sorted(order, key=lambda row: row[0])] for order in permutations(rows)]
    risks = np.cumsum(errors, axis=1) / np.arange(1, len(rows) + 1)
    assert Ranking.of(*zip(*rows, strict=True)).aurc() == pytest.approx(risks.mean())


def test_a_constant_score_gets_the_error_rate():
    ranking = Ranking.of([0.2] * 4, [True, False, False, False])
    assert (ranking.auroc(), ranking.average_precision(), ranking.aurc()) == (0.5, 0.25, 0.25)


def test_draws_spread_as_the_interval_says_and_follow_questions_across_cells():
    random = np.random.default_rng(0)
    wrong = random.random(300) < 0.4
    scores, numbers = np.round(random.normal(wrong)), np.arange(300)
    cells = [(numbers, Ranking.of(scores, wrong)), (numbers[::-1], Ranking.of(scores[::-1], wrong[::-1]))]
    forwards, backwards = resample_aurocs(cells, 300, 2000, random).T
    interval = auroc_interval(scores, wrong)
    assert np.quantile(forwards, [0.025, 0.975]) == pytest.approx([interval.low, interval.high], abs=0.01)
    assert np.array_equal(forwards, backwards)
