"""The model calls behind one assessment: each is made once, when first needed, and its cost is counted."""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from contextvars import ContextVar
from typing import Any, Concatenate, ParamSpec, TypeVar

from asktwice.asking.toolkit import Toolkit
from asktwice.core.assessment import Cost
from asktwice.core.chat import ChatModel, Completion, Request
from asktwice.core.claim import Claim
from asktwice.core.errors import Unscorable

T = TypeVar("T")
P = ParamSpec("P")
C = TypeVar("C", bound="Calls")

# The kinds of call that the running piece of work depends on.
_depends_on: ContextVar[set[str]] = ContextVar("depends_on")


class SharedWork:
    """Outlives one assessment, so that the next one of the same reply does not pay again.

    It remembers successes. Use it from the models' event loop alone.
    """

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


class Calls:
    def __init__(
        self,
        tools: Toolkit,
        on_progress: Callable[[str], None] | None = None,
        shared: SharedWork | None = None,
        unfinished: bool = False,
    ) -> None:
        self.tools = tools
        self.tell = on_progress or (lambda _: None)
        self.shared = shared
        self.unfinished = unfinished
        """Whether the reply is still being written."""
        self.on_claim: Callable[[Claim], None] | None = None
        """Gets each claim as soon as it is checked."""
        self.costs: dict[str, Cost] = {}
        """By kind of call."""
        self._work: dict[Hashable, tuple[asyncio.Task[Any], set[str]]] = {}
        self._found: dict[object, dict[tuple[Any, ...], Any]] = {}

    async def once(self, key: Hashable, work: Callable[[], Awaitable[T]]) -> T:
        if key not in self._work:
            calls: set[str] = set()

            async def run() -> T:
                _depends_on.set(calls)
                return await work()

            self._work[key] = asyncio.create_task(run()), calls
        task, calls = self._work[key]
        try:
            result: T = await task
            return result
        finally:
            self.depend_on(*calls)

    async def shared_once(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """For work that `key` and the sources decide, which later checks of this reply may share."""
        return await (self.shared.once(key, work) if self.shared else work())

    def found(self, gather: Callable[..., Awaitable[T]], *arguments: Hashable) -> T | None:
        """What a `gathered` function has returned for these arguments, if it has. Starts no work."""
        return self._found.get(gather, {}).get(arguments)

    def has_found(self, gather: Callable[..., Awaitable[object]], *arguments: Hashable) -> bool:
        """Tells a result of None from no result."""
        return arguments in self._found.get(gather, {})

    def depend_on(self, *calls: str) -> None:
        _depends_on.get(set()).update(calls)

    def cost_of(self, key: Hashable) -> Cost:
        """Of all the kinds of call behind a finished piece of work."""
        return Cost.total(self.costs[call] for call in self._work[key][1] if call in self.costs)

    async def call(self, kind: str, request: Request, model: ChatModel | None = None) -> list[Completion]:
        """Ask the answering model, or another. An equal request is never made twice."""
        chosen = model or self.tools.model
        if chosen is None:
            raise Unscorable(f"the row has no {kind}, and there is no model to ask")

        async def complete() -> list[Completion]:
            completions = await self.shared_once((id(chosen), request), lambda: chosen.complete(request))
            self.depend_on(kind)
            spent = (
                Cost(calls=1, prompt_tokens=each.prompt_tokens, completion_tokens=each.completion_tokens)
                for each in completions
            )
            self.costs[kind] = Cost.total([self.costs.get(kind, Cost()), *spent])
            return completions

        return await self.once((id(chosen), request), complete)

    def close(self) -> None:
        for task, _ in self._work.values():
            task.cancel()


def gathered(
    gather: Callable[Concatenate[C, P], Awaitable[T]],
) -> Callable[Concatenate[C, P], Coroutine[Any, Any, T]]:
    """Runs once for each question and set of arguments, however many methods ask."""

    @functools.wraps(gather)
    async def remembered(calls: C, /, *args: P.args, **kwargs: P.kwargs) -> T:
        arguments = (*args, *kwargs.items())
        value = await calls.once((gather, arguments), lambda: gather(calls, *args, **kwargs))
        calls._found.setdefault(remembered, {})[arguments] = value
        return value

    return remembered
