"""Real models' replies, scored by the assessor with no model. See benchmarks/guarantee_recorded.py."""

import numpy as np
import pytest

from asktwice.runs.calibrating import calibrate
from benchmarks.guarantee_recorded import assess, gpt4_questions, held_out, mistral_questions, table
from tests.support.runs import write_run

METHODS = ("answer-agreement", "discrete-semantic-entropy")


@pytest.fixture(scope="module")
def gpt4(shared):
    return table(assess(gpt4_questions(shared), METHODS), METHODS)


@pytest.fixture(scope="module")
def agreement(gpt4):
    return held_out(gpt4, 0.1, 200, ["answer-agreement"])


def test_agreement_accepts_over_half_of_gpt4s_answers_at_ten_percent(gpt4, agreement):
    assert np.mean(agreement["coverage"]) >= 0.55
    assert np.mean(agreement["error"]) < 0.1 < gpt4.wrong.mean()


def test_risk_is_near_the_observed_error_and_beats_the_base_rate(agreement):
    assert np.mean(agreement["calibration error"]) < 0.05
    assert np.mean(agreement["Brier"]) < np.mean(agreement["base rate's Brier"]) - 0.01


def test_the_combination_ranks_as_well_as_the_best_method(gpt4, agreement):
    assert np.mean(held_out(gpt4, 0.1, 40)["AUROC"]) > np.mean(agreement["AUROC"][:40]) - 0.02


def test_no_threshold_is_safe_for_mistral_at_five_percent(shared, tmp_path):
    result = calibrate(write_run(tmp_path, assess(mistral_questions(shared), ())), 0.05)
    assert (result.threshold, result.coverage, result.certifying) == (None, 0, 1273)
    assert result.message.startswith("No threshold is safe at 5% error")
    assert 0.05 < result.shortfall.reachable_error < 0.3
