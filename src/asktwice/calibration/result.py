"""A calibration: the policy, and the figures that a user should know about it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from asktwice.calibration.drift import Spread
from asktwice.calibration.learn import Costs, calls, learn, mean_calls
from asktwice.calibration.policy import Policy, Stage
from asktwice.calibration.risk import Reliability, fit_risks
from asktwice.calibration.rows import Goal, Rows, proviso
from asktwice.calibration.rule import follow
from asktwice.calibration.threshold import Shortfall, fewest_rows
from asktwice.core.errors import InputError
from asktwice.core.question import Kind
from asktwice.core.setup import Setup


@dataclass(frozen=True)
class Calibration:
    """A fitted policy, and how it did on the rows that tested it.

    Counts and shares are of those certifying rows, unreadable answers among them.
    """

    policy: Policy
    labelled: int
    certifying: int
    accepted: int
    accepted_wrong: int
    shortfall: Shortfall | None
    reliability: Reliability | None
    calls: float
    """Model calls a question under this policy, estimated from the run."""
    calls_without_cascade: float
    warnings: tuple[str, ...] = ()
    left_out: int = 0
    """Rows of the run with no label that counts."""

    @property
    def threshold(self) -> float | None:
        return self.policy.threshold

    @property
    def coverage(self) -> float:
        return self.accepted / self.certifying

    @property
    def error(self) -> float | None:
        return self.accepted_wrong / self.accepted if self.accepted else None

    @property
    def message(self) -> str:
        limit, confidence = f"{100 * self.policy.max_error:g}%", f"{100 * self.policy.confidence:g}%"
        if self.shortfall is None:
            return (
                f"With {confidence} confidence, at most {limit} of the answers that this policy accepts are "
                f"wrong, on new questions drawn like these.{proviso(self.left_out)}"
            )
        reach, more = self.shortfall.reachable_error, self.shortfall.more_labels
        sentences = [
            f"No threshold is safe at {limit} error and {confidence} confidence, so all goes to review."
        ]
        fewest = fewest_rows(Goal(max_error=self.policy.max_error, confidence=self.policy.confidence))
        if self.certifying < fewest:
            sentences.append(
                f"It takes at least {fewest:,} certifying rows, and there are {self.certifying:,}."
            )
        sentences.append(
            f"About {reach:.0%} error is within reach, accepting {self.shortfall.reachable_coverage:.0%}."
            if reach
            else "No error rate is within reach with these rows."
        )
        if more:
            sentences.append(f"About {more:,} more labels would help, if the lowest scores stay as good.")
        elif self.certifying < fewest:
            sentences.append("These are too few to tell how many more labels would be enough.")
        else:
            sentences.append(
                f"More labels are unlikely to help: even the lowest scores are wrong about {limit} of "
                "the time or more. Try other methods or a stronger model."
            )
        return " ".join([*sentences, "A limit chosen after seeing this needs new labels to be guaranteed."])

    def to_dict(self) -> dict[str, Any]:
        """The figures that `asktwice calibrate --json` prints."""
        figures = {"threshold": self.threshold, "coverage": self.coverage, "error": self.error}
        goal = self.policy.model_dump(include={"max_error", "confidence"})
        stages = [s.model_dump(include={"methods", "threshold", "review_above"}) for s in self.policy.stages]
        rest = {name: value for name, value in asdict(self).items() if name != "policy"}
        about = {"methods": self.policy.methods, "stages": stages, "message": self.message}
        return figures | goal | about | rest

    def save_diagram(self, path: str | Path) -> None:
        """Draw the reliability diagram to `path`, which ends in .png, .svg or .pdf."""
        from asktwice.calibration.risk import draw

        if self.reliability is None:
            raise InputError(f"{path} was not drawn: too few rows have a score for a risk to be fitted.")
        draw(self.reliability, Path(path))


def calibrate_rows(
    rows: Rows,
    goal: Goal,
    setup: Setup,
    kinds: tuple[Kind, ...],
    costs: Costs,
    cascade: bool = False,
    every: Rows | None = None,
) -> Calibration:
    learned = learn(rows, goal, costs if cascade else None, every)
    certifying = learned.certifying
    curves, reliability = fit_risks(learned.rules, certifying)
    stages: list[Stage] = []
    for rule, risk, reached in zip(
        learned.rules, curves, follow(learned.rules, rows.columns)[1], strict=True
    ):
        added = {m: rows.columns[m][reached] for m in rule.methods if all(m not in s.methods for s in stages)}
        spreads = {method: Spread.of(scores) for method, scores in added.items() if np.isfinite(scores).any()}
        stages.append(Stage(**dict(rule), risk=risk, calibration_scores=spreads))
    accepted = follow(stages, certifying.columns)[0]
    shortfall = (
        Shortfall.of(learned.tally, goal, len(certifying), len(rows)) if learned.place is None else None
    )
    return Calibration(
        policy=Policy(**dict(goal), kinds=kinds, setup=setup, stages=tuple(stages)),
        labelled=len(rows),
        certifying=len(certifying),
        accepted=int(accepted.sum()),
        accepted_wrong=int(certifying.wrong[accepted].sum()),
        shortfall=shortfall,
        reliability=reliability,
        calls=mean_calls(stages, certifying.columns, costs),
        calls_without_cascade=calls(stages[-1].methods, costs),
    )
