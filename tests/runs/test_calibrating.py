import random

import pytest

from asktwice.core.assessment import Assessment, Cost, Usage
from asktwice.core.errors import InputError
from asktwice.core.setup import RunInfo, Setup
from asktwice.reviews.review import Mark
from asktwice.reviews.store import ReviewStore
from asktwice.runs.calibrating import calibrate
from asktwice.runs.folder import Label, label_key, write_labels
from tests.support.runs import write_run


def rows(count, correct=True, score=0.0, **fields):
    fields = {"kind": "choice", "answer": "A", "gold": "A", "scores": {"a": score}, **fields}
    return [Assessment(correct=correct, **fields)] * count


def mixed(count):
    """Method a is cheap and b is dear, and both tell something."""
    draw = random.Random(0)
    usage = Usage(by_method={"a": Cost(calls=2), "b": Cost(calls=12)})
    for number in range(count):
        a, b = draw.random(), draw.random()
        correct = a + 0.5 * b + draw.gauss(0, 0.1) < 1
        yield from rows(1, correct, id=f"q{number}", scores={"a": a, "b": b}, usage=usage)


@pytest.fixture
def calibrated(tmp_path_factory):
    def fit(assessments, setup=None, **options):
        return calibrate(write_run(tmp_path_factory.mktemp("run"), assessments, setup).path, 0.1, **options)

    return fit


def test_the_policy_records_the_setup_and_names_what_has_changed(calibrated):
    policy = calibrated(rows(40), Setup(settings={"model": "openai:x"})).policy
    assert policy.setup.differences(Setup(settings={"model": "openai:y"})) == [
        'model was "openai:x" and is now "openai:y"'
    ]


def test_a_few_supplied_replies_do_not_ride_on_the_models_own(calibrated):
    own, supplied = rows(60), rows(5, supplied_reply=True)
    result = calibrated(own + supplied)
    assert result.accepted == 60
    assert [result.policy.judge(row[0]).decision for row in (own, supplied)] == ["accept", "review"]
    assert calibrated(supplied * 12).policy.judge(supplied[0]).decision == "accept"


def test_unreadable_answers_are_not_wrong_but_count_against_coverage(calibrated):
    result = calibrated(rows(60) + rows(40, correct=None, answer=None))
    assert (result.threshold, result.coverage, result.error) == (0, 0.6, 0)


@pytest.mark.parametrize(
    "bar", [{"cut_off": True}, {"cannot_accept": {"a": "why"}}, {"score": None}, {"error": "timed out"}]
)
def test_barred_rows_count_as_review_whether_right_or_wrong(calibrated, bar):
    assert calibrated(rows(20) + rows(200, **bar)).threshold is None
    assert calibrated(rows(50) + rows(50, correct=False, **bar)).coverage == 0.5


def test_unlabelled_rows_are_left_out(calibrated):
    result = calibrated(rows(40) + rows(7, None, gold=None) + rows(3, None, gold=None, answer=None))
    assert (result.labelled, result.coverage) == (40, 1)
    assert result.warnings == ("Rows left out for having no label: 10.",)
    assert "false if the others were picked" in result.message


def test_a_released_run_that_took_n_for_an_open_answer_is_refused(calibrated):
    yes = rows(60, kind="yes-no", answer="yes", gold="yes")
    misread = rows(60, False, kind="open", answer="Yes.", gold=None, graded_by="nli")
    with pytest.raises(InputError, match='no yes/no question has the gold "no", and 60 other rows'):
        calibrated(yes + misread)
    assert calibrated(yes + misread + rows(1, False, kind="yes-no", answer="yes", gold="no")).labelled == 61


def test_a_right_revision_does_not_vouch_for_the_reply_that_it_replaced(calibrated):
    result = calibrated(rows(60) + rows(60, revised=True, original=rows(1, None, score=0.5)[0]))
    assert (result.threshold, result.accepted) == (0, 60)


def test_rows_of_a_sheet_that_were_passed_over_count_as_wrong(tmp_path):
    run = write_run(tmp_path / "run", rows(100, None, kind="open", gold=None, reply="So."))
    sheet = sorted(map(label_key, run.assessments()))
    write_labels(run.path, dict.fromkeys(sheet[:50], Label(correct=True)))
    assert calibrate(run, 0.1).accepted == 50
    write_labels(run.path, dict.fromkeys(sheet[::2], Label(correct=True)))
    picked = calibrate(run, 0.1)
    assert (picked.labelled, picked.threshold) == (50, None)
    assert picked.warnings[-1].startswith("Rows of the sheet that were passed over: 25.")


def test_model_graded_rows_never_certify(calibrated):
    graded = rows(200, kind="open", gold=None, graded_by="openai:x")
    with pytest.raises(InputError, match="a model graded all 200"):
        calibrated(graded)
    result = calibrated(graded + rows(10))
    assert (result.threshold, result.policy.kinds) == (None, ("choice",))


def test_a_run_without_labels_is_refused(calibrated):
    with pytest.raises(InputError, match="no labelled rows"):
        calibrated(rows(50, None, gold=None))


def test_a_rare_kind_does_not_ride_on_a_common_one(calibrated):
    result = calibrated(rows(97) + rows(3, kind="yes-no"))
    assert (result.policy.kinds, result.accepted) == (("choice",), 97)
    assert calibrated(rows(97) + rows(30, kind="yes-no")).policy.kinds == ("choice", "yes-no")


@pytest.mark.parametrize("cascade", [False, True])
def test_the_order_of_rows_changes_nothing(calibrated, cascade):
    ordered = list(mixed(900))
    first = calibrated(ordered, cascade=cascade)
    assert len(first.policy.stages) == 1 + cascade
    assert calibrated(sorted(ordered, key=lambda row: row.correct), cascade=cascade) == first


def test_a_file_sorted_by_label_is_split_fairly(calibrated):
    numbered = [row.model_copy(update={"id": None}) for row in sorted(mixed(900), key=lambda r: r.correct)]
    assert 0.65 < calibrated(numbered).coverage < 0.85


def test_a_fixed_method_lets_every_row_certify(calibrated):
    assert calibrated(mixed(300), methods="a").certifying == 300
    assert calibrated(mixed(300)).certifying == 225


def test_a_method_that_can_accept_nothing_takes_no_rows_from_the_other(calibrated):
    result = calibrated(rows(30, scores={"a": 0, "b": None}, missing={"b": "no probabilities"}))
    assert (result.policy.methods, result.accepted) == (("a",), 30)
    assert result.warnings == ("b can accept no row. In the first, b has no score: no probabilities.",)


def test_an_unknown_method_is_refused_with_the_known_ones(calibrated):
    with pytest.raises(InputError, match=r"no scores of c\. Its methods are: a, b"):
        calibrated(mixed(10), methods=["c"])


def test_a_method_that_a_cascade_skipped_is_not_calibrated(calibrated):
    staged = rows(100) + rows(100, scores={"a": 0.5, "b": 0})
    result = calibrated(staged)
    assert result.policy.methods == ("a",)
    assert result.warnings == ("b is left out: it was run on only some rows.",)
    with pytest.raises(InputError, match="b was run on only 100 of 200 rows"):
        calibrated(staged, methods=["b"])


def test_a_method_that_some_questions_do_not_allow_is_still_calibrated(calibrated):
    result = calibrated(rows(60) + rows(40, kind="yes-no", scores={}, not_applicable=["a"]))
    assert (result.policy.methods, result.coverage) == (("a",), 0.6)


def test_a_method_that_no_question_allows_is_not_mentioned(calibrated):
    assert calibrated(rows(40, not_applicable=["b"])).warnings == ()


def test_a_cascade_without_measured_costs_has_one_stage_and_says_so(calibrated):
    result = calibrated([row.model_copy(update={"usage": Usage()}) for row in mixed(900)], cascade=True)
    assert len(result.policy.stages) == 1
    assert "No second stage" in result.warnings[0]


def test_a_review_store_certifies_on_its_audits_up_to_the_first_unmarked(tmp_path):
    store = ReviewStore(tmp_path / "store", RunInfo(setup=Setup()), audit_probability=1)
    answers = rows(60, None, gold=None, reply="A")
    unreadable = rows(10, None, gold=None, answer=None)
    numbers = [store.add(row) for row in answers[:1] + unreadable + answers[1:]]
    with pytest.raises(InputError, match="no marked audits"):
        calibrate(store.path, 0.1)
    for number in numbers[:50] + numbers[51:]:
        store.add_mark(number, Mark(correct=True))
    store.close()
    result = calibrate(store.path, 0.1)
    assert (result.labelled, result.accepted) == (50, 40)
    assert "up to the first without a mark" in result.warnings[-1]
