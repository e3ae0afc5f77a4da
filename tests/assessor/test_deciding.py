import asyncio
import re
from dataclasses import replace

import pytest

from asktwice import AskTwiceError, Assessor, Question
from asktwice.assessor.deciding import SMALL_CHECKER
from asktwice.calibration.policy import Policy
from asktwice.calibration.rule import Stage
from asktwice.checkers.fits import FIT_UNUSED, fit_for
from asktwice.checking.deciding import NO_SOURCES
from asktwice.core import defaults
from asktwice.core.errors import CallError
from asktwice.core.setup import Setup
from asktwice.testing import Completion, Entailment, ScriptedModel, ScriptedNli
from tests.support.reading import reader
from tests.support.script import DOUBTFUL_STEP, QUESTION, STEPS, assess, doctor, scripted_model

OPEN = Question(text="How does aspirin work?")
DEFAULT = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"


def judged(question, model=None, **settings):
    return assess(question, model, threshold=None, **settings)


def replying(reply):
    return OPEN.model_copy(update={"reply": reply})


def saying(reply, **replies):
    """The model's own reply, which its belief may accept."""
    return judged(OPEN, scripted_model(answer=reply, **replies))


def sure_of(option, chance, name="scripted"):
    """A model that gives this option this probability, under whatever letter it stands."""

    def answer(request):
        letters = dict(re.findall(r"^([A-Z])\. (.+)", request.messages[-1].content, re.M))
        chosen = next((letter for letter, text in letters.items() if text == option), option)
        rest = (1 - chance) / (len(request.choices) - 1)
        chances = {label: chance if label == chosen else rest for label in request.choices}
        return Completion(f"Answer: {chosen}\nExplanation:\n1. {DOUBTFUL_STEP}", choice_probabilities=chances)

    model = scripted_model(answer=answer)
    model.name = name
    return model


def test_by_default_no_call_is_paid_for_a_score_that_decides_nothing():
    assert set(judged(OPEN).scores) == {"claim-belief"}
    assert set(judged(QUESTION).usage.by_call) == {"reply", "option-shuffle"}


def test_a_sure_choice_is_accepted_though_two_phase_doubts_it_and_the_accept_says_what_it_rests_on():
    result = judged(QUESTION, sure_of("Aspirin", 0.99), methods=["two-phase", "built-in"])
    assert (result.decision, result.calibrated, result.scores["two-phase"]) == ("accept", False, 1)
    assert "scripted" in result.notes[0] and "against no source" in result.notes[0]
    assert "The explanation played no part" in result.notes[1]


def test_an_unsure_choice_goes_to_review_in_one_plain_sentence():
    assert judged(QUESTION, sure_of("Aspirin", 0.6)).reasons == [
        "The model gives the answer A a probability of 60% over several orders of the options, "
        "and 95% is needed."
    ]


def test_a_choice_made_by_its_letter_goes_to_review_with_or_without_probabilities():
    by_letter = Completion("Answer: A", choice_probabilities={"A": 1.0, "B": 0.0, "C": 0.0})
    for model in (scripted_model(answer=by_letter), scripted_model()):
        assert judged(QUESTION, model).decision == "review"


@pytest.mark.parametrize(
    ("question", "option"),
    [
        (Question(text="Does aspirin thin blood?", kind="yes-no"), "yes"),
        (Question(text="Which thins blood?", options=["Aspirin", "Insulin", "All of the above"]), "Aspirin"),
    ],
)
def test_options_that_cannot_be_reordered_are_judged_by_their_own_probability(question, option):
    sure, unsure = (judged(question, sure_of(option, chance)) for chance in (0.99, 0.7))
    assert (sure.decision, unsure.decision) == ("accept", "review")
    assert "option-probability" in sure.scores and "option-shuffle-soft" not in sure.scores


def test_a_model_with_a_fit_has_its_own_cutoff_and_a_risk():
    limit = fit_for(DEFAULT).cutoffs["option-shuffle-soft"].accept_up_to
    below, above = (judged(QUESTION, sure_of("Aspirin", 1 - limit + gap, DEFAULT)) for gap in (0.01, -0.01))
    assert (below.decision, above.decision, below.calibrated) == ("accept", "review", False)
    assert 0 < below.risk <= above.risk < 1


def test_an_open_answer_is_judged_by_its_claims_and_the_reason_quotes_the_one_in_doubt():
    result = saying(f"Great question! {STEPS[0]} {DOUBTFUL_STEP}")
    assert [claim.status for claim in result.claims] == ["consistent", "doubted"]
    assert result.reasons == [f"The checker doubts “{DOUBTFUL_STEP[:-1]}”."]
    assert result.claims[1].blind_answer == "It filters lymph."
    assert "doubtful" not in result.without_text().model_dump_json()


@pytest.mark.parametrize("name", ["scripted", "openai:llama-70b"])
@pytest.mark.parametrize("methods", [[], ["two-phase"], ["all"]])
def test_with_no_source_a_fact_in_another_models_reply_is_never_accepted(name, methods):
    model = scripted_model()
    model.name = name
    result = judged(replying(STEPS[0]), model, methods=methods)
    assert (result.decision, result.grounded, result.faithfulness) == ("review", False, None)
    assert NO_SOURCES in result.reasons


def test_with_no_source_another_models_choice_is_never_accepted():
    supplied = QUESTION.model_copy(update={"reply": "Answer: A"})
    assert judged(supplied, sure_of("Aspirin", 0.99)).reasons == [NO_SOURCES]


def test_doubts_still_rank_the_claims_of_a_reply_that_cannot_be_accepted():
    sound, doubtful = judged(replying(f"{STEPS[0]} {DOUBTFUL_STEP}")).claims
    assert sound.doubt < doubtful.doubt


def test_a_threshold_that_the_user_chose_may_accept_and_says_that_a_small_checker_misses_errors():
    result = assess(replying(STEPS[0]), threshold=0)
    assert result.decision == "accept" and SMALL_CHECKER in result.notes
    assert SMALL_CHECKER not in assess(OPEN, threshold=0).notes


@pytest.mark.parametrize(("dose", "decision"), [("4 g", "accept"), ("40 g", "review")])
@pytest.mark.parametrize("is_supplied", [False, True])
def test_with_sources_the_explanation_of_a_choice_counts(dose, decision, is_supplied):
    reply = f"Answer: A\nExplanation:\n1. The maximum dose of paracetamol is {dose} a day."
    choose, shown = sure_of("Paracetamol", 0.99)._respond, []

    def respond(request):
        if "Yes" in request.choices:
            return reader(lambda _, claim: shown.append(claim) or 0.99)._respond(request)
        return replace(choose(request), text=choose(request).text[:9] + reply[9:])

    question = Question(
        text="Which drug relieves pain?",
        options=["Paracetamol", "Insulin"],
        context="Paracetamol relieves pain. The maximum dose of paracetamol is 4 g a day.",
        reply=reply if is_supplied else None,
    )
    result = judged(question, ScriptedModel(respond))
    assert (result.decision, result.grounded) == (decision, True)
    assert "Paracetamol" in shown and result.claims[0].text == "Answer: A"


def test_500_believed_claims_are_checked_and_accepted_and_one_false_one_among_them_is_found():
    lines = [f"- Aspirin inhibits the enzyme of type {number} in platelets." for number in range(500)]
    sound = saying("\n".join(lines))
    assert (len(sound.claims), sound.decision) == (500, "accept")
    assert saying("\n".join([*lines, f"- {DOUBTFUL_STEP}"])).decision == "review"


def test_a_reply_past_the_limit_on_claims_is_refused_before_any_call():
    long = replying("Aspirin thins the blood. " * 1001)
    with Assessor(model := scripted_model(), nli=ScriptedNli()) as assessor:
        with pytest.raises(AskTwiceError, match="1,000"):
            assessor.check(long)
        assert (assessor.assess(long).decision, model.requests) == ("review", [])


def test_without_probabilities_the_verdict_is_graded_and_the_result_says_so():
    def checker(verdict):
        def respond(request):
            is_graded = "how sure you are" in request.messages[-1].content
            said = doctor([message._asdict() for message in request.messages])
            return f"{said}, {verdict}" if is_graded else said

        return ScriptedModel(respond, logprobs=False)

    certain, unsure = (judged(OPEN, checker(grade)) for grade in ("certain", "unsure"))
    assert judged(OPEN, checker("not entirely certain")).decision == "review"
    assert (certain.decision, unsure.decision) == ("accept", "review")
    assert any("graded words" in note for note in certain.notes)


def test_a_blind_answer_that_refers_to_a_doctor_bears_only_on_such_advice():
    model = scripted_model(blind="Consult your doctor.")
    result = judged(replying(f"Talk to your doctor before you stop aspirin. {STEPS[0]}"), model)
    assert [claim.status for claim in result.claims] == ["consistent", "unchecked"]


@pytest.mark.parametrize("name", ["scripted", DEFAULT])
def test_no_agreement_outweighs_the_checkers_calling_a_claim_false(name):
    model = scripted_model(
        step=Completion("False", choice_probabilities={"True": 0.01, "False": 0.99}),
        cove=Completion("Yes", choice_probabilities={"Yes": 0.9999, "No": 0.0001}),
    )
    model.name = name
    assert [claim.status for claim in judged(replying(STEPS[0]), model).claims] == ["doubted"]


@pytest.mark.parametrize(
    ("name", "claim", "true", "is_asked"),
    [
        ("SmolLM3-3B", "Aspirin inhibits platelets.", 0.9999, False),
        ("SmolLM3-3B", "Aspirin inhibits platelets.", 0.9, True),
        ("SmolLM3-3B", "Aspirin inhibits platelets.", 0.01, True),
        ("SmolLM3-3B", "Aspirin is given at 810 mg.", 0.9999, True),
        ("SmolLM3-3B", "Aspirin is given twice a day.", 0.9999, True),
        ("SmolLM3-3B", "Double the dose of metformin in renal failure.", 0.9999, True),
        ("SmolLM3-3B", "每天服用五百毫克。", 0.9999, True),
        ("SmolLM2-1.7B-Instruct", "Aspirin inhibits platelets.", 1, True),
        ("unfitted", "Aspirin inhibits platelets.", 1, True),
    ],
)
def test_only_a_sure_verdict_of_a_fitted_checker_on_no_number_spares_the_blind_question(
    name, claim, true, is_asked
):
    model = scripted_model(
        step=lambda _: Completion("", choice_probabilities={"True": true, "False": 1 - true})
    )
    model.name = name
    [found] = assess(replying(claim), model, threshold=None, methods=["built-in"]).claims
    assert (found.blind_answer is not None, len(model.requests) > 1) == (is_asked, is_asked)
    assert is_asked or found.status == "consistent"


@pytest.mark.parametrize(
    ("nli_name", "judged", "status"),
    [
        (defaults.NLI, Entailment(0.9, 0.09, 0.01), "consistent"),
        (defaults.NLI, Entailment(0.01, 0.09, 0.9), "doubted"),
        (defaults.NLI, Entailment(0.0001, 0.99, 0.0099), "doubted"),
        ("another", Entailment(0, 0.1, 0.9), "consistent"),
    ],
)
def test_the_nli_model_that_a_tiny_checker_was_fitted_with_compares_its_blind_answer(
    nli_name, judged, status
):
    true = 0.7 if nli_name == defaults.NLI else 0.9
    model = scripted_model(
        step=lambda _: Completion("", choice_probabilities={"True": true, "False": 1 - true})
    )
    nli = ScriptedNli(lambda *_: judged)
    model.name, nli.name = "SmolLM2-360M-Instruct", nli_name
    [found] = assess(replying(STEPS[0]), model, nli, threshold=None, methods=["built-in"]).claims
    assert found.status == status
    assert nli.pairs == [(f"{found.question} {found.blind_answer}", STEPS[0])] * (nli_name == defaults.NLI)


@pytest.mark.parametrize(
    ("nli_name", "has_probabilities", "is_fitted"),
    [(defaults.NLI, True, True), ("another", True, False), (defaults.NLI, False, False)],
)
def test_a_fits_risk_is_given_only_for_a_score_that_was_made_with_it(nli_name, has_probabilities, is_fitted):
    model = scripted_model(step=Completion("True", choice_probabilities={"True": 0.9, "False": 0.1}))
    model.supports = lambda _: asyncio.sleep(0, has_probabilities)
    nli = ScriptedNli()
    model.name, nli.name = "SmolLM2-360M-Instruct", nli_name
    result = assess(OPEN, model, nli, threshold=None, methods=["built-in"])
    assert result.scores["claim-belief"] is not None
    assert (result.risk is not None, FIT_UNUSED not in result.notes) == (is_fitted, is_fitted)


def test_an_answer_may_open_with_a_disclaimer_but_a_refusal_is_no_answer():
    assert saying(f"It depends. {' '.join(STEPS)}").decision == "accept"
    assert judged(replying("I do not know. That is hard to judge.")).answer is None


def failing(request):
    raise CallError("The server broke.")


@pytest.mark.parametrize(
    "fault",
    [
        {"step": failing},
        {"step": "Perhaps."},
        {"blind": "I don't know."},
        {"blind": "Yes."},
        {"plan": "", "replan": ""},
        {"answer": Completion(STEPS[0], cut_off=True)},
        {"answer": "Great question!"},
    ],
)
def test_what_could_not_be_checked_is_never_accepted(fault):
    assert judged(OPEN).decision == "accept"
    result = judged(OPEN, scripted_model(**fault))
    assert result.decision == "review" and result.reasons
    assert all(claim.doubt is None for claim in result.claims if claim.status == "unchecked")


@pytest.mark.parametrize("settings", [{"threshold": 0}, {"methods": ["two-phase"]}, {"preset": "paper"}])
def test_a_threshold_or_other_methods_decide_by_two_phase(settings):
    result = assess(QUESTION, sure_of("Aspirin", 0.99), **{"threshold": None, **settings})
    assert result.reasons[0] == "the two-phase level, 1.00, is over the threshold of 0"
    assert "option-shuffle-soft" not in result.scores


def test_no_policy_accepts_a_claim_that_the_sources_contradict_however_loose_its_limit(tmp_path):
    stages = (Stage(methods=("claim-support",), threshold=1),)
    fitted = {"kinds": ("open",), "origins": ("supplied",), "setup": Setup(), "stages": stages}
    Policy(max_error=0.2, confidence=0.95, **fitted).save(path := tmp_path / "policy.json")
    decisions = [
        judged(
            Question(reply=f"Take aspirin {dose} mg.", context="Take aspirin 81 mg."), reader(), policy=path
        )
        for dose in (81, 810)
    ]
    assert [(each.decision, each.calibrated) for each in decisions] == [("accept", True), ("review", True)]
