"""What wraps a chat model: the calls that the cache needs of it, and the budget."""

import asyncio
import time
from collections.abc import Awaitable, Iterable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from asktwice.core.chat import ChatModel, Completion, Feature, Request
from asktwice.core.errors import BudgetReached
from asktwice.models.thinking import with_thinking_marked

Wrapped = TypeVar("Wrapped", bound=ChatModel)


class Backend(ChatModel, Protocol):
    """A subclass that is neither at an address nor limited to one sample a call overrides nothing."""

    @property
    def location(self) -> str:
        """Where the model is served, since two servers can give one name to different models."""
        return ""

    async def split(self, request: Request) -> list[Request]:
        """The separate calls behind a request, each of which is worth keeping if another fails."""
        return [request]

    async def variant(self, request: Request) -> list[str]:
        """What else changes the reply to this request. Empty for a plain call, so that its key holds."""
        return []


class ModelWrapper(Generic[Wrapped]):
    """Passes on all of `ChatModel`, so that a subclass holds only what it changes."""

    def __init__(self, model: Wrapped) -> None:
        self._model = model

    @property
    def name(self) -> str:
        return self._model.name

    @property
    def capacity(self) -> int:
        return self._model.capacity

    async def start(self) -> str:
        return await self._model.start()

    async def supports(self, feature: Feature) -> bool:
        return await self._model.supports(feature)

    async def complete(self, request: Request) -> list[Completion]:
        return await self._model.complete(request)

    async def close(self) -> None:
        await self._model.close()


class SuppliedModel(ModelWrapper[ChatModel], Backend):
    """A user's own model object, of which nothing but `ChatModel` is asked."""

    async def complete(self, request: Request) -> list[Completion]:
        return list(map(with_thinking_marked, await super().complete(request)))


async def all_of(calls: Iterable[Awaitable[list[Completion]]]) -> list[Completion]:
    """Run together and join in order. A failure is raised once no call is left running."""
    completions = []
    for outcome in await asyncio.gather(*calls, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
        completions += outcome
    return completions


@dataclass
class Budget:
    """Shared by all of an assessor's models. Each sample counts as a call."""

    limit: int | None = None
    spent: int = 0
    waiting: int = 0
    heard_at: float = 0.0
    """When a call last came back, or the first of those that are waiting was made."""

    @property
    def silent_seconds(self) -> float:
        return time.monotonic() - self.heard_at if self.waiting else 0.0


class MeteredModel(ModelWrapper[Backend]):
    def __init__(self, model: Backend, budget: Budget) -> None:
        super().__init__(model)
        self._budget = budget

    @property
    def location(self) -> str:
        return self._model.location

    async def split(self, request: Request) -> list[Request]:
        return await self._model.split(request)

    async def variant(self, request: Request) -> list[str]:
        return await self._model.variant(request)

    async def complete(self, request: Request) -> list[Completion]:
        budget = self._budget
        if budget.limit is not None and budget.spent + request.n > budget.limit:
            raise BudgetReached(f"The budget of {budget.limit:,} model calls is spent.")
        budget.spent += request.n
        budget.heard_at = budget.heard_at if budget.waiting else time.monotonic()
        budget.waiting += 1
        try:
            completions = await self._model.complete(request)
        finally:
            budget.waiting -= 1
        budget.heard_at = time.monotonic()
        return completions
