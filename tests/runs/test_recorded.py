"""Published models' recorded replies, scored with no language model. Run with -s to see the figures."""

import json

import pytest

from asktwice.assessor import Assessor
from asktwice.report import report
from asktwice.runs import run
from tests.support.recorded import OF_RECORDINGS, against, lievin, rows_of


@pytest.fixture
def recorded(shared):
    return shared / "data/recorded"


@pytest.fixture
def scored(tmp_path):
    def score(source):
        if isinstance(source, list):
            (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in source))
            source = tmp_path / "rows.jsonl"
        run(source, tmp_path / "run", Assessor("none", methods=OF_RECORDINGS))
        print(report(tmp_path / "run").to_markdown())
        return report(tmp_path / "run").runs[0]

    return score


def test_option_probability_finds_mistrals_errors(recorded, scored):
    figures = scored(recorded / "mistral/baseline_results.json")
    assert figures.n == 1273
    assert figures.methods["option-probability"].auroc == pytest.approx(0.674, abs=0.003)


@pytest.mark.parametrize(("model", "accuracy"), [("gpt-35-turbo-16k", 0.64), ("gpt-4-32k", 0.83)])
def test_accuracy_on_medqa_counts_unreadable_replies(recorded, scored, tmp_path, model, accuracy):
    figures = scored(recorded / f"mirage/medqa_{model}.jsonl")
    right = sum(row["correct"] is True for row in rows_of(tmp_path / "run/results.jsonl"))
    assert figures.unreadable > 0
    assert figures.accuracy == pytest.approx(right / 1273) == pytest.approx(accuracy, abs=0.01)


@pytest.mark.parametrize(("name", "least"), [("pubmedqa", 0.67), ("medmcqa-wo-context", 0.62)])
def test_replies_to_five_other_prompts_find_the_errors_of_the_first_reasoned_one(
    recorded, scored, name, least
):
    rows = list(lievin(recorded / f"lievin/{name}.jsonl"))
    assert scored(rows).methods["answer-agreement"].auroc >= least


def test_other_models_replies_find_gpt_4s_errors(recorded, scored):
    others = [
        recorded / "mirage/medqa_gpt-35-turbo-16k.jsonl",
        *sorted(recorded.glob("llama3/medqa_*.jsonl")),
    ]
    rows = against(recorded / "mirage/medqa_gpt-4-32k.jsonl", others)
    assert scored(rows).methods["answer-agreement"].auroc >= 0.76
