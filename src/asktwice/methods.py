"""What you need to write a method of your own. A higher score always means less trustworthy."""

from asktwice.core.errors import Unscorable
from asktwice.uncertainty.methods import ClaimScore, Method, Score
from asktwice.uncertainty.methods.registry import describe, list_methods

__all__ = ["ClaimScore", "Method", "Score", "Unscorable", "describe", "list_methods"]
