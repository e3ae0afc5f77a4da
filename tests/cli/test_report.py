import json
import os

import pytest

from tests.report.made_up import answer, saved, simulated
from tests.support.command import asktwice


def test_json_goes_to_stdout_and_each_form_to_its_own_private_file(tmp_path):
    run = saved(tmp_path / "run", [*simulated({"two-phase": 0.8}, n=99), answer(None)], questions=500)
    forms = ("html", "csv", "markdown", "latex", "questions-csv", "chart")
    done = asktwice("report", run, "--json", *(f"--{form}={tmp_path / 'new' / form}" for form in forms))
    (figures,) = json.loads(done.stdout)["runs"]
    method = figures["methods"]["two-phase"]
    assert (figures["n"], figures["unreadable"]) == (100, 1)
    assert figures["accuracy"] == pytest.approx(figures["accuracy_readable"] * 0.99)
    assert 0.5 < method["low"] < method["auroc"] < method["high"] < 1
    assert "unfinished" in done.stderr
    for form in forms:
        assert "two-phase" in (tmp_path / "new" / form).read_text()
        assert (tmp_path / "new" / form).stat().st_mode & 0o077 == 0


def test_a_narrow_terminal_cuts_no_figure_and_obeys_no_escape_code(tmp_path):
    rows = simulated({"length-normalized-entropy": 0.5, "two-phase": 0.8})
    rows[0].subject, rows[0].decision = "\x1b[2J[bold]Renal", "accept"
    runs = [saved(tmp_path / name, rows, f"openai:{name}\x1b]0;x\x07") for name in "ab"]
    shown = asktwice("report", *runs, env=os.environ | {"COLUMNS": "60"}).stdout
    assert "\x1b" not in shown
    assert "\\x1b[2J[bold]Renal" in shown
    assert "…" not in shown
    assert "at chance" in shown
    assert "worse" in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent"], "absent is not a run folder"),
        (["run", "--csv", "run/results.jsonl"], "part of a run"),
        (["run", "--csv", "out", "--html", "out"], "two forms"),
        (["run", "--html", "run"], "is a folder"),
    ],
)
def test_bad_input_exits_2_with_its_cause_and_loses_nothing(tmp_path, arguments, message):
    results = saved(tmp_path / "run", [answer(True)]) / "results.jsonl"
    before = results.read_bytes()
    done = asktwice("report", *arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout, results.read_bytes()) == (2, "", before)
    assert message in done.stderr
