"""The driver's side of a Ray Data pipeline: tickets go in, and blocks of results come out.

Ray Data would hold any input that starts on the driver whole. So its rows are only numbered tickets, which it
schedules and retries, and a worker trades each for the next block of questions at the dispatcher.
"""

import logging
import math
import pickle
import threading
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Any

import ray
import ray.data

from asktwice.assessor import Assessor
from asktwice.core.errors import BudgetReached
from asktwice.core.setup import Setup
from asktwice.runs.cluster.worker import Returned, Worker
from asktwice.runs.executors import Job, Keep

# A block is what a crash can cost, and Ray spends tens of milliseconds and some memory on each.
MAX_BLOCK = 32
MAX_BLOCK_WITHOUT_MODEL = 1000
MAX_BLOCKS = 10_000
BLOCKS_FOR_BALANCE = 40


@dataclass(frozen=True)
class Pipeline:
    setup: Setup
    assessor: Assessor
    capacity: int
    dispatcher: Any
    workers: int
    resources: dict[str, float]

    def execute(self, jobs: Iterator[Job], count: int, keep: Keep, cancelled: threading.Event) -> None:
        size = self._block_size(count)
        errors: list[Exception] = []
        feeder = threading.Thread(target=self._feed, args=(jobs, size, errors), daemon=True)
        feeder.start()
        try:
            with closing(self._blocks(math.ceil(count / size), size)) as blocks:
                for ticket, results, stopped_by in blocks:
                    for result in results:
                        keep(result)
                    errors += [stopped_by] if stopped_by else []
                    still_out = ray.get(self.dispatcher.settle.remote(ticket, close=bool(errors)))
                    if cancelled.is_set() or (errors and not still_out):
                        break
        except ray.exceptions.RayError:
            if not errors:
                raise
        finally:
            ray.kill(self.dispatcher)
            feeder.join()
        if errors and isinstance(errors[0], BudgetReached):
            raise BudgetReached(
                f"A worker spent its share of --max-calls {self.assessor.settings.max_calls}."
            )
        if errors:
            raise errors[0]

    def _block_size(self, count: int) -> int:
        largest = MAX_BLOCK_WITHOUT_MODEL if self.assessor.settings.model == "none" else MAX_BLOCK
        balanced = min(largest, count // (self.workers * BLOCKS_FOR_BALANCE))
        return max(balanced, math.ceil(count / MAX_BLOCKS))

    def _feed(self, jobs: Iterator[Job], size: int, errors: list[Exception]) -> None:
        try:
            while block := list(islice(jobs, size)):
                ray.get(self.dispatcher.offer.remote(pickle.dumps(block)))
        except ray.exceptions.RayError:
            pass  # The dispatcher is gone because the run has ended.
        except Exception as error:
            errors.append(error)
            ray.kill(self.dispatcher)

    def _blocks(self, count: int, size: int) -> Generator[Returned, None, None]:
        at_once = min(math.ceil(self.capacity / size) + 2, math.ceil(count / self.workers))
        pool = ray.data.ActorPoolStrategy(
            size=min(self.workers, count),
            max_tasks_in_flight_per_actor=at_once,
            max_concurrent_calls_per_actor=at_once,
            enable_true_multi_threading=True,
        )
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        returned = ray.data.from_items(list(range(count)), override_num_blocks=count).map_batches(
            Worker,
            fn_constructor_args=(self.dispatcher, self.workers, self.setup),
            batch_size=None,
            batch_format="pyarrow",
            compute=pool,
            **self.resources,
        )
        returned.context.enable_progress_bars = False
        for batch in returned.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
            yield from map(pickle.loads, batch["returned"].to_pylist())
