"""Counts the calls that reach a model, and stops them at a budget."""

import time
from dataclasses import dataclass

from asktwice.core.chat import Completion, Request
from asktwice.core.errors import BudgetReached
from asktwice.models.backend import Backend, ModelWrapper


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
