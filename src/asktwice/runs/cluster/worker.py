"""What runs on the cluster's nodes: the same assessor and scheduler as on one machine."""

import pickle
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import ray

from asktwice.assessor import Assessor
from asktwice.core.assessment import Assessment
from asktwice.core.errors import AskTwiceError, ModelError
from asktwice.core.loop import run_blocking
from asktwice.core.settings import Settings
from asktwice.core.setup import Setup
from asktwice.runs.executors import Scheduler

MAX_ATTEMPTS = 4


class Probed(NamedTuple):
    setup: Setup
    methods: tuple[str, ...]
    """In the words of `--method`, less those that the model cannot serve."""
    capacity: int


class Returned(NamedTuple):
    """Errors travel as values: Ray would log a raised one, and drop the results before it."""

    ticket: int
    results: list[Assessment]
    stopped_by: AskTwiceError | None


def probe(dispatcher: Any) -> Probed | AskTwiceError:
    """Try the models on a worker's node, so that the driver needs neither their memory nor a GPU."""
    try:
        with _assessor(dispatcher) as assessor:
            return Probed(assessor.start(), assessor.selection.words, assessor.capacity)
    except AskTwiceError as error:
        return error


class Worker:
    """Loads its models once. It holds several blocks at a time, so that its scheduler never drains."""

    def __init__(self, dispatcher: Any, workers: int, expected: Setup) -> None:
        self._dispatcher = dispatcher
        self._scheduler: Scheduler | AskTwiceError
        try:
            self._scheduler = Scheduler(self._started(workers, expected))
        except AskTwiceError as error:
            self._scheduler = error

    def __call__(self, tickets: pa.Table) -> pa.Table:
        returned = [pickle.dumps(self._assess(ticket)) for ticket in tickets["item"].to_pylist()]
        return pa.table({"returned": returned})

    def _started(self, workers: int, expected: Setup) -> Assessor:
        assessor = _assessor(self._dispatcher, workers)
        if changes := expected.differences(assessor.start()):
            raise ModelError(
                f"The nodes' models differ: {'; '.join(changes)}. Give every node the same ones."
            )
        return assessor

    def _assess(self, ticket: int) -> Returned:
        results: list[Assessment] = []
        try:
            if isinstance(self._scheduler, AskTwiceError):
                raise self._scheduler
            block, attempt = ray.get(self._dispatcher.borrow.remote(ticket))
            if attempt > MAX_ATTEMPTS:
                raise ModelError(
                    f"A worker died {MAX_ATTEMPTS} times on the same questions. "
                    "If its node ran out of memory, use fewer --workers."
                )
            run_blocking(self._scheduler.run(pickle.loads(block) if block else (), results.append))
        except AskTwiceError as error:
            return Returned(ticket, results, error)
        return Returned(ticket, results, None)


def _assessor(dispatcher: Any, workers: int | None = None) -> Assessor:
    """One of several `workers` gets its share of the limits."""
    # In Ray's own folder, since a worker is killed at the end and cannot tidy up.
    folder = tempfile.mkdtemp(prefix="asktwice", dir=ray.get_runtime_context().get_temp_dir())
    bundle = ray.get(dispatcher.bundle.remote())
    settings: Settings = bundle.unpack(Path(folder))
    if workers:
        shares = {
            "max_calls": ray.get(dispatcher.share_of_calls.remote()),
            "requests_per_minute": settings.requests_per_minute and settings.requests_per_minute / workers,
        }
        settings = settings.model_copy(update=shares)
    return Assessor.from_settings(settings).on_same_models(needs=bundle.needs)
