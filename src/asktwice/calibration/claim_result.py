"""A guarantee on claims: conformal factuality (Mohri and Hashimoto, arXiv 2402.10978), with a confidence.

A claim is marked if its score is above a threshold. An answer is a miss if a wrong claim of it is unmarked,
which is so once the threshold reaches its lowest-scored wrong claim. Misses only grow with the threshold, so
one exact binomial test on the answers settles how many of them may lie below it.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import bdtr

from asktwice.calibration.policy import Policy
from asktwice.calibration.rows import Goal, proviso
from asktwice.calibration.rule import Floats, claim_score
from asktwice.calibration.threshold import fewest_rows
from asktwice.core.assessment import Assessment
from asktwice.core.claim import marked_wrong


class Answer(NamedTuple):
    """One labelled answer, as one method scored it."""

    scores: tuple[float, ...]
    """Of its claims. Infinity marks one that no threshold leaves unmarked, and minus infinity a `no-fact`."""
    lowest_wrong: float
    """Infinity if no claim is wrong. Minus infinity for an error in no claim, which is never marked."""

    @classmethod
    def of(cls, row: Assessment, method: str) -> Self:
        scores = tuple(claim_score(claim, method) for claim in row.claims)
        if is_unpointed(row):
            return cls(scores, min(scores, default=np.inf))
        errors = [span for span in row.spans or () if span.is_error]
        if not all(
            any(marked_wrong([span], claim.start, claim.end) for claim in row.claims) for span in errors
        ):
            return cls(scores, -np.inf)
        wrong = (marked_wrong(errors, claim.start, claim.end) for claim in row.claims)
        return cls(scores, min((s for s, bad in zip(scores, wrong, strict=True) if bad), default=np.inf))


def is_unpointed(row: Assessment) -> bool:
    """Whether no person called it right or pointed out an error, so that any claim may be the wrong one."""
    marks = {span.is_error for span in row.spans or ()}
    if row.correct is None:
        # A reply with no readable answer, such as a refusal, has no verdict, and its spans speak for it.
        return row.spans is None or (None in marks and True not in marks)
    return True not in marks and not (row.correct and not row.graded_by)


def allowed_misses(answers: int, goal: Goal) -> int:
    """The most misses among so many answers that still pass. -1 if even none is too many."""
    return int(np.count_nonzero(bdtr(np.arange(answers), answers, goal.max_error) <= 1 - goal.confidence)) - 1


def safe_below(drawn: Floats, every: Floats, goal: Goal) -> float:
    """Any threshold under this passes. `drawn` holds `lowest_wrong` for one answer of each unit.

    `every` holds it for all the answers. It can only lower the result, as where long conversations are worse.
    """
    if (allowed := allowed_misses(len(drawn), goal)) < 0:
        return -np.inf
    among_all = (allowed + 1) * len(every) // len(drawn) - 1
    return float(min(np.sort(drawn)[allowed], np.sort(every)[among_all]))


def claim_threshold(drawn: Sequence[Answer], every: Sequence[Answer], goal: Goal) -> float | None:
    """The highest score of any claim that is safe as a threshold. None if every claim must be marked."""
    bound = safe_below(_lowest_wrong(drawn), _lowest_wrong(every), goal)
    return max(
        (score for answer in every for score in answer.scores if -np.inf < score < bound), default=None
    )


def forecast_unmarked(answers: Sequence[Answer], goal: Goal) -> float:
    """The share of claims left unmarked where the observed misses reach the limit. It guarantees nothing."""
    if not answers:
        return 0.0
    bound = np.sort(_lowest_wrong(answers))[int(goal.max_error * len(answers))]
    return float(np.mean([score < bound for answer in answers for score in answer.scores]))


def _lowest_wrong(answers: Sequence[Answer]) -> Floats:
    return np.array([answer.lowest_wrong for answer in answers], dtype=float)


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
        limit = np.nan if policy.threshold is None else policy.threshold  # No score is within NaN.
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
