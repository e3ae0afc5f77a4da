"""`calibrate`: from a labelled run to a policy."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from asktwice.cli.options import Flags, Given, with_flags
from asktwice.cli.terminal import print_json, say, warn
from asktwice.core.errors import InputError

if TYPE_CHECKING:
    from asktwice.calibration.claim_result import ClaimCalibration
    from asktwice.calibration.result import Calibration, Reliability
    from asktwice.calibration.rule import Stage

_FITTING: Flags = {
    "Options": {
        "--confidence": (float, "The chance that the limit holds. Default: 0.95"),
        "--method": (list[str], "Fix one method, or repeat to choose among some. Default: all of the run's"),
        "--cascade": (bool, "Pay for costly methods on unclear cases only."),
        "--claims": (bool, "Limit the share of answers that keep a wrong claim unmarked."),
    }
}


@with_flags(fitting=_FITTING)
def calibrate(
    fitting: Given,
    run: Annotated[Path, typer.Argument(metavar="DIR")],
    max_error: Annotated[float, typer.Option(help="The most error among accepted answers, such as 0.1.")],
    out: Annotated[Path, typer.Option(metavar="POLICY", help="The JSON file to write.")],
    price: Annotated[
        list[str] | None, typer.Option(help="MODEL=COST of asking a panel's model, for --cascade. Default: 1")
    ] = None,
    diagram: Annotated[
        Path | None, typer.Option(help="Draw the risk's reliability: .png, .svg or .pdf.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Learn when to accept an answer, with a guaranteed error rate.

    DIR is a labelled run, or a review store.
    """
    from asktwice.calibration.claim_result import ClaimCalibration
    from asktwice.runs import calibrate
    from asktwice.uncertainty.methods.registry import outdated_in

    if "claims" in fitting and diagram:
        raise InputError("--claims fits no risk, so there is no --diagram to draw.")
    result = calibrate(run, max_error, prices=dict(map(_price, price or ())), **fitting)
    result.policy.save(out)
    for warning in result.warnings:
        warn(warning)
    if as_json:
        print_json(result.to_dict())
        if result.threshold is None:
            warn(result.message)
    elif isinstance(result, ClaimCalibration):
        _show_claims(result)
    else:
        _show(result, "Cost" if price else "Calls")
    if outdated_in(result.policy.setup):
        warn(f"Wrote {out}. Its scores are out of date; see above.")
    else:
        warn(f"Wrote {out}. Pass it as --policy to ask, run or serve.")
    if diagram and not isinstance(result, ClaimCalibration):
        result.save_diagram(diagram)


def _price(pair: str) -> tuple[str, float]:
    model, _, cost = pair.rpartition("=")
    try:
        return model.strip(), float(cost)
    except ValueError:
        raise InputError(f'--price takes MODEL=COST, as in --price o3-mini=40, not "{pair}".') from None


def _show_claims(result: "ClaimCalibration") -> None:
    cut = "mark every claim" if result.threshold is None else f"mark claims above {result.threshold:.4g}"
    lines = [("Rule", f"{result.policy.methods[0]}: {cut}")]
    lines.append(("Answers", f"{result.labelled:,} labelled; {result.certifying:,} certify"))
    if result.threshold is not None:
        of_all = f"of {result.certifying:,} answers"
        lines += [
            ("Unmarked", f"{result.coverage:.1%} of claims ({result.unmarked:,} of {result.claims:,})"),
            ("Missed", f"{result.error:.1%} ({result.missed:,} {of_all} keep a wrong claim unmarked)"),
            ("Accepted", f"{result.accepted:,} {of_all} have no mark"),
        ]
    _print(result.message, lines)


def _print(message: str, lines: list[tuple[str, str]]) -> None:
    from asktwice.cli.drawing import plain, stdout

    stdout.print(plain(message, "bold"), end="\n\n")
    say(*(f"{label:<10}{text}" for label, text in lines))


def _sources(stage: "Stage") -> str:
    """Each model of a panel with its weight: what its dissent adds to the log-odds of error."""
    from asktwice.core.assessment import member_of

    terms = stage.log_odds or {}
    weights = {model: term.y[-1] - term.y[0] for name, term in terms.items() if (model := member_of(name))}
    panel = ", ".join(f"{model} {weights[model]:.1f}" for model in sorted(weights, key=lambda m: -weights[m]))
    others = [name for name in stage.methods if member_of(name) not in weights]
    return " + ".join(others + [f"the panel [{panel}]"] * bool(panel))


def _show(result: "Calibration", unit: str) -> None:
    lines = []
    for number, stage in enumerate(result.policy.stages):
        limits = [] if stage.threshold is None else [f"accept up to {stage.threshold:.4g}"]
        limits += [] if stage.review_above is None else [f"review above {stage.review_above:.4g}"]
        name = _sources(stage) + (" (as a fitted chance of error)" if stage.log_odds else "")
        lines.append(("Then" if number else "Rule", f"{name}: {', '.join(limits) or 'accept nothing'}"))
    choosing = result.labelled - result.certifying
    split = f"{choosing:,} chose the rule and {result.certifying:,} certify" if choosing else "all certify"
    lines.append(("Rows", f"{result.labelled:,} labelled; {split}"))
    if result.accepted:
        lines.append(("Coverage", f"{result.coverage:.1%} ({result.accepted:,} of {result.certifying:,})"))
        lines.append(
            ("Error", f"{result.error:.1%} ({result.accepted_wrong:,} of {result.accepted:,} accepted)")
        )
    if len(result.policy.stages) > 1:
        saving = (
            f"about {result.calls:.1f} a question, against {result.calls_without_cascade:.1f} with no cascade"
        )
        lines.append((unit, saving))
    if not result.reliability:
        lines.append(("Risk", "not fitted: too few rows have a score"))
    _print(result.message, lines)
    if result.reliability:
        _show_reliability(result.reliability)


def _show_reliability(reliability: "Reliability") -> None:
    from rich.table import Table

    from asktwice.cli.drawing import stdout

    verdict = "" if reliability.beats_base_rate else ": no better than the base rate, within chance"
    stdout.print(
        f"\nRisk on {reliability.rows:,} held-out rows: "
        f"calibration error {reliability.calibration_error:.3f}, "
        f"Brier score {reliability.brier:.3f} (base rate {reliability.base_rate_brier:.3f}){verdict}"
    )
    table = Table(box=None, pad_edge=False)
    for heading in ("rows", "risk", "observed error", "95% interval"):
        table.add_column(heading, justify="right")
    for point in reliability.bins:
        table.add_row(
            f"{point.rows:,}", f"{point.risk:.1%}", f"{point.error:.1%}", f"{point.low:.0%}-{point.high:.0%}"
        )
    stdout.print(table)
