"""Inspect's model under evaluation, as one of our chat models."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from inspect_ai.model import (
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageUser,
    GenerateConfig,
    Model,
    ModelOutput,
)

from asktwice.core import defaults
from asktwice.core.chat import Completion, Feature, Request
from asktwice.models.thinking import NAMES_TOKEN_LIMIT, ThinkingRoom, is_crowded_out, never_answered
from asktwice.prose.wrapping import missing_opening, shown_text

_MESSAGES = {"system": ChatMessageSystem, "user": ChatMessageUser, "assistant": ChatMessageAssistant}

# Calls go back to the sample's own loop and context, where Inspect logs, limits and retries them.
_caller: ContextVar[tuple[Model, asyncio.AbstractEventLoop]] = ContextVar("inspect_caller")


class InspectModel:
    capacity = defaults.CONCURRENCY

    def __init__(self, name: str) -> None:
        self.name = f"inspect:{name}"
        self._room = ThinkingRoom()

    @staticmethod
    @contextmanager
    def calling(model: Model) -> Iterator[None]:
        token = _caller.set((model, asyncio.get_running_loop()))
        try:
            yield
        finally:
            _caller.reset(token)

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
            cut_off=is_cut_off(output),
            prompt_tokens=sum(usage.input_tokens for usage in usages),
            completion_tokens=sum(usage.output_tokens for usage in usages),
        )


def is_cut_off(output: ModelOutput) -> bool:
    return bool(output.choices) and output.stop_reason in ("max_tokens", "model_length", "content_filter")


def _ran_out(output: ModelOutput, max_tokens: int) -> bool:
    if not output.choices or output.stop_reason != "max_tokens":
        return False
    parts = output.message.content
    apart = not isinstance(parts, str) and any(part.type == "reasoning" for part in parts)
    return is_crowded_out(
        output.completion, apart or bool(output.usage and output.usage.reasoning_tokens), max_tokens
    )
