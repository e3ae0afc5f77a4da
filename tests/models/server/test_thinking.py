"""Models that think first: always, or only when the prompt is hard, as the start-up probe is not."""

import pytest

from asktwice import Assessor
from asktwice.calibration.policy import Policy
from asktwice.calibration.rule import Stage
from asktwice.core.chat import Completion, ShortCheck
from asktwice.core.errors import CallError, InputError, ModelError
from asktwice.models.budget import Budget
from asktwice.models.cache import CachedModel, CacheFile, call_key
from asktwice.prose.wrapping import shown_text
from asktwice.testing import ScriptedNli
from tests.support import faults
from tests.support.calls import on_server, request, served
from tests.support.script import QUESTION, assess, prompt_kind
from tests.support.server import ScriptedServer

ANSWER = "Answer: B. Metformin"
NO_EFFORT = {"reasoning_effort": "none"}
NO_TEMPLATE_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}
STYLES = ["apart", "inline", "counted", "hidden", "refusal"]


def limits(server):
    return [faults.limit_of(body) for body in server.requests]


def always_thinks(off):
    return dict.fromkeys(["fault", "probe_fault"], faults.thinks(500, off=off))


def assessor_on(server, **settings):
    return Assessor("openai:doctor", nli=ScriptedNli(), base_url=server.url, **{"cache": False, **settings})


@pytest.mark.parametrize("style", STYLES)
async def test_room_to_think_grows_until_there_is_an_answer_and_is_remembered(style):
    async with served(fault=faults.thinks(5000, style)) as (server, model):
        replies = [(await model.complete(request(stop=("\n",))))[0] for _ in range(2)]
    assert [(shown_text(reply.text), reply.cut_off) for reply in replies] == [(ANSWER, False)] * 2
    assert limits(server) == [50, 2098, 8242, 8242]
    assert replies[0].prompt_tokens == (3 if style == "refusal" else 9)


@pytest.mark.parametrize("style", STYLES)
def test_a_model_that_thinks_only_on_hard_prompts_has_every_step_checked(style):
    with ScriptedServer(fault=faults.thinks(600, style)) as server:
        result = assess(model="openai:doctor", base_url=server.url)
    assert (result.scores["two-phase"], result.decision, result.error) == (0, "accept", None)


async def test_an_answer_that_hidden_thinking_cut_short_is_asked_for_again():
    def as_gemini(body):
        body["choices"][0].update(finish_reason="length", message={"content": "Answ"})
        body["usage"] = {"prompt_tokens": 3, "completion_tokens": 1, "total_tokens": 53}

    async with served(fault=faults.in_turn(as_gemini)) as (_, model):
        assert (await model.complete(request()))[0].text == ANSWER


@pytest.mark.parametrize(
    "refusal",
    [faults.error(400, "max_tokens is too large."), faults.error(400, "The maximum context length is 4096.")],
)
async def test_room_that_the_server_refuses_is_reduced(refusal):
    def script(body):
        return refusal if body["max_tokens"] > 4000 else faults.thinks(3000)(body)

    async with served(fault=script) as (_, model):
        assert (await model.complete(request()))[0].text == ANSWER


async def test_thinking_without_end_fails_its_call_with_advice():
    async with served(fault=faults.thinks(10**6)) as (server, model):
        with pytest.raises(CallError, match=r"32,818 tokens.*--reasoning-effort"):
            await model.complete(request())
    assert len(server.requests) == 4


@pytest.mark.parametrize(("owner", "off"), [("library", NO_EFFORT), ("vllm", NO_TEMPLATE_THINKING)])
def test_checks_do_not_think_and_answers_do(owner, off):
    with ScriptedServer(owner=owner, **always_thinks(off)) as server:
        result = assess(model="openai:doctor", base_url=server.url, methods=["two-phase", "option-shuffle"])
    assert result.scores["two-phase"] == 0
    for body in server.requests:
        is_check = prompt_kind(body["messages"]) != "answer"
        assert (off.items() <= body.items(), body["max_tokens"] < 100) == (is_check, is_check)


async def test_a_switch_that_the_model_ignores_is_given_up():
    check = ShortCheck(**vars(request()))
    async with served(fault=faults.thinks(500)) as (server, model):
        for _ in range(3):
            assert (await model.complete(check))[0].text == ANSWER
    assert limits(server) == [50, 2098, 50, 2098, 2098]


@pytest.mark.parametrize(("effort", "sent"), [("high", "high"), ("none", "none"), ("default", None)])
def test_a_named_effort_goes_with_every_call(effort, sent):
    with ScriptedServer(**always_thinks(NO_EFFORT)) as server:
        result = assess(model="openai:doctor", base_url=server.url, reasoning_effort=effort)
    assert result.decision == "accept"
    assert {body.get("reasoning_effort") for body in server.requests} == {sent}


def test_a_refused_effort_stops_the_answering_model_and_not_a_judge(caplog):
    with ScriptedServer(rejects=["reasoning_effort"]) as server:
        settings = {"base_url": server.url, "reasoning_effort": "low"}
        with pytest.raises(ModelError, match="does not take --reasoning-effort low"):
            assess(model="openai:doctor", **settings)
        assert server.requests == []
        assert assess(nli="openai:judge", **settings).decision == "accept"
    assert "goes on without it" in caplog.text


async def test_the_cache_keeps_efforts_apart_and_plain_calls_under_their_old_keys(tmp_path):
    path, plain = tmp_path / "calls.sqlite", request()
    async with served(client={"reasoning_effort": "high"}) as (server, effortful):
        usual = on_server("tiny", base_url=server.url)
        file = CacheFile(path)
        await file.put(call_key([usual.name, "tiny", server.url], plain), [Completion("Stored.")])
        await file.close()
        for model, text in ((effortful, ANSWER), (usual, "Stored.")):
            cached = CachedModel(model, Budget(), path)
            assert (await cached.complete(ShortCheck(**vars(plain))))[0].text == text
            await cached.close()


@pytest.mark.parametrize(
    "stored", [Completion("", cut_off=True), Completion("<think>Hm.</think>B", logprobs=[-1.0] * 9)]
)
async def test_a_cached_reply_that_thinking_spoiled_is_asked_for_again(tmp_path, stored):
    async with served() as (server, model):
        file = CacheFile(tmp_path / "calls.sqlite")
        await file.put(call_key([model.name, "tiny", server.url], request()), [stored])
        await file.close()
        cached = CachedModel(model, Budget(), tmp_path / "calls.sqlite")
        assert [(await cached.complete(request()))[0].text for _ in range(2)] == [ANSWER] * 2
        await cached.close()
    assert len(server.requests) == 1


def test_a_policy_is_refused_under_other_settings_for_the_server(tmp_path):
    with ScriptedServer(**always_thinks(NO_EFFORT)) as server:
        with assessor_on(server, methods=["two-phase"]) as assessor:
            setup = assessor.start()
        stages, path = (Stage(methods=("two-phase",), threshold=0),), tmp_path / "policy.json"
        Policy(max_error=0.1, confidence=0.95, kinds=("choice",), setup=setup, stages=stages).save(path)
        with assessor_on(server, policy=path) as assessor:
            assert assessor.assess(QUESTION).decision == "accept"
        for change in ({"reasoning_effort": "low"}, {"extra_body": {"top_k": 1}}):
            with pytest.raises(InputError, match=f"{next(iter(change))} was null"):
                assessor_on(server, policy=path, **change)


def test_settings_for_servers_are_not_recorded_where_they_change_nothing():
    assert Assessor(reasoning_effort="low", extra_body={"top_k": 1}).setup == Assessor().setup
    assert Assessor("openai:a", dialect="vllm").setup == Assessor("openai:a").setup
