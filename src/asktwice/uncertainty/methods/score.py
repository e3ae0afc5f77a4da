"""What a method returns when one number is not enough."""

from collections.abc import Sequence
from dataclasses import dataclass

from asktwice.core.claim import Omission, Quotation, Status, Words
from asktwice.core.errors import CallError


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
