"""What a chat model asks of an engine: token ids in, token ids out."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Protocol

from asktwice.core.errors import AskTwiceError


class Job(NamedTuple):
    prompt: list[int]
    shared: int = 0
    """How many leading tokens other jobs are likely to have too."""
    top: int = 0
    """If set, generate nothing: return this many of the likeliest next tokens, one `Generated` each."""
    max_tokens: int = 1
    temperature: float = 0.0
    seed: int = 0
    n: int = 1
    end_tokens: tuple[int, ...] = ()


class Generated(NamedTuple):
    tokens: list[int]
    """Up to and including any end token."""
    logprobs: list[float]
    entropies: list[float] | None = None


class Engine(Protocol):
    description: str
    capacity: int
    measures_entropy: bool

    def step(self, jobs: Mapping[int, Job]) -> Iterable[tuple[int, list[Generated] | AskTwiceError]]:
        """As `Pool` calls it. A job that is no longer listed was cancelled."""

    def close(self) -> None: ...
