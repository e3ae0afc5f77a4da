"""The medical rule: doses, routes, negations and the like, compared with no model."""

from asktwice.rules.pairs import claim_conflict
from asktwice.rules.spelling import terms

VERSION = 3
"""Rises when the rule would find otherwise, since stored scores and policies depend on it."""

__all__ = ["VERSION", "claim_conflict", "terms"]
