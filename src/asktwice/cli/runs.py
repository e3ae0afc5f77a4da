"""`run`, which assesses a file of questions into a folder, and `rescore`, which scores a folder again."""

import math
import shlex
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from asktwice.cli.options import SETTINGS, Flags, Given, with_flags
from asktwice.cli.preview import READING, checked_dataset
from asktwice.cli.terminal import say, warn
from asktwice.core.errors import InputError

if TYPE_CHECKING:
    from asktwice.runs import Outcome

INTERRUPTED = 130

_OF_THE_RUN: Flags = {
    "Options": {
        "--from": (Path, "Keep this run's replies and labels, and score them again."),
        "--model-name": (
            str,
            "The model whose replies these are. A row with no reply takes it from its answers.",
        ),
        "--panel": (list[Path], "Another model's run or file of replies, for cross-model. Repeatable."),
        "--no-text": (bool, "Store ids, labels and scores alone, and use no cache."),
    }
}
_CLUSTER: Flags = {
    "Clusters": {
        "--executor": (Literal["local", "ray"], "Where questions are assessed. Default: local"),
        "--ray-address": (str, "HOST:PORT of a cluster's head. Default: a fresh Ray on this machine"),
        "--workers": (int, "Ray workers. Default: one a node or GPU"),
        "--cpus-per-worker": (int, "CPUs for each Ray worker."),
        "--gpus-per-worker": (float, "GPUs for each Ray worker. Default: 0"),
    }
}
_RESCORING: Flags = {
    "Options": {
        "--checker": (str, "Checks the stored sources: asktwice, asktwice-fast, a folder or a chat model."),
        "--sources": (Path, "The index that the run was given, for --checker."),
        "--method": (list[str], "A method to add or to score again. Repeatable."),
        "--nli": (str, "Another NLI model, for every method of the run that uses one."),
        "--base-url": (str, "The server of --checker or --nli, if that is a chat model."),
    }
}


@with_flags(options=_OF_THE_RUN, reading=READING, settings=SETTINGS, cluster=_CLUSTER)
def run(
    options: Given,
    reading: Given,
    settings: Given,
    cluster: Given,
    source: Annotated[str, typer.Argument(metavar="FILE|DATASET")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The run folder. The same command resumes it.")],
    fail_under: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="Exit 1 if the mean faithfulness is lower. An unchecked row is 0."),
    ] = None,
    variant: Annotated[
        str | None, typer.Option(help="Tells this run from others of its model and dataset, in reports.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Estimate the calls and tokens that are left, and stop.")
    ] = False,
    max_calls: Annotated[int | None, typer.Option(min=0, help="Stop after this many model calls.")] = None,
) -> None:
    """Assess every question of a file, and keep each result as it comes.

    A DATASET is pubmedqa, medqa, medmcqa or mmlu-medical.
    """
    from asktwice import runs
    from asktwice.assessor import Assessor
    from asktwice.assessor.deciding import WHERE_IT_APPLIES
    from asktwice.cli.drawing import progress_bar
    from asktwice.core.assessment import PANEL
    from asktwice.reviews import stored_info

    is_on_ray = cluster.pop("executor", "ray" if "address" in cluster else "local") == "ray"
    if cluster and not is_on_ray:
        raise InputError("--ray-address, --workers and the per-worker options need --executor ray.")
    executor = runs.RayExecutor(**cluster) if is_on_ray else None
    if fail_under is not None and math.isnan(fail_under):
        raise InputError("--fail-under takes a number from 0 to 1, such as 0.9.")
    if (is_store := stored_info(source)) and reading:
        raise InputError(
            f"{source} is a review store, and all its marked audits are taken as they are. "
            'Leave out the options that --help lists under "Reading the questions", such as --limit.'
        )
    rows = source if is_store else checked_dataset(source, reading, settings.get("seed", 0))
    has_answers = "panel" in options or isinstance(rows, str) or "answers" in rows.check().recorded
    if has_answers and settings.get("model") != "none" and "verifiers" not in settings:
        # The rows bring the panel, so it needs no verifier.
        settings["methods"] = [m + WHERE_IT_APPLIES * (m == PANEL) for m in settings.get("methods", ())]
    assessor = Assessor(**{"cache": True, "max_calls": max_calls, **settings})
    if dry_run:
        say(str(runs.estimate(rows, out, assessor, **options)))
        return
    # Schedulers end a job with SIGTERM.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with assessor, progress_bar() as show:
            outcome = runs.run(
                rows, out, assessor, variant=variant, executor=executor, on_progress=show, **options
            )
    except (KeyboardInterrupt, SystemExit):  # Ray takes SIGTERM over, and exits on it.
        warn("Stopped. The same command resumes the run.")
        raise typer.Exit(INTERRUPTED) from None
    mean = _show_faithfulness(outcome)
    _show_outcome(outcome)
    for drift in assessor.policy.drift(outcome.run.assessments()) if assessor.policy else ():
        if drift.drifted:
            warn(drift.message)
    if failure := fail_under is not None and _why_failed(mean, fail_under):
        warn(failure)
    if failure or outcome.failed == outcome.total:
        raise typer.Exit(1)


def _show_faithfulness(outcome: "Outcome") -> float | None:
    """Returns its mean."""
    from asktwice.core.claim import SUPPORT

    if SUPPORT not in outcome.run.info.setup.versions:
        return None
    from asktwice.cli.drawing import show_section
    from asktwice.report import faithfulness
    from asktwice.report.document import Section

    if found := faithfulness.measure(outcome.run):
        show_section(Section("", [*faithfulness.blocks(found)]))
    return found.mean.value if found and found.mean else None


def _why_failed(mean: float | None, least: float) -> str | None:
    if mean is None:
        return "Failed: no fact was checked against sources, so there is no faithfulness for --fail-under."
    # A mean of exactly the limit must pass, however its sum was rounded.
    if round(mean, 9) < least:
        return f"Failed: the mean faithfulness is {mean:.4g}, which is under {least:g}."
    return None


def _show_outcome(outcome: "Outcome") -> None:
    say(f"{outcome.done:,} of {outcome.total:,} questions are in {outcome.run.path}.")
    if new := outcome.new:
        say(f"Assessed now: {new:,} ({outcome.accepted:,} accept, {new - outcome.accepted:,} review).")
    say(f"Next: asktwice report {shlex.quote(str(outcome.run.path))}")
    if outcome.failed:
        warn(f"A model call failed for {outcome.failed:,} of them. The first failure: {outcome.first_error}")
    if outcome.to_retry:
        warn(f"The same command tries {outcome.to_retry:,} of them again.")
    if outcome.stopped:
        warn(outcome.stopped)


@with_flags(options=_RESCORING)
def rescore(
    options: Given,
    run: Annotated[Path, typer.Argument(metavar="DIR")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The new run folder.")],
) -> None:
    """Score a run again from its stored replies and sources, without the model that answered.

    DIR is a run folder, and is left as it is.
    """
    from asktwice.cli.drawing import progress_bar
    from asktwice.runs import rescore

    with progress_bar() as show:
        path = str(rescore(run, out, on_progress=show, **options).path)
    say(f"The new scores are in {path}.", f"Next: asktwice report {shlex.quote(path)}")
