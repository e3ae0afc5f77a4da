"""What is particular to one service or engine, scripted from its documentation."""

import asyncio
import math
import time
from contextlib import nullcontext
from dataclasses import replace

import pytest

from asktwice import Assessor
from asktwice.core.errors import CallError, InputError, ModelError, PromptTooLong
from asktwice.core.settings import Settings
from tests.support import faults
from tests.support.calls import request, served
from tests.support.script import QUESTION, assess
from tests.support.server import ScriptedServer

SAMPLES = request(n=3, temperature=0.5, wants=["logprobs"])


def both(script):
    return {"fault": script, "probe_fault": script}


def refuses(field):
    """Without naming it."""
    return both(lambda body: faults.error(422, "Bad request") if field in body else None)


@pytest.mark.parametrize(
    ("script", "sent"),
    [({}, False), (refuses("n"), False), ({"rejects": ["store"]}, None), (refuses("store"), None)],
)
async def test_the_server_is_told_to_keep_nothing_unless_it_refuses_that_field(script, sent):
    async with served(**script) as (server, model):
        [reply, *_] = await model.complete(SAMPLES)
    assert {body.get("store") for body in server.requests} == {sent}
    assert reply.logprobs and server.requests[0]["temperature"] == 0.5


def test_a_model_with_the_responses_api_alone_answers_checks_and_samples():
    methods = ["two-phase", "option-probability", "predictive-entropy"]
    with ScriptedServer(responses=True) as server:
        result = assess(model="openai:doctor", base_url=server.url, methods=methods, reasoning_effort="low")
    assert (result.decision, result.missing, len(result.samples)) == ("accept", {}, 5)
    assert all((body["store"], body["reasoning"]) == (False, {"effort": "low"}) for body in server.requests)


async def test_a_reasoning_model_on_the_responses_api_gets_room_and_no_field_that_it_refuses():
    def thinks(sent):
        def spoil(body):
            body["output"].insert(0, {"type": "reasoning", "summary": []})
            if sent["max_output_tokens"] < 3000:
                details = {"reason": "max_output_tokens"}
                body.update(status="incomplete", incomplete_details=details, output=body["output"][:1])

        return spoil

    script = {"responses": True, "logprobs": False, "rejects": ["temperature", "top_p"], **both(thinks)}
    async with served(**script, client={"dialect": "responses"}) as (server, model):
        [reply] = await model.complete(request(max_tokens=1, wants=["logprobs"]))
    assert (reply.text, reply.cut_off, reply.logprobs) == ("Answer: B. Metformin", False, None)
    assert "/v1/chat/completions" not in server.paths


@pytest.mark.parametrize(
    "changes",
    [
        {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}},
        {"status": "failed", "error": {"code": "server_error", "message": "It failed."}},
        {"status": "in_progress"},
        {"output": [{"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}]},
        {"output": [{"type": "message", "phase": "commentary", "content": [{"text": "Let me see."}]}]},
    ],
)
async def test_a_response_that_is_not_the_models_whole_answer_fails_its_call(changes, monkeypatch):
    monkeypatch.setattr("asktwice.models.server.client.FIRST_WAIT", 0.001)
    async with served(responses=True, fault=faults.always(lambda body: body.update(changes))) as (_, model):
        with pytest.raises(CallError):
            await model.complete(request())


@pytest.mark.parametrize(("written", "cut_off"), [(19, False), (20, True)])
async def test_a_response_that_uses_up_its_limit_is_cut_off_though_it_says_completed(written, cut_off):
    def at_length(body):
        body["usage"]["output_tokens"] = written

    async with served(responses=True, fault=faults.always(at_length)) as (_, model):
        [reply] = await model.complete(replace(request(), max_tokens=20))
    assert reply.cut_off == cut_off


@pytest.mark.parametrize("line", ["10432 ", "K=4.1,Na=140; ", "зубная боль "])
@pytest.mark.parametrize(("lines", "is_cut"), [(150, False), (600, True)])
async def test_ollamas_cut_of_a_prompt_is_seen_whatever_its_tokens(line, lines, is_cut):
    def counts_each_character(body):
        tokens = len(server.requests[-1]["messages"][-1]["content"].replace(" ", ""))
        body["usage"] = {"prompt_tokens": tokens if tokens <= 2500 else 1250, "completion_tokens": 5}

    async with served(owner="library", fault=faults.always(counts_each_character)) as (server, model):
        with pytest.raises(PromptTooLong, match="only 1,250 tokens") if is_cut else nullcontext():
            assert (await model.complete(request(line * lines)))[0].text


async def test_a_prompt_that_ollama_may_have_cut_and_did_not_is_answered():
    async with served(owner="library") as (server, model):
        assert (await model.complete(request("10432 " * 600)))[0].text
        await model.complete(request("Plain words need no second look. " * 3))
    assert [body["max_tokens"] == 1 for body in server.requests] == [False, True, False]


@pytest.mark.parametrize(("owner", "named", "top_k"), [("gateway", "vllm", -1), ("vllm", "openai", 0)])
async def test_a_named_dialect_takes_the_place_of_the_guess(owner, named, top_k):
    async with served(owner=owner, continues=True, client={"dialect": named}) as (server, model):
        assert ("replies begun" in await model.start()) == (named == "vllm")
        await model.complete(SAMPLES)
    assert server.requests[0]["top_k"] == top_k


def test_extra_fields_reach_their_own_server_alone_and_are_recorded_as_a_hash():
    with ScriptedServer() as server, ScriptedServer() as other:
        settings = {"base_url": server.url, "extra_body": '{"top_k": 40, "token": "hush"}'}
        with Assessor("openai:doctor", nli=f"openai:judge@{other.url}", threshold=0, **settings) as assessor:
            assessor.assess(QUESTION.model_copy(update={"text": "Which doubtful drug?"}))
            assert "hush" not in assessor.start().model_dump_json()
    assert {(body["top_k"], body["token"]) for body in server.requests} == {(40, "hush")}
    assert {body.get("token") for body in other.requests} == {None}


async def test_an_extra_field_that_is_refused_is_named_and_never_left_out():
    async with served(rejects=["top_k"], client={"extra_body": {"top_k": 40}}) as (_, model):
        with pytest.raises(ModelError, match=r"'top_k'.*Check --extra-body"):
            await model.start()


@pytest.mark.parametrize(
    "given", ["top_k=1", "[1]", "", '{"a": NaN}', "[" * 9999, '{"stream": true}', {"n": 2}]
)
def test_extra_fields_that_cannot_work_are_refused(given):
    with pytest.raises(InputError, match="--extra-body"):
        Settings(extra_body=given)


@pytest.mark.parametrize(
    ("script", "at_once"),
    [
        ({"owner": "library"}, 1),
        ({"probe_fault": faults.always(lambda body: body.update(system_fingerprint="fp_ollama"))}, 1),
        ({"client": {"dialect": "ollama"}}, 1),
        ({"owner": "library", "client": {"concurrency": 2}}, 2),
    ],
)
async def test_ollama_gets_one_call_at_a_time_unless_the_user_asks_for_more(script, at_once):
    async with served(latency=0.05, slots=1, **script) as (server, model):
        await asyncio.gather(*(model.complete(request()) for _ in range(5)))
        assert (server.most_in_flight, model.capacity) == (at_once, 2 * at_once)


async def test_time_in_any_servers_queue_does_not_count_against_a_call(monkeypatch):
    async with served(latency=0.1, slots=1, client={"timeout": 40}) as (server, model):
        calls = [asyncio.create_task(model.complete(request())) for _ in range(24)]
        # Each reply moves the clock on by 4 s, so the queue outlasts a timeout that no slow machine reaches.
        loop = asyncio.get_running_loop()
        monkeypatch.setattr(loop, "time", lambda: time.monotonic() + 4 * sum(call.done() for call in calls))
        await asyncio.gather(*calls)
    assert len(server.requests) == 24


def after_temperature(sent):
    def spoil(body):
        for choice in body["choices"]:
            for token in (choice["logprobs"] or {}).get("content", ()):
                for each in (token, *token["top_logprobs"]):
                    each["logprob"] /= sent["temperature"] or 1

    return spoil


@pytest.mark.parametrize("owner", ["sglang", "gateway"])
async def test_logprobs_that_come_after_the_temperature_are_never_used(owner, caplog):
    async with served(owner=owner, **both(after_temperature)) as (server, model):
        assert [sample.logprobs for sample in await model.complete(SAMPLES)] == [None] * 3
        assert caplog.text.count("pass --temperature 1") == 1
        for temperature in (0, 1):
            [reply] = await model.complete(request(temperature=temperature, wants=["logprobs"]))
            assert reply.logprobs == pytest.approx([math.log(0.8)] * 5)
    assert server.requests[0]["top_k"] == (-1 if owner == "sglang" else 0)
