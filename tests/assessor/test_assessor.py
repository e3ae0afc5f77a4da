import asyncio

import pytest

from asktwice import AskTwiceError, Assessor, Question
from asktwice.core.errors import CallError
from asktwice.testing import ScriptedModel, ScriptedNli
from tests.support.script import QUESTION, STEPS, assess, kind_of, scripted_model


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        (QUESTION, "A"),
        (Question(text="Does aspirin thin blood?", kind="yes-no"), "yes"),
        ("What does aspirin do?", STEPS[0]),
    ],
)
def test_each_kind_of_question_is_answered_and_checked(question, answer):
    result = assess(question)
    assert (result.answer, result.decision) == (answer, "accept")
    assert tuple(step.statement for step in result.steps) == STEPS


def test_a_supplied_reply_is_checked_and_none_is_generated():
    model = scripted_model(conclusion="Answer: B")
    result = assess(QUESTION.model_copy(update={"reply": f"The answer is B. {STEPS[1]}"}), model)
    assert (result.answer, result.supplied_reply, result.scores["two-phase"]) == ("B", True, 0)
    assert "answer" not in map(kind_of, model.requests)


async def test_blocking_and_async_calls_agree_inside_a_running_loop():
    async with Assessor(scripted_model(), nli=ScriptedNli()) as assessor:
        results = await asyncio.gather(*(assessor.assess_async(QUESTION) for _ in range(2)))
        assert results == [assessor.assess(QUESTION)] * 2


def test_a_failed_call_costs_its_own_score_alone():
    def refuse(_):
        raise CallError("it timed out", transient=True)

    result = assess(model=scripted_model(cove=refuse), methods=["two-phase", "cove"])
    assert (result.scores["two-phase"], result.missing) == (0, {"cove": "it timed out"})
    assert (result.decision, result.retry) == ("review", True)


def test_all_means_what_the_model_allows_and_a_named_method_is_refused_instead():
    model = ScriptedModel(lambda _: "Answer: A", logprobs=False)
    scores = assess(model=model, methods=["all"]).scores
    assert "discrete-semantic-entropy" in scores and not {"semantic-entropy", "cross-model"} & {*scores}
    model.requests.clear()
    with pytest.raises(AskTwiceError, match="semantic-entropy needs log-probabilities"):
        assess(model=model, methods=["semantic-entropy"])
    assert model.requests == []


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"methods": ["two-fase"]}, "Did you mean two-phase"),
        ({"methods": ["cross-model"]}, "--verifier"),
        ({"methods": ["degree"], "samples": 2}, "--samples 3 or more"),
        ({"threshold": 1}, "threshold"),
        ({"temperature": float("nan")}, "temperature"),
        ({"preset": "papers"}, "preset"),
        ({"treshold": 0.5}, "treshold"),
    ],
)
def test_a_bad_setting_is_refused_when_the_assessor_is_made(settings, cause):
    with pytest.raises(AskTwiceError, match=cause):
        Assessor(scripted_model(), **settings)


def test_the_papers_preset_keeps_its_nli_model_unless_another_is_named():
    assert Assessor(preset="paper").setup.settings["nli"] == "microsoft/deberta-large-mnli"
    assert Assessor(preset="paper", nli="some/other").setup.settings["nli"] == "some/other"


@pytest.mark.parametrize("name", ["", "local:", "gpt-4o"])
def test_a_wrong_name_is_refused_as_it_was_typed_before_any_question(name):
    with pytest.raises(AskTwiceError, match=f'Unknown model "{name}"'):
        Assessor(name)


def test_closing_closes_each_model_once_and_none_starts_again(monkeypatch):
    closed = []

    async def close(model):
        closed.append(model)

    for kind in (ScriptedModel, ScriptedNli):
        monkeypatch.setattr(kind, "close", close)
    model, nli = scripted_model(), ScriptedNli()
    with Assessor(model, checker=model, nli=nli) as assessor:
        assessor.replace(samples=3).close()
    assert closed == [model, nli]
    for use in (assessor.start, lambda: assessor.assess(QUESTION)):
        with pytest.raises(AskTwiceError, match="closed"):
            use()
