"""What a run and a policy record of a method, so that old scores never pass for a changed one's."""

import asyncio
from importlib.metadata import EntryPoint

import pytest

from asktwice import Assessor, Question
from asktwice.asking.prompting import Prompts
from asktwice.core.errors import InputError
from asktwice.core.setup import Setup
from asktwice.runs import calibrate, run
from asktwice.testing import ScriptedModel
from asktwice.uncertainty.methods import _OUR_PARTS, Method, registry, versioned
from asktwice.uncertainty.methods.registry import depended_on, list_methods
from tests.support.script import QUESTION, assess, scripted_model
from tests.support.traffic import by_number

CELL = """
WEIGHTS, seen = {"a": 1}, []
def helper(): return 2
async def score(evidence):
    seen.append(evidence)
    return WEIGHTS["a"] * helper() * 3
"""
ROWS = [Question(text=f"Is {n} odd?", reply="Yes.", gold="yes") for n in range(30)]


def typed(cell):
    """As in a notebook, where a function has no file."""
    names = {"__name__": "__main__"}
    exec(cell, names)
    return Method("mine", names["score"])


@pytest.mark.parametrize("edit", [("* 3", "* 4"), ("return 2", "return 5"), ('"a": 1', '"a": 7')])
def test_a_version_follows_the_code_its_helpers_and_its_constants(edit):
    assert versioned(typed(CELL)).version == versioned(typed(f"unrelated = 1\n{CELL}")).version
    assert versioned(typed(CELL)).version != versioned(typed(CELL.replace(*edit))).version


def test_a_notebooks_method_runs_resumes_and_calibrates_until_its_code_changes(tmp_path):
    mine, changed = typed(CELL), typed(CELL.replace("* 3", "* 4"))

    async def cell(method):
        return run(ROWS, tmp_path / "run", Assessor("none", methods=[method]))

    assert [asyncio.run(cell(mine)).new for _ in range(2)] == [30, 0]
    calibrate(tmp_path / "run", 0.1).policy.save(tmp_path / "policy.json")
    assert (
        Assessor("none", methods=[mine], policy=tmp_path / "policy.json").assess(ROWS[0]).decision == "accept"
    )
    with pytest.raises(InputError, match="the scores of mine have changed"):
        asyncio.run(cell(changed))
    stale = Assessor("none", methods=[changed], policy=tmp_path / "policy.json").assess(ROWS[0])
    assert (stale.decision, stale.calibrated) == ("review", False) and "fit it again" in stale.reasons[0]


def test_a_plug_in_whose_file_has_changed_does_not_keep_its_old_scores(tmp_path, monkeypatch, request):
    monkeypatch.syspath_prepend(tmp_path)
    request.addfinalizer(registry._by_name.cache_clear)

    def installed(module, scale):
        ending = (
            f"from asktwice.methods import Method\nMETHOD = Method('mine', score)\nseen.append({scale})\n"
        )
        (tmp_path / f"{module}.py").write_text(CELL + ending)
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setattr(
            registry, "entry_points", lambda group: [EntryPoint("mine", f"{module}:METHOD", group)]
        )
        registry._by_name.cache_clear()
        return Assessor("none", methods=["mine"])

    run(ROWS[:1], tmp_path / "run", installed("plug_in_then", 1))
    with pytest.raises(InputError, match="the scores of mine have changed"):
        run(ROWS[:1], tmp_path / "run", installed("plug_in_now", 2))


def test_a_method_that_reads_claims_changes_with_the_cutter(monkeypatch):
    methods = (Method("mine", by_number), Method("mine", lambda evidence: 0))
    before = [versioned(method).version for method in methods]
    monkeypatch.setitem(_OUR_PARTS, "claims", "claims 99")
    assert [versioned(each).version == was for each, was in zip(methods, before, strict=True)] == [
        False,
        True,
    ]


SETUP = Setup(prompts=Prompts().hashes, versions={"claim-support": "1", "claim-belief": "1"})


def test_a_policy_records_only_the_prompts_and_versions_of_its_own_methods():
    kept = depended_on(SETUP, ["claim-support"], own_replies=False)
    assert (kept.prompts.keys(), kept.versions) == (
        {"read", "system", "support-led", "contradict-led"}
        | {f"{name}{form}" for name in ("support", "contradict", "graded") for form in ("", "-several")},
        {"claim-support": "1"},
    )
    assert SETUP.prompts.keys() - depended_on(SETUP, ["mine"], True).prompts.keys() == {"grade", "harmless"}


@pytest.mark.parametrize("name", [method.name for method in list_methods() if method.name != "cross-model"])
def test_every_prompt_that_a_method_fills_is_recorded(name, monkeypatch):
    filled, fill = set(), Prompts.fill
    monkeypatch.setattr(
        Prompts, "fill", lambda own, name, *a, **f: filled.add(name) or fill(own, name, *a, **f)
    )
    reply = {
        "reply": "Answer: A\nAspirin inhibits cyclooxygenase in platelets.",
        "context": "Aspirin stops clots.",
    }
    judge = ScriptedModel(lambda _: "Yes")
    row = assess(QUESTION.model_copy(update=reply), scripted_model(plan="None"), judge, methods=[name])
    assert filled <= depended_on(SETUP, row.scores, own_replies=False).prompts.keys()
