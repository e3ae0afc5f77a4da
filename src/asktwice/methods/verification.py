"""Methods that check each step of the explanation."""

from collections.abc import Awaitable, Iterable
from statistics import fmean

from asktwice.core.assessment import Verdict
from asktwice.core.errors import Unscorable
from asktwice.evidence.entailment import both_ways
from asktwice.evidence.gathering import Evidence, together
from asktwice.evidence.plan import steps, steps_to_check
from asktwice.evidence.verify import answered_twice, cove_verdict, step_verdict, two_phase_verdict
from asktwice.methods.method import Method
from asktwice.text import gives_away
from asktwice.text.words import content_stems, spelled_out, words_of


async def two_phase(evidence: Evidence) -> float:
    """Share of steps whose blind and informed answers do not entail each other."""
    return await _inconsistent(two_phase_verdict(evidence, place) for place in await steps_to_check(evidence))


async def two_phase_soft(evidence: Evidence) -> float:
    """Mean over steps of 1 − the probability that those two answers entail each other."""
    return 1 - fmean(await together(_agreement(evidence, place) for place in await steps_to_check(evidence)))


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


async def _agreement(evidence: Evidence, place: int) -> float:
    checked = await answered_twice(evidence, place)
    if checked.blind_answer is None or checked.informed_answer is None:
        raise Unscorable("a step got no verification question")
    if checked.note:
        return 0.0
    directions = await both_ways(evidence, checked.blind_answer, checked.informed_answer)
    checked.entailment = fmean(direction.entailment for direction in directions)
    return checked.entailment


async def _given_away(evidence: Evidence) -> str | None:
    for number, checked in enumerate(await steps(evidence), start=1):
        if checked.question and gives_away(checked.question, checked.statement):
            return f"the question for step {number} gives away its answer"
    return None


async def _agreement_says_nothing(evidence: Evidence) -> str | None:
    """Two answers also agree when the model ignores the step, or a broken server says one thing to all."""
    for number, checked in enumerate(await steps(evidence), start=1):
        if checked.informed_answer is not None and not checked.skipped:
            told, claimed, asked = map(
                _content, (checked.informed_answer, checked.statement, checked.question)
            )
            if not told & (claimed - asked or claimed):
                return f"the informed answer for step {number} does not draw on the step"
    return await _given_away(evidence)


def _content(text: str | None) -> set[str]:
    return set(content_stems(words_of(spelled_out(text or ""))))


METHODS = (
    Method("two-phase", two_phase, ("model", "nli"), "3 a step", _agreement_says_nothing),
    Method("two-phase-soft", two_phase_soft, ("model", "nli"), "two-phase's", _agreement_says_nothing),
    Method("cove", cove, ("model",), "3 a step; 2 are two-phase's", _given_away),
    Method("step", step, ("model",), "1 a step"),
)
