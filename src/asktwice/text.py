"""Reading a reply with no model."""

from asktwice.claims import cut_steps
from asktwice.rules import claim_conflict as factual_conflict
from asktwice.uncertainty.reading.answers import read_answer
from asktwice.uncertainty.reading.explanations import explanation_of

__all__ = ["cut_steps", "explanation_of", "factual_conflict", "read_answer"]
