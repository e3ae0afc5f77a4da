import json
import os
import re
import sys

import pytest
from typer.testing import CliRunner

from asktwice.cli.drawing import describe
from asktwice.cli.main import app
from asktwice.runs.journal import Tally
from tests.support import faults
from tests.support.command import asktwice
from tests.support.runs import exam, ids, server_flags, stored
from tests.support.server import ScriptedServer


def test_an_estimate_then_a_budget_then_the_rest(tmp_path):
    out = tmp_path / "my run"
    with ScriptedServer() as server:
        command = ["run", exam(tmp_path, 6), "--out", out, "--no-text", *server_flags(server.url)]
        command += ["--method", "two-phase"]
        dry = asktwice(*command, "--dry-run")
        assert re.match(r"6 of 6 questions are left: about \d+ model calls", dry.stdout)
        assert (server.paths, out.exists()) == ([], False)

        stopped = asktwice(*command, "--max-calls", 25)
        assert (stopped.returncode, len(server.requests)) == (0, 25)
        assert f"budget of 25 model calls is spent. {len(stored(out))} of 6 results" in stopped.stderr

        finished = asktwice(*command)
    assert finished.stdout.splitlines()[::2] == [
        f"6 of 6 questions are in {out}.",
        f"Next: asktwice report '{out}'",
    ]
    assert [(row["id"], row["question"]) for row in stored(out)] == [(key, None) for key in ids(6)]


def test_when_every_question_fails_the_cause_is_shown_as_text_without_the_key(tmp_path):
    key = "sk-marker-0123456789abcdef"
    with ScriptedServer(fault=faults.always(faults.error(400, f"\x1b[2JNot for {key}"))) as server:
        command = ["run", exam(tmp_path, 2), "--out", tmp_path / "run", *server_flags(server.url)]
        result = asktwice(*command, env=os.environ | {"OPENAI_API_KEY": key})
    assert result.returncode == 1
    assert "failed for 2 of them" in result.stderr and "Not for" in result.stderr
    written = "".join(path.read_text() for path in (tmp_path / "run").iterdir())
    assert key not in result.stdout + result.stderr + written
    assert "\x1b" not in result.stderr
    assert server.url not in (tmp_path / "run/run.json").read_text()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--workers", 2], "need --executor ray"), ([], "has no reply, samples or option_probabilities")],
)
def test_a_refused_command_exits_2_and_leaves_no_folder(tmp_path, flags, cause):
    result = asktwice("run", exam(tmp_path, 2), "--out", tmp_path / "run", "--model", "none", *flags)
    assert (result.returncode, result.stdout, (tmp_path / "run").exists()) == (2, "", False)
    assert cause in result.stderr and "Traceback" not in result.stderr


def test_a_run_names_an_ignored_column_that_looks_like_a_reply(tmp_path):
    (tmp_path / "log.csv").write_text("question,LLM Answer\nWhy?,Because.")
    result = asktwice("run", tmp_path / "log.csv", "--out", tmp_path / "run", "--model", "none")
    assert "pass --column 'reply=LLM Answer'" in " ".join(result.stderr.split())


def test_the_rate_and_the_time_left_count_only_this_runs_work():
    tally = Tally(total=2000, done=1100, new=100, failed=3)
    assert describe(tally, seconds=50) == "1,100/2,000, 120.0 a minute, 0:07:30 left, 3 failed"


def test_a_name_replaces_the_files_in_reports_and_stays_until_another_is_given(tmp_path):
    out = tmp_path / "run"
    with ScriptedServer() as server:
        command = ["run", exam(tmp_path, 2), "--out", out, *server_flags(server.url)]
        asktwice(*command)
        calls = len(server.requests)
        assert asktwice(*command, "--name", "Ward exam").returncode == 0
        assert asktwice(*command).returncode == 0
        assert len(server.requests) == calls
    assert json.loads(asktwice("report", out, "--json").stdout)["runs"][0]["dataset"] == "Ward exam"


def test_the_exit_that_ray_makes_of_sigterm_is_told_as_a_stop(tmp_path, monkeypatch):
    monkeypatch.setattr("asktwice.runs.run", lambda *_, **__: sys.exit(15))
    result = CliRunner().invoke(app, ["run", str(exam(tmp_path, 1)), f"--out={tmp_path}/run"])
    assert (result.exit_code, result.stderr) == (130, "Stopped. The same command resumes the run.\n")
