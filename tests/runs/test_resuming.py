import json
import shutil

import pytest

from asktwice.calibration.policy import Policy
from asktwice.calibration.rule import Stage
from asktwice.core.errors import CallError, InputError
from asktwice.core.question import Question
from asktwice.datasets import Dataset
from asktwice.runs import estimate, open_run, run
from tests.support.runs import Clinic, exam, ids, stored

SAMPLING = "lexical-similarity"


@pytest.fixture
def clinic():
    return Clinic()


@pytest.fixture
def file(tmp_path):
    return exam(tmp_path, 6)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


def failing(text, transient=True):
    def fault(prompt):
        if text in prompt:
            raise CallError("the server said 500", transient)

    return fault


def test_a_finished_run_costs_nothing_to_repeat(clinic, file, out):
    run(file, out, clinic())
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    outcome = run(file, out, clinic())
    assert (outcome.done, outcome.new, clinic.prompts) == (6, 0, [])
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before


def test_a_resumed_run_keeps_methods_that_are_no_default(clinic, file, out):
    run(Dataset(file, limit=2), out, clinic(methods=["two-phase", "built-in"], threshold=None))
    run(file, out, clinic(threshold=None))
    assert all({"two-phase", "option-shuffle"} <= row["scores"].keys() for row in stored(out))


def test_raising_the_limit_does_only_the_new_rows_and_lowering_it_keeps_them(clinic, file, out):
    run(Dataset(file, limit=4), out, clinic())
    assert run(file, out, clinic()).new == 2
    assert not any("bed 3" in prompt for prompt in clinic.prompts)
    outcome = run(Dataset(file, limit=2), out, clinic())
    assert [row["id"] for row in stored(out)] == ids(6)
    assert outcome.run.info.questions == 6


def test_adding_a_method_makes_only_its_calls(clinic, file, out, tmp_path):
    run(file, tmp_path / "both", clinic(methods=["two-phase", SAMPLING]))
    at_once = len(clinic.prompts)
    run(file, out, clinic(methods=["two-phase"]))
    first = len(clinic.prompts)
    run(file, out, clinic(methods=["two-phase", SAMPLING]))
    assert first + len(clinic.prompts) == at_once
    assert stored(out) == stored(tmp_path / "both")


@pytest.mark.parametrize("no_text", [False, True])
def test_a_run_with_other_methods_drops_no_score_and_no_decision(clinic, file, out, no_text):
    run(file, out, clinic(), no_text=no_text)
    before = stored(out)
    outcome = run(file, out, clinic(methods=[SAMPLING]), no_text=no_text)
    for old, new in zip(before, stored(out), strict=True):
        assert new["scores"] == {**old["scores"], SAMPLING: new["scores"][SAMPLING]}
        assert (new["decision"], new["steps"]) == (old["decision"], old["steps"])
    assert set(outcome.run.info.methods) == {*before[0]["scores"], SAMPLING}
    assert run(file, out, clinic(), no_text=no_text).new == 0


def test_a_failed_redo_without_text_keeps_the_earlier_scores(clinic, file, out):
    run(file, out, clinic(), no_text=True)
    before = stored(out)[1]
    clinic.fault = failing("bed 1")
    assert run(file, out, clinic(methods=[SAMPLING]), no_text=True).failed == 1
    assert stored(out)[1] == before


def test_only_failures_with_a_passing_cause_are_tried_again(clinic, file, out):
    passing, lasting = failing("bed 1"), failing("bed 4", transient=False)
    clinic.fault = lambda prompt: passing(prompt) or lasting(prompt)
    outcome = run(file, out, clinic())
    assert (outcome.done, outcome.failed, outcome.to_retry) == (6, 2, 1)
    clinic.fault = lambda prompt: None
    assert run(file, out, clinic()).new == 1
    assert [(row["id"], bool(row["error"])) for row in stored(out)] == [(key, key == "q4") for key in ids(6)]


def test_a_failure_is_not_forgotten_by_a_run_with_other_methods(clinic, file, out, tmp_path):
    run(file, tmp_path / "clean", clinic())
    clinic.fault = failing("Take the findings as true")
    assert run(file, out, clinic()).to_retry == 6
    clinic.fault = lambda prompt: None
    run(file, out, clinic(methods=[SAMPLING]))
    assert {(row["scores"]["conclusion"], row["decision"]) for row in stored(out)} == {(None, "review")}
    run(file, out, clinic())
    assert [row["decision"] for row in stored(out)] == [row["decision"] for row in stored(tmp_path / "clean")]


def test_adding_a_method_without_text_still_accepts_an_open_answer(clinic, out):
    questions = [Question(text="How does aspirin work?")]
    assert run(questions, out, clinic(), no_text=True).accepted == 1
    assert run(questions, out, clinic(methods=[SAMPLING]), no_text=True).accepted == 1


def test_a_new_policy_decides_every_row_again_even_past_the_limit(clinic, file, out, tmp_path):
    setup = run(file, out, clinic()).run.info.setup
    first = stored(out)
    stages = (Stage(methods=("two-phase",), threshold=1),)
    Policy(max_error=0.1, confidence=0.95, kinds=("choice",), setup=setup, stages=stages).save(tmp_path / "p")
    run(Dataset(file, limit=1), out, clinic(policy=tmp_path / "p"))
    assert {(row["decision"], row["calibrated"]) for row in stored(out)} == {("accept", True)}
    assert Policy.model_validate(open_run(out).info.policy).stages == stages
    assert str(tmp_path) not in (out / "run.json").read_text()
    run(file, out, clinic())
    assert (stored(out), open_run(out).info.policy, clinic.prompts) == (first, None, [])


def test_a_new_threshold_decides_every_row_again(clinic, file, out):
    run(file, out, clinic())
    rows = stored(out)
    rows[0]["scores"]["two-phase"] = rows[3]["scores"]["two-phase"] = 0.25
    (out / "results.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    for threshold, decision in [(0.2, "review"), (0.3, "accept")]:
        run(Dataset(file, limit=1), out, clinic(threshold=threshold))
        assert [stored(out)[number]["decision"] for number in (0, 3)] == [decision] * 2
        assert (open_run(out).info.threshold, clinic.prompts) == (threshold, [])


def test_torn_and_damaged_lines_are_done_again(clinic, file, out, caplog):
    run(file, out, clinic())
    whole = (out / "results.jsonl").read_bytes()
    lines = whole.splitlines(keepends=True)
    (out / "results.jsonl").write_bytes(b"".join([lines[0], b"\0" * 50 + b"\n", *lines[2:]])[:-40])
    assert run(file, out, clinic()).new == 2
    assert (out / "results.jsonl").read_bytes() == whole
    assert "line 2 is damaged" in caplog.text


def test_a_last_line_that_lost_only_its_line_end_is_kept(clinic, file, out):
    run(Dataset(file, limit=3), out, clinic())
    (out / "results.jsonl").write_bytes((out / "results.jsonl").read_bytes().rstrip())
    assert run(file, out, clinic()).new == 3
    assert [row["id"] for row in stored(out)] == ids(6)


def test_a_copy_of_the_two_files_resumes_elsewhere_with_a_renamed_input(clinic, file, out, tmp_path):
    run(Dataset(file, limit=3), out, clinic())
    (tmp_path / "clone").mkdir()
    for name in ("run.json", "results.jsonl"):
        (tmp_path / "clone" / name).write_bytes((out / name).read_bytes().replace(b"\n", b"\r\n"))
    assert run(shutil.copy(file, tmp_path / "renamed.jsonl"), tmp_path / "clone", clinic()).new == 3


@pytest.mark.parametrize(
    ("rows", "settings", "no_text", "named"),
    [
        (6, {"temperature": 0.9}, False, "temperature was 0.5 and is now 0.9"),
        (6, {"seed": 3}, False, "seed was 0 and is now 3"),
        (7, {}, False, "the input exam.jsonl has changed"),
        (6, {}, True, "made without --no-text"),
    ],
)
def test_another_run_in_the_folder_is_refused_by_name(clinic, file, out, rows, settings, no_text, named):
    run(file, out, clinic())
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    with pytest.raises(InputError, match=named):
        run(exam(file.parent, rows), out, clinic(**settings), no_text=no_text)
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before


def test_a_run_that_only_failed_does_not_block_the_corrected_one(clinic, file, out):
    clinic.fault = failing("bed", transient=False)
    assert run(file, out, clinic(max_tokens=99_999)).failed == 6
    clinic.fault = lambda prompt: None
    assert run(file, out, clinic()).new == 6
    assert [row["error"] for row in stored(out)] == [None] * 6


def test_a_policy_runs_its_own_methods_on_a_folder_that_lacks_them(clinic, file, out, tmp_path):
    setup = run(file, out, clinic(methods=["step"])).run.info.setup
    stages = (Stage(methods=("two-phase",), threshold=1),)
    Policy(max_error=0.1, confidence=0.95, kinds=("choice",), setup=setup, stages=stages).save(tmp_path / "p")
    assert run(file, out, clinic(policy=tmp_path / "p")).accepted == 6


def test_a_retry_repeats_no_step_that_was_judged(clinic, file, out, tmp_path):
    def fail_second_step(prompt):
        if "Statement: Thromboxane" in prompt:
            raise CallError("busy", transient=True)

    run(file, tmp_path / "clean", clinic(methods=["step"]))
    clinic.fault = fail_second_step
    assert run(file, out, clinic(methods=["step"])).to_retry == 4
    clinic.fault = lambda prompt: None
    run(file, out, clinic(methods=["step"]))
    assert len(clinic.prompts) == 4
    assert [row["usage"] for row in stored(out)] == [row["usage"] for row in stored(tmp_path / "clean")]


def test_results_outside_this_selection_are_pointed_out(clinic, file, out, caplog):
    run(file, out, clinic())
    run(Dataset(file, draw=2), out, clinic())
    assert "also holds 4 results" in caplog.text


def test_an_estimate_refuses_the_settings_that_the_run_would(clinic, file, out):
    run(file, out, clinic())
    with pytest.raises(InputError, match="seed was 0"):
        estimate(file, out, clinic(seed=1))
