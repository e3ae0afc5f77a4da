"""Feed a run's labelled rows to calibration."""

import hashlib
import json
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from asktwice.calibration.result import Calibration, calibrate_rows
from asktwice.calibration.rows import Goal, Rows
from asktwice.calibration.rule import usable_score
from asktwice.calibration.threshold import fewest_rows
from asktwice.core.assessment import Assessment
from asktwice.core.errors import InputError
from asktwice.core.question import Kind
from asktwice.runs.folder import Run, open_run


def calibrate(
    run: str | Path | Run,
    max_error: float,
    *,
    confidence: float = 0.95,
    methods: str | Sequence[str] = (),
    cascade: bool = False,
) -> Calibration:
    """Learn the policy that accepts the most while error among accepted answers stays under `max_error`.

    `methods` are those to pick from or combine: by default, all of the run's. With one, every row certifies.
    """
    goal = Goal(max_error=max_error, confidence=confidence)
    run = run if isinstance(run, Run) else open_run(run)
    found = _Labelled(run.calibration_rows())
    found.require_labels(run.path)
    kinds = found.kinds_to_fit(fewest_rows(goal))
    rows = found.rows(found.candidates(run.path, [methods] if isinstance(methods, str) else methods), kinds)
    result = calibrate_rows(rows, goal, run.info.setup, kinds, found.mean_calls(), cascade)
    warnings = found.warnings(kinds, chose_methods=bool(methods))
    if cascade and result.threshold is not None and len(result.policy.stages) == 1:
        warnings.append("No cascade saves calls on this run, so the policy has one stage.")
    return replace(result, warnings=tuple(warnings))


class _Labelled:
    """The numbers of each labelled row, gathered in one pass that keeps no text."""

    def __init__(self, assessments: Iterable[Assessment]) -> None:
        self.unlabelled = self.model_graded = self.failed = self.complete = 0
        self.scores: dict[str, array[float]] = {}
        self.kinds: list[Kind] = []
        self.lots, self.contents, self.wrong = array("Q"), array("Q"), array("b")
        self.tried: Counter[str] = Counter()
        self.calls: defaultdict[str, array[int]] = defaultdict(lambda: array("q"))
        self.first_bar: dict[str, str] = {}
        for assessment in assessments:
            if assessment.graded_by:
                self.model_graded += 1
            elif assessment.correct is None and (assessment.answer is not None or assessment.gold is None):
                self.unlabelled += 1
            else:
                self._add(assessment)

    def _add(self, row: Assessment) -> None:
        tried = row.scores.keys() | row.missing.keys()
        for method in tried - self.scores.keys():
            self.scores[method] = array("d", [np.inf]) * len(self.wrong)
        for method, scores in self.scores.items():
            scores.append(usable_score(row, method))
            if scores[-1] == np.inf and method not in self.first_bar:
                self.first_bar[method] = row.bars([method])[0]
        self.wrong.append(row.correct is False)
        self.kinds.append(row.kind)
        self.lots.append(_digest(row.id))
        if row.question:
            self.contents.append(_digest([row.question, row.options, row.reply, row.scores]))
        self.failed += bool(row.error)
        if not row.bars([]):
            self.complete += 1
            self.tried.update(tried)
        for method, cost in row.usage.by_method.items():
            if not row.error:
                self.calls[method].append(cost.calls)

    def require_labels(self, path: Path) -> None:
        if self.model_graded and not self.wrong:
            raise InputError(
                f"{path}: a model graded all {self.model_graded:,} labelled answers, and such labels give no "
                "guarantee. Use questions with a gold answer, or experts' labels from the review page."
            )
        if not self.wrong:
            raise InputError(f"{path} has no labelled rows. Run a file whose rows have a gold answer.")

    def kinds_to_fit(self, fewest: int) -> tuple[Kind, ...]:
        """A few rows of one kind must not ride on the many of another."""
        counts = Counter(self.kinds)
        return tuple(sorted(kind for kind in counts if counts[kind] >= min(fewest, max(counts.values()))))

    def is_partial(self, method: str) -> bool:
        """A method that was skipped, as in a cascade, was skipped on rows unlike the others."""
        return self.tried[method] < self.complete

    def candidates(self, path: Path, asked: Sequence[str]) -> list[str]:
        names = sorted({name.strip().lower() for name in asked})
        if unknown := [name for name in names if name not in self.scores]:
            held = ", ".join(sorted(self.scores)) or "none"
            raise InputError(f"{path} has no scores of {unknown[0]}. Its methods are: {held}.")
        whole = [name for name in names or sorted(self.scores) if not self.is_partial(name)]
        partial = [name for name in names or sorted(self.scores) if name not in whole]
        if partial and (names or not whole):
            raise InputError(
                f"{path}: {partial[0]} was run on only {self.tried[partial[0]]:,} of {self.complete:,} "
                "rows, as under a cascade or in a stopped run. "
                f"Run it again with --method {partial[0]} and no --policy."
            )
        if not whole:
            raise InputError(f"{path} has no scores. See why with asktwice report, and run it again.")
        return [name for name in whole if min(self.scores[name]) < np.inf] or whole[:1]

    def rows(self, methods: Sequence[str], kinds: Sequence[Kind]) -> Rows:
        # Ordered by a hash of the id: the file's order changes nothing, and there is no seed to try again.
        order = np.argsort(self.lots, kind="stable")
        fitted = np.isin(self.kinds, kinds)
        columns = {method: np.where(fitted, self.scores[method], np.inf)[order] for method in methods}
        return Rows(columns, np.array(self.wrong, dtype=bool)[order])

    def mean_calls(self) -> dict[str, float]:
        return {method: sum(calls) / len(calls) for method, calls in self.calls.items()}

    def warnings(self, kinds: Sequence[Kind], chose_methods: bool) -> list[str]:
        counted = {
            "Rows left out for having no label": self.unlabelled,
            "Rows left out because a model graded them, which gives no guarantee": self.model_graded,
            "Rows counted as review because a model call failed (run again to complete them)": self.failed,
            "Rows of a kind too rare here to be fitted, which always goes to review": sum(
                kind not in kinds for kind in self.kinds
            ),
            "Rows with the same question, reply and scores as another (copies overstate the evidence)": len(
                self.contents
            )
            - len(set(self.contents)),
        }
        warnings = [f"{what}: {count:,}." for what, count in counted.items() if count]
        for method in sorted(self.scores):
            if self.is_partial(method) and not chose_methods:
                warnings.append(f"{method} is left out: it was run on only some rows.")
            elif min(self.scores[method]) == np.inf:
                warnings.append(f"{method} can accept no row. In the first, {self.first_bar[method]}.")
        return warnings


def _digest(value: object) -> int:
    return int.from_bytes(hashlib.blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=8).digest())
