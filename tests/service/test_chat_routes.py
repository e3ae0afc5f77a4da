import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

from asktwice.calibration import Policy
from asktwice.calibration.rule import Stage
from asktwice.service.chat_routes import read_question
from asktwice.service.disclosure import WARNING
from tests.service.harness import DOUBTFUL, PLAIN, chat, in_front_of, scripted, service
from tests.support import faults
from tests.support.script import doctor
from tests.support.server import ScriptedServer

USER = {"role": "user", "content": PLAIN}
TOOL = {"type": "function", "function": {"name": "dose"}}


def test_the_official_client_gets_the_usual_reply_with_its_assessment(official):
    (model,) = official.models.list()
    assert official.models.retrieve(model.id) == model
    completion = official.chat.completions.create(**chat(PLAIN, model=model.id))
    (choice,) = completion.choices
    assert (choice.message.content, choice.finish_reason) == (completion.asktwice["reply"], "stop")
    assert (completion.asktwice["decision"], completion.asktwice_ignored) == ("accept", [])
    openai.types.chat.ChatCompletion.model_validate(completion.to_dict())


def test_a_doubted_reply_begins_with_a_warning_by_default_and_not_under_annotate(official):
    warned = official.chat.completions.create(**chat(DOUBTFUL))
    assert warned.choices[0].message.content == WARNING + warned.asktwice["reply"]
    with service(on_review="annotate") as client:
        annotated = client.post("/v1/chat/completions", json=chat(DOUBTFUL)).json()
    assert annotated["choices"][0]["message"]["content"] == warned.asktwice["reply"]
    assert annotated["asktwice"]["decision"] == "review"


def test_a_stream_gives_the_decision_before_the_same_text(official):
    whole = official.chat.completions.create(**chat(DOUBTFUL))
    request = chat(DOUBTFUL, stream=True, stream_options={"include_usage": True})
    chunks = list(official.chat.completions.create(**request))
    assert chunks[0].asktwice == chunks[-1].asktwice == whole.asktwice
    assert not chunks[0].choices[0].delta.content
    text = "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)
    assert (text, chunks[-1].usage) == (whole.choices[0].message.content, whole.usage)
    with official.chat.completions.stream(**chat(DOUBTFUL)) as stream:
        assert stream.get_final_completion().choices[0].message.content == text


def test_earlier_turns_reach_the_model_without_our_warning():
    seen = []
    turns = [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "Is aspirin a drug?"}]},
        {"role": "assistant", "content": WARNING + "It is."},
    ]
    with service(scripted(lambda messages: seen.append(messages) or doctor(messages))) as client:
        client.post("/v1/chat/completions", json={"messages": [*turns, USER]}).raise_for_status()
    (answering,) = [messages for messages in seen if {"role": "assistant", "content": "It is."} in messages]
    assert "Be brief." in answering[0]["content"]
    assert {"role": "user", "content": "Is aspirin a drug?"} in answering


def test_a_chat_with_its_own_system_prompt_or_history_is_not_calibrated(tmp_path):
    with scripted() as assessor:
        stages = (Stage(methods=("two-phase",), threshold=0.25),)
        policy = Policy(
            max_error=0.1, confidence=0.95, kinds=("open",), setup=assessor.start(), stages=stages
        )
    policy.save(tmp_path / "policy.json")
    before = [
        [],
        [{"role": "system", "content": "Be brief."}],
        [USER, {"role": "assistant", "content": "Well."}],
    ]
    with service(scripted(policy=tmp_path / "policy.json"), store=tmp_path / "store") as client:
        replies = [client.post("/v1/chat/completions", json={"messages": [*turns, USER]}) for turns in before]
    assert [reply.json()["asktwice"]["calibrated"] for reply in replies] == [True, False, False]
    assert [reply.headers["x-asktwice-calibrated"] for reply in replies] == ["true", "false", "false"]


def test_lettered_options_are_assessed_as_a_choice(official):
    found = official.chat.completions.create(**chat("Which drug is a statin?\nA. Simvastatin\nB. Nystatin"))
    assert (found.asktwice["kind"], found.asktwice["options"]["B"]) == ("choice", "Nystatin")


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"tools": [TOOL], "tool_choice": "required"}, "tool_choice"),
        ({"functions": [TOOL["function"]], "function_call": {"name": "f"}}, "function_call"),
        ({"n": 2}, "n"),
        ({"stop": ["\n"]}, "stop"),
        ({"logprobs": True}, "logprobs"),
        ({"response_format": {"type": "json_object"}}, "response_format"),
        ({"modalities": ["text", "audio"]}, "modalities"),
        (
            {"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {}}]}]},
            "messages.0.content",
        ),
        ({"messages": [{**USER, "images": ["aGk="]}]}, "messages.0"),
        ({"messages": [{"role": "assistant", "tool_calls": [TOOL]}, USER]}, "messages.0"),
        ({"messages": [{"role": "tool", "content": "5 mg"}, USER]}, "messages.0.role"),
        ({"messages": [USER, {"role": "assistant", "content": "It"}]}, "messages"),
        ({"messages": []}, "messages"),
    ],
)
def test_what_cannot_be_checked_is_refused_by_name(official, fields, param):
    with pytest.raises(openai.BadRequestError) as refused:
        official.chat.completions.create(**chat(PLAIN, **fields))
    assert (refused.value.param, refused.value.type) == (param, "invalid_request_error")


def test_fields_that_do_not_reach_the_model_are_named():
    fields = {"temperature": 1.7, "max_tokens": 3, "base_url": "elsewhere", "n": 1, "stop": None, "tools": []}
    with ScriptedServer() as upstream, service(in_front_of(upstream)) as client:
        reply = client.post("/v1/chat/completions", json=chat(PLAIN, **fields)).json()
    assert reply["asktwice_ignored"] == ["model", "temperature", "max_tokens", "base_url"]
    assert {(sent["model"], sent["temperature"]) for sent in upstream.requests} == {("doctor", 0)}


def test_a_reply_that_was_cut_off_says_so():
    with (
        ScriptedServer(fault=faults.in_turn(faults.CUT_OFF)) as upstream,
        service(in_front_of(upstream)) as client,
    ):
        reply = client.post("/v1/chat/completions", json=chat(PLAIN)).json()
    assert (reply["choices"][0]["finish_reason"], reply["asktwice"]["decision"]) == ("length", "review")


STEM = "A man is drowsy. Which drug reverses an opioid overdose?"


@pytest.mark.parametrize(
    "options",
    [
        "A. Flumazenil\nB. Naloxone",
        "\r\n(A) Flumazenil\r\n\r\n(B) Naloxone\r\n",
        "  a) Flumazenil\n  b) Naloxone",
        "A: Flumazenil\nB: Naloxone\nAnswer:",
    ],
)
def test_a_question_that_asks_for_one_of_its_lettered_lines_is_a_choice(options):
    question = read_question(f"{STEM}\n{options}")
    assert (question.text, question.options) == (STEM, {"A": "Flumazenil", "B": "Naloxone"})


def test_a_species_name_in_an_option_is_kept():
    question = read_question("Which organism is a coccus?\nA. E. coli\nB. S. aureus")
    assert question.options == {"A": "E. coli", "B": "S. aureus"}


@pytest.mark.parametrize(
    "message",
    [
        "My patient takes:\nA. warfarin\nB. aspirin",
        "What is the usual dose?\nA. warfarin\nB. aspirin",
        "Which side effects does each have?\nA. warfarin\nB. aspirin",
        "Which of these are anticoagulants?\nA. warfarin\nB. heparin\nC. aspirin",
        "Which of the following interact with aspirin? Select all that apply.\nA. warfarin\nB. heparin",
        "Which drugs raise the INR?\nA. warfarin\nB. heparin",
        "Which antibiotic is safe with:\nA. warfarin\nB. aspirin",
        "Which antibiotic can a patient on the following take?\nA. warfarin\nB. aspirin",
        "She has a valve, which was replaced, takes:\nA. warfarin\nB. aspirin",
        "What dose is usual? Which is safer?\nA. warfarin\nB. aspirin",
        "Tell me which is true:\nA. Is warfarin safe?\nB. Is aspirin safe?",
        "Which is the likely cause?\nA. baumannii\nB. fragilis\nC. difficile",
        f"{STEM}\nA. Flumazenil\nC. Naloxone",
        f"{STEM}\nB. Flumazenil\nC. Naloxone",
        f"{STEM}\nA. Naloxone",
        f"{STEM}\nA. Flumazenil\nB. Naloxone\nAlso give the dose.",
        f"{STEM} A. Flumazenil B. Naloxone",
        "A. Flumazenil\nB. Naloxone",
    ],
)
def test_whatever_is_in_doubt_stays_an_open_question_word_for_word(message):
    question = read_question(message)
    assert (question.kind, question.text) == ("open", message)


@given(st.lists(st.sampled_from([STEM, "A. x1", "B. y2", "C) z3", "", "note4"]), min_size=1).filter(any))
def test_no_line_of_a_message_is_lost(lines):
    question = read_question("\n".join(lines))
    kept = question.text + " ".join((question.options or {}).values())
    assert all(
        kept.count(word) == "".join(lines).count(word) for word in ("drowsy", "x1", "y2", "z3", "note4")
    )
