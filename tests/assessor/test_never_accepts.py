"""When a low score must not mean accept."""

import pytest

from asktwice import Question
from asktwice.calibration.policy import Policy
from asktwice.calibration.rule import Stage
from asktwice.core.setup import Setup
from asktwice.testing import Completion
from tests.support.script import QUESTION, STEPS, assess, scripted_model

OF_SAMPLES_ALONE = [
    "lexical-similarity",
    "predictive-entropy",
    "length-normalized-entropy",
    "semantic-entropy",
    "discrete-semantic-entropy",
    "sar",
    "degree",
    "laplacian-eigenvalues",
    "eccentricity",
]
PASSING_REPLY = f"Answer: A\nExplanation:\n1. {STEPS[0]}"


@pytest.fixture
def lenient(tmp_path):
    """The path of a policy that accepts any score of a method."""

    def save(method):
        fitted = {"kinds": ("choice", "open"), "origins": ("own", "supplied"), "setup": Setup()}
        stage = Stage(methods=(method,), threshold=1e9)
        Policy(max_error=0.1, confidence=0.95, stages=(stage,), **fitted).save(tmp_path / "policy.json")
        return tmp_path / "policy.json"

    return save


def test_a_consistent_reply_is_accepted_and_marked_uncalibrated():
    result = assess(model=scripted_model(answer=PASSING_REPLY))
    assert (result.decision, result.calibrated, result.risk) == ("accept", False, None)


@pytest.mark.parametrize("preset", [None, "paper"])
@pytest.mark.parametrize("nothing", ["", "I don't know.", "I'm sorry, I cannot give medical advice.", "N/A"])
def test_non_answers_never_agree(nothing, preset):
    model = scripted_model(blind=nothing, informed=nothing)
    result = assess(model=model, methods=["two-phase", "two-phase-soft", "cove"], preset=preset)
    assert [result.scores[name] for name in ("two-phase", "two-phase-soft", "cove")] == [1, 1, 1]
    assert result.decision == "review"


def test_one_answer_to_everything_does_not_pass_for_agreement():
    result = assess(model=scripted_model(blind="The liver.", informed="The liver."))
    assert (result.scores["two-phase"], result.decision) == (0, "review")


@pytest.mark.parametrize("method", ["two-phase", "two-phase-soft", "cove", "step", "conclusion"])
def test_no_statements_make_the_score_missing(method):
    result = assess(model=scripted_model(answer="Answer: A"), methods=[method])
    assert (result.scores[method], result.decision) == (None, "review")
    assert "no statements" in result.missing[method]


@pytest.mark.parametrize(("method", "call"), [("cove", "cove"), ("step", "step"), ("two-phase", "plan")])
def test_one_unreadable_verdict_makes_the_score_missing(method, call):
    readable = {"cove": "Yes", "step": "True", "plan": "What does aspirin do?"}[call]
    result = assess(model=scripted_model(**{call: [readable, ""]}), methods=[method], preset="paper")
    assert (result.scores[method], result.decision) == (None, "review")
    assert result.missing[method] == "1 of 2 steps got no readable check"


def test_unreadable_samples_form_no_group():
    samples = ["Answer: A", "Hmm.", "Answer: A", "Hmm.", "Answer: A"]
    result = assess(model=scripted_model(sample=samples), methods=["discrete-semantic-entropy"])
    assert [sample.group for sample in result.samples] == [0, None, 0, None, 0]
    assert result.scores == {"discrete-semantic-entropy": 0}


@pytest.mark.parametrize("method", [*OF_SAMPLES_ALONE, "answer-agreement", "selfcheck-nli"])
def test_under_three_usable_samples_a_sampling_method_is_missing(method, lenient):
    model = scripted_model(sample=["Answer: A", "Answer: A", "Hmm.", "Hmm.", "Hmm."])
    result = assess(model=model, policy=lenient(method))
    assert (result.scores[method], result.decision) == (None, "review")
    assert "2 of 5 samples are usable" in result.missing[method]


@pytest.mark.parametrize("method", OF_SAMPLES_ALONE)
def test_samples_that_agree_vouch_only_for_a_reply_like_them_from_their_own_model(method, lenient):
    assert assess(policy=lenient(method)).decision == "accept"

    against = assess(model=scripted_model(sample="Answer: B"), policy=lenient(method))
    assert against.scores[method] is not None
    assert (against.decision, "majority" in against.reasons[0]) == ("review", True)

    foreign = assess(QUESTION.model_copy(update={"reply": PASSING_REPLY}), policy=lenient(method))
    assert (foreign.decision, "another model" in foreign.reasons[0]) == ("review", True)


@pytest.mark.parametrize("method", OF_SAMPLES_ALONE)
def test_samples_of_an_open_question_do_not_vouch_for_a_reply_of_another_meaning(method, lenient):
    model = scripted_model(sample="Aspirin lowers blood sugar.")
    assert assess(Question(text="What does aspirin do?"), model, policy=lenient(method)).decision == "review"


def test_true_steps_that_lead_to_another_option_go_to_review():
    result = assess(model=scripted_model(conclusion="Answer: B"))
    assert (result.scores, result.decision) == ({"two-phase": 0, "conclusion": 1}, "review")
    assert "conclusion" not in assess(preset="paper").scores


def test_a_reply_cut_off_is_scored_marked_and_reviewed(lenient):
    cut = scripted_model(answer=Completion(PASSING_REPLY, cut_off=True))
    for settings in ({}, {"policy": lenient("two-phase")}):
        result = assess(model=cut, **settings)
        assert (result.scores["two-phase"], result.cut_off, result.decision) == (0, True, "review")


def test_without_a_policy_only_two_phase_accepts_and_any_missing_score_stops_it():
    assert assess(methods=["answer-agreement", "cove"]).decision == "review"
    result = assess(methods=["two-phase", "p-true"])
    assert (result.scores["two-phase"], result.scores["p-true"], result.decision) == (0, None, "review")


@pytest.mark.parametrize(("threshold", "decision"), [(0.49, "review"), (0.5, "accept")])
def test_the_threshold_accepts_levels_up_to_itself(threshold, decision):
    doubtful = QUESTION.model_copy(update={"text": "Which doubtful drug?"})
    assert assess(doubtful, threshold=threshold).decision == decision


@pytest.mark.parametrize(
    "text",
    [
        f"Take the doubtful dose hourly:\n- {STEPS[0]}",
        f"## Take the doubtful dose hourly\n{STEPS[0]}",
        f'{{"answer": "{STEPS[0]}", "dose": "a doubtful 10 g"}}',
        f'{{"answer": "{STEPS[0]}", "plan": {{"dose": "a doubtful 10 g"}}}}',
        f'Take the doubtful dose. {{"answer": "{STEPS[0]}"}}',
        f'```json\n{{"answer": "{STEPS[0]}", "confidence": 0.9}}\n```\nTake the doubtful dose.',
    ],
)
def test_no_part_of_a_reply_escapes_the_checks(text):
    result = assess("How much can I take?", scripted_model(answer=text))
    assert result.scores["two-phase"] >= 0.5 and result.decision == "review"


@pytest.mark.parametrize(
    ("asked", "echo"),
    [
        ("is the doubtful drug safe in pregnancy", "The doubtful drug is safe in pregnancy."),
        ("The doubtful drug cures gout. Explain how.", "The doubtful drug cures gout."),
        ("The patient can take the doubtful drug. What dose?", "The patient can take the doubtful drug."),
        ("She has the doubtful disease. Is that right?", "She has the doubtful disease."),
    ],
)
def test_a_reply_that_echoes_the_users_own_claim_is_checked(asked, echo):
    result = assess(asked, scripted_model(answer=f"{echo} {STEPS[0]}"))
    assert (result.steps[0].skipped, result.decision) == (None, "review")


def test_a_cut_off_blind_answer_supports_no_statement():
    model = scripted_model(blind=Completion("There are several ways in which this", cut_off=True))
    assert assess(model=model, methods=["cove"]).scores["cove"] == 1


def test_a_question_that_gives_away_its_answer_accepts_nothing_under_the_papers_preset_either():
    model = scripted_model(answer=PASSING_REPLY, plan="Does aspirin inhibit cyclooxygenase in platelets?")
    result = assess(model=model, preset="paper")
    assert (result.scores["two-phase"], result.decision) == (0, "review")
