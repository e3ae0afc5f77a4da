"""Rows are invented, in the shapes that each tool's documentation or source gives."""

import json
import math
import random
from contextlib import suppress

import polars as pl
import pytest
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

from asktwice import Question
from asktwice.core.errors import InputError
from asktwice.datasets import Dataset
from asktwice.sources.chats import sources_of

RULE, ASK, REPLY = "Be brief.", "What treats gout?", "Colchicine does."
CHAT = [{"role": "system", "content": RULE}, {"role": "user", "content": ASK}]
SAID = {"role": "assistant", "content": REPLY}
CALL = {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "function": {"name": "find"}}]}
LANGCHAIN = [SystemMessage(RULE), HumanMessage(ASK), AIMessage(REPLY)]


def completion(stop="stop"):
    return {"model": "bot-1", "choices": [{"index": 0, "message": SAID, "finish_reason": stop}]}


def exchange(question):
    return [turn.content for turn in question.history], question.text, question.reply


@pytest.mark.parametrize(
    "row",
    [
        {"messages": [*CHAT, SAID]},
        [*CHAT, SAID],
        {"messages": [*CHAT, CALL, {"role": "tool", "content": "Use colchicine."}, SAID]},
        {"messages": CHAT, "response": completion()},
        {"messages": CHAT, "response": json.dumps(completion())},
        {"prompt": CHAT, "reply": [SAID]},
        {"request": {"model": "bot", "messages": CHAT}, "response": completion()},
        {
            "conversations": [
                {"from": f, "value": v} for f, v in (("system", RULE), ("human", ASK), ("gpt", REPLY))
            ]
        },
        {"messages": [message.model_dump() for message in LANGCHAIN]},
        {"messages": dumpd(LANGCHAIN)},
    ],
)
def test_a_chats_last_turns_are_its_question_and_reply(read, row):
    assert [exchange(question) for question in read([row, row])] == [([RULE], ASK, REPLY)] * 2
    assert [exchange(question) for question in read(json.dumps([row]), "log.json")] == [([RULE], ASK, REPLY)]


def test_a_turn_of_an_unknown_role_is_named(read):
    with pytest.raises(InputError, match='row 1: message 3 needs a "role"'):
        read([{"messages": [*CHAT, {"role": "doctor", "content": REPLY}]}])


def test_a_chat_never_grades_itself(read):
    with pytest.raises(InputError, match="--column gold=answer"):
        read([{"messages": [*CHAT, SAID], "answer": REPLY}])
    assert read([{"messages": CHAT, "answer": REPLY}])[0].reference == REPLY


def test_a_batch_is_matched_with_its_output_and_a_failed_request_is_not_asked_again(saved):
    def output(id, status, body):
        return {"id": f"batch_req_{id}", "custom_id": id, "response": {"status_code": status, "body": body}}

    sent = [{"custom_id": id, "url": "/v1/chat/completions", "body": {"messages": CHAT}} for id in "abcd"]
    sent.append({"custom_id": "e", "url": "/v1/responses", "body": {"instructions": RULE, "input": ASK}})
    message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": REPLY}]}
    response = {"object": "response", "status": "incomplete", "output": [{"type": "reasoning"}, message]}
    got = [output("e", 200, response), output("b", 200, completion("length")), output("a", 200, completion())]
    got.append(output("c", 400, {"error": {"message": "Too long."}}))
    requests, responses = saved(sent, "in.jsonl"), saved(got, "out.jsonl")
    questions = list(Dataset(requests, join=responses))
    assert [exchange(q) for q in questions] == [
        ([RULE], ASK, reply) for reply in (REPLY, REPLY, "", "", REPLY)
    ]
    assert [q.id for q in questions if q.cut_off] == ["b", "e"]
    assert questions[0].model == "bot-1"
    assert next(iter(Dataset(responses, join=requests))) == questions[-1]
    assert {question.reply for question in Dataset(requests)} == {None}
    with pytest.raises(InputError, match="--join"):
        Dataset(responses).check()


def scored(doc, prompt, choices, target):
    """A multiple-choice sample, in which the first choice is three times as likely as each other one."""
    arguments = {f"gen_args_{n}": {"arg_0": prompt, "arg_1": f" {c}"} for n, c in enumerate(choices)}
    resps = [[[str(-900 + math.log(3) * (n == 0)), "False"]] for n in range(len(choices))]
    return {"doc_id": 0, "doc": doc, "target": target, "arguments": arguments, "resps": resps, "acc": 0.0}


@pytest.mark.parametrize(
    ("row", "text", "options", "gold"),
    [
        (
            scored({"sent1": ASK, "ending0": "1", "ending1": "0"}, "A. 1 B. 0", "AB", "1"),
            ASK,
            ["1", "0"],
            "B",
        ),
        (
            scored({"question": ASK}, "Q:", ["Rest", "Colchicine"], "Colchicine"),
            ASK,
            ["Rest", "Colchicine"],
            "B",
        ),
        (scored({"QUESTION": "Is it?", "CONTEXTS": ["So."]}, "Q:", ["yes", "no"], "no"), "Is it?", [], "no"),
        (
            scored({"question": ASK, "choices": ["x", "y"]}, "A. y B. x", "AB", "1"),
            "A. y B. x",
            ["", ""],
            "B",
        ),
    ],
)
def test_the_harness_log_likelihoods_become_option_probabilities(read, row, text, options, gold):
    [question] = read([row])
    assert (question.id, question.text, question.gold) == ("0", text, gold)
    assert list((question.options or {}).values()) == options
    assert list(question.option_probabilities.values()) == pytest.approx([0.75, 0.25])


def test_a_reply_that_the_harness_logs_once_a_filter_is_read_once(read):
    row = {"doc_id": 0, "doc": {"question": ASK, "answer": "Colchicine"}, "target": "Colchicine"}
    row |= {
        "arguments": [["Q: ...", {"until": ["\n"]}]],
        "resps": [[REPLY, "Rest."]],
        "filtered_resps": ["x"],
    }
    [question] = read([row | {"filter": "strict"}, row | {"filter": "flexible"}])
    assert (question.text, question.reply, question.reference) == (ASK, REPLY, "Colchicine")
    assert [sample.text for sample in question.samples] == ["Rest."]


def in_each_format(rows, saved):
    """As JSON Lines, as the API's answer, and as tables whose cells hold JSON."""
    frame = pl.DataFrame(
        [{k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in r.items()} for r in rows]
    )
    frame.write_parquet(parquet := saved(b"", "log.parquet"))
    return [saved(rows), saved(json.dumps({"data": rows}), "log.json"), saved(frame.write_csv()), parquet]


@pytest.mark.parametrize(
    ("given", "returned"),
    [
        (ASK, REPLY),
        (json.dumps(ASK), json.dumps(REPLY)),
        (CHAT[1:], SAID),
        ({"args": [ASK], "kwargs": {}}, {"answer": REPLY, "latency": 3}),
        ({"args": [], "kwargs": {"query": ASK}}, completion()),
    ],
)
def test_a_langfuse_trace_gives_its_input_output_and_session(saved, given, returned):
    trace = {"id": "t", "timestamp": "2025-01-01", "sessionId": "s", "input": given, "output": returned}
    for path in in_each_format([trace | {"scores": {"thumbs": [1]}}], saved):
        assert [(q.id, q.text, q.reply, q.group) for q in Dataset(path)] == [("t", ASK, REPLY, "s")]


def test_of_langfuses_observations_those_nearest_to_the_user_are_read(saved):
    def step(id, kind, parent, given, returned):
        ids = {"id": id, "trace_id": id[0], "parent_observation_id": parent}
        return {**ids, "type": kind, "input": given, "output": returned, "provided_model_name": "bot"}

    steps = [step("a2", "GENERATION", "a1", CHAT, "gout, therapy"), step("a1", "SPAN", None, ASK, REPLY)]
    steps += [step("b1", "SPAN", None, None, None), step("b2", "GENERATION", "b1", CHAT, CALL)]
    steps += [step("b3", "RETRIEVER", "b1", ASK, "A leaflet."), step("b4", "GENERATION", "b1", CHAT, SAID)]
    for path in in_each_format(steps, saved):
        assert [(q.id, q.reply, q.model) for q in Dataset(path)] == [
            ("a1", REPLY, "bot"),
            ("b4", REPLY, "bot"),
        ]
        assert "Rows passed over, as inner steps, repeats or without input: 4." in Dataset(path).check().notes


def test_langsmiths_runs_are_grouped_by_thread_and_never_by_project(saved):
    def run(id, kind, parent, inputs, outputs, **metadata):
        ids = {"id": id, "trace_id": id[0], "parent_run_id": parent, "session_id": "project"}
        return {
            **ids,
            "run_type": kind,
            "inputs": inputs,
            "outputs": outputs,
            "extra": {"metadata": metadata},
        }

    cut = {"generations": [[{"text": REPLY, "generation_info": {"finish_reason": "length"}}]]}
    found = [{"page_content": "Use colchicine.", "metadata": {"source": "leaflet"}}]
    runs = [
        run("a1", "chain", None, {"question": ASK}, {"answer": REPLY, "context": found}, thread_id="chat"),
        run("a2", "llm", "a1", {"messages": [dumpd(LANGCHAIN[:2])]}, cut),
        run("b2", "llm", "b1", {"messages": [dumpd(LANGCHAIN[:2])]}, cut, ls_model_name="bot"),
        run("c1", "chain", None, {"messages": CHAT[1:]}, {"messages": [*CHAT, SAID]}),
        run("d1", "chain", None, {"input": ASK}, None),
    ]
    for path in in_each_format(runs, saved):
        chain, call, agent, failed = questions = list(Dataset(path))
        assert [question.group for question in questions] == ["chat", "b", "c", "d"]
        assert (chain.reply, chain.passages[0].name, failed.reply) == (REPLY, "leaflet", "")
        assert (exchange(call), call.cut_off, call.model) == (exchange(agent), True, "bot")


def test_langsmiths_expected_outputs_are_references(read):
    [example] = read([{"dataset_id": "d", "inputs": {"question": ASK}, "outputs": {"answer": "Rest."}}])
    [result] = read(f"inputs.question,outputs.answer,reference.answer\n{ASK},{REPLY},Rest.")
    assert [(q.reply, q.reference) for q in (example, result)] == [(None, "Rest."), (REPLY, "Rest.")]


def test_an_output_of_the_applications_own_shape_asks_for_its_path(read):
    rows = [{"run_type": "chain", "inputs": {"query": ASK}, "outputs": {"advice": REPLY, "tone": "calm"}}]
    with pytest.raises(InputError, match=r"advice, tone \(pass --column reply="):
        read(rows)
    assert read(rows, columns={"reply": "outputs.advice"})[0].reply == REPLY


@pytest.mark.parametrize(
    "row",
    [
        {"question": ASK, "answer": REPLY, "contexts": ["One.", "Two."]},
        {"question": ASK, "answer": REPLY, "contexts": "['One.' 'Two.']", "ground_truth": "Rest."},
        {"question": ASK, "answer": REPLY, "contexts": ["One.", "Two."], "ground_truths": ["Rest."]},
        {"user_input": ASK, "response": REPLY, "retrieved_contexts": ["One.", "Two."], "reference": "Rest."},
    ],
)
def test_ragas_answer_is_the_reply(read, row):
    [question] = read([row])
    assert (question.text, question.reply, len(question.passages)) == (ASK, REPLY, 2)
    assert question.reference == ("Rest." if len(row) == 4 else None)


def test_a_conversation_of_ragas_is_a_chat_and_a_bare_label_beside_contexts_is_gold(read):
    turns = [{"type": "human", "content": ASK}, {"type": "ai", "content": REPLY, "tool_calls": None}]
    assert exchange(read([{"user_input": turns}])[0]) == ([], ASK, REPLY)
    assert read([{"question": "Is it?", "contexts": ["So."], "answer": "yes"}])[0].gold == "yes"


def spoilt(value, chance):
    """With a value here and there swapped for one of another type."""
    if chance.random() < 0.08:
        return chance.choice([None, 1, "", "x", "{1: 2}", [], [[]], [None], {}, {"": []}, CHAT, SAID, True])
    if isinstance(value, dict):
        return {key: spoilt(part, chance) for key, part in value.items()}
    return [spoilt(part, chance) for part in value] if isinstance(value, list) else value


@pytest.mark.parametrize(
    "row",
    [
        {
            "messages": [*dumpd(LANGCHAIN[:2]), CALL, SAID],
            "spans": [[0, 3]],
            "answers": ["x", "y"],
            "gold": "A",
        },
        {
            "question": ASK,
            "reply": completion(),
            "context": [{"text": "So."}],
            "correct": 1,
            "scores": {"a": 1},
        },
        {
            "custom_id": "a",
            "body": {"messages": CHAT},
            "response": {"status_code": 200, "body": completion()},
        },
        scored({"question": ASK, "choices": ["x", "y"]}, "A. x B. y", "AB", "1"),
        {
            "epoch": 1,
            "input": ASK,
            "target": "A",
            "choices": ["x", "y"],
            "output": completion(),
            "messages": CHAT,
        },
        {
            "trace_id": "t",
            "input": {"args": [ASK], "kwargs": {}},
            "output": {"generations": [[{"text": REPLY}]]},
        },
        {
            "inputs": {"input": ASK, "history": CHAT},
            "outputs": {"messages": [SAID]},
            "extra": {"metadata": {}},
        },
    ],
)
def test_a_damaged_row_is_read_or_refused_and_never_crashes(read, row):
    chance, good = random.Random(0), 0
    for _ in range(80):
        with suppress(InputError):
            good += len(read([spoilt(row, chance)]))
    assert 0 < good < 80


FACT = "Gout is treated with colchicine."


def source_texts(question):
    return [source.text for source in sources_of(question, question.history, ())]


@pytest.mark.parametrize("asking", ["question", "input"])
@pytest.mark.parametrize("column", ["output", "Completion", "actual_output"])
def test_a_logged_reply_is_read_under_its_usual_names(read, asking, column):
    assert list(map(exchange, read(f"{asking},{column}\n{ASK},{REPLY}"))) == [([], ASK, REPLY)]


@pytest.mark.parametrize("column", ["gpt4_answer", "bot_response", "prediction"])
def test_a_run_never_writes_its_own_reply_beside_one_that_it_did_not_read(read, column):
    rows = [{"question": ASK, column: REPLY, "expected_output": "Rest."}]
    with pytest.raises(InputError, match=f"pass --column reply={column}"):
        read(rows)
    assert [read(rows, columns={"reply": name})[0].reply for name in (column, "")] == [REPLY, None]


@pytest.mark.parametrize(
    "rows",
    [
        [{"question": ASK, "reply": None}, {"question": ASK}, {"question": ASK, "reply": REPLY}],
        [{"messages": CHAT}, {"messages": [*CHAT, CALL]}, {"messages": [*CHAT, SAID]}],
        [{"input": ASK, "output": None, "traceId": "t"}],
        [{"input": ASK, "actual_output": None}],
    ],
)
def test_a_reply_that_a_log_lacks_is_empty_and_is_not_written_afresh(read, rows):
    assert [each.reply for each in read(rows)] == ["", "", REPLY][: len(rows)]


@pytest.mark.parametrize(
    "content", ['{"reply": "Rest.", "context": NaN}', '{"reply": "Rest.", "context": "nan"}']
)
def test_a_context_that_is_nan_is_an_error(read, content):
    with pytest.raises(InputError, match="the context is NaN"):
        read(content, "log.jsonl")
    with pytest.raises(InputError, match="the context is NaN"):
        Question(reply="Rest.", context=math.nan)


def item(text, status="completed"):
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "role": "assistant", "status": status, "content": content}


def response(*output, **more):
    return {"object": "response", "status": "completed", "output": list(output), **more}


@pytest.mark.parametrize(
    "row",
    [
        *(
            {"messages": CHAT, "response": completion(stop)}
            for stop in ("abort", "repetition", "content_filter")
        ),
        {"question": ASK, "reply": REPLY, "finish_reason": "abort"},
        {"messages": CHAT, "response": completion("length"), "cut_off": False},
        {"messages": CHAT, "response": {"message": SAID, "done": True, "done_reason": "length"}},
        {"messages": CHAT, "response": response(item(REPLY), status="failed")},
        {"messages": CHAT, "response": [item(REPLY, "incomplete")]},
        {"messages": [*CHAT, dumpd(AIMessage(REPLY, response_metadata={"status": "incomplete"}))]},
        {"messages": CHAT, "response": {"candidates": [{"content": SAID, "finishReason": "SAFETY"}]}},
        {
            "request": {"input": ASK, "max_output_tokens": 4},
            "response": response(item(REPLY), usage={"output_tokens": 4}),
        },
        {"traceId": "t", "input": ASK, "output": REPLY, "level": "ERROR"},
    ],
)
def test_a_logged_reply_that_broke_off_in_any_way_is_marked(read, row):
    [question] = read([row])
    assert (question.reply, question.cut_off) == (REPLY, True)


def test_a_logged_response_is_all_its_messages_and_keeps_what_its_search_found(read):
    search = {"type": "file_search_call", "results": [{"text": FACT, "score": 0.9}]}
    whole = response(item("Take 40 g."), {"type": "reasoning"}, search, item(REPLY))
    for row in ({"request": {"input": ASK}, "response": whole}, {"question": ASK, "response": whole}):
        [question] = read([row])
        assert (question.text, question.reply, question.cut_off) == (ASK, f"Take 40 g.\n\n{REPLY}", False)
        assert source_texts(question) == [FACT]


def test_deepevals_cases_are_held_against_what_was_retrieved(read):
    case = {"input": ASK, "actual_output": REPLY, "expected_output": "Colchicine.", "context": ["Ideal."]}
    tools = [{"name": "find", "output": FACT}]
    rows = [
        case | {"retrieval_context": [FACT]},
        case,
        case | {"retrieval_context": [], "tools_called": tools},
    ]
    questions = read(rows)
    assert [source_texts(each) for each in questions] == [[FACT], ["Ideal."], [FACT]]
    assert (*exchange(questions[0]), questions[0].reference) == ([], ASK, REPLY, "Colchicine.")
    talk = {"turns": [*CHAT, SAID | {"retrievalContext": [FACT]}], "metricsData": []}
    [question] = read(json.dumps({"testCases": [], "conversationalTestCases": [talk]}), "run.json")
    assert (exchange(question), source_texts(question)) == (([RULE], ASK, REPLY), [FACT])


@pytest.mark.parametrize(
    ("name", "rows"), [("deepeval-1", 2), ("deepeval-2", 2), ("langfuse-1", 1), ("langfuse-2", 1)]
)
def test_exported_files_need_no_flag_and_keep_their_sources(shared, name, rows):
    questions = list(Dataset(shared / f"cases/logs/{name}.json"))
    assert len(questions) == rows
    assert all(
        each.text.endswith("?") and each.reply and all(source_texts(each) or [""]) for each in questions
    )


def step(kind, given, returned, name="step", parent="root", **more):
    ids = {"id": f"{name}-{kind}", "traceId": "t", "parentObservationId": parent}
    return {**ids, "type": kind, "name": name, "input": given, "output": returned, **more}


def gemini(role, **part):
    return {"role": role, "parts": [part]}


def telemetry(role, kind, **part):
    return {"role": role, "parts": [{"type": kind, **part}]}


DEFINED = {"role": "tool", "content": {"type": "function", "function": {"name": "find", "parameters": {}}}}
CALLED = {"role": "tool", "content": [{"type": "function", "function": {"name": "find", "arguments": {}}}]}
GEMINI = [
    gemini("user", text=ASK),
    gemini("model", function_call={"name": "find"}),
    gemini("user", function_response={"name": "find", "response": FACT}),
]
THOUGHT = {"role": "model", "parts": [{"text": "Hm.", "thought": True}, {"text": REPLY}]}
TRACES = {
    "a tool's step": (
        ASK,
        REPLY,
        [step("TOOL", "gout", FACT), step("TOOL", "x", "Late.", "late", startTime="2")],
    ),
    "a span that retrieves": (
        {"args": [ASK], "kwargs": {}},
        json.dumps(REPLY),
        [
            step("SPAN", ASK, REPLY, "RetrievalQA"),
            step("SPAN", ASK, [{"page_content": FACT}], "retrieve", "RetrievalQA-SPAN"),
        ],
    ),
    "passages in the model's prompt": (
        ASK,
        REPLY,
        [step("GENERATION", [{"role": "user", "content": f"Context:\n{FACT}\nQuestion: {ASK}"}], SAID)],
    ),
    "Google's ADK": (
        {"user_id": "u", "new_message": GEMINI[0]},
        {"content": THOUGHT, "finish_reason": "STOP"},
        [step("GENERATION", {"contents": GEMINI}, {"content": THOUGHT})],
    ),
    "Gemini": (
        {"model": "g", "contents": GEMINI},
        {"candidates": [{"content": THOUGHT}]},
        [step("SPAN", None, None)],
    ),
    "OpenTelemetry": (
        [telemetry("user", "text", content=ASK)],
        [
            telemetry("assistant", "tool_call", name="find"),
            telemetry("tool", "tool_call_response", response=FACT),
            telemetry("assistant", "text", content=REPLY),
        ],
        [step("SPAN", None, None)],
    ),
    "Gemini's instruction": (
        {"contents": ASK, "config": {"system_instruction": f"<context>{FACT}</context>"}},
        {"candidates": [{"content": THOUGHT}]},
        [step("SPAN", None, None)],
    ),
    "tools that Gemini's client ran": (
        {"contents": ASK},
        {"candidates": [{"content": THOUGHT}], "automatic_function_calling_history": GEMINI},
        [step("SPAN", None, None)],
    ),
    "a prompt that is one text": (
        [{"role": "user", "content": ASK}],
        REPLY,
        [step("GENERATION", {"args": [f"Context:\n{FACT}\nQuestion: {ASK}"]}, REPLY)],
    ),
    "steps that only call a tool": (
        None,
        None,
        [
            step("GENERATION", CHAT, response(item("Wait."), {"type": "function_call", "call_id": "c"}), "a"),
            step("GENERATION", CHAT, [CALLED | {"role": "assistant"}], "b"),
            step("GENERATION", [*CHAT, {"type": "function_call_output", "output": FACT}], SAID),
        ],
    ),
    "a tool that only hands the answer on": (
        ASK,
        REPLY,
        [step("TOOL", "gout", FACT), step("TOOL", {"answer": "So it is, then."}, "So it is, then.", "final")],
    ),
    "definitions and calls logged as tools": (
        None,
        None,
        [step("GENERATION", [*CHAT, DEFINED, CALLED], SAID), step("SPAN", {}, FACT, "tool.find")],
    ),
}


@pytest.mark.parametrize("layout", ["beside", "listed", "inside"])
@pytest.mark.parametrize("kind", TRACES)
def test_a_whole_trace_is_one_row_with_what_its_steps_found(read, kind, layout):
    given, returned, steps = TRACES[kind]
    twice = [None if value is None else json.dumps(json.dumps(value)) for value in (given, returned)]
    trace = {"id": "t", "timestamp": "0", "endTime": "1", "input": twice[0], "output": twice[1]}
    document = {"beside": {"trace": trace}, "listed": {"traces": [trace]}, "inside": trace}[layout]
    [question] = read(json.dumps(document | {"observations": steps}), "trace.json")
    assert (question.text, question.reply, question.cut_off) == (ASK, REPLY, False)
    assert source_texts(question) == [FACT]


def test_traces_whose_sources_would_fill_the_memory_are_refused(read, monkeypatch):
    monkeypatch.setattr("asktwice.datasets.limits.WHOLE_FILE_BYTES", 500)
    with pytest.raises(InputError, match="Export fewer traces"):
        read([step("GENERATION", ASK, REPLY), step("TOOL", ASK, FACT * 20)])
