"""The arithmetic of a policy's stages. Certifying and deciding both call it, so they cannot differ."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from asktwice.core.assessment import Assessment, member_score
from asktwice.core.claim import Claim

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Columns = Mapping[str, Floats]
"""Scores by method. Infinity marks a row that the method may not accept, so no threshold reaches it."""


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Curve(Stored):
    """Straight lines between points that never fall, and level beyond both ends."""

    x: tuple[float, ...] = Field(min_length=1)
    y: tuple[float, ...]

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if len(self.x) != len(self.y) or any(a >= b for a, b in pairwise(self.x)):
            raise ValueError("a curve needs one y for each x, and x in rising order")
        if any(a > b for a, b in pairwise(self.y)):
            raise ValueError("a curve may not fall")
        return self

    def at(self, scores: Floats) -> Floats:
        return np.where(np.isfinite(scores), np.interp(scores, self.x, self.y), np.inf)


@dataclass(frozen=True)
class Drift:
    method: str
    rows: int
    distance: float
    """The widest gap, at any score, between the shares of old and of new rows at or below it."""
    p: float
    drifted: bool

    @property
    def message(self) -> str:
        """The warning for a method that has drifted."""
        return (
            f"The scores of {self.method} have drifted from the calibration set (a gap of "
            f"{self.distance:.0%} over {self.rows} rows, p = {self.p:.1g}), so the guarantee may not "
            "hold. Calibrate again on labelled questions like these."
        )


class Spread(Stored):
    """The share of calibration rows at or below each of a few scores. Unusable scores lie above them all."""

    rows: int = Field(ge=1)
    shares: Curve

    @classmethod
    def of(cls, scores: Floats) -> Self:
        points = landmarks(scores)
        return cls(rows=len(scores), shares=Curve(x=points.tolist(), y=_shares(scores, points).tolist()))

    def compare(self, method: str, scores: Floats, level: float) -> Drift:
        """A two-sample Kolmogorov-Smirnov test at the stored points, which errs on the quiet side."""
        distance = float(np.abs(_shares(scores, np.array(self.shares.x)) - self.shares.y).max())
        weight = self.rows * len(scores) / (self.rows + len(scores))
        p = min(1.0, 2 * math.exp(-2 * weight * distance**2))
        return Drift(method, len(scores), distance, p, drifted=p <= level)


def _shares(scores: Floats, points: Floats) -> Floats:
    return np.searchsorted(np.sort(scores), points, side="right") / len(scores)


class Stage(Stored):
    """One score from one or more methods, and where it is cut."""

    methods: tuple[str, ...] = Field(min_length=1)
    log_odds: dict[str, Curve] | None = None
    """What each method adds to the log-odds of error. Null where one method's own score is cut."""
    threshold: float | None = None
    """Accept at or below this. Null accepts nothing."""
    review_above: float | None = None
    """Before a cascade's last stage: above this, go to review without paying for the next stage."""
    risk: Curve | None = None
    """From this stage's score to the chance of error."""
    calibration_scores: dict[str, Spread] = Field(default_factory=dict)
    """Over the rows that reached this stage, for the methods that it adds."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if sorted(self.methods) != sorted(self.methods[:1] if self.log_odds is None else self.log_odds):
            raise ValueError("a stage needs one log_odds curve for each of its methods")
        if self.risk and not 0 <= self.risk.y[0] <= self.risk.y[-1] <= 1:
            raise ValueError("a risk must lie between 0 and 1")
        if not self.calibration_scores.keys() <= set(self.methods):
            raise ValueError("calibration_scores names a method that its stage lacks")
        return self

    def score(self, columns: Columns) -> Floats:
        if self.log_odds is None:
            return columns[self.methods[0]]
        total = np.asarray(sum(self.log_odds[method].at(columns[method]) for method in self.methods))
        # Rounded, lest another processor's last bit move a whole group of ties across the threshold.
        chance = np.round(np.exp(-np.logaddexp(0, -total)), 9)
        return np.where(np.isfinite(total), chance, np.inf)

    @property
    def limit(self) -> float:
        """The threshold as a number. No score is within NaN."""
        return math.nan if self.threshold is None else self.threshold

    def accepts(self, scores: Floats) -> Flags:
        return scores <= self.limit

    def is_hopeful(self, scores: Floats) -> Flags:
        return scores <= (-np.inf if self.review_above is None else self.review_above)

    def passes_on(self, scores: Floats) -> Flags:
        return self.is_hopeful(scores) & ~self.accepts(scores)


def follow(stages: Sequence[Stage], columns: Columns) -> tuple[Flags, list[Flags]]:
    """Which rows are accepted, and for each stage, which rows reach it."""
    waiting = np.ones(len(columns[stages[0].methods[0]]), dtype=bool)
    accepted, reached = ~waiting, []
    for stage in stages:
        scores = stage.score(columns)
        reached.append(waiting)
        accepted = accepted | (waiting & stage.accepts(scores))
        waiting = waiting & stage.passes_on(scores)
    return accepted, reached


def tried_methods(assessment: Assessment) -> set[str]:
    """Those with a score or a reason for having none, as against those that a cascade skipped."""
    return {*assessment.scores, *assessment.missing, *assessment.not_applicable}


def usable_score(assessment: Assessment, method: str) -> float:
    """A method's score as `Columns` holds it."""
    score = assessment.scores.get(method)
    return np.inf if score is None or assessment.bars([method]) else score


def claim_score(claim: Claim, method: str) -> float:
    """No threshold clears a claim that has no score or is contradicted. Every one clears a `no-fact`."""
    status = claim.status_before_policy or claim.status
    return {"contradicted": np.inf, "no-fact": -np.inf}.get(status, claim.scores.get(method, np.inf))


def landmarks(scores: Floats) -> Floats:
    """Up to 41 of the usable scores, evenly spread by rank, that stand for them all in a policy file."""
    ordered = np.sort(scores[np.isfinite(scores)])
    return np.unique(ordered[np.linspace(0, len(ordered) - 1, 41).round().astype(int)])


def with_member_scores(row: Assessment) -> Assessment:
    """A member whose answer is unreadable does not agree."""
    if not row.panel or row.answer is None:
        return row
    members = {member_score(model): float(answer != row.answer) for model, answer in row.panel.items()}
    return row.model_copy(update={"scores": row.scores | members})
