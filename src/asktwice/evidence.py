"""What a method of your own may ask for. Each piece is gathered once for a question."""

from asktwice.uncertainty.evidence import Evidence, answer, claims, entailment, reply, samples, steps

__all__ = ["Evidence", "answer", "claims", "entailment", "reply", "samples", "steps"]
