"""The queue, clients that leave, and an upstream that fails."""

import asyncio
import itertools
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from asktwice import Assessor
from asktwice.testing import ScriptedNli
from tests.service.harness import PLAIN, chat, in_front_of, left_waiting, metric, service, wait_until
from tests.support import faults
from tests.support.server import ScriptedServer

ROW = {"question": PLAIN}


class Crowded(ScriptedServer):
    """Once `crowd` is set, it answers no call until five are waiting."""

    crowd = None

    async def _route(self, path, headers, raw):
        if self.crowd is not None:
            self.crowd.append(path)
            while len(self.crowd) < 5:  # noqa: ASYNC110
                await asyncio.sleep(0.005)
        return await super()._route(path, headers, raw)


def test_concurrent_clients_share_the_model_and_each_gets_its_own_answer():
    texts = [f"How does drug number {number} prevent clots?" for number in range(12)]
    with (
        Crowded() as upstream,
        service(in_front_of(upstream)) as client,
        ThreadPoolExecutor(len(texts)) as pool,
    ):
        client.post("/v1/assess", json=ROW)
        upstream.crowd = []
        replies = list(
            pool.map(lambda text: client.post("/v1/assess", json={"question": text}).json(), texts)
        )
    assert [(reply["question"], reply["decision"]) for reply in replies] == [
        (text, "accept") for text in texts
    ]


def test_only_a_full_queue_gives_429_and_a_place_is_freed_when_its_client_leaves():
    with ScriptedServer(fault=faults.always(faults.HANG)) as upstream:
        assessor = in_front_of(upstream, concurrency=1)
        with service(assessor, queue=1) as client:
            with ExitStack() as clients:
                for _ in range(assessor.capacity + 1):
                    clients.enter_context(left_waiting(client, "/v1/assess", ROW))
                wait_until(lambda: metric(client, "asktwice_waiting") == 1)
                assert client.post("/v1/assess/events", json=ROW).status_code == 429
                refused = client.post("/v1/chat/completions", json=chat(PLAIN))
                assert (refused.status_code, refused.json()["error"]["code"]) == (429, "queue_full")
                assert int(refused.headers["retry-after"]) >= 1
                assert client.get("/health").json() == {"status": "ok"}
            wait_until(lambda: metric(client, "asktwice_cancelled_total") == assessor.capacity + 1)
            upstream.fault = None
            assert client.post("/v1/assess", json=ROW).json()["decision"] == "accept"


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/assess", ROW),
        ("/v1/assess/events", ROW),
        ("/v1/chat/completions", chat(PLAIN)),
        ("/v1/chat/completions", chat(PLAIN, stream=True)),
    ],
)
def test_a_client_that_leaves_cancels_its_call_to_the_model(path, body):
    with (
        ScriptedServer(fault=faults.in_turn(faults.HANG)) as upstream,
        service(in_front_of(upstream, concurrency=1, timeout=1000)) as client,
    ):
        with left_waiting(client, path, body):
            wait_until(lambda: upstream.requests)
        # With one call at a time, this is answered only if the hung call was given up.
        assert client.post("/v1/assess", json=ROW).json()["decision"] == "accept"
        assert metric(client, "asktwice_cancelled_total") == 1


@pytest.fixture(scope="module")
def guarded():
    with ScriptedServer() as upstream, service(in_front_of(upstream)) as client:
        yield upstream, client


def failing_after(calls, fault):
    count = itertools.count()
    return lambda body: fault if next(count) >= calls else None


def outcome(client):
    response = client.post("/v1/chat/completions", json=chat(PLAIN))
    return (
        response.json()["asktwice"]["decision"] if response.is_success else response.json()["error"]["code"]
    )


def saying(text):
    return faults.each_choice(message={"role": "assistant", "content": text})


# Rubbish agrees with itself, and that must not pass for consistency.
RUBBISH = ("%%% ###", "Internal Server Error", "<html>502 Bad Gateway</html>", "the the the the")


@pytest.mark.parametrize(
    "fault",
    [faults.SERVER_ERROR, faults.QUOTA, faults.REFUSAL, *map(saying, RUBBISH)],
    ids=["500", "quota", "refusal", *(f"rubbish {text}" for text in RUBBISH)],
)
def test_a_fault_from_any_call_onward_is_never_accepted_and_leaves_no_trace(guarded, fault):
    upstream, client = guarded
    calls = client.post("/v1/assess", json=ROW).json()["usage"]["calls"]
    for healthy_calls in range(calls):
        upstream.fault = failing_after(healthy_calls, fault)
        assert outcome(client) in ("review", "upstream_failed"), healthy_calls
    upstream.fault = None
    assert outcome(client) == "accept"


@pytest.mark.parametrize("threshold", [0, None])
def test_a_server_that_says_yes_to_everything_is_not_believed(threshold):
    """Only from the first call: to the built-in rule's last questions, "Yes" is a real answer."""
    with (
        ScriptedServer(fault=faults.always(saying("Yes"))) as upstream,
        service(in_front_of(upstream, threshold=threshold)) as client,
    ):
        assert outcome(client) == "review"


@pytest.fixture
def no_pauses(monkeypatch):
    """Between the attempts at a call."""
    monkeypatch.setattr("asktwice.models.server.client.FIRST_WAIT", 0)


def test_a_broken_connection_in_mid_assessment_gives_review_and_the_service_recovers(no_pauses):
    with (
        ScriptedServer(fault=failing_after(1, faults.NOT_JSON)) as upstream,
        service(in_front_of(upstream)) as client,
    ):
        assert outcome(client) == "review"
        upstream.fault = None
        assert outcome(client) == "accept"
        assert metric(client, "asktwice_upstream_failures_total") == 1


def test_a_server_that_hangs_is_given_up_without_another_try(monkeypatch):
    monkeypatch.setattr("asktwice.service.assessor_queue._SILENT_SECONDS", 0.05)
    with (
        ScriptedServer(fault=faults.always(faults.HANG)) as upstream,
        service(in_front_of(upstream)) as client,
    ):
        found = client.post("/v1/assess", json=ROW).json()
    assert (found["checked"], found["error"]) == (False, "the model gave no answer in 0.05 s (--timeout)")


class Mortal(ScriptedServer):
    """While it is down it drops each connection. It keeps its port, which another test could else take."""

    is_down = False

    async def _route(self, path, headers, raw):
        if self.is_down:
            raise ConnectionResetError
        return await super()._route(path, headers, raw)


def test_an_upstream_that_dies_in_mid_assessment_is_used_again_once_it_is_back(no_pauses):
    def die(_):
        upstream.is_down = True

    with Mortal(fault=die) as upstream, service(in_front_of(upstream)) as client:
        assert outcome(client) == "review"
        upstream.fault, upstream.is_down = None, False
        assert outcome(client) == "accept"


def test_a_stalled_upload_is_given_up(client, monkeypatch):
    monkeypatch.setattr("asktwice.service.gate.UPLOAD_SECONDS", 0.05)
    with socket.create_connection((client.base_url.host, client.base_url.port)) as stalled:
        stalled.sendall(b"POST /v1/assess HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{")
        assert stalled.recv(12) == b"HTTP/1.1 408"


def test_a_password_in_the_models_name_reaches_no_client():
    with ScriptedServer() as upstream:
        name = "openai:doctor@" + upstream.url.replace("://", "://user:MARKER@")
        with service(Assessor(name, nli=ScriptedNli(), cache=False)) as client:
            replies = [client.get("/v1/models"), client.get("/v1/service")]
            replies.append(client.post("/v1/chat/completions", json=chat(PLAIN)))
    assert all("openai:doctor" in reply.text and "MARKER" not in reply.text for reply in replies)
