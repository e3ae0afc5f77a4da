"""The rule that decides with no policy and no threshold. It is uncalibrated."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor
from typing import Self

from asktwice.checking.decisions.decider import Judgement
from asktwice.checking.decisions.groups import ALTERNATIVES, BUILT_IN, OF_CLAIMS, OF_OPTIONS, OF_SOURCES
from asktwice.checking.decisions.notes import Checkers, notes_on
from asktwice.checking.decisions.threshold import TWO_PHASE, Threshold
from asktwice.core.assessment import CLAIM_IN_DOUBT, Assessment
from asktwice.core.chat import Message
from asktwice.core.claim import DOUBTED, Claim
from asktwice.uncertainty.methods.fitted import FIT_UNUSED, Cutoff, fit_for

# For a model with no fit: it must give its answer 95%, or keep it under every order of the options.
_CAUTIOUS = Cutoff(accept_up_to=0.05)
_LONGEST_QUOTE = 240
_FAULTS = {
    "contradicted": "The sources contradict “{}”",
    "unsupported": "The sources were not found to support “{}”",
    "doubted": "The checker doubts “{}”",
    "unchecked": "Nothing could check “{}”",
}


@dataclass(frozen=True)
class BuiltInRule:
    checkers: Checkers
    needs_sources: bool = False
    """Leaves a reply to the paper's stricter rule, unless its claims were held against sources."""
    default_methods = (TWO_PHASE, BUILT_IN)
    stages = ((),)

    @property
    def alternatives(self) -> tuple[tuple[str, ...], ...]:
        return (*OF_SOURCES, (TWO_PHASE,)) if self.needs_sources else ALTERNATIVES

    def for_chat(self, history: Sequence[Message]) -> Self:
        return self

    def judge(self, assessment: Assessment) -> Judgement:
        of_options = None if self.needs_sources else _read(assessment, OF_OPTIONS)
        of_claims = _read(assessment, OF_SOURCES if self.needs_sources else OF_CLAIMS)
        if not (methods := [name for name in (of_options, of_claims) if name]):
            return Threshold(0, self.checkers).judge(assessment)
        reasons = [*self._on_options(assessment, of_options), *(_on_claims(assessment) if of_claims else [])]
        # The sentence on an unchecked claim already says why the claims have no score.
        is_explained = of_claims and any(c.reason and c.doubt is None for c in assessment.claims)
        reasons += assessment.bars(name for name in methods if not (is_explained and name == of_claims))
        notes = notes_on(assessment, methods, self.checkers)
        return Judgement(
            "review" if reasons else "accept", reasons, self._risk(assessment, methods), notes=notes
        )

    def _cutoff(self, method: str, assessment: Assessment) -> Cutoff | None:
        fit = fit_for(self.checkers.of(method) or "")
        if fit is None or FIT_UNUSED in assessment.method_notes.get(method, ()):
            return None
        return (fit.yes_no if assessment.kind == "yes-no" else fit.cutoffs).get(method)

    def _on_options(self, assessment: Assessment, method: str | None) -> list[str]:
        if method is None or (score := assessment.scores[method]) is None:
            return []
        cutoff = self._cutoff(method, assessment) or _CAUTIOUS
        if cutoff.passes(score):
            return []
        answer = f"the answer {assessment.answer}"
        if cutoff.accept_up_to is None:
            return [f"This model is wrong too often, even when it is sure, for {answer} to be accepted."]
        if method == "option-shuffle":
            return [f"The model gave up {answer} under {score:.0%} of other orders of the options."]
        orders = " over several orders of the options" * (method == "option-shuffle-soft")
        # Rounded apart, so that the two figures never read the same.
        given, needed = floor(round(100 - 100 * score, 9)), ceil(round(100 - 100 * cutoff.accept_up_to, 9))
        return [f"The model gives {answer} a probability of {given}%{orders}, and {needed}% is needed."]

    def _risk(self, assessment: Assessment, methods: list[str]) -> float | None:
        """None for the claims of another model's reply, which are far harder than those of the fit."""
        if assessment.bars(methods) or assessment.supplied_reply:
            return None
        cutoffs = ((self._cutoff(name, assessment), assessment.scores[name] or 0.0) for name in methods)
        risks = [cutoff.risk_at(score) for cutoff, score in cutoffs if cutoff]
        return max((risk for risk in risks if risk is not None), default=None)


def _read(assessment: Assessment, groups: Sequence[Sequence[str]]) -> str | None:
    """In the first group that suited the question and was run, the first method with a score."""
    for group in groups:
        run = [name for name in group if name in assessment.scores and name not in assessment.not_applicable]
        if run:
            return min(run, key=lambda name: assessment.scores[name] is None)
    return None


def _on_claims(assessment: Assessment) -> list[str]:
    """One sentence, on the claim most in doubt."""
    doubted = [claim for claim in assessment.claims if claim.status in DOUBTED]
    unchecked = [claim for claim in assessment.claims if claim.status == "unchecked"]
    if not (faulty := doubted or unchecked):
        return []
    worst = max(faulty, key=lambda claim: (claim.status == "contradicted", claim.doubt or 0))
    if not worst.text:
        return [CLAIM_IN_DOUBT]
    others = len(doubted) + len(unchecked) - 1
    more = f", and {others} more claim{'s' * (others > 1)} did not pass" if others else ""
    return [f"{_FAULTS[worst.status].format(_quoted(worst))}{more}."]


def _quoted(claim: Claim) -> str:
    text = claim.text.rstrip(".")
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…"
