from collections import Counter

from asktwice import Assessor
from asktwice.testing import ScriptedNli
from tests.support.script import QUESTION, STEPS, assess, kind_of, scripted_model


def test_the_seven_methods_cost_no_duplicate_call():
    model, nli = scripted_model(blind="It works on platelets."), ScriptedNli()
    result = assess(model=model, nli=nli, preset="paper")
    assert len(result.scores) == 7 and None not in result.scores.values()
    each_step = dict.fromkeys(("plan", "blind", "informed", "cove", "step"), len(STEPS))
    assert Counter(map(kind_of, model.requests)) == {"answer": 1, "sample": 1, **each_step}
    assert len(set(model.requests)) == len(model.requests)
    assert len(set(nli.pairs)) == len(nli.pairs) > 0


def test_each_method_is_charged_what_it_would_cost_alone():
    together = assess(methods=["paper"], preset="paper").usage
    assert together.calls == 1 + 5 + 5 * len(STEPS)
    for name, cost in together.by_method.items():
        assert cost.calls == assess(methods=[name], preset="paper").usage.calls, name


async def test_a_method_added_later_reuses_the_evidence():
    model = scripted_model()
    async with Assessor(model, nli=ScriptedNli(), methods=["two-phase"]) as first:
        earlier = await first.assess_async(QUESTION)
        model.requests.clear()
        later = await first.replace(methods=["two-phase", "cove"]).assess_async(QUESTION, previous=earlier)
    assert {kind_of(request) for request in model.requests} == {"cove"}
    assert later.scores == {**earlier.scores, "cove": 0}


def test_the_seed_of_the_samples_comes_from_the_question_and_the_setting():
    def seed(question, **settings):
        model = scripted_model()
        assess(question, model, methods=["lexical-similarity"], **settings)
        return next(request.seed for request in model.requests if request.temperature)

    assert seed(QUESTION) == seed(QUESTION.model_copy(update={"id": "7", "gold": "A"}))
    assert len({seed(QUESTION), seed(QUESTION, seed=1), seed("What causes gout?")}) == 3
