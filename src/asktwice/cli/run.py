"""`asktwice run`: assess a file of questions into a folder."""

import math
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from asktwice.cli.dataset_options import warn_of_reading, with_dataset
from asktwice.cli.options import with_settings
from asktwice.core.assessment import PANEL
from asktwice.core.errors import InputError

if TYPE_CHECKING:
    from asktwice.core.settings import Settings
    from asktwice.datasets import Dataset
    from asktwice.report.figures import Faithfulness
    from asktwice.runs import Outcome, RayExecutor
    from asktwice.runs.runner import Estimate

INTERRUPTED = 130


@with_settings
@with_dataset
def command(
    dataset: "Dataset | str",
    settings: "Settings",
    out: Annotated[Path, typer.Option(metavar="DIR", help="The run folder. The same command resumes it.")],
    fail_under: Annotated[
        float | None,
        typer.Option(
            min=0, max=1, help="Exit 1 if the mean faithfulness is lower. An unchecked row counts as 0."
        ),
    ] = None,
    start_from: Annotated[
        Path | None,
        typer.Option(
            "--from", metavar="DIR", help="Keep this earlier run's replies and labels, and score them again."
        ),
    ] = None,
    model_name: Annotated[
        str | None,
        typer.Option(
            help="The model whose replies these are. A row with no reply takes it from its answers."
        ),
    ] = None,
    variant: Annotated[
        str | None, typer.Option(help="Tells this run from others of its model and dataset, in reports.")
    ] = None,
    panel: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR|FILE", help="Another model's run or replies, for cross-model. Repeatable."),
    ] = None,
    no_text: Annotated[
        bool, typer.Option("--no-text", help="Store ids, labels and scores alone, and use no cache.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Estimate the calls and tokens that are left, and stop.")
    ] = False,
    max_calls: Annotated[int | None, typer.Option(min=0, help="Stop after this many model calls.")] = None,
    executor: Annotated[
        Literal["local", "ray"] | None, typer.Option(help="Where questions are assessed. Default: local")
    ] = None,
    ray_address: Annotated[
        str | None, typer.Option(help="HOST:PORT of a cluster's head. Default: a fresh Ray on this machine")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Ray workers. Default: one a node or GPU")
    ] = None,
    cpus_per_worker: Annotated[int | None, typer.Option(min=1, help="CPUs for each Ray worker.")] = None,
    gpus_per_worker: Annotated[
        float | None, typer.Option(min=0, help="GPUs for each Ray worker. Default: 0")
    ] = None,
) -> None:
    """Assess every question of a file, and keep each result as it comes."""
    from asktwice.assessor import Assessor
    from asktwice.assessor.deciding import WHERE_IT_APPLIES
    from asktwice.cli.run_progress import progress_bar
    from asktwice.cli.terminal import warn
    from asktwice.runs import estimate, run

    cluster = _cluster(
        executor,
        address=ray_address,
        workers=workers,
        cpus_per_worker=cpus_per_worker,
        gpus_per_worker=gpus_per_worker,
    )
    methods = settings.methods
    if (
        PANEL in methods
        and settings.model != "none"
        and not settings.verifiers
        and (panel or isinstance(dataset, str) or "answers" in dataset.check().recorded)
    ):
        # The rows bring it, so it needs no verifier.
        methods = tuple(name + WHERE_IT_APPLIES * (name == PANEL) for name in methods)
    is_cached = settings.cache or "cache" not in settings.model_fields_set
    assessor = Assessor.from_settings(
        settings.model_copy(update={"max_calls": max_calls, "methods": methods, "cache": is_cached})
    )
    shared: dict[str, Any] = {"no_text": no_text, "model_name": model_name, "panel": panel or ()}
    if not isinstance(dataset, str):
        warn_of_reading(dataset)
    if fail_under is not None and math.isnan(fail_under):
        raise InputError("--fail-under takes a number from 0 to 1, such as 0.9.")
    if dry_run:
        _print_estimate(estimate(dataset, out, assessor, **shared))
        return
    # Schedulers end a job with SIGTERM.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with progress_bar() as show:
            outcome = run(
                dataset,
                out,
                assessor,
                variant=variant,
                start_from=start_from,
                executor=cluster,
                on_progress=show,
                **shared,
            )
    except KeyboardInterrupt:
        warn("Stopped. The same command resumes the run.")
        raise typer.Exit(INTERRUPTED) from None
    finally:
        assessor.close()
    found = _print_faithfulness(outcome)
    _print_outcome(outcome)
    for drift in assessor.policy.drift(outcome.run.assessments()) if assessor.policy else ():
        if drift.drifted:
            warn(drift.message)
    if failure := fail_under is not None and _why_failed(found, fail_under):
        warn(failure)
    if failure or outcome.failed == outcome.total:
        raise typer.Exit(1)


def _print_faithfulness(outcome: "Outcome") -> "Faithfulness | None":
    from asktwice.core.claim import SUPPORT

    if SUPPORT not in outcome.run.info.setup.versions:
        return None
    from asktwice.cli.report import show
    from asktwice.report import faithfulness
    from asktwice.report.document import Section

    if found := faithfulness.measure(outcome.run):
        show(Section("", [*faithfulness.blocks(found)]))
    return found


def _why_failed(found: "Faithfulness | None", least: float) -> str | None:
    if found is None or found.mean is None:
        return "Failed: no fact was checked against sources, so there is no faithfulness for --fail-under."
    # A mean of exactly the limit must pass, however its sum was rounded.
    if round(found.mean.value, 9) < least:
        return f"Failed: the mean faithfulness is {found.mean.value:.4g}, which is under {least:g}."
    return None


def _cluster(executor: str | None, **options: Any) -> "RayExecutor | None":
    from asktwice.runs import RayExecutor

    given = {name: value for name, value in options.items() if value is not None}
    if executor == "ray" or (executor is None and "address" in given):
        return RayExecutor(**given)
    if given:
        raise InputError("--ray-address, --workers and the per-worker options need --executor ray.")
    return None


def _print_estimate(work: "Estimate") -> None:
    print(
        f"{work.left:,} of {work.total:,} questions are left: about {work.calls:,} model calls, "
        f"{work.prompt_tokens:,} prompt tokens and {work.completion_tokens:,} completion tokens."
    )
    if work.cached_calls:
        print(f"The cache holds about {work.cached_calls:,} more calls, which cost nothing.")


def _print_outcome(outcome: "Outcome") -> None:
    import shlex

    from asktwice.cli.terminal import plain, stdout, warn

    lines = [f"{outcome.done:,} of {outcome.total:,} questions are in {outcome.run.path}."]
    if outcome.new:
        lines.append(
            f"Assessed now: {outcome.new:,} ({outcome.accepted:,} accept, "
            f"{outcome.new - outcome.accepted:,} review)."
        )
    lines.append(f"Next: asktwice report {shlex.quote(str(outcome.run.path))}")
    stdout.print(plain("\n".join(lines)), soft_wrap=True)
    if outcome.failed:
        warn(f"A model call failed for {outcome.failed:,} of them. The first failure: {outcome.first_error}")
    if outcome.to_retry:
        warn(f"The same command tries {outcome.to_retry:,} of them again.")
    if outcome.stopped:
        warn(outcome.stopped)
