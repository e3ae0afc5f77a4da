"""A calibration on claims: the policy, and the figures that a user should know about it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from asktwice.calibration.claims import Answer
from asktwice.calibration.policy import Policy
from asktwice.calibration.rows import Goal, proviso
from asktwice.calibration.threshold import fewest_rows


@dataclass(frozen=True)
class ClaimCalibration:
    """A fitted policy on claims, and how it did on the answers that tested it.

    Counts and shares are of those certifying answers: one of each question, conversation or group.
    """

    policy: Policy
    labelled: int
    certifying: int
    missed: int
    """Answers that keep a wrong claim unmarked."""
    accepted: int
    """Answers with no mark at all."""
    claims: int
    unmarked: int
    warnings: tuple[str, ...] = ()
    left_out: int = 0
    """Rows of the run with no label that counts."""

    @classmethod
    def of(cls, policy: Policy, labelled: int, answers: Sequence[Answer], warnings: Sequence[str]) -> Self:
        limit = -np.inf if policy.threshold is None else policy.threshold
        return cls(
            policy,
            labelled,
            certifying=len(answers),
            missed=sum(answer.lowest_wrong <= limit for answer in answers),
            accepted=sum(max(answer.scores) <= limit for answer in answers),
            claims=sum(len(answer.scores) for answer in answers),
            unmarked=sum(score <= limit for answer in answers for score in answer.scores),
            warnings=tuple(warnings),
        )

    @property
    def threshold(self) -> float | None:
        return self.policy.threshold

    @property
    def coverage(self) -> float:
        """The share of claims left unmarked."""
        return self.unmarked / self.claims if self.claims else 0.0

    @property
    def error(self) -> float | None:
        """The share of answers that keep a wrong claim unmarked."""
        return self.missed / self.certifying if self.certifying else None

    @property
    def message(self) -> str:
        goal = Goal(max_error=self.policy.max_error, confidence=self.policy.confidence)
        limit, confidence = f"{100 * goal.max_error:g}%", f"{100 * goal.confidence:g}%"
        if self.threshold is not None:
            return (
                f"With {confidence} confidence, at most {limit} of answers keep a wrong claim unmarked, "
                f"on new questions drawn like these.{proviso(self.left_out)}"
            )
        cause = (
            f"It takes at least {fewest_rows(goal):,} certifying answers, and there are {self.certifying:,}."
            if self.certifying < fewest_rows(goal)
            else "Too many answers have an error among the lowest scores. Try another method or checker."
        )
        return (
            f"No threshold is safe at {limit} and {confidence} confidence, so every claim is marked. {cause}"
        )

    def to_dict(self) -> dict[str, Any]:
        """The figures that `asktwice calibrate --json` prints."""
        figures = {"threshold": self.threshold, "coverage": self.coverage, "error": self.error}
        goal = self.policy.model_dump(include={"max_error", "confidence"})
        rest = {name: value for name, value in asdict(self).items() if name != "policy"}
        return figures | goal | {"methods": self.policy.methods, "message": self.message} | rest
