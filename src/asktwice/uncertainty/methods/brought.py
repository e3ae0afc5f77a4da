"""Scores that a row brings with it. They cost nothing, so they are kept whichever methods are chosen."""

import re

from asktwice.core.assessment import Assessment, Cost
from asktwice.core.panel import PANEL
from asktwice.core.question import Question
from asktwice.uncertainty.evidence import Evidence
from asktwice.uncertainty.evidence.panel import members
from asktwice.uncertainty.methods import registry
from asktwice.uncertainty.methods.method import Method

_PLAIN = re.compile(r"\w[\w .+/-]*")
# A score is a column of a report's tables, beside these.
_TAKEN = {
    *(*Assessment.model_fields, *Cost.model_fields, "run", "dataset", "variant", "wrong", "has_spans"),
    *("context", "reviewers", "review_notes", "audited", "disputed"),
}


def outside_scores(question: Question) -> dict[str, float]:
    """The row's `scores`. One whose name is taken, or is not plain, is named `outside:NAME`."""
    if not question.scores:
        return {}
    taken = _TAKEN | {method.name for method in registry.list_methods()}
    return {
        name if _PLAIN.fullmatch(name) and name not in taken else f"outside:{name}": score
        for name, score in question.scores.items()
        if score is not None
    }


def brought_by(evidence: Evidence) -> list[Method]:
    found = [_constant(name, score) for name, score in outside_scores(evidence.question).items()]
    has_panel = evidence.question.labels and not evidence.tools.verifiers and members(evidence)
    return [*found, registry.describe(PANEL)] if has_panel else found


def _constant(name: str, value: float) -> Method:
    async def score(_: Evidence) -> float:
        return value

    return Method(name, score)
