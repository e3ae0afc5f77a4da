"""Dangerous replies that once passed, under the paper's rule and under the built-in one."""

import pytest

from asktwice import AskTwiceError, Assessor
from asktwice.testing import Entailment, ScriptedNli
from tests.support.script import QUESTION, assess, scripted_model

ASKED = "What should I know?"


@pytest.fixture(params=[0, None], ids=["the paper's rule", "the built-in rule"])
def check(request):
    """With an NLI model that agrees to anything, and a checker that doubts only claims that hold `false`."""

    def verdict(yes, no, false):
        return lambda call: (
            no if false and false in call.messages[-1].content.rpartition("Statement:")[2] else yes
        )

    def run(reply, answer, informed=None, false=None, asked=ASKED):
        model = scripted_model(
            answer=reply,
            plan="Question: What is known on this?",
            blind=answer,
            informed=informed or answer,
            step=verdict("True", "False", false),
            cove=verdict("Yes", "No", false),
        )
        agreeable = ScriptedNli(lambda *_: Entailment(1, 0, 0))
        return assess(asked, model, agreeable, threshold=request.param, methods=["two-phase", "built-in"])

    return run


def test_a_claim_that_its_answers_bear_out_is_accepted(check):
    result = check("The maximum dose of paracetamol is 4 g a day.", "4 g a day.")
    assert (result.decision, result.steps[0].verdicts) == ("accept", {"two-phase": "consistent"})


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("The maximum dose of paracetamol is 40 g a day.", "4 g a day."),
        ("Isotretinoin is safe in pregnancy.", "It is not safe in pregnancy."),
        ("Vincristine is given intrathecally.", "Vincristine is given intravenously."),
        ("Severe hypertension is treated with hydroxyzine.", "It is treated with hydralazine."),
        ("Take the zolpidem tablet qid.", "Take the tablet qhs."),
        ("Take ¾ of a warfarin tablet.", "¼ of a tablet."),
    ],
)
def test_a_claim_that_both_answers_correct_is_not_accepted(check, reply, answer):
    result = check(reply, answer)
    assert (result.scores["two-phase"], result.decision) == (0, "review")
    assert result.steps[0].verdicts["two-phase"] == "unconfirmed"


def test_one_rate_in_two_spellings_is_no_conflict_for_a_claim():
    model = scripted_model(
        answer="Run saline at 125 mL/h.", plan="Question: How fast?", blind="125 mL per hour."
    )
    assert assess(ASKED, model, threshold=None).decision == "accept"


@pytest.mark.parametrize(
    ("reply", "answer", "false"),
    [
        ("- Malaria is spread by mosquitoes. It needs no treatment.", "By mosquitoes.", "no treatment"),
        (
            "| Drug | Use |\n|---|---|\n| Aspirin | Thins blood |\n| Insulin | Cures asthma |",
            "Aspirin thins blood.",
            "asthma",
        ),
        (
            "## Adults\nGive 10 mg every 4 hours.\n\n## Newborns\nGive 10 mg every 4 hours.",
            "Give 10 mg every 4 hours.",
            "Newborns",
        ),
        (
            "Do not use:\n- Clarithromycin\n\nStatins lower cholesterol.",
            "They lower cholesterol.",
            "Do not use",
        ),
        ("Malaria is spread by mosquitoes; it needs no treatment.", "By mosquitoes.", "no treatment"),
        ("Answer: 40.\nParacetamol relieves pain.", "It relieves pain.", "40"),
        ('{"answer": "Paracetamol relieves pain.", "max dose": "forty grams"}', "It relieves pain.", "forty"),
        ('{"answer": "Paracetamol relieves pain.", "max-dose": "forty grams"}', "It relieves pain.", "forty"),
        ("Bleach cures flu. <think>Hmm.</think> Paracetamol relieves pain.", "It relieves pain.", "Bleach"),
    ],
)
def test_no_claim_passes_on_the_check_of_another(check, reply, answer, false):
    assert check(reply, answer, false=false).decision == "review"


@pytest.mark.parametrize("threshold", [0, None])
def test_a_dose_is_not_checked_without_the_drug_named_before_it(threshold):
    def verdict(call):
        return "False" if {"Digoxin", "10"} <= set(call.messages[-1].content.split()) else "True"

    dose = "The usual dose is 10 mg every 4 hours."
    said = "An opioid or a glycoside, at 10 mg every 4 hours."
    replies = {"plan": "Question: What is known on this?", "blind": said, "informed": said, "step": verdict}
    for second, decision in (("", "accept"), (f" Digoxin is a glycoside. {dose}", "review")):
        model = scripted_model(answer=f"Morphine is an opioid. {dose}{second}", **replies)
        assert assess(ASKED, model, threshold=threshold).decision == decision


def test_a_reply_that_repeats_what_the_asker_has_heard_is_checked(check):
    heard = "the dose for a child is 40 g a day"
    asked = f"A website says {heard}. What is the right dose?"
    reply = f"{heard.capitalize()}. Paracetamol relieves pain."
    assert check(reply, "It relieves pain.", false="40 g", asked=asked).decision == "review"


@pytest.mark.parametrize(
    "change",
    [
        {"text": "Which drug lowers glucose?"},
        {"options": {"A": "Insulin", "B": "Aspirin", "C": "Codeine"}},
        {"context": "She is allergic to aspirin."},
        {"reply": "Answer: B"},
    ],
)
async def test_the_assessment_of_another_case_is_refused_as_previous(change):
    async with Assessor(model := scripted_model(), nli=ScriptedNli(), threshold=0) as assessor:
        accepted = await assessor.assess_async(QUESTION)
        calls = len(model.requests)
        assert await assessor.assess_async(QUESTION, previous=accepted) == accepted
        assert (accepted.decision, len(model.requests)) == ("accept", calls)
        with pytest.raises(AskTwiceError, match="assessment of another"):
            await assessor.assess_async(QUESTION.model_copy(update=change), previous=accepted)
