"""The reliability diagram as a picture."""

from pathlib import Path

from matplotlib.figure import Figure

from asktwice.calibration.risk import FOLDS, Reliability
from asktwice.core.errors import InputError

FORMATS = (".png", ".svg", ".pdf")


def draw(reliability: Reliability, path: Path) -> None:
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
