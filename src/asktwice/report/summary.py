"""The figures of one run, and its section of a report."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl
from pydantic import BaseModel

from asktwice.core.claim import SUPPORT
from asktwice.report.decisions import Decisions, decision_blocks, watch_decisions
from asktwice.report.document import Block, Cell, Heading, Section, Table, in_words, number
from asktwice.report.faithfulness import Faithfulness, blocks, measure
from asktwice.report.frame import COUNTED, HAS_SPANS, JUDGED, UNREADABLE, mean_costs, model_of, read_frame
from asktwice.report.methods import (
    ClaimLevel,
    MethodFigures,
    claim_blocks,
    claim_level,
    compare_methods,
    ranking_blocks,
)
from asktwice.runs import Run
from asktwice.runs.store_run import StoreRun
from asktwice.stats.intervals import Share

_FEWEST_FOR_A_HABIT = 20
_REASONS_SHOWN = 3


class RunFigures(BaseModel):
    name: str
    model: str
    variant: str | None = None
    dataset: str
    n: int
    unreadable: int
    failed: int
    cut_off: int
    faithfulness: Faithfulness | None = None
    """Null if no row was held against sources."""
    graded_by: list[str]
    """The models that labelled open answers."""
    accuracy: float | None
    """Of all labelled questions, unreadable replies included."""
    accuracy_readable: float | None
    right_of_labelled: Share | None
    right_of_readable: Share | None
    calls: float | None
    prompt_tokens: float | None
    completion_tokens: float | None
    best: str | None
    methods: dict[str, MethodFigures]
    claim_level: ClaimLevel | None = None
    decisions: Decisions | None
    warnings: list[str]

    @property
    def system(self) -> str:
        """The model with its variant. Runs are averaged only within one."""
        return f"{self.model} ({self.variant})" if self.variant else self.model

    def ranked(self) -> dict[str, MethodFigures]:
        """The methods that have an AUROC, highest first."""
        order = sorted((-each.auroc, name) for name, each in self.methods.items() if each.auroc is not None)
        return {name: self.methods[name] for _, name in order}


class Summary(NamedTuple):
    figures: RunFigures
    run: Run
    frame: pl.DataFrame


def summarize(name: str, run: Run) -> Summary:
    frame = read_frame(run)

    def count(rows: pl.Expr) -> int:
        return int(frame.select(rows.sum()).item())

    failed = count(pl.col("error").is_not_null())
    # A person can call a reply right, though no answer could be read from it.
    of_labelled = Share.of(count(pl.col("correct")), count(COUNTED))
    of_readable = Share.of(count(JUDGED & pl.col("correct")), count(JUDGED))
    methods, best = compare_methods(frame)
    decisions, warnings = watch_decisions(run, frame)
    figures = RunFigures(
        name=name,
        model=model_of(run, frame),
        variant=run.info.variant,
        dataset=run.info.dataset,
        n=len(frame),
        unreadable=count(UNREADABLE),
        failed=failed,
        cut_off=count(pl.col("cut_off")),
        faithfulness=measure(run) if SUPPORT in frame.columns else None,
        graded_by=sorted(frame["graded_by"].drop_nulls().unique()),
        accuracy=of_labelled.value if of_labelled else None,
        accuracy_readable=of_readable.value if of_readable else None,
        right_of_labelled=of_labelled,
        right_of_readable=of_readable,
        **mean_costs(frame),
        best=best,
        methods=methods,
        claim_level=claim_level(run.assessments()) if frame[HAS_SPANS].any() else None,
        decisions=decisions,
        warnings=[*_caveats(run, len(frame), failed), *_one_answer_habit(frame), *warnings],
    )
    return Summary(figures, run, frame)


def _caveats(run: Run, results: int, failed: int) -> Iterator[str]:
    if isinstance(run, StoreRun):
        yield (
            "This is a review store. Its marks are mostly on doubted answers, so accuracy and AUROC describe "
            "the marked answers alone. The error among accepted answers is that of the random audit."
        )
        if disputed := run.disputed_answers():
            yield f"Answers that have no label, since their reviewers disagree: {disputed:,}."
    if results < (run.info.questions or 0):
        yield (
            f"The run is unfinished: it has {results:,} of {run.info.questions:,} questions. "
            "Repeat its asktwice run command to go on."
        )
    if run.info.skipped_rows:
        yield f"Bad rows of the input that were skipped: {run.info.skipped_rows:,}."
    if failed:
        unreadable = "Those left with no reply count as unreadable."
        yield f"A model call failed on {failed:,} of the questions. {unreadable}"


def _one_answer_habit(frame: pl.DataFrame) -> list[str]:
    """A model that nearly always says C is right where the gold is C, whatever it knows."""
    rows = frame.filter(JUDGED & (pl.col("kind") != "open") & pl.col("gold").is_not_null())
    if len(rows) < _FEWEST_FOR_A_HABIT:
        return []
    answer = rows["answer"].mode().sort()[0]
    given, right = ((rows[column] == answer).sum() for column in ("answer", "gold"))
    # Counts are subtracted, not shares: in floats, 0.95 - 0.75 falls short of 0.2.
    if given / len(rows) < 0.9 or (given - right) / len(rows) < 0.2:
        return []
    return [
        f"The answer is {answer} in {given / len(rows):.0%} of the graded replies, "
        f"and the gold in {right / len(rows):.0%}. "
        "The AUROCs mostly show which questions have that gold, and say little about the methods."
    ]


def run_section(run: RunFigures) -> Section:
    shown: list[Block] = [*_overview(run), *(blocks(run.faithfulness) if run.faithfulness else ())]
    if run.best:
        shown += ranking_blocks(run.ranked(), run.best)
    # A run against sources that has no labels is told by its faithfulness, with the share accepted.
    is_plain = run.faithfulness and not run.right_of_labelled
    if not is_plain:
        shown += _without_auroc(run)
    if run.claim_level:
        shown += claim_blocks(run.claim_level)
    if run.calls or any(method.missing for method in run.methods.values()):
        shown += [Heading("Missing scores and cost" if run.calls else "Missing scores"), _cost_table(run)]
    if run.decisions and (not is_plain or run.decisions.decided_by == "policy" or run.decisions.by_subject):
        shown += decision_blocks(run.decisions)
    return Section(run.name, shown, run.warnings)


def _overview(run: RunFigures) -> Iterator[str]:
    source = run.system.replace("none", "Recorded replies", run.model == "none")
    counts = [f"{run.n:,} question{'s' * (run.n != 1)}", f"{run.unreadable:,} unreadable"]
    if run.cut_off:
        counts.append(f"{run.cut_off:,} cut off")
    labelled = run.right_of_labelled.total if run.right_of_labelled else 0
    if labelled < run.n:
        counts.append(f"{run.n - labelled:,} with no label")
    yield f"{source}{f' on {run.dataset}' if run.dataset else ''}: {', '.join(counts)}."
    if run.right_of_labelled and run.right_of_labelled == run.right_of_readable:
        yield f"Accuracy: {in_words(run.right_of_labelled)}."
    elif run.right_of_labelled:
        yield f"Accuracy, counting unreadable replies: {in_words(run.right_of_labelled)}."
        if run.right_of_readable:
            yield f"Accuracy of readable replies: {in_words(run.right_of_readable)}."
    if run.graded_by:
        yield (
            f"Open answers are model-graded, by {', '.join(run.graded_by)}. "
            "Accuracy, error and AUROC measure agreement with that grading."
        )


def _without_auroc(run: RunFigures) -> list[str]:
    if run.n and not run.methods:
        return ["No method could score these questions. asktwice methods lists what each one needs."]
    by_cause = defaultdict(list)
    for name, method in run.methods.items():
        if method.why_no_auroc:
            by_cause[method.why_no_auroc].append(name)
    return [f"No AUROC for {', '.join(names)}: {cause}." for cause, names in by_cause.items()]


def _cost_table(run: RunFigures) -> Table:
    header, notes = ["Method", "Missing scores"], []
    rows = [[Cell(name), number(method.missing, ",")] for name, method in run.methods.items()]
    if run.calls:
        header += ["Calls", "Prompt tokens", "Reply tokens"]
        notes.append("Costs are means a question, for each method run alone. Together, methods share calls.")
        rows.append([Cell("all together"), Cell("")])
        spenders: list[MethodFigures | RunFigures] = [*run.methods.values(), run]
        for row, spent in zip(rows, spenders, strict=True):
            row.append(number(spent.calls, ".1f"))
            row += [number(tokens, ",.0f") for tokens in (spent.prompt_tokens, spent.completion_tokens)]
    by_causes = defaultdict(list)
    for name, method in run.methods.items():
        if method.missing:
            by_causes[_causes(method)].append(name)
    notes += [f"Missing for {', '.join(names)}: {causes}." for causes, names in by_causes.items()]
    return Table(header, rows, notes=notes)


def _causes(method: MethodFigures) -> str:
    commonest = list(method.missing_reasons.items())[:_REASONS_SHOWN]
    if others := method.missing - sum(count for _, count in commonest):
        commonest.append(("other reasons", others))
    return "; ".join(f"{reason.rstrip('.')} ({count:,})" for reason, count in commonest)
