"""Assessing many questions into a folder, doing what is left of that, or estimating its cost."""

import asyncio
import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from asktwice.assessor import Assessor
from asktwice.core.assessment import Assessment
from asktwice.core.errors import AskTwiceError, BudgetReached, InputError, ModelError
from asktwice.core.setup import RunInfo
from asktwice.runs.executors import Executor, LocalExecutor, Workers
from asktwice.runs.folder import RESULTS, SOURCES, Run, StoredSources, read_labels, write_info, write_labels
from asktwice.runs.inputs import Input, Source, checked_input, store_at, with_panel
from asktwice.runs.journal import Journal, RunProgress, Tally
from asktwice.runs.resuming import Start, continues, earlier_run, recorded, resumed, sole_writer, without_text
from asktwice.runs.store_run import open_run

OnProgress = Callable[[Tally], None]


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
    executor: Executor | None = None,
    on_progress: OnProgress | None = None,
    model_name: str | None = None,
    variant: str | None = None,
    panel: Sequence[str | Path] = (),
    start_from: str | Path | None = None,
) -> Outcome:
    """Assess questions into a run folder. The same call resumes it.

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
    return _Runner(
        source, Path(out), assessor, no_text, executor, on_progress, model_name, variant, panel, start_from
    ).run()


async def run_async(
    source: Source,
    out: str | Path,
    assessor: Assessor | None = None,
    *,
    no_text: bool = False,
    executor: Executor | None = None,
    on_progress: OnProgress | None = None,
    model_name: str | None = None,
    variant: str | None = None,
    panel: Sequence[str | Path] = (),
    start_from: str | Path | None = None,
) -> Outcome:
    """As `run`, for async code. Cancelling it leaves a folder that can be resumed at once.

    It assesses `source` into the folder `out` with `assessor`. `no_text`, `executor`, `on_progress`,
    `model_name`, `variant`, `panel` and `start_from` are as `run` describes them.
    """
    runner = _Runner(
        source, Path(out), assessor, no_text, executor, on_progress, model_name, variant, panel, start_from
    )
    running = asyncio.ensure_future(asyncio.to_thread(runner.run))
    try:
        return await asyncio.shield(running)
    finally:
        runner.cancelled.set()
        await asyncio.gather(running, return_exceptions=True)


@dataclass
class _Runner:
    source: Source
    folder: Path
    given: Assessor | None
    no_text: bool
    executor: Executor | None
    on_progress: OnProgress | None
    model_name: str | None
    variant: str | None
    panel: Sequence[str | Path]
    start_from: str | Path | None
    cancelled: threading.Event = field(default_factory=threading.Event)

    def run(self) -> Outcome:
        self.folder = self.folder.expanduser()
        earlier_run(self.folder)
        questions = with_panel(checked_input(self.source), self.model_name, self.panel)
        with sole_writer(self.folder), ExitStack() as stack:
            given = self.given or stack.enter_context(Assessor(cache=True))
            info = questions.describe(self.no_text, given.settings.omissions)
            earlier = self._continued(earlier_run(self.folder), info)
            old = open_run(self.start_from) if self.start_from else store_at(self.source)
            start = Start(old, info) if old else None
            assessor = kept = resumed(given, earlier or (start.info if start else None))
            if self.no_text and (assessor := without_text(kept, earlier)) is not kept:
                stack.callback(assessor.close)
            if assessor.settings.model == "none":
                _refuse_unrecorded(questions, assessor)
            if earlier:
                # Before any model is downloaded or loaded.
                earlier = self._continued(earlier, info.model_copy(update={"setup": assessor.setup}))
            assessor = assessor.on_same_models(needs=assessor.needs_of(questions.rows))
            workers = stack.enter_context((self.executor or LocalExecutor()).start(assessor))
            earlier = self._continued(earlier, info.model_copy(update={"setup": workers.setup}))
            if start:
                start.refuse_another_model(workers.setup)
            info = recorded(info, workers.assessor, workers.setup, earlier)
            info.dataset = questions.given_name or (earlier or info).dataset
            info.model_name = self.model_name or (earlier or info).model_name
            info.variant = self.variant or (earlier or info).variant
            if earlier is None:
                self.folder.chmod(0o700)
                for name in (RESULTS, SOURCES):
                    (self.folder / name).unlink(missing_ok=True)
                write_info(self.folder, info)

            progress = RunProgress(
                stack.enter_context(closing(Journal(self.folder, (earlier or info).format))),
                StoredSources(self.folder),
                workers.assessor,
                self.no_text,
            )
            progress.load()
            if start:
                progress.begin_with(start.replies(questions.rows))
                if labels := start.labels():
                    write_labels(self.folder, labels | read_labels(self.folder))
            info.questions = progress.plan(questions.ids)
            if others := info.questions - progress.tally.total:
                logging.getLogger(__name__).warning(
                    "%s also holds %d results that an earlier --limit or --draw took. Reports read them too.",
                    self.folder,
                    others,
                )
            write_info(self.folder, info)
            stopped = self._work(workers, progress, questions)
            return Outcome(**vars(progress.tally), run=Run(self.folder, info), stopped=stopped)

    def _continued(self, earlier: RunInfo | None, now: RunInfo) -> RunInfo | None:
        return earlier if earlier and continues(self.folder, earlier, now) else None

    def _work(self, workers: Workers, progress: RunProgress, questions: Input) -> str | None:
        tell = self.on_progress or (lambda _: None)

        def keep(result: Assessment) -> None:
            progress.keep(result)
            tell(progress.tally)

        def resumable(cause: object) -> str:
            return (
                f"{str(cause).rstrip('.')}. {progress.tally.done:,} of {progress.tally.total:,} results are "
                f"saved in {self.folder}, and the same command resumes the run."
            )

        try:
            tell(progress.tally)
            try:
                if left := progress.tally.total - progress.tally.done:
                    workers.execute(progress.jobs(questions.rows), left, keep, self.cancelled)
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


def _refuse_unrecorded(questions: Input, assessor: Assessor) -> None:
    if not questions.has_answers and "answers" in questions.recorded:
        raise InputError(
            f"{questions.name} has several models' answers, and no reply. "
            "Name the model to check with --model-name, as the file spells it."
        )
    if not questions.has_answers:
        raise InputError(
            f"--model none scores what a model has said already, and {questions.name} has no reply, "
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
) -> Estimate:
    """Estimate the calls and tokens that `run` would need with the same arguments. Loads no model.

    Args:
        source: A file, a dataset's name, a `Dataset`, or `Question` objects.
        out: The run folder, if there is one. Work that it holds already is not counted.
        assessor: The models and methods to use. By default, `Assessor()`.
        no_text: Whether the run would store no text, and so use no cache.
        model_name: The model whose replies these are.
        panel: Other runs, or files of replies, whose answers join each row's by id.
    """
    questions = with_panel(checked_input(source), model_name, panel)
    assessor = assessor or Assessor()
    stored = None
    if out is not None and (earlier := earlier_run(folder := Path(out).expanduser())):
        now = questions.describe(no_text, assessor.settings.omissions)
        now.setup = resumed(assessor, earlier).setup
        stored = Run(folder, earlier) if continues(folder, earlier, now) else None
    info = stored.info if stored else None
    assessor = without_text(resumed(assessor, info), info) if no_text else resumed(assessor, info)

    finished: set[str | None] = set()
    begun: dict[str | None, Assessment] = {}
    for result in stored.assessments() if stored else ():
        if assessor.is_finished(result):
            finished.add(result.id)
        elif not no_text:
            begun[result.id] = result

    work = Estimate()
    for question in questions.rows:
        work.total += 1
        if question.id not in finished:
            cost = whole = assessor.estimate(question, previous=begun.get(question.id))
            if whole.calls and assessor.settings.cache:
                cost = assessor.estimate(question, previous=begun.get(question.id), cache=True)
            work.cached_calls += whole.calls - cost.calls
            work.left += 1
            work.calls += cost.calls
            work.prompt_tokens += cost.prompt_tokens
            work.completion_tokens += cost.completion_tokens
    return work
