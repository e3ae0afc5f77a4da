import itertools

import pytest

from asktwice.core.errors import InputError, ModelError
from tests.support import faults
from tests.support.calls import on_server, request, served
from tests.support.server import ScriptedServer


async def test_a_dead_server_is_named_at_start():
    with ScriptedServer() as server:
        pass
    with pytest.raises(ModelError, match=f"{server.url} cannot be reached"):
        await on_server("tiny", base_url=server.url).start()


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ({"key": "right"}, "refused the key.*OPENAI_API_KEY"),
        ({"models": ["other"]}, "`tiny` does not exist.*model's name"),
        ({"probe_fault": faults.always(faults.QUOTA)}, "no quota left"),
        ({"probe_fault": faults.always(faults.SERVER_ERROR)}, "HTTP 500"),
        ({"probe_fault": faults.always(faults.error(400, "Not a chat model."))}, "Not a chat model"),
        ({"probe_fault": faults.always(faults.HANG), "client": {"timeout": 1}}, "no reply in 1 s|not answer"),
    ],
)
async def test_a_server_that_cannot_work_fails_before_any_question_is_sent(script, message):
    async with served(**script) as (server, model):
        with pytest.raises(ModelError, match=message):
            await model.complete(request())
        assert server.requests == []


async def test_an_address_without_v1_is_told_so():
    with ScriptedServer() as server, pytest.raises(ModelError, match="usually ends in /v1"):
        await on_server("tiny", base_url=server.url.removesuffix("/v1")).start()


@pytest.mark.parametrize("ending", ["/", "/chat/completions", " ", "?api-version=2025-01-01"])
async def test_an_address_works_as_users_paste_it(ending):
    with ScriptedServer() as server:
        model = on_server("tiny", base_url=server.url + ending)
        assert await model.start() == "tiny"
        await model.close()
    assert server.paths[-1] == "/v1/chat/completions" + (ending if "?" in ending else "")


@pytest.mark.parametrize("address", ["localhost:8080", "http://", "http://127.0.0.1:port/v1", "http://[::1"])
def test_what_is_no_address_is_refused(address):
    with pytest.raises(InputError, match="--base-url is not a web address"):
        on_server("tiny", base_url=address)


async def test_the_address_may_come_from_the_environment_but_the_key_may_not(monkeypatch):
    with ScriptedServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "for-another-server")
        model = on_server("tiny")
        await model.start()
        await model.close()
    assert [headers.get("authorization") for headers in server.headers] == [None] * len(server.headers) != []


async def test_openai_without_a_key_is_refused_before_any_call(monkeypatch):
    async with served() as (server, model):
        monkeypatch.setattr("asktwice.models.server.model.OPENAI", server.url)
        with pytest.raises(ModelError, match="needs a key: set OPENAI_API_KEY"):
            await model.start()
    assert server.paths == []


async def test_a_temperature_that_the_host_would_lower_is_refused(monkeypatch):
    monkeypatch.setattr("asktwice.models.server.model._LOWERS_TEMPERATURE_TO_1", "127.0.0.1")
    async with served() as (_, model):
        with pytest.raises(ModelError, match=r"cannot sample at temperature 1\.5"):
            await model.complete(request(temperature=1.5))


async def test_a_redirect_is_not_followed():
    with ScriptedServer() as elsewhere:
        moved = faults.Answer(307, headers={"location": f"{elsewhere.url}/chat/completions"})
        async with served(fault=faults.always(moved)) as (_, model):
            with pytest.raises(ModelError, match="redirects"):
                await model.complete(request())
    assert elsewhere.paths == []


async def test_a_proxy_never_sees_calls_to_this_machine(monkeypatch):
    with ScriptedServer() as proxy:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        async with served() as (_, model):
            await model.complete(request())
    assert proxy.paths == []


def without_rivals(body):
    for token in body["choices"][0]["logprobs"]["content"]:
        token["top_logprobs"] = []


def never_measured(body):
    for token in body["choices"][0]["logprobs"]["content"]:
        token["logprob"] = -9999.0


def forbids_logprobs(body):
    return faults.error(403, "You may not request logprobs from this model") if "logprobs" in body else None


@pytest.mark.parametrize(
    ("script", "logprobs", "rivals"),
    [
        ({}, True, True),
        ({"logprobs": False}, False, False),
        ({"rejects": ["logprobs"]}, False, False),
        ({"rejects": ["top_logprobs"], "probe_fault": faults.always(without_rivals)}, True, False),
        ({"probe_fault": faults.always(never_measured)}, False, False),
        ({"probe_fault": forbids_logprobs}, False, False),
    ],
)
async def test_support_is_what_the_probe_saw(script, logprobs, rivals):
    async with served(**script) as (server, model):
        assert await model.supports("logprobs") is logprobs
        probes = len(server.probes)
        assert await model.supports("choice-probabilities") is rivals
        assert await model.supports("token-entropies") is rivals
        assert (len(server.probes), server.requests) == (probes, [])


@pytest.mark.parametrize("field", ["seed", "top_k", "min_p", "top_p", "n", "stop", "logprobs"])
async def test_a_refused_field_is_left_out_and_the_others_stay(field):
    async with served(rejects=[field]) as (server, model):
        samples = await model.complete(request(n=2, temperature=0.5, stop=("\n",), wants=["logprobs"]))
    assert len(samples) == 2
    assert {"seed", "top_k", "min_p", "top_p", "n", "stop", "logprobs"} - set(server.requests[0]) == {field}


async def test_a_given_text_is_neither_scored_nor_sent():
    async with served() as (server, model):
        assert not await model.supports("given-text")
        [reply] = await model.complete(request(given="Rest."))
    assert (reply.text, reply.logprobs, reply.token_ends, server.requests) == ("Rest.", None, None, [])


async def test_fields_refused_as_gemini_does_are_left_out():
    def gemini(body):
        unknown = [f'Unknown name "{name}".' for name in ("seed", "top_k", "min_p") if name in body]
        return (
            faults.Answer(400, [{"error": {"code": 400, "message": " ".join(unknown)}}]) if unknown else None
        )

    async with served(fault=gemini, probe_fault=gemini) as (server, model):
        await model.complete(request(n=2, temperature=0.5))
    assert (server.requests[0]["n"], server.requests[0]["temperature"]) == (2, 0.5)


@pytest.mark.parametrize(
    "refusal",
    [
        faults.error(422, "Bad request"),
        faults.error(500, "Only one completion choice is allowed", headers={"retry-after-ms": 1}),
    ],
)
async def test_a_refusal_that_names_no_field_is_still_traced(refusal):
    def picky(body):
        return refusal if "n" in body else None

    async with served(fault=picky, probe_fault=picky) as (_, model):
        samples = await model.complete(request(n=2, temperature=0.5, wants=["logprobs"]))
    assert [sample.logprobs is not None for sample in samples] == [True, True]


async def test_a_reasoning_model_gets_its_own_limit_and_room_to_think():
    def thinks(body):
        body["usage"]["completion_tokens_details"] = {"reasoning_tokens": 64}

    async with served(rejects=["max_tokens"], probe_fault=faults.always(thinks)) as (server, model):
        await model.complete(request(max_tokens=10, stop=("\n",)))
    assert server.requests[0]["max_completion_tokens"] == 10 + 2048
    assert "stop" not in server.requests[0]


async def test_a_fixed_temperature_is_told_and_never_passed_off_as_another(caplog):
    async with served(rejects=["temperature"]) as (server, model):
        assert "temperature fixed" in await model.start()
        assert "takes no temperature" in caplog.text
        with pytest.raises(ModelError, match="Pass --temperature 1"):
            await model.complete(request(n=5, temperature=0.5))
        assert server.requests == []
        assert len(await model.complete(request(n=5, temperature=1))) == 5


async def test_choices_that_share_one_seed_are_asked_for_one_by_one():
    numbers = itertools.count()

    def alike_when_seeded(sent):
        def spoil(body):
            for choice in body["choices"]:
                choice["message"]["content"] = f"word {sent.get('seed') or next(numbers)}"

        return spoil

    async with served(fault=alike_when_seeded, probe_fault=alike_when_seeded) as (_, model):
        samples = await model.complete(request(n=5, temperature=0.5))
    assert len({sample.text for sample in samples}) == 5


async def test_the_revision_is_the_served_model_and_outlives_a_change_of_port():
    for _ in range(2):
        dated = faults.always(lambda body: body.update(model="tiny-2025-01-01"))
        async with served(probe_fault=dated) as (_, model):
            assert await model.start() == "tiny-2025-01-01"
