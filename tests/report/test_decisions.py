from types import SimpleNamespace

import numpy as np
import pytest

from asktwice.calibration import Policy
from asktwice.calibration.rule import Spread, Stage
from asktwice.core.errors import InputError
from asktwice.core.setup import RunInfo, Setup
from asktwice.report import report
from asktwice.reviews.review import Mark
from asktwice.reviews.store import ReviewStore
from tests.report.made_up import answer, saved

SCORES = np.linspace(0, 1, 200)
STAGE = Stage(methods=("m",), threshold=0.25, calibration_scores={"m": Spread.of(SCORES)})
POLICY = Policy(max_error=0.1, confidence=0.95, kinds=("choice",), setup=Setup(), stages=(STAGE,))


def watched(tmp_path, rows):
    for row in rows:
        row.decision, row.calibrated = POLICY.judge(row).decision, True
    return report(saved(tmp_path / "run", rows, policy=POLICY.model_dump(mode="json")))


def test_coverage_and_error_are_given_overall_and_by_subject(tmp_path):
    rows = [answer(i != 0, {"m": score}, subject=("Renal", None)[i % 2]) for i, score in enumerate(SCORES)]
    rows[2].gold = rows[2].correct = None
    result = watched(tmp_path, rows)
    decisions = result.runs[0].decisions
    assert (decisions.coverage.value, decisions.error.count, decisions.error.total) == (0.25, 1, 49)
    assert {name: each.error.value for name, each in decisions.by_subject.items()} == {
        "(no subject)": 0,
        "Renal": 1 / 24,
    }
    assert result.runs[0].warnings == []
    assert "No drift" in result.to_markdown()


def test_drift_is_warned_of_without_labels(tmp_path):
    rows = [answer(None, {"m": score / 2}, answer="A", gold=None) for score in SCORES]
    result = watched(tmp_path, rows)
    assert "drifted" in result.runs[0].warnings[0]
    assert "the real error is unknown" in result.to_markdown()
    assert "No drift" not in result.to_markdown()


@pytest.mark.parametrize(("wrong", "warned"), [(6, False), (15, True)])
def test_an_error_past_the_limit_is_warned_of_once_it_is_more_than_noise(tmp_path, wrong, warned):
    run = watched(tmp_path, [answer(i >= wrong, {"m": score}) for i, score in enumerate(SCORES)]).runs[0]
    assert any("limit of 10%" in warning for warning in run.warnings) == warned


@pytest.mark.parametrize(
    ("threshold", "method", "decider"),
    [
        (0, "claim-belief", "an uncalibrated threshold"),
        (None, "two-phase", "an uncalibrated threshold"),
        (None, "claim-belief", "the built-in rule, which is uncalibrated"),
    ],
)
def test_without_a_policy_the_report_names_what_decided(tmp_path, threshold, method, decider):
    run = saved(tmp_path / "run", [answer(True, {method: 0}, decision="accept")], "hf:m", threshold=threshold)
    assert f"Accepted by {decider}: 100.0%" in report(run).to_markdown()


def test_a_newer_policy_is_refused_by_name(tmp_path):
    with pytest.raises(InputError, match="policy of format 99"):
        report(saved(tmp_path / "run", [answer(True)], policy={"format": 99}))


def test_in_a_review_store_only_the_audit_in_order_gives_the_error(tmp_path):
    store = ReviewStore(tmp_path / "store", RunInfo(setup=Setup()), 1, SimpleNamespace(random=lambda: 0))
    for _ in range(3):
        store.add(answer(None, answer="A", gold=None, decision="accept"))
    store.add_mark(1, Mark(correct=False))
    store.add_mark(3, Mark(correct=True))
    store.close()
    run = report(tmp_path / "store").runs[0]
    assert (run.decisions.error.count, run.decisions.error.total, run.accuracy) == (1, 1, 0.5)
    assert "review store" in run.warnings[0]
