"""Work that many may wait for, and that is done once."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Once(Generic[T]):
    """Remembers a success. After a failure, the next caller tries again."""

    def __init__(self, work: Callable[[], Awaitable[T]]) -> None:
        self._work = work
        self._lock = asyncio.Lock()
        self._done: list[T] = []

    async def __call__(self) -> T:
        if not self._done:
            async with self._lock:
                if not self._done:
                    self._done.append(await self._work())
        return self._done[0]
