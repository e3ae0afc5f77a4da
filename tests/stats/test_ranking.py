from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_curve

from asktwice.stats.auroc import Ranking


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
