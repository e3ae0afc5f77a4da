"""The chance that an answer is wrong, and how true that is on rows held out. No decision rests on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import isotonic_regression

from asktwice.calibration.rows import Rows
from asktwice.calibration.rule import Curve, Flags, Floats, Rule, follow
from asktwice.core.errors import InputError
from asktwice.stats.intervals import binomial_interval

FEWEST_ROWS = 20
FOLDS = 5
_BINS = 10


@dataclass(frozen=True)
class RiskBin:
    rows: int
    risk: float
    error: float
    low: float
    high: float
    """The observed error's exact 95% interval."""


@dataclass(frozen=True)
class Reliability:
    rows: int
    brier: float
    base_rate_brier: float
    beats_base_rate: bool
    """By more than chance: the 95% interval of the paired gain lies above zero."""
    calibration_error: float
    """The gap between risk and observed error, averaged over the bins by their rows."""
    bins: list[RiskBin]


def fit_risks(rules: Sequence[Rule], rows: Rows) -> tuple[list[Curve | None], Reliability | None]:
    """A curve for each stage that has rows enough, and their record on the rows that each stage settles."""
    reached = follow(rules, rows.columns)[1]
    curves: list[Curve | None] = []
    risks = np.full(len(rows), np.inf)
    for rule, here in zip(rules, reached, strict=True):
        scores = rule.score(rows.columns)
        risks[here] = np.inf
        usable = here & np.isfinite(scores)
        if usable.sum() < FEWEST_ROWS:
            curves.append(None)
            continue
        curves.append(risk_curve(scores[usable], rows.wrong[usable]))
        risks[usable] = _held_out(scores[usable], rows.wrong[usable])
    known = np.isfinite(risks)
    return curves, _reliability(risks[known], rows.wrong[known]) if known.sum() >= FEWEST_ROWS else None


def risk_curve(scores: Floats, wrong: Flags) -> Curve:
    """Isotonic regression over groups of neighbours, each drawn a little towards the base rate."""
    parts = np.linspace(0, 1, round(len(scores) ** (1 / 3)) + 1)
    edges = np.unique(np.quantile(scores, parts, method="inverted_cdf"))
    # A score that many rows share forms a group of its own.
    crowded = np.array([np.count_nonzero(scores == edge) >= FEWEST_ROWS for edge in edges])
    places = edges[1:].searchsorted(scores) + edges[crowded].searchsorted(scores, side="right")
    places += edges[crowded].searchsorted(scores)
    _, group, counts = np.unique(places, return_inverse=True, return_counts=True)
    base_rate = (wrong.sum() + 0.5) / (len(wrong) + 1)
    rates = isotonic_regression((np.bincount(group, wrong) + base_rate) / (counts + 1), weights=counts).x
    medians = np.sort(scores)[np.cumsum(counts) - counts // 2 - 1]
    # No run of right answers, however clean, shows a risk below about one in its length.
    floor = 1 / (len(scores) + 2)
    return Curve(x=medians.tolist(), y=rates.clip(floor, 1 - floor).round(9).tolist())


def _held_out(scores: Floats, wrong: Flags) -> Floats:
    risks = np.empty(len(scores))
    for fold in range(FOLDS):
        held = np.arange(len(scores)) % FOLDS == fold
        risks[held] = risk_curve(scores[~held], wrong[~held]).at(scores[held])
    return risks


def _reliability(risks: Floats, wrong: Flags) -> Reliability:
    bins, places = [], (risks * _BINS).astype(int)
    for place in np.unique(places):
        inside = places == place
        error = binomial_interval(int(wrong[inside].sum()), int(inside.sum()))
        bins.append(
            RiskBin(int(inside.sum()), float(risks[inside].mean()), error.value, error.low, error.high)
        )
    losses, base_losses = (risks - wrong) ** 2, (wrong.mean() - wrong) ** 2
    gains = base_losses - losses
    return Reliability(
        rows=len(risks),
        brier=float(losses.mean()),
        base_rate_brier=float(base_losses.mean()),
        beats_base_rate=bool(gains.mean() > 1.96 * gains.std(ddof=1) / np.sqrt(len(gains))),
        calibration_error=sum(b.rows * abs(b.risk - b.error) for b in bins) / len(risks),
        bins=bins,
    )


FORMATS = (".png", ".svg", ".pdf")


def draw(reliability: Reliability, path: Path) -> None:
    """The reliability diagram, as a picture."""
    from matplotlib.figure import Figure

    if path.suffix.lower() not in FORMATS:
        raise InputError(f"{path} was not drawn: its name must end in one of {', '.join(FORMATS)}.")
    figure = Figure(figsize=(5, 5.3), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="grey", linestyle="--", linewidth=1)
    for point in reliability.bins:
        reach = [[point.error - point.low], [point.high - point.error]]
        axes.errorbar(point.risk, point.error, yerr=reach, fmt="o", color="#0072b2", capsize=3, clip_on=False)
        place = (point.risk, point.high)
        axes.annotate(f"{point.rows:,}", place, (0, 4), textcoords="offset points", ha="center", fontsize=8)
    axes.set(xlim=(0, 1), ylim=(0, 1.05), xlabel="Risk", ylabel="Observed error, with 95% interval and rows")
    axes.set_title(
        f"{reliability.rows:,} rows, held out in {FOLDS} folds\n"
        f"Brier score {reliability.brier:.3f} (base rate {reliability.base_rate_brier:.3f}), "
        f"calibration error {reliability.calibration_error:.3f}",
        fontsize=9,
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=150)
