"""The trained encoder, which reads a claim beside an excerpt of its sources."""

from asktwice.models.encoder.encoder import Encoder
from asktwice.models.encoder.readings import CLASSES, Reading, Scores, Token

__all__ = ["CLASSES", "Encoder", "Reading", "Scores", "Token"]
