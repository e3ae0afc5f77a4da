"""What earlier releases stored opens whole, and claims no guarantee on scores that have changed.

799c67e wrote the samples of format 1, and 0.1.0 the others. `inputs` holds what 0.1.0's last runs read.
"""

import json
import re
import shutil
import sqlite3
from contextlib import closing

import pytest
from typer.testing import CliRunner

from asktwice import Assessor, Question
from asktwice.calibration import Policy
from asktwice.cli.main import app
from asktwice.core.errors import InputError
from asktwice.core.setup import RunInfo, Setup
from asktwice.report import import_labels, report
from asktwice.reviews.store import ReviewStore
from asktwice.runs import calibrate, open_run, rescore, run
from asktwice.runs.resuming import recorded
from asktwice.sources import open_index
from asktwice.uncertainty.methods.registry import outdated_in
from tests.models.test_cache import STORED, ask
from tests.support.checking import assessor, logged, trusting
from tests.support.paths import ROOT
from tests.support.runs import OPTIONS, Clinic, exam, stored
from tests.support.server import ScriptedServer

FORMATS = ROOT / "tests/formats"
INPUTS = FORMATS / "inputs"
EXAM_QUESTION = Question(text="Which drug suits the patient in bed 9?", options=OPTIONS)


def samples(pattern):
    return pytest.mark.parametrize(
        "name", sorted(str(each.relative_to(FORMATS)) for each in FORMATS.glob(pattern))
    )


@pytest.fixture
def copy(tmp_path):
    return lambda name: shutil.copytree(FORMATS / name, tmp_path / name)


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*") if path.stat().st_size}


def holds(whole, part):
    if isinstance(part, dict):
        return all(holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part or (whole, part) == ("", "What are the facts?")


@samples("run-*")
def test_a_run_opens_with_every_row_and_can_be_reported_and_calibrated(name, copy):
    folder = copy(name)
    rows = [row.model_dump(mode="json") for row in open_run(folder).assessments()]
    labels = {"correct", "spans"} if (folder / "labels.json").exists() else set()
    assert holds(rows, [{key: row[key] for key in row.keys() - labels} for row in stored(folder)])
    assert all(row["hashes"] and row["correct"] is not None for row in rows)
    assert report(folder).runs[0].n == calibrate(folder, 0.5).labelled == len(rows)
    assert files_in(folder) == files_in(FORMATS / name)


@samples("store-*")
def test_a_store_opens_with_every_mark_before_and_after_it_is_served_again(name, copy):
    folder = copy(name)
    with closing(sqlite3.connect(folder / "reviews.sqlite")) as database:
        entries = [json.loads(entry) for (entry,) in database.execute("SELECT entry FROM reviews")]
        history = "reviews WHERE mark IS NOT NULL" if name == "store-v1" else "marks ORDER BY number, id"
        marks = [json.loads(mark) for (mark,) in database.execute(f"SELECT mark FROM {history}")]
    reviews = list(open_run(folder).reviews())
    assert holds(
        [review.assessment.model_dump(mode="json") for review in reviews], [e["assessment"] for e in entries]
    )
    assert holds([mark.model_dump(mode="json") for review in reviews for mark in review.marks], marks)
    assert calibrate(folder, 0.5).labelled
    assert (folder / "reviews.sqlite").read_bytes() == (FORMATS / name / "reviews.sqlite").read_bytes()
    ReviewStore(folder, open_run(folder).info).close()
    assert list(open_run(folder).reviews()) == reviews


@samples("policy-*/*.json")
def test_a_policy_opens_with_its_stages_and_is_saved_in_the_current_format(name, tmp_path):
    policy = Policy.load(FORMATS / name)
    assert policy.model_dump(mode="json")["stages"] == json.loads((FORMATS / name).read_text())["stages"]
    policy.save(tmp_path / "policy.json")
    assert (Policy.load(tmp_path / "policy.json"), policy.format) == (policy, 3)
    has_changed = not {"two-phase", "claim-support", "claim-belief"}.isdisjoint(policy.methods)
    assert bool(outdated_in(policy.setup)) == has_changed


@samples("cache-*")
async def test_a_cache_still_answers(name, copy):
    assert (await ask(copy(name) / "calls.sqlite", *STORED))[1] == 0


def test_an_index_still_finds_its_passages(copy):
    with closing(open_index(copy("index-v1-of-0.1.0"))) as index:
        assert "Naloxone" in index.search("What reverses an opioid overdose?")[0].text


def test_a_sheet_that_was_exported_before_the_upgrade_is_still_imported(copy):
    (folder := copy("run-v2-notes")).joinpath("labels.json").unlink()
    assert import_labels(folder, INPUTS / "sheet.csv") == 6
    assert [row.question for row in open_run(folder).assessments() if not row.correct] == [""]


def test_a_policy_on_unchanged_scores_keeps_its_guarantee_whatever_else_has_changed():
    with ScriptedServer() as server:
        served = {"base_url": server.url, "policy": FORMATS / "policy-v2/answer-agreement.json"}
        with Assessor(
            "openai:doctor", samples=3, checker="asktwice-fast", judge="openai:j", **served
        ) as guard:
            result = guard.assess(EXAM_QUESTION)
        assert (result.decision, result.calibrated) == ("accept", True)
        with pytest.raises(InputError, match="samples was 3"):
            Assessor("openai:doctor", **served)


def test_a_policy_on_changed_scores_sends_all_to_review_until_its_advice_is_followed(copy, tmp_path):
    old, new, policy = copy("run-v2-exam"), tmp_path / "new", tmp_path / "policy.json"
    with ScriptedServer() as server:

        def decide(policy):
            with Assessor(
                "openai:doctor", nli="openai:judge", base_url=server.url, samples=3, policy=policy
            ) as a:
                return a.assess(EXAM_QUESTION)

        before = decide(FORMATS / "policy-v2/two-phase.json")
        assert (before.decision, before.calibrated) == ("review", False)
        assert "--out NEW --from OLD" in before.reasons[0]

        models = ["--model=openai:doctor", "--nli=openai:judge", f"--base-url={server.url}", "--samples=3"]
        command = ["run", str(INPUTS / "exam.jsonl"), *models]
        refused = CliRunner().invoke(app, [*command, f"--out={old}"])
        assert f"--out NEW --from {old}" in str(refused.exception)
        server.requests.clear()
        assert CliRunner().invoke(app, [*command, f"--out={new}", f"--from={old}"]).exit_code == 0
        assert not any("Choose the best option" in str(request) for request in server.requests)

        advised = re.search(r"asktwice (calibrate NEW .*) --out POLICY", before.reasons[0])[1]
        fit = [*advised.replace("NEW", str(new)).split(), f"--out={policy}"]
        assert CliRunner().invoke(app, fit).exit_code == 0
        after = decide(policy)
    assert (after.decision, after.calibrated, Policy.load(policy).methods) == ("accept", True, ("two-phase",))
    kept = [[(row["reply"], row["correct"], row["samples"]) for row in stored(each)] for each in (old, new)]
    assert kept[0] == kept[1] and files_in(old) == files_in(FORMATS / "run-v2-exam")


def fitted_again(folder, policy):
    result = calibrate(folder, 0.5, claims=True)
    assert (result.labelled, result.missed, result.warnings) == (6, 0, ())
    result.policy.save(policy)
    guard, stale = assessor(policy=policy), assessor(policy=FORMATS / "policy-v2/claim-support.json")
    decided = [
        each.assess(Question(**logged(7, wrong))) for each in (guard, stale) for wrong in (False, True)
    ]
    assert [(row.decision, row.calibrated) for row in decided] == [
        *[("accept", True), ("review", True)],
        *[("review", False)] * 2,
    ]


def test_a_sheets_labels_fit_a_policy_again_once_the_input_brings_the_sources(copy, tmp_path):
    old = copy("run-v2-notes")
    assert "send every answer to review" in calibrate(old, 0.5, claims=True).warnings[0]
    with pytest.raises(InputError, match=r"does not hold its rows' sources.*--from"):
        rescore(old, tmp_path / "new", checker=trusting())
    with pytest.raises(InputError, match="Read the input as that run did"):
        run(INPUTS / "exam.jsonl", tmp_path / "new", assessor(), start_from=old)
    run(INPUTS / "notes.jsonl", tmp_path / "new", assessor(), start_from=old)
    fitted_again(tmp_path / "new", tmp_path / "policy.json")


def test_a_store_goes_on_under_new_scores_and_its_marks_fit_a_policy_again(copy, tmp_path):
    folder, serving = copy("store-v2-notes"), assessor()
    store = ReviewStore(folder, recorded(RunInfo(setup=Setup()), serving, serving.start()))
    store.add(serving.assess(Question(**logged(8))))
    store.close()
    with pytest.raises(InputError, match=r"scores have changed since.*asktwice run STORE --out NEW: 6"):
        calibrate(folder, 0.5, claims=True)
    run(folder, tmp_path / "new", assessor())
    fitted_again(tmp_path / "new", tmp_path / "policy.json")


def test_replies_of_another_model_are_not_taken_over(copy, tmp_path):
    with pytest.raises(InputError, match='model was "openai:doctor"'):
        run(INPUTS / "exam.jsonl", tmp_path / "new", Clinic()(), start_from=copy("run-v2-exam"))
    assert not (tmp_path / "new").exists()


def test_an_old_run_whose_scores_have_not_changed_goes_on_in_the_current_format(copy, tmp_path):
    folder, clinic = copy("run-v1"), Clinic()
    info = json.loads((folder / "run.json").read_text()) | {"methods": ["lexical-similarity"]}
    (folder / "run.json").write_text(json.dumps(info))
    first, *_ = stored(folder)
    first["scores"] = {"lexical-similarity": first["scores"]["lexical-similarity"]}
    (folder / "results.jsonl").write_text(json.dumps(first) + "\n")
    assert run(exam(tmp_path, 3), folder, clinic(samples=3, threshold=None)).new == 2
    assert [(*row["scores"], bool(row["hashes"])) for row in stored(folder)] == [
        ("lexical-similarity", True)
    ] * 3
    assert open_run(folder).info.format == 3


def test_scoring_old_steps_again_does_not_pass_for_todays_scores(copy, tmp_path):
    again = rescore(copy("run-v2"), tmp_path / "again", methods=["two-phase-soft"], nli=Clinic()().tools.nli)
    assert "two-phase-soft" in outdated_in(again.info.setup)
