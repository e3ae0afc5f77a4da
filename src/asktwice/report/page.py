"""The report as one HTML page that fetches nothing, and runs no script but its own."""

import base64
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from asktwice.core.assessment import Assessment
from asktwice.report.charts import chart_by_model, risk_coverage_chart, roc_chart
from asktwice.report.document import Section, Table
from asktwice.report.figures import RunFigures, Table1
from asktwice.report.frame import Shown
from asktwice.report.questions import list_questions
from asktwice.report.summary import scored_rows
from asktwice.runs import Run
from asktwice.stats.ranking import Ranking
from asktwice.view import assessment_view
from asktwice.view.html import asset, inline_assets, templates

_MOST_COLUMNS = 13


def render_page(
    sections: Sequence[Section], table: Table1 | None, runs: Sequence[tuple[RunFigures, Run, pl.DataFrame]]
) -> str:
    """`sections` ends with one for each run."""
    methods = table.methods if table else list(runs[0][0].methods)
    charts: list[dict[str, str]] = [{} for _ in sections[: -len(runs)]]
    if table and len(table.by_model) > 1:
        charts[0]["Each method's mean AUROC, by model"] = chart_by_model(table)
    charts += [_curves(figures, frame, methods) for figures, _, frame in runs]

    page = templates("asktwice.report").get_template("page.html")
    return page.render(
        title=runs[0][0].name if len(runs) == 1 else f"{len(runs)} runs",
        sections=list(zip(sections, charts, strict=True)),
        listings=[list_questions(*run) for run in runs],
        in_pieces=_in_pieces,
        base64=lambda text: base64.b64encode(text.encode()).decode(),
        **inline_assets(asset("asktwice.report", "questions.js"), asset("asktwice.report", "page.css")),
    )


def render_comparison(
    section: Section, pairs: Sequence[tuple[Assessment, Assessment]], worse: int, runs: Sequence[Run]
) -> str:
    """`pairs` are the first of the rows that got `worse`, each as the old run and the new one have it."""
    shown = [Shown(run) for run in runs]

    def views(pair: tuple[Assessment, Assessment]) -> list[str]:
        return [
            assessment_view(row, *side.to(row), for_expert=True)
            for row, side in zip(pair, shown, strict=True)
        ]

    return (
        templates("asktwice.report")
        .get_template("compare.html")
        .render(
            title=section.title,
            sections=[(section, {})],
            pairs=[(pair[1].id, views(pair)) for pair in pairs],
            worse=worse,
            listings=[],
            in_pieces=_in_pieces,
            **inline_assets(style=asset("asktwice.report", "page.css")),
        )
    )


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


def _curves(figures: RunFigures, frame: pl.DataFrame, methods: Sequence[str]) -> dict[str, str]:
    rankings = {}
    for name in figures.ranked():
        rows = scored_rows(frame, name)
        rankings[name] = Ranking.of(rows[name], rows["wrong"])
    if not rankings:
        return {}
    return {
        f"ROC curves of {figures.name}": roc_chart(rankings, methods),
        f"Risk and coverage curves of {figures.name}": risk_coverage_chart(rankings, methods),
    }
