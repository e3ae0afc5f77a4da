import os

import numpy as np
import pandas as pd
import polars as pl
import pytest

from asktwice import Assessor, Question
from asktwice.core.errors import InputError
from asktwice.datasets import Dataset, questions_in
from asktwice.runs import open_run, run

ROWS = [{"question": f"Question {number}?"} for number in range(200)]
ONE_BAD = "question,A,B,gold\nFirst?,x,y,A\nSecond?,x,y,E\nThird?,x,y,B\n"


def ids(dataset):
    return [question.id for question in dataset]


def test_a_bad_row_is_named_before_any_question_is_given_out(saved):
    with pytest.raises(
        InputError, match=r'exam.csv, row 3: the answer "E" is not one of A-B.*--skip-bad-rows'
    ):
        iter(Dataset(saved(ONE_BAD)))


def test_skipped_rows_are_counted_and_keep_the_others_ids(saved):
    dataset = Dataset(saved(ONE_BAD), skip_bad_rows=True)
    assert ids(dataset) == ids(dataset) == ["row-1", "row-3"]
    assert (len(dataset), dataset.skipped) == (2, 1)


def test_bad_json_lines_can_be_skipped_even_the_first(saved):
    dataset = Dataset(saved('[1]\n{"question": "Why?"}\n{"quest', "exam.jsonl"), skip_bad_rows=True)
    assert (ids(dataset), dataset.skipped) == (["row-2"], 2)


def test_a_quotation_that_swallows_rows_cannot_be_skipped(read):
    with pytest.raises(InputError, match="row 3: a quotation mark"):
        read('question,gold\nA?,yes\n"B?,yes\nC?,no\nD?,no\n', skip_bad_rows=True)


def test_bad_rows_after_the_limit_do_not_matter(saved):
    assert ids(Dataset(saved(ONE_BAD), limit=1)) == ["row-1"]


def test_duplicate_ids_are_refused_even_when_bad_rows_are_skipped(saved):
    path = saved([{"id": 7, "question": "Why?"}, {"id": "7", "question": "How?"}])
    with pytest.raises(InputError, match='row 2: duplicate id "7", first used in row 1'):
        Dataset(path, skip_bad_rows=True).check()
    assert ids(Dataset(path, columns={"id": ""})) == ["row-1", "row-2"]


def test_a_draw_is_seeded_and_contains_every_smaller_one(saved):
    path = saved(ROWS)
    small, large = ids(Dataset(path, draw=10, seed=3)), ids(Dataset(path, draw=50, seed=3))
    assert (len(small), len(large)) == (10, 50)
    assert small == [id for id in large if id in small]
    assert small != ids(Dataset(path, draw=10, seed=4))
    assert len(Dataset(path, draw=999)) == 200


def test_the_fingerprint_follows_content_and_reading_but_not_name_or_selection(saved):
    path = saved(ROWS)
    same = [Dataset(path), Dataset(path, limit=5), Dataset(path, draw=5), Dataset(saved(ROWS, "copy.jsonl"))]
    other = [
        Dataset(path, yes_no=True),
        Dataset(path, columns={"id": ""}),
        Dataset(saved(ROWS[1:], "b.jsonl")),
    ]
    assert len({dataset.fingerprint for dataset in same}) == 1
    assert len({dataset.fingerprint for dataset in same + other}) == 4


def test_the_fingerprint_is_the_same_before_and_after_checking(saved):
    checked = Dataset(path := saved(ROWS))
    checked.check()
    assert checked.fingerprint == Dataset(path).fingerprint


def test_a_file_that_changes_after_its_check_is_refused(saved):
    dataset = Dataset(saved(ROWS))
    dataset.check()
    saved(ROWS[1:])
    with pytest.raises(InputError, match="changed while it was being read"):
        list(dataset)


@pytest.mark.parametrize("keeps_its_date", [False, True])
def test_a_file_saved_during_a_run_leaves_none_of_its_rows_in_the_results(saved, tmp_path, keeps_its_date):
    def labelled(gold):
        return [{"question": f"{'Is it so? ' * 100}{n}", "gold": gold, "reply": "Yes."} for n in range(300)]

    path, out, assessor = saved(labelled("yes")), tmp_path / "run", Assessor(model="none", concurrency=1)
    before = path.stat()

    def save_again(tally):
        if tally.new == 1:
            saved(labelled("no "))
            if keeps_its_date:
                os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    with pytest.raises(InputError, match="changed while it was being read"):
        run(path, out, assessor, on_progress=save_again)
    assert {result.gold for result in open_run(out).assessments()} == {"yes"}
    finished = run(saved(labelled("yes")), out, assessor).run
    assert [result.gold for result in finished.assessments()] == ["yes"] * 300


def test_a_file_keeps_the_fingerprint_and_ids_that_its_released_runs_hold(saved):
    row = {"sample_id": "s", "custom_id": "c", "question": "Why?", "reply": "So.", "key": "Thus.", "group": 1}
    dataset = Dataset(saved([row]), columns={"gold": "key"})
    assert (ids(dataset), dataset.fingerprint[:16]) == (["row-1"], "47b7411c0e71bacf")


@pytest.mark.parametrize(
    "options", [{"limit": 0}, {"draw": -1}, {"limit": 1, "draw": 1}, {"gold_base": 2}, {"encoding": "hex"}]
)
def test_a_bad_argument_is_refused_by_its_flag(saved, options):
    with pytest.raises(InputError, match="--" + next(iter(options)).replace("_", "-")):
        Dataset(saved(ROWS), **options)


def test_a_missing_file_lists_the_named_datasets(tmp_path):
    with pytest.raises(InputError, match=r"does not exist.*pubmedqa, medqa"):
        Dataset(tmp_path / "absent.csv")


TEXTS = [
    {"response": "Take one.", "contexts": ["Take one.", "Take it at night."], "ward": 4},
    {"response": "Take two.", "contexts": [], "ward": 5},
]


@pytest.mark.parametrize("form", ["list", "generator", "pandas", "pandas from arrays", "polars"])
def test_lists_and_frames_are_read_like_files_and_need_no_question(form, read):
    rows = {
        "list": lambda: TEXTS,
        "generator": lambda: iter(TEXTS),
        "pandas": lambda: pd.DataFrame(TEXTS, index=[7, 3]),
        "pandas from arrays": lambda: pd.DataFrame(
            [{**r, "contexts": np.array(r["contexts"])} for r in TEXTS]
        ),
        "polars": lambda: pl.DataFrame(TEXTS),
    }[form]()
    first, second = questions_in(rows)
    assert [first, second] == read(TEXTS)
    assert (first.text, first.reply, len(first.passages), second.passages) == ("", "Take one.", 2, [])


def test_rows_in_memory_keep_their_order_whether_or_not_each_has_a_question():
    given = Question(question="When?", reply="At night.")
    rows = [{"query": "Why?", "reply": "Gout.", "id": "a"}, given, {"reply": "Rest.", "id": "a"}]
    assert [(each.text, each.reply) for each in questions_in(rows)] == [
        ("Why?", "Gout."),
        ("When?", "At night."),
        ("", "Rest."),
    ]
    assert questions_in([]) == []


CALL = {"id": "a", "traceId": "t", "type": "GENERATION", "input": "How many?", "output": "Take one."}


@pytest.mark.parametrize("key", ["traceId", "trace_id"])
def test_a_whole_trace_in_memory_is_one_row_with_what_its_tools_found(key):
    steps = [{"id": "a", "type": "TOOL", "name": "leaflet", "output": "One a day.", key: "t"}]
    [question] = questions_in([{"id": "t", "input": "How many?", "output": "Two.", "observations": steps}])
    assert (question.reply, question.context) == ("Two.", "One a day.")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (pd.DataFrame([{"reply": "A.", "context": "A."}, {"reply": "B."}]), "row 2: the context is NaN"),
        ([{"reply": "A."}, {"reply": None, "context": None}], "row 2: it holds nothing"),
        ([{"reply": "A."}, "B."], "row 2: it is a str"),
        ({"reply": "A."}, "not a dict"),
        (
            [{"id": "t", "observations": [CALL, CALL | {"id": "b"}]}],
            "row 1: it is a trace with several replies",
        ),
        ([{"said": "A."}], 'columns={"question": "NAME"}'),
    ],
)
def test_a_bad_row_in_memory_is_named_and_never_dropped(rows, message):
    with pytest.raises(InputError, match=message):
        questions_in(rows)
