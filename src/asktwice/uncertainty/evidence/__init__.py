"""What a method may ask for. Each piece is gathered once for a question, when first asked, as a value."""

from asktwice.asking.entailment import entailment
from asktwice.asking.verdicts import probability
from asktwice.uncertainty.evidence.answer import answer, claims, exchange, reply
from asktwice.uncertainty.evidence.explanation import steps
from asktwice.uncertainty.evidence.gathering import Evidence
from asktwice.uncertainty.evidence.sample import samples

__all__ = [
    "Evidence",
    "answer",
    "claims",
    "entailment",
    "exchange",
    "probability",
    "reply",
    "samples",
    "steps",
]
