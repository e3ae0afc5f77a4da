"""What a method is, and what it returns."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from asktwice.core.claim import Omission, Quotation, Status, Words
from asktwice.core.errors import CallError
from asktwice.uncertainty.evidence import Evidence

Need = Literal[
    "model",
    "samples",
    "options",
    "sources",
    "nli",
    "verifier",
    "logprobs",
    "choice-probabilities",
    "token-entropies",
]


@dataclass(frozen=True)
class ClaimScore:
    value: float | None
    """Higher is worse. With a `status` it is the claim's doubt, from 0 to 1."""
    status: Status | None = None
    """None from a method that ranks claims and gives no verdict on them."""
    reason: str | None = None
    evidence: Sequence[Quotation] = ()
    question: str | None = None
    blind_answer: str | None = None
    wrong_words: Sequence[Words] = ()


@dataclass(frozen=True)
class Score:
    value: float | None
    """None if there is no score for the whole answer. `missing` then says why."""
    claims: Sequence[ClaimScore] = ()
    """One for each of the reply's claims, in order, or none."""
    objection: str | None = None
    """As `Method.objection`. Like `missing` and `notes`, it must quote no text of the reply."""
    missing: str | None = None
    failure: CallError | None = None
    """The failed call that left it missing."""
    notes: Sequence[str] = ()
    """Whole sentences on how the score was reached."""
    omissions: Sequence[Omission] | None = None


@dataclass(frozen=True)
class Method:
    """A score of the evidence, where higher means less trustworthy. With none, it raises `Unscorable`."""

    name: str
    score: Callable[[Evidence], Awaitable[float | Score]]
    needs: tuple[Need, ...] = ()
    cost: str = "unknown"
    """Model calls beyond the reply, in words."""
    objection: Callable[[Evidence], Awaitable[str | None]] | None = None
    """Why a low score would say nothing in favour of this reply. It must quote no text of the reply."""
    _: KW_ONLY
    applies: Callable[[Evidence], bool] | None = None
    """Whether it suits a question that meets its needs. Where it does not, it runs only if named."""
    companions: tuple[str, ...] = ()
    """Methods that run beside it, except under the paper's preset."""
    paper_needs: tuple[Need, ...] = ()
    """What else it needs under the paper's preset."""
    calls: tuple[str, ...] = ()
    """The kinds of call that it makes, for estimates. The samples follow from `needs`."""
    english_rules: str | None = None
    """What it checks by rules that know only English. A reply in another language gets a note on them."""
    version: str | None = None
    """Changes when its scores do. Runs and policies record it."""
    by_claim: bool = False
    """Whether its calls are each about one claim, so that they can be made while a reply is streamed."""

    @property
    def may_use_nli(self) -> bool:
        """Samples of an open question are compared by entailment."""
        return not {"nli", "samples"}.isdisjoint(self.needs)

    @property
    def summary(self) -> str:
        """The first line of the score's docstring."""
        return (self.score.__doc__ or "").strip().partition("\n")[0]
