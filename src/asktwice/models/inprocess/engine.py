"""What a chat model asks of an engine, and how a reply's next token is drawn from the raw logits."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from asktwice.core.errors import AskTwiceError

SCORED_AT_ONCE = 128
"""Given tokens whose logits are held together. Each takes half a megabyte in a large vocabulary."""
_CHUNK = 256


class Job(NamedTuple):
    prompt: list[int]
    candidates: tuple[int, ...] = ()
    """If set, generate nothing: return these tokens, each with its log-probability of coming next."""
    max_tokens: int = 1
    temperature: float = 0.0
    seed: int = 0
    n: int = 1
    end_tokens: frozenset[int] = frozenset()
    given: tuple[int, ...] = ()
    """If set, generate nothing: return these tokens, each with its log-probability after those before it."""


class Generated(NamedTuple):
    tokens: list[int]
    """Up to and including any end token."""
    logprobs: list[float]
    entropies: list[float]


class Engine(Protocol):
    description: str
    capacity: int

    def step(self, jobs: Mapping[int, Job]) -> Iterable[tuple[int, list[Generated] | AskTwiceError]]:
        """As `Pool` calls it. A job that is no longer listed was cancelled."""

    def close(self) -> None: ...


@dataclass(eq=False)
class Sequence:
    job: Job
    random: np.random.Generator
    """Its own, so that neither its batch nor its engine changes what it draws."""
    tokens: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    entropies: list[float] = field(default_factory=list)
    has_ended: bool = False

    def extend(self, logits: np.ndarray) -> None:
        job = self.job
        shifted = logits - logits.max()
        weights = np.exp(shifted)
        total = float(weights.sum())
        if not np.isfinite(total):
            raise ArithmeticError("its probabilities overflowed")
        if job.candidates:
            chosen = list(job.candidates)
        elif job.given:
            chosen = [job.given[len(self.tokens)]]
        else:
            chosen = [
                self._draw(np.exp(shifted / job.temperature)) if job.temperature else int(shifted.argmax())
            ]
        self.tokens += chosen
        self.logprobs += (shifted[chosen] - np.log(total)).tolist()
        self.entropies.append(float(np.log(total) - np.einsum("i,i", weights, shifted) / total))
        if job.candidates or job.given:
            self.has_ended = len(self.tokens) == len(job.candidates or job.given)
        else:
            self.has_ended = len(self.tokens) >= job.max_tokens or chosen[0] in job.end_tokens

    def _draw(self, weights: np.ndarray) -> int:
        """A chunk, then a token in it: a running sum over the vocabulary is slow, and loses its tail."""
        start = _CHUNK * self._pick(np.add.reduceat(weights, np.arange(0, len(weights), _CHUNK)))
        return start + self._pick(weights[start : start + _CHUNK])

    def _pick(self, weights: np.ndarray) -> int:
        sums = weights.cumsum(dtype=np.float64)
        return int(sums.searchsorted(self.random.random() * sums[-1], side="right"))

    def generated(self) -> Generated:
        return Generated(self.tokens, self.logprobs, self.entropies)


def sequences_of(job: Job) -> list[Sequence]:
    return [Sequence(job, np.random.default_rng([job.seed, number])) for number in range(job.n)]


def shared_length(*texts: list[int]) -> int:
    """Of the beginning that all have in common."""
    first, last = min(texts), max(texts)
    if first == last:
        return len(first)
    return next((place for place, token in enumerate(first) if token != last[place]), len(first))
