"""From scores to accept or review: by the built-in rule, by a threshold, or by a policy."""

from asktwice.checking.decisions.choosing import decider_for
from asktwice.checking.decisions.decider import Decider, Judgement

__all__ = ["Decider", "Judgement", "decider_for"]
