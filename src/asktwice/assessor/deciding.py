"""From scores to accept or review: by the built-in rule, by the paper's threshold, or by a policy."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import ceil, floor
from typing import Protocol

from asktwice.asking.toolkit import Names
from asktwice.calibration import Policy
from asktwice.checkers.fits import FIT_UNUSED, Cutoff, fit_for
from asktwice.checking.deciding import NO_SOURCES, Judgement, is_unvouched, judge_claims
from asktwice.core.assessment import OPTIONS_ONLY, Assessment
from asktwice.core.claim import BELIEF, SUPPORT
from asktwice.core.settings import Settings
from asktwice.models.names import is_small
from asktwice.uncertainty.methods.registry import PAPER

BUILT_IN = "built-in"
WHERE_IT_APPLIES = "?"
"""After a method's name, implies the method rather than naming it."""
TWO_PHASE = "two-phase"
OF_OPTIONS = (("option-shuffle-soft", "option-shuffle"), ("option-probability",))
"""Each group shares its calls. The rule reads the first method that has a score."""
OF_CLAIMS = ((SUPPORT,), (BELIEF,))
ALTERNATIVES = (*OF_OPTIONS, *OF_CLAIMS)
NOT_FOR_CHATS = (
    "The policy was fitted with no system prompt or earlier turns, and this reply has them. "
    "Calibrate again on such traffic."
)
SMALL_CHECKER = "A small model's check of another model's reply, with no source, misses most subtle errors."
_FOR_RECORDED_ROWS = ("answer-agreement?", "option-probability?")
_READ_BY_THE_RULE = {BUILT_IN, "all", *(name for group in ALTERNATIVES for name in group)}
# For a model with no fit: it must give its answer 95%, or keep it under every order of the options.
_CAUTIOUS = Cutoff(accept_up_to=0.05)


class Decider(Protocol):
    @property
    def default_methods(self) -> tuple[str, ...]:
        """What runs if the user names no method, in the words of `--method`."""

    @property
    def stages(self) -> tuple[tuple[str, ...], ...]:
        """The methods that it insists on. Later stages run only while it cannot tell."""

    def judge(self, assessment: Assessment) -> Judgement:
        """Calls no model, so that stored results can be decided again."""


def decider_for(settings: Settings, policy: Policy | None, names: Names) -> Decider:
    if policy:
        return ByPolicy(policy)
    if settings.threshold is not None or settings.preset:
        return Threshold(settings.threshold or 0.0, names, is_preset=bool(settings.preset))
    words = {word.strip().lower().removesuffix(WHERE_IT_APPLIES) for word in settings.methods}
    if words and words.isdisjoint(_READ_BY_THE_RULE):
        return Threshold(0.0, names, is_chosen=False)
    return BuiltInRule(names)


@dataclass(frozen=True)
class BuiltInRule:
    """The rule on claims, and for a question with options, how sure the model is of the choice."""

    names: Names
    stages = ((),)

    @property
    def default_methods(self) -> tuple[str, ...]:
        return (BUILT_IN,) if self.names.model else (*_FOR_RECORDED_ROWS, BUILT_IN)

    def judge(self, assessment: Assessment) -> Judgement:
        of_options, of_claims = _read(assessment, OF_OPTIONS), _read(assessment, OF_CLAIMS)
        if not (methods := [name for name in (of_options, of_claims) if name]):
            why = "no method that the built-in rule reads applies here, and only a policy could accept"
            return Judgement("review", [*assessment.bars(()), why])
        parts = [self._on_options(assessment, of_options, of_claims is None)] if of_options else []
        parts += [judge_claims(assessment, of_claims, self.names)] if of_claims else []
        reasons = list(dict.fromkeys(reason for part in parts for reason in part.reasons))
        notes = [note for part in parts for note in part.notes]
        return Judgement(
            "review" if reasons else "accept", reasons, self._risk(assessment, methods), notes=notes
        )

    def _cutoff(self, method: str, assessment: Assessment) -> Cutoff | None:
        fit = fit_for((self.names.chat if method == BELIEF else self.names.model) or "")
        if fit is None or FIT_UNUSED in assessment.method_notes.get(method, ()):
            return None
        return (fit.yes_no if assessment.kind == "yes-no" else fit.cutoffs).get(method)

    def _on_options(self, assessment: Assessment, method: str, is_alone: bool) -> Judgement:
        reasons, notes = assessment.bars([method]), _on_reading(assessment)
        if (score := assessment.scores[method]) is not None:
            cutoff = self._cutoff(method, assessment) or _CAUTIOUS
            if not cutoff.passes(score):
                reasons.insert(0, _why_unsure(f"the answer {assessment.answer}", method, score, cutoff))
            if is_unvouched(assessment, self.names.model, self.names):
                reasons.append(NO_SOURCES)
            sure = f"how sure {self.names.model or 'the model'} is of the chosen answer was checked"
            alone = [f"Only {sure}, against no source.", OPTIONS_ONLY]
            notes = [*(alone if is_alone else [f"Also, {sure}."]), *notes]
        notes += assessment.method_notes.get(method, ())
        return Judgement("review" if reasons else "accept", reasons, notes=notes)

    def _risk(self, assessment: Assessment, methods: list[str]) -> float | None:
        """None for another model's reply, whose errors are far harder to find than those of the fit."""
        if assessment.bars(methods) or assessment.supplied_reply or SUPPORT in methods:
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


def _why_unsure(answer: str, method: str, score: float, cutoff: Cutoff) -> str:
    if cutoff.accept_up_to is None:
        return f"This model is wrong too often, even when it is sure, for {answer} to be accepted."
    if method == "option-shuffle":
        return f"The model gave up {answer} under {score:.0%} of other orders of the options."
    orders = " over several orders of the options" * (method == "option-shuffle-soft")
    # Rounded apart, so that the two figures never read the same.
    given, needed = floor(round(100 - 100 * score, 9)), ceil(round(100 - 100 * cutoff.accept_up_to, 9))
    return f"The model gives {answer} a probability of {given}%{orders}, and {needed}% is needed."


def _on_reading(assessment: Assessment) -> list[str]:
    if not (assessment.answer and assessment.answer_read_by):
        return []
    return [f"No rule could tell which option the reply chose, so {assessment.answer_read_by} read it."]


@dataclass(frozen=True)
class Threshold:
    """The paper's rule: only two-phase can accept, up to a level, and any missing score means review."""

    level: float
    names: Names
    is_chosen: bool = True
    """False where the user only named methods, and so never asked it to vouch for another model."""
    is_preset: bool = False
    stages = ((),)

    @property
    def default_methods(self) -> tuple[str, ...]:
        if not self.names.model:
            return _FOR_RECORDED_ROWS
        rivals = [name + WHERE_IT_APPLIES for name in PAPER if name != TWO_PHASE]
        return (TWO_PHASE, *(rivals if self.is_preset else ()))

    def judge(self, assessment: Assessment) -> Judgement:
        scores, checker = assessment.scores, self.names.chat
        reasons = assessment.bars(name for name in scores if scores[name] is None or name == TWO_PHASE)
        notes = [*_on_reading(assessment), *assessment.method_notes.get(TWO_PHASE, ())]
        if TWO_PHASE not in scores:
            reasons.append("without a policy only two-phase can accept, and it was not run")
        elif (level := scores[TWO_PHASE]) is not None:
            if level > self.level:
                reasons.insert(
                    0, f"the two-phase level, {level:.2f}, is over the threshold of {self.level:g}"
                )
            is_foreign = is_unvouched(assessment, checker, self.names)
            if is_foreign and not self.is_chosen:
                reasons.append(NO_SOURCES)
            warnings = [SMALL_CHECKER] if is_foreign and is_small(checker or "") else []
            checked = f"{checker} checked the reply's steps from its own knowledge, against no source."
            notes = [checked, *warnings, *notes]
        if scores.get("conclusion"):
            reasons.append("the steps lead to another answer")
        return Judgement("review" if reasons else "accept", reasons, notes=notes)


@dataclass(frozen=True)
class ByPolicy:
    """With the policy's guarantee, wherever that holds. All else goes to review."""

    policy: Policy
    outdated: str | None = None
    """Why the scores are no longer those that it was fitted on."""
    default_methods = ()

    @property
    def stages(self) -> tuple[tuple[str, ...], ...]:
        outside = self.policy.outside_scores
        return tuple(
            tuple(name for name in stage.methods if name not in outside) for stage in self.policy.stages
        )

    def judge(self, assessment: Assessment) -> Judgement:
        if reason := self.outdated or self._change_in(assessment):
            _tell_once(reason)
            return Judgement("review", [reason])
        decision, risk, reasons = self.policy.judge(assessment)
        return Judgement(decision, reasons, risk, calibrated=True, marks=self.policy.marks(assessment))

    def _change_in(self, assessment: Assessment) -> str | None:
        if assessment.hashes and assessment.hashes.is_chat and not self.policy.application.has_chats:
            return NOT_FOR_CHATS
        return self.policy.change_in(assessment)


@lru_cache(maxsize=64)
def _tell_once(reason: str) -> None:
    way_out = "" if reason.endswith(".") else ". Calibrate again on such traffic."
    logging.getLogger(__name__).warning(
        "Outside the policy's guarantee, so sent to review: %s%s", reason, way_out
    )
