"""Paired tests between runs on the same questions: one run against another, and the paper's three claims.

The runs' answers, and so their labels, differ. A bootstrap of the questions keeps them paired.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Literal

import numpy as np
import polars as pl
from pydantic import BaseModel
from scipy.special import ndtri

from asktwice.report.document import (
    NOTHING,
    Block,
    Cell,
    Heading,
    Section,
    Table,
    gap_cells,
    number,
    signed_cell,
)
from asktwice.report.frame import COUNTED, QUESTION_HASH, methods_in, scored_rows
from asktwice.report.summary import Summary
from asktwice.report.table1 import PAPER_COLUMNS, by_size, parameters
from asktwice.stats.auroc import Floats, Ranking, resample_aurocs
from asktwice.stats.intervals import Gap, accuracy_difference

Verdict = Literal["supports", "contradicts", "cannot tell"]

OURS = "two-phase"
MEAN = "Two-phase has the best mean AUROC"
SPREAD = "Two-phase has the smallest spread"
GAIN = "Two-phase gains most with model size"
_MEASURES = {
    MEAN: ("Mean", "Over all runs. Each lead is against the method of its row."),
    SPREAD: ("SD", "Over all runs. The lead is in variance × 1,000, net of sampling noise."),
    GAIN: ("Gain", "The largest model's mean less the smallest's."),
}
_DRAWS_FOR_A_PAIR, _DRAWS_FOR_A_CLAIM = 2000, 1000
_FEWEST_FOR_A_PAIR, _FEWEST_FOR_A_CLAIM = 5, 10
"""Of right answers, and of wrong ones."""


class Pair(BaseModel):
    """Each gap is the second run's figure less the first's."""

    first: str
    second: str
    accuracy: Gap
    auroc: dict[str, Gap]
    """By method."""


class Margin(BaseModel):
    """Two-phase's lead over one rival, with a 95% interval. Above 0 favours the claim."""

    lead: float
    low: float
    high: float


class Hypothesis(BaseModel):
    claim: str
    verdict: Verdict
    why: str
    values: dict[str, float] = {}
    """Each method's mean, SD or gain."""
    margins: dict[str, Margin] = {}


def paired_tests(runs: Sequence[Summary], seed: int) -> Iterator[Pair]:
    for (first, _, earlier), (second, _, later) in _rivals(runs):
        if matched := _matched([later, earlier], same_dataset=first.dataset == second.dataset):
            gaps = {name: _auroc_gap(matched, name, seed) for name in first.methods if name in second.methods}
            accuracy = accuracy_difference(*(each["correct"].fill_null(False) for each in matched))
            aurocs = {name: gap for name, gap in gaps.items() if gap}
            yield Pair(first=first.name, second=second.name, accuracy=accuracy, auroc=aurocs)


def _rivals(runs: Sequence[Summary]) -> list[tuple[Summary, Summary]]:
    """Two runs; or among more, each variant with the first of its model and dataset."""
    if len(runs) == 2:
        return [(runs[0], runs[1])]
    firsts: dict[tuple[str, str], Summary] = {}
    pairs = ((firsts.setdefault((run.figures.model, run.figures.dataset), run), run) for run in runs)
    return [(first, run) for first, run in pairs if first.figures.variant != run.figures.variant]


def _matched(frames: Sequence[pl.DataFrame], same_dataset: bool) -> list[pl.DataFrame]:
    """Both frames with the labelled questions that they share, numbered alike. Empty if there are none."""
    has_hashes = not any(frame[QUESTION_HASH].has_nulls() for frame in frames)
    # A variant that changes the context changes the hash, and ids then match what hashes cannot.
    # They do so only within a dataset: two files may both count from 1.
    for key in [QUESTION_HASH] * has_hashes + ["id"] * same_dataset:
        # One row of each question, since its repeats are not independent.
        one, other = (each.filter(COUNTED).unique(key, keep="first", maintain_order=True) for each in frames)
        shared = [one.join(other, on=key, how="semi"), other.join(one, on=key, how="semi")]
        if len(shared[0]):
            return [each.sort(key).with_columns(id=pl.int_range(pl.len())) for each in shared]
    return []


def _auroc_gap(frames: Sequence[pl.DataFrame], name: str, seed: int) -> Gap | None:
    if min(_smaller_class(frame, name) for frame in frames) < _FEWEST_FOR_A_PAIR:
        return None
    aurocs = _resample(frames, [name], _DRAWS_FOR_A_PAIR, np.random.default_rng(seed))
    differences = aurocs[:, 0, 0] - aurocs[:, 1, 0]
    observed, gaps = differences[0], differences[1:][np.isfinite(differences[1:])]
    low, high = np.percentile(gaps, [2.5, 97.5]).tolist()
    p = min(1.0, 2 * (int(min((gaps <= 0).sum(), (gaps >= 0).sum())) + 1) / (len(gaps) + 1))
    return Gap(n=len(frames[0]), difference=observed, low=low, high=high, p=p)


def _smaller_class(frame: pl.DataFrame, name: str) -> int:
    wrong = scored_rows(frame, name)["wrong"]
    return int(min(wrong.sum(), (~wrong).sum()))


def _resample(
    frames: Sequence[pl.DataFrame], methods: Sequence[str], draws: int, random: np.random.Generator
) -> Floats:
    """AUROCs by draw (the first is the data as it is), run and method. A draw holds for every run."""
    ids = pl.concat([frame["id"] for frame in frames]).unique().sort()
    cells = []
    for frame, name in product(frames, methods):
        rows = scored_rows(frame, name)
        numbers = ids.search_sorted(rows["id"]).to_numpy().astype(np.intp)
        cells.append((numbers, Ranking.of(rows[name], rows["wrong"])))
    observed = [ranking.auroc() for _, ranking in cells]
    aurocs = np.vstack([observed, resample_aurocs(cells, len(ids), draws, random)])
    return aurocs.reshape(draws + 1, len(frames), len(methods))


def weigh_hypotheses(runs: Sequence[Summary], seed: int) -> list[Hypothesis]:
    """Empty unless two or more models each ran the same datasets, with two-phase and a rival."""
    grid = {(run.model, run.dataset): frame for run, _, frame in runs}
    models, datasets = by_size(model for model, _ in grid), sorted({dataset for _, dataset in grid})
    is_full = len(runs) == len(grid) == len(models) * len(datasets)
    if len(models) < 2 or not is_full or len({run.variant for run, *_ in runs}) > 1:
        return []
    shared = set.intersection(*(set(methods_in(frame)) for frame in grid.values()))
    rivals = [name for name in PAPER_COLUMNS if name in shared - {OURS}] or sorted(shared - {OURS})
    if OURS not in shared or not rivals:
        return []
    methods = [OURS, *rivals]
    for model, dataset, name in product(sorted(models), datasets, methods):
        if _smaller_class(grid[model, dataset], name) < _FEWEST_FOR_A_CLAIM:
            why = (
                f"the run of {model} on {dataset} has under {_FEWEST_FOR_A_CLAIM} right or under "
                f"{_FEWEST_FOR_A_CLAIM} wrong answers with a score from {name}"
            )
            return [Hypothesis(claim=claim, verdict="cannot tell", why=why) for claim in _MEASURES]

    random = np.random.default_rng(seed)
    by_dataset = ([grid[model, dataset] for model in models] for dataset in datasets)
    # By draw, model, dataset and method.
    aurocs = np.stack([_resample(each, methods, _DRAWS_FOR_A_CLAIM, random) for each in by_dataset], axis=2)
    aurocs = aurocs[np.isfinite(aurocs).all(axis=(1, 2, 3))]
    means, variances = aurocs.mean(axis=(1, 2)), aurocs.var(axis=(1, 2), ddof=1)
    claims = [_weigh(MEAN, methods, means), _weigh(SPREAD, methods, variances)]
    sizes = [parameters(model) for model in models]
    if None in sizes or sizes[0] == sizes[1] or sizes[-1] == sizes[-2]:
        why = "the models' names do not show which is the smallest and which the largest (as 7b and 13b do)"
        return [*claims, Hypothesis(claim=GAIN, verdict="cannot tell", why=why)]
    return [*claims, _weigh(GAIN, methods, (aurocs[:, -1] - aurocs[:, 0]).mean(axis=1))]


def _weigh(claim: str, methods: Sequence[str], values: Floats) -> Hypothesis:
    """`values` are by draw and method: means, variances or gains."""
    merit = -values if claim == SPREAD else values
    leads = merit[:, :1] - merit[:, 1:]
    # Sampling noise adds to a variance, and more for some methods than for others. The draws show how much.
    lead = 2 * leads[0] - leads[1:].mean(axis=0) if claim == SPREAD else leads[0]
    error = leads[1:].std(axis=0, ddof=1)
    rivals = np.array(methods[1:])
    reach = ndtri(0.975) * error
    # Any one rival can refute the claim, so that test is corrected for their number. Support needs them all.
    ahead = rivals[lead + ndtri(1 - 0.025 / len(rivals)) * error < 0]
    ahead_uncorrected = rivals[lead + reach < 0]
    unsettled = rivals[lead - reach <= 0]
    margins = [Margin(lead=by, low=by - far, high=by + far) for by, far in zip(lead, reach, strict=True)]
    verdict: Verdict = "cannot tell"
    if len(ahead):
        verdict, why = "contradicts", f"it trails {_listed(ahead)} by more than noise"
    elif len(ahead_uncorrected):
        correction = f"the correction for {len(rivals)} rivals"
        why = f"it trails {_listed(ahead_uncorrected)}, but by too little to survive {correction}"
    elif len(unsettled):
        named = "any rival" if len(unsettled) == len(rivals) else _listed(unsettled, "or")
        why = f"the data do not separate it from {named}"
    else:
        verdict, why = "supports", "it leads every rival by more than noise"
    shown = np.sqrt(values[0]) if claim == SPREAD else values[0]
    return Hypothesis(
        claim=claim,
        verdict=verdict,
        why=why,
        values=dict(zip(methods, shown.tolist(), strict=True)),
        margins=dict(zip(methods[1:], margins, strict=True)),
    )


def _listed(names: Iterable[str], joint: str = "and") -> str:
    *others, last = names
    return f"{', '.join(others)} {joint} {last}" if others else last


def pair_section(pair: Pair) -> Section:
    gaps = {"accuracy": pair.accuracy, **{f"AUROC of {name}": gap for name, gap in pair.auroc.items()}}
    rows = [[Cell(name), *gap_cells(gap)] for name, gap in gaps.items()]
    note = (
        f"Paired, on the {pair.accuracy.n:,} labelled questions of both runs: McNemar's exact test for "
        "accuracy, and a bootstrap of the questions for AUROC. p is not adjusted for the number of rows."
    )
    table = Table(["Measure", "Gap (95%)", "p", "Verdict"], rows, notes=[note])
    return Section(f"{pair.second} against {pair.first}", [table])


def hypotheses_section(claims: Sequence[Hypothesis]) -> Section:
    blocks: list[Block] = [
        f"Tested by a seeded bootstrap of {_DRAWS_FOR_A_CLAIM:,} draws of the questions, paired across "
        "methods and models. A contradiction must survive a correction for the number of rivals."
    ]
    for claim in claims:
        blocks += [Heading(f"{claim.claim}: {claim.verdict}"), f"{claim.why[0].upper()}{claim.why[1:]}."]
        if claim.values:
            measure, note = _MEASURES[claim.claim]
            scale = 1000 if claim.claim == SPREAD else 1
            leads = {name: signed_cell(m.lead, m.low, m.high, scale) for name, m in claim.margins.items()}
            leads[OURS] = Cell(NOTHING)
            rows = [[Cell(name), number(value), leads[name]] for name, value in claim.values.items()]
            blocks.append(Table(["Method", measure, "Two-phase's lead (95%)"], rows, notes=[note]))
    return Section("The paper's claims against these runs", blocks)
