import json

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from asktwice import Assessment, Question
from asktwice.core.claim import Claim, Span
from asktwice.report import report
from asktwice.report.methods import claim_level
from asktwice.runs import run
from tests.support.runs import Clinic
from tests.support.script import DOUBTFUL_STEP, STEPS


def row(key, scores, wrong, group=None):
    claims = [Claim(text="x", start=n, end=n + 1, scores={"m": score}) for n, score in enumerate(scores)]
    spans = [Span(start=n, end=n + 1) for n, is_wrong in enumerate(wrong) if is_wrong]
    return Assessment(id=str(key), claims=claims, spans=spans, group=group)


def test_a_rows_spans_give_claim_level_results_beside_the_baselines(tmp_path):
    marked = [{"start": 0, "end": len(DOUBTFUL_STEP)}]
    reply = f"{DOUBTFUL_STEP} {STEPS[0]}"
    rows = [Question(text=f"Why {n}?", reply=reply, spans=marked if n else None) for n in range(9)]
    run(rows, tmp_path, Clinic()(threshold=None))
    result = report(tmp_path)
    found = json.loads(result.to_json())["runs"][0]["claim_level"]
    assert (found["answers"], found["n"], found["wrong"]) == (8, 16, 8)
    aurocs = {name: method["auroc"]["value"] for name, method in found["methods"].items()}
    assert aurocs == {"claim-belief": 1, "longest claim": 0, "last claim": 0}
    assert "last claim (baseline)" in result.to_markdown()


def test_the_areas_are_scikit_learns_and_copies_of_a_claim_do_not_narrow_the_interval():
    random = np.random.default_rng(0)
    wrong = random.random(40) < 0.4
    scores = (random.normal(size=40) + wrong).round(1)
    once, often = (
        claim_level(row(n, [scores[n]] * times, [wrong[n]] * times) for n in range(40)).methods["m"]
        for times in (1, 10)
    )
    assert once.auroc.value == pytest.approx(roc_auc_score(wrong, scores))
    assert once.average_precision.value == pytest.approx(average_precision_score(wrong, scores))
    assert (often.auroc.low, often.auroc.high) == pytest.approx((once.auroc.low, once.auroc.high))


def test_labels_from_too_few_independent_answers_give_no_area():
    rows = [row(n, [0.9, 0.1], [True, False], group="one patient") for n in range(20)]
    assert claim_level(rows).methods["m"].auroc is None
    assert claim_level([Assessment(claims=rows[0].claims)]) is None
