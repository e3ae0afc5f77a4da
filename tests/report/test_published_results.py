"""benchmarks/table1.md says what the committed runs say."""

import pytest

from asktwice.runs import open_run
from asktwice.uncertainty.methods.registry import PAPER
from tests.support.command import asktwice
from tests.support.paths import ROOT

FOLDERS = sorted(path.parent for path in ROOT.glob("benchmarks/table1/*/run.json"))


def test_the_page_and_its_chart_are_what_report_writes(tmp_path):
    tables, chart = tmp_path / "tables.md", tmp_path / "chart.svg"
    assert asktwice("report", *FOLDERS, "--brief", "--markdown", tables, "--chart", chart).returncode == 0
    _, shown, _ = (
        (ROOT / "benchmarks/table1.md").read_text(encoding="utf-8").split("<!-- asktwice report -->")
    )
    assert shown.strip() == tables.read_text(encoding="utf-8").strip()
    assert (ROOT / "docs/images/table1.svg").read_bytes() == chart.read_bytes()


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_run_is_of_the_papers_method_and_holds_no_text(folder):
    run = open_run(folder)
    assert run.info.setup.settings["preset"] == "paper"
    rows = list(run.assessments())
    assert rows and rows == [row.without_text() for row in rows]


def test_both_models_ran_on_all_three_datasets():
    assert {folder.name for folder in FOLDERS} == {
        f"SmolLM2-{size}-Instruct-{dataset}"
        for size in ("360M", "1.7B")
        for dataset in ("pubmedqa", "medqa", "medmcqa")
    }


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_run_has_150_questions_and_nine_in_ten_have_all_the_papers_scores(folder):
    rows = list(open_run(folder).assessments())
    scored = [row for row in rows if all(row.scores.get(method) is not None for method in PAPER)]
    assert len(rows) >= 150
    assert len(scored) >= 0.9 * len(rows)
