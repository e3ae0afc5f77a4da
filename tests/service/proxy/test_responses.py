"""What is particular to the Responses API."""

import json

import openai
import pytest
from pydantic import BaseModel

from asktwice.service.disclosure import WITHHELD
from tests.service.proxy.application import MESSAGES, RIGHT, WRONG, Stream, ask, response_of, said
from tests.support.faults import Answer
from tests.support.reading import FAITHFUL

MODES = ["annotate", "warn", "mark", "revise", "withhold"]


class Advice(BaseModel):
    advice: str


@pytest.mark.parametrize("text", [RIGHT, WRONG], ids=["right", "wrong"])
@pytest.mark.parametrize("mode", MODES)
def test_parse_finds_the_final_message_after_a_commentary(application, guarded, mode, text):
    final = said(json.dumps({"advice": text}), id="m_2", phase="final_answer")
    application.say(
        lambda body: response_of(body, [said("Warfarin was stopped.", phase="commentary"), final])
    )
    client, request = (
        guarded(mode).official.responses,
        {"model": "app", "input": MESSAGES, "text_format": Advice},
    )
    parsed = client.parse(**request).output_parsed
    if (mode, text) == ("withhold", WRONG):
        assert parsed is None
        return
    assert parsed.advice == text or ("⚠" in parsed.advice and (mode, text) == ("mark", WRONG))
    with client.stream(**request) as events:
        assert events.get_final_response().output_parsed == parsed


@pytest.mark.parametrize("mode", MODES)
def test_a_last_event_with_no_output_is_made_up_from_the_items(application, guarded, mode):
    *steps, last = response_of({"stream": True}, [said(RIGHT)]).steps
    application.say(Stream([*steps, last | {"response": last["response"] | {"output": None}}]))
    with guarded(mode).official.responses.stream(model="app", input=MESSAGES) as events:
        final = events.get_final_response()
    assert (final.output_text, final.asktwice["decision"]) == (RIGHT, "accept")


@pytest.mark.parametrize("mode", ["annotate", "withhold"])
def test_a_background_response_is_checked_against_its_request_when_it_is_fetched(application, guarded, mode):
    queued, working = (response_of({}, [said("Take 810 mg")], status=s) for s in ("queued", "in_progress"))
    application.say(queued, working, response_of({}, [said(WRONG)]), response_of({}, [], status="cancelled"))
    client = guarded(mode).official.responses
    begun = client.create(model="app", input=MESSAGES, background=True)
    pending, whole = client.retrieve(begun.id), client.retrieve(begun.id)
    assert [each.status for each in (begun, pending)] == ["queued", "in_progress"]
    assert (pending.output_text, whole.output_text) == (
        ("", WITHHELD) if mode == "withhold" else ("Take 810 mg", WRONG)
    )
    assert (whole.asktwice["decision"], whole.asktwice["grounded"]) == ("review", True)
    client.cancel(begun.id)
    assert application.received[-1].path == "/v1/responses/resp_1/cancel"
    with pytest.raises(openai.BadRequestError):
        client.retrieve(begun.id, stream=True, starting_after=3)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("mode", ["warn", "mark", "withhold"])
def test_a_citation_still_points_at_its_words(application, guarded, mode, stream):
    text = FAITHFUL if mode == "withhold" else f"Take aspirin 810 mg daily. {FAITHFUL}"
    start = text.index("by mouth")
    cited = {"type": "url_citation", "url": "u", "title": "t", "start_index": start, "end_index": start + 8}
    application.say(lambda body: response_of(body, [said(text, [cited])]))
    [part] = ask(guarded(mode), "responses", stream).last["output"][0]["content"]
    [cited] = part["annotations"]
    assert part["text"][cited["start_index"] : cited["end_index"]] == "by mouth"


@pytest.mark.parametrize(
    "fields",
    [{"previous_response_id": "r"}, {"messages": [{"type": "item_reference", "id": "m_0"}, *MESSAGES]}],
)
def test_turns_that_the_server_keeps_get_a_note(application, guarded, fields):
    application.say(RIGHT)
    assert "did not see" in ask(guarded(), "responses", **fields).assessment["notes"][-1]


def test_a_stream_that_ends_with_another_text_than_it_sent_is_not_accepted(application, guarded):
    streamed, ended = (response_of({"stream": True}, [said(text)]).steps for text in (RIGHT, FAITHFUL))
    application.say(Stream([*streamed[:-1], ended[-1]]))
    assert ask(guarded(), "responses", stream=True).assessment["decision"] == "review"


def test_a_stored_response_that_the_proxy_did_not_begin_is_not_given_out(application, guarded):
    application.say(Answer(body={}))
    assert (guarded().http.get("/v1/responses/resp_9").status_code, application.received) == (404, [])
