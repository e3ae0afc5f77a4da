"""Scripted models, to test code that uses asktwice without loading or paying for a real one."""

from collections.abc import Callable

from asktwice.core.chat import Completion, Entailment, Feature, Request

__all__ = ["Completion", "Entailment", "Request", "ScriptedModel", "ScriptedNli"]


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
