"""The front door: question in, assessment out."""

from asktwice.assessor.assessor import Assessor

__all__ = ["Assessor"]
