"""The figures of one run: its answers, its methods, its claims and its decisions."""

import math
from collections import defaultdict
from collections.abc import Container, Iterable
from typing import Any

import numpy as np
import polars as pl
from pydantic import ValidationError

from asktwice.assessor.deciding import ALTERNATIVES
from asktwice.calibration import Policy
from asktwice.calibration.claim_result import Answer, is_unpointed
from asktwice.calibration.policy import FORMAT
from asktwice.core.assessment import Assessment
from asktwice.core.claim import SUPPORT, marked_wrong
from asktwice.core.errors import InputError
from asktwice.core.records import explain
from asktwice.core.setup import RunInfo
from asktwice.core.storage import check_format
from asktwice.report.faithfulness import measure
from asktwice.report.figures import (
    Acceptance,
    ClaimLevel,
    ClaimMethodFigures,
    Decisions,
    DriftFigures,
    MethodFigures,
    MethodGap,
    RunFigures,
    Share,
)
from asktwice.report.frame import COSTS, HAS_SPANS, MISSING, methods_in, model_of
from asktwice.runs import Run
from asktwice.runs.labelled import FairSample
from asktwice.runs.store_run import StoreRun
from asktwice.stats.auroc import auroc_difference, auroc_interval
from asktwice.stats.bootstrap import clustered_areas
from asktwice.stats.ranking import Ranking

# An unreadable reply is easy to flag and is not a wrong answer: counting it would flatter every method.
JUDGED = pl.col("answer").is_not_null() & pl.col("correct").is_not_null()
_ACCEPTED = pl.col("decision") == "accept"
_COUNTS = (
    pl.len().alias("total"),
    _ACCEPTED.sum().alias("accepted"),
    (_ACCEPTED & pl.col("correct").is_not_null()).sum().alias("labelled"),
    (_ACCEPTED & ~pl.col("correct")).sum().alias("wrong"),
)
BASELINES = ("longest claim", "last claim")
_UNREADABLE = pl.col("answer").is_null()
# An open question has no gold. If others were graded, an unreadable one still counts against accuracy.
_LABELLED = (
    pl.col("gold").is_not_null()
    | pl.col("correct").is_not_null()
    | (_UNREADABLE & (pl.col("kind") == "open") & pl.col("graded_by").is_not_null().any())
)
COUNTED = JUDGED | (_UNREADABLE & _LABELLED)
"""The rows behind accuracy."""
_FEWEST_FOR_A_HABIT = 20


def summarize(name: str, run: Run, frame: pl.DataFrame) -> RunFigures:
    counts = frame.select(
        unreadable=_UNREADABLE.sum(),
        failed=pl.col("error").is_not_null().sum(),
        cut_off=pl.col("cut_off").sum(),
        labelled=COUNTED.sum(),
        judged=JUDGED.sum(),
        right=(JUDGED & pl.col("correct")).sum(),
        # A person can call a reply right, though no answer could be read from it.
        right_of_all=pl.col("correct").sum(),
    ).row(0, named=True)
    of_labelled = Share.of(counts["right_of_all"], counts["labelled"])
    of_readable = Share.of(counts["right"], counts["judged"])
    methods, best = compare_methods(frame)
    decisions, warnings = watch_decisions(run, frame)
    return RunFigures(
        name=name,
        model=model_of(run, frame),
        variant=run.info.variant,
        dataset=run.info.dataset,
        n=len(frame),
        unreadable=counts["unreadable"],
        failed=counts["failed"],
        cut_off=counts["cut_off"],
        faithfulness=measure(run) if SUPPORT in frame.columns else None,
        graded_by=sorted(frame["graded_by"].drop_nulls().unique()),
        accuracy=of_labelled.value if of_labelled else None,
        accuracy_readable=of_readable.value if of_readable else None,
        right_of_labelled=of_labelled,
        right_of_readable=of_readable,
        **mean_costs(frame),
        best=best,
        methods=methods,
        claim_level=claim_level(run.assessments()) if frame[HAS_SPANS].any() else None,
        decisions=decisions,
        warnings=_caveats(run, len(frame), counts["failed"]) + _one_answer_habit(frame) + warnings,
    )


def _caveats(run: Run, results: int, failed: int) -> list[str]:
    caveats = []
    if isinstance(run, StoreRun):
        caveats.append(
            "This is a review store. Its marks are mostly on doubted answers, so accuracy and AUROC describe "
            "the marked answers alone. The error among accepted answers is that of the random audit."
        )
        if disputed := run.disputed_answers():
            caveats.append(f"Answers that have no label, since their reviewers disagree: {disputed:,}.")
    if run.info.questions and results < run.info.questions:
        caveats.append(
            f"The run is unfinished: it has {results:,} of {run.info.questions:,} questions. "
            "Repeat its asktwice run command to go on."
        )
    if run.info.skipped_rows:
        caveats.append(f"Bad rows of the input that were skipped: {run.info.skipped_rows:,}.")
    if failed:
        caveats.append(
            f"A model call failed on {failed:,} of the questions. "
            "Those left with no reply count as unreadable."
        )
    return caveats


def _one_answer_habit(frame: pl.DataFrame) -> list[str]:
    """A model that nearly always says C is right where the gold is C, whatever it knows."""
    rows = frame.filter(JUDGED & (pl.col("kind") != "open") & pl.col("gold").is_not_null())
    if len(rows) < _FEWEST_FOR_A_HABIT:
        return []
    answer = rows["answer"].mode().sort()[0]
    given, right = ((rows[column] == answer).sum() for column in ("answer", "gold"))
    # Counts are subtracted, not shares: in floats, 0.95 - 0.75 falls short of 0.2.
    if given / len(rows) < 0.9 or (given - right) / len(rows) < 0.2:
        return []
    return [
        f"The answer is {answer} in {given / len(rows):.0%} of the graded replies, "
        f"and the gold in {right / len(rows):.0%}. "
        "The AUROCs mostly show which questions have that gold, and say little about the methods."
    ]


def scored_rows(frame: pl.DataFrame, *methods: str) -> pl.DataFrame:
    """The id, `wrong` and these scores, of the readable, labelled answers that have them all."""
    return frame.select("id", *methods, wrong=pl.when(JUDGED).then(~pl.col("correct"))).drop_nulls()


def mean_costs(frame: pl.DataFrame, method: str | None = None) -> dict[str, float | None]:
    means = frame.select(pl.col(f"{cost}:{method}" if method else cost).mean().alias(cost) for cost in COSTS)
    return means.row(0, named=True)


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
    figures.verdict = (
        "at chance" if interval.covers(0.5) else "above chance" if interval.value > 0.5 else "below chance"
    )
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
    adjusted = min(1.0, gap.p * pairs)
    return MethodGap(
        n=len(rows),
        difference=gap.value,
        low=gap.low,
        high=gap.high,
        p=gap.p,
        p_adjusted=adjusted,
        verdict="within noise" if adjusted >= 0.05 else "worse" if gap.value < 0 else "better",
    )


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
                baselines = zip(BASELINES, (claim.end - claim.start, claim is row.claims[-1]), strict=True)
                for name, score in (*claim.scores.items(), *baselines):
                    rows[name].append((score, wrong, cluster))
    if not answers:
        return None
    every = rows[BASELINES[0]]
    methods = {name: _claim_figures(rows[name]) for name in [*sorted(rows.keys() - {*BASELINES}), *BASELINES]}
    return ClaimLevel(answers=answers, n=len(every), wrong=sum(row[1] for row in every), methods=methods)


def _claim_figures(rows: list[tuple[float, bool, str]]) -> ClaimMethodFigures:
    scores, wrong, clusters = zip(*rows, strict=True)
    counts = ClaimMethodFigures(n=len(rows), wrong=sum(wrong))
    if not (areas := clustered_areas(scores, wrong, clusters, np.random.default_rng(0))):
        return counts
    auroc, precision = areas
    verdict = "at chance" if auroc.covers(0.5) else "above chance" if auroc.value > 0.5 else "below chance"
    return counts.model_copy(update={"auroc": auroc, "average_precision": precision, "verdict": verdict})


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
    limit = math.nan if policy.threshold is None else policy.threshold
    method = policy.methods[0]
    judged = (
        row
        for row in FairSample(run, of_claims=True)
        if row.id in decided and row.claims and (row.spans, row.correct) != (None, None)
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
