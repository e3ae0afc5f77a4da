"""Assessing many questions into a folder, doing what is left of that, or estimating its cost."""

import asyncio
import contextvars
import threading
from collections.abc import Callable, Coroutine, Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec

from asktwice.assessor import Assessor
from asktwice.core.assessment import Assessment
from asktwice.core.errors import AskTwiceError, BudgetReached, InputError, ModelError
from asktwice.core.question import Question
from asktwice.core.setup import RunInfo
from asktwice.runs.folder import RESULTS, SOURCES, Run, read_labels, write_info, write_labels
from asktwice.runs.inputs import Input, Source, checked_input
from asktwice.runs.journal import Journal, RunProgress, Tally
from asktwice.runs.resuming import Start, continued, earlier_run, going_on, recorded, sole_writer
from asktwice.runs.store_run import open_run
from asktwice.runs.workers import Workers, in_this_process

if TYPE_CHECKING:
    from asktwice.runs.cluster import RayExecutor

P = ParamSpec("P")
OnProgress = Callable[[Tally], None]

# Set by `run_async`, for the thread in which it calls `run`.
_cancelled: contextvars.ContextVar[threading.Event] = contextvars.ContextVar("cancelled")


@dataclass(frozen=True, kw_only=True)
class Outcome(Tally):
    """How a call of `run` ended: its counts, and the folder that holds the results."""

    run: Run
    stopped: str | None = None
    """Why questions are left, if `max_calls` ended the run."""


def run(
    source: Source,
    out: str | Path,
    assessor: Assessor | None = None,
    *,
    no_text: bool = False,
    executor: "RayExecutor | None" = None,
    on_progress: OnProgress | None = None,
    model_name: str | None = None,
    variant: str | None = None,
    panel: Sequence[str | Path] = (),
    start_from: str | Path | None = None,
) -> Outcome:
    """Assess questions into a run folder. The same call resumes it.

    Async code awaits `run_async`. Cancelling that leaves a folder that can be resumed at once.

    Args:
        source: A file, a dataset's name, a `Dataset`, `Question` objects, or a review store, whose marked
            audits are then scored again.
        out: The run folder.
        assessor: The models and methods to use. By default, `Assessor(cache=True)`.
        no_text: Whether to store only ids, labels and scores, and use no cache.
        executor: A `RayExecutor`, to spread the work over a cluster.
        on_progress: Called with the counts so far.
        model_name: The model whose replies these are. A row with no reply takes it from its `answers`.
        variant: A name that tells this run from others of its model and dataset.
        panel: Other runs, or files of replies, whose answers join each row's `answers` by id.
        start_from: An earlier run on the same input, whose replies and labels are kept and scored again.

    Raises:
        InputError: The input or a setting cannot be used. This comes before any work.
        ModelError: The model has stopped answering for good.
    """
    folder = Path(out).expanduser()
    earlier_run(folder)  # Refuses a folder of other files before it is locked.
    questions = checked_input(source, model_name, panel)
    with sole_writer(folder), ExitStack() as stack:
        assessor = assessor or stack.enter_context(Assessor(cache=True))
        info, start = _beginning(questions, assessor, no_text, start_from)
        # All that can be refused before any model is downloaded or loaded.
        earlier, assessor = stack.enter_context(going_on(folder, info, assessor, start))
        if assessor.settings.model == "none":
            _refuse_unrecorded(questions, assessor)

        assessor = assessor.on_same_models(needs=assessor.needs_of(questions.rows))
        workers = stack.enter_context(executor.start(assessor)) if executor else in_this_process(assessor)
        earlier = continued(folder, earlier, info, workers.setup)
        if start:
            start.refuse_another_model(workers.setup)

        info = recorded(info, workers.assessor, workers.setup, earlier)
        info.dataset = questions.given_name or (earlier or info).dataset
        info.model_name = model_name or (earlier or info).model_name
        info.variant = variant or (earlier or info).variant
        if earlier is None:
            folder.chmod(0o700)
            for name in (RESULTS, SOURCES):
                (folder / name).unlink(missing_ok=True)
            write_info(folder, info)

        journal = stack.enter_context(closing(Journal(folder, (earlier or info).format)))
        progress = RunProgress(folder, journal, workers.assessor, no_text)
        progress.load()
        if start:
            progress.begin_with(start.replies(questions.rows))
            if labels := start.labels():
                write_labels(folder, labels | read_labels(folder))
        info.questions = progress.plan(questions.ids)
        write_info(folder, info)
        stopped = _work(workers, progress, questions.rows, on_progress or (lambda _: None))
        return Outcome(**vars(progress.tally), run=Run(folder, info), stopped=stopped)


def _beginning(
    questions: Input, assessor: Assessor, no_text: bool, start_from: str | Path | None
) -> tuple[RunInfo, Start | None]:
    """What is known of a run before any model loads, and the run or store whose replies it keeps."""
    info = questions.info.model_copy(update={"no_text": no_text, "omissions": assessor.settings.omissions})
    old = open_run(start_from) if start_from else questions.store
    return info, Start(old, info) if old else None


def _work(workers: Workers, progress: RunProgress, rows: Iterable[Question], tell: OnProgress) -> str | None:
    """Returns why questions are left, if a budget ended the work."""

    def keep(result: Assessment) -> None:
        progress.keep(result)
        tell(progress.tally)

    def resumable(cause: object) -> str:
        return (
            f"{str(cause).rstrip('.')}. {progress.tally.done:,} of {progress.tally.total:,} results are "
            f"saved in {progress.folder}, and the same command resumes the run."
        )

    try:
        tell(progress.tally)
        try:
            if progress.tally.done < progress.tally.total:
                workers.execute(progress.jobs(rows), keep, _cancelled.get(threading.Event()))
        except BaseException:
            with suppress(OSError):
                progress.compact()
            raise
        progress.compact()
    except BudgetReached as error:
        return resumable(error)
    except ModelError as error:
        raise ModelError(resumable(error)) from None
    except OSError as error:
        raise AskTwiceError(resumable(f"The run could not go on: {error}")) from error
    return None


def _in_a_thread(blocking: Callable[P, Outcome]) -> Callable[P, Coroutine[Any, Any, Outcome]]:
    @wraps(blocking, assigned=["__doc__"])
    async def run_async(*arguments: P.args, **options: P.kwargs) -> Outcome:
        context, cancelled = contextvars.copy_context(), threading.Event()
        context.run(_cancelled.set, cancelled)
        running = asyncio.create_task(asyncio.to_thread(blocking, *arguments, **options), context=context)
        try:
            return await asyncio.shield(running)
        finally:
            cancelled.set()
            await asyncio.gather(running, return_exceptions=True)

    return run_async


run_async = _in_a_thread(run)


def _refuse_unrecorded(questions: Input, assessor: Assessor) -> None:
    if questions.recorded.isdisjoint(("reply", "samples", "option_probabilities")):
        if "answers" in questions.recorded:
            raise InputError(
                f"{questions.info.dataset} has several models' answers, and no reply. "
                "Name the model to check with --model-name, as the file spells it."
            )
        raise InputError(
            f"--model none scores what a model has said already, and {questions.info.dataset} has no reply, "
            "samples or option_probabilities. Name that column with --column, or choose a model."
        )
    assessor.selection.refuse_unrecorded(questions.recorded, bool(assessor.settings.verifiers))


@dataclass
class Estimate:
    """Of the work that is left, less what the cache would answer."""

    total: int = 0
    left: int = 0
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_calls: int = 0
    """Further calls, which an earlier run with these settings has left in the cache."""

    def __str__(self) -> str:
        cached = f"\nThe cache holds about {self.cached_calls:,} more calls, which cost nothing."
        return (
            f"{self.left:,} of {self.total:,} questions are left: about {self.calls:,} model calls, "
            f"{self.prompt_tokens:,} prompt tokens and {self.completion_tokens:,} completion tokens."
        ) + (cached if self.cached_calls else "")


def estimate(
    source: Source,
    out: str | Path | None = None,
    assessor: Assessor | None = None,
    *,
    no_text: bool = False,
    model_name: str | None = None,
    panel: Sequence[str | Path] = (),
    start_from: str | Path | None = None,
) -> Estimate:
    """Estimate the calls and tokens that `run` would need with the same arguments. Loads no model.

    Args:
        source: A file, a dataset's name, a `Dataset`, `Question` objects, or a review store.
        out: The run folder, if there is one. Work that it holds already is not counted.
        assessor: The models and methods to use. By default, `Assessor()`.
        no_text: Whether the run would store no text, and so use no cache.
        model_name: The model whose replies these are.
        panel: Other runs, or files of replies, whose answers join each row's by id.
        start_from: An earlier run on the same input, whose replies and samples cost nothing.
    """
    questions, given = checked_input(source, model_name, panel), assessor or Assessor()
    folder = None if out is None else Path(out).expanduser()
    info, start = _beginning(questions, given, no_text, start_from)
    with going_on(folder, info, given, start) as (earlier, assessor):
        finished = set[str | None]()
        begun = {row.id: row for row in start.replies(questions.rows)} if start else {}
        for result in Run(folder, earlier).assessments() if folder and earlier else ():
            if assessor.is_finished(result):
                finished.add(result.id)
            elif not no_text:
                begun[result.id] = result

        work = Estimate(total=len(questions.ids))
        for question in (each for each in questions.rows if each.id not in finished):
            cost = whole = assessor.estimate(question, previous=begun.get(question.id))
            if whole.calls and assessor.settings.cache:
                cost = assessor.estimate(question, previous=begun.get(question.id), cache=True)
            work.cached_calls += whole.calls - cost.calls
            work.left += 1
            work.calls += cost.calls
            work.prompt_tokens += cost.prompt_tokens
            work.completion_tokens += cost.completion_tokens
        return work
