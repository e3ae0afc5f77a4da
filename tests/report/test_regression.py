"""From two logs of an application to a failed build."""

import json

import numpy as np
import pytest
from scipy.stats import binomtest
from typer.testing import CliRunner

from asktwice import Assessor
from asktwice.cli.main import app
from asktwice.core.errors import InputError
from asktwice.datasets import Dataset
from asktwice.report import compare, report
from asktwice.runs import open_run, rescore, run
from asktwice.stats.intervals import mean_interval, sign_flip_p
from benchmarks.regression import failed_builds
from tests.support.checking import assessor, log, logged, trusting
from tests.support.runs import Clinic, exam


@pytest.fixture
def checked(tmp_path):
    def check(name, rows, **options):
        return run(log(tmp_path / f"{name}.jsonl", rows), tmp_path / name, assessor(), **options).run.path

    return check


@pytest.fixture
def command(monkeypatch):
    monkeypatch.setattr(
        "asktwice.assessor.Assessor", lambda **settings: assessor(max_calls=settings["max_calls"])
    )
    return lambda *words: CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False)


def rows(wrong=(), count=12):
    return [logged(number, number in wrong) for number in range(count)]


def test_a_run_and_its_report_lead_with_faithfulness_the_faults_and_the_worst_rows(tmp_path, command):
    done = command("run", log(tmp_path / "log.jsonl", rows({3}, 4)), "--out", tmp_path / "run")
    for printed in (done.stdout, command("report", tmp_path / "run").stdout):
        said = " ".join(printed.split())
        parts = [
            "Faithfulness: 87.5% (95%",
            "Accepted: 75.0% (3 of 4;",
            "a number or dose 1",
            "“130",
            "13 mg each",
        ]
        assert all(part in said for part in parts), said
        assert "AUROC" not in said
    assert done.exit_code == 0 and done.stdout.startswith("Faithfulness")
    assert "Take ramipril 13 mg each morning." in report(tmp_path / "run").to_html()


@pytest.mark.parametrize(
    ("given", "flags", "code"),
    [
        (rows({3}, 4), ["--fail-under=0.875"], 0),
        (rows({3}, 4), ["--fail-under=0.88"], 1),
        ([*rows((), 3), logged(3, context=None)], ["--fail-under=0.8"], 1),
        ([*rows((), 3), logged(3, context=[])], ["--fail-under=0.8"], 1),
        (
            [*rows((), 3), logged(3, context=[{"text": "Take ramipril 13 mg.", "unread": ["A scan."]}])],
            ["--fail-under=0.8"],
            1,
        ),
        ([*rows((), 3), logged(3, reply="I hope this helps!")], ["--fail-under=1"], 0),
        ([logged(3, reply="I hope this helps!")], ["--fail-under=0.1"], 1),
        ([logged(3, context=None)], ["--fail-under=0"], 1),
        (rows((), 8), ["--fail-under=0.9", "--max-calls=4"], 1),
    ],
)
def test_a_row_that_was_not_checked_never_helps_a_build_pass(tmp_path, command, given, flags, code):
    done = command("run", log(tmp_path / "log.jsonl", given), "--out", tmp_path / "run", *flags)
    assert (done.exit_code, "Failed: " in done.stderr) == (code, bool(code))


def test_several_unlabelled_runs_are_reported_by_their_faithfulness(checked):
    sections = report([checked("old", rows(count=2)), checked("new", rows({1}, 2))]).sections(brief=True)
    assert [section.title for section in sections] == ["Faithfulness", "Cost a question"]
    assert [row[2].text for row in sections[0].blocks[0].rows] == ["100.0%", "75.0%"]


def test_logged_replies_are_not_credited_to_a_model_that_never_ran(tmp_path):
    made = run(log(tmp_path / "log.jsonl", rows(count=1)), tmp_path / "run", Assessor(checker=trusting())).run
    assert report(made.path).sections()[0].blocks[0].startswith("Recorded replies on log.jsonl")


def test_a_worse_run_fails_and_its_rows_are_shown_side_by_side(checked, command, tmp_path):
    old, new = checked("old", rows()), checked("new", rows(range(6))[::-1])
    page, comment = tmp_path / "page.html", tmp_path / "comment.md"
    done = command("compare", old, new, "--json", "--html", page, "--markdown", comment)
    found = json.loads(done.stdout)
    assert (done.exit_code, found["is_worse"], found["worse"], found["p"]) == (1, True, 6, 1 / 64)
    assert found["changes"]["faithfulness"]["difference"]["value"] == -0.25
    assert comment.read_text().startswith("## new is worse than old")
    line = next(line for line in comment.read_text().splitlines() if line.startswith("| q0"))
    assert ["10 mg every" in line, "100 mg every" in line, "10 mg each" in line] == [True] * 3
    assert page.read_text().count('class="pair"') == 6
    assert [command("compare", *pair).exit_code for pair in ((old, old), (new, old))] == [0, 0]


@pytest.mark.parametrize("no_text", [False, True])
@pytest.mark.parametrize("changed", [{"id": None}, {"id": None, "question": ""}, {"question": "Again?"}])
def test_rows_are_paired_by_id_or_question_in_any_order(checked, changed, no_text):
    before = rows() if "id" not in changed else [row | changed for row in rows()]
    after = [row | changed for row in rows({4})][:0:-1]
    found = compare(checked("old", before, no_text=no_text), checked("new", after, no_text=no_text))
    assert (found.pairs, found.worse, found.better, found.is_worse) == (11, 1, 0, False)
    assert "1 old and 0 new" in found.warnings[0] and "cannot be told from noise" in found.warnings[1]
    assert ("140 mg" in found.to_markdown() + found.to_html() + found.to_json()) != no_text


def test_a_question_whose_retrieval_broke_is_paired_and_counts_as_worse(checked):
    before = [row | {"id": None} for row in rows()]
    found = compare(checked("old", before), checked("new", [row | {"context": None} for row in before]))
    assert (found.worse, found.is_worse, found.changes["faithfulness"].new) == (12, True, 0)


def test_the_turns_of_one_conversation_are_one_piece_of_evidence(checked):
    old, new = ([row | {"group": "a"} for row in rows(wrong)] for wrong in ((), range(12)))
    assert compare(checked("old", old), checked("new", new)).p == 0.5


def test_exam_runs_are_compared_by_their_golds(tmp_path):
    for name, choice in (("old", "A"), ("new", "B")):
        given = [
            {"question": f"Bed {n}?", "options": ["x", "y"], "gold": "A", "reply": choice} for n in range(6)
        ]
        run(log(tmp_path / f"{name}.jsonl", given), tmp_path / name, Clinic()(methods=["step"]))
    found = compare(tmp_path / "old", tmp_path / "new")
    assert (found.is_worse, [*found.changes], found.worse_rows[0].reason) == (
        True,
        ["accepted", "accuracy"],
        "The gold is A.",
    )


def test_a_replys_text_stays_text_in_a_comment_and_a_page(checked):
    hostile = "Take warfarin 99 mg <script>x</script> | @admin [a](b) every morning."
    found = compare(checked("old", [logged(2)]), checked("new", [logged(2, reply=hostile, id="<b>")]))
    assert not {"<script>x", "<b>", "@admin", "[a](b)"} & {*found.to_markdown().replace("</", " ").split()}
    assert found.worse == 1 and "<script>x" not in found.to_html() and "<h3><b>" not in found.to_html()


def test_runs_that_cannot_be_compared_are_refused_with_the_way_out(checked, tmp_path):
    old, other = checked("old", rows(count=2)), trusting()
    other.name = "other"
    stopped = run(tmp_path / "old.jsonl", tmp_path / "stopped", assessor(max_calls=0)).run.path
    for new, cause in [
        (stopped, "unfinished: it has 0 of 2"),
        (rescore(old, tmp_path / "other", checker=other).path, "checked in different ways.*--from"),
        (checked("unlike", [logged(5)]), "no id or question in common"),
    ]:
        with pytest.raises(InputError, match=cause):
            compare(old, new)


def test_another_checker_reads_the_sources_that_the_run_stored(tmp_path):
    system = {
        "role": "system",
        "content": "<context>Take warfarin 3 mg daily. Return in two weeks.</context>",
    }
    chat = {
        "id": "chat",
        "messages": [system, {"role": "user", "content": "When?"}],
        "reply": "Come back in two weeks.",
    }
    passages = logged(
        1, context=[{"text": "Take metformin 11 mg each morning.", "title": "Plan"}, "Return in two weeks."]
    )
    file = log(tmp_path / "log.jsonl", [logged(0), passages, chat, logged(3, context=None)])
    run(Dataset(file, limit=1), tmp_path / "run", assessor())
    with (tmp_path / "run/sources.jsonl").open("a") as torn:
        torn.write('{"id": "q1", "con')
    first = run(file, tmp_path / "run", assessor()).run
    file.unlink()
    same = rescore(first, tmp_path / "same", checker=trusting())
    assert [row.claims for row in same.assessments()] == [row.claims for row in first.assessments()]
    strict = rescore(same, tmp_path / "strict", checker=trusting(["Come back"]))
    assert [row.faithfulness for row in open_run(strict.path).assessments()] == [1, 1, 0, None]
    assert (tmp_path / "strict/sources.jsonl").stat().st_mode & 0o077 == 0


def test_a_run_without_text_stores_no_sources(checked, tmp_path):
    folder = checked("run", rows({1}, 2), no_text=True)
    assert not any(b"metformin" in path.read_bytes() for path in folder.iterdir())
    assert report(folder).runs[0].faithfulness.mean.value == 0.75


def test_a_run_is_not_resumed_with_another_check_of_omissions(tmp_path):
    run(exam(tmp_path, 1), tmp_path / "run", Clinic()())
    with pytest.raises(InputError, match="made without --omissions"):
        run(exam(tmp_path, 1), tmp_path / "run", Clinic()(omissions=True))


def test_few_unchanged_builds_fail_and_most_in_which_a_tenth_went_wrong():
    assert failed_builds(0.06, wrong_rows=0, builds=200) <= 10
    assert failed_builds(0.06, wrong_rows=20, builds=100) >= 90


@pytest.mark.parametrize("size", [10, 40, 400])
def test_the_chance_of_equal_gaps_is_the_sign_tests(size):
    wins = size // 2 + int(size**0.5)
    expected = binomtest(wins, size, alternative="greater").pvalue
    assert sign_flip_p([1] * wins + [-1] * (size - wins) + [0] * 5) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(("size", "faulty"), [(10, 0.3), (50, 0.02), (200, 0.3)])
def test_the_interval_of_a_mean_covers_it(size, faulty):
    chance = np.random.default_rng(0)
    draws = 1 - (chance.random((400, size)) < faulty) * chance.choice([0.1, 0.2, 0.9], (400, size))
    assert np.mean([mean_interval(each).covers(1 - 0.4 * faulty) for each in draws]) >= 0.94
