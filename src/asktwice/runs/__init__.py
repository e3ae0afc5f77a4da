"""Runs over many questions, and the folders that hold their results."""

from asktwice.runs.folder import Run, open_run, write_run
from asktwice.runs.info import RunInfo

__all__ = ["Run", "RunInfo", "open_run", "write_run"]
