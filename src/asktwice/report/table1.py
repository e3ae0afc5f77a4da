"""Several runs side by side, as in the paper's Table 1."""

import re
import statistics
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from pydantic import BaseModel

from asktwice.report.document import Cell, Section, Table, area_cell, number, share_cell
from asktwice.report.frame import COSTS
from asktwice.report.summary import RunFigures

PAPER_COLUMNS = {
    "lexical-similarity": "LS",
    "semantic-entropy": "SE",
    "discrete-semantic-entropy": "DSE",
    "predictive-entropy": "PE",
    "length-normalized-entropy": "LE",
    "step": "Step",
    "cove": "CoVe",
    "two-phase": "Two-phase",
}
_SIZE = re.compile(r"(?<![a-z\d.])(?:(\d+)x)?(\d+(?:\.\d+)?)([mb])(?![a-z\d])")


class Average(BaseModel):
    """Over runs. Null unless every run has the method's AUROC; the SD divides by n - 1."""

    mean: float | None
    sd: float | None


class Table1(BaseModel):
    methods: list[str]
    by_model: dict[str, dict[str, Average]]
    overall: dict[str, Average]
    """Empty where a model has several variants, which are no sample of anything."""


def table1(runs: Sequence[RunFigures]) -> Table1:
    present = dict.fromkeys(name for run in runs for name in run.methods)
    methods = [name for name in PAPER_COLUMNS if name in present]
    methods += [name for name in present if name not in PAPER_COLUMNS]
    has_variants = len({run.system for run in runs}) > len({run.model for run in runs})
    return Table1(
        methods=methods,
        by_model={
            model: _averages([run for run in runs if run.system == model], methods)
            for model in by_size(run.system for run in runs)
        },
        overall={} if has_variants else _averages(runs, methods),
    )


def average(cells: Sequence[float | None]) -> Average:
    """A mean over fewer runs would not compare with its neighbours, so one empty cell empties it."""
    values = [cell for cell in cells if cell is not None]
    if len(values) < len(cells):
        return Average(mean=None, sd=None)
    return Average(mean=statistics.fmean(values), sd=statistics.stdev(values) if len(values) > 1 else None)


def parameters(model: str) -> float | None:
    """The size that a model's name gives, as in 360M, 1.7B or 8x7b."""
    if found := _SIZE.search(_short_name(model).lower()):
        return int(found[1] or 1) * float(found[2]) * {"m": 1e6, "b": 1e9}[found[3]]
    return None


def by_size(models: Iterable[str]) -> list[str]:
    """Smallest first; then, by name, those whose size is unknown."""
    return sorted(set(models), key=lambda model: (parameters(model) or float("inf"), model))


def _short_name(model: str) -> str:
    name, bracket, variant = model.partition(" (")
    return name.split(":", 1)[-1].rstrip("/").rpartition("/")[2] + bracket + variant


def display_names(models: Iterable[str]) -> dict[str, str]:
    """Names less their backend and owner, where that leaves them distinct."""
    short = {model: re.sub(r"^none(?=$| \()", "recorded", _short_name(model)) for model in models}
    return short if len(set(short.values())) == len(short) else {model: model for model in short}


def _averages(runs: Sequence[RunFigures], methods: Sequence[str]) -> dict[str, Average]:
    return {
        name: average([run.methods[name].auroc if name in run.methods else None for run in runs])
        for name in methods
    }


def table1_section(runs: Sequence[RunFigures], table: Table1) -> Section:
    names = display_names(table.by_model)
    times_run = Counter((run.system, run.dataset) for run in runs)
    rows = []
    for model, averages in table.by_model.items():
        own = [run for run in runs if run.system == model]
        for run in own:
            dataset = run.dataset if run.dataset and times_run[model, run.dataset] == 1 else run.name
            label = names[model] if run is own[0] else ""
            rows.append([Cell(label), Cell(dataset), *_run_cells(run, table.methods)])
        if len(own) > 1 and len(table.by_model) > 1:
            rows += _average_rows("", averages)
    rows += _average_rows("all", table.overall) if table.overall else []

    notes = [
        "AUROC, with its 95% interval; † marks an interval that includes chance, 0.5. "
        "Bold is the highest in its row, which may be so by luck. "
        "SDs divide by n − 1. Accuracy counts unreadable replies."
    ]
    heads = {name: PAPER_COLUMNS[name] for name in table.methods if name in PAPER_COLUMNS}
    if short := [f"{head}: {name}" for name, head in heads.items() if head.isupper()]:
        notes.append("; ".join(short) + ".")
    if any(run.graded_by for run in runs):
        notes.append("‡ marks model-graded labels.")
    header = ["Model", "Dataset", "n", "Accuracy", *(heads.get(name, name) for name in table.methods)]
    return Section("AUROC by model and dataset", [Table(header, rows, labels=2, stacked=True, notes=notes)])


def _run_cells(run: RunFigures, methods: Sequence[str]) -> list[Cell]:
    accuracy = share_cell(run.right_of_labelled)
    cells = [number(run.n, ","), Cell(accuracy.text + "‡" * bool(run.graded_by), accuracy.detail)]
    for name in methods:
        method = run.methods.get(name)
        at_chance = method is not None and method.verdict == "at chance"
        cell = area_cell(method.area if method else None)
        narrow = cell.detail.replace("0.", ".")
        cells.append(Cell(cell.text + "†" * at_chance, narrow, bold=name == run.best))
    return cells


def _average_rows(label: str, averages: Mapping[str, Average]) -> list[list[Cell]]:
    blank = [Cell(""), Cell("")]
    return [
        [Cell(label), Cell("mean"), *blank, *(number(each.mean) for each in averages.values())],
        [Cell(""), Cell("SD"), *blank, *(number(each.sd) for each in averages.values())],
    ]


def cost_section(runs: Sequence[RunFigures], methods: Sequence[str]) -> Section:
    rows = []
    for name in methods:
        each = [run.methods.get(name) for run in runs]
        scored = [1 - own.missing / run.n if own else 0 for own, run in zip(each, runs, strict=True)]
        costs = [average([getattr(own, cost, None) for own in each]).mean for cost in COSTS]
        lowest = number(min(scored), ".0%")
        rows.append([Cell(name), *map(number, costs, (".1f", ",.0f", ",.0f")), lowest])
    note = (
        "Costs are for each method run alone, as a mean over the runs. Together, methods share calls. "
        "Scored is the share of questions with a score, in the run where that is lowest."
    )
    header = ["Method", "Calls", "Prompt tokens", "Reply tokens", "Scored"]
    return Section("Cost a question", [Table(header, rows, notes=[note])])


def faithfulness_section(runs: Sequence[RunFigures]) -> Section:
    rows = []
    for run in runs:
        if found := run.faithfulness:
            figures = (share_cell(found.mean), share_cell(found.accepted), number(found.unchecked, ","))
            rows.append([Cell(run.name), number(run.n, ","), *figures])
    header = ["Run", "n", "Faithfulness (95%)", "Accepted (95%)", "Not checked"]
    note = (
        "asktwice compare OLD NEW tests the difference between two runs, and shows the rows that got worse."
    )
    return Section("Faithfulness", [Table(header, rows, notes=[note])])
