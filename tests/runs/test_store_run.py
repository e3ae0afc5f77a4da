"""A review store's marked audits, scored again as a run."""

import pytest
from typer.testing import CliRunner

from asktwice import Question
from asktwice.cli.main import app
from asktwice.core.setup import RunInfo
from asktwice.reviews.review import ClaimMark, Given, Mark
from asktwice.reviews.store import ReviewStore
from asktwice.runs import open_run, run
from tests.support.checking import assessor, logged

NOTE, REPLY = "Take warfarin 3 mg each evening.", "Take warfarin 3 mg every evening."
ASKED = {"role": "user", "content": "How much warfarin do I take?"}
CALL = {"id": "1", "type": "function", "function": {"name": "chart", "arguments": "{}"}}
QUESTIONS = [
    Question(**logged(0)),
    Question(**logged(1, wrong=True, context=["Take metformin 11 mg each morning.", "Return in two weeks."])),
    Question(**logged(2, context=[])),
    Question(
        messages=[{"role": "system", "content": f"Be brief.\n<context>{NOTE}</context>"}, ASKED], reply=REPLY
    ),
    Question(messages=[{"role": "user", "content": f"<context>{NOTE}</context>\nHow much?"}], reply=REPLY),
    Question(
        messages=[
            {"role": "system", "content": "Use the chart."},
            ASKED,
            {"role": "assistant", "tool_calls": [CALL]},
            {"role": "tool", "tool_call_id": "1", "content": NOTE},
        ],
        reply=REPLY,
    ),
    Question(text="How does aspirin work?"),
]


@pytest.fixture
def store(tmp_path):
    """Every answer but the last has a mark."""
    serving = assessor()
    store = ReviewStore(
        tmp_path / "store", RunInfo(setup=serving.start(), built_in_methods=True, threshold=None), 1
    )
    for question in (*QUESTIONS, QUESTIONS[0]):
        store.add(serving.assess(question), *Given.of(question, question.history, ()), question.history)
    for number in range(1, len(QUESTIONS) + 1):
        store.add_mark(number, Mark(correct=number != 2, claims=[]))
    yield store
    store.close()


def test_the_run_has_the_same_scores_labels_and_application(store, tmp_path):
    def figures(row):
        return (
            row.id,
            row.origin,
            row.reply,
            row.correct,
            row.scores,
            row.hashes.system_prompt,
            row.faithfulness,
        )

    again = run(store.path, tmp_path / "run", assessor()).run
    assert [*map(figures, again.assessments())] == [*map(figures, open_run(store.path).calibration_rows())]


def test_a_claim_that_one_reviewer_called_wrong_stays_wrong(store, tmp_path, monkeypatch):
    [claim, _] = next(open_run(store.path).assessments()).claims
    wrong = [ClaimMark(start=claim.start, end=claim.end, correct=False)]
    store.add_mark(1, Mark(correct=True, claims=wrong, reviewer="B"))
    monkeypatch.setattr("asktwice.assessor.Assessor", lambda **settings: assessor())
    assert CliRunner().invoke(app, ["run", str(store.path), f"--out={tmp_path}/run"]).exit_code == 0
    first = next(open_run(tmp_path / "run").assessments())
    assert (first.correct, [span.end for span in first.spans if span.is_error]) == (True, [claim.end])


def test_an_option_for_reading_a_file_is_refused_and_not_ignored(store, tmp_path):
    result = CliRunner().invoke(app, ["run", str(store.path), f"--out={tmp_path}/run", "--limit=1"])
    assert "is a review store" in str(result.exception)
    assert not (tmp_path / "run").exists()
