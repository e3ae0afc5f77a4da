import os
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from asktwice.core.errors import InputError
from asktwice.service import ServiceOptions, serve
from tests.service.harness import PLAIN, behind_options, chat, scripted, serve_command, wait_until
from tests.support import faults
from tests.support.command import asktwice
from tests.support.llama import MODEL
from tests.support.server import ScriptedServer


def test_without_a_store_no_question_reaches_disk_or_log_and_sigterm_finishes_the_work(tmp_path):
    text = "Does Mrs Zebrafish need aspirin?"
    places = {name: str(tmp_path) for name in ("HOME", "TMPDIR", "XDG_CACHE_HOME", "ASKTWICE_CACHE_DIR")}
    with (
        ScriptedServer(fault=faults.in_turn(faults.error(400, f"Cannot read: {text}"))) as upstream,
        serve_command(*behind_options(upstream.url), cwd=tmp_path, env=os.environ | places) as running,
        ThreadPoolExecutor() as pool,
    ):
        client = running.client
        assert client.post("/v1/chat/completions", json=chat(text)).status_code == 502
        assert client.post(
            "/v1/assess", json={"question": text, "gold": text, "kind": "yes-no"}
        ).is_client_error
        assert client.get("/v1/assess", params={"question": text}).is_client_error

        upstream.latency, before = 0.2, len(upstream.requests)
        in_flight = pool.submit(client.post, "/v1/assess", json={"question": text})
        wait_until(lambda: len(upstream.requests) > before)
        running.process.terminate()
        assert in_flight.result().json()["decision"] == "accept"
        assert running.process.wait() == 0
        assert "Zebrafish" not in running.log()
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == []


def test_a_bad_option_exits_2_with_its_cause():
    result = asktwice("serve", "--model", "none", "--port", "0", "--cache", timeout=120)
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)
    assert "Add --store DIR" in result.stderr


def test_a_port_in_use_is_named(client):
    with pytest.raises(InputError, match=f"port {client.base_url.port}"):
        serve(scripted(), ServiceOptions(port=client.base_url.port))


@pytest.mark.real_model
def test_the_official_client_works_on_the_local_model(converted_models):
    options = ("--model", f"local:{MODEL}", "--max-tokens", 8, "--method", "claim-support")
    with (
        serve_command(*options, "--checker", f"local:{MODEL}") as running,
        openai.OpenAI(base_url=f"{running.url}/v1", api_key="unused") as official,
    ):
        (model,) = official.models.list()
        sources = {"asktwice": {"context": "Aspirin inhibits cyclooxygenase in platelets."}}
        reply = official.chat.completions.create(**chat(PLAIN, model=model.id), extra_body=sources)
    assert reply.choices[0].message.content.endswith(reply.asktwice["reply"])
    assert reply.asktwice["error"] is None
