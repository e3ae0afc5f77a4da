"""The questions that the page lists, confidently wrong ones first."""

from typing import Any

import polars as pl

from asktwice.report.comparing import JUDGED
from asktwice.report.figures import RunFigures
from asktwice.runs import Run

MOST_LISTED = 10_000
_LEFT_OUT: dict[str, Any] = {
    **dict.fromkeys(("reply_logprobs", "usage", "retry", "kind"), True),
    "samples": {"__all__": {"logprobs"}},
}


def list_questions(figures: RunFigures, run: Run, frame: pl.DataFrame) -> dict[str, Any]:
    """A run's listing. Each row is JSON text, which takes a fraction of an assessment's memory."""
    method = _leading_method(figures)
    places = {id_: place for place, id_ in enumerate(_in_order(frame, method).head(MOST_LISTED))}
    rows = {
        places[each.id]: each.model_dump_json(exclude=_LEFT_OUT, exclude_defaults=True)
        for each in run.assessments()
        if each.id in places
    }
    return {
        "name": figures.name,
        "total": figures.n,
        "method": method,
        "rows": [rows[i] for i in sorted(rows)],
    }


def _leading_method(figures: RunFigures) -> str | None:
    scored = [name for name, method in figures.methods.items() if method.missing < figures.n]
    return "two-phase" if "two-phase" in scored else figures.best or next(iter(scored), None)


def _in_order(frame: pl.DataFrame, method: str | None) -> pl.Series:
    """Wrong answers, accepted and then by rising score; then the others, least trusted first."""
    wrong = JUDGED & ~pl.col("correct")
    score = pl.col(method).fill_null(float("inf")) if method else pl.repeat(0.0, pl.len())
    accepted = pl.col("decision") == "accept"
    return frame.sort(~wrong, ~(wrong & accepted), pl.when(wrong).then(score).otherwise(-score), "id")["id"]
