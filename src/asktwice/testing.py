"""For tests: an assertion that a reply keeps to its sources, and scripted models that load nothing."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from asktwice.core.assessment import Assessment
from asktwice.core.chat import Completion, Entailment, Feature, Request

__all__ = ["Completion", "Entailment", "Request", "ScriptedModel", "ScriptedNli", "assert_faithful"]


def assert_faithful(
    reply: str, context: str | Sequence[str | Mapping[str, Any]], question: str | None = None, **options: Any
) -> Assessment:
    """Fail, with each doubted claim, its wrong words and the source's line, unless `reply` is accepted.

    Args:
        reply: The text to check.
        context: Its source, as one text or a list of passages.
        question: What the reply answers.
        options: Other arguments of `asktwice.check`, such as `checker="asktwice-fast"`.
    """
    from asktwice.checker import check

    __tracebackhide__ = True
    if context is None:
        raise AssertionError("The context is None, so there is nothing for the reply to be faithful to.")
    result = check(reply, question=question, context=context, **options)
    if result.decision != "accept":
        raise AssertionError("\n".join(_faults(result)))
    return result


def _faults(result: Assessment) -> Iterator[str]:
    """As `repr` shows them, so that no control code in a reply reaches the terminal."""
    yield "The reply was not accepted."
    faulty = [claim for claim in result.claims if claim.status not in ("supported", "no-fact")]
    for claim in faulty:
        yield f"{claim.status}: {claim.text!r}"
        words = [(result.reply or "")[each.start : each.end] for each in claim.wrong_words]
        if words:
            yield f"    wrong words: {', '.join(map(repr, words))}"
        yield from (f"    {each.source!r} says: {each.text!r}" for each in claim.evidence)
        yield f"    reason: {claim.reason!r}"
    # The first reason only repeats the worst of those claims.
    yield from (f"{reason!r}" for reason in result.reasons[bool(faulty) :])


class ScriptedModel:
    """A chat model for tests, which keeps the requests that it gets in `requests`.

    Args:
        respond: Turns a request into its reply, as a text or a `Completion`.
        logprobs: Whether the model has log-probabilities. Each word of a text then gets the same one.
    """

    name = "scripted"
    capacity = 8

    def __init__(self, respond: Callable[[Request], str | Completion], logprobs: bool = True) -> None:
        self.requests: list[Request] = []
        self._respond = respond
        self._logprobs = logprobs

    async def start(self) -> str:
        """Return the model's name, since there is nothing to load."""
        return self.name

    async def supports(self, feature: Feature) -> bool:
        """Whether the model can measure `feature`, such as "logprobs"."""
        return self._logprobs and feature != "given-text"

    async def complete(self, request: Request) -> list[Completion]:
        """Call `respond` once for each completion that `request` asks for."""
        self.requests.append(request)
        replies = [self._respond(request) for _ in range(request.n)]
        return [self._completion(reply) if isinstance(reply, str) else reply for reply in replies]

    def _completion(self, text: str) -> Completion:
        words = len(text.split())
        return Completion(text, logprobs=[-0.1] * words if self._logprobs else None, completion_tokens=words)

    async def close(self) -> None:
        """Do nothing, since there is nothing to free."""
        pass


class ScriptedNli:
    """An NLI model for tests, which keeps the pairs that it gets in `pairs`.

    `judge` turns a premise and a hypothesis into an `Entailment`. Without it, texts entail each other if
    they are equal, and contradict each other if not.
    """

    name = "scripted"

    def __init__(self, judge: Callable[[str, str], Entailment] | None = None) -> None:
        self.pairs: list[tuple[str, str]] = []
        self._judge = judge or (lambda a, b: Entailment(float(a == b), 0.0, float(a != b)))

    async def start(self) -> str:
        """Return the model's name, since there is nothing to load."""
        return self.name

    async def judge(self, premise: str, hypothesis: str) -> Entailment:
        """The probabilities that `premise` entails, leaves open or contradicts `hypothesis`."""
        self.pairs.append((premise, hypothesis))
        return self._judge(premise, hypothesis)

    async def close(self) -> None:
        """Do nothing, since there is nothing to free."""
        pass
