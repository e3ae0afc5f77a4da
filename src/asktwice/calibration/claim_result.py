"""A guarantee on claims: conformal factuality (Mohri and Hashimoto, arXiv 2402.10978), with a confidence.

A claim is marked if its score is above a threshold. An answer is a miss if a wrong claim of it is unmarked,
which is so once the threshold reaches its lowest-scored wrong claim. Misses only grow with the threshold, so
one exact binomial test on the answers settles how many of them may lie below it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import bdtr

from asktwice.calibration.policy import Policy
from asktwice.calibration.result import Fitted
from asktwice.calibration.rows import Goal
from asktwice.calibration.rule import Floats, claim_score
from asktwice.core.assessment import Assessment
from asktwice.core.claim import Span, marked_wrong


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
        scored = list(zip(row.claims, scores, strict=True))

        def lowest_under(error: Span) -> float:
            touched = (score for claim, score in scored if marked_wrong([error], claim.start, claim.end))
            return min(touched, default=-np.inf)

        errors = (span for span in row.spans or () if span.is_error)
        return cls(scores, min(map(lowest_under, errors), default=np.inf))


def is_unpointed(row: Assessment) -> bool:
    """Whether no person called it right or pointed out an error, so that any claim may be the wrong one."""
    marks = {span.is_error for span in row.spans or ()}
    if row.correct is None:
        # A reply with no readable answer, such as a refusal, has no verdict, and its spans speak for it.
        return row.spans is None or (None in marks and True not in marks)
    return True not in marks and not (row.correct and not row.graded_by)


def safe_below(drawn: Floats, every: Floats, goal: Goal) -> float:
    """Any threshold under this passes. `drawn` holds `lowest_wrong` for one answer of each unit.

    `every` holds it for all the answers. It can only lower the result, as where long conversations are worse.
    """
    passing = bdtr(np.arange(len(drawn)), len(drawn), goal.max_error) <= 1 - goal.confidence
    # The most misses that still pass. Even none may be too many.
    if (allowed := int(passing.sum()) - 1) < 0:
        return -np.inf
    among_all = (allowed + 1) * len(every) // len(drawn) - 1
    return float(min(np.sort(drawn)[allowed], np.sort(every)[among_all]))


def claim_threshold(drawn: Sequence[Answer], every: Sequence[Answer], goal: Goal) -> float | None:
    """The highest score of any claim that is safe as a threshold. None if every claim must be marked."""
    bound = safe_below(_lowest_wrong(drawn), _lowest_wrong(every), goal)
    safe = (score for answer in every for score in answer.scores if -np.inf < score < bound)
    return max(safe, default=None)


def forecast_unmarked(answers: Sequence[Answer], goal: Goal) -> float:
    """The share of claims left unmarked where the observed misses reach the limit. It guarantees nothing."""
    if not answers:
        return 0.0
    bound = np.sort(_lowest_wrong(answers))[int(goal.max_error * len(answers))]
    return float(np.mean([score < bound for answer in answers for score in answer.scores]))


def _lowest_wrong(answers: Sequence[Answer]) -> Floats:
    return np.array([answer.lowest_wrong for answer in answers], dtype=float)


@dataclass(frozen=True)
class ClaimCalibration(Fitted):
    """A fitted policy on claims. Its certifying answers are one of each question, conversation or group.

    An answer is accepted if it has no mark at all.
    """

    missed: int
    """Answers that keep a wrong claim unmarked."""
    claims: int
    unmarked: int

    @classmethod
    def of(cls, policy: Policy, labelled: int, answers: Sequence[Answer], warnings: Sequence[str]) -> Self:
        limit = policy.stages[0].limit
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
    def coverage(self) -> float:
        """The share of claims left unmarked."""
        return self.unmarked / self.claims if self.claims else 0.0

    @property
    def error(self) -> float | None:
        """The share of answers that keep a wrong claim unmarked."""
        return self.missed / self.certifying if self.certifying else None

    @property
    def message(self) -> str:
        if self.threshold is not None:
            return self._guarantee("answers keep a wrong claim unmarked")
        limit, confidence, fewest = self._goal()
        cause = (
            f"It takes at least {fewest:,} certifying answers, and there are {self.certifying:,}."
            if self.certifying < fewest
            else "Too many answers have an error among the lowest scores. Try another method or checker."
        )
        unsafe = f"No threshold is safe at {limit} and {confidence} confidence"
        return f"{unsafe}, so every claim is marked. {cause}"
