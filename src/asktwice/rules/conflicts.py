"""The documented name of the rule on two texts."""

from asktwice.rules.pairs import claim_conflict as factual_conflict

__all__ = ["factual_conflict"]
