"""Assessing on the workers of a Ray cluster, which is started or joined so that it reports to no one."""

import asyncio
import logging
import math
import os
import re
import tempfile
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar, cast
from unittest import mock

from pydantic import ConfigDict, Field

from asktwice.assessor import Assessor
from asktwice.assessor.assessor import Needs
from asktwice.core.assessment import Assessment
from asktwice.core.errors import AskTwiceError, BudgetReached, InputError, ModelError, require_extra
from asktwice.core.records import Record
from asktwice.core.settings import Settings
from asktwice.core.setup import Setup
from asktwice.models.names import is_in_process_name
from asktwice.runs.workers import Job, Worker, Workers

T = TypeVar("T")

MAX_BYTES = 2 * 2**30
OBJECT_STORE_BYTES = 512 * 2**20
MAX_ATTEMPTS = 4
SECONDS_FOR_LATE_WORKERS = 30
PATH_SETTINGS = ("prompts", "policy", "sources")
VARIABLES = ("OPENAI_BASE_URL", "OPENAI_API_KEY", "ASKTWICE_SECOND_API_KEY")
_HOW_TO_JOIN = "Run this on a node of the cluster, and give --ray-address its head as HOST:PORT."
_LOOPBACK = re.compile(r"(localhost|127\.[\d.]+|\[::1\]):\d+")


class RayExecutor(Record):
    """Workers load the assessor's models by name. The caller loads none, and alone writes the folder."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    address: str | None = None
    """A running cluster's head, as HOST:PORT, or `auto`. Without it, a fresh Ray starts on this machine."""
    workers: int | None = Field(default=None, ge=1)
    """By default, as many as the GPUs allow if workers take any, else one a node."""
    cpus_per_worker: int | None = Field(default=None, ge=1)
    """By default, an even share of the cluster's, for a model that runs in the worker; else 1."""
    gpus_per_worker: float = Field(default=0, ge=0)

    @contextmanager
    def start(self, assessor: Assessor) -> Iterator[Workers]:
        require_extra("ray", "ray")
        if self.address and "://" in self.address:
            raise InputError(f"A run cannot go through the Ray client at {self.address}. {_HOW_TO_JOIN}")
        if not assessor.from_names:
            raise InputError(
                "Ray workers build their own models, so give the assessor names, such as "
                'model="openai:gpt-4o", and no model objects.'
            )
        settings, needs = assessor.settings, assessor.needs
        bundle = Bundle.pack(settings, needs)
        is_local = needs.encoder or (needs.model and is_in_process_name(settings.model))
        # Workers that wait on a server need no core each, so a small machine may run more than it has.
        wanted = (self.workers or 1) * (self.cpus_per_worker or 1)
        with session(self.address, cpus=wanted if wanted > (os.cpu_count() or 1) else None):
            import ray

            nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
            count, cpus = self.placement(nodes, is_local)
            actors = ray.remote(num_cpus=cpus, num_gpus=self.gpus_per_worker)(AskTwiceWorker)
            # With no model to wait for, a call to a worker costs more than a question does.
            size = 16 if settings.model == "none" and not needs.encoder else 1
            try:
                with closing(_Pool(actors, ray.put(bundle), count, settings.max_calls)) as pool:
                    setup, methods, capacity = pool.start()
                    resolved = assessor.on_same_models(methods)
                    yield Workers(setup, resolved, count * capacity, pool.assess, size)
            except ray.exceptions.RayError as error:
                last_line = str(error).strip().rpartition("\n")[2]
                raise ModelError(
                    f"Ray failed: {last_line} Check that every node is up and has this version of asktwice. "
                    "The same command resumes the run."
                ) from error

    def placement(self, nodes: list[dict[str, float]], model_in_worker: bool) -> tuple[int, int]:
        """How many workers, and CPUs for each. Refuses what does not fit, which Ray would wait for."""

        def room(cpus: int) -> list[int]:
            needs = {"CPU": cpus, "GPU": self.gpus_per_worker}
            return [
                min(math.floor(node.get(name, 0) / need + 1e-9) for name, need in needs.items() if need)
                for node in nodes
            ]

        cpus = self.cpus_per_worker or 1
        workers = self.workers or (sum(room(cpus)) if self.gpus_per_worker else sum(map(bool, room(cpus))))
        if not 0 < workers <= sum(room(cpus)):
            raise InputError(
                f"The cluster has room for {sum(room(cpus))} workers of {cpus} CPU and "
                f"{self.gpus_per_worker:g} GPU, not {workers or 1}. "
                "Add nodes, or lower --workers, --cpus-per-worker or --gpus-per-worker."
            )
        while model_in_worker and not self.cpus_per_worker and sum(room(cpus + 1)) >= workers:
            cpus += 1
        return workers, cpus


@dataclass(frozen=True)
class Bundle:
    """What a worker needs of the driver's settings, files and environment."""

    settings: Settings
    files: dict[str, bytes] = field(repr=False)
    """By the setting's name, followed by the path inside it where it is a folder."""
    # Not in Ray's runtime environment, which Ray writes to its logs.
    variables: dict[str, str] = field(repr=False)
    needs: Needs

    @classmethod
    def pack(cls, settings: Settings, needs: Needs) -> Self:
        paths: dict[str, Path] = {}
        for name in PATH_SETTINGS:
            if root := getattr(settings, name):
                if not root.exists():
                    raise InputError(f"--{name}: {root} does not exist.")
                inside = filter(Path.is_file, root.rglob("*") if root.is_dir() else [root])
                paths |= {(name / path.relative_to(root)).as_posix(): path for path in inside}
        if (size := sum(path.stat().st_size for path in paths.values())) > MAX_BYTES:
            raise InputError(
                f"The prompts, policy and index take {size / 2**30:.1f} GiB, and workers are sent at most "
                f"{MAX_BYTES // 2**30} GiB. Index fewer sources, or use the local executor."
            )
        files = {name: path.read_bytes() for name, path in paths.items()}
        variables = {name: os.environ[name] for name in VARIABLES if os.environ.get(name)}
        return cls(settings, files, variables, needs)

    def unpack(self, folder: Path) -> dict[str, Any]:
        """Set up this process as the driver is. Returns the settings, with their paths inside `folder`."""
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        # A node may hold the key itself, but never chooses where questions are sent.
        os.environ.pop("OPENAI_BASE_URL", None)
        os.environ.update(self.variables)
        moved = {name: folder / name for name in PATH_SETTINGS if getattr(self.settings, name)}
        return dict(self.settings) | moved


class _Started(NamedTuple):
    setup: Setup
    methods: tuple[str, ...]
    """In the words of `--method`, less those that the model cannot serve."""
    capacity: int


class AskTwiceWorker:
    """The actor on a node. Its errors travel as values, since Ray would record a raised one's causes."""

    async def start(self, bundle: Bundle, workers: int, max_calls: int | None) -> _Started | AskTwiceError:
        import ray

        # In Ray's own folder, since a worker is killed at the end and cannot tidy up.
        folder = tempfile.mkdtemp(prefix="asktwice", dir=ray.get_runtime_context().get_temp_dir())
        rate = bundle.settings.requests_per_minute
        shares: dict[str, Any] = {"max_calls": max_calls, "requests_per_minute": rate and rate / workers}
        try:
            assessor = Assessor(**bundle.unpack(Path(folder)) | shares).on_same_models(needs=bundle.needs)
            self._worker = Worker(assessor)
            return _Started(await assessor.start_async(), assessor.selection.words, assessor.capacity)
        except AskTwiceError as error:
            return error

    async def assess(self, jobs: list[Job]) -> list[Assessment] | AskTwiceError:
        try:
            return await self._worker.assess(jobs)
        except AskTwiceError as error:
            return error


class _Pool:
    """The driver's side: it sends each question to the least busy worker, and replaces one that dies."""

    def __init__(self, actors: Any, bundle: Any, count: int, max_calls: int | None) -> None:
        self._actors, self._bundle, self._count, self._max_calls = actors, bundle, count, max_calls
        self._starts: dict[Any, Any] = {}
        self._loads: dict[Any, int] = {}
        for number in range(count):
            self._add(max_calls and (max_calls + number) // count)

    def _add(self, max_calls: int | None) -> None:
        actor = self._actors.remote()
        self._starts[actor] = actor.start.remote(self._bundle, self._count, max_calls).future()
        self._loads[actor] = 0

    def start(self) -> _Started:
        """A worker that is late, as on a busy cluster, joins in once it has started."""
        first, *_ = wait(self._starts.values(), return_when=FIRST_COMPLETED).done
        self._first = cast(_Started, _or_raise(first.result()))
        wait(self._starts.values(), SECONDS_FOR_LATE_WORKERS)
        return self._first

    async def assess(self, jobs: list[Job]) -> list[Assessment]:
        import ray

        for _ in range(MAX_ATTEMPTS):
            actor = min(self._starts, key=lambda each: (not self._starts[each].done(), self._loads[each]))
            self._loads[actor] += 1
            try:
                start = self._starts[actor]
                started = _or_raise(start.result() if start.done() else await asyncio.wrap_future(start))
                if changes := "; ".join(self._first.setup.differences(started.setup)):
                    raise ModelError(f"The nodes' models differ: {changes}. Give every node the same ones.")
                return cast(list[Assessment], _or_raise(await actor.assess.remote(jobs)))
            except BudgetReached:
                raise BudgetReached(f"A worker spent its share of --max-calls {self._max_calls}.") from None
            except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError):
                if self._starts.pop(actor, None):
                    ray.kill(actor)  # One that was only out of reach would hold its successor's place.
                    # What was left of a dead worker's budget counts as spent.
                    self._add(None if self._max_calls is None else 0)
            finally:
                self._loads[actor] -= 1
        raise ModelError(
            f"A worker died {MAX_ATTEMPTS} times on the same questions. "
            "If its node ran out of memory, use fewer --workers."
        )

    def close(self) -> None:
        import ray

        for actor in self._loads:
            ray.kill(actor)


def _or_raise(outcome: T | AskTwiceError) -> T:
    if isinstance(outcome, AskTwiceError):
        raise outcome
    return outcome


@contextmanager
def private_ray(loopback: bool = True) -> Iterator[None]:
    """Settings for any Ray node that is started or joined inside the block."""
    variables = {
        "RAY_USAGE_STATS_ENABLED": "0",
        # Ray's core would print warnings about its own internals across the progress bar.
        "RAY_BACKEND_LOG_LEVEL": os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal"),
        "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",
        # Under `uv run`, Ray would upload the working directory, with whatever data lies in it.
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    }
    if loopback:
        # Despite its name, this is what keeps Ray to 127.0.0.1 on every system.
        variables["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, variables))
        stack.enter_context(mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", not loopback))
        # With the dashboard and usage reports off, Ray still starts this process, which asks the cloud
        # providers' metadata addresses where it runs. No option prevents that.
        stack.enter_context(mock.patch("ray._private.node.Node.start_api_server", autospec=True))
        yield


@contextmanager
def session(address: str | None, cpus: int | None) -> Iterator[None]:
    """Join `address`, or start a fresh Ray with `cpus`. A program's own `ray.init` is kept."""
    address = None if address == "local" else address
    with private_ray(loopback=address is None or bool(_LOOPBACK.fullmatch(address))), ExitStack() as stack:
        import ray

        if not ray.is_initialized():
            options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
            if address is None:
                folder = tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True)
                options |= {"num_cpus": cpus, "object_store_memory": OBJECT_STORE_BYTES}
                options |= {"include_dashboard": False, "_temp_dir": stack.enter_context(folder)}
            stack.callback(ray.shutdown)
            try:
                ray.init(address or "local", **options)
            except Exception as error:  # A bare one, if a node takes over 30 seconds to start.
                if address:
                    raise InputError(f"Could not join Ray at {address}: {error} {_HOW_TO_JOIN}") from None
                raise ModelError(f"Ray did not start: {error} Try again on a less busy machine.") from None
        yield
