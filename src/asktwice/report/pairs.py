"""Two runs on the same questions: do they differ in accuracy, or in how well a method finds errors?"""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from asktwice.report.document import Cell, Section, Table, number
from asktwice.report.figures import Gap, Pair, RunFigures
from asktwice.report.frame import QUESTION_HASH
from asktwice.report.summary import COUNTED
from asktwice.stats.bootstrap import resample_aurocs
from asktwice.stats.intervals import Difference, accuracy_difference
from asktwice.stats.ranking import Ranking

_DRAWS = 2000
_FEWEST_OF_A_CLASS = 5


def paired_tests(runs: Sequence[RunFigures], frames: Sequence[pl.DataFrame], seed: int) -> list[Pair]:
    """Of two runs; or among more, of each variant against the first of its model and dataset."""
    found = (_pair(runs[a], runs[b], frames[a], frames[b], seed) for a, b in _places(runs))
    return [pair for pair in found if pair]


def _places(runs: Sequence[RunFigures]) -> Iterator[tuple[int, int]]:
    firsts: dict[tuple[str, str] | None, int] = {}
    for place, run in enumerate(runs):
        first = firsts.setdefault(None if len(runs) == 2 else (run.model, run.dataset), place)
        if first != place and (len(runs) == 2 or run.variant != runs[first].variant):
            yield first, place


def _pair(
    first: RunFigures, second: RunFigures, one: pl.DataFrame, other: pl.DataFrame, seed: int
) -> Pair | None:
    has_hashes = not any(frame[QUESTION_HASH].has_nulls() for frame in (one, other))
    # Ids match rows only within a dataset: two files may both count from 1.
    keys = [*([QUESTION_HASH] if has_hashes else []), *(["id"] if first.dataset == second.dataset else [])]
    one, other = (frame.filter(COUNTED) for frame in (one, other))
    matches = [_matched(one, other, key) for key in keys]
    if not matches:
        return None
    # A variant that changes the context changes the hash, and ids then match what hashes cannot.
    one, other = next((each for each in matches if not each[0].is_empty()), matches[0])
    if one.is_empty():
        return None
    right = [frame["correct"].fill_null(False) for frame in (other, one)]
    gaps = {name: _auroc_gap(one, other, name, seed) for name in first.methods if name in second.methods}
    return Pair(
        first=first.name,
        second=second.name,
        accuracy=_gap(accuracy_difference(*right), len(one)),
        auroc={name: gap for name, gap in gaps.items() if gap},
    )


def _matched(one: pl.DataFrame, other: pl.DataFrame, key: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """One row of each question, since its repeats are not independent."""
    ours, theirs = (frame.unique(key, keep="first", maintain_order=True) for frame in (one, other))
    return ours.join(theirs, on=key, how="semi").sort(key), theirs.join(ours, on=key, how="semi").sort(key)


def _auroc_gap(one: pl.DataFrame, other: pl.DataFrame, name: str, seed: int) -> Gap | None:
    """The runs' answers, and so their labels, differ. A bootstrap of the questions keeps them paired."""
    cells = []
    for frame in (other, one):
        usable = (
            frame["answer"].is_not_null() & frame["correct"].is_not_null() & frame[name].is_not_null()
        ).to_numpy()
        wrong = ~frame["correct"].filter(usable).to_numpy().astype(bool)
        if min(wrong.sum(), (~wrong).sum()) < _FEWEST_OF_A_CLASS:
            return None
        cells.append((np.flatnonzero(usable), Ranking.of(frame[name].filter(usable), wrong)))
    draws = resample_aurocs(cells, len(one), _DRAWS, np.random.default_rng(seed))
    gaps = draws[:, 0] - draws[:, 1]
    gaps = gaps[np.isfinite(gaps)]
    low, high = np.percentile(gaps, [2.5, 97.5]).tolist()
    p = min(1.0, 2 * (int(min((gaps <= 0).sum(), (gaps >= 0).sum())) + 1) / (len(gaps) + 1))
    return _gap(Difference(cells[0][1].auroc() - cells[1][1].auroc(), low, high, p), len(one))


def _gap(found: Difference, n: int) -> Gap:
    verdict = "within noise" if found.p >= 0.05 else "better" if found.value > 0 else "worse"
    return Gap(n=n, difference=found.value, low=found.low, high=found.high, p=found.p, verdict=verdict)


def pair_section(pair: Pair) -> Section:
    gaps = {"accuracy": pair.accuracy, **{f"AUROC of {name}": gap for name, gap in pair.auroc.items()}}
    rows = [
        [
            Cell(name),
            Cell(f"{gap.difference:+.3f}", f"{gap.low:+.3f} to {gap.high:+.3f}"),
            Cell("<0.001") if gap.p < 0.001 else number(gap.p),
            Cell(gap.verdict),
        ]
        for name, gap in gaps.items()
    ]
    note = (
        f"Paired, on the {pair.accuracy.n:,} labelled questions of both runs: McNemar's exact test for "
        "accuracy, and a bootstrap of the questions for AUROC. p is not adjusted for the number of rows."
    )
    table = Table(["Measure", "Gap (95%)", "p", "Verdict"], rows, notes=[note])
    return Section(f"{pair.second} against {pair.first}", [table])
