"""Counts the calls that reach a model, and stops them at a budget."""

from dataclasses import dataclass

from asktwice.core.chat import Completion, Request
from asktwice.core.errors import BudgetReached
from asktwice.models.backend import Backend, ModelWrapper


@dataclass
class Budget:
    """Shared by all of an assessor's models. Each sample counts as a call."""

    limit: int | None = None
    spent: int = 0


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
        return await self._model.complete(request)
