"""The report as one HTML page that fetches nothing, and runs no script but its own."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from asktwice.report.charts import chart_by_model, risk_coverage_chart, roc_chart
from asktwice.report.comparing import scored_rows
from asktwice.report.document import Section
from asktwice.report.figures import RunFigures, Table1
from asktwice.report.questions import list_questions
from asktwice.runs import Run
from asktwice.stats.ranking import Ranking


def render_page(
    sections: Sequence[Section], table: Table1 | None, runs: Sequence[tuple[RunFigures, Run, pl.DataFrame]]
) -> str:
    """`sections` ends with one for each run."""
    methods = table.methods if table else list(runs[0][0].methods)
    charts: list[dict[str, str]] = [{} for _ in sections[: -len(runs)]]
    if table and len(table.by_model) > 1:
        charts[0]["Each method's mean AUROC, by model"] = chart_by_model(table)
    charts += [_curves(figures, frame, methods) for figures, _, frame in runs]

    assets = files("asktwice.report") / "templates"
    script, style = ((assets / name).read_text("utf-8") for name in ("questions.js", "page.css"))
    environment = Environment(
        loader=PackageLoader("asktwice.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
    return environment.get_template("page.html").render(
        title=runs[0][0].name if len(runs) == 1 else f"{len(runs)} runs",
        sections=list(zip(sections, charts, strict=True)),
        listings=[list_questions(*run) for run in runs],
        script=script,
        style=style,
        script_hash=_hash(script),
        style_hash=_hash(style),
    )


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


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
