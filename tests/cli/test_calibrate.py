import csv
import json
import re
import shlex
import shutil

import pytest

from asktwice import Assessor, Question
from asktwice.calibration import Policy
from asktwice.core.assessment import Assessment
from asktwice.runs import run
from asktwice.runs.calibrating import calibrate
from asktwice.testing import ScriptedNli
from tests.support.command import asktwice
from tests.support.paths import ROOT
from tests.support.runs import write_run
from tests.support.script import doctor, prompt_kind
from tests.support.server import ScriptedServer


@pytest.fixture
def labelled(tmp_path):
    groups = [(0.0, True, 97), (0.0, False, 3), (0.5, True, 40), (0.5, False, 60)]
    rows = [
        Assessment(kind="choice", answer="A", correct=correct, scores={"two-phase": score})
        for score, correct, count in groups
        for _ in range(count)
    ]
    return write_run(tmp_path / "run", rows).path


def test_json_gives_the_threshold_coverage_and_error(labelled, tmp_path):
    done = asktwice("calibrate", labelled, "--max-error", 0.1, "--out", tmp_path / "policy.json", "--json")
    printed = json.loads(done.stdout)
    assert (printed["threshold"], printed["coverage"], printed["error"]) == (0, 0.5, 0.03)
    assert Policy.load(tmp_path / "policy.json").threshold == 0


def test_no_safe_threshold_is_a_result_with_advice_and_a_diagram(labelled, tmp_path):
    out, picture = tmp_path / "policy.json", tmp_path / "risk.png"
    done = asktwice("calibrate", labelled, "--max-error", 0.05, "--out", out, "--diagram", picture)
    shown = " ".join(done.stdout.split())
    assert (done.returncode, Policy.load(out).threshold) == (0, None)
    assert re.search(r"No threshold is safe.*About 8% error is within reach.*About [\d,]+ more labels", shown)
    assert "Brier score" in shown
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_bad_input_exits_2_and_writes_nothing(labelled, tmp_path):
    done = asktwice("calibrate", labelled, "--max-error", 10, "--out", tmp_path / "policy.json")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("Error: --max-error is 10.")
    assert not (tmp_path / "policy.json").exists()


def test_the_guides_three_commands_end_in_a_guarded_answer(tmp_path, monkeypatch):
    guide = re.search(r"```sh\n(.*?)```", (ROOT / "docs/calibration.md").read_text(), re.S)[1]
    commands = [shlex.split(line) for line in guide.replace("\\\n", " ").splitlines()]
    assert [command[:2] for command in commands] == [
        ["asktwice", name] for name in ("run", "calibrate", "ask")
    ]
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    with (ROOT / "examples/labelled-questions.csv").open() as file:
        golds = {row["question"]: row["gold"] for row in csv.DictReader(file)}

    def knows_the_spreadsheet(messages):
        gold = next((gold for text, gold in golds.items() if text in messages[-1]["content"]), "A")
        return doctor(messages).replace("Answer: A", f"Answer: {gold}")

    with ScriptedServer(knows_the_spreadsheet) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        for command in commands:
            done = asktwice(*command[1:], cwd=tmp_path)
            assert done.returncode == 0, done.stderr
    assert "Decision: accept" in done.stdout
    assert "at most 10%" in done.stdout


# Easy and hopeless questions show in the stated confidence. For the rest it takes two-phase.
CASES = [("easy", "A")] * 5 + [("hopeless", "B")] * 2 + [("unclear", "A")] * 2 + [("unclear, doubtful", "B")]
EXAM = [
    Question(text=f"Case {number}, {words}: which drug?", options=["Aspirin", "Insulin"], gold=gold)
    for number, (words, gold) in enumerate(CASES)
]


def candid(messages):
    if prompt_kind(messages) != "confidence":
        return doctor(messages)
    asked = " ".join(message["content"] for message in messages)
    return "95%" if "easy:" in asked else "5%" if "hopeless:" in asked else "60%"


def test_a_cascade_saves_the_calls_that_it_forecast_and_its_run_can_be_calibrated_again(tmp_path):
    methods = ["verbalized-confidence", "two-phase"]
    with ScriptedServer(candid) as server:
        options = {"nli": ScriptedNli(), "base_url": server.url, "cache": False}
        with Assessor("openai:x", methods=methods, **options) as assessor:
            # Without their text and hashes, copies stand for different questions.
            untied = [
                assessor.assess(case).model_copy(update={"question": None, "hashes": None}) for case in EXAM
            ]
            full = write_run(tmp_path / "full", untied * 80, assessor.start())
        result = calibrate(full, 0.1, methods=methods, cascade=True)
        result.policy.save(tmp_path / "policy.json")
        calls_in_full = len(server.requests)
        with Assessor("openai:x", policy=tmp_path / "policy.json", **options) as assessor:
            staged = run(EXAM, tmp_path / "staged", assessor).run
    guarded, calls = (
        sorted(staged.assessments(), key=lambda row: row.question),
        len(server.requests) - calls_in_full,
    )
    assert [row.decision == "accept" for row in guarded] == [gold == "A" for _, gold in CASES]
    assert ["two-phase" in row.scores for row in guarded] == [False] * 7 + [True] * 3
    assert calls < 0.6 * calls_in_full
    assert calls / len(EXAM) == pytest.approx(result.calls, rel=0.15)
    assert calibrate(staged, 0.1).policy.methods == ("verbalized-confidence",)
