"""Under annotate, a request and its reply pass unchanged."""

import json
from types import SimpleNamespace

import anthropic
import openai
import pytest

from asktwice import Assessor
from asktwice.core.errors import InputError
from asktwice.service import ServiceOptions, create_app
from tests.service.harness import metric
from tests.service.proxy.application import (
    MESSAGES,
    RIGHT,
    TOOL_CALL,
    USAGE,
    WITH_IMAGE,
    WRONG,
    Stream,
    ask,
    chunk,
    clients,
    official,
    proxy,
    words,
)
from tests.service.proxy.kinds import KINDS, PAST_CALL, PAST_ITEMS, bodies, by_langchain, less
from tests.support import faults
from tests.support.reading import NOTE, reader

REPLIES = {"tools": TOOL_CALL, "json": '{"drug": "Take aspirin 810 mg daily."}', "n": [RIGHT, WRONG]}
OF_THE_HOP = ("accept-encoding", "connection", "cookie")
CHAT = {"model": "app", "messages": MESSAGES}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("api", "kind"), KINDS)
def test_each_kind_of_request_passes_unchanged(application, guarded, api, kind, stream):
    application.say(REPLIES.get(kind, WRONG))
    direct = bodies(official(application.url, guarded().http), api, kind, stream)
    proxied = bodies(guarded().official, api, kind, stream)
    assert less(proxied) == direct
    assert [body["asktwice"]["decision"] for body in proxied if "asktwice" in body] == ["review"]
    assert "asktwice" in proxied[-1]
    by_langchain_too = [by_langchain(url, api, kind, stream) for url in (application.url, guarded().url)]
    assert less(by_langchain_too[0].model_dump(), ["id"]) == less(by_langchain_too[1].model_dump(), ["id"])
    for first, second in (application.received[:2], application.received[2:]):
        assert (second.path, second.raw) == (first.path, first.raw)
        assert less(second.headers, OF_THE_HOP) == less(first.headers, OF_THE_HOP)


def test_claims_are_held_against_the_passages_in_the_request(application, guarded, way):
    application.say(RIGHT, WRONG)
    right, wrong = (ask(guarded(), **way).assessment for _ in range(2))
    assert (right["decision"], list(right["scores"]), right["model"]) == (
        "accept",
        ["claim-support"],
        "app-2026",
    )
    assert [claim["status"] for claim in wrong["claims"]] == ["supported", "contradicted"]


@pytest.mark.parametrize(("api", "past"), [("chat", PAST_CALL), ("responses", PAST_ITEMS)])
def test_a_tools_result_is_a_source_for_claims_in_json(application, guarded, api, past):
    application.say('{"drug": "aspirin", "advice": "Take aspirin 810 mg daily."}')
    found = ask(guarded(), api, messages=[MESSAGES[1], *past]).assessment
    assert found["claims"][-1]["status"] == "contradicted"


def test_each_choice_has_its_assessment_and_the_worst_speaks_for_the_reply(application, guarded):
    application.say([RIGHT, WRONG])
    reply = guarded().http.post("/v1/chat/completions", json=CHAT | {"n": 2})
    assert [each["decision"] for each in reply.json()["asktwice_choices"]] == ["accept", "review"]
    assert (reply.json()["asktwice"]["reply"], reply.headers["x-asktwice-decision"]) == (WRONG, "review")
    assert reply.headers["x-request-id"] == "req-1"


@pytest.mark.parametrize(
    ("reply", "messages"),
    [(TOOL_CALL, MESSAGES), (RIGHT, WITH_IMAGE), (RIGHT, [{"role": "ipython", "content": "?"}])],
    ids=["tool call", "image", "unknown role"],
)
def test_what_cannot_be_checked_passes_and_is_never_accepted(application, guarded, way, reply, messages):
    application.say(reply)
    guarded().checker.requests.clear()
    got = ask(guarded(), messages=messages, **way)
    assert (got.assessment["decision"], got.assessment["checked"]) == ("review", False)
    assert got.calls or got.text == RIGHT
    assert guarded().checker.requests == []


def test_text_beside_a_tool_call_is_checked_but_the_turn_is_not_accepted(application, guarded, way):
    application.say(TOOL_CALL | {"content": RIGHT})
    got = ask(guarded("warn"), **way)
    assert (got.text, got.calls, got.assessment["decision"]) == (RIGHT, True, "review")
    assert {claim["status"] for claim in got.assessment["claims"]} == {"supported"}


def test_an_image_may_be_larger_than_other_bodies(application, guarded):
    application.say(RIGHT)
    image = {"type": "image_url", "image_url": {"url": "A" * (2 << 20)}}
    assert ask(guarded(), messages=[{"role": "user", "content": [image]}]).text == RIGHT


@pytest.mark.parametrize("mode", ["annotate", "withhold"])
@pytest.mark.parametrize("status", [401, 503])
def test_an_upstream_error_keeps_its_status(application, guarded, way, status, mode):
    application.say(faults.error(status, "It failed.", code="its_own", headers={"retry-after": 7}))
    with pytest.raises((openai.APIStatusError, anthropic.APIStatusError)) as raised:
        ask(guarded(mode), **way)
    error = raised.value
    assert (error.status_code, error.response.headers["retry-after"]) == (status, "7")
    assert error.response.json()["error"]["code"] == "its_own"
    assert ("It failed." in error.message) == (mode == "annotate" or status < 500)


def test_a_redirect_does_not_lead_the_client_past_the_checks(application, guarded):
    application.say(faults.Answer(307, headers={"location": f"{application.url}/chat/completions"}))
    reply = guarded().http.post("/v1/chat/completions", json=CHAT)
    assert (reply.status_code, "location" in reply.headers, len(application.received)) == (502, False, 1)


def test_models_and_embeddings_pass_and_another_route_does_not(application, guarded):
    application.say(faults.Answer(body={"data": [{"embedding": [0.5]}]}))
    client = guarded().official
    assert [model.id for model in client.models.list()] == ["scripted"]
    assert client.embeddings.create(model="e", input="x", extra_query={"v": 1}).data[0].embedding == [0.5]
    assert application.received[0].path == "/v1/embeddings?v=1"
    assert guarded().http.post("/v1/completions", json={}).status_code == 404


@pytest.mark.parametrize(
    ("method", "route", "passes"),
    [
        ("POST", "/v1/moderations", True),
        ("POST", "/v1/messages/count_tokens", True),
        ("POST", "/openai/deployments/my%20gpt/embeddings", True),
        ("GET", "/v1/models/org/name:8b", True),
        ("GET", "/v1/models/%2E%2E/completions", False),
        ("POST", "/openai/deployments/%2E%2E/embeddings", False),
    ],
)
def test_a_route_with_no_answer_passes_unless_its_name_leads_to_another(
    application, guarded, method, route, passes
):
    application.say(faults.Answer(body={}))
    reply = guarded().http.request(method, route, json={} if method == "POST" else None)
    paths = [each.path for each in application.received]
    assert (reply.status_code, paths) == ((200, [route]) if passes else (404, []))


def test_a_stream_keeps_its_bytes_however_they_are_parted(application, guarded):
    last = json.dumps(chunk({"content": "\ude00"}) | {"usage": USAGE})
    first = json.dumps(chunk({"content": RIGHT + "\ud83d"}))
    sent = f": wait\r\n\r\ndata:{first}\r\n\r\ndata: {last}\r\n\r\n".encode()
    application.say(Stream([sent[:7], 0.01, sent[7:9], 0.01, sent[9:], b"data: [DONE]"]))
    got = guarded().http.post("/v1/chat/completions", json=CHAT | {"stream": True}).content
    ours, done, _ = got.removeprefix(sent).split(b"\n\n")
    closing = json.loads(ours.removeprefix(b"data: "))
    assert (closing["asktwice"]["reply"], closing["choices"][0]["delta"], done) == (
        f"{RIGHT}😀",
        {},
        b"data: [DONE]",
    )
    assert closing["usage"] == USAGE


def test_the_stream_helpers_final_completion_has_the_usage_and_the_verdict(application, guarded):
    last = chunk({"content": " Warfarin was stopped."}, ending="stop") | {"usage": USAGE}
    application.say(Stream([chunk({"role": "assistant"}), *words(RIGHT), last, b"data: [DONE]\n\n"]))
    for mode in ("annotate", "mark", "withhold"):
        with guarded(mode).official.chat.completions.stream(**CHAT) as stream:
            final = stream.get_final_completion()
        message = final.choices[0].message
        assert (final.usage.total_tokens, message.asktwice["decision"]) == (12, "accept")
        assert (message.role, message.content) == ("assistant", f"{RIGHT} Warfarin was stopped.")
    ask(guarded(), stream=True, messages=[*MESSAGES, message, MESSAGES[1]])
    assert b"asktwice" not in application.received[-1].raw


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", ["azure", "messages"])
def test_azures_and_anthropics_requests_and_replies_pass_unchanged(application, guarded, api, stream):
    application.say(TOOL_CALL | {"content": WRONG, "reasoning_content": "Let me see."})
    direct = ask(clients(application.url, guarded().http), api, stream)
    proxied = ask(guarded(), api, stream)
    first, second = application.received
    assert less(json.loads(proxied.raw)) == json.loads(direct.raw)
    assert (second.path, second.raw) == (first.path, first.raw)
    assert less(second.headers, OF_THE_HOP) == less(first.headers, OF_THE_HOP)


@pytest.mark.parametrize(
    ("base", "route", "path"),
    [
        ("/v1", "/chat/completions", "/v1/chat/completions"),
        ("", "/v1/messages", "/v1/messages"),
        (
            "/openai/v1",
            "/openai/deployments/gpt/chat/completions",
            "/openai/deployments/gpt/chat/completions",
        ),
        ("/team/openai", "/openai/responses", "/team/openai/responses"),
        ("", "/openai/v1/chat/completions", "/openai/v1/chat/completions"),
    ],
)
def test_each_vendors_base_url_and_route_lead_to_its_own_path(application, base, route, path):
    application.say(RIGHT)
    headers = {"anthropic-version": "2023-06-01"} if "messages" in route else {}
    with proxy(SimpleNamespace(url=application.url.removesuffix("/v1") + base)) as guard:
        reply = guard.http.post(f"{route}?api-version=1", json=CHAT | {"input": MESSAGES}, headers=headers)
    assert (application.received[0].path, reply.headers["x-asktwice-decision"]) == (
        f"{path}?api-version=1",
        "accept",
    )


def test_each_vendors_key_goes_only_with_its_own_clients_requests(application, monkeypatch):
    for vendor in ("OPENAI", "AZURE_OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{vendor}_API_KEY", f"key-for-{vendor}")
    application.say(RIGHT)
    with proxy(application, api_key="sk-of-the-client") as guard:
        for api in ("chat", "azure", "messages"):
            ask(guard, api)
        with pytest.raises(anthropic.AuthenticationError) as refused:
            ask(SimpleNamespace(anthropic=guard.anthropic.with_options(api_key="wrong")), "messages")
    assert [
        {name: key for name, key in each.headers.items() if "key-" in key or "sk-" in key}
        for each in application.received
    ] == [
        {"authorization": "Bearer key-for-OPENAI"},
        {"api-key": "key-for-AZURE_OPENAI"},
        {"x-api-key": "key-for-ANTHROPIC"},
    ]
    assert refused.value.body["type"] == "error"


def test_a_context_that_the_request_names_is_a_source_and_stays_here(application, guarded, way):
    application.say(RIGHT, WRONG)
    for decision, context in (("accept", NOTE), ("review", [{"title": "Discharge", "text": NOTE}])):
        found = ask(guarded(), messages=MESSAGES[1:], extra_body={"asktwice": {"context": context}}, **way)
        assert (found.assessment["decision"], found.assessment["grounded"]) == (decision, True)
    assert not any(b"asktwice" in each.raw or b"Warfarin" in each.raw for each in application.received)


@pytest.mark.parametrize("field", ["a note", {"contxt": NOTE}, {"context": 5}, {"context": [{"body": NOTE}]}])
def test_a_context_that_cannot_be_read_is_refused_before_the_model_is_paid(application, guarded, field):
    application.say(RIGHT)
    reply = guarded().http.post("/v1/chat/completions", json=CHAT | {"asktwice": field})
    assert (reply.status_code, application.received) == (400, [])


def test_the_header_and_the_metrics_say_whether_sources_were_used(application):
    application.say(RIGHT)
    with proxy(application, on_review="withhold") as guard:
        for messages, grounded, decision in ((MESSAGES, "true", "accept"), (MESSAGES[1:], "false", "review")):
            headers = guard.http.post("/v1/chat/completions", json=CHAT | {"messages": messages}).headers
            assert (headers["x-asktwice-grounded"], headers["x-asktwice-decision"]) == (grounded, decision)
            assert metric(guard.http, f'asktwice_grounded_total{{grounded="{grounded}"}}') == 1


def test_a_clients_key_goes_upstream_with_its_request_and_nowhere_else(
    application, monkeypatch, tmp_path, caplog
):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-of-the-service")
    application.say(WRONG)
    application.headers.clear()
    monkeypatch.setattr(application, "respond", lambda _: "Yes")
    with proxy(application, "openai:doctor", store=tmp_path / "store") as guard, caplog.at_level("INFO"):
        got = ask(guard, extra_headers={"cookie": "site=1"})
        guard.http.cookies.clear()
        guard.http.post("/v1/chat/completions", json=CHAT)
        kept = got.raw + guard.http.get("/metrics").text + caplog.text
    sent = [(each.headers["authorization"], each.headers.get("cookie")) for each in application.received]
    assert sent == [("Bearer sk-of-the-client", None), ("Bearer sk-of-the-service", None)]
    assert {headers["authorization"] for headers in application.headers} == {"Bearer sk-of-the-service"}
    assert "sk-of-the" not in kept
    assert not any(b"sk-of-the" in path.read_bytes() for path in (tmp_path / "store").iterdir())


def test_the_services_own_keys_never_go_upstream_and_its_upstream_key_never_back(application, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789abcdef")
    application.say(faults.error(401, "Incorrect key: sk-0123***cdef"))
    with (
        proxy(application, api_key="sk-of-the-client") as guard,
        pytest.raises(openai.AuthenticationError) as raised,
    ):
        ask(guard, extra_headers={"api-key": "sk-of-the-client"})
    [sent] = application.received
    assert sent.headers["authorization"] == "Bearer sk-0123456789abcdef"
    assert "sk-of-the-client" not in str(sent.headers)
    assert raised.value.body["message"] == "Incorrect key: [hidden]"


def test_a_proxy_sends_nothing_to_a_server_that_was_not_named():
    with Assessor(reader(), cache=False) as assessor, pytest.raises(InputError, match="--base-url"):
        create_app(assessor, ServiceOptions(proxy=True))
