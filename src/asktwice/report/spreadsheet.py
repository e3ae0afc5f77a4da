"""CSV that a spreadsheet shows and does not run."""

from collections.abc import Sequence

import polars as pl

from asktwice.report.figures import MethodFigures, MethodGap, RunFigures

_OF_RUN = ("model", "dataset", "unreadable", "accuracy", "accuracy_readable")
# Later columns go last, so that the earlier ones keep their places.
_OF_METHOD = [
    name for name in MethodFigures.model_fields if name not in ("against_best", "missing_reasons", "prr")
]


def to_csv(frame: pl.DataFrame) -> str:
    """Text that starts like a formula gets a leading apostrophe. Numbers stay numbers."""
    return frame.with_columns(
        pl.col(pl.String).str.replace(r"^([\t\r]|\s*[=+\-@＝＋－＠])", "'${1}")
    ).write_csv(quote_style="non_numeric")


def figures_frame(runs: Sequence[RunFigures]) -> pl.DataFrame:
    """A row for each run and method."""
    rows = []
    for run in runs:
        methods: dict[str, MethodFigures | None] = {**run.methods} or {"": None}
        for name, method in methods.items():
            gap = method.against_best if method else None
            rows.append(
                {"run": run.name, "questions": run.n}
                | {field: getattr(run, field) for field in _OF_RUN}
                | {"graded_by": ", ".join(run.graded_by) or None, "method": name, "best": name == run.best}
                | {field: getattr(method, field, None) for field in _OF_METHOD}
                | {f"against_best_{field}": getattr(gap, field, None) for field in MethodGap.model_fields}
                | {"prr": method.prr if method else None, "variant": run.variant}
            )
    return pl.DataFrame(rows, infer_schema_length=None)
