"""Figures, tables and a page from run folders. Nothing here loads a model."""

from asktwice.report.frame import load_results
from asktwice.report.reporting import Report, report

__all__ = ["Report", "load_results", "report"]
