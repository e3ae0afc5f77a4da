"""The questions that the page lists, confidently wrong ones first."""

import json
import re
from typing import Any

import polars as pl

from asktwice.core.assessment import Assessment
from asktwice.report.figures import RunFigures
from asktwice.report.frame import Shown, rows_of
from asktwice.reviews.review import Given, Review
from asktwice.runs import Run
from asktwice.view import assessment_view
from asktwice.view.html import templates

MOST_LISTED = 10_000
_WRONG = pl.col("correct").eq_missing(False)
_ENDS_A_SCRIPT = re.compile(r"<(?=/?script|!)", re.IGNORECASE)


def list_questions(figures: RunFigures, run: Run, frame: pl.DataFrame) -> dict[str, Any]:
    """A run's listing. Each row is JSON text, which takes a fraction of an assessment's memory."""
    method = _leading_method(figures)
    listed = _in_order(frame, method).head(MOST_LISTED).select("id", _WRONG)
    places = {id_: (place, is_wrong) for place, (id_, is_wrong) in enumerate(listed.iter_rows())}
    rows, shown = [""] * len(places), Shown(run)
    for found, review in rows_of(run):
        if found.id in places:
            place, is_wrong = places[found.id]
            rows[place] = _row(found, review, review.given if review else shown.to(found), is_wrong, method)
    order = _order(frame.select(_WRONG.any()).item(), method)
    return {"name": figures.name, "total": figures.n, "order": order, "rows": rows}


def _row(found: Assessment, review: Review | None, given: Given, is_wrong: bool, method: str | None) -> str:
    kinds = {
        "wrong": is_wrong,
        "missed": is_wrong and found.decision == "accept",
        found.decision: True,
        "unreadable": found.answer is None,
    }
    html = templates("asktwice.report").get_template("question.html")
    row = {
        "kinds": [kind for kind, holds in kinds.items() if holds],
        "words": _words(found, review),
        "html": html.render(
            found=found,
            review=review,
            is_wrong=is_wrong,
            score=found.scores.get(method or ""),
            view=assessment_view(found, *given, for_expert=True),
        ),
    }
    return _ENDS_A_SCRIPT.sub(r"\\u003c", json.dumps(row, ensure_ascii=False))


def _words(found: Assessment, review: Review | None) -> str:
    """What the page's search looks through: the row's own texts, and none of the page's."""
    texts = [
        found.id,
        found.question,
        *(found.options or {}).values(),
        found.reply,
        found.subject,
        found.gold,
    ]
    texts += [
        text for mark in (review.current_marks if review else ()) for text in (mark.reviewer, mark.note)
    ]
    return " ".join(filter(None, texts)).replace("*", "").lower()


def _leading_method(figures: RunFigures) -> str | None:
    scored = [name for name, method in figures.methods.items() if method.missing < figures.n]
    return "two-phase" if "two-phase" in scored else figures.best or next(iter(scored), None)


def _in_order(frame: pl.DataFrame, method: str | None) -> pl.DataFrame:
    """Wrong answers, accepted and then by rising score; then the others, least trusted first."""
    score = pl.col(method).fill_null(float("inf")) if method else pl.repeat(0.0, pl.len())
    accepted = pl.col("decision") == "accept"
    return frame.sort(~_WRONG, ~(_WRONG & accepted), pl.when(_WRONG).then(score).otherwise(-score), "id")


def _order(any_wrong: bool, method: str | None) -> str:
    if method is None:
        return f"No answer has a score{', and wrong answers come first' * any_wrong}."
    first = "Confidently wrong answers" if any_wrong else "The least trusted"
    return f"{first} come first. The score is {method}."
