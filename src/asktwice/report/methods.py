"""How well each method of one run finds wrong answers, and wrong claims: the figures and their tables."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal

import numpy as np
import polars as pl
from pydantic import BaseModel

from asktwice.calibration.claim_result import is_unpointed
from asktwice.core.assessment import Assessment
from asktwice.core.claim import marked_wrong
from asktwice.report.document import NOTHING, Block, Cell, Heading, Table, area_cell, gap_cells, number
from asktwice.report.frame import JUDGED, MISSING, mean_costs, methods_in, scored_rows
from asktwice.stats.auroc import Ranking, auroc_difference, auroc_interval, clustered_areas
from asktwice.stats.intervals import Gap, Interval

Verdict = Literal["above chance", "at chance", "below chance"]

_BASELINES = ("longest claim", "last claim")


class MethodGap(Gap):
    """A method's AUROC less the best method's, on the `n` answers that both scored."""

    p_adjusted: float
    """Multiplied by the number of pairs of methods, since any of them might have come out best."""

    @property
    def deciding_p(self) -> float:
        return self.p_adjusted


class MethodFigures(BaseModel):
    n: int
    """Answers that are readable, labelled and scored: the rows behind the areas."""
    wrong: int
    auroc: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Verdict | None = None
    why_no_auroc: str | None = None
    auprc: float | None = None
    aurc: float | None = None
    prr: float | None = None
    """The prediction-rejection ratio: 1 is perfect, and 0 is chance."""
    against_best: MethodGap | None = None
    missing: int
    missing_reasons: dict[str, int]
    calls: float | None
    """A question, were this method run alone; likewise the tokens."""
    prompt_tokens: float | None
    completion_tokens: float | None

    @property
    def area(self) -> Interval | None:
        if self.auroc is None or self.low is None or self.high is None:
            return None
        return Interval(self.auroc, self.low, self.high)


class ClaimMethodFigures(BaseModel):
    n: int
    """Claims that are labelled and scored."""
    wrong: int
    auroc: Interval | None = None
    average_precision: Interval | None = None
    verdict: Verdict | None = None


class ClaimLevel(BaseModel):
    """Of the claims that a row's `spans` label."""

    answers: int
    n: int
    wrong: int
    methods: dict[str, ClaimMethodFigures]
    """The baselines are among them."""


def compare_methods(frame: pl.DataFrame) -> tuple[dict[str, MethodFigures], str | None]:
    """Each method's figures, and the name of the best."""
    figures = {name: _method_figures(frame, name) for name in methods_in(frame)}
    ranked = {name: each.auroc for name, each in figures.items() if each.auroc is not None}
    if not ranked:
        return figures, None
    # A method that scored a handful of answers could lead by luck alone.
    enough = max(figures[name].n for name in ranked) / 2
    best = max((name for name in sorted(ranked) if figures[name].n >= enough), key=ranked.__getitem__)
    for name in ranked.keys() - {best}:
        figures[name].against_best = _against(frame, name, best, pairs=math.comb(len(ranked), 2))
    return figures, best


def _method_figures(frame: pl.DataFrame, name: str) -> MethodFigures:
    rows = scored_rows(frame, name)
    reasons = frame[MISSING + name].drop_nulls().value_counts().rows()
    figures = MethodFigures(
        n=len(rows),
        wrong=int(rows["wrong"].sum()),
        missing=frame[name].null_count(),
        missing_reasons=dict(sorted(reasons, key=lambda pair: (-pair[1], pair[0]))),
        **mean_costs(frame, name),
    )
    if not 0 < figures.wrong < figures.n:
        figures.why_no_auroc = _why_no_auroc(frame, figures)
        return figures
    interval, ranking = auroc_interval(rows[name], rows["wrong"]), Ranking.of(rows[name], rows["wrong"])
    figures.auroc, figures.low, figures.high = interval.value, interval.low, interval.high
    figures.auprc, figures.aurc = ranking.average_precision(), ranking.aurc()
    figures.prr = ranking.prediction_rejection_ratio()
    figures.verdict = _verdict(interval)
    return figures


def _why_no_auroc(frame: pl.DataFrame, figures: MethodFigures) -> str:
    if figures.n:
        return f"every scored answer is {'wrong' if figures.wrong else 'right'}, and AUROC needs both kinds"
    if frame.is_empty():
        return "the run has no results"
    if frame["answer"].is_null().all():
        return "no answer could be read"
    if not frame.select(JUDGED.any()).item():
        return "no answer is labelled right or wrong, by a gold column or by a person"
    return "no labelled answer has a score"


def _against(frame: pl.DataFrame, name: str, best: str, pairs: int) -> MethodGap | None:
    rows = scored_rows(frame, name, best)
    if rows["wrong"].n_unique() < 2:
        return None
    gap = auroc_difference(rows[name], rows[best], rows["wrong"])
    return MethodGap(**dict(gap), p_adjusted=min(1.0, gap.p * pairs))


def claim_level(assessments: Iterable[Assessment]) -> ClaimLevel | None:
    """None if no claim has a label. The rows of a `group` are resampled together."""
    rows: dict[str, list[tuple[float, bool, str]]] = defaultdict(list)
    answers = 0
    for row in assessments:
        spans = None if row.correct is False and is_unpointed(row) else row.spans
        labels = [marked_wrong(spans, claim.start, claim.end) for claim in row.claims]
        answers += any(wrong is not None for wrong in labels)
        cluster = f"group {row.group}" if row.group else f"row {row.id}"
        for claim, wrong in zip(row.claims, labels, strict=True):
            if wrong is not None:
                baselines = zip(_BASELINES, (claim.end - claim.start, claim is row.claims[-1]), strict=True)
                for name, score in (*claim.scores.items(), *baselines):
                    rows[name].append((score, wrong, cluster))
    if not answers:
        return None
    every = rows[_BASELINES[0]]
    names = [*sorted(rows.keys() - {*_BASELINES}), *_BASELINES]
    methods = {name: _claim_figures(rows[name]) for name in names}
    return ClaimLevel(answers=answers, n=len(every), wrong=sum(row[1] for row in every), methods=methods)


def _claim_figures(rows: list[tuple[float, bool, str]]) -> ClaimMethodFigures:
    scores, wrong, clusters = zip(*rows, strict=True)
    figures = ClaimMethodFigures(n=len(rows), wrong=sum(wrong))
    if areas := clustered_areas(scores, wrong, clusters, np.random.default_rng(0)):
        figures.auroc, figures.average_precision = areas
        figures.verdict = _verdict(figures.auroc)
    return figures


def _verdict(auroc: Interval) -> Verdict:
    return "at chance" if auroc.covers(0.5) else "above chance" if auroc.value > 0.5 else "below chance"


def ranking_blocks(ranked: Mapping[str, MethodFigures], best: str) -> Iterator[Block]:
    yield Heading("Finding wrong answers")
    rows = []
    for name, method in ranked.items():
        auroc = [area_cell(method.area), Cell(method.verdict or NOTHING), number(method.n, ",")]
        rows.append([Cell(name), *auroc, *map(number, (method.auprc, method.aurc, method.prr))])
    shares = sorted({f"{method.wrong / method.n:.3f}" for method in ranked.values()})
    span = shares[0] if len(shares) == 1 else f"{shares[0]} to {shares[-1]}"
    note = (
        "Readable, labelled answers only. An AUROC is at chance while its interval includes 0.5. For AUPRC "
        f"(higher is better) and AURC (lower is better), chance is the share wrong, {span}. "
        "PRR, the prediction-rejection ratio, is 0 at chance and 1 at best."
    )
    yield Table(["Method", "AUROC (95%)", "Verdict", "n", "AUPRC", "AURC", "PRR"], rows, notes=[note])
    too_few = [Cell(NOTHING), Cell(NOTHING), Cell("too few in common")]
    gaps = {name: method.against_best for name, method in ranked.items() if name != best}
    rows = [[Cell(name), *(gap_cells(gap) if gap else too_few)] for name, gap in gaps.items()]
    note = (
        f"Paired, on the answers that both methods scored. {best} was picked as the best on these same "
        "answers, which flatters it, so p (but not the interval) is adjusted for every pair of methods."
    )
    if rows:
        yield Table([f"Against {best}", "Gap in AUROC (95%)", "p", "Verdict"], rows, notes=[note])


def claim_blocks(found: ClaimLevel) -> Iterator[Block]:
    yield Heading("Finding wrong claims")
    yield f"Of {found.n:,} labelled claims in {found.answers:,} answers, {found.wrong:,} are marked wrong."
    rows = [
        [
            Cell(f"{name} (baseline)" if name in _BASELINES else name),
            area_cell(method.auroc),
            Cell(method.verdict or "too few labels"),
            area_cell(method.average_precision),
            number(method.n, ","),
        ]
        for name, method in found.methods.items()
    ]
    note = (
        "A claim is wrong if it overlaps a span that marks an error. The intervals resample whole answers. "
        f"For average precision, chance is the share wrong, {found.wrong / found.n:.3f}."
    )
    yield Table(["Method", "AUROC (95%)", "Verdict", "Average precision (95%)", "n"], rows, notes=[note])
