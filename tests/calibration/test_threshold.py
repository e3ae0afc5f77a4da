import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from asktwice.calibration.rows import Goal
from asktwice.calibration.threshold import Shortfall, Tally, certify, fewest_rows
from asktwice.core.errors import InputError

GOAL = Goal(max_error=0.1)


def tally(*groups):
    """From (score, rows, wrong rows) for each group of ties."""
    scores = np.concatenate([np.full(rows, score, dtype=float) for score, rows, _ in groups])
    return Tally.of(scores, np.concatenate([np.arange(rows) < wrong for _, rows, wrong in groups]))


def test_29_right_answers_pass_at_ten_percent_and_28_do_not():
    assert fewest_rows(GOAL) == 29
    assert certify(tally((0, 29, 0)), GOAL) == 0
    assert certify(tally((0, 28, 0)), GOAL) is None


@given(
    st.integers(1, 600), st.floats(0, 0.2), st.sampled_from([0.05, 0.1, 0.2]), st.sampled_from([0.9, 0.99])
)
def test_one_threshold_passes_exactly_when_its_exact_bound_does(rows, rate, max_error, confidence):
    wrong = int(rows * rate)
    bound = binomtest(wrong, rows, alternative="less").proportion_ci(confidence).high
    passed = certify(tally((0, rows, wrong)), Goal(max_error=max_error, confidence=confidence)) is not None
    assert passed == (bound <= max_error + 1e-12)


def test_tied_rows_are_never_parted():
    right_ones_first = np.arange(200) >= 150
    assert certify(Tally.of(np.zeros(200), right_ones_first), GOAL) is None


def test_a_first_threshold_with_too_few_rows_does_not_end_the_search():
    assert certify(tally((0, 3, 1), (0.2, 400, 10), (0.4, 300, 150)), GOAL) == 1


def test_bad_luck_among_the_first_rows_does_not_end_the_search():
    wrong = np.arange(2000) % 40 == 0
    wrong[:8] = True
    assert certify(Tally.of(np.arange(2000.0), wrong), GOAL) == 1999


def test_a_later_start_has_only_its_share_of_the_confidence():
    assert 0.025 < binomtest(30, 400, 0.1, alternative="less").pvalue < 0.06
    assert certify(tally((0, 400, 29)), GOAL) == 0
    assert certify(tally((0, 50, 0), (1, 350, 29)), GOAL) == 1
    assert certify(tally((0, 50, 10), (1, 350, 19)), GOAL) is None


def test_a_given_start_has_the_whole_confidence_and_is_the_only_one():
    assert certify(tally((0, 50, 10), (1, 350, 19)), GOAL, start=300) == 1
    assert certify(tally((0, 50, 0), (1, 350, 100)), GOAL, start=300) is None


def test_barred_rows_are_neither_accepted_nor_wrong():
    counted = tally((0, 40, 0), (np.inf, 100, 100))
    assert (counted.accepted.tolist(), counted.wrong.tolist()) == ([40], [0])


def test_the_error_within_reach_passes_and_one_percent_less_does_not():
    counted = tally((0, 200, 30), (1, 200, 120))
    shortfall = Shortfall.of(counted, GOAL, certifying=400, labelled=400)
    assert shortfall == Shortfall(reachable_error=0.2, reachable_coverage=0.5, more_labels=None)
    assert certify(counted, Goal(max_error=0.19)) is None


def test_the_advised_number_of_labels_passes_most_of_the_time():
    more = Shortfall.of(tally((0, 100, 6), (1, 100, 50)), GOAL, certifying=200, labelled=200).more_labels
    half, random = (200 + more) // 2, np.random.default_rng(0)

    def passes(rows):
        draws = (tally((0, rows, random.binomial(rows, 0.06)), (1, rows, rows // 2)) for _ in range(200))
        return np.mean([certify(drawn, GOAL) is not None for drawn in draws])

    assert passes(half) > 0.8 > passes(half // 3)


def test_a_few_right_answers_ask_for_more_labels():
    assert Shortfall.of(tally((0, 3, 0)), GOAL, certifying=3, labelled=3).more_labels >= 26


@pytest.mark.parametrize("max_error", [0, 1, 10, -0.1, float("nan")])
def test_a_limit_that_is_not_a_share_is_refused(max_error):
    with pytest.raises(InputError, match=r"--max-error .* such as 0\.1 for 10%"):
        Goal(max_error=max_error)


@pytest.mark.parametrize("confidence", [0.05, 1, 95])
def test_a_confidence_given_as_a_percentage_or_as_its_complement_is_refused(confidence):
    with pytest.raises(InputError, match="--confidence"):
        Goal(max_error=0.1, confidence=confidence)
