"""What you need to write a method of your own. A higher score always means less trustworthy."""

from asktwice.uncertainty.methods import ClaimScore, Method, Score, Unscorable, describe, list_methods

__all__ = ["ClaimScore", "Method", "Score", "Unscorable", "describe", "list_methods"]
