import random
import shutil
import sqlite3
import stat
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from asktwice.core.assessment import Assessment
from asktwice.core.chat import Message
from asktwice.core.errors import InputError
from asktwice.core.setup import RunInfo, Setup
from asktwice.report import report
from asktwice.reviews.review import Mark
from asktwice.reviews.store import ReviewStore
from asktwice.runs import open_run
from asktwice.runs.calibrating import calibrate
from tests.support.paths import ROOT

INFO = RunInfo(setup=Setup(settings={"model": "openai:first"}), methods=("two-phase",))


class Draws(random.Random):
    """Says in turn whether each row is audited."""

    def __init__(self, audited):
        self.audited = iter(audited)

    def random(self):
        return 0.0 if next(self.audited) else 0.999


def answered(decision="review", **fields):
    level = 0.0 if decision == "accept" else 0.5
    usual = {
        "question": "Q?",
        "reply": "Yes.",
        "answer": "yes",
        "kind": "yes-no",
        "scores": {"two-phase": level},
    }
    return Assessment(decision=decision, **usual | fields)


def store_in(folder, audited=None, info=INFO, probability=None):
    return closing(ReviewStore(folder, info, probability, None if audited is None else Draws(audited)))


def numbers(reviews):
    return [review.number for review in reviews]


def test_the_queue_lists_doubted_and_audited_answers_and_no_others(tmp_path):
    with store_in(tmp_path, audited=[False, True, False, True]) as store:
        for decision in ("accept", "accept", "review", "review"):
            store.add(answered(decision))
        assert numbers(store.queue()) == [2, 3, 4]
        assert numbers(store.queue(audited_only=True)) == [2, 4]
        assert numbers(store.queue(after=2, limit=1)) == [3]
        assert store.add_mark(1, Mark(correct=True)) is None
        store.add_mark(2, Mark(correct=False, note="wrong dose"))
        assert numbers(store.queue()) == [3, 4]
        assert store.queue(marked=True)[0].mark.note == "wrong dose"
        assert tuple(dict(store.counts()).values()) == (2, 1, 1, 0, 0)


def test_the_audit_draw_is_the_same_whatever_the_decision(tmp_path):
    drawn = {}
    for decision in ("accept", "review"):
        with closing(ReviewStore(tmp_path / decision, INFO, 0.3, random.Random(1))) as store:
            for _ in range(100):
                store.add(answered(decision))
            drawn[decision] = numbers(store.queue(audited_only=True, limit=100))
    assert drawn["accept"] == drawn["review"]
    assert 20 <= len(drawn["accept"]) <= 40


@hypothesis_settings(max_examples=25)
@given(st.lists(st.tuples(st.booleans(), st.sampled_from([True, True, False, None])), max_size=10))
def test_calibration_takes_audited_rows_up_to_the_first_unmarked(tmp_path_factory, rows):
    folder = tmp_path_factory.mktemp("store")
    with store_in(folder, [audited for audited, _ in rows]) as store:
        for _, mark in rows:
            number = store.add(answered())
            if mark is not None:
                store.add_mark(number, Mark(correct=mark))
    audits = [(str(number), mark) for number, (audited, mark) in enumerate(rows, 1) if audited]
    first_unmarked = [*(mark for _, mark in audits), None].index(None)
    run = open_run(folder)
    assert [(row.id, row.correct) for row in run.calibration_rows()] == audits[:first_unmarked]
    assert [row.correct for row in run.assessments()] == [mark for _, mark in rows]


def test_a_chat_with_history_or_a_row_with_no_reply_does_not_hold_up_calibration(tmp_path):
    with store_in(tmp_path, probability=1) as store:
        store.add(answered(), history=[Message("system", "Be brief.")])
        store.add(Assessment(question="Q?", error="timed out"))
        store.add_mark(store.add(answered("accept")), Mark(correct=True))
        assert numbers(store.queue()) == [1]
    assert [(row.id, row.correct) for row in open_run(tmp_path).calibration_rows()] == [
        ("2", None),
        ("3", True),
    ]


def test_a_mark_replaces_a_models_grade_and_an_earlier_mark(tmp_path):
    with store_in(tmp_path) as store:
        number = store.add(answered(correct=True, graded_by="judge"))
        store.add_mark(number, Mark(correct=True))
        store.add_mark(number, Mark(correct=False))
    (row,) = open_run(tmp_path).assessments()
    assert (row.correct, row.graded_by) == (False, None)


def test_marks_on_flagged_answers_reach_the_report_but_never_a_policy(tmp_path):
    with store_in(tmp_path, audited=[True] * 60 + [False] * 20) as store:
        for _ in range(50):
            store.add_mark(store.add(answered("accept", question=None)), Mark(correct=True))
        for _ in range(10):
            store.add_mark(store.add(answered("review", question=None)), Mark(correct=False))
        # Counted, these would make the level 0.5 look safe enough to accept.
        for _ in range(20):
            store.add_mark(store.add(answered("review", question=None)), Mark(correct=True))
    assert report(tmp_path).runs[0].accuracy == pytest.approx(70 / 80)
    found = calibrate(tmp_path, 0.22, methods=("two-phase",))
    assert found.coverage == pytest.approx(50 / 60)


@pytest.mark.parametrize(
    ("info", "probability", "named"),
    [
        (RunInfo(setup=Setup(settings={"model": "openai:second"})), None, 'model was "openai:first"'),
        (INFO, 0.5, "audit probability was 0.2 and is now 0.5"),
    ],
)
def test_a_store_refuses_other_settings_by_name(tmp_path, info, probability, named):
    ReviewStore(tmp_path, INFO, 0.2).close()
    with pytest.raises(InputError, match=named):
        ReviewStore(tmp_path, info, probability)
    with store_in(tmp_path) as store:
        assert store.audit_probability == 0.2


def test_a_store_remembers_a_model_that_was_loaded_only_once(tmp_path):
    for revisions in ({}, {"nli": "one"}, {}):
        ReviewStore(tmp_path, RunInfo(setup=Setup(revisions=revisions))).close()
    with pytest.raises(InputError, match="revision of nli"):
        ReviewStore(tmp_path, RunInfo(setup=Setup(revisions={"nli": "two"})))


def test_a_store_goes_on_under_the_policy_that_was_learnt_from_it(tmp_path):
    ReviewStore(tmp_path, INFO).close()
    ReviewStore(tmp_path, INFO.model_copy(update={"policy": {"format": 1}})).close()
    assert open_run(tmp_path).info.policy == {"format": 1}


def test_a_store_is_private_and_takes_over_no_other_folder(tmp_path):
    with store_in(tmp_path / "store") as store:
        store.add(answered())
        assert {stat.S_IMODE(file.stat().st_mode) for file in store.path.iterdir()} == {0o600}
    with pytest.raises(InputError, match="neither a review store nor an empty folder"):
        ReviewStore(tmp_path, INFO)


def test_a_damaged_store_is_named_and_left_as_it_is(tmp_path):
    (file := tmp_path / "reviews.sqlite").write_bytes(b"not a database" * 100)
    for opening in (open_run, lambda folder: ReviewStore(folder, INFO)):
        with pytest.raises(InputError, match=r"reviews\.sqlite cannot be used"):
            opening(tmp_path)
    assert file.read_bytes() == b"not a database" * 100


@pytest.fixture
def example(tmp_path):
    return shutil.copytree(ROOT / "tests/formats/store-v1", tmp_path / "store")


def test_a_store_of_format_1_opens_whole_and_goes_on(example):
    run = open_run(example)
    first, second, third = run.reviews()
    assert (first.audited, first.mark.correct, first.assessment.decision) == (True, True, "accept")
    assert (second.mark.note, second.assessment.steps[0].verdicts) == (
        "It is naloxone.",
        {"two-phase": "inconsistent"},
    )
    assert (third.mark, third.history) == (None, [("system", "Answer briefly.")])
    assert [row.id for row in run.calibration_rows()] == ["1"]
    with store_in(example, info=run.info) as store:
        assert (store.add(answered()), store.audit_probability) == (4, 0.5)
        assert (numbers(store.search("it is naloxone")[0]), store.counts().marked) == ([2], 2)
    assert list(open_run(example).reviews())[:3] == [first, second, third]


def test_a_store_of_format_2_opens_whole_and_goes_on(tmp_path):
    run = open_run(shutil.copytree(ROOT / "tests/formats/store-v2", tmp_path / "store"))
    settled, disputed, withdrawn = run.reviews()
    assert [(mark.reviewer, mark.correct) for mark in settled.marks] == [
        ("A", False),
        ("B", True),
        ("C", False),
    ]
    assert (settled.label, settled.mark.note, settled.sources[0].name) == (False, "It is 30 mg.", "guideline")
    assert [(span.start, span.end, span.is_error) for span in settled.spans] == [(0, 18, True)]
    assert (disputed.disputed, disputed.label, withdrawn.mark, len(withdrawn.marks)) == (True, None, None, 2)
    with store_in(run.path, info=run.info) as store:
        assert tuple(dict(store.counts()).values()) == (1, 1, 2, 1, 0)
        assert (numbers(store.take("A")), store.add(answered())) == ([3], 4)


def test_a_newer_format_is_refused_by_name(example):
    with closing(sqlite3.connect(example / "reviews.sqlite")) as database:
        database.execute("PRAGMA user_version = 4")
    for opening in (open_run, lambda folder: ReviewStore(folder, INFO)):
        with pytest.raises(InputError, match="review store of format 4"):
            opening(example)
