import asyncio

import pytest

from asktwice import Assessor, Question
from asktwice.core.chat import Completion
from asktwice.testing import ScriptedNli
from tests.support.script import QUESTION, STEPS, assess, kind_of, scripted_model

VAGUE = "I would reach for the salicylate. It acts on platelets."
SEVERAL = Question(
    text="Which drugs thin the blood?", options=["Aspirin", "Insulin", "Heparin"], gold=["A", "C"]
)


def asked(model, kind="read"):
    return [request.messages[-1].content for request in model.requests if kind_of(request) == kind]


def with_reply(reply, question=QUESTION, **fields):
    return question.model_copy(update={"reply": reply, **fields})


def test_where_no_rule_can_tell_the_model_is_asked_without_the_stem_and_that_is_recorded():
    model = scripted_model(read="A")
    result = assess(with_reply(VAGUE, gold="A"), model, threshold=None)
    assert (result.answer, result.correct, result.answer_read_by) == ("A", True, model.name)
    assert asked(model) == [f"A. Aspirin\nB. Insulin\nC. Codeine\nReply: {VAGUE}"]
    assert any("No rule could tell" in note for note in result.notes)
    assert result.usage.by_call["read"].calls == 1


def test_a_yes_or_no_is_asked_for_by_letter():
    question = Question(text="Does aspirin help?", kind="yes-no", reply="The trial found it useless.")
    assert assess(question, scripted_model(read="B")).answer == "no"


@pytest.mark.parametrize(
    "said",
    [
        *("None", "None, though it mentions aspirin.", "A or B", "A salicylate", "F", ""),
        Completion("Option: A", choice_probabilities={"A": 0.6, "None": 0.4}),
    ],
)
def test_a_model_that_is_unsure_too_leaves_the_reply_unread(said):
    result = assess(with_reply(VAGUE, gold="B"), scripted_model(read=lambda _: said))
    assert (result.answer, result.correct, result.decision) == (None, None, "review")
    assert result.answer_read_by


@pytest.mark.parametrize(
    ("question", "settings"),
    [
        (with_reply("Answer: A. It acts on platelets."), {}),
        (with_reply("Answer: A or B"), {}),
        (with_reply(VAGUE, cut_off=True), {}),
        (with_reply(VAGUE), {"preset": "paper"}),
        (
            with_reply("Answer: A", samples=Question(text="x", samples=[VAGUE] * 3).samples),
            {"methods": ["answer-agreement"]},
        ),
    ],
    ids=["read", "two answers", "cut off", "paper", "samples"],
)
def test_the_model_is_not_asked_to_read_without_need(question, settings):
    model = scripted_model(read="A")
    assert assess(question, model, **settings).answer_read_by is None
    assert asked(model) == []


@pytest.mark.parametrize(("said", "answer"), [("A", "A"), ("None", None)])
def test_a_resumed_row_keeps_its_reading_and_does_not_ask_again(said, answer):
    first = assess(with_reply(VAGUE), scripted_model(read=said))
    model = scripted_model(read="B")

    async def resume(previous):
        async with Assessor(model, nli=ScriptedNli(), methods=["two-phase", "step"]) as assessor:
            return await assessor.assess_async(with_reply(VAGUE), previous=previous)

    for previous in (first, first.model_copy(update={"retry": True})):
        again = asyncio.run(resume(previous))
        assert (again.answer, again.answer_read_by) == (answer, first.answer_read_by)
    assert asked(model) == []


@pytest.mark.parametrize(
    ("letters", "answer", "correct"), [("C, A", "A,C", True), ("A", "A", False), ("A, B, C", "A,B,C", False)]
)
def test_several_right_options_are_asked_for_read_and_graded_as_a_set(letters, answer, correct):
    reply = f"Answer: {letters}\nExplanation:\n1. {STEPS[0]}\n2. {STEPS[1]}"
    model = scripted_model(answer=reply, sample=reply, conclusion="Answer: A, C")
    result = assess(SEVERAL, model, methods=["all"])
    assert model.requests[0].messages[1].content.startswith("Choose every option")
    assert (result.answer, result.correct, result.error) == (answer, correct, None)
    assert [step.statement for step in result.steps] == list(STEPS)
    assert (result.scores["answer-agreement"], result.scores["conclusion"]) == (0, 1 - correct)
    assert {"option-probability", "option-shuffle"}.isdisjoint(result.scores)


def test_a_sound_reply_with_several_options_is_accepted_by_the_built_in_rule():
    model = scripted_model(answer=f"Answer: A, C\nExplanation:\n1. {STEPS[0]}", conclusion="A, C")
    result = assess(SEVERAL, model, threshold=None)
    assert (result.decision, result.reasons) == ("accept", [])


def test_the_probability_of_one_option_says_nothing_of_a_set():
    question = with_reply("Answer: A", SEVERAL, option_probabilities={"A": 1.0})
    with Assessor("none", methods=["option-probability"]) as assessor:
        result = assessor.assess(question)
    assert result.missing == {"option-probability": "the question has several right options"}


@pytest.mark.parametrize("threshold", [0, None])
@pytest.mark.parametrize(("reply", "notes"), [("La aspirina actúa en las plaquetas.", 1), (STEPS[0], 0)])
def test_a_reply_in_another_language_says_once_that_the_english_rules_did_not_apply(reply, notes, threshold):
    result = assess(Question(text="Aspirin?", reply=reply), threshold=threshold)
    assert sum("not in English" in note for note in result.notes) == notes
