"""What the cache needs from a chat model, beyond what users' own model objects provide."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import Generic, Protocol, TypeVar

from asktwice.core.chat import ChatModel, Completion, Feature, Request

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


async def all_of(calls: Iterable[Awaitable[list[Completion]]]) -> list[Completion]:
    """Run together and join in order. A failure is raised once no call is left running."""
    completions = []
    for outcome in await asyncio.gather(*calls, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
        completions += outcome
    return completions
