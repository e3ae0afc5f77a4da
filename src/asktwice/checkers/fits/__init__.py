"""Weights and cut-offs for the chat models that `python -m benchmarks fit-rule` has fitted them on."""

from functools import cache
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from asktwice.calibration.rule import Curve

FIT_UNUSED = (
    "The checker's fit needs token probabilities, and any NLI model that it was made with. "
    "A cautious cut-off was used instead."
)
"""A method's note. Its score is then on another scale, of which the fit's risk says nothing."""


class Cutoff(BaseModel):
    accept_up_to: float | None
    """None where no cut-off met the goal, so that nothing is accepted."""
    risk: Curve | None = None
    """From the score to the share of wrong answers among those that it was fitted on."""

    def passes(self, score: float) -> bool:
        return self.accept_up_to is not None and score <= self.accept_up_to

    def risk_at(self, score: float) -> float | None:
        return round(float(self.risk.at(np.array([score]))[0]), 2) if self.risk else None


class Shortcut(BaseModel):
    """For a claim that the checker is so sure of that no blind question is asked."""

    enough: float
    """The least probability that the claim is true."""
    bias: float
    slope: float
    """With `bias`, it estimates the log-odds of a disagreement from those of the verdict."""


class BeliefWeights(BaseModel):
    """Of the log-odds that a claim is false."""

    bias: float
    false: float
    disagrees: float
    length: float
    """Times the logarithm of the number of claims, it is taken off each claim's log-odds."""
    nli: str | None = None
    """The NLI model that judged the disagreement in the fit, if the checker did not."""
    shortcut: Shortcut | None = None


class Fit(BaseModel):
    belief: BeliefWeights
    cutoffs: dict[str, Cutoff]
    """By method."""
    yes_no: dict[str, Cutoff] = {}
    """The same for yes/no questions, where a guess is right far more often."""


@cache
def fit_for(model: str) -> Fit | None:
    """By the last part of a model's name, in any letter case."""
    name = model.replace(":", "/").rpartition("/")[2].lower()
    paths = (path for path in Path(__file__).parent.glob("*.json") if path.stem.lower() == name)
    return next((Fit.model_validate_json(path.read_bytes()) for path in paths), None)
