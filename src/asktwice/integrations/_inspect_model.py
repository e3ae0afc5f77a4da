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

_MESSAGES = {"system": ChatMessageSystem, "user": ChatMessageUser, "assistant": ChatMessageAssistant}

# Calls go back to the sample's own loop and context, where Inspect logs, limits and retries them.
_caller: ContextVar[tuple[Model, asyncio.AbstractEventLoop]] = ContextVar("inspect_caller")


class InspectModel:
    capacity = defaults.CONCURRENCY

    def __init__(self, name: str) -> None:
        self.name = f"inspect:{name}"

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
        return await asyncio.gather(*(_generate(request, request.seed + draw) for draw in range(request.n)))

    async def close(self) -> None:
        """Inspect closes its own models."""


def is_cut_off(output: ModelOutput) -> bool:
    return bool(output.choices) and output.stop_reason in ("max_tokens", "model_length", "content_filter")


async def _generate(request: Request, seed: int) -> Completion:
    model, loop = _caller.get()
    messages = [_MESSAGES[role](content=content) for role, content in request.messages]
    config = GenerateConfig(max_tokens=request.max_tokens, temperature=request.temperature, seed=seed)
    call = asyncio.run_coroutine_threadsafe(model.generate(messages, config=config), loop)
    output = await asyncio.wrap_future(call)
    return Completion(
        output.completion,
        cut_off=is_cut_off(output),
        prompt_tokens=output.usage.input_tokens if output.usage else 0,
        completion_tokens=output.usage.output_tokens if output.usage else 0,
    )
