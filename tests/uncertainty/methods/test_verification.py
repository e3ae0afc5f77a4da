import pytest

from asktwice import Assessor, Question
from asktwice.core.chat import Message
from asktwice.testing import Entailment, ScriptedModel, ScriptedNli
from tests.support.script import DOUBTFUL_STEP, QUESTION, STEPS, assess, doctor, kind_of, scripted_model

DOUBTFUL = QUESTION.model_copy(update={"text": "Which doubtful drug stops platelets clumping?"})
CREDULOUS = Entailment(0.8, 0.1, 0.1)


def reply(*steps):
    return "\n".join(["Answer: A", "Explanation:", *(f"{n}. {step}" for n, step in enumerate(steps, 1))])


@pytest.mark.parametrize("method", ["two-phase", "two-phase-soft", "cove", "step"])
def test_the_level_is_the_share_of_inconsistent_steps(method):
    assert assess(QUESTION, methods=[method]).scores[method] == 0
    assert assess(DOUBTFUL, methods=[method]).scores[method] == 0.5


@pytest.mark.parametrize("backward", [Entailment(0.4, 0.5, 0.1), Entailment(0.1, 0.1, 0.8)])
def test_entailment_must_be_the_top_label_in_both_directions(backward):
    nli = ScriptedNli(lambda premise, _: CREDULOUS if "blood" in premise else backward)
    model = scripted_model(blind="It acts on blood platelets.")
    scores = assess(model=model, nli=nli, methods=["two-phase", "two-phase-soft"]).scores
    assert scores["two-phase"] == 1
    assert scores["two-phase-soft"] == pytest.approx(1 - (0.8 + backward.entailment) / 2)


@pytest.mark.parametrize(
    ("blind", "informed", "level"),
    [
        ("500 mg a day.", "50 mg a day.", 1),
        ("500 mg a day.", "500 mcg a day.", 1),
        ("It is safe in pregnancy.", "It is not safe in pregnancy.", 1),
        ("0.5 g a day.", "500 mg a day.", 0),
    ],
)
def test_a_dose_or_negation_overrules_nli_except_under_the_papers_preset(blind, informed, level):
    def two_phase(**settings):
        model = scripted_model(blind=blind, informed=informed)
        return assess(model=model, nli=ScriptedNli(lambda *_: CREDULOUS), **settings).scores["two-phase"]

    assert (two_phase(), two_phase(preset="paper")) == (level, 0)


def test_steps_that_restate_the_case_or_the_verdict_are_shown_and_leave_the_denominator():
    question = Question(text="The patient has chest pain. Which drug?", options=["Aspirin", "Insulin"])
    text = reply("The patient has chest pain.", "The doubtful gland secretes bile.", "So the answer is A.")
    result = assess(question, scripted_model(answer=text))
    assert [step.skipped for step in result.steps] == [
        "it only restates the case",
        None,
        "it only states the answer",
    ]
    assert result.scores["two-phase"] == 1
    assert assess(question, scripted_model(answer=text), preset="paper").scores["two-phase"] == 1 / 3


def test_a_repeated_step_counts_once():
    result = assess(model=scripted_model(answer=reply(STEPS[0], DOUBTFUL_STEP, STEPS[0], STEPS[0])))
    assert [step.skipped for step in result.steps] == [None, None, *["it repeats an earlier step"] * 2]
    assert result.scores["two-phase"] == 0.5


def test_a_question_that_gives_away_its_answer_is_planned_again():
    leading = "Does aspirin inhibit cyclooxygenase in platelets?"
    model = scripted_model(answer=reply(STEPS[0]), plan=leading)
    assert assess(model=model).steps[0].question == "What does aspirin do?"
    model.requests.clear()
    assert assess(model=model, preset="paper").steps[0].question == leading
    assert "replan" not in map(kind_of, model.requests)

    stubborn = assess(model=scripted_model(answer=reply(STEPS[0]), plan=leading, replan=leading))
    assert (stubborn.scores["two-phase"], stubborn.decision) == (0, "review")


def test_an_explanation_past_the_limit_of_steps_is_missing_before_any_check():
    model = scripted_model(answer=reply(*(f"Enzyme {n} makes bile." for n in range(51))))
    assert "the limit is 50" in assess(model=model).missing["two-phase"]
    assert len(model.requests) == 1


def test_an_open_questions_report_on_the_patient_is_skipped():
    model = scripted_model(answer=f"{STEPS[0]} The patient has chest pain.")
    result = assess("The patient has chest pain. What helps?", model)
    assert [step.skipped for step in result.steps] == [None, "it only restates the case"]


@pytest.mark.parametrize("verdict", ["So A is the best first drug.", "Aspirin is the correct antiplatelet."])
def test_the_conclusion_is_drawn_without_a_step_that_names_the_verdict(verdict):
    seen = []
    model = scripted_model(
        answer=reply(STEPS[0], verdict), conclusion=lambda asked: seen.append(asked) or "A"
    )
    assess(model=model, methods=["conclusion"])
    assert STEPS[0] in seen[0].messages[-1].content and verdict not in seen[0].messages[-1].content


async def test_every_check_knows_what_the_user_said_earlier_and_not_what_the_model_did():
    seen = {}

    def respond(request):
        seen[kind_of(request)] = request.messages[-1].content
        return doctor([message._asdict() for message in request.messages])

    history = [Message("user", "He has HAEMOPHILIA."), Message("assistant", "NOTED.")]
    methods = ["two-phase", "step", "p-true"]
    async with Assessor(ScriptedModel(respond), nli=ScriptedNli(), methods=methods) as assessor:
        await assessor.assess_async(QUESTION, history=history)
    for kind in ("blind", "informed", "step", "conclusion", "p-true"):
        assert "HAEMOPHILIA" in seen[kind] and "NOTED" not in seen[kind]
