"""A scorer for Inspect (`inspect_ai`), which checks the replies of the model under evaluation."""

import asyncio
import math
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from inspect_ai.model import (
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageUser,
    GenerateConfig,
    Model,
    ModelOutput,
    get_model,
)
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import TaskState

from asktwice.assessor import Assessor
from asktwice.core import defaults
from asktwice.core.assessment import Assessment
from asktwice.core.chat import Completion, Feature, Request
from asktwice.core.errors import InputError
from asktwice.core.question import Question
from asktwice.models.thinking import NAMES_TOKEN_LIMIT, ThinkingRoom, is_crowded_out, never_answered
from asktwice.prose.wrapping import missing_opening, shown_text

__all__ = ["uncertainty"]

_MESSAGES = {"system": ChatMessageSystem, "user": ChatMessageUser, "assistant": ChatMessageAssistant}

# Calls go back to the sample's own loop and context, where Inspect logs, limits and retries them.
_caller: ContextVar[tuple[Model, asyncio.AbstractEventLoop]] = ContextVar("inspect_caller")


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
        _caller.set((evaluated, asyncio.get_running_loop()))
        assessment = await assessors[name].assess_async(question)
        if _is_cut_off(state.output):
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


class InspectModel:
    """The model under evaluation, as one of our chat models."""

    capacity = defaults.CONCURRENCY

    def __init__(self, name: str) -> None:
        self.name = f"inspect:{name}"
        self._room = ThinkingRoom()

    async def start(self) -> str:
        return self.name

    async def supports(self, feature: Feature) -> bool:
        return False

    async def complete(self, request: Request) -> list[Completion]:
        return await asyncio.gather(
            *(self._generate(request, request.seed + draw) for draw in range(request.n))
        )

    async def close(self) -> None:
        """Inspect closes its own models."""

    async def _generate(self, request: Request, seed: int) -> Completion:
        model, loop = _caller.get()
        messages = [_MESSAGES[role](content=content) for role, content in request.messages]

        async def attempt(room: int) -> tuple[ModelOutput, int]:
            limit = request.max_tokens + room
            config = GenerateConfig(max_tokens=limit, temperature=request.temperature, seed=seed)
            call = asyncio.run_coroutine_threadsafe(model.generate(messages, config=config), loop)
            return await asyncio.wrap_future(call), limit

        tried = await self._room.attempts(
            attempt,
            lambda each: _ran_out(each[0], request.max_tokens),
            lambda error: bool(NAMES_TOKEN_LIMIT.search(str(error))),
        )
        output, limit = tried[-1]
        if _ran_out(output, request.max_tokens) and not shown_text(output.completion, own=True).strip():
            raise never_answered(self.name, limit)
        usages = [each.usage for each, _ in tried if each.usage]
        return Completion(
            missing_opening(output.completion) + output.completion,
            cut_off=_is_cut_off(output),
            prompt_tokens=sum(usage.input_tokens for usage in usages),
            completion_tokens=sum(usage.output_tokens for usage in usages),
        )


def _is_cut_off(output: ModelOutput) -> bool:
    return bool(output.choices) and output.stop_reason in ("max_tokens", "model_length", "content_filter")


def _ran_out(output: ModelOutput, max_tokens: int) -> bool:
    if not output.choices or output.stop_reason != "max_tokens":
        return False
    parts = output.message.content
    apart = not isinstance(parts, str) and any(part.type == "reasoning" for part in parts)
    return is_crowded_out(
        output.completion, apart or bool(output.usage and output.usage.reasoning_tokens), max_tokens
    )
