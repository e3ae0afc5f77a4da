"""Where questions are assessed. Whichever it is, the calling process alone writes the folder."""

import asyncio
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple, Protocol

from asktwice.assessor import Assessor
from asktwice.assessor.scoring import crashed
from asktwice.core.assessment import Assessment
from asktwice.core.errors import BudgetReached, ModelError
from asktwice.core.loop import run_blocking
from asktwice.core.question import Question
from asktwice.core.setup import Setup

FAILURES_OF_A_DEAD_MODEL = 20


class Job(NamedTuple):
    question: Question
    previous: Assessment | None = None
    failed_before: bool = False


Keep = Callable[[Assessment], None]


class Scheduler:
    """Several `run` calls on one loop share its places. Once it has stopped, it stays stopped."""

    def __init__(self, assessor: Assessor) -> None:
        self._assessor = assessor
        self._in_flight: set[asyncio.Task[None]] = set()
        self._place_freed = asyncio.Event()
        self._turn = asyncio.Lock()
        self._failures_in_a_row = 0
        self._stopped_by: Exception | None = None

    async def run(self, jobs: Iterable[Job], keep: Keep) -> None:
        """Hand each result to `keep` as it comes. Raises whatever stopped the scheduler."""
        mine: set[asyncio.Task[None]] = set()
        try:
            async with self._turn:
                for job in jobs:
                    while not self._stopped_by and len(self._in_flight) >= self._size(job):
                        self._place_freed.clear()
                        await self._place_freed.wait()
                    if self._stopped_by:
                        break
                    task = asyncio.create_task(self._assess(job, keep))
                    for tasks in (mine, self._in_flight):
                        tasks.add(task)
                        task.add_done_callback(tasks.discard)
                    task.add_done_callback(lambda _: self._place_freed.set())
            if mine:
                await asyncio.wait(mine)
        finally:
            for task in mine:
                task.cancel()
            await asyncio.gather(*mine, return_exceptions=True)
        if self._stopped_by:
            raise self._stopped_by

    def _size(self, job: Job) -> int:
        """Narrows near the end of a budget, so that it buys whole results and not many halves."""
        assessor = self._assessor
        if assessor.settings.max_calls is None:
            return assessor.capacity
        calls_left = assessor.settings.max_calls - assessor.calls_made
        return max(1, min(assessor.capacity, calls_left // max(1, assessor.estimate(job.question).calls)))

    async def _assess(self, job: Job, keep: Keep) -> None:
        try:
            result = await self._result(job)
            keep(result)
            self._watch_for_a_dead_model(job, result)
        except BudgetReached as error:
            # The others go on: some have made all their calls.
            self._stopped_by = self._stopped_by or error
        except Exception as error:
            self._stopped_by = error
            for task in self._in_flight - {asyncio.current_task()}:
                task.cancel()

    async def _result(self, job: Job) -> Assessment:
        try:
            return await self._assessor.assess_async(job.question, previous=job.previous)
        except (ModelError, BudgetReached):
            raise
        except Exception as error:
            return crashed(job.question, job.previous, f"{type(error).__name__}: {error}")

    def _watch_for_a_dead_model(self, job: Job, result: Assessment) -> None:
        calls_before = job.previous.usage.calls if job.previous else 0
        if not result.retry or result.usage.calls > calls_before:
            self._failures_in_a_row = 0
        elif not job.failed_before:  # Rows that always fail must not keep the rest from being tried.
            self._failures_in_a_row += 1
        if self._failures_in_a_row >= FAILURES_OF_A_DEAD_MODEL:
            raise ModelError(
                f"{FAILURES_OF_A_DEAD_MODEL} questions in a row got nothing from the model. "
                f"The last failure: {result.error}"
            )


SECONDS_BETWEEN_CHECKS = 0.2


class Workers(Protocol):
    """Models that are known to load and to suit the methods."""

    @property
    def setup(self) -> Setup: ...

    @property
    def assessor(self) -> Assessor:
        """With its methods resolved, to decide on stored results."""

    def execute(self, jobs: Iterator[Job], count: int, keep: Keep, cancelled: threading.Event) -> None:
        """Assess `count` jobs. `keep` is never called twice at once, nor after this ends."""


class Executor(Protocol):
    def start(self, assessor: Assessor) -> AbstractContextManager[Workers]: ...


class LocalExecutor:
    @contextmanager
    def start(self, assessor: Assessor) -> Iterator[Workers]:
        yield _ThisProcess(assessor)


class _ThisProcess:
    def __init__(self, assessor: Assessor) -> None:
        self.setup = assessor.start()
        self.assessor = assessor

    def execute(self, jobs: Iterator[Job], count: int, keep: Keep, cancelled: threading.Event) -> None:
        busy = threading.Lock()

        async def work() -> None:
            with busy:
                scheduler = asyncio.create_task(Scheduler(self.assessor).run(jobs, keep))
                try:
                    while not scheduler.done() and not cancelled.is_set():
                        await asyncio.wait([scheduler], timeout=SECONDS_BETWEEN_CHECKS)
                finally:
                    scheduler.cancel()
                    await asyncio.wait([scheduler])
                if not scheduler.cancelled():
                    scheduler.result()

        try:
            run_blocking(work())
        finally:
            # After Ctrl-C the work is still winding down on its own thread.
            with busy:
                cancelled.set()
