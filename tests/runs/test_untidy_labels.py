"""However people's labels arrive, an answer that one of them called wrong never counts as clean."""

import json
import random

import numpy as np
import polars as pl
import pytest

from asktwice.calibration.policy import Policy
from asktwice.calibration.rule import Stage
from asktwice.core.assessment import Assessment
from asktwice.core.claim import Claim, Span
from asktwice.core.errors import InputError
from asktwice.core.setup import RunInfo, Setup
from asktwice.report import export_labels, import_labels, report
from asktwice.reviews.review import ClaimMark, Mark
from asktwice.reviews.store import ReviewStore
from asktwice.runs import calibrate, open_run
from asktwice.runs.labelled import FairSample, Labelled
from tests.support.runs import write_run
from tests.support.traffic import answered, checker, scored

REPLY = "The tablet has a strength of 7 mg. It is taken on day 8."
FIRST, SECOND = {"start": 0, "end": 34}, {"start": 35, "end": 56}
EXAM = {"options": ["Aspirin", "Insulin"], "reply": f"{REPLY}\nAnswer: A, option 1"}


def assert_no_guarantee(run, wrong):
    result = calibrate(run, 0.1, claims=True)
    assert (result.threshold, result.unmarked) == (None, 0)
    assert f"whose claims all count as wrong: {wrong}." in " ".join(result.warnings)


def store_of(folder, marks):
    """`marks` holds, for each answer, what its reviewers saved."""
    store, assessor = ReviewStore(folder, RunInfo(setup=Setup()), 1), checker()
    for number, saved in enumerate(marks):
        stored = store.add(assessor.assess(answered(number, reply=REPLY, spans=None, correct=None)))
        for mark in saved:
            store.add_mark(stored, mark)
    store.close()
    return open_run(folder)


def label_in_a_sheet(run, cells_for):
    """`cells_for(id)` gives the verdict and the wrong text."""
    export_labels(run.path, sheet := run.path.with_suffix(".csv"))
    frame = pl.read_csv(sheet, infer_schema=False)
    verdicts, texts = zip(*map(cells_for, frame["id"]), strict=True)
    filled = {
        "correct": pl.Series(verdicts, dtype=pl.String),
        "wrong text": pl.Series(texts, dtype=pl.String),
    }
    frame.with_columns(**filled).write_csv(sheet)
    import_labels(run.path, sheet)


@pytest.mark.parametrize("spans", [[], None, [FIRST | {"label": "unsure"}], [FIRST | {"label": "correct"}]])
@pytest.mark.parametrize("kind", [{"reply": REPLY}, EXAM | {"gold": "A"}, EXAM | {"gold": "B"}])
def test_a_wrong_row_with_no_error_pointed_out_counts_against_all_its_claims(tmp_path, spans, kind):
    rows = [answered(n, **kind, **{"correct": False, "spans": spans} if n < 34 else {}) for n in range(100)]
    assert_no_guarantee(scored(rows, tmp_path / "run"), 34)


@pytest.mark.parametrize("claims", [[], None, [ClaimMark(**FIRST, correct=True)]])
def test_so_does_an_answer_marked_wrong_on_the_page_with_no_claim_marked(tmp_path, claims):
    marks = [
        [Mark(correct=True, claims=[]) if n % 3 else Mark(correct=False, claims=claims)] for n in range(60)
    ]
    assert_no_guarantee(store_of(tmp_path / "store", marks), 20)


def test_a_sheets_no_counts_on_a_row_that_has_a_gold(tmp_path):
    rows = [answered(n, **EXAM, gold="A", spans=None, correct=None) for n in range(60)]
    run = scored(rows, tmp_path / "run")
    label_in_a_sheet(run, lambda key: ("yes" if int(key[1:]) % 3 else "no", None))
    assert_no_guarantee(run, 20)


def test_golds_below_the_labelled_top_of_a_sheet_play_no_part(tmp_path):
    rows = [answered(n, **EXAM, gold="AB"[n % 2], spans=None, correct=None) for n in range(60)]
    run, verdicts = scored(rows, tmp_path / "run"), iter(["yes"] * 30)
    label_in_a_sheet(run, lambda key: (next(verdicts, None), None))
    result = calibrate(run, 0.1, claims=True)
    assert (result.labelled, result.left_out, result.coverage) == (30, 30, 1)


def test_a_report_counts_such_an_answer_among_a_policys_misses(tmp_path):
    policy = calibrate(
        scored([answered(n, (9,)) for n in range(30)], tmp_path / "fit"), 0.1, claims=True
    ).policy
    policy.save(tmp_path / "policy.json")
    rows = [answered(n, (5,), correct=False, spans=None if n % 2 else []) for n in range(4)]
    (figures,) = report(scored(rows, tmp_path / "run", policy=tmp_path / "policy.json").path).runs
    assert (figures.decisions.missed.count, figures.claim_level) == (4, None)


@pytest.mark.parametrize(("correct", "is_clean"), [(None, True), (True, True), (False, False)])
def test_a_reply_with_no_readable_answer_is_clean_only_if_nobody_called_it_wrong(tmp_path, correct, is_clean):
    run = scored([answered(1, reply=REPLY, options=EXAM["options"], correct=correct)], tmp_path / "run")
    [answer] = Labelled(run, of_claims=True).answers
    assert (next(run.assessments()).answer, answer["by-number"].lowest_wrong == np.inf) == (None, is_clean)


def greeting(number, **labels):
    claims = [Claim(text="Be well.", start=0, end=8, status="no-fact")]
    claims += [Claim(text="Take 5 mg.", start=9, end=19, status="supported", scores={"a": 0.1})] * (
        number > 9
    )
    return Assessment(answer="Be well.", claims=claims, scores={"a": 0.1}, **labels)


def test_a_claim_with_no_fact_passes_and_so_an_error_in_one_is_a_miss(tmp_path):
    clean = [greeting(n, correct=True, spans=[]) for n in range(60)]
    policy = calibrate(write_run(tmp_path / "clean", clean), 0.1, claims=True).policy
    assert (policy.marks(clean[10]), policy.judge(clean[0]).decision) == ([False, False], "accept")
    missed = [greeting(n, correct=False, spans=[Span(start=0, end=2)]) for n in range(10)]
    assert calibrate(write_run(tmp_path / "missed", clean + missed), 0.1, claims=True).threshold is None


def test_a_policy_that_found_no_threshold_passes_nothing():
    goal = {"max_error": 0.1, "confidence": 0.95, "kinds": ("open",), "setup": Setup()}
    policy = Policy(**goal, claims=True, stages=(Stage(methods=("a",)),))
    assert policy.judge(greeting(0)).decision == "review"


def untidy_run(chance, folder):
    """A run from a file, perhaps with a sheet on top, and the ids of the answers last called wrong."""
    spans = [None, [], *([place | {"label": label}] for place in (FIRST, SECOND) for label in LABELS)]
    kinds = [{}, EXAM, EXAM | {"gold": "A"}, EXAM | {"gold": "B"}, {"options": EXAM["options"], "gold": "A"}]
    wrong, has_labels = set(), chance.random() < 0.7
    with (file := folder.with_suffix(".jsonl")).open("w") as lines:
        for number in range(12):
            row = {"id": f"q{number}", "question": f"Tablet {number}?", "reply": REPLY} | chance.choice(kinds)
            if has_labels:
                row |= {"correct": chance.choice([True, "no", False, "unsure", None])}
                row |= {"spans": chance.choice(spans) if number else []}
                wrong |= {row["id"]} if row["correct"] in ("no", False) else set()
            print(json.dumps(row), file=lines)
    run = scored(file, folder)

    def cells_for(key):
        cells = chance.choice(
            [*[("yes", None)] * 4, ("No", None), (None, "7 mg"), ("no", "day 8"), (None, None)]
        )
        wrong.difference_update({key} if cells[0] == "yes" else ())
        wrong.update({key} if cells[0] != "yes" and any(cells) else ())
        return cells

    if not has_labels or chance.random() < 0.5:
        label_in_a_sheet(run, cells_for)
    return run, wrong


LABELS = (None, "wrong", "correct", "unsure")


def untidy_store(chance, folder):
    places = [
        None,
        [],
        *([ClaimMark(**at, correct=right)] for at in (FIRST, SECOND) for right in (True, False)),
    ]
    marks = [
        [
            Mark(
                correct=chance.choice([True, True, False, False, None]),
                claims=chance.choice(places),
                reviewer=name,
            )
            for name in chance.choice(["A", "A", "A", "AA", "AB"])
        ]
        for _ in range(6)
    ]
    last = [{mark.reviewer: mark.correct for mark in saved} for saved in marks]
    return store_of(folder, marks), {str(n) for n, each in enumerate(last, start=1) if False in each.values()}


@pytest.mark.parametrize("untidy", [untidy_run, untidy_store])
def test_no_answer_that_a_person_called_wrong_ever_counts_as_clean(tmp_path, untidy):
    counted = 0
    for seed in range(25):
        run, wrong = untidy(random.Random(seed), tmp_path / str(seed))
        for of_claims in (False, True):
            try:
                rows = Labelled(run, of_claims)
            except InputError:
                continue
            sample = list(FairSample(run, of_claims))
            ids = [row.id for row in sample if not rows._why_left_out(row)]
            if of_claims:
                clean = [each["by-number"].lowest_wrong == np.inf for each in rows.answers]
            else:
                clean = [not is_wrong for is_wrong in rows.wrong]
            assert not {key for key, is_clean in zip(ids, clean, strict=True) if is_clean} & wrong, seed
            # Leaving a wrong answer out flatters the rest as much. Only the end of a sample may do so.
            is_whole = not any("passed over" in warning for warning in rows.unused_marks)
            scored_rows = {row.id for row in sample if row.scores.get("by-number") is not None}
            assert not is_whole or wrong & scored_rows <= {*ids}, seed
            counted += len(wrong.intersection(ids))
    assert counted > 40
