"""Runs over many questions, and the folders that hold their results."""

from typing import TYPE_CHECKING

from asktwice.core.imports import on_first_use
from asktwice.runs.folder import Run
from asktwice.runs.store_run import open_run

if TYPE_CHECKING:
    from asktwice.runs.calibrating import calibrate
    from asktwice.runs.cluster import RayExecutor
    from asktwice.runs.rescoring import rescore
    from asktwice.runs.runner import Outcome, estimate, run, run_async

__all__ = [
    "Outcome",
    "RayExecutor",
    "Run",
    "calibrate",
    "estimate",
    "open_run",
    "rescore",
    "run",
    "run_async",
]

# Imported on first use, so that reading a folder does not load the code that runs models.
_MODULES = {
    "Outcome": "runner",
    "RayExecutor": "cluster",
    "calibrate": "calibrating",
    "estimate": "runner",
    "rescore": "rescoring",
    "run": "runner",
    "run_async": "runner",
}
__getattr__ = on_first_use(__name__, _MODULES)
