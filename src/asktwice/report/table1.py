"""Several runs side by side, as in the paper's Table 1, and a paired bootstrap of its three claims."""

import re
import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import polars as pl
from scipy.special import ndtri

from asktwice.report.document import (
    NOTHING,
    Block,
    Cell,
    Heading,
    Section,
    Table,
    auroc_cell,
    number,
    share_cell,
)
from asktwice.report.figures import Average, Hypothesis, Margin, RunFigures, Table1
from asktwice.report.frame import COSTS, methods_in
from asktwice.report.summary import scored_rows
from asktwice.stats.bootstrap import resample_aurocs
from asktwice.stats.ranking import Floats, Ranking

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
    if found := _SIZE.search(short_name(model).lower()):
        return int(found[1] or 1) * float(found[2]) * {"m": 1e6, "b": 1e9}[found[3]]
    return None


def by_size(models: Iterable[str]) -> list[str]:
    """Smallest first; then, by name, those whose size is unknown."""
    return sorted(set(models), key=lambda model: (parameters(model) or float("inf"), model))


def short_name(model: str) -> str:
    name, bracket, variant = model.partition(" (")
    return name.split(":", 1)[-1].rstrip("/").rpartition("/")[2] + bracket + variant


def display_names(models: Iterable[str]) -> dict[str, str]:
    """Names less their backend and owner, where that leaves them distinct."""
    short = {model: re.sub(r"^none(?=$| \()", "recorded", short_name(model)) for model in models}
    return short if len(set(short.values())) == len(short) else {model: model for model in short}


def _averages(runs: Sequence[RunFigures], methods: Sequence[str]) -> dict[str, Average]:
    return {
        name: average([run.methods[name].auroc if name in run.methods else None for run in runs])
        for name in methods
    }


OURS = "two-phase"
MEAN = "Two-phase has the best mean AUROC"
SPREAD = "Two-phase has the smallest spread"
GAIN = "Two-phase gains most with model size"
DRAWS = 1000
FEWEST_OF_A_CLASS = 10

Grid = Mapping[tuple[str, str], pl.DataFrame]
"""Results by model and dataset."""


def weigh_hypotheses(grid: Grid, *, seed: int = 0, draws: int = DRAWS) -> list[Hypothesis]:
    """Empty unless two or more models each ran the same datasets, with two-phase and a rival."""
    models, datasets = by_size(model for model, _ in grid), sorted({dataset for _, dataset in grid})
    if len(models) < 2 or len(grid) < len(models) * len(datasets):
        return []
    shared = set.intersection(*(set(methods_in(frame)) for frame in grid.values()))
    rivals = [name for name in PAPER_COLUMNS if name in shared - {OURS}] or sorted(shared - {OURS})
    if OURS not in shared or not rivals:
        return []
    methods = [OURS, *rivals]
    if thin := _too_thin(grid, methods):
        return [Hypothesis(claim=claim, verdict="cannot tell", why=thin) for claim in (MEAN, SPREAD, GAIN)]

    random = np.random.default_rng(seed)
    by_dataset = [
        _resample([grid[model, dataset] for model in models], methods, draws, random) for dataset in datasets
    ]
    # By draw (the first is the data as it is), model, dataset and method.
    aurocs = np.stack(by_dataset, axis=2)
    aurocs = aurocs[np.isfinite(aurocs).all(axis=(1, 2, 3))]
    variances = aurocs.var(axis=(1, 2), ddof=1)
    claims = [
        _weigh(MEAN, methods, aurocs.mean(axis=(1, 2))),
        _weigh(SPREAD, methods, -variances, shown=lambda variance: np.sqrt(-variance), debias=True),
    ]
    sizes = [parameters(model) for model in models]
    if None in sizes or sizes[0] == sizes[1] or sizes[-1] == sizes[-2]:
        why = "the models' names do not show which is the smallest and which the largest (as 7b and 13b do)"
        return [*claims, Hypothesis(claim=GAIN, verdict="cannot tell", why=why)]
    return [*claims, _weigh(GAIN, methods, (aurocs[:, -1] - aurocs[:, 0]).mean(axis=1))]


def _too_thin(grid: Grid, methods: Sequence[str]) -> str | None:
    for (model, dataset), frame in sorted(grid.items()):
        for name in methods:
            wrong = scored_rows(frame, name)["wrong"]
            if min(wrong.sum(), (~wrong).sum()) < FEWEST_OF_A_CLASS:
                return (
                    f"the run of {model} on {dataset} has under {FEWEST_OF_A_CLASS} right or under "
                    f"{FEWEST_OF_A_CLASS} wrong answers with a score from {name}"
                )
    return None


def _resample(
    frames: Sequence[pl.DataFrame], methods: Sequence[str], draws: int, random: np.random.Generator
) -> Floats:
    """One dataset's AUROCs by draw, model and method. A question is drawn for all models at once."""
    ids = pl.concat([frame["id"] for frame in frames]).unique().sort()
    cells = []
    for frame in frames:
        for name in methods:
            rows = scored_rows(frame, name)
            numbers = ids.search_sorted(rows["id"]).to_numpy().astype(np.intp)
            cells.append((numbers, Ranking.of(rows[name], rows["wrong"])))
    observed = [ranking.auroc() for _, ranking in cells]
    aurocs = np.vstack([observed, resample_aurocs(cells, len(ids), draws, random)])
    return aurocs.reshape(draws + 1, len(frames), len(methods))


def _weigh(
    claim: str,
    methods: Sequence[str],
    merit: Floats,
    shown: Callable[[Floats], Floats] = np.asarray,
    debias: bool = False,
) -> Hypothesis:
    """`merit` is by draw and method, and higher is better."""
    leads = merit[:, :1] - merit[:, 1:]
    # Sampling noise adds to a variance, and more for some methods than for others. The draws show how much.
    lead = 2 * leads[0] - leads[1:].mean(axis=0) if debias else leads[0]
    error = leads[1:].std(axis=0, ddof=1)
    rivals = np.array(methods[1:])
    reach = ndtri(0.975) * error
    # Any one rival can refute the claim, so that test is corrected for their number. Support needs them all.
    ahead = rivals[lead + ndtri(1 - 0.025 / len(rivals)) * error < 0]
    ahead_uncorrected = rivals[lead + reach < 0]
    unsettled = rivals[lead - reach <= 0]
    result = Hypothesis(
        claim=claim,
        verdict="supports",
        why="it leads every rival by more than noise",
        values=dict(zip(methods, shown(merit[0]).tolist(), strict=True)),
        margins={
            name: Margin(lead=lead[i], low=lead[i] - reach[i], high=lead[i] + reach[i])
            for i, name in enumerate(methods[1:])
        },
    )
    if len(ahead):
        result.verdict, result.why = "contradicts", f"it trails {_listed(ahead)} by more than noise"
    elif len(ahead_uncorrected):
        result.verdict = "cannot tell"
        result.why = (
            f"it trails {_listed(ahead_uncorrected)}, but by too little to survive the correction "
            f"for {len(rivals)} rivals"
        )
    elif len(unsettled):
        named = "any rival" if len(unsettled) == len(rivals) else _listed(unsettled, "or")
        result.verdict, result.why = "cannot tell", f"the data do not separate it from {named}"
    return result


def _listed(names: Iterable[str], joint: str = "and") -> str:
    *others, last = names
    return f"{', '.join(others)} {joint} {last}" if others else last


_MEASURES = {
    MEAN: ("Mean", "Over all runs. Each lead is against the method of its row."),
    SPREAD: ("SD", "Over all runs. The lead is in variance × 1,000, net of sampling noise."),
    GAIN: ("Gain", "The largest model's mean less the smallest's."),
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
    short = [
        f"{head}: {name}" for name, head in PAPER_COLUMNS.items() if name in table.methods and head.isupper()
    ]
    if short:
        notes.append("; ".join(short) + ".")
    if any(run.graded_by for run in runs):
        notes.append("‡ marks model-graded labels.")
    header = ["Model", "Dataset", "n", "Accuracy", *(PAPER_COLUMNS.get(name, name) for name in table.methods)]
    return Section("AUROC by model and dataset", [Table(header, rows, labels=2, stacked=True, notes=notes)])


def _run_cells(run: RunFigures, methods: Sequence[str]) -> list[Cell]:
    accuracy = share_cell(run.right_of_labelled)
    cells = [number(run.n, ","), Cell(accuracy.text + "‡" * bool(run.graded_by), accuracy.detail)]
    for name in methods:
        method = run.methods.get(name)
        at_chance = method is not None and method.verdict == "at chance"
        cell = auroc_cell(method)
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


def hypotheses_section(claims: Sequence[Hypothesis]) -> Section:
    blocks: list[Block] = [
        f"Tested by a seeded bootstrap of {DRAWS:,} draws of the questions, paired across methods "
        "and models. A contradiction must survive a correction for the number of rivals."
    ]
    for claim in claims:
        blocks += [Heading(f"{claim.claim}: {claim.verdict}"), f"{claim.why[0].upper()}{claim.why[1:]}."]
        if claim.values:
            measure, note = _MEASURES[claim.claim]
            rows = [[Cell(name), number(value), _lead(claim, name)] for name, value in claim.values.items()]
            blocks.append(Table(["Method", measure, "Two-phase's lead (95%)"], rows, notes=[note]))
    return Section("The paper's claims against these runs", blocks)


def _lead(claim: Hypothesis, name: str) -> Cell:
    if name == OURS:
        return Cell(NOTHING)
    margin = claim.margins[name]
    scale, form = (1000, "+.1f") if claim.claim == SPREAD else (1, "+.3f")
    lead, low, high = (format(scale * value, form) for value in (margin.lead, margin.low, margin.high))
    return Cell(lead, f"{low} to {high}")
