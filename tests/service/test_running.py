"""Options from a file and the environment, costs, and spans."""

import importlib

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from asktwice.cli.main import app
from asktwice.core.errors import InputError
from tests.service.harness import DOUBTFUL, PLAIN, chat, in_front_of, service, time_runs_out_when, wait_until
from tests.service.proxy.application import RIGHT, WRONG, Application, ask, proxy
from tests.support import faults
from tests.support.paths import ROOT
from tests.support.script import STEPS, prompt_kind
from tests.support.server import ScriptedServer


@pytest.fixture
def started(monkeypatch, capsys):
    """Runs `asktwice serve` up to where it would listen. Gives the settings, the options and its messages."""

    def run(*arguments):
        given = []

        def serve(assessor, options, announce):
            announce("http://127.0.0.1:1")
            given.extend([assessor.settings, options, " ".join(capsys.readouterr().err.split())])

        monkeypatch.setattr(importlib.import_module("asktwice.service"), "serve", serve)
        monkeypatch.setattr("signal.signal", lambda *_: None)
        app(["serve", *map(str, arguments)], standalone_mode=False)
        return given

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_flag_outranks_the_environment_and_that_the_file(started, tmp_path, monkeypatch, encoding):
    lines = "proxy = true\nport = 1\nqueue = 1\ncheck_timeout = 1\n"
    lines += 'store = "kept"\nallow-host = "a"\nmethod = ["step"]'
    (file := tmp_path / "serve.toml").write_text(lines, encoding=encoding, newline="\r\n")
    for name, value in {"PORT": "2", "QUEUE": "2", "PASSAGES_IN": "tool, notes", "CONFIG": str(file)}.items():
        monkeypatch.setenv(f"ASKTWICE_SERVE_{name}", value)
    settings, options, _ = started("--port", 3)
    assert (options.port, options.queue, options.check_timeout, options.proxy) == (3, 2, 1, True)
    assert (options.store, options.allow_hosts, options.on_review) == (tmp_path / "kept", ("a",), "annotate")
    assert (settings.methods, settings.passages_in, settings.cache) == (("step",), ("tool", "notes"), False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('on-reveiw = "withhold"', '"on-reveiw" is not an option'),
        ('api_key = "secret"', "from the environment alone"),
        ('port = "eighty"', '"port".*eighty'),
        ('store = ""', "empty value"),
        ("port = [1, 2]", "takes one value"),
        ("[serve]\nport = 1", '"serve" is not an option'),
        ("port 1", "not valid TOML.*line 1"),
        ("prompt-price = 1", "both"),
        ('on-review = "hide"', "'mark', 'revise' or 'withhold'"),
        ("proxy = true\nrevise = true", "annotate never does"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(started, tmp_path, text, message):
    (tmp_path / "serve.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        started("--config", tmp_path / "serve.toml")


def test_the_recipes_file_is_read_and_a_queue_with_no_key_is_warned_of(started, monkeypatch):
    recipe = ROOT / "examples" / "deploy" / "asktwice.toml"
    _, options, said = started("--config", recipe, "--on-review", "withhold")
    assert options.proxy and "checked by asktwice," in said
    assert "Set ASKTWICE_REVIEW_KEY" in said
    monkeypatch.setenv("ASKTWICE_REVIEW_KEY", "for-experts")
    assert "ASKTWICE_REVIEW_KEY" not in started("--config", recipe, "--on-review", "withhold")[2]


def test_an_assessment_has_its_cost_where_prices_are_given(client):
    with service(prompt_price=1, completion_price=2e6) as priced:
        found = priced.post("/v1/assess", json={"question": PLAIN}).json()
    assert found["cost"] == 2 * found["usage"]["completion_tokens"] > 0
    assert client.post("/v1/assess", json={"question": PLAIN}).json()["cost"] is None


def test_without_a_proxy_tools_are_ignored_unless_one_is_forced(client):
    tools = [{"type": "function", "function": {"name": "find"}}]
    free = client.post("/v1/chat/completions", json=chat(PLAIN, tools=tools, tool_choice="auto"))
    forced = client.post("/v1/chat/completions", json=chat(PLAIN, tools=tools, tool_choice="required"))
    assert (free.json()["asktwice_ignored"], forced.status_code) == (["model", "tools"], 400)


def test_without_a_proxy_a_doubt_that_no_mark_can_show_gets_the_warning():
    with service(on_review="mark") as client:
        reply = client.post("/v1/chat/completions", json=chat(DOUBTFUL)).json()
    assert reply["choices"][0]["message"]["content"].startswith("Warning: this answer did not pass")


def test_without_a_proxy_an_answer_whose_check_times_out_is_given_as_unchecked(monkeypatch):
    time_runs_out_when(monkeypatch, lambda: len(server.requests) > 1)

    def hangs_on_checks(body):
        return None if prompt_kind(body["messages"]) == "answer" else faults.HANG

    with (
        ScriptedServer(fault=hangs_on_checks) as server,
        service(in_front_of(server), check_timeout=500) as client,
    ):
        reply = client.post("/v1/chat/completions", json=chat(PLAIN))
    assert reply.json()["choices"][0]["message"]["content"].endswith(STEPS[1])
    assert (reply.headers["x-asktwice-checked"], reply.headers["x-asktwice-decision"]) == ("false", "review")


def test_spans_join_the_callers_trace_hold_no_text_and_are_off_by_default(monkeypatch):
    provider, exported = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exported))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    caller = {"extra_headers": {"traceparent": f"00-{'a' * 32}-{'b' * 16}-01"}}
    with Application(RIGHT, WRONG, faults.Answer(body={"error": WRONG})) as application:
        with proxy(application) as guard:
            ask(guard, **caller)
        assert exported.get_finished_spans() == ()
        with proxy(application, trace=True, on_review="warn") as guard:
            ask(guard, stream=True, **caller)
            with pytest.raises(Exception, match="aspirin"):
                ask(guard, stream=True, **caller)
            wait_until(lambda: len(exported.get_finished_spans()) == 5)
    upstream, check, request, *_ = spans = exported.get_finished_spans()
    assert {span.context.trace_id for span in spans} == {int("a" * 32, 16)}
    assert (request.parent.span_id, upstream.parent, check.parent) == (
        int("b" * 16, 16),
        request.context,
        request.context,
    )
    assert (request.attributes["http.route"], check.attributes["asktwice.decision"]) == (
        "/v1/chat/completions",
        "review",
    )
    assert not any(word in span.to_json() for span in spans for word in ("aspirin", "What do I", "sk-of"))
