"""Reading a reply with no model."""

from asktwice.prose.steps import cut_steps
from asktwice.rules.conflicts import factual_conflict
from asktwice.uncertainty.reading.answers import read_answer
from asktwice.uncertainty.reading.explanations import explanation_of

__all__ = ["cut_steps", "explanation_of", "factual_conflict", "read_answer"]
