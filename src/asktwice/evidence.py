"""What a method of your own may ask for. Each piece is gathered once for a question."""

from asktwice.asking.verdicts import entailment
from asktwice.uncertainty.evidence import Evidence, answer, claims, reply
from asktwice.uncertainty.evidence.explanation import steps
from asktwice.uncertainty.evidence.sample import samples

__all__ = ["Evidence", "answer", "claims", "entailment", "reply", "samples", "steps"]
