"""Tells you when not to trust a language model's medical answer, and which words of it."""

from typing import TYPE_CHECKING

from asktwice.core.imports import on_first_use

if TYPE_CHECKING:
    from asktwice.assessor import Assessor
    from asktwice.checker import Checker, check, check_completion
    from asktwice.core.assessment import Assessment
    from asktwice.core.errors import AskTwiceError
    from asktwice.core.question import Question

__all__ = ["AskTwiceError", "Assessment", "Assessor", "Checker", "Question", "check", "check_completion"]

# Imported on first use, so that the command starts at once.
_HOMES = {
    "AskTwiceError": "core.errors",
    "Assessment": "core.assessment",
    "Assessor": "assessor",
    "Checker": "checker",
    "Question": "core.question",
    "check": "checker",
    "check_completion": "checker",
}
__getattr__ = on_first_use(__name__, _HOMES)
