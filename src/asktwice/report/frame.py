"""Run folders as a data frame: a row for each question, a column for each method."""

import os
from collections.abc import Iterable
from itertools import islice
from operator import attrgetter
from pathlib import Path

import polars as pl

from asktwice.core.assessment import Assessment, Cost
from asktwice.core.errors import InputError
from asktwice.runs import Run, open_run

Paths = str | Path | Iterable[str | Path]

MISSING = "missing:"
COSTS = tuple(Cost.model_fields)
_NOT_RUN = "it was not run on this question"
_NOT_ALLOWED = "the question lacks what the method needs"
_ROWS_AT_ONCE = 500
_LABELS = {
    **dict.fromkeys(("id", "kind", "subject", "answer", "gold"), pl.String),
    "correct": pl.Boolean,
    "graded_by": pl.String,
    "error": pl.String,
    "cut_off": pl.Boolean,
    "decision": pl.String,
    "risk": pl.Float64,
    "calibrated": pl.Boolean,
}


def load_results(paths: Paths, *, text: bool = False) -> pl.DataFrame:
    """Every question of these runs. `text` adds the questions and replies, which take most of the memory."""
    frames = [
        read_frame(run, text=text).select(
            pl.lit(name, pl.String).alias("run"),
            pl.lit(model_of(run), pl.String).alias("model"),
            pl.lit(run.info.dataset, pl.String).alias("dataset"),
            pl.all(),
        )
        for name, run in open_runs(paths).items()
    ]
    return pl.concat(frames, how="diagonal")


def open_runs(paths: Paths) -> dict[str, Run]:
    """Each run once, under the shortest ending of its path that tells it from the others."""
    runs = {}
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        run = open_run(path)
        runs[run.path.resolve()] = run
    if not runs:
        raise InputError("No run was given. Name a folder that asktwice run wrote.")
    depth = 1
    while len({path.parts[-depth:] for path in runs}) < len(runs):
        depth += 1
    return {Path(*path.parts[-depth:]).as_posix(): run for path, run in runs.items()}


def model_of(run: Run) -> str:
    return str(run.info.setup.settings.get("model") or "none")


def methods_in(frame: pl.DataFrame) -> list[str]:
    """Less any default method that none of the questions allows."""
    return [
        column.name.removeprefix(MISSING)
        for column in frame.get_columns()
        if column.name.startswith(MISSING)
        and (column.is_empty() or not column.eq_missing(_NOT_ALLOWED).all())
    ]


def read_frame(run: Run, *, text: bool = False) -> pl.DataFrame:
    """Stream a run, keeping only what is counted. Rows are sorted by id, however they were finished."""
    assessments = run.assessments()
    methods = dict.fromkeys(run.info.methods)
    parts = [_part([], methods, text)]
    while rows := list(islice(assessments, _ROWS_AT_ONCE)):
        for row in rows:
            methods |= dict.fromkeys(row.scores)
        parts.append(_part(rows, methods, text))
    return (
        pl.concat(parts, how="diagonal")
        .with_columns(
            pl.when(pl.col(name).is_null())
            .then(pl.col(MISSING + name).fill_null(_NOT_RUN))
            .alias(MISSING + name)
            for name in methods
        )
        .sort("id")
    )


def _part(rows: list[Assessment], methods: Iterable[str], text: bool) -> pl.DataFrame:
    fields = _LABELS | ({"question": pl.String, "reply": pl.String} if text else {})
    columns = [pl.Series(name, list(map(attrgetter(name), rows)), kind) for name, kind in fields.items()]
    columns += [pl.Series(name, [row.scores.get(name) for row in rows], pl.Float64) for name in methods]
    columns += [pl.Series(cost, [getattr(row.usage, cost) for row in rows], pl.Int64) for cost in COSTS]
    for name in methods:
        reasons = [_NOT_ALLOWED if name in row.not_applicable else row.missing.get(name) for row in rows]
        columns.append(pl.Series(MISSING + name, reasons, pl.String))
        spent = [row.usage.by_method.get(name) for row in rows]
        columns += [
            pl.Series(f"{cost}:{name}", [getattr(each, cost, None) for each in spent], pl.Int64)
            for cost in COSTS
        ]
    return pl.DataFrame(columns)
