"""What a method is."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from asktwice.evidence import Evidence

Need = Literal[
    "model", "samples", "options", "nli", "verifier", "logprobs", "choice-probabilities", "token-entropies"
]


@dataclass(frozen=True)
class Method:
    """A score of the evidence, where higher means less trustworthy. With none, it raises `Unscorable`."""

    name: str
    score: Callable[[Evidence], Awaitable[float]]
    needs: tuple[Need, ...] = ()
    cost: str = "unknown"
    """Model calls beyond the reply, in words."""
    objection: Callable[[Evidence], Awaitable[str | None]] | None = None
    """Why a low score would say nothing in favour of this reply."""

    @property
    def summary(self) -> str:
        return (self.score.__doc__ or "").strip().partition("\n")[0]
