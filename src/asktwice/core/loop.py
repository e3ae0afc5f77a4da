"""One background event loop for all model work.

Clients and queues belong to the loop that made them. With a loop of our own, one assessor serves blocking
callers, Jupyter and any number of callers' loops alike.
"""

import asyncio
import os
import sys
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any, Generic, TypeVar

from asktwice.core.errors import CallError, Unscorable

T = TypeVar("T")

_lock = threading.Lock()
_loops: dict[int, asyncio.AbstractEventLoop] = {}


def _after_fork() -> None:
    global _lock
    _lock = threading.Lock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)


def _model_loop() -> asyncio.AbstractEventLoop:
    # By process id, because a forked child inherits the loop without its thread.
    with _lock:
        if os.getpid() not in _loops:
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name="asktwice", daemon=True).start()
        return _loops[os.getpid()]


def run_blocking(work: Coroutine[Any, Any, T]) -> T:
    """Run on the background loop and wait. Ctrl-C cancels the work."""
    future = asyncio.run_coroutine_threadsafe(work, _model_loop())
    try:
        return future.result()
    finally:
        future.cancel()


async def run_on_model_loop(work: Coroutine[Any, Any, T]) -> T:
    """Run on the background loop from any loop. Cancelling the caller cancels the work."""
    if asyncio.get_running_loop() is _model_loop():
        return await work
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, _model_loop()))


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


async def together(work: Iterable[Awaitable[T]]) -> list[T]:
    """Lets the rest finish when one fails: what they paid for is kept for the retry."""
    results = await asyncio.gather(*work, return_exceptions=True)
    failures = [result for result in results if isinstance(result, BaseException)]
    if failures:
        # A failed call outranks a mere lack of evidence, and whatever stops a run outranks both.
        raise min(failures, key=lambda each: (isinstance(each, Unscorable), isinstance(each, CallError)))
    return [result for result in results if not isinstance(result, BaseException)]
