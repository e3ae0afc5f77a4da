"""What a method may ask for. Each piece is gathered once for a question, when first asked."""

from asktwice.evidence.answer import answer, reply
from asktwice.evidence.entailment import entailment
from asktwice.evidence.gathering import Evidence
from asktwice.evidence.plan import steps
from asktwice.evidence.sample import samples

__all__ = ["Evidence", "answer", "entailment", "reply", "samples", "steps"]
