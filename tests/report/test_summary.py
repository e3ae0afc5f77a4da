import json
import random

import pytest

from asktwice.core.assessment import Assessment, Cost, Usage
from asktwice.core.errors import InputError
from asktwice.report import load_results, report
from tests.report.made_up import answer, saved, simulated


def figures(tmp_path, assessments, **info):
    return report(saved(tmp_path / "run", assessments, **info)).runs[0]


def test_unreadable_replies_lower_accuracy_but_are_not_wrong_answers(tmp_path):
    rows = [
        answer(True, {"m": 0.1}),
        answer(True, {"m": 0.6}),
        answer(False, {"m": 0.5}),
        answer(None, {"m": 1}),
    ]
    run = figures(tmp_path, [*rows, Assessment(kind="choice", answer="A", scores={"m": 0})])
    assert (run.n, run.unreadable, run.accuracy, run.accuracy_readable) == (5, 1, 2 / 4, 2 / 3)
    assert (run.methods["m"].n, run.methods["m"].auroc) == (3, 0.5)


def test_missing_scores_are_counted_by_reason_and_never_ranked(tmp_path):
    rows = [answer(False, {"m": None}, missing={"m": "no statements"}) for _ in range(2)]
    method = figures(
        tmp_path, [*rows, answer(False), answer(True, {"m": 0.2}), answer(False, {"m": 0.9})]
    ).methods["m"]
    assert (method.auroc, method.n, method.missing) == (1, 2, 3)
    assert method.missing_reasons == {"no statements": 2, "it was not run on this question": 1}


@pytest.mark.parametrize(
    ("rows", "why"),
    [
        ([answer(True, {"m": 0}), answer(True, {"m": 1})], "every scored answer is right"),
        ([answer(False, {"m": 0}), answer(True, {"m": None})], "every scored answer is wrong"),
        ([answer(None, {"m": 0})], "no answer could be read"),
        ([Assessment(answer="Rest.", scores={"m": 0})], "no answer is labelled"),
        ([answer(True, {"m": None})], "no labelled answer has a score"),
        ([], "the run has no results"),
    ],
)
def test_a_run_with_no_auroc_says_why_in_every_form(tmp_path, rows, why):
    result = report(saved(tmp_path / "run", rows, methods=("m",)))
    assert json.loads(result.to_json())["runs"][0]["methods"]["m"]["auroc"] is None
    for form in (result.to_json, result.to_markdown, result.to_latex, result.to_csv, result.to_html):
        assert why in form()


def test_a_default_method_is_left_out_only_if_no_question_allows_it(tmp_path):
    rows = [answer(True, {"m": 0}, not_applicable=["never"]), answer(True, not_applicable=["m", "never"])]
    methods = figures(tmp_path, rows, methods=("m", "never")).methods
    assert list(methods) == ["m"]
    assert methods["m"].missing_reasons == {"the question lacks what the method needs": 1}


def test_a_run_with_no_methods_still_gives_its_accuracy(tmp_path):
    result = report(saved(tmp_path / "run", [answer(True), answer(False)]))
    assert "0.5" in result.to_csv()
    assert "50.0%" in result.to_html()


def test_verdicts_tell_chance_and_noise_from_real_gaps(tmp_path):
    truths = {"strong": 0.85, "twin": 0.85, "useless": 0.5, "backwards": 0.2}
    run = figures(tmp_path, simulated(truths, n=400))
    (other,) = {"strong", "twin"} - {run.best}
    assert [run.methods[name].verdict for name in truths] == [
        *["above chance"] * 2,
        "at chance",
        "below chance",
    ]
    assert run.methods[run.best].against_best is None
    assert run.methods[other].against_best.verdict == "within noise"
    assert run.methods["useless"].against_best.verdict == "worse"


def test_the_luckiest_of_seven_equal_methods_seldom_beats_any_other(tmp_path):
    runs = [figures(tmp_path / str(i), simulated(dict.fromkeys("abcdefg", 0.6), 80, i)) for i in range(60)]
    gaps = [[each.against_best for each in run.methods.values() if each.against_best] for run in runs]
    assert sum(any(gap.p < 0.05 for gap in each) for each in gaps) > 15
    assert sum(any(gap.verdict == "worse" for gap in each) for each in gaps) <= 5


def test_a_method_with_few_scores_is_not_the_best_and_is_compared_on_those_alone(tmp_path):
    rows = simulated({"steady": 0.7})
    for row in rows[:12]:
        row.scores["lucky"] = float(not row.correct)
    run = figures(tmp_path, rows)
    assert (run.best, run.methods["lucky"].auroc, run.methods["lucky"].against_best.n) == ("steady", 1, 12)


def test_no_figure_changes_with_row_order_or_without_text(tmp_path):
    rows = simulated({"a": 0.7, "b": 0.6}, n=1200)
    for row in rows:
        row.question, row.scores["b"] = "Which drug?", round(row.scores["b"])
    first = report(saved(tmp_path / "1" / "run", rows))
    second = report(saved(tmp_path / "2" / "run", random.Random(0).sample(rows, len(rows)), no_text=True))
    assert first.to_json() == second.to_json()
    assert "Which drug?" not in second.to_html()


def test_model_graded_labels_are_marked_and_an_unreadable_open_answer_counts(tmp_path):
    graded = [Assessment(answer="Rest.", correct=True, graded_by="openai:judge"), Assessment(reply="")]
    result = report([saved(tmp_path / "open", graded), saved(tmp_path / "closed", [answer(True)])])
    assert (result.runs[0].graded_by, result.runs[0].accuracy) == (["openai:judge"], 0.5)
    assert "model-graded, by openai:judge" in result.to_markdown()
    assert result.to_markdown(brief=True).count("%‡") == 1


def test_costs_are_means_a_question_alone_and_together(tmp_path):
    usages = [Usage(calls=2 * n, by_method={"m": Cost(calls=n, completion_tokens=10 * n)}) for n in (3, 6)]
    run = figures(tmp_path, [answer(True, {"m": 0}, usage=usage) for usage in usages])
    assert (run.calls, run.methods["m"].calls, run.methods["m"].completion_tokens) == (9, 4.5, 45)


def test_an_unfinished_run_skipped_rows_and_failed_calls_are_warned_of(tmp_path):
    run = figures(tmp_path, [answer(None, error="timed out")], questions=50, skipped_rows=3)
    unfinished, skipped, failed = run.warnings
    assert "1 of 50" in unfinished
    assert "skipped: 3" in skipped
    assert "failed on 1" in failed


def test_results_load_as_one_frame_with_each_run_once(tmp_path):
    first = saved(tmp_path / "a" / "run", [answer(True, {"m": 0.25}, reply="A")], "openai:x")
    second = saved(tmp_path / "b" / "run", [answer(False, {"other": 1})])
    frame = load_results([first, second, first / "results.jsonl"], text=True)
    assert frame.select("run", "model", "correct", "m", "other", "reply").rows() == [
        ("a/run", "openai:x", True, 0.25, None, "A"),
        ("b/run", "none", False, None, 1.0, None),
    ]
    assert "reply" not in load_results(str(first)).columns


def test_no_runs_at_all_is_an_input_error():
    with pytest.raises(InputError, match="No run"):
        report([])


@pytest.mark.parametrize(
    ("answers", "golds", "warned"),
    [
        ("C" * 18 + "AB", "ABCD" * 5, True),
        ("C" * 17 + "ABD", "ABCD" * 5, False),
        ("C" * 20, "C" * 18 + "AB", False),
        ("C" * 8, "ABCD" * 2, False),
    ],
)
def test_a_model_that_nearly_always_gives_one_answer_is_warned_of(tmp_path, answers, golds, warned):
    pairs = enumerate(zip(answers, golds, strict=True))
    rows = [answer(given == gold, id=str(i), answer=given, gold=gold) for i, (given, gold) in pairs]
    warnings = report(saved(tmp_path / "run", rows)).runs[0].warnings
    assert [text.partition(". ")[0] for text in warnings] == warned * [
        "The answer is C in 90% of the graded replies, and the gold in 25%"
    ]


@pytest.mark.parametrize("given", range(36, 41))
@pytest.mark.parametrize(("gap", "warned"), [(8, True), (7, False)])
def test_a_habit_exactly_20_points_above_the_gold_is_warned_of(tmp_path, given, gap, warned):
    pairs = enumerate(zip(("C" * given).ljust(40, "A"), ("C" * (given - gap)).ljust(40, "B"), strict=True))
    rows = [answer(said == gold, id=str(i), answer=said, gold=gold) for i, (said, gold) in pairs]
    assert len(report(saved(tmp_path / "run", rows)).runs[0].warnings) == warned
