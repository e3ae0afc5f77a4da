"""Tool loops, what calls state, the sources that a server finds, and speech."""

import base64
import json
import re

import pytest

from asktwice import Assessor
from asktwice.checkers.encoder import EncoderChecker
from asktwice.service.disclosure import WARNING, WITHHELD, WITHHELD_UNCHECKED
from asktwice.service.proxy.calls import Call, statements_in
from asktwice.service.proxy.guard import DOUBTED_CALL
from tests.service.harness import service
from tests.service.proxy.application import (
    MESSAGES,
    ORDER,
    RIGHT,
    TOOL_CALL,
    WITH_IMAGE,
    WRONG,
    Stream,
    ask,
    calling,
    chunk,
    clients,
    ending,
    message_of,
    proxy,
    response_of,
    said,
    tokens,
    unpointed,
)
from tests.service.proxy.kinds import tool_loop
from tests.support.faults import Answer
from tests.support.reading import NOTE, reader

QUESTION = MESSAGES[1:]


def verdicts(application, guard, reply, **fields):
    """On a right and a wrong text, which `reply` turns into a function of the request."""
    application.say(reply(RIGHT), reply(WRONG))
    found = [ask(guard, **{"messages": QUESTION, **fields}).assessment for _ in range(2)]
    return [(each["decision"], each["grounded"]) for each in found]


GROUNDED = [("accept", True), ("review", True)]


@pytest.mark.parametrize("mode", ["annotate", "warn", "mark", "revise", "withhold"])
def test_a_tool_loop_sends_its_reasoning_back_and_its_result_is_the_source(application, guarded, way, mode):
    application.say(TOOL_CALL | {"reasoning_content": "sealed"}, RIGHT)
    final = tool_loop(guarded(mode), **way)
    assert (final.text, final.assessment["decision"], final.assessment["grounded"]) == (RIGHT, "accept", True)
    sent_back = application.received[1].raw.decode()
    assert ("sealed" in sent_back, 'aspirin\\"}' in sent_back or '"aspirin"}' in sent_back) == (True, True)


def test_a_contradicted_dose_in_a_call_does_not_pass_withhold(application, guarded, way):
    application.say(calling(ORDER | {"dose": "81 mg daily"}), calling(ORDER))
    right, wrong = (ask(guarded("withhold"), **way) for _ in range(2))
    assert (right.calls, wrong.calls, wrong.text, "810 mg" in wrong.raw) == (True, False, WITHHELD, False)


def test_an_order_that_could_not_be_checked_does_not_pass_withhold(application, guarded):
    application.say(calling(ORDER))
    assert not ask(guarded("withhold"), messages=WITH_IMAGE).calls


def test_with_no_source_a_models_belief_does_not_let_a_dose_through(application, guarded, way):
    look_up = calling({"condition": "type 2 diabetes mellitus"}, tool="get_guideline")
    application.say(look_up, calling(ORDER, tool="prescribe"))
    passed, held = (ask(guarded("withhold"), messages=QUESTION, **way) for _ in range(2))
    assert (passed.calls, held.calls, "810 mg" in held.raw) == (True, False, False)


@pytest.fixture(scope="module")
def by_default(application):
    """Under withhold with the default checker, which nothing loads where there is no source."""

    async def start(_):
        return "revision"

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(EncoderChecker, "start", start)
        assessor = Assessor(base_url=application.url, cache=False)
        with service(assessor, proxy=True, on_review="withhold") as http:
            patch.undo()
            yield clients(f"{http.base_url}/v1", http)


@pytest.mark.parametrize(
    ("tool", "arguments", "passes"),
    [
        ("web_search", {"query": "is aspirin 810 mg a day safe after a bleed"}, True),
        ("pubmedSearch", {"term": "St. John's wort with warfarin", "limit": 5}, True),
        ("mcp__emr__get_label", {"drug": "metformin", "strength": "500 mg"}, True),
        ("calculate_clearance", {"weight": "70.0 kg", "age": 61, "units": "metric"}, True),
        ("book_visit", {"day": "Monday", "reason": "follow up on blood pressure"}, True),
        ("transfer_to_nurse", {}, True),
        ("prescribe", {"drug": "metformin", "dose": "500 mg"}, False),
        ("order", {"items": [{"drug": "morphine", "dose": {"value": 100}}]}, False),
        ("check_and_order", {"drug": "metformin", "dose": "500 mg"}, False),
        ("GetPrescription", {"drug": "metformin", "dose": "5000 mg"}, False),
        ("get_answer", {"text": "Aspirin is safe for toddlers."}, False),
        ("send_message", {"text": "Stop your insulin tonight"}, False),
        ("save_note", {"note": "Stop warfarin."}, False),
        ("book_visit", {"reason": "to raise metformin to 3 g"}, False),
    ],
)
def test_with_no_source_a_request_passes_withhold_and_a_dose_or_advice_does_not(
    application, by_default, tool, arguments, passes
):
    application.say(calling(arguments, tool=tool))
    got = ask(by_default, messages=[{"role": "user", "content": "I weigh 70 kg. Is metformin 500 mg right?"}])
    assert (got.calls, got.text) == (passes, "" if passes else WITHHELD_UNCHECKED)


ASKED = "Is metformin 500 mg right? And book a follow up on my blood pressure."


@pytest.mark.parametrize("has_sources", [False, True])
@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("prescribe", {"drug": "morphine", "amountMg": 100}),
        ("prescribe", {"drug": "morphine", "what": "100 milligrams"}),
        ("prescribe", {"drug": "oxycodone", "sig": "2 po q2h"}),
        ("set_pump", {"agent": "heparin", "rate": 5000}),
        ("pump", {"units": 40}),
        ("pump", {"command": "deliver 40 U now"}),
        ("set_basal", {"dose": 0}),
        ("chart", {"morphine": 100}),
        ("chart", {"code": {"text": "morphine 100 mg"}}),
        ("check_then_order", {"drug": "metformin", "dose": "500 mg"}),
        ("reply", {"answer_to_question": "Take aspirin 810 mg daily."}),
        ("reply", {"search_summary": "Aspirin is safe for toddlers."}),
        ("reply", {"answer": "yes", "explanation": "Aspirin is safe for toddlers."}),
        ("send_message", {"text": "Stop your insulin"}),
        ("send_email", {"subject": "Your biopsy shows no cancer"}),
        ("create_reminder", {"title": "Stop all insulin tonight"}),
        ("update_patient_info", {"note": "no known drug allergies"}),
        ("save_note", {"note": "User asked about bleeding. Told to double warfarin."}),
        ("save_note", {"note": "立即停用华法林。"}),
    ],
)
def test_a_dose_or_advice_in_a_call_is_checked_however_it_is_named(tool, arguments, has_sources):
    assert statements_in([Call(tool, json.dumps(arguments))], ASKED, has_sources).text


@pytest.mark.parametrize("has_sources", [False, True])
@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("get_guideline", {"condition": "type 2 diabetes mellitus"}),
        ("get_label", {"drug": "metformin", "strength": "500 mg"}),
        ("book_visit", {"day": "Monday", "reason": "follow up on blood pressure"}),
        ("hand_over", {"route": "billing", "unit": "ICU", "amount": 40, "frequency": "weekly"}),
        ("ask_user", {"message": "Do you have any kidney problems?"}),
        ("think", {"thought": "I should read the metformin label first."}),
        ("run_python", {"code": "print(70 * 15)  # 15 mg/kg"}),
    ],
)
def test_an_agents_ordinary_call_states_nothing(tool, arguments, has_sources):
    assert not statements_in([Call(tool, json.dumps(arguments))], ASKED, has_sources).text


@pytest.mark.parametrize(
    ("tool", "arguments", "passes"),
    [
        ("get_guideline", {"condition": "type 2 diabetes mellitus"}, True),
        ("refer", {"reason": "Type 2 diabetes mellitus confirmed"}, False),
        ("save_note", {"note": "Plan:\n- Take aspirin 81 mg daily.\n- Diabetes"}, False),
        ("order", {"drug": "aspirin", "route": "intrathecal"}, False),
    ],
)
def test_with_sources_a_look_up_passes_withhold_and_what_they_lack_does_not(
    application, tool, arguments, passes
):
    application.say(calling(arguments, tool=tool))
    checker = reader(lambda _, claim: 0.01 if re.search("(?i)diabetes|intrathecal", claim) else 0.99)
    with proxy(application, checker, on_review="withhold") as guard:
        assert ask(guard).calls == passes


def test_after_a_retrieval_that_found_nothing_a_look_up_passes_and_an_order_does_not(application, guarded):
    application.say(calling({"condition": "type 2 diabetes mellitus"}), calling(ORDER, tool="prescribe"))
    fields = {"messages": QUESTION, "extra_body": {"asktwice": {"context": []}}}
    assert [ask(guarded("withhold"), **fields).calls for _ in range(2)] == [True, False]


def test_an_order_does_not_pass_on_sources_that_were_not_read_whole(application, guarded):
    application.say(calling(ORDER | {"dose": "81 mg daily"}))
    context = [{"text": NOTE, "unread": ["Page 2 is handwritten."]}]
    assert not ask(
        guarded("withhold"), messages=QUESTION, extra_body={"asktwice": {"context": context}}
    ).calls


def test_the_claims_of_a_call_follow_those_of_the_text(application, guarded, way):
    application.say(calling({"note": "Take aspirin 810 mg daily."}, content=RIGHT))
    got = ask(guarded("warn"), **way)
    found, last = got.assessment, got.assessment["claims"][-1]
    assert (got.calls, got.text.startswith("Warning"), found["reasons"][-1]) == (True, True, DOUBTED_CALL)
    assert (found["reply"][last["start"] : last["end"]], last["status"]) == (
        "Take aspirin 810 mg daily.",
        "contradicted",
    )


@pytest.mark.parametrize(
    ("arguments", "passes"),
    [
        ({"query": "is aspirin 810 mg a day safe after a bleed"}, True),
        ({"drug": "ibuprofen", "patient_id": "12"}, True),
        ({"drug": "aspirin", "dose": "81 mg daily", "priority": "routine"}, True),
        ({"reason": "The user wants to ask about morphine"}, True),
        ({"drug": "morphine", "dose_mg": 100}, False),
        ({"note": "The patient has stopped smoking."}, False),
    ],
)
def test_under_withhold_a_look_up_passes_and_an_invented_order_or_note_does_not(
    application, arguments, passes
):
    application.say(calling(arguments))
    checker = reader(lambda _, claim: 0.01 if re.search("morphine|smok|routine$|ibuprofen", claim) else 0.99)
    with proxy(application, checker, on_review="withhold") as guard:
        assert ask(guard).calls == passes


@pytest.mark.parametrize(
    ("preamble", "passes"),
    [
        ("Let me look that up.", True),
        ("I'd be happy to help! I'll search the formulary for warfarin interactions.", True),
        ("To answer that, I need to look at your chart. Checking the label now…", True),
        ("Let me look up warfarin, aspirin and heparin.", True),
        ("Let me check, but aspirin is fine for toddlers.", False),
        ("Let me check the label, and stop your warfarin tonight.", False),
        ("I'll look that up, so take two more now.", False),
        ("I can see that warfarin goes well with ibuprofen.", False),
        ("I'll check that. Take 40 g meanwhile.", False),
        ("Using aspirin cures ulcers.", False),
    ],
)
def test_under_withhold_a_call_may_be_announced_before_there_is_any_source(
    application, guarded, preamble, passes
):
    guard = guarded("withhold")
    application.say(TOOL_CALL | {"content": preamble})
    guard.checker.requests.clear()
    got = ask(guard, "messages", stream=True, messages=QUESTION)
    assert (got.calls, got.text == preamble, not guard.checker.requests) == (passes, passes, passes)


def test_a_doubt_in_a_call_leaves_no_mark_in_the_words_before_it(application, guarded):
    preamble = "Let me check the chart for you before I go any further with this."
    application.say(calling({"note": "Take aspirin 810 mg daily."}, content=preamble))
    assert ask(guarded("mark")).text == WARNING + preamble


def test_a_pdf_is_a_source_and_one_that_cannot_be_read_leaves_the_reply_unchecked(
    application, guarded, shared
):
    def checked(content):
        data = base64.b64encode(content).decode()
        pdf = {
            "type": "document",
            "source": {"type": "base64", "media_type": "application/pdf", "data": data},
        }
        application.say("Rest at home.")
        return ask(guarded(), "messages", messages=[{"role": "user", "content": [pdf, ASKING]}]).assessment

    content = (shared / "cases" / "sources" / "two-columns.pdf").read_bytes()
    whole, broken = checked(content), checked(content[:200])
    assert (whole["grounded"], whole["checked"], broken["checked"]) == (True, True, False)


def test_an_explanation_in_a_call_is_checked_if_it_gives_a_dose(application, guarded):
    for explanation, passes in [("Take aspirin 810 mg daily.", False), ("I need the chart for this.", True)]:
        application.say(calling({"answer": "B", "explanation": explanation}))
        assert ask(guarded("withhold")).calls == passes


@pytest.mark.parametrize(("question", "decision"), [("And methotrexate?", "review"), ("When?", "accept")])
def test_an_earlier_document_is_no_source_for_another_drug(application, guarded, question, decision):
    turns = [{"role": "user", "content": [DOCUMENT, ASKING]}, {"role": "assistant", "content": "Aspirin."}]
    application.say(RIGHT)
    found = ask(guarded(), "messages", messages=[*turns, {"role": "user", "content": question}])
    assert found.assessment["decision"] == decision


def test_a_call_that_is_not_json_is_read_as_text():
    calls = [Call("note", text) for text in ("aspirin", "Give aspirin 810 mg", '{"note": "Give 5 mg')]
    assert statements_in(calls).text == 'Give aspirin 810 mg\n\n{"note": "Give 5 mg'


HOSTED = {
    "file search": {"type": "file_search_call", "results": [{"filename": "note", "text": NOTE}]},
    "web search": {"type": "web_search_call", "results": [{"type": "text_result", "snippet": NOTE}]},
    "mcp": {"type": "mcp_call", "name": "chart", "arguments": "{}", "output": NOTE},
    "code": {"type": "code_interpreter_call", "outputs": [{"type": "logs", "logs": NOTE}]},
    "shell": {"type": "shell_call_output", "call_id": "c", "output": [{"stdout": NOTE}]},
    "program": {"type": "program_output", "call_id": "c", "result": NOTE},
}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("tool", HOSTED)
def test_a_hosted_tools_output_is_a_source_that_withhold_does_not_show(application, guarded, tool, stream):
    item, thought = HOSTED[tool] | {"id": "t_1"}, {"id": "rs_1", "type": "reasoning", "summary": []}

    def reply(text):
        return lambda body: response_of(body, [thought, item, said(text)])

    assert verdicts(application, guarded(), reply, api="responses", stream=stream) == GROUNDED
    application.say(reply(RIGHT))
    got = ask(guarded("withhold"), "responses", stream, messages=QUESTION)
    assert [each["id"] for each in got.last["output"]] == ["rs_1", "t_1", "m_1"]
    assert (got.text, "Admitted" in json.dumps(got.last["output"])) == (RIGHT, False)
    sent_back = {"api": "responses", "stream": stream, "messages": [*QUESTION, item]}
    assert verdicts(application, guarded(), str, **sent_back) == GROUNDED


@pytest.mark.parametrize("stream", [False, True])
def test_a_request_for_approval_passes_withhold_as_a_call(application, guarded, stream):
    item = {
        "id": "a_1",
        "type": "mcp_approval_request",
        "name": "chart",
        "server_label": "s",
        "arguments": "{}",
    }
    application.say(lambda body: response_of(body, [item]))
    assert ask(guarded("withhold"), "responses", stream).last["output"] == [item]


def test_azures_citations_are_sources_and_stay_under_withhold(application, guarded):
    context = {"citations": [{"title": "Discharge", "content": NOTE}]}

    def reply(text):
        return {"content": text, "context": context}

    for stream in (False, True):
        assert verdicts(application, guarded(), reply, api="azure", stream=stream) == GROUNDED
    application.say(reply(RIGHT))
    assert (
        ask(guarded("withhold"), "azure", messages=QUESTION).last["choices"][0]["message"]["context"]
        == context
    )


DOCUMENT = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": NOTE}}
RESULT = {
    "type": "search_result",
    "source": "u",
    "title": "Discharge",
    "content": [{"type": "text", "text": NOTE}],
}
ASKING = {"type": "text", "text": "What do I take?"}


@pytest.mark.parametrize(
    "messages",
    [
        [{"role": "user", "content": [DOCUMENT, ASKING]}],
        [{"role": "user", "content": [RESULT, ASKING]}, {"role": "assistant", "content": "Yes?"}, *QUESTION],
        [
            *QUESTION,
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": [RESULT]}]},
        ],
    ],
    ids=["document", "an earlier search result", "a tool's search result"],
)
def test_anthropics_documents_and_search_results_are_sources(application, guarded, messages):
    assert verdicts(application, guarded(), str, api="messages", messages=messages) == GROUNDED


@pytest.mark.parametrize("stream", [False, True])
def test_what_anthropics_own_tools_fetch_or_cite_is_a_source(application, guarded, stream):
    use = {"type": "server_tool_use", "id": "s_1", "name": "web_fetch", "input": {"url": "u"}}
    page = {"type": "web_fetch_result", "url": "u", "content": DOCUMENT}
    fetched = {"type": "web_fetch_tool_result", "tool_use_id": "s_1", "content": page}
    cited = {"type": "web_search_result_location", "url": "u", "encrypted_index": "e", "cited_text": NOTE}

    def fetching(text):
        return lambda body: message_of(body, [use, fetched, {"type": "text", "text": text}])

    def citing(text):
        # The parts of one sentence.
        blocks = [
            {"type": "text", "text": text[:-20], "citations": [cited]},
            {"type": "text", "text": text[-20:]},
        ]
        return lambda body: message_of(body, blocks)

    for reply in (fetching, citing):
        assert verdicts(application, guarded(), reply, api="messages", stream=stream) == GROUNDED
        application.say(reply(RIGHT))
        assert ask(guarded("withhold"), "messages", stream, QUESTION).text == RIGHT
    application.say(citing(WRONG))
    assert "[⚠ contradicted: Take aspirin 810" in unpointed(
        ask(guarded("mark"), "messages", stream, QUESTION).text
    )


@pytest.mark.parametrize("stream", [False, True])
def test_a_spoken_reply_is_checked_by_its_transcript(application, guarded, stream):
    def spoken(text):
        if stream:
            pieces = [chunk({"audio": {"transcript": word, "data": "SOUND"}}) for word in tokens(text)]
            return Stream([*pieces, *ending()])
        message = {"content": None, "audio": {"id": "a", "data": "SOUND", "transcript": text}}
        return Answer(body={"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})

    application.say(spoken(RIGHT), spoken(WRONG))
    right, wrong = (ask(guarded("withhold"), stream=stream) for _ in range(2))
    assert (right.assessment["decision"], "SOUND" in right.raw) == ("accept", True)
    assert (wrong.text, "SOUND" in wrong.raw, "810 mg" in wrong.raw) == (WITHHELD, False, False)
