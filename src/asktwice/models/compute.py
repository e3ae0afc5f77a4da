"""How models compute in this process: on which device and thread, and on all the waiting calls at once."""

import asyncio
import ctypes
import functools
import glob
import os
import sys
import weakref
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import Any, Generic, TypeVar

from asktwice.core.errors import AskTwiceError, CallError
from asktwice.models.names import shareable_name

Job = TypeVar("Job")
Result = TypeVar("Result")

# Long enough for the calls that follow from one step's results to join the next step.
_GATHERING_TURNS = 30
# Those of NVIDIA's driver, of its Jetson boards, of AMD's driver, and of any GPU under WSL.
_GPU_FILES = ("/dev/nvidia*", "/dev/nvhost*", "/dev/nvgpu*", "/dev/kfd", "/dev/dxg")


def best_device() -> str:
    # Importing torch takes seconds, and `local:` on a CPU has no other use for it.
    if sys.platform == "linux" and "torch" not in sys.modules and not any(map(glob.glob, _GPU_FILES)):
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


def silence_telemetry() -> None:
    """OpenVINO and NNCF report usage when imported, and use inert stand-ins if this import fails."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]


def keep_in_forks(request: Any) -> None:
    """Freeing a request joins its threads. A forked child lacks them, and would abort as it exits."""
    alive = weakref.ref(request)
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=lambda: ctypes.pythonapi.Py_IncRef(ctypes.py_object(alive())))


@functools.cache
def _thread(process: int, job: str) -> ThreadPoolExecutor:
    # By process id, because a forked child inherits an executor without its thread.
    return ThreadPoolExecutor(1, thread_name_prefix=f"asktwice-{job}")


async def compute(work: Callable[[], Result]) -> Result:
    """On one thread for every engine: each uses all the cores, so taking turns beats competing for them."""
    return await asyncio.get_running_loop().run_in_executor(_thread(os.getpid(), "compute"), work)


async def load_aside(work: Callable[[], Result]) -> Result:
    """A download takes minutes, and loaded models go on meanwhile.

    Loads take turns, since each needs much memory and transformers cannot be imported by two threads at once.
    """
    return await asyncio.get_running_loop().run_in_executor(_thread(os.getpid(), "load"), work)


class Pool(Generic[Job, Result]):
    """`step` gets every unfinished job, oldest first, works a little, and returns what it finished."""

    def __init__(
        self, name: str, step: Callable[[Mapping[int, Job]], Iterable[tuple[int, Result | AskTwiceError]]]
    ) -> None:
        # Its errors are stored in assessments, where no folder's path belongs.
        self._name = shareable_name(name)
        self._step = step
        self._tickets = count()
        self._waiting: dict[int, tuple[Job, asyncio.Future[Result]]] = {}
        self._pump: asyncio.Task[None] | None = None

    async def submit(self, job: Job) -> Result:
        ticket = next(self._tickets)
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting[ticket] = job, future
        if self._pump is None or self._pump.done():
            self._pump = asyncio.create_task(self._run())
        try:
            return await future
        finally:
            del self._waiting[ticket]

    async def _run(self) -> None:
        while True:
            for _ in range(_GATHERING_TURNS):
                await asyncio.sleep(0)
            jobs = {ticket: job for ticket, (job, future) in self._waiting.items() if not future.done()}
            if not jobs:
                return
            for ticket, result in await compute(functools.partial(self._work, jobs)):
                if ticket not in self._waiting or (future := self._waiting[ticket][1]).done():
                    continue
                if isinstance(result, AskTwiceError):
                    future.set_exception(result)
                else:
                    future.set_result(result)

    def _work(self, jobs: Mapping[int, Job]) -> list[tuple[int, Result | AskTwiceError]]:
        try:
            return list(self._step(jobs))
        except Exception as error:
            return [(ticket, CallError(f"{self._name} failed: {error}", transient=True)) for ticket in jobs]
