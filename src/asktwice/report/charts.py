"""Charts, the same byte for byte each time."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from asktwice.report.frame import scored_rows
from asktwice.report.summary import Summary
from asktwice.report.table1 import Table1, display_names
from asktwice.stats.auroc import Floats, Ranking

_POINTS = 400
# Okabe and Ito's colours, which colour-blind readers can tell apart. Two-phase alone is black.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_DASHES = ("-", "--", "-.", ":")
_CHANCE: dict[str, Any] = {"color": "#8a8f98", "linestyle": ":", "linewidth": 1, "zorder": 1}
_STYLE: dict[Any, Any] = {
    "svg.hashsalt": "asktwice",
    "svg.fonttype": "none",
    # Journals refuse the default Type 3 fonts.
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.grid": True,
    "grid.color": "#eceef1",
}


def curves(run: Summary, methods: Sequence[str]) -> dict[str, bytes]:
    """By description. `methods` is every method of the report, so that each keeps its colour throughout."""
    scored = {name: scored_rows(run.frame, name) for name in run.figures.ranked()}
    if not (rankings := {name: Ranking.of(rows[name], rows["wrong"]) for name, rows in scored.items()}):
        return {}
    with _axes("ROC", "Share of right answers flagged", "Share of wrong answers flagged") as axes:
        axes.plot([0, 1], [0, 1], **_CHANCE)
        for name, ranking in rankings.items():
            axes.plot(*_thinned(*ranking.roc_curve()), **_line(name, methods))
        axes.set(xlim=(0, 1), ylim=(0, 1.01))
        charts = {f"ROC curves of {run.figures.name}": _saved(axes, "svg")}
    with _axes("Risk and coverage", "Share accepted, lowest scores first", "Share wrong among them") as axes:
        axes.axhline(max(rankings.values(), key=lambda ranking: len(ranking.places)).error_rate, **_CHANCE)
        for name, ranking in rankings.items():
            coverage, risk = ranking.risk_coverage_curve()
            # The error of the first few answers is noise, and would set the scale.
            first = min(9, len(risk) // 10)
            axes.plot(*_thinned(coverage[first:], risk[first:]), **_line(name, methods))
        axes.set(xlim=(0, 1), ylim=(0, None))
        return charts | {f"Risk and coverage curves of {run.figures.name}": _saved(axes, "svg")}


def chart_by_model(table: Table1, form: str = "svg") -> bytes:
    with _axes("Mean AUROC by model", "", "AUROC, mean over datasets") as axes:
        axes.axhline(0.5, **_CHANCE)
        for name in table.methods:
            means = np.array([averages[name].mean for averages in table.by_model.values()], dtype=float)
            if np.isfinite(means).any():
                axes.plot(means, marker="o", markersize=4, **_line(name, table.methods))
        names = [_printable(name) for name in display_names(table.by_model).values()]
        tilt: dict[str, Any] = {"rotation": 25, "ha": "right"} if len(names) > 2 else {}
        axes.set_xticks(range(len(names)), names, fontsize=9, **tilt)
        axes.set_xlim(-0.4, len(names) - 0.6)
        return _saved(axes, form)


@contextmanager
def _axes(title: str, across: str, up: str) -> Iterator[Axes]:
    with matplotlib.rc_context(_STYLE):
        yield Figure(figsize=(5, 4), layout="constrained").add_subplot(title=title, xlabel=across, ylabel=up)


def _line(name: str, methods: Sequence[str]) -> dict[str, Any]:
    if name == "two-phase":
        return {"label": name, "color": "black", "linewidth": 2.2, "zorder": 3}
    dashes, colour = divmod([each for each in methods if each != "two-phase"].index(name), len(_COLOURS))
    style = {"color": _COLOURS[colour], "linestyle": _DASHES[dashes % len(_DASHES)], "linewidth": 1.4}
    return {"label": _printable(name), **style}


def _thinned(across: Floats, up: Floats) -> tuple[Floats, Floats]:
    """Points evenly spaced along the curve's length, so that a long run of ties keeps its corners."""
    if len(across) <= _POINTS:
        return across, up
    length = np.append(0, np.hypot(np.diff(across), np.diff(up)).cumsum())
    after = np.searchsorted(length, np.linspace(0, length[-1], _POINTS))
    kept = np.unique(np.concatenate([after, after - 1]).clip(0))
    return across[kept], up[kept]


def _printable(name: str) -> str:
    return "".join(filter(str.isprintable, name))[:40]


def _saved(axes: Axes, form: str) -> bytes:
    figure = cast(Figure, axes.figure)
    if labels := axes.get_legend_handles_labels()[1]:
        figure.set_figheight(figure.get_figheight() + 0.19 * ((len(labels) + 1) // 2))
        figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    content = io.BytesIO()
    undated = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}.get(form)
    figure.savefig(content, format=form, metadata=undated, dpi=200 if form == "png" else "figure")
    return content.getvalue()
