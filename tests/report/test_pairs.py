"""Names of models and variants, paired tests between runs, and the chart's forms."""

import numpy as np
import pytest
from scipy.stats import binomtest
from typer.testing import CliRunner

from asktwice.cli.main import app
from asktwice.core.exchange import Hashes
from asktwice.report import load_results, report
from asktwice.stats.auroc import Ranking
from asktwice.stats.intervals import accuracy_difference
from tests.report.made_up import answer, saved, simulated


def test_accuracy_is_compared_by_mcnemars_exact_test():
    first, second = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [50, 15, 5, 30], axis=1)
    found = accuracy_difference(first, second)
    assert (found.difference, found.p) == (0.1, pytest.approx(binomtest(5, 20).pvalue))
    assert (found.low, found.high) == pytest.approx((0.0121, 0.1840), abs=1e-4)
    assert accuracy_difference(first, first).p == 1


def test_the_prediction_rejection_ratio_runs_from_chance_to_perfect():
    wrong = [0, 0, 1, 1]
    ratios = [
        Ranking.of(s, wrong).prediction_rejection_ratio() for s in ([1, 2, 3, 4], [0] * 4, [1, 3, 2, 4])
    ]
    # The risks after 1 to 4 answers are 0, 1/2, 1/3 and 1/2, and at best 0, 0, 1/3 and 1/2.
    assert ratios == pytest.approx([1, 0, (2 - 4 / 3) / (2 - 5 / 6)])


def test_variants_are_paired_with_the_first_and_never_averaged(tmp_path):
    levels = {"plain": 0.6, "cot": 0.9, "again": 0.6}
    runs = [
        saved(tmp_path / name, simulated({"a": level}), dataset="exam", model_name="gpt-4o", variant=name)
        for name, level in levels.items()
    ]
    result = report(runs)
    assert [*result.table1.by_model] == ["gpt-4o (again)", "gpt-4o (cot)", "gpt-4o (plain)"]
    assert result.table1.overall == {}
    verdicts = [(pair.second, pair.auroc["a"].verdict, pair.accuracy.verdict) for pair in result.pairs]
    assert verdicts == [("cot", "better", "within noise"), ("again", "within noise", "within noise")]
    assert "cot against plain" in result.to_markdown()
    assert set(load_results(runs)["variant"]) == set(levels)


def test_two_files_are_paired_by_question_whatever_their_ids(tmp_path):
    def rows(questions, is_right, model):
        hashes = (Hashes.of(f"Question {n}?", (), (), (), None) for n in questions)
        return [
            answer(is_right(n), hashes=each, model=model) for n, each in zip(questions, hashes, strict=True)
        ]

    old = saved(tmp_path / "old", rows(range(40), lambda n: n >= 10, "small"))
    new = saved(tmp_path / "new", rows([*range(29, -1, -1)] * 2, lambda _: True, "large"))
    other = saved(tmp_path / "other", rows(range(100, 140), lambda _: True, "large"))
    result = report([old, new])
    (pair,) = result.pairs
    assert (pair.accuracy.n, pair.accuracy.difference, pair.accuracy.verdict) == (30, 1 / 3, "better")
    assert [run.model for run in result.runs] == ["small", "large"]
    assert report([old, other]).pairs == []


def test_a_chart_takes_the_form_that_its_name_gives(tmp_path):
    folder = saved(tmp_path / "run", simulated({"a": 0.7}))
    for name, opening in {"c.pdf": b"%PDF", "c.PNG": b"\x89PNG", "c.svg": b"<?xml"}.items():
        assert (
            CliRunner().invoke(app, ["report", str(folder), "--chart", str(tmp_path / name)]).exit_code == 0
        )
        assert (tmp_path / name).read_bytes().startswith(opening)
