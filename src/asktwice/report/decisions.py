"""What a run's rule or policy accepted, how much of that is wrong, and whether its guarantee still holds."""

from collections.abc import Iterator
from typing import Literal

import polars as pl
from pydantic import BaseModel, ValidationError

from asktwice.assessor.deciding import ALTERNATIVES
from asktwice.calibration.claim_result import Answer
from asktwice.calibration.policy import FORMAT, Policy
from asktwice.calibration.rule import Drift
from asktwice.core.errors import InputError
from asktwice.core.records import explain
from asktwice.core.setup import RunInfo
from asktwice.core.storage import check_format
from asktwice.report.document import Block, Cell, Heading, Table, in_words, number, share_cell
from asktwice.report.frame import ACCEPTED
from asktwice.runs import Run
from asktwice.runs.labelled import FairSample
from asktwice.runs.store_run import StoreRun
from asktwice.stats.intervals import Share

_COUNTS = (
    pl.len().alias("total"),
    ACCEPTED.sum().alias("accepted"),
    (ACCEPTED & pl.col("correct").is_not_null()).sum().alias("labelled"),
    (ACCEPTED & ~pl.col("correct")).sum().alias("wrong"),
)


class Acceptance(BaseModel):
    coverage: Share
    """Accepted answers among all."""
    error: Share | None
    """Wrong answers among the accepted ones that have a label."""


class Decisions(Acceptance):
    """Of the answers that the run's present rule decided."""

    decided_by: Literal["policy", "threshold", "built-in rule"]
    max_error: float | None = None
    """The policy's limit on the error among accepted answers."""
    max_missed: float | None = None
    """The limit of a policy on claims."""
    missed: Share | None = None
    """Under such a policy, the answers that keep a wrong claim unmarked, among those with labelled claims."""
    unmarked_claims: float | None = None
    by_subject: dict[str, Acceptance]
    drift: list[Drift] = []


def watch_decisions(run: Run, frame: pl.DataFrame) -> tuple[Decisions | None, list[str]]:
    """The figures and their warnings. A run with no policy has them only if it accepted something."""
    policy = _policy_of(run)
    frame, warnings = _decided_rows(run, frame, policy is not None)
    if frame.is_empty() or not (policy or frame.select(ACCEPTED.any()).item()):
        return None, warnings
    if isinstance(run, StoreRun):
        # Answers that an expert chose to mark are no fair sample of the accepted ones.
        audited = [row.id for row in run.calibration_rows()]
        frame = frame.with_columns(correct=pl.when(pl.col("id").is_in(audited)).then("correct"))
    subjects = frame.group_by(pl.col("subject").fill_null("(no subject)")).agg(_COUNTS).sort("subject")
    has_subjects = frame["subject"].is_not_null().any()
    found = Decisions(
        **dict(_acceptance(*frame.select(_COUNTS).row(0))),
        decided_by="policy" if policy else "built-in rule" if _has_built_in_rule(run.info) else "threshold",
        by_subject={subject: _acceptance(*counts) for subject, *counts in subjects.rows() if has_subjects},
    )
    if policy is None:
        return found, warnings
    decided = set(frame["id"])
    found.drift = policy.drift(row for row in run.assessments() if row.id in decided)
    warnings += [drift.message for drift in found.drift if drift.drifted]
    if policy.claims:
        found.max_missed, found.missed = policy.max_error, _missed(run, policy, decided)
        marks = [mark for row in run.assessments() if row.id in decided for mark in policy.marks(row) or ()]
        found.unmarked_claims = marks.count(False) / len(marks) if marks else None
    else:
        found.max_error = policy.max_error
    limited = found.missed if policy.claims else found.error
    if limited and limited.low > policy.max_error:
        what = "answers keep a wrong claim unmarked" if policy.claims else "accepted answers are wrong"
        warnings.append(
            f"{limited.value:.1%} of the {what}, which is above the policy's "
            f"limit of {100 * policy.max_error:g}% by more than noise. "
            "Calibrate again on labelled questions like these."
        )
    return found, warnings


def _missed(run: Run, policy: Policy, decided: set[str | None]) -> Share | None:
    missed = [
        Answer.of(row, policy.methods[0]).lowest_wrong <= policy.stages[0].limit
        for row in FairSample(run, of_claims=True)
        if row.id in decided and row.claims and (row.spans, row.correct) != (None, None)
    ]
    return Share.of(sum(missed), len(missed))


def _decided_rows(run: Run, frame: pl.DataFrame, has_policy: bool) -> tuple[pl.DataFrame, list[str]]:
    """A store may hold answers from before its present rule, and a policy decides only its own traffic."""
    is_decided = pl.col("calibrated") == has_policy
    if isinstance(run, StoreRun):
        is_decided &= pl.col("id").cast(pl.Int64) >= run.header().rule_since
    others = frame.filter(~is_decided)
    warning = (
        f"Answers that the {'policy' if has_policy else 'present rule'} did not decide are left out of its "
        f"figures: {len(others):,}, of which {others.select(ACCEPTED.sum()).item():,} accepted."
    )
    return frame.filter(is_decided), [warning] if len(others) else []


def _has_built_in_rule(info: RunInfo) -> bool:
    """With no threshold, the paper's rule still decides where the built-in one has nothing to read."""
    settings = info.setup.settings
    if info.threshold is not None or settings.get("preset"):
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


def decision_blocks(decisions: Decisions) -> Iterator[Block]:
    yield Heading("Decisions")
    limit = None if decisions.max_error is None else f"{100 * decisions.max_error:g}%"
    decider = {
        "policy": f"the policy, whose limit on error is {limit}" if limit else "the policy on claims",
        "threshold": "an uncalibrated threshold",
        "built-in rule": "the built-in rule, which is uncalibrated",
    }[decisions.decided_by]
    yield f"Accepted by {decider}: {in_words(decisions.coverage)}."
    if decisions.error:
        yield f"Wrong among the accepted: {in_words(decisions.error)}."
    elif decisions.coverage.count:
        yield "No accepted answer has a label, so the real error is unknown."
    if decisions.unmarked_claims is not None:
        yield f"Claims left unmarked: {decisions.unmarked_claims:.1%}."
    if decisions.missed and decisions.max_missed:
        most = f"{100 * decisions.max_missed:g}%"
        yield f"Answers that keep a wrong claim unmarked (limit {most}): {in_words(decisions.missed)}."
    if decisions.drift and not any(drift.drifted for drift in decisions.drift):
        yield "No drift from the calibration set's scores was found."
    if decisions.by_subject:
        rows = []
        for subject, each in decisions.by_subject.items():
            accepted = [number(each.coverage.total, ","), share_cell(each.coverage)]
            wrong = [share_cell(each.error), number(each.error.total if each.error else 0, ",")]
            rows.append([Cell(subject), *accepted, *wrong])
        header = ["Subject", "n", "Accepted (95%)", "Wrong (95%)", "Out of"]
        note = "Wrong is out of the accepted answers that have a label."
        if limit:
            note += f" The limit of {limit} is on all subjects together, not on each."
        yield Table(header, rows, notes=[note])
