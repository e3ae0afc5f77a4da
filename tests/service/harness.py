"""The service on a loopback port: in a thread, or as the command that a user runs."""

import asyncio
import contextlib
import json
import re
import subprocess
import tempfile
import threading
import time
from http.client import HTTPConnection
from pathlib import Path
from types import SimpleNamespace

import httpx2

from asktwice.assessor import Assessor
from asktwice.service import ServiceOptions, create_app
from asktwice.service.app import bind, http_server
from asktwice.service.assessor_queue import AssessorQueue
from asktwice.testing import ScriptedModel, ScriptedNli
from tests.support.command import ASKTWICE
from tests.support.script import doctor

PLAIN = "How does aspirin prevent clots?"
DOUBTFUL = "How does this doubtful remedy prevent clots?"


def scripted(respond=doctor, **settings):
    model = ScriptedModel(lambda request: respond([message._asdict() for message in request.messages]))
    return Assessor(model=model, nli=ScriptedNli(), **{"cache": False, "threshold": 0, **settings})


def in_front_of(upstream, **settings):
    return Assessor(model="openai:doctor", base_url=upstream.url, nli=ScriptedNli(), cache=False, **settings)


def chat(text, **fields):
    return {"model": "any", "messages": [{"role": "user", "content": text}], **fields}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "what the test waits for did not happen"
        time.sleep(0.01)
    return result


def time_runs_out_when(monkeypatch, condition):
    """The time for a check ends just when `condition()` holds, however slow the machine is."""

    async def watch(_, deadline):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.005)
        deadline.reschedule(0)

    monkeypatch.setattr(AssessorQueue, "_end_if_silent", watch)


@contextlib.contextmanager
def left_waiting(client, path, body):
    """A request whose client leaves when the block ends."""
    with contextlib.closing(HTTPConnection(client.base_url.host, client.base_url.port)) as connection:
        connection.request("POST", path, json.dumps(body), {"content-type": "application/json"})
        yield


def client_of(url):
    # No certificates are loaded, which would take longer than most tests.
    return httpx2.Client(base_url=url, timeout=120, trust_env=False, verify=False)


def metric(client, name):
    return float(re.search(rf"^{re.escape(name)} (\S+)", client.get("/metrics").text, re.MULTILINE)[1])


@contextlib.contextmanager
def service(assessor=None, **options):
    """Yields an HTTP client."""
    with assessor or scripted() as assessor, bind("127.0.0.1", options.get("port", 0)) as listener:
        server = http_server(create_app(assessor, ServiceOptions(**options)))
        listener.listen()
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            with client_of(f"http://127.0.0.1:{listener.getsockname()[1]}") as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


def behind_options(upstream_url):
    return "--model", "openai:doctor", "--base-url", upstream_url, "--nli", "openai:doctor"


@contextlib.contextmanager
def serve_command(*arguments, **popen):
    """Yields `.url`, `.client`, `.process` and `.log()`."""
    command = [*ASKTWICE, "serve", "--port", "0", *map(str, arguments)]
    with tempfile.TemporaryDirectory() as folder, (log := Path(folder, "log")).open("w") as output:

        def address():
            assert process.poll() is None, log.read_text()
            return re.search(r"at (http://127\.0\.0\.1:\d+) ", log.read_text())

        with subprocess.Popen(command, stdout=output, stderr=output, **popen) as process:
            try:
                with client_of(url := wait_until(address, 500)[1]) as client:
                    yield SimpleNamespace(url=url, client=client, process=process, log=log.read_text)
            finally:
                process.kill()
