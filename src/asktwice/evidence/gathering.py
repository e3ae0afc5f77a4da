"""One object for each question, which gathers lazily, remembers, and keeps count of the cost."""

import asyncio
import functools
import hashlib
from collections.abc import Awaitable, Callable, Coroutine, Hashable, Iterable, Sequence
from contextvars import ContextVar
from typing import Any, Concatenate, ParamSpec, TypeVar

from asktwice.core.assessment import Assessment, Cost
from asktwice.core.chat import ChatModel, Completion, Message, Request
from asktwice.core.errors import Unscorable
from asktwice.core.question import Question
from asktwice.evidence.toolkit import Toolkit

T = TypeVar("T")
P = ParamSpec("P")

# The kinds of call that the running piece of work depends on.
_depends_on: ContextVar[set[str]] = ContextVar("depends_on")


class Evidence:
    def __init__(
        self,
        question: Question,
        tools: Toolkit,
        previous: Assessment | None = None,
        history: Sequence[Message] = (),
        on_progress: Callable[[str], None] | None = None,
    ) -> None:
        self.question = question
        self.tools = tools
        self.history = tuple(history)
        self.tell = on_progress or (lambda _: None)
        self.record = previous.model_copy(deep=True) if previous else Assessment()
        """Filled in as evidence arrives. What it holds already is not gathered again."""
        self._work: dict[Hashable, tuple[asyncio.Task[Any], set[str]]] = {}

    @functools.cached_property
    def case(self) -> Question:
        """The question as the checks see it. What the user said earlier in a chat is its context too."""
        said = [turn.content for turn in self.history if turn.role != "assistant"]
        context = "\n".join(filter(None, [*said, self.question.context]))
        return self.question.model_copy(update={"context": context}) if said else self.question

    @functools.cached_property
    def seed(self) -> int:
        """From the question alone, so that neither order nor worker changes a sample."""
        question = self.question
        content = ascii((self.tools.settings.seed, question.text, question.options, question.context))
        return int.from_bytes(hashlib.sha256(content.encode()).digest()[:4]) >> 2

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

    def depend_on(self, *calls: str) -> None:
        _depends_on.get(set()).update(calls)

    def cost_of(self, key: Hashable) -> Cost:
        """Of all the kinds of call behind a finished piece of work."""
        by_call = self.record.usage.by_call
        return Cost.total(by_call[call] for call in self._work[key][1] if call in by_call)

    async def call(self, kind: str, request: Request, model: ChatModel | None = None) -> list[Completion]:
        """Ask the answering model, or another. An equal request is never made twice."""
        chosen = model or self.tools.model
        if chosen is None:
            raise Unscorable(f"the row has no {kind}, and there is no model to ask")

        async def complete() -> list[Completion]:
            completions = await chosen.complete(request)
            self.depend_on(kind)
            cost = self.record.usage.by_call.setdefault(kind, Cost())
            cost.calls += len(completions)
            cost.prompt_tokens += sum(completion.prompt_tokens for completion in completions)
            cost.completion_tokens += sum(completion.completion_tokens for completion in completions)
            return completions

        return await self.once((id(chosen), request), complete)

    def close(self) -> None:
        for task, _ in self._work.values():
            task.cancel()


def gathered(
    gather: Callable[Concatenate[Evidence, P], Awaitable[T]],
) -> Callable[Concatenate[Evidence, P], Coroutine[Any, Any, T]]:
    """Runs once for each question and set of arguments, however many methods ask."""

    @functools.wraps(gather)
    async def remembered(evidence: Evidence, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await evidence.once((gather, args, *kwargs.items()), lambda: gather(evidence, *args, **kwargs))

    return remembered


async def together(work: Iterable[Awaitable[T]]) -> list[T]:
    """Lets the rest finish when one fails: what they paid for is kept for the retry."""
    results = await asyncio.gather(*work, return_exceptions=True)
    failures = [result for result in results if isinstance(result, BaseException)]
    if failures:
        # A failed call outranks a mere lack of evidence, and whatever stops a run outranks both.
        raise min(
            failures, key=lambda failure: (isinstance(failure, Unscorable), hasattr(failure, "transient"))
        )
    return [result for result in results if not isinstance(result, BaseException)]
