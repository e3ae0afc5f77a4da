import base64
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asktwice.assessor import Assessor
from asktwice.core.question import Question
from tests.service.harness import DOUBTFUL, PLAIN, metric, scripted, service
from tests.support import reading
from tests.support.sources import at, pdf


def events(response):
    return [json.loads(line.removeprefix("data: ")) for line in response.iter_lines() if line]


@pytest.mark.parametrize(("text", "decision"), [(PLAIN, "accept"), (DOUBTFUL, "review")])
def test_a_row_gets_the_assessment_that_the_library_gives(client, text, decision):
    row = {"id": "7", "question": text, "options": ["It blocks COX-1", "It dissolves fibrin"], "gold": "A"}
    response = client.post("/v1/assess", json=row)
    with scripted() as assessor:
        assert response.json() == assessor.assess(Question(**row)).model_dump(mode="json")
    assert response.json()["decision"] == response.headers["x-asktwice-decision"] == decision


def test_a_row_from_preview_is_taken_and_its_answer_is_not_its_gold():
    row = {"question": PLAIN, "kind": "choice", "options": {"A": "x", "B": "y"}, "gold": None, "answer": "A"}
    row |= {"reply": "The answer is A.", "samples": ["The answer is A."] * 3 + ["The answer is B."]}
    with service(Assessor(model="none", cache=False)) as client:
        found = client.post("/v1/assess", json=row).json()
    assert (found["answer"], found["correct"], found["scores"]["answer-agreement"]) == ("A", None, 0.25)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({}, "question"),
        ([], "one object"),
        ({"question": " "}, "empty"),
        ({"question": "Q?", "options": ["one"]}, "only one option"),
        ({"question": "Q?", "reply": "Yes.", "answer": "yes"}, "ambiguous"),
        ({"question": "Q?", "samples": ["a"] * 101}, "limit is 100"),
        ({"question": "Q?", "base_url": "elsewhere"}, "base_url"),
        ({"question": "Q?", "policy": "policy.json"}, "policy"),
        ({"question": "Q?", "self": 1}, "self"),
    ],
)
def test_a_bad_row_is_refused_with_its_cause(client, row, cause):
    response = client.post("/v1/assess", json=row)
    assert response.status_code == 400
    assert cause in response.json()["error"]["message"]


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["", "A", "yes", "choice", "\0"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["A", "B", "text"]), inner),
    max_leaves=4,
)


@settings(max_examples=60)
@given(st.dictionaries(st.sampled_from(list(Question.model_fields)[2:]), VALUES, max_size=2))
def test_no_row_makes_the_service_fail(client, fields):
    body = json.dumps({"question": PLAIN, **fields})
    response = client.post("/v1/assess", content=body, headers={"content-type": "application/json"})
    assert response.status_code in (200, 400)


def test_events_give_progress_and_end_with_the_assessment(client):
    *progress, last = events(client.post("/v1/assess/events", json={"question": PLAIN}))
    assert len({event["progress"] for event in progress}) > 1
    assert last["assessment"] == client.post("/v1/assess", json={"question": PLAIN}).json()


def test_metrics_count_decisions_and_calls():
    with service() as client:
        results = [
            client.post("/v1/assess", json={"question": q}).json() for q in (PLAIN, DOUBTFUL, DOUBTFUL)
        ]
        assert metric(client, 'asktwice_assessments_total{decision="accept"}') == 1
        assert metric(client, 'asktwice_assessments_total{decision="review"}') == 2
        assert metric(client, "asktwice_model_calls_total") == sum(r["usage"]["calls"] for r in results)


def test_the_openapi_schema_describes_a_row(client):
    schemas = client.get("/openapi.json").json()["components"]["schemas"]
    assert {"question", "reply", "context"} <= schemas["Question"]["properties"].keys()


def test_a_reply_with_its_source_is_checked_as_the_library_checks_it():
    reply = f"{reading.FAITHFUL} Aspirin 810 mg daily starts on day 7."
    with service(Assessor(reading.reader(), methods=["built-in"], cache=False)) as client:
        row = {"question": "What do I take?", "context": [reading.NOTE], "reply": reply}
        claims = client.post("/v1/assess", json=row).json()["claims"]
    assert [claim["status"] for claim in claims] == ["supported", "contradicted"]
    assert claims == reading.check(reply, [reading.NOTE]).model_dump(mode="json")["claims"]


@pytest.mark.parametrize(("on_review", "told"), [("warn", 2), ("withhold", 0)])
def test_events_give_each_claim_as_it_is_checked_unless_the_reply_may_be_withheld(on_review, told):
    row = {"context": reading.NOTE, "reply": f"{reading.FAITHFUL} Aspirin 810 mg daily starts on day 7."}
    with service(Assessor(reading.reader()), on_review=on_review) as client:
        *progress, last = events(client.post("/v1/assess/events?view=true", json=row))
    claims = [event["claim"] for event in progress if "claim" in event]
    assert len(claims) == told and claims == last["assessment"]["claims"]
    assert ("810" in json.dumps([*progress, last])) == bool(told)


def test_one_request_can_ask_for_omissions():
    row = {"context": "Allergies: penicillin (anaphylaxis). Rest the knee.", "reply": "Rest the knee."}
    with service(Assessor(reading.reader(lambda source, claim: claim in source))) as client:
        plain, asked = (client.post(f"/v1/assess{query}", json=row).json() for query in ("", "?omissions=1"))
    assert (plain["omissions"], asked["decision"]) == (None, "review")
    assert "penicillin" in asked["omissions"][0]["text"]


TEXT = "Give 50 µg.\nThen stop."


def upload(client, name, content):
    return client.post("/v1/sources", json={"name": name, "content": base64.b64encode(content).decode()})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_text_file_becomes_a_passage_that_an_answer_is_checked_against(client, encoding):
    passages = upload(client, "Note.TXT", TEXT.replace("\n", "\r\n").encode(encoding)).json()["passages"]
    assert passages == [{"name": "Note.TXT", "text": TEXT}]
    assert client.post("/v1/assess", json={"question": "How much?", "context": passages}).is_success


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("note.txt", b" \n", "it is empty"),
        ("note.txt", b"word " * 300_000, "the limit is 500,000"),
    ],
    ids=["empty", "long"],
)
def test_a_file_that_cannot_be_used_is_named_with_the_cause(client, name, content, cause):
    message = upload(client, name, content).json()["error"]["message"]
    assert message.startswith(f"{name}: ") and cause in message


def test_what_could_not_be_read_of_an_upload_reaches_the_check_and_bars_an_accept(client):
    inked = pdf(at(72, 100, "Rest."), annotations=["/Subtype/Ink/Rect[72 600 200 650]"])
    read = upload(client, "note.pdf", inked).json()
    found = client.post("/v1/assess", json={"question": "How much?", "context": read["passages"]}).json()
    assert read["warnings"] and (found["unread"], found["decision"]) == (read["warnings"], "review")
