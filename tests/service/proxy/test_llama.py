"""In front of a real llama-server. Two of its replies may differ, so each is replayed to a direct client."""

import json
from types import SimpleNamespace

import httpx2
import pytest

from tests.service.proxy.application import Stream, official, proxy
from tests.service.proxy.kinds import KINDS, bodies, by_langchain, less
from tests.support.faults import Answer
from tests.support.llama import llama_server

pytestmark = [pytest.mark.real_model, pytest.mark.xdist_group("llama")]


@pytest.fixture(scope="module")
def guard():
    with llama_server(slots=2) as url, proxy(SimpleNamespace(url=url)) as running:
        yield running


@pytest.fixture
def exchanges(monkeypatch):
    """The body of each request that the proxy sent, and of the reply that it read."""
    found, read = [], httpx2.Response.aiter_bytes

    async def noted(response):
        found.append((response.request.content, bytearray()))
        async for part in read(response):
            found[-1][1].extend(part)
            yield part

    monkeypatch.setattr(httpx2.Response, "aiter_bytes", noted)
    return found


# Scripted servers get every kind both ways.
@pytest.mark.parametrize(
    ("api", "kind", "stream"),
    [(*each, stream) for each in KINDS for stream in (False, True) if each[1] in ("plain", "tools")]
    + [("chat", "n", True), ("responses", "past call", False)],
)
def test_each_kind_of_request_passes_unchanged(guard, application, exchanges, api, kind, stream):
    asked = (api, kind, stream, 2)
    proxied, chained = bodies(guard.official, *asked), by_langchain(guard.url, *asked)
    assert proxied[-1]["asktwice"]["reply"]
    application.say(
        *(Stream([bytes(raw)]) if stream else Answer(body=json.loads(raw)) for _, raw in exchanges)
    )
    assert less(proxied) == bodies(official(application.url, guard.http), *asked)
    direct = by_langchain(application.url, *asked)
    assert less(chained.model_dump(), ["id"]) == less(direct.model_dump(), ["id"])
    assert [sent for sent, _ in exchanges] == [each.raw for each in application.received]
