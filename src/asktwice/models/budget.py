"""Counts every call to a chat model against a budget."""

import time
from dataclasses import dataclass

from asktwice.core.chat import ChatModel, Completion, Feature, Request
from asktwice.core.errors import BudgetReached
from asktwice.models.thinking import with_thinking_marked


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


class MeteredModel:
    """Wraps each of our models, and a user's own object, of which nothing but `ChatModel` is asked."""

    def __init__(self, model: ChatModel, budget: Budget) -> None:
        self.name, self._model, self._budget = model.name, model, budget

    @property
    def capacity(self) -> int:
        return self._model.capacity

    async def start(self) -> str:
        return await self._model.start()

    async def supports(self, feature: Feature) -> bool:
        return await self._model.supports(feature)

    async def close(self) -> None:
        await self._model.close()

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
        return list(map(with_thinking_marked, completions))
