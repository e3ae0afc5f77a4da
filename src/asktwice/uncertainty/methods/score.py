"""What a method returns when one number is not enough."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from asktwice.asking.calls import together
from asktwice.core.claim import Omission, Quotation, Status
from asktwice.core.errors import CallError, Unscorable
from asktwice.uncertainty.evidence import Evidence, claims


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


async def score_claims(
    evidence: Evidence,
    check: Callable[[int], Awaitable[ClaimScore]],
    add_up: Callable[[list[float]], float],
) -> Score:
    """Runs `check` on the place of each claim, and `add_up` on their values.

    A claim whose check fails is `unchecked` and leaves the answer's score missing. The others keep theirs.
    """
    failures: list[CallError] = []

    async def attempt(place: int) -> ClaimScore:
        try:
            return await check(place)
        except CallError as error:
            failures.append(error)
            return ClaimScore(None, "unchecked", "A model call failed, so this claim was not checked.")
        except Unscorable as error:
            return ClaimScore(None, "unchecked", f"This claim was not checked: {error}.")

    count = len(await claims(evidence))
    evidence.tell(f"Checking {count} claim{'s' * (count > 1)}")
    found = await together(map(attempt, range(count)))
    values = [claim.value for claim in found if claim.value is not None]
    if len(values) == count:
        return Score(add_up(values), found)
    failure = max(failures, key=lambda error: error.transient, default=None)
    missing = f"{count - len(values)} of {count} claims could not be checked"
    return Score(None, found, missing=missing, failure=failure)
