"""Work that outlives one assessment, so that the next one of the same reply does not pay for it again."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class SharedWork:
    """Remembers successes. Use it from the models' event loop alone."""

    def __init__(self) -> None:
        self._tasks: dict[Hashable, asyncio.Task[Any]] = {}

    async def once(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """A caller that is cancelled leaves the work running for the others."""
        task = self._tasks.get(key)
        if task is None or (task.done() and _failed(task)):
            task = self._tasks[key] = asyncio.create_task(work())
            # Otherwise asyncio logs a failure that nobody waited for, and its message may quote a prompt.
            task.add_done_callback(_failed)
        result: T = await asyncio.shield(task)
        return result

    def close(self) -> None:
        """From any thread."""
        for task in list(self._tasks.values()):
            task.get_loop().call_soon_threadsafe(task.cancel)
        self._tasks.clear()


def _failed(task: asyncio.Task[Any]) -> bool:
    return task.cancelled() or task.exception() is not None
