"""How a run's decisions turned out: what was accepted, how much of that was wrong, and any drift."""

import math
from collections.abc import Container
from typing import Any

import polars as pl
from pydantic import ValidationError

from asktwice.calibration import Policy
from asktwice.calibration.claims import Answer
from asktwice.calibration.policy import FORMAT
from asktwice.checking.decisions.groups import ALTERNATIVES
from asktwice.core.errors import InputError
from asktwice.core.records import explain
from asktwice.core.run_info import RunInfo
from asktwice.core.storage import check_format
from asktwice.report.figures import Acceptance, Decisions, DriftFigures, Share
from asktwice.runs import Run
from asktwice.runs.store_run import StoreRun

_ACCEPTED = pl.col("decision") == "accept"
_COUNTS = (
    pl.len().alias("total"),
    _ACCEPTED.sum().alias("accepted"),
    (_ACCEPTED & pl.col("correct").is_not_null()).sum().alias("labelled"),
    (_ACCEPTED & ~pl.col("correct")).sum().alias("wrong"),
)


def watch_decisions(run: Run, frame: pl.DataFrame) -> tuple[Decisions | None, list[str]]:
    """The figures and their warnings. A run with no policy has them only if it accepted something."""
    policy = _policy_of(run)
    frame, warnings = _decided_rows(run, frame, policy is not None)
    if frame.is_empty() or not (policy or frame.select(_ACCEPTED.any()).item()):
        return None, warnings
    if isinstance(run, StoreRun):
        # Answers that an expert chose to mark are no fair sample of the accepted ones.
        audited = [row.id for row in run.calibration_rows()]
        frame = frame.with_columns(correct=pl.when(pl.col("id").is_in(audited)).then("correct"))
    subjects = frame.group_by(pl.col("subject").fill_null("(no subject)")).agg(_COUNTS).sort("subject")
    decided = set(frame["id"]) if policy else ()
    drifts = policy.drift(row for row in run.assessments() if row.id in decided) if policy else []
    decisions = Decisions(
        **dict(_acceptance(*frame.select(_COUNTS).row(0))),
        decided_by="policy" if policy else "built-in rule" if _has_built_in_rule(run.info) else "threshold",
        max_error=policy.max_error if policy and not policy.claims else None,
        **(_of_claims(run, policy, decided) if policy and policy.claims else {}),
        by_subject={subject: _acceptance(*counts) for subject, *counts in subjects.iter_rows()}
        if frame["subject"].is_not_null().any()
        else {},
        drift=[
            DriftFigures(method=d.method, rows=d.rows, distance=d.distance, p=d.p_value, drifted=d.drifted)
            for d in drifts
        ],
    )
    warnings += [drift.message for drift in drifts if drift.drifted]
    limited = decisions.missed if policy and policy.claims else decisions.error
    if policy and limited and limited.low > policy.max_error:
        what = "answers keep a wrong claim unmarked" if policy.claims else "accepted answers are wrong"
        warnings.append(
            f"{limited.value:.1%} of the {what}, which is above the policy's "
            f"limit of {100 * policy.max_error:g}% by more than noise. "
            "Calibrate again on labelled questions like these."
        )
    return decisions, warnings


def _of_claims(run: Run, policy: Policy, decided: Container[str | None]) -> dict[str, Any]:
    limit = -math.inf if policy.threshold is None else policy.threshold
    method = policy.methods[0]
    judged = (
        row for row in run.calibration_rows() if row.id in decided and row.spans is not None and row.claims
    )
    missed = [Answer.of(row, method).lowest_wrong <= limit for row in judged]
    passes = [
        mark is False for row in run.assessments() if row.id in decided for mark in policy.marks(row) or ()
    ]
    return {
        "max_missed": policy.max_error,
        "missed": Share.of(sum(missed), len(missed)),
        "unmarked_claims": sum(passes) / len(passes) if passes else None,
    }


def _decided_rows(run: Run, frame: pl.DataFrame, has_policy: bool) -> tuple[pl.DataFrame, list[str]]:
    """A store may hold answers from before its present rule, and a policy decides only its own traffic."""
    is_decided = pl.col("calibrated") == has_policy
    if isinstance(run, StoreRun):
        is_decided &= pl.col("id").cast(pl.Int64) >= run.rule_since()
    others = frame.filter(~is_decided)
    warning = (
        f"Answers that the {'policy' if has_policy else 'present rule'} did not decide are left out of its "
        f"figures: {len(others):,}, of which {others.select(_ACCEPTED.sum()).item():,} accepted."
    )
    return frame.filter(is_decided), [warning] if len(others) else []


def _has_built_in_rule(info: RunInfo) -> bool:
    """With no threshold, the paper's rule still decides where the built-in one has nothing to read."""
    settings = info.setup.settings
    if info.threshold is not None or settings.get("preset") or settings.get("model") == "none":
        return False
    return info.built_in_methods or any(name in group for name in info.methods for group in ALTERNATIVES)


def _acceptance(total: int, accepted: int, labelled: int, wrong: int) -> Acceptance:
    return Acceptance(coverage=Share.of(accepted, total), error=Share.of(wrong, labelled))


def _policy_of(run: Run) -> Policy | None:
    if run.info.policy is None:
        return None
    check_format(run.path, "policy", run.info.policy.get("format"), FORMAT)
    try:
        return Policy.model_validate(run.info.policy)
    except ValidationError as error:
        raise InputError(
            f"{run.path}: its copy of the policy is damaged ({explain(error)}). Repeat the run with --policy."
        ) from None
