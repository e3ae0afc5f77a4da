"""The paper's rule: accept up to a level of two-phase."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from asktwice.checking.decisions.decider import Judgement
from asktwice.checking.decisions.groups import ALTERNATIVES
from asktwice.checking.decisions.notes import Checkers, notes_on
from asktwice.core.assessment import Assessment
from asktwice.core.chat import Message

TWO_PHASE = "two-phase"
_FOR_RECORDED_ROWS = ("answer-agreement?", "option-probability?")


@dataclass(frozen=True)
class Threshold:
    level: float
    checkers: Checkers
    stages: tuple[tuple[str, ...], ...] = ((),)
    notes: tuple[str, ...] = ()
    alternatives = ALTERNATIVES

    @property
    def default_methods(self) -> tuple[str, ...]:
        return (TWO_PHASE,) if self.checkers.model else _FOR_RECORDED_ROWS

    def for_chat(self, history: Sequence[Message]) -> Self:
        return self

    def judge(self, assessment: Assessment) -> Judgement:
        """Only two-phase can accept, and any missing score means review."""
        scores = assessment.scores
        reasons = assessment.bars(name for name in scores if scores[name] is None or name == TWO_PHASE)
        if TWO_PHASE not in scores:
            reasons.append("without a policy only two-phase can accept, and it was not run")
        elif (level := scores[TWO_PHASE]) is not None and level > self.level:
            reasons.insert(0, f"the two-phase level, {level:.2f}, is over the threshold of {self.level:g}")
        if scores.get("conclusion"):
            reasons.append("the steps lead to another answer")
        notes = [*self.notes, *notes_on(assessment, [TWO_PHASE], self.checkers)]
        return Judgement("review" if reasons else "accept", reasons, notes=notes)
