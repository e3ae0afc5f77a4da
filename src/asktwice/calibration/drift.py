"""Whether a method's scores are still spread as they were in the calibration set."""

import math
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from asktwice.calibration.rule import Curve, Floats, Stored, landmarks

FALSE_ALARMS = 0.01
"""The chance of any warning, over all of a policy's methods, when nothing has changed."""


@dataclass(frozen=True)
class Drift:
    method: str
    rows: int
    distance: float
    """The widest gap, at any score, between the shares of old and of new rows at or below it."""
    p_value: float
    drifted: bool

    @property
    def message(self) -> str:
        if not self.drifted:
            return f"No drift was found in {self.method} over {self.rows} rows."
        return (
            f"The scores of {self.method} have drifted from the calibration set (a gap of "
            f"{self.distance:.0%} over {self.rows} rows, p = {self.p_value:.1g}), so the guarantee may not "
            "hold. Calibrate again on labelled questions like these."
        )


class Spread(Stored):
    """The share of calibration rows at or below each of a few scores. Barred rows lie above them all."""

    rows: int = Field(ge=1)
    shares: Curve

    @classmethod
    def of(cls, scores: Floats) -> "Spread":
        points = landmarks(scores)
        return cls(rows=len(scores), shares=Curve(x=points.tolist(), y=_shares(scores, points).tolist()))

    def compare(self, method: str, scores: Floats, level: float) -> Drift:
        """A two-sample Kolmogorov-Smirnov test at the stored points, which errs on the quiet side."""
        distance = float(np.abs(_shares(scores, np.array(self.shares.x)) - self.shares.y).max())
        weight = self.rows * len(scores) / (self.rows + len(scores))
        p_value = min(1.0, 2 * math.exp(-2 * weight * distance**2))
        return Drift(method, len(scores), distance, p_value, drifted=p_value <= level)


def _shares(scores: Floats, points: Floats) -> Floats:
    return np.searchsorted(np.sort(scores), points, side="right") / len(scores)
