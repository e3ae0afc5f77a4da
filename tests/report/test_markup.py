import csv
import io
from xml.etree import ElementTree

import pytest

from asktwice.report import report
from tests.report.made_up import answer, saved, simulated

HOSTILE = "a|b\n<script>$x$ \\input{f} 5% & [l](u)"


@pytest.fixture
def hostile(tmp_path):
    rows = simulated({"two-phase": 0.7, "cove": 0.4}, n=60)
    for row in rows:
        row.subject, row.decision = HOSTILE, "accept"
    return report([saved(tmp_path / name, rows, f"openai:{name}{HOSTILE}", dataset=HOSTILE) for name in "ab"])


def test_names_stay_text_in_markdown_and_tables_keep_their_shape(hostile):
    text = hostile.to_markdown()
    assert "<script" not in text
    assert "[l](u)" not in text
    tables = [block.splitlines() for block in text.split("\n\n") if block.startswith("|")]
    assert len(tables) > 3
    for lines in tables:
        assert len({line.replace("\\|", "").count("|") for line in lines}) == 1


def test_names_stay_text_in_latex(hostile):
    text = hostile.to_latex()
    assert r"\$x\$ \textbackslash{}input\{f\} 5\% \& {[}l{]}(u)" in text
    assert "\\input" not in text
    assert text.isascii()


def test_names_stay_text_in_the_chart(hostile):
    labels = ElementTree.fromstring(hostile.to_chart()).iterfind(".//{*}text")
    assert sum("<script>$x$" in label.text for label in labels) == 2


@pytest.mark.parametrize("formula", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", "  =1", "\n=1"])
def test_a_formula_stays_text_in_both_csvs_and_a_negative_number_stays_a_number(tmp_path, formula):
    row = answer(True, {"m": -0.5}, id=formula, reply=formula)
    result = report(saved(tmp_path / "run", [row], dataset=formula))
    (question,) = csv.DictReader(io.StringIO(result.to_questions_csv()))
    (figures,) = csv.DictReader(io.StringIO(result.to_csv()))
    assert question["id"] == question["reply"] == figures["dataset"] == "'" + formula
    assert question["m"] == "-0.5"
