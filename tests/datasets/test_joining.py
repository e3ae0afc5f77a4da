import pytest

from asktwice.core.errors import InputError
from asktwice.datasets import Dataset

ASKED = [{"id": n, "question": f"Why {n}?"} for n in (1, 2, 3)]


def test_files_are_joined_by_id_in_any_order_and_format(saved):
    replies = saved(
        [{"id": "3", "reply": "Third."}, {"id": 1, "reply": "First."}, {"id": 9}], "replies.jsonl"
    )
    dataset = Dataset(
        saved(ASKED), join=[replies, saved("Checked in May\nID;Correct\n3;FALSE", "labels.csv")]
    )
    assert [(q.reply, q.correct) for q in dataset] == [("First.", None), ("", None), ("Third.", False)]
    assert "Rows with no match in replies.jsonl: 1." in dataset.check().notes
    assert "Rows of replies.jsonl that match none, and were not read: 1." in dataset.check().notes


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ("id,reply\n01,So.", 'none of its ids, such as "01"'),
        ("id,reply\n1,So.\n1,Thus.", 'row 3: duplicate id "1"'),
        ("reply\nSo.", "no id to join by"),
        ("id,question,reply\n1,Why 2?,So.", 'row 1: its "question" differs'),
    ],
)
def test_files_that_do_not_match_are_refused(saved, other, cause):
    with pytest.raises(InputError, match=cause):
        Dataset(saved(ASKED), join=saved(other)).check()


def test_the_fingerprint_follows_the_joined_file(saved):
    path = saved(ASKED)
    prints = {Dataset(path, join=saved(f"id,reply\n1,{reply}")).fingerprint for reply in ("So.", "Thus.")}
    assert len({*prints, Dataset(path).fingerprint}) == 3


NESTED = {
    "call": {"turns": [{"text": "Why?"}, {"text": "So."}]},
    "found": '[{"body": "One."}, {"body": "Two."}]',
}


def test_a_column_may_be_a_path_into_objects_lists_and_json_text(read):
    columns = {"question": "call.turns[0].text", "reply": "call.turns.-1.text", "context": "found.*.body"}
    whole, bare = read([NESTED, {"call": {"turns": [{"text": "How?"}, {}]}}], columns=columns)
    assert (whole.text, whole.reply, whole.context) == ("Why?", "So.", "One.\nTwo.")
    assert (bare.reply, bare.context) == ("", None)


def test_a_path_that_no_row_has_is_refused(read):
    with pytest.raises(InputError, match=r"reply=call\.answer names no column"):
        read([NESTED], columns={"question": "call.turns.0.text", "reply": "call.answer"})


@pytest.mark.parametrize(
    ("column", "field"),
    [("retrievedDocs", "context"), ("mcq_choices", "options")],
)
def test_an_ignored_column_that_looks_like_a_field_is_named_until_it_is_settled(saved, column, field):
    path = saved([{"question": "Why?", column: "x", "completion_tokens": 3, "Output Type": "text"}])
    [note] = Dataset(path).check().notes
    assert note.endswith(f'"{column}". To read it, pass --column {field}={column}.')
    assert Dataset(path, columns={field: ""}).check().notes == []
