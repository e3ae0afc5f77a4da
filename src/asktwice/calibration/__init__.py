"""Policies: rules that accept or refer an answer, with a guaranteed error rate among those accepted."""

from asktwice.calibration.drift import Drift
from asktwice.calibration.policy import Policy, Ruling

__all__ = ["Drift", "Policy", "Ruling"]
