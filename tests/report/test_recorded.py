"""From public recorded replies to a report, with no model."""

import json

import pytest

from asktwice.assessor import Assessor
from asktwice.core.question import Question
from asktwice.report import report
from asktwice.runs import run
from tests.support.recorded import OF_RECORDINGS


def figures(source, folder):
    with Assessor("none", methods=OF_RECORDINGS) as assessor:
        run(source, folder, assessor)
    return report(folder).runs[0]


@pytest.mark.parametrize(("model", "accuracy"), [("gpt-35-turbo-16k", 0.64), ("gpt-4-32k", 0.83)])
def test_recorded_replies_have_their_known_accuracy_both_ways(shared, tmp_path, model, accuracy):
    found = figures(shared / f"data/recorded/mirage/medqa_{model}.jsonl", tmp_path / "run")
    assert found.accuracy == pytest.approx(accuracy, abs=0.01)
    assert found.unreadable > 0
    assert found.accuracy_readable == pytest.approx(found.accuracy * 1273 / (1273 - found.unreadable))


def test_recorded_option_probabilities_have_their_known_auroc(shared, tmp_path):
    rows = json.loads((shared / "data/recorded/mistral/baseline_results.json").read_bytes())["predictions"]
    questions = [
        Question(
            id=str(number),
            text=row["question"],
            options=["one", "two", "three", "four"],
            gold=row["ground_truth"],
            option_probabilities=row["all_probs"],
        )
        for number, row in enumerate(rows)
    ]
    found = figures(questions, tmp_path / "run").methods["option-probability"]
    assert found.auroc == pytest.approx(0.674, abs=0.003)
