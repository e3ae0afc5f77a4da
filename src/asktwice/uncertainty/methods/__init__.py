"""Scores of uncertainty. Higher always means less trustworthy."""

from asktwice.core.errors import Unscorable
from asktwice.uncertainty.methods.method import ClaimScore, Method, Score
from asktwice.uncertainty.methods.registry import describe, list_methods

__all__ = ["ClaimScore", "Method", "Score", "Unscorable", "describe", "list_methods"]
