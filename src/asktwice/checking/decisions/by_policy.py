"""Deciding by a fitted policy, with its guarantee."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from asktwice.calibration import Policy
from asktwice.checking.decisions.decider import Decider, Judgement
from asktwice.checking.decisions.groups import ALTERNATIVES
from asktwice.core.assessment import Assessment
from asktwice.core.chat import Message

NOT_FOR_CHATS = "The policy did not decide this: it was fitted with no system prompt or earlier turns."


@dataclass(frozen=True)
class ByPolicy:
    policy: Policy
    otherwise: Decider
    """Decides a chat, where the policy was fitted on none."""
    default_methods = ()
    alternatives = ALTERNATIVES

    @property
    def stages(self) -> tuple[tuple[str, ...], ...]:
        outside = self.policy.outside_scores
        return tuple(
            tuple(name for name in stage.methods if name not in outside) for stage in self.policy.stages
        )

    def for_chat(self, history: Sequence[Message]) -> Decider:
        return self.otherwise if history and not self.policy.application.has_chats else self

    def judge(self, assessment: Assessment) -> Judgement:
        if assessment.hashes and assessment.hashes.is_chat and not self.policy.application.has_chats:
            return self.otherwise.judge(assessment)
        if change := self.policy.change_in(assessment):
            _tell_once(change)
            return Judgement("review", [change])
        decision, risk, reasons = self.policy.judge(assessment)
        return Judgement(decision, reasons, risk, calibrated=True, marks=self.policy.marks(assessment))


@lru_cache(maxsize=64)
def _tell_once(change: str) -> None:
    logging.getLogger(__name__).warning(
        "Outside the policy's guarantee, so sent to review: %s. Calibrate again on such traffic.", change
    )
