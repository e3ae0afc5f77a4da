import asyncio
import time
from email.utils import formatdate

import pytest

from asktwice.core.errors import CallError, ModelError, PromptTooLong
from asktwice.models.server.client import retry_after
from asktwice.models.server.replies import Reply
from tests.support import faults
from tests.support.calls import request, served
from tests.support.server import Answer


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr("asktwice.models.server.client.FIRST_WAIT", 0.001)


async def test_samples_are_one_untrimmed_call_whose_prompt_counts_once():
    async with served() as (server, model):
        samples = await model.complete(request(n=5, temperature=0.5))
    [body] = server.requests
    assert [body[name] for name in ("n", "temperature", "top_k", "top_p", "min_p")] == [5, 0.5, 0, 1, 0]
    assert [sample.prompt_tokens for sample in samples] == [3, 0, 0, 0, 0]
    assert [sample.completion_tokens for sample in samples] == [5] * 5


@pytest.mark.parametrize(
    "script",
    [
        {"honours_n": False},
        {"most_n": 1},
        {"most_n": 2},
        {"most_n": 4},
        {"fault": faults.always(faults.one_choice)},
    ],
)
async def test_a_server_that_gives_fewer_choices_is_asked_again_with_other_seeds(script):
    async with served(**script) as (server, model):
        assert len(await model.complete(request(n=5, temperature=0.5))) == 5
    answered = [body for body in server.requests if body.get("n", 1) <= script.get("most_n", 5)]
    assert len({body["seed"] for body in answered}) == len(answered) > 1


async def test_neighbouring_seeds_share_no_sample():
    async with served(honours_n=False) as (server, model):
        for seed in (0, 1, 2**70, -1):
            await model.complete(request(n=5, temperature=0.5, seed=seed))
    seeds = {body["seed"] for body in server.requests}
    assert len(seeds) == 20
    assert all(0 <= seed < 2**31 for seed in seeds)


def gemini_429(message, **detail):
    found = {"code": 429, "message": message, "status": "RESOURCE_EXHAUSTED", "details": [detail]}
    return Answer(429, [{"error": found}])


PASSING = [
    gemini_429("Quota exceeded for metric: requests, limit: 10, model: flash\nPlease retry in 0.001s."),
    faults.SERVER_ERROR,
    faults.RATE_LIMIT,
    faults.error(429, "Slow down.", code="slow_down"),
    faults.error(408),
    faults.error(409),
    faults.Answer(502, "<html>Bad gateway</html>"),
    faults.error(200, "The provider failed.", code=502),
    faults.error(200, "The provider failed."),
    faults.CUT,
    faults.HALF_BODY,
    faults.NOT_JSON,
    faults.Answer(body=""),
    faults.Answer(body="[" * 100_000),
    faults.NULL_CONTENT,
    faults.no_choices,
    faults.each_choice(message=None),
    faults.each_choice(finish_reason="abort"),
]


@pytest.mark.parametrize("fault", PASSING)
async def test_a_passing_fault_is_retried_and_then_marked_transient(fault):
    async with served(fault=faults.in_turn(fault, fault)) as (server, model):
        assert (await model.complete(request()))[0].text == "Answer: B. Metformin"
        server.fault = faults.always(fault)
        with pytest.raises(CallError) as caught:
            await model.complete(request())
    assert caught.value.transient


async def test_a_call_that_hangs_is_given_up():
    async with served(fault=faults.always(faults.HANG), client={"timeout": 1}) as (server, model):
        with pytest.raises(CallError, match=r"no reply in 1 s\. Raise --timeout") as caught:
            await model.complete(request())
    assert (caught.value.transient, len(server.requests)) == (True, 2)


@pytest.mark.parametrize(
    "fault", [faults.FILTERED_PROMPT, faults.FILTERED_REPLY, faults.REFUSAL, faults.error(400)]
)
async def test_a_lasting_fault_fails_its_call_at_once(fault):
    async with served(fault=faults.always(fault)) as (server, model):
        with pytest.raises(CallError) as caught:
            await model.complete(request())
    assert (caught.value.transient, len(server.requests)) == (False, 1)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (faults.QUOTA, "no quota"),
        (faults.error(429, type="insufficient_quota"), "no quota"),
        (faults.error(429, code="credit_balance_exhausted"), "no quota"),
        (faults.error(429, type="rate_limit_error", code="project_spend_limit_exceeded"), "no quota"),
        (faults.error(402), "no quota"),
        (faults.error(200, type="insufficient_quota"), "no quota"),
        (
            gemini_429("Quota exceeded for metric: requests, limit: 0, model: pro\nPlease retry in 9.1s."),
            "no quota",
        ),
        (gemini_429("Quota exceeded.", metadata={"quota_limit_value": "0"}), "no quota"),
        (
            gemini_429("limit: 20", violations=[{"quotaId": "GenerateRequestsPerDayPerProject"}]),
            "none left today",
        ),
        (gemini_429("Quota exceeded, limit: 10\nPlease retry in 900.5s."), "wait of 900 s"),
        (faults.rate_limit(retry_after=3600), "wait of 3600 s"),
        (faults.error(401), "refused the key"),
        (faults.Answer(400, [{"error": {"message": "API key not valid."}}]), "refused the key"),
        (faults.Answer(404, {"error": "model 'tiny' not found"}), "not found"),
        (faults.error(400, "Must be at most 1.", param="temperature"), "another --temperature"),
    ],
)
async def test_a_fault_that_dooms_every_call_stops_the_run_at_once(fault, message):
    async with served(fault=faults.always(fault)) as (server, model):
        with pytest.raises(ModelError, match=message):
            await model.complete(request(temperature=1.5))
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("script", "size"),
    [
        ({"window": 2048}, "2048 tokens.*3001 tokens"),
        ({"window": 2050, "truncates": True}, "read only 2,050 tokens"),
        ({"window": 300, "truncates": True}, "read only 300 tokens"),
        (
            {"fault": faults.always(faults.error(400, "3031 tokens", type="exceed_context_size_error"))},
            "3031",
        ),
    ],
)
async def test_a_prompt_past_the_window_is_refused_by_name_and_size(script, size):
    async with served(**script) as (_, model):
        with pytest.raises(PromptTooLong, match=f"18,000 characters.*openai:tiny.*{size}"):
            await model.complete(request("fever " * 3000))


@pytest.mark.parametrize(
    "text", ["fever " * 3000, "pneumonoconiosis " * 600, "Na 140, K 4.1; " * 256, "a" + " " * 9000]
)
async def test_a_long_prompt_that_was_read_whole_is_not_refused(text):
    async with served() as (_, model):
        assert (await model.complete(request(text)))[0].text


async def test_a_reply_at_the_token_limit_is_marked_and_not_asked_for_again():
    async with served(fault=faults.in_turn(None, faults.CUT_OFF)) as (server, model):
        replies = [(await model.complete(request()))[0] for _ in range(2)]
    assert ([reply.cut_off for reply in replies], len(server.requests)) == ([False, True], 2)


async def test_null_usage_and_odd_logprobs_cost_no_reply():
    def sparse(body):
        body.update(usage=None, model=None)
        body["choices"][0].update(logprobs={"content": "none"}, finish_reason=None)

    async with served(fault=faults.always(sparse)) as (_, model):
        [reply] = await model.complete(request(wants=["logprobs"]))
    assert (reply.text, reply.logprobs, reply.prompt_tokens) == ("Answer: B. Metformin", None, 0)


async def test_half_an_emoji_in_a_prompt_or_reply_costs_neither():
    async with served("Fever \ud83e") as (_, model):
        [reply] = await model.complete(request("Why \ud83e", wants=["logprobs"]))
    assert (reply.text, len(reply.logprobs)) == ("Fever ?", 2)


def test_retry_after_is_milliseconds_or_seconds_or_a_date():
    assert retry_after({"retry-after-ms": "250", "retry-after": "9"}) == 0.25
    assert retry_after({"retry-after": "1.5"}) == 1.5
    assert 30 < retry_after({"retry-after": formatdate(time.time() + 60, usegmt=True)}) <= 60
    assert {retry_after({"retry-after": value}) for value in ("soon", "-1", "nan", "inf", "")} == {None}


async def test_retry_after_holds_back_other_calls_too():
    limited = faults.in_turn(faults.rate_limit(retry_after=0.3))
    async with served(fault=limited, client={"concurrency": 1}) as (server, model):
        await asyncio.gather(model.complete(request("first")), model.complete(request("second")))
    assert server.arrivals[1] - server.arrivals[0] >= 0.3


async def test_calls_stay_under_the_concurrency_limit_and_reach_it():
    async with served(latency=0.2, client={"concurrency": 4}) as (server, model):
        await asyncio.gather(*(model.complete(request()) for _ in range(12)))
    assert server.most_in_flight == 4


async def test_calls_slow_down_on_429_and_recover():
    async with served(latency=0.05, client={"concurrency": 6}) as (server, model):
        server.fault = faults.in_turn(*[faults.RATE_LIMIT] * 3)
        await model.complete(request())
        await asyncio.gather(*(model.complete(request()) for _ in range(4)))
        assert server.most_in_flight <= 3
        await asyncio.gather(*(model.complete(request()) for _ in range(16)))
        server.latency = 0.3
        await asyncio.gather(*(model.complete(request()) for _ in range(6)))
        assert server.most_in_flight == 6


async def test_requests_per_minute_spaces_the_calls():
    async with served(client={"requests_per_minute": 1200}) as (server, model):
        await model.start()
        began = time.monotonic()
        await asyncio.gather(*(model.complete(request()) for _ in range(7)))
    assert server.arrivals[-1] - began >= 6 * 0.05


async def test_a_cancelled_call_frees_its_turn():
    async with served(fault=faults.in_turn(faults.HANG), client={"concurrency": 1}) as (server, model):
        stuck = asyncio.create_task(model.complete(request()))
        while not server.requests:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        stuck.cancel()
        assert await asyncio.wait_for(model.complete(request()), 30)


@pytest.mark.parametrize("ending", ["content_filter: RECITATION", "prohibited_content", "tool_calls"])
async def test_an_unknown_ending_is_no_whole_reply(ending):
    async with served(fault=faults.always(faults.each_choice(finish_reason=ending))) as (_, model):
        with pytest.raises(CallError, match="withheld"):
            await model.complete(request())


async def test_a_firewalls_page_fails_one_call_and_does_not_stop_the_run():
    blocked = Answer(status=403, body="<html>Request blocked</html>")
    async with served(fault=faults.in_turn(blocked)) as (_, model):
        with pytest.raises(CallError, match="blocked a call"):
            await model.complete(request())
        assert await model.complete(request())


def test_a_negative_token_count_is_unknown():
    usage = {"prompt_tokens": -1, "completion_tokens": 3}
    reply = Reply.model_validate({"choices": [{"message": {}}], "usage": usage})
    assert (reply.prompt_tokens, reply.completion_tokens) == (0, 3)
