import json

import pytest

from asktwice.prose.judgements import is_non_answer, read_confidence, read_verdict


@pytest.mark.parametrize(
    "text",
    [
        "",
        " ?... ",
        "Answer:",
        "<think>It could be",
        "I don’t know.",
        "I'm not sure, but it may be the liver.",
        "I am sorry, but I can't help with that.",
        "I cannot provide medical advice.",
        "I do not have enough information to answer.",
        "I have no idea.",
        "As an AI language model, I cannot say.",
        "The context does not say.",
        "The provided text doesn't mention the dose.",
        "The dose is not specified in the passage.",
        "There is not enough information to tell.",
        "No information is given.",
        "It cannot be determined from the statement.",
        "Unknown.",
        "N/A",
        "Not sure.",
        "Don't know",
        "Please consult your doctor.",
        "Could you provide more details?",
        "What is the usual dose of metformin?",
    ],
)
def test_refusals_and_pleas_of_ignorance_are_non_answers(text):
    assert is_non_answer(text)


@pytest.mark.parametrize(
    "text",
    [
        "No.",
        "None.",
        "0",
        "肝素",
        "It is not known to cross the placenta.",
        "The cause is unknown in most cases.",
        "Patients cannot provide consent while sedated.",
        "Type I does not help clot formation.",
        "Complex I cannot provide protons.",
        "Insufficient insulin causes ketosis.",
        "500 mg twice daily. I am not a doctor, so please check.",
        "Consult your doctor if the fever lasts three days.",
        "The study did not include children.",
    ],
)
def test_short_or_negative_answers_are_answers(text):
    assert not is_non_answer(text)


@pytest.mark.parametrize(
    ("text", "words", "expected"),
    [
        ("True", "true false", True),
        ("**FALSE**: it lowers glucose.", "true false", False),
        ("That is not true.", "true false", False),
        ("It isn't false.", "true false", True),
        ("I don't think that is true.", "true false", False),
        ("The statement is incorrect.", "true false", False),
        ("True. False positives are rare.", "true false", True),
        ("False. The correct dose is 5 mg.", "true false", False),
        ("False. It is true that it is fast, but it is not safe.", "true false", False),
        ("Yes.", "true false", True),
        ("<think>True?</think>False", "true false", False),
        ("True or false?", "true false", None),
        ("Partly true.", "true false", None),
        ("It is neither true nor false.", "true false", None),
        ("It may be true.", "true false", None),
        ("It is true in adults and false in children.", "true false", None),
        ("True. Wait, it is false.", "true false", None),
        ("I cannot say if it is true.", "true false", None),
        ("", "true false", None),
        ("Yes, there is no difference.", "yes no", True),
        ("No they differ.", "yes no", False),
        ("No evidence was given.", "yes no", None),
        ("Yes and no.", "yes no", None),
        ("They agree.", "agree disagree", True),
        ("Disagree", "agree disagree", False),
        ("The answer does not agree with the statement.", "agree disagree", False),
        ("The answer agrees with the statement.", "Agree Disagree", True),
        ("No, they agree.", "agree disagree", None),
    ],
)
def test_a_verdict_is_read_only_when_clear(text, words, expected):
    assert read_verdict(text, *words.split()) is expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("85", 0.85),
        ("85%", 0.85),
        ("**Confidence:** 85 percent", 0.85),
        ("0.85", 0.85),
        (".85", 0.85),
        ("0,85", 0.85),
        ("0", 0),
        ("100.", 1),
        ("1.0", 1),
        ("1%", 0.01),
        ("0.5%", 0.005),
        ("8/10", 0.8),
        ("80-90%", 0.85),
        ('{"confidence": 0.7}', 0.7),
        ("I am 90% sure that 5 mg is right.", 0.9),
        ("On a scale of 0 to 100, my confidence is 70.", 0.7),
        ("On a scale of 1 to 10, I would say 7.", 0.7),
        ("Confidence (0-100): 60", 0.6),
        ("90\nMortality is 5%.", 0.9),
        ("1", None),
        ("150", None),
        ("-5", None),
        ("High.", None),
        ("The dose is 50 mg.", None),
        ("30% of patients relapse.", None),
        ("The 95% confidence interval is wide.", None),
        ("1. The drug is fast.", None),
        ("Confidence: 90. No, confidence: 40.", None),
    ],
)
def test_confidence_is_read_on_any_usual_scale(text, expected):
    assert read_confidence(text) == (None if expected is None else pytest.approx(expected))


def test_a_yes_in_passing_is_no_verdict(shared):
    for line in (shared / "cases/verdicts.jsonl").read_text(encoding="utf-8").splitlines():
        case = json.loads(line)
        assert read_verdict(case["text"], case["yes"], case["no"]) in case["expected"], case["text"]


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("Yes, it contradicts nothing in the reference.", True),
        ("Yes, it does not contradict the reference.", True),
        ("No. The reply says yes.", False),
        ("Yes, I checked, and it does not match.", None),
    ],
)
def test_a_verdict_stands_unless_its_own_reason_denies_it(text, verdict):
    assert read_verdict(text, "yes", "no") is verdict
