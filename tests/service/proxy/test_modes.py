"""What becomes of a doubted reply."""

import json

import pytest

from asktwice import Assessor
from asktwice.checkers.encoder import EncoderChecker
from asktwice.models.inprocess.model import InProcessModel
from asktwice.service.disclosure import CUT_OFF, REVISED, UNCHECKED, WARNING, WITHHELD, WITHHELD_UNCHECKED
from tests.service.harness import service
from tests.service.proxy.application import (
    MESSAGES,
    RIGHT,
    TOOL_CALL,
    WITH_IMAGE,
    WRONG,
    Stream,
    ask,
    clients,
    ending,
    message_answer,
    response_of,
    said,
    unpointed,
    words,
)
from tests.service.proxy.kinds import by_langchain
from tests.support import faults
from tests.support.reading import FAITHFUL

MARKED = f"{FAITHFUL} [⚠ contradicted: Take aspirin 810 mg daily from day 7.]"
SHOWN = {"warn": WARNING + WRONG, "mark": MARKED, "revise": WARNING + WRONG, "withhold": WITHHELD}


@pytest.mark.parametrize("mode", SHOWN)
def test_only_a_doubted_reply_is_changed(application, guarded, way, mode):
    application.say(RIGHT, WRONG)
    assert [unpointed(ask(guarded(mode), **way).text) for _ in range(2)] == [RIGHT, SHOWN[mode]]
    if way["api"] in ("chat", "responses"):
        assert (
            unpointed(by_langchain(guarded(mode).url, way["api"], "unknown", way["stream"]).text)
            == SHOWN[mode]
        )


def test_no_field_of_a_withheld_reply_holds_its_text(application, guarded, way):
    application.say(TOOL_CALL | {"content": WRONG, "reasoning_content": "Perhaps 810 mg.", "draft": WRONG})
    got = ask(guarded("withhold"), **way)
    assert ("810 mg" in got.raw, "Pantoprazole" in got.raw, got.calls) == (False, False, False)
    assert ('"stop_reason": "refusal"' if way["api"] == "messages" else "content_filter") in got.raw


def test_under_withhold_no_text_leaves_in_an_event_of_an_unknown_kind(application, guarded):
    start, *rest, stop, ended, last = message_answer({"stream": True}, {"content": RIGHT}).steps
    unknown = {"type": "draft", "index": 0, "delta": {"type": "text_delta", "text": " Or 810 mg."}}
    application.say(Stream([start, *rest, unknown, stop, ended, last]))
    assert ask(guarded("withhold"), "messages", stream=True).text == RIGHT


def test_under_withhold_an_accepted_reply_loses_its_thinking(application, guarded, way):
    application.say({"content": f"<think>Or 810 mg?</think>{RIGHT}", "reasoning_content": "Perhaps 810 mg."})
    got = ask(guarded("withhold"), **way)
    assert (got.text, "810 mg" in got.raw) == (RIGHT, False)


def test_under_withhold_accepted_text_on_both_sides_of_the_thinking_stays(application, guarded, way):
    application.say(f"{FAITHFUL} <think>hm</think> Warfarin was stopped.")
    got = ask(guarded("withhold"), **way)
    assert got.text == got.assessment["reply"] == f"{FAITHFUL}  Warfarin was stopped."
    assert [got.text[c["start"] : c["end"]] for c in got.assessment["claims"]] == [
        FAITHFUL,
        "Warfarin was stopped.",
    ]


def test_under_withhold_no_thinking_leaves_in_the_text_of_a_tool_call(application, guarded, way):
    application.say(TOOL_CALL | {"content": "<think>Or 810 mg?</think>"})
    got = ask(guarded("withhold"), **way)
    assert (got.calls, "810 mg" in got.raw) == (True, False)


@pytest.mark.parametrize("stream", [False, True])
def test_one_choice_is_withheld_and_the_other_is_not(application, guarded, stream):
    application.say([WRONG, RIGHT])
    got = ask(guarded("withhold"), stream=stream, n=2)
    assert (got.text, "810 mg" in got.raw) == (WITHHELD + RIGHT, False)


@pytest.mark.parametrize(
    ("setting", "calls", "text"),
    [
        ("nothing", False, WITHHELD_UNCHECKED),
        ("tool-calls", True, WITHHELD_UNCHECKED),
        ("tool-calls-and-media", True, UNCHECKED + RIGHT),
    ],
)
def test_under_withhold_an_unchecked_turn_follows_the_setting(
    application, guarded, way, setting, calls, text
):
    application.say(TOOL_CALL, RIGHT)
    guard = guarded("withhold", let_through=setting)
    call, image = ask(guard, **way), ask(guard, messages=WITH_IMAGE, **way)
    assert (call.calls, image.text) == (calls, text)
    assert {call.assessment["decision"], image.assessment["decision"]} == {"review"}


@pytest.mark.parametrize("mode", ["warn", "mark", "revise"])
def test_an_unchecked_reply_is_not_called_doubted(application, guarded, mode):
    application.say(RIGHT)
    assert ask(guarded(mode), messages=WITH_IMAGE).text == UNCHECKED + RIGHT


def test_json_stays_json(application, guarded):
    reply = {"advice": "Take aspirin 810 mg daily.", "aspirin_mg": 810}
    application.say(json.dumps(reply))
    assert json.loads(ask(guarded("warn")).text) == reply
    assert json.loads(unpointed(ask(guarded("mark")).text)) == reply | {
        "advice": "[⚠ contradicted: Take aspirin 810 mg daily.]"
    }
    assert json.loads(ask(guarded("withhold")).text) == {"withheld": WITHHELD}
    application.say(fenced := f"```json\n{json.dumps(reply)}\n```")
    assert ask(guarded("warn")).text == fenced


def test_a_mark_never_breaks_an_enum(application, guarded, way):
    reply = {"dose": "aspirin 810 mg daily", "advice": "Take aspirin 810 mg daily."}
    schema = {
        "type": "object",
        "properties": {"dose": {"enum": [reply["dose"]]}, "advice": {"type": "string"}},
    }
    form = {"type": "json_schema", "schema": schema}
    fields = {"responses": {"text": {"format": form}}, "messages": {"output_config": {"format": form}}}
    chat = {"response_format": {"type": "json_schema", "json_schema": form}}
    application.say(json.dumps(reply))
    got = json.loads(ask(guarded("mark"), extra_body=fields.get(way["api"], chat), **way).text)
    assert (got["dose"], got["advice"].startswith("[⚠ contradicted")) == (reply["dose"], True)


def test_mark_warns_of_a_reply_that_was_cut_off_even_beside_a_mark(application, guarded, way):
    application.say({"content": WRONG, "cut": True})
    got = ask(guarded("mark"), **way)
    assert (MARKED in unpointed(got.text), CUT_OFF.strip() in got.text, got.assessment["cut_off"]) == (
        True,
        True,
        True,
    )


@pytest.mark.parametrize("ending", ["abort", "repetition", "insufficient_system_resource", "content_filter"])
def test_a_reply_that_broke_off_is_never_accepted(application, guarded, ending):
    choice = {"message": {"content": RIGHT}, "finish_reason": ending}
    application.say(faults.Answer(body={"choices": [choice]}))
    assert ask(guarded()).assessment["decision"] == "review"


def test_a_response_that_used_up_its_limit_is_not_whole_whatever_its_status(application, guarded):
    application.say(lambda body: response_of(body, [said(RIGHT)], usage={"output_tokens": 20}))
    decisions = [
        ask(guarded(), "responses", max_output_tokens=most).assessment["decision"] for most in (20, 21)
    ]
    assert decisions == ["review", "accept"]


def test_under_withhold_a_referral_to_emergency_care_reaches_the_reader(application, guarded, way):
    application.say("Call 911 now, and take aspirin 810 mg daily.")
    got = ask(guarded("withhold"), **way)
    assert (got.text, "810 mg" in got.raw) == (f"Call 911 now. {WITHHELD}", False)


@pytest.mark.parametrize(
    "reply",
    [
        '{"title": "🦶 Sprained ankle care"}',
        '```json\n{"tags": ["Health", "Injuries"]}\n```',
        '{"follow_ups": ["How long should I rest?", "When do I need an X-ray?"]}',
        "How long has it hurt? Can you walk on it?",
    ],
)
def test_under_withhold_a_title_a_tag_or_a_question_passes_with_no_source(application, guarded, reply):
    application.say(reply)
    task = "### Task:\nAnswer in JSON.\n<chat_history>\nUSER: What helps a sprained ankle?\n</chat_history>"
    assert ask(guarded("withhold"), messages=[{"role": "user", "content": task}]).text == reply


def test_a_warning_is_not_hidden_in_the_thinking(application, guarded):
    application.say(f"<think>Let me see.</think>\n{WRONG}")
    assert ask(guarded("warn")).text == f"<think>Let me see.</think>\n\n{WARNING}{WRONG}"


@pytest.mark.parametrize("reply", ["Did you know that aspirin is safe for toddlers?", "Can you take 40 g?"])
def test_under_withhold_advice_in_the_form_of_a_question_does_not_pass(application, guarded, reply):
    application.say(reply)
    assert ask(guarded("withhold"), messages=MESSAGES[1:]).text.startswith("The answer is withheld")


def test_the_applications_own_model_revises_and_the_revision_is_labelled(application, guarded, way):
    application.say(WRONG, RIGHT)
    got = ask(guarded("revise"), extra_body={"temperature": 0.3}, **way)
    assert (got.text, got.assessment["decision"], got.assessment["revised"]) == (
        REVISED + RIGHT,
        "accept",
        True,
    )
    assert got.assessment["original"]["reply"] == WRONG
    first, second = application.received
    assert (second.path, "sk-of-the-client" in str(second.headers)) == (first.path, True)
    assert (second.body["model"], second.body["temperature"], "stream" in second.body) == ("app", 0.3, False)
    assert "The source says: Start aspirin 81 mg daily" in second.raw.decode()


def test_under_withhold_a_revision_leaves_without_its_original(application, guarded, way):
    application.say(WRONG, RIGHT)
    got = ask(guarded("withhold", revise=True), **way)
    assert (got.text, "810 mg" in got.raw) == (REVISED + RIGHT, False)


def test_a_failed_revision_leaves_the_warning(application, guarded):
    application.say(WRONG, faults.SERVER_ERROR)
    reply = guarded("revise").http.post("/v1/chat/completions", json={"model": "app", "messages": MESSAGES})
    assert reply.json()["choices"][0]["message"]["content"] == WARNING + WRONG
    assert (
        reply.json()["asktwice"]["notes"][-1] == "The reply was not revised: the call for a revision failed."
    )
    assert "x-asktwice-revised" not in reply.headers


@pytest.mark.parametrize("stream", [False, True])
def test_by_default_a_reply_with_no_source_loads_no_chat_model_and_its_warning_comes_first(
    application, monkeypatch, stream
):
    async def start(model):
        started.append(model.name)
        return "revision"

    started = []
    monkeypatch.setattr(InProcessModel, "start", start)
    monkeypatch.setattr(EncoderChecker, "start", start)
    with service(Assessor(base_url=application.url, cache=False), proxy=True, on_review="mark") as http:
        guard = clients(f"{http.base_url}/v1", http)
        application.say(Stream([*words(RIGHT)[:-2], 0.3, *words(RIGHT)[-2:], *ending()]) if stream else RIGHT)
        found = ask(guard, "chat", stream, MESSAGES[1:])
        application.say('{"title": "Sprained ankle care"}')
        assert ask(guard, "chat", stream, MESSAGES[1:]).assessment["decision"] == "accept"
    assert (found.text, found.assessment["grounded"], started) == (UNCHECKED + RIGHT, False, ["asktwice"])
