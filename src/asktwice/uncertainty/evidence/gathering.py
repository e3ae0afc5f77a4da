"""One object for each question, which gathers lazily, remembers, and keeps count of the cost."""

import asyncio
import functools
import hashlib
from collections.abc import Awaitable, Callable, Coroutine, Hashable, Iterable, Sequence
from contextvars import ContextVar
from typing import Any, Concatenate, ParamSpec, TypeVar

from asktwice.core.assessment import Assessment, Cost
from asktwice.core.chat import ChatModel, Completion, Message, Request
from asktwice.core.errors import CallError, Unscorable
from asktwice.core.question import Question
from asktwice.core.source import Source
from asktwice.sources.chats import sources_of
from asktwice.uncertainty.evidence.shared_work import SharedWork
from asktwice.uncertainty.evidence.toolkit import Toolkit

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
        shared: SharedWork | None = None,
        unfinished: bool = False,
    ) -> None:
        self.question = question
        self.tools = tools
        self.history = tuple(history) or question.history
        self.tell = on_progress or (lambda _: None)
        self.earlier = previous or Assessment()
        """An earlier attempt, which is only read. What it holds is not gathered again."""
        self.costs = dict(self.earlier.usage.by_call)
        """By kind of call, the earlier attempt's included."""
        self.unfinished = unfinished
        """Whether the reply is still being written."""
        self._shared = shared
        self._work: dict[Hashable, tuple[asyncio.Task[Any], set[str]]] = {}
        self._found: dict[object, dict[tuple[Any, ...], Any]] = {}

    @functools.cached_property
    def case(self) -> Question:
        """The question as the checks see it. What the user said earlier in a chat is its context too."""
        said = [turn.content for turn in self.history if turn.role != "assistant"]
        context = "\n".join(filter(None, [*said, self.question.context]))
        return self.question.model_copy(update={"context": context}) if said else self.question

    @functools.cached_property
    def sources(self) -> tuple[Source, ...]:
        """Those that come with the question. An index may add more for each claim."""
        return sources_of(self.question, self.history, self.tools.settings.passages_in)

    @property
    def has_sources(self) -> bool:
        return bool(self.sources) or self.tools.settings.sources is not None

    @functools.cached_property
    def case_hash(self) -> str:
        return _digest((self.question.context, self.history, self.question.messages)).hex()[:16]

    @functools.cached_property
    def seed(self) -> int:
        """From the question alone, so that neither order nor worker changes a sample."""
        question = self.question
        content = (self.tools.settings.seed, question.text, question.options, question.context)
        return int.from_bytes(_digest(content)[:4]) >> 2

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

    async def lasting(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """For work that `key` and the sources decide, which later evidence on this question may share."""
        return await (self._shared.once(key, work) if self._shared else work())

    def about(self, question: Question) -> "Evidence":
        """New evidence, on the same question with another reply."""
        return Evidence(question, self.tools, None, self.history, self.tell, self._shared)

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
            completions = await self.lasting((id(chosen), request), lambda: chosen.complete(request))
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
    gather: Callable[Concatenate[Evidence, P], Awaitable[T]],
) -> Callable[Concatenate[Evidence, P], Coroutine[Any, Any, T]]:
    """Runs once for each question and set of arguments, however many methods ask."""

    @functools.wraps(gather)
    async def remembered(evidence: Evidence, /, *args: P.args, **kwargs: P.kwargs) -> T:
        arguments = (*args, *kwargs.items())
        value = await evidence.once((gather, arguments), lambda: gather(evidence, *args, **kwargs))
        evidence._found.setdefault(remembered, {})[arguments] = value
        return value

    return remembered


async def together(work: Iterable[Awaitable[T]]) -> list[T]:
    """Lets the rest finish when one fails: what they paid for is kept for the retry."""
    results = await asyncio.gather(*work, return_exceptions=True)
    failures = [result for result in results if isinstance(result, BaseException)]
    if failures:
        # A failed call outranks a mere lack of evidence, and whatever stops a run outranks both.
        raise min(failures, key=lambda each: (isinstance(each, Unscorable), isinstance(each, CallError)))
    return [result for result in results if not isinstance(result, BaseException)]


def _digest(content: object) -> bytes:
    return hashlib.sha256(ascii(content).encode()).digest()
