"""Figures, tables and a page from run folders. Nothing here loads a model."""

from asktwice.report.frame import load_results
from asktwice.report.regression import Comparison, compare
from asktwice.report.reporting import Report, report
from asktwice.report.sheets import export_labels, import_labels

__all__ = ["Comparison", "Report", "compare", "export_labels", "import_labels", "load_results", "report"]
