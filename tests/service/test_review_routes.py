import sqlite3
from contextlib import closing

import pytest

from asktwice.core.errors import InputError
from asktwice.runs import open_run
from asktwice.service import ServiceOptions, create_app
from tests.service.harness import DOUBTFUL, PLAIN, scripted, service


def test_an_expert_pages_through_the_queue_and_marks_feed_the_run(tmp_path):
    with service(store=tmp_path, audit=1) as client:
        for text in (PLAIN, DOUBTFUL, DOUBTFUL):
            asked = client.post("/v1/assess", json={"id": "same", "question": text, "context": "An adult."})
        assert asked.headers["x-asktwice-number"] == "3"
        page = client.get("/v1/reviews?limit=2").json()
        assert [(row["number"], row["context"]) for row in page["reviews"]] == [
            (1, "An adult."),
            (2, "An adult."),
        ]
        assert page["has_more"] and not client.get("/v1/reviews?after=2").json()["has_more"]

        assert client.put("/v1/reviews/1/mark", json={"correct": True}).is_success
        assert client.put("/v1/reviews/3/mark", json={"correct": False, "note": "No such drug."}).is_success
        assert client.put("/v1/reviews/4/mark", json={"correct": True}).status_code == 404
        assert client.put("/v1/reviews/2/mark", json={"correct": "wrong"}).status_code == 400
        run = open_run(tmp_path)
        assert [(row.id, row.correct) for row in run.assessments()] == [
            ("1", True),
            ("2", None),
            ("3", False),
        ]
        assert [row.id for row in run.calibration_rows()] == ["1"]


def test_a_store_is_refused_for_other_settings(tmp_path):
    with service(store=tmp_path):
        pass
    with (
        pytest.raises(InputError, match="max_tokens was 320 and is now 99"),
        scripted(max_tokens=99) as other,
    ):
        create_app(other, ServiceOptions(store=tmp_path))


def test_an_answer_that_cannot_be_stored_is_not_given(tmp_path):
    with service(store=tmp_path) as client, closing(sqlite3.connect(tmp_path / "reviews.sqlite")) as database:
        database.execute(
            "CREATE TRIGGER full BEFORE INSERT ON reviews BEGIN SELECT raise(ABORT, 'full'); END"
        )
        assert client.post("/v1/assess", json={"question": PLAIN}).json()["error"]["code"] == "store_failed"
        database.execute("DROP TRIGGER full")
        assert client.post("/v1/assess", json={"question": PLAIN}).json()["decision"] == "accept"


def test_with_no_name_a_mark_replaces_the_last_one_as_released(tmp_path):
    with service(store=tmp_path) as client:
        client.post("/v1/assess", json={"question": DOUBTFUL})
        for correct in (False, True):
            review = client.put("/v1/reviews/1/mark", json={"correct": correct}).json()
        assert (review["mark"]["correct"], review["label"], len(review["marks"])) == (True, True, 2)
        assert client.put("/v1/reviews/1/mark", json={"correct": None}).status_code == 400
        assert [row["number"] for row in client.get("/v1/reviews?marked=true").json()["reviews"]] == [1]
        assert client.delete("/v1/reviews/1/mark").json()["mark"] is None
        assert client.get("/v1/reviews/counts").json()["waiting"] == 1


def test_a_rows_earlier_turns_and_named_passages_are_stored(tmp_path):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": DOUBTFUL}]
    with service(store=tmp_path) as client:
        client.post(
            "/v1/assess", json={"messages": messages, "context": [{"name": "label", "text": "Once."}]}
        )
    (review,) = open_run(tmp_path).reviews()
    assert (review.history, review.sources[0][:2]) == ([("system", "Be brief.")], ("label", "Once."))


def test_a_chat_is_stored_whole_with_its_question_apart_from_its_passages(tmp_path):
    call = {"id": "1", "type": "function", "function": {"name": "chart", "arguments": '{"bed": 4}'}}
    messages = [
        {"role": "user", "content": "<context>The usual dose is 5 mg.</context>\nWhat does she take?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "She takes 2.5 mg."},
        {"role": "assistant", "content": "She takes 5 mg."},
    ]
    with service(store=tmp_path) as client:
        client.post("/v1/assess", json={"messages": messages})
    (review,) = open_run(tmp_path).reviews()
    assert [source.text for source in review.sources] == ["The usual dose is 5 mg.", "She takes 2.5 mg."]
    assert review.asked == "What does she take?"
    assert review.turns[1:] == [("assistant", '[Calls chart] {"bed": 4}'), ("tool", "She takes 2.5 mg.")]
