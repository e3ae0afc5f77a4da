"""A calibration: the policy, the risks that it gives, and the figures that a user should know about it.

A risk is the chance that an answer is wrong. No decision rests on it.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from asktwice.calibration.learn import Costs, calls, learn, mean_calls
from asktwice.calibration.policy import Policy
from asktwice.calibration.rows import Goal, Rows
from asktwice.calibration.rule import Curve, Flags, Floats, Spread, Stage, follow
from asktwice.calibration.threshold import Shortfall, fewest_rows
from asktwice.core.errors import InputError
from asktwice.core.question import Kind
from asktwice.core.setup import Setup
from asktwice.stats.intervals import binomial_interval

_FEWEST_FOR_A_RISK = 20
_FOLDS = 5
_BINS = 10
_PICTURES = (".png", ".svg", ".pdf")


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


@dataclass(frozen=True)
class Fitted:
    """A policy, and how it did on the rows that tested it. Counts and shares are of those certifying rows."""

    policy: Policy
    labelled: int
    certifying: int
    accepted: int
    _: KW_ONLY
    warnings: tuple[str, ...] = ()
    left_out: int = 0
    """Rows of the run with no label that counts."""

    @property
    def threshold(self) -> float | None:
        return self.policy.threshold

    def to_dict(self) -> dict[str, Any]:
        """The figures that `asktwice calibrate --json` prints."""
        figures = {name: getattr(self, name) for name in ("threshold", "coverage", "error", "message")}
        goal = self.policy.model_dump(include={"max_error", "confidence"})
        counts = {name: value for name, value in asdict(self).items() if name != "policy"}
        return figures | goal | {"methods": self.policy.methods} | counts

    def _goal(self) -> tuple[str, str, int]:
        """The limit and the confidence in words, and the fewest rows that can meet them."""
        goal = Goal(max_error=self.policy.max_error, confidence=self.policy.confidence)
        return f"{100 * goal.max_error:g}%", f"{100 * goal.confidence:g}%", fewest_rows(goal)

    def _guarantee(self, what: str) -> str:
        limit, confidence, _ = self._goal()
        proviso = (
            f" Rows without a usable label: {self.left_out:,}. The guarantee is false if the others were "
            "picked for how they look, and not at random."
        )
        promise = f"With {confidence} confidence, at most {limit} of {what}"
        return f"{promise}, on new questions drawn like these.{proviso if self.left_out else ''}"


@dataclass(frozen=True)
class Calibration(Fitted):
    """A fitted policy on answers. Unreadable answers are among its certifying rows."""

    accepted_wrong: int
    shortfall: Shortfall | None
    reliability: Reliability | None
    calls: float
    """Model calls a question under this policy, estimated from the run."""
    calls_without_cascade: float

    @property
    def coverage(self) -> float:
        return self.accepted / self.certifying

    @property
    def error(self) -> float | None:
        return self.accepted_wrong / self.accepted if self.accepted else None

    @property
    def message(self) -> str:
        if self.shortfall is None:
            return self._guarantee("the answers that this policy accepts are wrong")
        limit, confidence, fewest = self._goal()
        reach, more = self.shortfall.reachable_error, self.shortfall.more_labels
        said = [f"No threshold is safe at {limit} error and {confidence} confidence, so all goes to review."]
        if self.certifying < fewest:
            said.append(f"It takes at least {fewest:,} certifying rows, and there are {self.certifying:,}.")
        said.append(
            f"About {reach:.0%} error is within reach, accepting {self.shortfall.reachable_coverage:.0%}."
            if reach
            else "No error rate is within reach with these rows."
        )
        if more:
            said.append(f"About {more:,} more labels would help, if the lowest scores stay as good.")
        elif self.certifying < fewest:
            said.append("These are too few to tell how many more labels would be enough.")
        else:
            said.append(
                f"More labels are unlikely to help: even the lowest scores are wrong about {limit} of "
                "the time or more. Try other methods or a stronger model."
            )
        return " ".join([*said, "A limit chosen after seeing this needs new labels to be guaranteed."])

    def to_dict(self) -> dict[str, Any]:
        """The figures that `asktwice calibrate --json` prints."""
        stages = [s.model_dump(include={"methods", "threshold", "review_above"}) for s in self.policy.stages]
        return super().to_dict() | {"stages": stages}

    def save_diagram(self, path: str | Path) -> None:
        """Draw the reliability diagram to `path`, which ends in .png, .svg or .pdf."""
        if self.reliability is None:
            raise InputError(f"{path} was not drawn: too few rows have a score for a risk to be fitted.")
        if Path(path).suffix.lower() not in _PICTURES:
            raise InputError(f"{path} was not drawn: its name must end in one of {', '.join(_PICTURES)}.")
        _draw(self.reliability, Path(path))


def calibrate_rows(
    rows: Rows,
    goal: Goal,
    setup: Setup,
    kinds: tuple[Kind, ...],
    costs: Costs,
    cascade: bool = False,
    every: Rows | None = None,
) -> Calibration:
    stages, certifying, tally, place = learn(rows, goal, costs if cascade else None, every)
    curves, reliability = _fit_risks(stages, certifying)
    for number, reached in enumerate(follow(stages, rows.columns)[1]):
        earlier = {method for stage in stages[:number] for method in stage.methods}
        added = {m: rows.columns[m][reached] for m in stages[number].methods if m not in earlier}
        spreads = {method: Spread.of(scores) for method, scores in added.items() if np.isfinite(scores).any()}
        stages[number] = Stage(**dict(stages[number], risk=curves[number], calibration_scores=spreads))
    accepted = follow(stages, certifying.columns)[0]
    return Calibration(
        policy=Policy(**dict(goal), kinds=kinds, setup=setup, stages=tuple(stages)),
        labelled=len(rows),
        certifying=len(certifying),
        accepted=int(accepted.sum()),
        accepted_wrong=int(certifying.wrong[accepted].sum()),
        shortfall=Shortfall.of(tally, goal, len(certifying), len(rows)) if place is None else None,
        reliability=reliability,
        calls=mean_calls(stages, certifying.columns, costs),
        calls_without_cascade=calls(stages[-1].methods, costs),
    )


def _fit_risks(stages: Sequence[Stage], rows: Rows) -> tuple[list[Curve | None], Reliability | None]:
    """A curve for each stage that has rows enough, and their record on the rows that each stage settles."""
    curves: list[Curve | None] = []
    risks = np.full(len(rows), np.inf)
    for stage, here in zip(stages, follow(stages, rows.columns)[1], strict=True):
        scores = stage.score(rows.columns)
        risks[here] = np.inf
        usable = here & np.isfinite(scores)
        if usable.sum() < _FEWEST_FOR_A_RISK:
            curves.append(None)
            continue
        curves.append(risk_curve(scores[usable], rows.wrong[usable]))
        risks[usable] = _held_out(scores[usable], rows.wrong[usable])
    known = np.isfinite(risks)
    is_enough = known.sum() >= _FEWEST_FOR_A_RISK
    return curves, _reliability(risks[known], rows.wrong[known]) if is_enough else None


def risk_curve(scores: Floats, wrong: Flags) -> Curve:
    """Isotonic regression over groups of neighbours, each drawn a little towards the base rate."""
    from scipy.optimize import isotonic_regression  # Slow to import, and only fitting needs it.

    parts = np.linspace(0, 1, round(len(scores) ** (1 / 3)) + 1)
    edges = np.unique(np.quantile(scores, parts, method="inverted_cdf"))
    # A score that many rows share forms a group of its own.
    crowded = np.array([np.count_nonzero(scores == edge) >= _FEWEST_FOR_A_RISK for edge in edges])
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
    for fold in range(_FOLDS):
        held = np.arange(len(scores)) % _FOLDS == fold
        risks[held] = risk_curve(scores[~held], wrong[~held]).at(scores[held])
    return risks


def _reliability(risks: Floats, wrong: Flags) -> Reliability:
    bins, places = [], (risks * _BINS).astype(int)
    for place in np.unique(places):
        inside = places == place
        rows = int(inside.sum())
        error = binomial_interval(int(wrong[inside].sum()), rows)
        bins.append(RiskBin(rows, float(risks[inside].mean()), error.value, error.low, error.high))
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


def _draw(reliability: Reliability, path: Path) -> None:
    """The reliability diagram, as a picture."""
    from matplotlib.figure import Figure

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
        f"{reliability.rows:,} rows, held out in {_FOLDS} folds\n"
        f"Brier score {reliability.brier:.3f} (base rate {reliability.base_rate_brier:.3f}), "
        f"calibration error {reliability.calibration_error:.3f}",
        fontsize=9,
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=150)
