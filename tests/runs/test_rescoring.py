import pytest
from typer.testing import CliRunner

from asktwice import Assessor, Question
from asktwice.cli.main import app
from asktwice.core import defaults
from asktwice.core.errors import InputError
from asktwice.evidence import steps
from asktwice.runs import open_run, rescore, run
from asktwice.runs.folder import Label, label_key, read_labels, write_labels
from asktwice.testing import Entailment, ScriptedNli
from asktwice.uncertainty.methods import Method
from tests.support.runs import Clinic, exam
from tests.support.script import scripted_model
from tests.support.server import ScriptedServer

METHODS = ["two-phase", "step", "answer-agreement"]


@pytest.fixture
def made(tmp_path):
    return run(exam(tmp_path, 3), tmp_path / "first", Clinic()(methods=METHODS)).run


def scores(folder):
    return [row.scores for row in folder.assessments()]


def test_other_methods_score_as_if_the_run_had_had_them(made, tmp_path):
    added = ["two-phase-soft", "degree", "predictive-entropy", "option-probability?"]
    direct = run(exam(tmp_path, 3), tmp_path / "direct", Clinic()(methods=METHODS + added)).run
    again = rescore(made, tmp_path / "again", methods=added[:3], nli=ScriptedNli())
    assert scores(again) == [{name: row[name] for name in scores(again)[0]} for row in scores(direct)]
    assert {*METHODS, *added[:3]} <= scores(again)[0].keys()
    assert [row.usage.calls for row in again.assessments()] == [row.usage.calls for row in made.assessments()]


def test_another_nli_model_changes_what_rests_on_it_and_is_recorded(made, tmp_path):
    lenient = ScriptedNli(lambda *_: Entailment(1, 0, 0))
    lenient.name = "lenient"
    before = scores(made)
    again = rescore(made.path, tmp_path / "again", nli=lenient)
    assert (before[2]["two-phase"], scores(again)[2]["two-phase"], scores(again)[2]["step"]) == (0.5, 0, 0.5)
    assert [[*each.assessments()][2].decision for each in (made, again)] == ["review", "accept"]
    assert (
        made.info.setup.differences(open_run(again.path).info.setup)[0]
        == 'nli was "scripted" and is now "lenient"'
    )
    assert scores(made) == before


@pytest.mark.parametrize(("checker", "is_kept"), [("SmolLM2-360M-Instruct", False), ("SmolLM3-3B", True)])
def test_a_belief_that_rests_on_the_old_nli_model_is_not_recorded_under_the_new(tmp_path, checker, is_kept):
    model, nli = scripted_model(), ScriptedNli()
    model.name, nli.name = checker, defaults.NLI
    with Assessor(model, nli=nli, methods=["two-phase", "claim-belief"]) as assessor:
        made = run([Question(text="How does aspirin work?")], tmp_path / "first", assessor).run
    [before], [after] = scores(made), scores(rescore(made, tmp_path / "again", nli=ScriptedNli()))
    assert before["claim-belief"] is not None
    assert after["claim-belief"] == (before["claim-belief"] if is_kept else None)


def test_the_command_needs_no_server_and_says_what_it_cannot_score(tmp_path):
    with (
        ScriptedServer() as server,
        Assessor("openai:x", nli="openai:y", base_url=server.url, methods=METHODS) as a,
    ):
        made = run(exam(tmp_path, 2), tmp_path / "first", a).run
    flags = ["--method=lexical-similarity", "--method=verbalized-confidence", f"--out={tmp_path}/again"]
    done = CliRunner().invoke(app, ["rescore", str(made.path), *flags])
    row = next(open_run(tmp_path / "again").assessments())
    assert (done.exit_code, row.error, row.decision) == (0, None, "review")
    assert row.scores == scores(made)[0] | {
        "lexical-similarity": pytest.approx(0),
        "verbalized-confidence": None,
    }
    assert "verbalized-confidence has no score on 2 rows" in done.stderr


def test_recorded_rows_keep_their_labels_ties_and_outside_scores(tmp_path):
    row = Question(
        text="Which?",
        options=["a", "b"],
        context="A note.",
        gold="A",
        reply="A",
        samples=[*"AAB"],
        scores={"mine": 2},
    )
    made = run([row], tmp_path / "first", Assessor("none", methods=["answer-agreement"])).run
    (before,), (after,) = (
        made.assessments(),
        rescore(made, tmp_path / "again", methods="discrete-semantic-entropy").assessments(),
    )
    assert after.scores == before.scores | {"discrete-semantic-entropy": pytest.approx(0.6365, abs=1e-3)}
    assert (after.correct, after.hashes, after.outside_scores) == (True, before.hashes, ["mine"])


def test_a_sheets_labels_go_with_the_copy(made, tmp_path):
    labels = {label_key(next(made.assessments())): Label(correct=False)}
    write_labels(made.path, labels)
    again = rescore(made, tmp_path / "again", methods=["lexical-similarity"])
    assert (next(again.assessments()).correct, read_labels(again.path)) == (False, labels)


def test_a_method_object_reads_the_stored_steps(made, tmp_path):
    async def length(evidence):
        return len(await steps(evidence))

    again = rescore(made, tmp_path / "again", methods=[Method("length", length)])
    assert [row["length"] for row in scores(again)] == [2, 2, 2]
    assert again.info.setup.versions["length"].startswith("code ")


def test_what_cannot_be_scored_again_is_refused_and_nothing_is_lost(made, tmp_path):
    bare = run(exam(tmp_path, 1), tmp_path / "bare", Clinic()(), no_text=True).run
    for source, out, methods, cause in [
        (made, made.path, ["degree"], "not empty"),
        (made, tmp_path / "new", [], "no --checker, --method or --nli"),
        (made, tmp_path / "new", ["degre"], "Did you mean degree"),
        (bare, tmp_path / "new", ["degree"], "--no-text"),
    ]:
        with pytest.raises(InputError, match=cause):
            rescore(source, out, methods=methods)
    assert len(scores(made)) == 3
    assert not (tmp_path / "new").exists()
