"""What the evidence code needs from a chat model and from an NLI model."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Protocol, TypeVar

T = TypeVar("T")

Feature = Literal[
    "logprobs", "choice-probabilities", "token-entropies", "given-text", "prefill", "self-hosted"
]
"""What a backend can measure, whether it goes on from `Request.prefill`, and whether its user runs it."""

TOKEN_LIMIT_REASONS = {"length", "max_tokens", "max_output_tokens", "max_new_tokens", "model_length"}
"""The finish reasons by which servers say that they cut a reply off."""


class Message(NamedTuple):
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Request:
    """One prompt. Sampling is never trimmed by top-k, top-p or min-p."""

    messages: tuple[Message, ...]
    max_tokens: int
    temperature: float = 0.0
    seed: int = 0
    n: int = 1
    stop: tuple[str, ...] = ()
    """Ends the reply, and is left out of it. A hint: a backend may return text past it."""
    prefill: str = ""
    """How the reply begins. A backend that cannot lead its model ignores this."""
    choices: tuple[str, ...] = ()
    """One-token labels, of which a leading backend writes one after `prefill`."""
    after_choice: tuple[str, ...] = ()
    """For each choice, the text that a leading backend writes after it, before the model goes on.

    Without it, the reply may end at the choice."""
    wants: frozenset[Feature] = frozenset()
    """What to measure beside the text. Whatever the backend cannot measure comes back as None."""
    given: str = field(default="", kw_only=True)
    """A text to score as the reply to `messages`, where the backend supports "given-text".

    Nothing is generated, so the other fields but `n` have no effect. A model that does not know this field
    writes a reply of its own, which callers tell by its text."""


class ShortCheck(Request):
    """A request for a word or a line, which a backend may answer with the model's thinking turned off."""


@dataclass(frozen=True)
class Completion:
    """One reply of a model, with whatever was measured about it."""

    text: str
    """The whole reply, with any `prefill` that was used."""
    cut_off: bool = False
    logprobs: list[float] | None = None
    """Before temperature, for each token that the model chose in the reply, outside its thinking."""
    choice_probabilities: dict[str, float] | None = None
    """Of the request's `choices` where the reply gives one of them, scaled to sum to 1."""
    token_entropies: list[float] | None = field(default=None, repr=False)
    prompt_tokens: int = 0
    """A prompt read once for several completions counts in the first alone."""
    completion_tokens: int = 0
    token_ends: list[int] | None = field(default=None, repr=False, kw_only=True)
    """Where each measured token ends in `text`, in code points, if the backend says."""

    def after(self, choice: "Completion") -> "Completion":
        """With the measures of the one token that `choice` ends in, from which this reply went on."""

        def both(first: list[T] | None, rest: list[T] | None) -> list[T] | None:
            return None if first is None or rest is None else first + rest

        return replace(
            self,
            logprobs=both(choice.logprobs, self.logprobs),
            choice_probabilities=choice.choice_probabilities,
            token_entropies=both(choice.token_entropies, self.token_entropies),
            completion_tokens=self.completion_tokens + 1,
            token_ends=both([len(choice.text)], self.token_ends),
        )


class ChatModel(Protocol):
    @property
    def name(self) -> str:
        """As the user gave it, such as `openai:gpt-4o`."""

    @property
    def capacity(self) -> int:
        """How many questions in flight keep this model busy."""

    async def start(self) -> str:
        """Load or reach the model, or raise `ModelError`. Returns what tells it from others of its name."""

    async def supports(self, feature: Feature) -> bool: ...

    async def complete(self, request: Request) -> list[Completion]:
        """Exactly `request.n` completions, or `CallError`, or `ModelError`."""

    async def close(self) -> None: ...


class Entailment(NamedTuple):
    """Probabilities of the three NLI labels."""

    entailment: float
    neutral: float
    contradiction: float

    @property
    def entails(self) -> bool:
        return self.entailment > max(self.neutral, self.contradiction)


class NliModel(Protocol):
    @property
    def name(self) -> str: ...

    async def start(self) -> str:
        """As `ChatModel.start`."""

    async def judge(self, premise: str, hypothesis: str) -> Entailment: ...

    async def close(self) -> None: ...
