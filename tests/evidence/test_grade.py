import pytest

from asktwice import Question
from asktwice.testing import Entailment, ScriptedNli
from tests.support.script import STEPS, assess, scripted_model
from tests.support.server import ScriptedServer

LABELS = {
    "entailed": Entailment(1, 0, 0),
    "unrelated": Entailment(0, 1, 0),
    "contradicted": Entailment(0, 0, 1),
}


@pytest.mark.parametrize(
    ("facts", "correct"),
    [(["entailed", "unrelated"], True), (["entailed", "contradicted"], False), (["unrelated"], False)],
)
def test_nli_grades_an_open_answer_against_its_must_have_statements(facts, correct):
    nli = ScriptedNli(lambda _, hypothesis: LABELS[hypothesis])
    result = assess(Question(text="What does aspirin do?", must_have=facts), nli=nli)
    assert (result.correct, result.graded_by) == (correct, "scripted")


@pytest.mark.parametrize(("verdict", "correct"), [("Yes", True), ("No", False), ("Hard to say", None)])
def test_a_judge_grades_against_the_reference(verdict, correct):
    with ScriptedServer(lambda _: verdict) as server:
        question = Question(text="What does aspirin do?", reference=STEPS[0])
        result = assess(question, judge=f"openai:judge@{server.url}")
    assert (result.correct, result.graded_by) == (correct, None if correct is None else "openai:judge")


def test_a_duplicate_of_the_gold_option_is_correct_and_no_model_graded_it():
    result = assess(Question(text="Which?", options=["Aspirin", "Insulin", "Aspirin"], gold="C"))
    assert (result.answer, result.correct, result.graded_by) == ("A", True, None)


def test_an_unreadable_answer_is_not_a_wrong_one():
    question = Question(text="Which?", options=["Aspirin", "Insulin"], gold="B")
    result = assess(question, scripted_model(answer="Answer: A. Insulin"))
    assert (result.answer, result.correct, result.decision) == (None, None, "review")
