"""Holds each claim against the checker's own knowledge."""

import math
from dataclasses import replace

from asktwice.claims import VERSION
from asktwice.core.claim import Status
from asktwice.core.errors import Unscorable
from asktwice.models.names import shareable_name
from asktwice.uncertainty.evidence import Evidence, claims
from asktwice.uncertainty.evidence.belief import Asking, Belief, belief, may_skip_question, verdict_alone
from asktwice.uncertainty.evidence.step_guards import ENGLISH_RULES
from asktwice.uncertainty.methods.fitted import FIT_UNUSED, BeliefWeights, Cutoff, fit_for
from asktwice.uncertainty.methods.method import Method
from asktwice.uncertainty.methods.score import ClaimScore, Score, score_claims

NAME = "claim-belief"
# For a model with no fit: the worse verdict counts, length forgives nothing, and a slight doubt is enough.
CAUTIOUS_CUTOFF = Cutoff(accept_up_to=0.2)
# Where a small checker refutes a claim, it is right about this often.
_REFUTED_DOUBT = 0.75
_CALLED_FALSE = 0.1
MOST_CLAIMS_FORGIVEN = 20
_NO_DOUBT = "The checker raised no clear doubt about it."
_SLIGHT_DOUBT = "The checker has some doubt, but no more than is usual in a true answer of this length."
_GRADED = "The checker gave no token probabilities, so its verdicts were read as graded words."
_SUREST = 0.9999


async def claim_belief(evidence: Evidence) -> Score:
    """The doubt in the worst claim, from whether the checker believes it and its blind answer agrees."""
    checker, count = evidence.tools.checker, len(await claims(evidence))
    fit, notes = fit_for(shareable_name(checker.name)) if checker else None, []
    if checker and fit:
        has_its_nli = fit.belief.nli in (None, evidence.tools.nli.name)
        if not (has_its_nli and await checker.supports("choice-probabilities")):
            fit, notes = None, [FIT_UNUSED]
    weights, cutoff = (fit.belief, fit.cutoffs[NAME]) if fit else (None, CAUTIOUS_CUTOFF)
    asking = Asking(await evidence.tools.has_large_hosted_checker(), by_nli=bool(weights and weights.nli))
    beliefs: list[Belief] = []

    async def check(place: int) -> ClaimScore:
        beliefs.append(found := await _belief(evidence, place, asking, weights))
        if found.unknown:
            raise Unscorable(found.unknown)
        doubt = doubt_in(found, weights)
        passes = not is_refuted(found) and cutoff.passes(allowing_for_length(doubt, count, weights))
        status: Status = "consistent" if passes else "doubted"
        reason = _why_doubted(found) if not passes else _NO_DOUBT if cutoff.passes(doubt) else _SLIGHT_DOUBT
        return ClaimScore(doubt, status, reason, (), found.question, found.blind_answer)

    def add_up(doubts: list[float]) -> float:
        return (
            max(doubts) if any(map(is_refuted, beliefs)) else allowing_for_length(max(doubts), count, weights)
        )

    score = await score_claims(evidence, check, add_up)
    graded = [_GRADED] if any(found.is_graded for found in beliefs) else []
    return replace(score, notes=[*graded, *notes])


async def _belief(evidence: Evidence, place: int, asking: Asking, weights: BeliefWeights | None) -> Belief:
    if weights and weights.shortcut and may_skip_question((await claims(evidence))[place].text):
        found = await verdict_alone(evidence, place, asking)
        if not found.is_graded and found.true >= weights.shortcut.enough:
            return found
    return await belief(evidence, place, asking)


def log_odds_of(found: Belief) -> tuple[float, float]:
    """That the claim is false, and that it disagrees with the blind answer."""
    return _log_odds(1 - found.true), _log_odds(1 - (found.true if found.agrees is None else found.agrees))


def is_refuted(found: Belief) -> bool:
    """Nothing outweighs these. A blind answer may bear out one half of a claim whose other half is false."""
    return bool(found.conflict) or found.true < _CALLED_FALSE


def doubt_in(found: Belief, weights: BeliefWeights | None) -> float:
    false, disagrees = log_odds_of(found)
    if weights is None:
        doubt = _chance(max(false, disagrees))
    else:
        if found.agrees is None and (shortcut := weights.shortcut) and found.true >= shortcut.enough:
            disagrees = shortcut.bias + shortcut.slope * false
        doubt = _chance(weights.bias + weights.false * false + weights.disagrees * disagrees)
    return max(doubt, _REFUTED_DOUBT) if is_refuted(found) else doubt


def allowing_for_length(doubt: float, count: int, weights: BeliefWeights | None) -> float:
    """The worst of many true claims looks worse than a single one, so a long answer is allowed more."""
    if weights is None:
        return doubt
    return _chance(_log_odds(doubt) - weights.length * math.log(min(count, MOST_CLAIMS_FORGIVEN)))


def _why_doubted(found: Belief) -> str:
    blind = f"When asked “{found.question}” without seeing it, the checker answered “{found.blind_answer}”"
    if found.conflict:
        return f"{blind}, and {found.conflict}."
    if found.true < 0.5:
        return "The checker thinks that it is false."
    if found.agrees is not None and found.agrees < 0.5:
        return f"{blind}, which is at odds with the claim."
    return "The checker is not sure enough of it."


def _log_odds(chance: float) -> float:
    held = min(max(chance, 1 - _SUREST), _SUREST)
    return math.log(held / (1 - held))


def _chance(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


METHODS = (
    Method(
        NAME,
        claim_belief,
        ("model",),
        "up to 4 a claim",
        calls=("plan", "blind", "step", "agree"),
        english_rules=ENGLISH_RULES,
        version=f"2, on claims {VERSION}",
        by_claim=True,
    ),
)
