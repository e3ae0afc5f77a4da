import json

import pytest

from asktwice.datasets import Dataset
from asktwice.uncertainty.reading.answers import read_answer

OPTIONS = {"A": "Iron", "B": "Folate", "C": "Zinc"}


def test_nine_published_layouts_read_with_no_flag(shared):
    folder = shared / "cases/layouts"
    expected = json.loads((folder / "expected.json").read_bytes())
    assert len(expected) == 9
    for name, columns in expected.items():
        rows = [
            q.model_dump() | {"answer": q.reply and read_answer(q.reply, q)} for q in Dataset(folder / name)
        ]
        for field in columns.keys() - {"layout", "rows"}:
            assert [row[field] for row in rows] == columns[field], (name, field)
        assert {row["correct"] for row in rows} == {None}
    assert next(iter(Dataset(folder / "medxpertqa.jsonl"))).text == "Which organ stores bile?"


@pytest.mark.parametrize(
    "row",
    [
        {"answers": {"a": "Iron", "b": "Folate", "c": "Zinc"}, "correct_answers": ["b"]},
        {"answers": ["Iron", "Folate", "Zinc"], "gold": "B"},
        {"options": [{"letter": k, "content": v} for k, v in OPTIONS.items()], "label": ["B"]},
        {"options": [{"text": v} for v in OPTIONS.values()], "gold": "['B']"},
        {"options": "A Iron\nB Folate\nC Zinc", "gold": "B"},
        {"options": "A．Iron\nB．Folate\nC．Zinc", "gold": "B"},
    ],
)
def test_other_ways_to_list_options_agree(read, row):
    [question] = read([{"question": "Which?", **row}])
    assert (question.options, question.gold, question.answers) == (OPTIONS, "B", None)


@pytest.mark.parametrize(
    "gold", [["C", "A"], ["Iron", "Zinc"], [0, 2], "A,C", "a; c", "A and C", "AC", '["A", "C"]']
)
def test_several_right_options_are_a_set(read, gold):
    [question] = read([{"question": "Which?", "options": OPTIONS, "gold": gold}])
    assert (question.gold, question.several) == ("A,C", True)


def test_letters_in_a_row_are_a_word_where_the_file_spells_out_its_answers(saved):
    rows = [{"question": "Which?", "options": OPTIONS, "gold": gold} for gold in ("Iron", "AB")]
    assert '"AB" is not one of A-C' in Dataset(saved(rows), skip_bad_rows=True).check().faults[0]


def test_exams_that_each_number_their_questions_from_1_have_distinct_ids(read):
    answers = [{"aid": 1, "atext": "2"}, {"aid": 2, "atext": "1"}]
    rows = [{"name": name, "qid": 1, "qtext": "How many?", "ra": "1", "answers": answers} for name in "xy"]
    assert [(question.id, question.gold) for question in read(rows)] == [("x-1", "A"), ("y-1", "A")]


def test_an_open_question_of_bioasq_has_its_ideal_answer_as_reference(read):
    row = {"body": "What?", "type": "factoid", "exact_answer": [["Bile"]], "ideal_answer": ["It is bile."]}
    [question] = read(json.dumps({"questions": [row | {"snippets": [{"text": "Bile."}]}]}), "b.json")
    assert (question.kind, question.reference, question.context) == ("open", "It is bile.", "Bile.")
