"""Methods that check each step of the explanation."""

from collections.abc import Awaitable, Iterable
from functools import partial
from statistics import fmean

from asktwice import claims, rules
from asktwice.core.assessment import Verdict
from asktwice.core.errors import Unscorable
from asktwice.core.loop import together
from asktwice.uncertainty.evidence import Evidence
from asktwice.uncertainty.evidence.explanation import (
    cove_verdict,
    distrust_in_agreement,
    distrust_in_blind_answers,
    mean_entailment,
    step_verdict,
    steps,
    steps_to_check,
    two_phase_verdict,
)
from asktwice.uncertainty.methods import built_in


async def _agreement_says_nothing(evidence: Evidence) -> str | None:
    return next((each.reason for each in await distrust_in_agreement(evidence)), None)


async def _blind_answers_say_nothing(evidence: Evidence) -> str | None:
    return next((each.reason for each in await distrust_in_blind_answers(evidence)), None)


_blind_check = partial(
    built_in,
    version=f"on claims {claims.VERSION}, rule {rules.VERSION}",
    english_rules="negations, routes, frequencies and questions that give their answer away",
)
_asks_twice = partial(_blind_check, objection=_agreement_says_nothing, calls=("plan", "blind", "informed"))


@_asks_twice("two-phase", "model", "nli", cost="3 a step", companions=("conclusion",))
async def two_phase(evidence: Evidence) -> float:
    """Share of steps whose blind and informed answers do not entail each other."""
    return await _inconsistent(two_phase_verdict(evidence, place) for place in await steps_to_check(evidence))


@_asks_twice("two-phase-soft", "model", "nli", cost="two-phase's")
async def two_phase_soft(evidence: Evidence) -> float:
    """Mean over steps of 1 − the probability that those two answers entail each other."""
    found = await together(mean_entailment(evidence, place) for place in await steps_to_check(evidence))
    return 1 - fmean(each or 0.0 for each in found)


@_blind_check(
    "cove",
    "model",
    cost="3 a step; 2 are two-phase's",
    objection=_blind_answers_say_nothing,
    calls=("plan", "blind", "cove"),
)
async def cove(evidence: Evidence) -> float:
    """Share of steps that the model says disagree with its blind answer."""
    return await _inconsistent(cove_verdict(evidence, place) for place in await steps_to_check(evidence))


@built_in("step", "model", cost="1 a step", version=f"on claims {claims.VERSION}", calls=("step",))
async def step(evidence: Evidence) -> float:
    """Share of steps that the model calls false."""
    return await _inconsistent(step_verdict(evidence, place) for place in range(len(await steps(evidence))))


async def _inconsistent(checks: Iterable[Awaitable[Verdict]]) -> float:
    verdicts = await together(checks)
    if "unreadable" in verdicts:
        raise Unscorable(f"{verdicts.count('unreadable')} of {len(verdicts)} steps got no readable check")
    return verdicts.count("inconsistent") / len(verdicts)
