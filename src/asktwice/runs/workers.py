"""Keeping the models busy with a run's questions. Wherever they run, the caller alone writes the folder."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Iterator
from itertools import islice
from typing import NamedTuple

from asktwice.assessor import Assessor
from asktwice.assessor.scoring import crashed
from asktwice.core.assessment import Assessment
from asktwice.core.errors import BudgetReached, ModelError
from asktwice.core.loop import run_blocking
from asktwice.core.question import Question
from asktwice.core.setup import Setup

FAILURES_OF_A_DEAD_MODEL = 20
SECONDS_BETWEEN_CHECKS = 0.2


class Job(NamedTuple):
    question: Question
    previous: Assessment | None = None
    failed_before: bool = False


class Worker:
    """One assessor, in this process or on a node. It raises only what should stop the run."""

    def __init__(self, assessor: Assessor) -> None:
        self.assessor = assessor
        self._in_flight = self._failures_in_a_row = 0
        self._turn, self._place_freed = asyncio.Lock(), asyncio.Event()

    async def assess(self, jobs: list[Job]) -> list[Assessment]:
        return [await self._assess(job) for job in jobs]

    async def _assess(self, job: Job) -> Assessment:
        async with self._turn:
            while self._in_flight >= self._places(job):
                self._place_freed.clear()
                await self._place_freed.wait()
            self._in_flight += 1
        try:
            result = await self.assessor.assess_async(job.question, previous=job.previous)
        except (ModelError, BudgetReached):
            raise
        except Exception as error:
            result = crashed(job.question, job.previous, f"{type(error).__name__}: {error}")
        finally:
            self._in_flight -= 1
            self._place_freed.set()
        self._watch_for_a_dead_model(job, result)
        return result

    def _places(self, job: Job) -> int:
        """Narrows near the end of a budget, so that it buys whole results and not many halves."""
        assessor = self.assessor
        if assessor.settings.max_calls is None:
            return assessor.capacity
        calls_left = assessor.settings.max_calls - assessor.tools.budget.spent
        return max(1, min(assessor.capacity, calls_left // max(1, assessor.estimate(job.question).calls)))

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


class Workers(NamedTuple):
    """Models that are known to load and to suit the methods."""

    setup: Setup
    assessor: Assessor
    """With its methods resolved, to decide on stored results."""
    capacity: int
    assess: Callable[[list[Job]], Awaitable[list[Assessment]]]
    jobs_a_call: int = 1

    def execute(self, jobs: Iterator[Job], keep: Callable[[Assessment], None], stop: threading.Event) -> None:
        """Hand each result to `keep` as it comes, never two at once, and none after this has ended."""
        busy, spent = threading.Lock(), list[BudgetReached]()

        async def take_jobs() -> None:
            try:
                while not spent and (taken := list(islice(jobs, self.jobs_a_call))):
                    for result in await self.assess(taken):
                        keep(result)
            except BudgetReached as error:
                spent.append(error)  # The others go on: some have made all their calls.

        async def work() -> None:
            with busy:
                tasks = [asyncio.create_task(take_jobs()) for _ in range(self.capacity)]
                ending = asyncio.gather(*tasks)
                try:
                    while not ending.done() and not stop.is_set():
                        await asyncio.wait([ending], timeout=SECONDS_BETWEEN_CHECKS)
                finally:
                    for task in tasks:
                        task.cancel()
                    await asyncio.gather(ending, *tasks, return_exceptions=True)
                if not stop.is_set():
                    ending.result()

        try:
            run_blocking(work())
        finally:
            # After Ctrl-C the work is still winding down on its own thread.
            with busy:
                stop.set()
        if spent:
            raise spent[0]


def in_this_process(assessor: Assessor) -> Workers:
    return Workers(assessor.start(), assessor, assessor.capacity, Worker(assessor).assess)
