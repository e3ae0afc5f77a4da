"""Folders of each format go on as they began."""

import json
import shutil

import pytest

from asktwice.runs import open_run, run
from asktwice.uncertainty.methods import list_methods
from tests.support.paths import ROOT
from tests.support.runs import Clinic, exam, stored

FORMATS = ROOT / "tests/formats"


@pytest.mark.parametrize("methods", [[], ["two-phase"]])
def test_a_released_run_resumes_with_no_call_and_keeps_its_rule(tmp_path, methods):
    folder, clinic = shutil.copytree(FORMATS / "run-v1-no-flags", tmp_path / "run"), Clinic()
    before = [(row["scores"], row["decision"]) for row in stored(folder)]
    run(exam(tmp_path, 3), folder, clinic(threshold=None, methods=methods))
    assert (clinic.prompts, open_run(folder).info.threshold) == ([], 0)
    assert [(row["scores"], row["decision"]) for row in stored(folder)] == before


def test_an_unfinished_released_run_is_finished_with_its_own_methods(tmp_path):
    folder = shutil.copytree(FORMATS / "run-v1-no-flags", tmp_path / "run")
    whole = stored(folder)
    (folder / "results.jsonl").write_text(json.dumps(whole[1]) + "\n")
    run(exam(tmp_path, 3), folder, Clinic()(threshold=None))
    now = {row["id"]: (row["scores"], row["decision"]) for row in stored(folder)}
    assert now == {row["id"]: (row["scores"], row["decision"]) for row in whole}


def test_all_names_the_methods_that_it_named_when_a_run_began(tmp_path):
    file, clinic = exam(tmp_path, 1), Clinic()
    released = [f"{method.name}?" for method in list_methods() if not method.name.startswith("claim-")]
    run(file, tmp_path / "all", clinic(methods=released))
    run(file, tmp_path / "all", clinic(methods=["all"], threshold=None))
    assert clinic.prompts == []
    run(file, tmp_path / "few", clinic())
    run(file, tmp_path / "few", clinic(methods=["all"]))
    assert "claim-belief" in stored(tmp_path / "few")[0]["scores"]


def test_a_run_under_the_built_in_rule_opens_whole_and_resumes_with_no_call(tmp_path):
    folder, clinic = shutil.copytree(FORMATS / "run-v2", tmp_path / "run"), Clinic()
    rows = [row.model_dump(mode="json", exclude_unset=True) for row in open_run(folder).assessments()]
    assert rows == stored(folder) and all(row["claims"] for row in rows)
    run(exam(tmp_path, 3), folder, clinic(threshold=None))
    assert (clinic.prompts, open_run(folder).info.threshold) == ([], None)
