"""Run folders as a data frame: a row for each question, a column for each method."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice, starmap
from pathlib import Path
from typing import Any

import polars as pl

from asktwice.core.assessment import Assessment, Cost
from asktwice.core.errors import InputError
from asktwice.reviews.review import Review
from asktwice.runs import Run, open_run
from asktwice.runs.store_run import StoreRun, labelled

Paths = str | Path | Iterable[str | Path]

MISSING = "missing:"
HAS_SPANS = "has_spans"
QUESTION_HASH = "hash:question"
_WRITER, _SUPPLIED = "reply:model", "reply:supplied"
COSTS = tuple(Cost.model_fields)
UNREADABLE = pl.col("answer").is_null()
# An unreadable reply is easy to flag and is not a wrong answer: counting it would flatter every method.
JUDGED = ~UNREADABLE & pl.col("correct").is_not_null()
ACCEPTED = pl.col("decision") == "accept"
# An open question has no gold. If others were graded, an unreadable one still counts against accuracy.
_GRADED = (pl.col("kind") == "open") & pl.col("graded_by").is_not_null().any()
COUNTED = pl.col("correct").is_not_null() | (UNREADABLE & (pl.col("gold").is_not_null() | _GRADED))
"""The rows behind accuracy."""
_NOT_RUN = "it was not run on this question"
_NOT_ALLOWED = "the question lacks what the method needs"
_ROWS_AT_ONCE = 2000
_LABELS: dict[str, type] = {
    **dict.fromkeys(("id", "kind", "subject", "answer", "gold"), str),
    "correct": bool,
    "graded_by": str,
    "error": str,
    "cut_off": bool,
    "decision": str,
    "risk": float,
    "calibrated": bool,
}
_OF_A_REVIEW = {"context": str, "reviewers": str, "review_notes": str, "audited": bool, "disputed": bool}
_INTERNAL = {HAS_SPANS: bool, QUESTION_HASH: str, _WRITER: str, _SUPPLIED: bool}


def load_results(paths: Paths, *, text: bool = False) -> pl.DataFrame:
    """A table with a row for each question of the run folders or review stores at `paths`.

    Each method has a column of scores, and the columns "missing:METHOD", "calls:METHOD",
    "prompt_tokens:METHOD" and "completion_tokens:METHOD". `text` adds the questions and replies, which take
    most of the memory, and a store's context and notes.
    """
    frames = [
        (frame := read_frame(run, text=text)).select(
            pl.lit(name, pl.String).alias("run"),
            pl.col(_WRITER).fill_null(model_of(run, frame)).alias("model"),
            pl.lit(run.info.dataset, pl.String).alias("dataset"),
            pl.exclude(_INTERNAL),
            *([pl.lit(run.info.variant).alias("variant")] if run.info.variant else []),
        )
        for name, run in open_runs(paths).items()
    ]
    return pl.concat(frames, how="diagonal")


def open_runs(paths: Paths) -> dict[str, Run]:
    """Each run once, under the shortest ending of its path that tells it from the others."""
    opened = map(open_run, [paths] if isinstance(paths, str | os.PathLike) else paths)
    runs = {run.path.resolve(): run for run in opened}
    if not runs:
        raise InputError("No run was given. Name a folder that asktwice run wrote.")
    depth = 1
    while len({path.parts[-depth:] for path in runs}) < len(runs):
        depth += 1
    return {Path(*path.parts[-depth:]).as_posix(): run for path, run in runs.items()}


def model_of(run: Run, frame: pl.DataFrame) -> str:
    """The name that the run was given, or the one that all its rows give, or that of its --model."""
    writer = frame[_WRITER][0] if frame[_WRITER].n_unique() == 1 else None
    setup = run.info.setup
    # A model that was never loaded had no part in a run on logged replies.
    is_unused = len(frame) and frame[_SUPPLIED].all() and "model" not in setup.revisions
    return str(run.info.model_name or writer or (not is_unused and setup.settings.get("model")) or "none")


def methods_in(frame: pl.DataFrame) -> list[str]:
    """Less any default method that none of the questions allows."""
    reasons = (column for column in frame.get_columns() if column.name.startswith(MISSING))
    allowed = (column for column in reasons if column.is_empty() or column.ne_missing(_NOT_ALLOWED).any())
    return [column.name.removeprefix(MISSING) for column in allowed]


def scored_rows(frame: pl.DataFrame, *methods: str) -> pl.DataFrame:
    """The id, `wrong` and these scores, of the readable, labelled answers that have them all."""
    return frame.select("id", *methods, wrong=pl.when(JUDGED).then(~pl.col("correct"))).drop_nulls()


def mean_costs(frame: pl.DataFrame, method: str | None = None) -> dict[str, float | None]:
    means = frame.select(pl.col(f"{cost}:{method}" if method else cost).mean().alias(cost) for cost in COSTS)
    return means.row(0, named=True)


def rows_of(run: Run) -> Iterator[tuple[Assessment, Review | None]]:
    """Each assessment with, in a review store, its context and marks."""
    if isinstance(run, StoreRun):
        return ((labelled(review), review) for review in run.reviews())
    return ((assessment, None) for assessment in run.assessments())


def read_frame(run: Run, *, text: bool = False) -> pl.DataFrame:
    """Stream a run, keeping only what is counted. Rows are sorted by id, however they were finished."""
    fields = _LABELS | ({"question": str, "reply": str} if text else {})
    methods = dict.fromkeys(run.info.methods)
    of_store = _OF_A_REVIEW if text and isinstance(run, StoreRun) else {}

    def flattened(assessment: Assessment, review: Review | None) -> dict[str, Any]:
        methods.update(dict.fromkeys(assessment.scores))
        row = {name: getattr(assessment, name) for name in fields} | _scores_and_costs(assessment)
        return row | _context_and_marks(review) if review and text else row

    def schema() -> dict[str, Any]:
        scores = dict.fromkeys(methods, float) | dict.fromkeys(COSTS, int)
        costs = {f"{cost}:{name}": int for name in methods for cost in COSTS}
        return fields | of_store | scores | _INTERNAL | {MISSING + name: str for name in methods} | costs

    # Holding a batch of whole assessments would double the time, in garbage collection.
    rows = starmap(flattened, rows_of(run))
    parts = [pl.DataFrame(schema=schema())]
    while batch := list(islice(rows, _ROWS_AT_ONCE)):
        parts.append(pl.from_dicts(batch, schema=schema()))
    reasons = {
        MISSING + name: pl.when(pl.col(name).is_null()).then(pl.col(MISSING + name).fill_null(_NOT_RUN))
        for name in methods
    }
    return pl.concat(parts, how="diagonal").with_columns(**reasons).sort("id")


def _context_and_marks(review: Review) -> dict[str, Any]:
    marks = review.current_marks
    notes = (": ".join(filter(None, (mark.reviewer, mark.note))) for mark in marks if mark.note)
    return {
        "context": review.context,
        "reviewers": ", ".join(mark.reviewer for mark in marks if mark.reviewer) or None,
        "review_notes": "\n".join(notes) or None,
        "audited": review.audited,
        "disputed": review.disputed,
    }


def _scores_and_costs(assessment: Assessment) -> dict[str, Any]:
    usage = assessment.usage
    return {
        **assessment.scores,
        HAS_SPANS: assessment.spans is not None,
        QUESTION_HASH: assessment.hashes and assessment.hashes.question,
        _WRITER: assessment.model,
        _SUPPLIED: assessment.supplied_reply,
        **{cost: getattr(usage, cost) for cost in COSTS},
        **{MISSING + name: reason for name, reason in assessment.missing.items()},
        **{MISSING + name: _NOT_ALLOWED for name in assessment.not_applicable},
        **{f"{cost}:{name}": getattr(own, cost) for name, own in usage.by_method.items() for cost in COSTS},
    }
