"""Cuts a reply into claims, and a source into statements, by rule."""

from asktwice.claims.collector import MOST_CLAIMS, Cut
from asktwice.claims.cutter import VERSION, cut_claims, cut_statements, cut_steps, finished_claims
from asktwice.claims.wording import AMOUNT

__all__ = [
    "AMOUNT",
    "MOST_CLAIMS",
    "VERSION",
    "Cut",
    "cut_claims",
    "cut_statements",
    "cut_steps",
    "finished_claims",
]
