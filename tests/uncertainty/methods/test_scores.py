"""The sampling, agreement and confidence methods, on replies whose scores can be worked out."""

import json
import math

import pytest

from asktwice import Assessor, Question
from asktwice.testing import Completion, Entailment, ScriptedNli
from tests.support.script import QUESTION, assess, scripted_model
from tests.support.server import ScriptedServer


def score(method, question=QUESTION, nli=None, **replies):
    result = assess(question, scripted_model(**replies), nli, methods=[method])
    return result.missing.get(method, result.scores[method])


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("predictive-entropy", "predictive_entropy"),
        ("length-normalized-entropy", "length_normalised_entropy"),
        ("semantic-entropy", "semantic_entropy_weighted_length_normalised"),
        ("discrete-semantic-entropy", "semantic_entropy_discrete"),
        ("degree", "degree"),
        ("laplacian-eigenvalues", "laplacian_eigenvalue_sum"),
        ("eccentricity", "eccentricity"),
    ],
)
def test_a_method_gives_its_formulas_reference_value_on_recorded_samples(shared, method, expected):
    cases = json.loads((shared / "cases/formula-values.json").read_text(encoding="utf-8"))["cases"]
    case = next(case for case in cases if case["id"] == "known-good")
    texts = [f"Answer: {'ABC'[group]}. Sample {n}" for n, group in enumerate(case["cluster_ids"])]
    samples = [{"text": t, "logprobs": p} for t, p in zip(texts, case["token_logprobs"], strict=True)]
    question = Question(text="Which?", options=["Aspirin", "Insulin", "Codeine"], reply="A", samples=samples)

    def judge(premise, hypothesis):
        entails = case["entailment"][texts.index(premise)][texts.index(hypothesis)]
        return Entailment(entails, 1 - entails, 0)

    for preset in (None, "paper"):
        with Assessor("none", nli=ScriptedNli(judge), methods=[method], preset=preset) as assessor:
            assert assessor.assess(question).scores[method] == pytest.approx(case["expected"][expected])


def test_identical_samples_are_fully_similar_in_any_script():
    assert score("lexical-similarity", Question(text="?"), sample="阿司匹林抑制血小板聚集。") == 0


def test_answer_agreement_leaves_unreadable_samples_out():
    assert score("answer-agreement", sample=["Answer: A", "Answer: B", "Answer: A", "Answer: A", ""]) == 0.25


def test_option_probability_is_of_the_chosen_option_not_of_the_top_one():
    reply = Completion("Answer: B", choice_probabilities={"A": 0.6, "B": 0.3, "C": 0.1})
    assert score("option-probability", answer=reply) == pytest.approx(0.7)
    assert score("option-probability") == "there are no option probabilities"


def test_p_true_needs_a_probability_and_never_takes_the_word_for_one():
    verdict = Completion("True", choice_probabilities={"True": 0.8, "False": 0.2})
    assert score("p-true", **{"p-true": verdict}) == pytest.approx(0.2)
    assert score("p-true") == "the verdict came with no probabilities"


def test_verbalized_confidence_is_missing_where_none_is_stated():
    assert score("verbalized-confidence") == pytest.approx(0.1)
    assert score("verbalized-confidence", confidence="Quite sure.") == "the model stated no confidence"


def test_perplexity_and_token_entropy_are_of_the_models_own_reply():
    reply = Completion("Answer: A", logprobs=[-1.0, -3.0], token_entropies=[0.5, 1.5])
    assert score("perplexity", answer=reply) == pytest.approx(math.exp(2))
    assert score("mean-token-entropy", answer=reply) == 1
    supplied = QUESTION.model_copy(update={"reply": "Answer: A"})
    assert "another model wrote" in score("perplexity", supplied, answer=reply)


def test_option_shuffle_tells_a_choice_of_text_from_a_choice_of_letter():
    def aspirin(request):
        return f"Answer: {request.messages[-1].content.partition('. Aspirin')[0][-1]}"

    assert (score("option-shuffle", answer=aspirin), score("option-shuffle")) == (0, 1)
    pointing = Question(text="Which?", options=["Aspirin", "Codeine", "All of the above"])
    assert "refers to the others" in score("option-shuffle", pointing)


@pytest.mark.parametrize(
    "listed",
    [
        "\nAnswer Choices: (A) Aspirin (B) Insulin (C) Codeine",
        "\nA. Aspirin\nB. Insulin\nC. Codeine",
        " 1) Aspirin, 2) Insulin, 3) Codeine.",
    ],
)
def test_a_stem_that_repeats_its_options_is_not_shuffled_against_them(listed):
    model, options = scripted_model(), ["Aspirin", "Insulin", "Codeine"]
    assess(Question(text=f"Which drug?{listed}", options=options), model, methods=["option-shuffle"])
    _, *shuffled = (request.messages[-1].content for request in model.requests)
    assert [(prompt.count("Aspirin"), "Which drug?\n" in prompt) for prompt in shuffled] == [(1, True)] * 2
    inside = Question(text=f"Of these:{listed}\nwhich stops clots?", options=options)
    assert "gives the options their letters" in score("option-shuffle", inside)


def test_soft_shuffle_follows_the_chosen_text_through_each_order_with_the_same_calls():
    def likes_the_first_letter(request):
        return Completion("Answer: A", choice_probabilities={"A": 0.7, "B": 0.2, "C": 0.1})

    model = scripted_model(answer=likes_the_first_letter)
    result = assess(model=model, methods=["option-shuffle", "option-shuffle-soft"])
    assert result.scores["option-shuffle-soft"] == pytest.approx(1 - (0.7 + 0.1 + 0.2) / 3)
    assert result.usage.calls == 3


def test_selfcheck_is_the_mean_contradiction_of_the_steps_by_the_samples():
    nli = ScriptedNli(lambda _, step: Entailment(0.1, 0.6, 0.3) if "Aspirin" in step else Entailment(1, 0, 0))
    assert score("selfcheck-nli", nli=nli) == pytest.approx(0.75 / 2)


def test_cross_model_is_the_share_of_other_models_that_differ():
    with ScriptedServer() as agreeing, ScriptedServer(lambda _: "Answer: B") as differing:
        verifiers = [f"openai:one@{agreeing.url}", f"openai:two@{differing.url}"]
        assert assess(methods=["cross-model"], verifiers=verifiers).scores == {"cross-model": 0.5}
