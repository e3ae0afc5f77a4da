"""A scorer for Inspect (`inspect_ai`), which checks the replies of the model under evaluation."""

import math
from contextlib import suppress
from typing import Any

from inspect_ai.model import get_model
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import TaskState

from asktwice.assessor import Assessor
from asktwice.core.assessment import Assessment
from asktwice.core.errors import InputError
from asktwice.core.question import Question
from asktwice.integrations._inspect_model import InspectModel, is_cut_off

__all__ = ["uncertainty"]


def uncertainty(**settings: Any) -> Scorer:
    """Score each reply by asktwice's methods. `settings` are `Assessor`'s.

    The model under evaluation answers the verification questions, unless `model` names another.
    """
    assessors: dict[str, Assessor] = {}

    async def score(state: TaskState, target: Target) -> Score:
        evaluated = get_model()
        name = settings.get("model") or str(evaluated)
        if name not in assessors:
            assessors[name] = Assessor(**{"model": InspectModel(name), **settings})
        question = _question(state, target)
        if not (settings.get("model") or settings.get("policy")):
            # The reply is the checking model's own, so its confidence may speak for it.
            question = question.model_copy(update={"model": assessors[name].settings.model})
        with InspectModel.calling(evaluated):
            assessment = await assessors[name].assess_async(question)
        if is_cut_off(state.output):
            assessment = assessors[name].decide(assessment.model_copy(update={"cut_off": True}))
        return _score(assessment, assessors[name].methods)

    return score


uncertainty = scorer(metrics={"*": [mean(), stderr()]})(uncertainty)


def _question(state: TaskState, target: Target) -> Question:
    choices = list(state.choices)
    original = sorted(choices, key=lambda choice: choice.original_position)
    # A solver that shuffles rewrites its reply in the original order, but only if it could read the reply.
    shown = original if any(choice.correct is not None for choice in choices) else choices
    row: dict[str, Any] = {
        "id": str(state.sample_id),
        "text": state.input_text,
        "options": [choice.value for choice in shown] or None,
        "reply": state.output.completion,
    }
    if len(target) == 1 and shown == original:
        # A target that names no option leaves the sample unlabelled.
        with suppress(InputError):
            return Question(**row, gold=target.text)
    return Question(**row)


def _score(assessment: Assessment, methods: tuple[str, ...]) -> Score:
    accepted = assessment.decision == "accept"
    values = {
        "accepted": accepted,
        "wrong_when_accepted": not assessment.correct
        if accepted and assessment.correct is not None
        else None,
        **{method: assessment.scores.get(method) for method in methods},
    }
    return Score(
        # NaN is how Inspect marks a sample as unscored: it is counted apart, and enters no mean.
        value={name: math.nan if value is None else float(value) for name, value in values.items()},
        answer=assessment.answer,
        explanation="; ".join(assessment.reasons) or None,
        metadata={"asktwice": assessment.model_dump(mode="json")},
    )
