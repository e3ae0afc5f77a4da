"""One run's figures, put into words and tables."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from asktwice.report import faithfulness
from asktwice.report.document import (
    NOTHING,
    Block,
    Cell,
    Heading,
    Section,
    Table,
    auroc_cell,
    in_words,
    number,
    share_cell,
)
from asktwice.report.figures import ClaimLevel, Decisions, MethodFigures, MethodGap, RunFigures
from asktwice.report.summary import BASELINES
from asktwice.stats.intervals import Interval

_REASONS_SHOWN = 3


def run_section(run: RunFigures) -> Section:
    blocks: list[Block] = list(_overview(run))
    if run.faithfulness:
        blocks += faithfulness.blocks(run.faithfulness)
    ranked = run.ranked()
    if ranked:
        blocks += [Heading("Finding wrong answers"), _ranking_table(ranked)]
    if run.best and len(ranked) > 1:
        blocks.append(_gap_table(ranked, run.best))
    is_labelled = run.right_of_labelled is not None
    if is_labelled or not run.faithfulness:
        blocks += _without_auroc(run)
    if run.claim_level:
        blocks += _claim_level(run.claim_level)
    if run.calls or any(method.missing for method in run.methods.values()):
        blocks += [Heading("Missing scores and cost" if run.calls else "Missing scores"), _cost_table(run)]
    # The share accepted stands at the top, and without labels or a policy there is little more to say.
    if run.decisions and (is_labelled or not run.faithfulness or _says_more(run.decisions)):
        blocks += [Heading("Decisions"), *_decisions(run.decisions)]
    return Section(run.name, blocks, run.warnings)


def _says_more(decisions: Decisions) -> bool:
    return decisions.decided_by == "policy" or bool(decisions.by_subject)


def faithfulness_section(runs: Sequence[RunFigures]) -> Section:
    rows = []
    for run in runs:
        if found := run.faithfulness:
            figures = (share_cell(found.mean), share_cell(found.accepted), number(found.unchecked, ","))
            rows.append([Cell(run.name), number(run.n, ","), *figures])
    header = ["Run", "n", "Faithfulness (95%)", "Accepted (95%)", "Not checked"]
    note = (
        "asktwice compare OLD NEW tests the difference between two runs, and shows the rows that got worse."
    )
    return Section("Faithfulness", [Table(header, rows, notes=[note])])


def _overview(run: RunFigures) -> Iterator[str]:
    source = run.system.replace("none", "Recorded replies", run.model == "none")
    counts = [f"{run.n:,} question{'s' * (run.n != 1)}", f"{run.unreadable:,} unreadable"]
    if run.cut_off:
        counts.append(f"{run.cut_off:,} cut off")
    labelled = run.right_of_labelled.total if run.right_of_labelled else 0
    if labelled < run.n:
        counts.append(f"{run.n - labelled:,} with no label")
    yield f"{source}{f' on {run.dataset}' if run.dataset else ''}: {', '.join(counts)}."
    if run.right_of_labelled and run.right_of_labelled == run.right_of_readable:
        yield f"Accuracy: {in_words(run.right_of_labelled)}."
    elif run.right_of_labelled:
        yield f"Accuracy, counting unreadable replies: {in_words(run.right_of_labelled)}."
        if run.right_of_readable:
            yield f"Accuracy of readable replies: {in_words(run.right_of_readable)}."
    if run.graded_by:
        yield (
            f"Open answers are model-graded, by {', '.join(run.graded_by)}. "
            "Accuracy, error and AUROC measure agreement with that grading."
        )


def _ranking_table(ranked: Mapping[str, MethodFigures]) -> Table:
    rows = [
        [
            Cell(name),
            auroc_cell(method),
            Cell(method.verdict or NOTHING),
            number(method.n, ","),
            number(method.auprc),
            number(method.aurc),
            number(method.prr),
        ]
        for name, method in ranked.items()
    ]
    shares = sorted({f"{method.wrong / method.n:.3f}" for method in ranked.values()})
    span = shares[0] if len(shares) == 1 else f"{shares[0]} to {shares[-1]}"
    note = (
        "Readable, labelled answers only. An AUROC is at chance while its interval includes 0.5. For AUPRC "
        f"(higher is better) and AURC (lower is better), chance is the share wrong, {span}. "
        "PRR, the prediction-rejection ratio, is 0 at chance and 1 at best."
    )
    return Table(["Method", "AUROC (95%)", "Verdict", "n", "AUPRC", "AURC", "PRR"], rows, notes=[note])


def _gap_table(ranked: Mapping[str, MethodFigures], best: str) -> Table:
    rows = [[Cell(name), *_gap_cells(method.against_best)] for name, method in ranked.items() if name != best]
    note = (
        f"Paired, on the answers that both methods scored. {best} was picked as the best on these same "
        "answers, which flatters it, so p (but not the interval) is adjusted for every pair of methods."
    )
    return Table([f"Against {best}", "Gap in AUROC (95%)", "p", "Verdict"], rows, notes=[note])


def _gap_cells(gap: MethodGap | None) -> list[Cell]:
    if gap is None:
        return [Cell(NOTHING), Cell(NOTHING), Cell("too few in common")]
    return [
        Cell(f"{gap.difference:+.3f}", f"{gap.low:+.3f} to {gap.high:+.3f}"),
        Cell("<0.001") if gap.p_adjusted < 0.001 else number(gap.p_adjusted),
        Cell(gap.verdict),
    ]


def _without_auroc(run: RunFigures) -> list[str]:
    if run.n and not run.methods:
        return ["No method could score these questions. asktwice methods lists what each one needs."]
    by_cause = defaultdict(list)
    for name, method in run.methods.items():
        if method.why_no_auroc:
            by_cause[method.why_no_auroc].append(name)
    return [f"No AUROC for {', '.join(names)}: {cause}." for cause, names in by_cause.items()]


def _cost_table(run: RunFigures) -> Table:
    header, notes = ["Method", "Missing scores"], []
    rows = [[Cell(name), number(method.missing, ",")] for name, method in run.methods.items()]
    if run.calls:
        header += ["Calls", "Prompt tokens", "Reply tokens"]
        notes.append("Costs are means a question, for each method run alone. Together, methods share calls.")
        rows.append([Cell("all together"), Cell("")])
        spenders: list[MethodFigures | RunFigures] = [*run.methods.values(), run]
        for row, spent in zip(rows, spenders, strict=True):
            row.append(number(spent.calls, ".1f"))
            row += [number(tokens, ",.0f") for tokens in (spent.prompt_tokens, spent.completion_tokens)]
    by_causes = defaultdict(list)
    for name, method in run.methods.items():
        if method.missing:
            by_causes[_causes(method)].append(name)
    notes += [f"Missing for {', '.join(names)}: {causes}." for causes, names in by_causes.items()]
    return Table(header, rows, notes=notes)


def _causes(method: MethodFigures) -> str:
    commonest = list(method.missing_reasons.items())[:_REASONS_SHOWN]
    if others := method.missing - sum(count for _, count in commonest):
        commonest.append(("other reasons", others))
    return "; ".join(f"{reason.rstrip('.')} ({count:,})" for reason, count in commonest)


def _decisions(decisions: Decisions) -> Iterator[Block]:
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
        rows = [
            [
                Cell(subject),
                number(each.coverage.total, ","),
                share_cell(each.coverage),
                share_cell(each.error),
                number(each.error.total if each.error else 0, ","),
            ]
            for subject, each in decisions.by_subject.items()
        ]
        header = ["Subject", "n", "Accepted (95%)", "Wrong (95%)", "Out of"]
        note = "Wrong is out of the accepted answers that have a label."
        if limit:
            note += f" The limit of {limit} is on all subjects together, not on each."
        yield Table(header, rows, notes=[note])


def _claim_level(found: ClaimLevel) -> Iterator[Block]:
    yield Heading("Finding wrong claims")
    yield f"Of {found.n:,} labelled claims in {found.answers:,} answers, {found.wrong:,} are marked wrong."
    rows = [
        [
            Cell(f"{name} (baseline)" if name in BASELINES else name),
            _area_cell(method.auroc),
            Cell(method.verdict or "too few labels"),
            _area_cell(method.average_precision),
            number(method.n, ","),
        ]
        for name, method in found.methods.items()
    ]
    note = (
        "A claim is wrong if it overlaps a span that marks an error. The intervals resample whole answers. "
        f"For average precision, chance is the share wrong, {found.wrong / found.n:.3f}."
    )
    yield Table(["Method", "AUROC (95%)", "Verdict", "Average precision (95%)", "n"], rows, notes=[note])


def _area_cell(area: Interval | None) -> Cell:
    return Cell(f"{area.value:.3f}", f"{area.low:.3f}–{area.high:.3f}") if area else Cell(NOTHING)
