"""A server that turns every call away. The longest wait is cut from two minutes to two seconds."""

import asyncio

import pytest

from asktwice import Assessor
from asktwice.core.errors import ModelError
from asktwice.runs import run
from asktwice.testing import ScriptedNli
from tests.support import faults
from tests.support.calls import request, served
from tests.support.runs import exam
from tests.support.server import ScriptedServer


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("asktwice.models.server.client.LONGEST_WAIT", 2)
    monkeypatch.setattr("asktwice.models.server.client.FIRST_WAIT", 0.1)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (faults.rate_limit(), "rate limit"),
        (faults.rate_limit(retry_after=0.5), "rate limit"),
        (faults.HANG, "no reply"),
    ],
)
def test_a_run_stops_says_why_and_resumes(tmp_path, fault, cause):
    file = exam(tmp_path, 12)
    with ScriptedServer(fault=faults.always(fault)) as server:
        settings = {"base_url": server.url, "timeout": 2, "methods": ["option-probability"]}
        with Assessor("openai:doctor", nli=ScriptedNli(), **settings) as assessor:
            with pytest.raises(ModelError, match=f"keep failing.*{cause}.*resumes"):
                run(file, tmp_path / "run", assessor)
            assert len(server.requests) < 12 * 8, "it should not wait for each call to use up its attempts"
            server.fault = None
            assert run(file, tmp_path / "run", assessor).done == 12


async def test_a_limit_that_lets_some_calls_through_never_stops_the_work():
    limited = faults.in_turn(*[faults.rate_limit(retry_after=0.4), None] * 7)
    async with served(fault=limited, client={"concurrency": 1}) as (server, model):
        await asyncio.gather(*(model.complete(request()) for _ in range(7)))
    assert server.arrivals[-1] - server.arrivals[0] > 2
