"""Methods that check each step of the explanation."""

from collections.abc import Awaitable, Iterable
from statistics import fmean

from asktwice import claims, rules
from asktwice.core.assessment import Verdict
from asktwice.core.errors import Unscorable
from asktwice.core.loop import together
from asktwice.uncertainty.evidence.explanation import (
    ENGLISH_RULES,
    cove_verdict,
    distrust_in_agreement,
    distrust_in_blind_answers,
    mean_entailment,
    step_verdict,
    steps,
    steps_to_check,
    two_phase_verdict,
)
from asktwice.uncertainty.evidence.gathering import Evidence
from asktwice.uncertainty.methods.method import Method


async def two_phase(evidence: Evidence) -> float:
    """Share of steps whose blind and informed answers do not entail each other."""
    return await _inconsistent(two_phase_verdict(evidence, place) for place in await steps_to_check(evidence))


async def two_phase_soft(evidence: Evidence) -> float:
    """Mean over steps of 1 − the probability that those two answers entail each other."""
    found = await together(mean_entailment(evidence, place) for place in await steps_to_check(evidence))
    return 1 - fmean(each or 0.0 for each in found)


async def cove(evidence: Evidence) -> float:
    """Share of steps that the model says disagree with its blind answer."""
    return await _inconsistent(cove_verdict(evidence, place) for place in await steps_to_check(evidence))


async def step(evidence: Evidence) -> float:
    """Share of steps that the model calls false."""
    return await _inconsistent(step_verdict(evidence, place) for place in range(len(await steps(evidence))))


async def _inconsistent(checks: Iterable[Awaitable[Verdict]]) -> float:
    verdicts = await together(checks)
    if "unreadable" in verdicts:
        raise Unscorable(f"{verdicts.count('unreadable')} of {len(verdicts)} steps got no readable check")
    return verdicts.count("inconsistent") / len(verdicts)


async def _agreement_says_nothing(evidence: Evidence) -> str | None:
    return next((each.reason for each in await distrust_in_agreement(evidence)), None)


async def _blind_answers_say_nothing(evidence: Evidence) -> str | None:
    return next((each.reason for each in await distrust_in_blind_answers(evidence)), None)


_VERSION = f"on claims {claims.VERSION}, rule {rules.VERSION}"
_TWICE = ("plan", "blind", "informed")
METHODS = (
    Method(
        "two-phase",
        two_phase,
        ("model", "nli"),
        "3 a step",
        _agreement_says_nothing,
        companions=("conclusion",),
        english_rules=ENGLISH_RULES,
        version=_VERSION,
        calls=_TWICE,
    ),
    Method(
        "two-phase-soft",
        two_phase_soft,
        ("model", "nli"),
        "two-phase's",
        _agreement_says_nothing,
        english_rules=ENGLISH_RULES,
        version=_VERSION,
        calls=_TWICE,
    ),
    Method(
        "cove",
        cove,
        ("model",),
        "3 a step; 2 are two-phase's",
        _blind_answers_say_nothing,
        english_rules=ENGLISH_RULES,
        version=_VERSION,
        calls=("plan", "blind", "cove"),
    ),
    Method("step", step, ("model",), "1 a step", version=f"on claims {claims.VERSION}", calls=("step",)),
)
