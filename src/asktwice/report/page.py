"""A report or a comparison as one HTML page that fetches nothing, and runs no script but its own."""

import base64
import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from asktwice.core.assessment import Assessment
from asktwice.report.charts import chart_by_model, curves
from asktwice.report.document import Section, Table
from asktwice.report.frame import ACCEPTED, rows_of
from asktwice.report.summary import RunFigures, Summary
from asktwice.report.table1 import Table1
from asktwice.reviews.review import Given, Review
from asktwice.runs import Run
from asktwice.runs.folder import StoredSources
from asktwice.view.page import assessment_view, asset, inline_assets, templates

MOST_LISTED = 10_000
_WRONG = pl.col("correct").eq_missing(False)
_ENDS_A_SCRIPT = re.compile(r"<(?=/?script|!)", re.IGNORECASE)
_MOST_COLUMNS = 13


def render_page(sections: Sequence[Section], table: Table1 | None, runs: Sequence[Summary]) -> str:
    """`sections` ends with one for each run."""
    methods = table.methods if table else list(runs[0].figures.methods)
    charts: list[dict[str, bytes]] = [{} for _ in sections[: -len(runs)]]
    if table and len(table.by_model) > 1:
        charts[0]["Each method's mean AUROC, by model"] = chart_by_model(table)
    charts += [curves(run, methods) for run in runs]
    return _render(
        "page.html",
        asset("asktwice.report", "questions.js"),
        title=runs[0].figures.name if len(runs) == 1 else f"{len(runs)} runs",
        sections=list(zip(sections, charts, strict=True)),
        listings=[_listing(*run) for run in runs],
    )


def render_comparison(
    section: Section, pairs: Sequence[tuple[Assessment, Assessment]], worse: int, runs: Sequence[Run]
) -> str:
    """`pairs` are the first of the rows that got `worse`, each as the old run and the new one have it."""
    olds, news = _Views(runs[0]), _Views(runs[1])
    views = [(new.id, [olds.of(old), news.of(new)]) for old, new in pairs]
    return _render("compare.html", title=section.title, sections=[(section, {})], pairs=views, worse=worse)


def _render(template: str, script: str = "", **content: Any) -> str:
    assets = inline_assets(script, asset("asktwice.report", "page.css"))
    page = templates("asktwice.report").get_template(template)
    return page.render(**content, **assets, in_pieces=_in_pieces, base64=base64.b64encode)


class _Views:
    """Each row of a run with what the model had before it, as far as the run stores that."""

    def __init__(self, run: Run) -> None:
        self._stored = StoredSources(run.path)
        self._places: Any = run.info.setup.settings.get("passages_in") or ()

    def of(self, row: Assessment, review: Review | None = None) -> str:
        given = review.given if review else Given()
        if row.id in self._stored and row.question is not None:
            question = self._stored.question_behind(row)
            given = Given.of(question, question.history, self._places)
        return assessment_view(row, *given, for_expert=True)


def _in_pieces(table: Table) -> Iterator[Table]:
    """Tables that each fit a printed page, and each have the row labels."""
    labels, figures = range(table.labels), range(table.labels, len(table.header))
    if not figures:
        yield table
        return
    width = math.ceil(len(figures) / math.ceil(len(figures) / _MOST_COLUMNS))
    for start in range(0, len(figures), width):
        columns = [*labels, *figures[start : start + width]]
        rows = [[row[column] for column in columns] for row in table.rows]
        yield replace(table, header=[table.header[column] for column in columns], rows=rows)


def _listing(figures: RunFigures, run: Run, frame: pl.DataFrame) -> dict[str, Any]:
    """Wrong answers, accepted and then by rising score; then the others, least trusted first."""
    scored = [name for name, method in figures.methods.items() if method.missing < figures.n]
    method = "two-phase" if "two-phase" in scored else figures.best or next(iter(scored), None)
    score = pl.col(method).fill_null(float("inf")) if method else pl.repeat(0.0, pl.len())
    ordered = frame.sort(~_WRONG, ~(_WRONG & ACCEPTED), pl.when(_WRONG).then(score).otherwise(-score), "id")
    rows, views = dict.fromkeys(ordered["id"].head(MOST_LISTED), ""), _Views(run)
    for found, review in rows_of(run):
        if found.id in rows:
            rows[found.id] = _row(found, review, views.of(found, review), method)
    any_wrong = frame.select(_WRONG.any()).item()
    first = "Confidently wrong answers" if any_wrong else "The least trusted"
    order = f"{first} come first. The score is {method}."
    if method is None:
        order = f"No answer has a score{', and wrong answers come first' * any_wrong}."
    return {"name": figures.name, "total": figures.n, "order": order, "rows": rows.values()}


def _row(found: Assessment, review: Review | None, view: str, method: str | None) -> str:
    """As JSON text, which takes a fraction of an assessment's memory."""
    is_wrong, score = found.correct is False, found.scores.get(method or "")
    kinds = {
        "wrong": is_wrong,
        "missed": is_wrong and found.decision == "accept",
        found.decision: True,
        "unreadable": found.answer is None,
    }
    template = templates("asktwice.report").get_template("question.html")
    row = {
        "kinds": [kind for kind, holds in kinds.items() if holds],
        "words": _words(found, review),
        "html": template.render(found=found, review=review, is_wrong=is_wrong, score=score, view=view),
    }
    return _ENDS_A_SCRIPT.sub(r"\\u003c", json.dumps(row, ensure_ascii=False))


def _words(found: Assessment, review: Review | None) -> str:
    """What the page's search looks through: the row's own texts, and none of the page's."""
    options, marks = (found.options or {}).values(), review.current_marks if review else ()
    texts = [found.id, found.question, *options, found.reply, found.subject, found.gold]
    texts += [text for mark in marks for text in (mark.reviewer, mark.note)]
    return " ".join(filter(None, texts)).replace("*", "").lower()
