"""A real LiteLLM gateway, in an environment of its own, in front of a scripted upstream."""

import contextlib
import json
import os
import subprocess
from types import SimpleNamespace

import httpx2
import openai
import pytest

from asktwice import Assessor
from asktwice.service.app import bind
from asktwice.service.disclosure import REVISED, WARNING, WITHHELD
from asktwice.testing import ScriptedModel
from tests.service.harness import client_of, service, wait_until
from tests.service.proxy.application import (
    MESSAGES,
    ORDER,
    RIGHT,
    TOOL_CALL,
    WRONG,
    Application,
    ask,
    calling,
    clients,
    proxy,
    unpointed,
)
from tests.service.proxy.kinds import tool_loop
from tests.support.paths import ROOT, program
from tests.support.reading import FAITHFUL, NOTE, reader

pytestmark = pytest.mark.xdist_group("litellm")

SHOWN = {
    "annotate": WRONG,
    "warn": WARNING + WRONG,
    "mark": f"{FAITHFUL} [⚠ contradicted: Take aspirin 810 mg daily from day 7.]",
    "revise": REVISED + RIGHT,
    "withhold": WITHHELD,
}
KEY = "sk-of-the-client"
ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "stream"])
apis = pytest.mark.parametrize("api", ["chat", "responses", "messages"])


def reviser():
    checker = reader()
    return ScriptedModel(lambda request: RIGHT if request.max_tokens > 50 else checker._respond(request))


@pytest.fixture(scope="module")
def application():
    with Application(RIGHT) as running:
        yield running


@pytest.fixture(scope="module")
def gateway(application, tmp_path_factory):
    """It has one guardrail for each mode, and one whose service is down. A request names the one it wants."""
    command, folder = program("litellm"), tmp_path_factory.mktemp("litellm")
    with contextlib.ExitStack() as stack:
        addresses = {"down": f"http://127.0.0.1:{stack.enter_context(bind('127.0.0.1', 0)).getsockname()[1]}"}
        for mode in SHOWN:
            assessor = Assessor(reviser(), cache=False)
            addresses[mode] = str(
                stack.enter_context(service(assessor, on_review=mode, api_key="ours")).base_url
            )
        own = {"guardrail": "asktwice.integrations.litellm.Guardrail", "mode": "post_call", "api_key": "ours"}
        models = {"app": ("openai/app", application.url), "claude": ("anthropic/app", application.url[:-3])}
        config = {
            "model_list": [
                {"model_name": name, "litellm_params": {"model": model, "api_base": url, "api_key": "k"}}
                for name, (model, url) in models.items()
            ],
            "guardrails": [
                {"guardrail_name": name, "litellm_params": own | {"api_base": url}}
                for name, url in addresses.items()
            ],
            "general_settings": {"master_key": KEY},
            "router_settings": {"num_retries": 0},
        }
        (folder / "config.yaml").write_text(json.dumps(config))
        with bind("127.0.0.1", 0) as free:
            port = free.getsockname()[1]
        # With its own tables it fetches nothing.
        local = (
            "MODEL_COST_MAP",
            "ANTHROPIC_BETA_HEADERS",
            "BLOG_POSTS",
            "POLICY_TEMPLATES",
            "AUTOROUTER_PRESETS",
        )
        variables = {f"LITELLM_LOCAL_{name}": "True" for name in local} | {"PYTHONPATH": str(ROOT / "src")}
        arguments = ["--config", "config.yaml", "--host", "127.0.0.1", "--port", str(port)]
        output = stack.enter_context((log := folder / "log").open("w"))
        process = subprocess.Popen(
            [command, *arguments], cwd=folder, env=os.environ | variables, stdout=output, stderr=output
        )
        stack.enter_context(process)
        stack.callback(process.kill)
        http = stack.enter_context(client_of(f"http://127.0.0.1:{port}"))

        def is_ready():
            assert process.poll() is None, log.read_text()
            with contextlib.suppress(httpx2.TransportError):
                return "running on" in log.read_text() and http.get("/health/liveliness").is_success

        wait_until(is_ready, 500)
        url = f"{http.base_url}/v1"
        yield SimpleNamespace(url=url, **vars(clients(url, http)))


def fields(api, mode=None, **more):
    return {
        "extra_body": {"model": "claude" if api == "messages" else "app"}
        | more
        | ({"guardrails": [mode]} if mode else {})
    }


@ways
@apis
@pytest.mark.parametrize("mode", SHOWN)
def test_the_guardrail_changes_only_a_doubted_reply(application, gateway, mode, api, stream):
    application.say(RIGHT, WRONG)
    right, wrong = (ask(gateway, api, stream, **fields(api, mode)) for _ in range(2))
    assert (right.text, right.assessment["decision"], unpointed(wrong.text)) == (RIGHT, "accept", SHOWN[mode])
    assert mode != "withhold" or "810 mg" not in wrong.raw


@ways
@apis
@pytest.mark.parametrize("mode", SHOWN)
def test_a_tool_loop_passes_the_guardrail(application, gateway, mode, api, stream):
    application.say(TOOL_CALL | {"reasoning_content": "sealed"}, RIGHT)
    final = tool_loop(gateway, api, stream, **fields(api, mode))
    assert (final.text, final.assessment["decision"], final.assessment["grounded"]) == (RIGHT, "accept", True)
    assert b"sealed" in application.received[1].raw


@ways
@apis
def test_a_context_reaches_the_guardrail_and_not_the_model(application, gateway, api, stream):
    application.say(calling(ORDER))
    got = ask(gateway, api, stream, MESSAGES[1:], **fields(api, "withhold", asktwice={"context": NOTE}))
    assert (got.calls, got.text, b"Warfarin" in application.received[0].raw) == (False, WITHHELD, False)


def test_an_api_whose_answers_cannot_be_checked_is_refused(gateway):
    with pytest.raises(openai.BadRequestError, match="cannot check this API"):
        gateway.official.completions.create(model="app", prompt="How much?", **fields("chat", "withhold"))


@ways
def test_no_reply_passes_while_the_service_is_down(application, gateway, stream):
    application.say(WRONG)
    with pytest.raises(openai.InternalServerError, match="502"):
        ask(gateway, "chat", stream, **fields("chat", "down"))


@ways
@apis
def test_the_proxy_also_works_in_front_of_the_gateway(application, gateway, api, stream):
    application.say(WRONG)
    with proxy(gateway, on_review="mark") as guard:
        assert unpointed(ask(guard, api, stream, **fields(api)).text) == SHOWN["mark"]
