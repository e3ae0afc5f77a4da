"""What every checker is given, and what it gives back."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

from asktwice.checkers.index import SourceIndex
from asktwice.claims import Cut
from asktwice.core.claim import Quotation, Status, Words
from asktwice.core.errors import CallError, Unscorable
from asktwice.core.exchange import Exchange
from asktwice.core.loop import together


@dataclass(frozen=True)
class Case:
    """A reply that has been cut into claims, beside its sources."""

    exchange: Exchange
    claims: Sequence[Cut]
    index: SourceIndex
    """The statements of the sources."""
    places: range
    """Which of the claims to check now. The others give them their meaning."""

    @classmethod
    def of(cls, exchange: Exchange, claims: Sequence[Cut], index: SourceIndex) -> Self:
        return cls(exchange, claims, index, range(len(claims)))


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


NO_FACT = Finding("no-fact", 0.0, "It states nothing to check.")
NOTHING_FOUND = Finding("unsupported", 0.95, "Nothing in the sources bears on it.")


class ClaimChecker(Protocol):
    """Our encoder, a chat model, or a chat model's belief where there is no source."""

    @property
    def name(self) -> str: ...

    async def check(self, case: Case) -> list[Finding]:
        """One for each of `case.places`."""


async def each_claim(case: Case, check: Callable[[int], Awaitable[Finding]]) -> list[Finding]:
    """Runs `check` on each place. A claim whose check fails is `unchecked`, and the others keep theirs."""

    async def attempt(place: int) -> Finding:
        try:
            return await check(place)
        except (CallError, Unscorable) as error:
            return not_checked(error)

    return await together(map(attempt, case.places))


def not_checked(error: CallError | Unscorable) -> Finding:
    if isinstance(error, CallError):
        return Finding(
            "unchecked", None, "A model call failed, so this claim was not checked.", failure=error
        )
    return Finding("unchecked", None, f"This claim was not checked: {error}.")
