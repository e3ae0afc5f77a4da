"""What every checker is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from asktwice.checkers.index import SourceIndex
from asktwice.claims import Cut
from asktwice.core.claim import Quotation, Status, Words
from asktwice.core.errors import CallError
from asktwice.core.exchange import Exchange


@dataclass(frozen=True)
class Case:
    """A reply that has been cut into claims, beside its sources."""

    exchange: Exchange
    claims: Sequence[Cut]
    index: SourceIndex
    """The statements of the sources."""


class Finding(NamedTuple):
    """What the check of one claim found. The fields are those of `Claim`."""

    status: Status
    doubt: float | None
    reason: str
    wrong_words: Sequence[Words] = ()
    evidence: Sequence[Quotation] = ()
    question: str | None = None
    blind_answer: str | None = None
    note: str | None = None
    """A sentence for the assessment's notes, which quotes no text."""
    failure: CallError | None = None
    """The failed call that left it `unchecked`."""


class ClaimChecker(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def version(self) -> str:
        """Changes when its doubts do, for any cause but the weights."""

    async def start(self) -> str:
        """Load it, and return the revision of its weights."""

    async def check(self, case: Case) -> list[Finding]:
        """One for each claim, in order."""

    async def close(self) -> None: ...
