"""Policies: rules that accept or refer an answer, with a guaranteed error rate among those accepted."""

from asktwice.calibration.policy import Policy

__all__ = ["Policy"]
