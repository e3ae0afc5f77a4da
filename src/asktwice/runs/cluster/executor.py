"""Assessing on the workers of a Ray cluster, which is started or joined so that it reports to no one."""

import logging
import math
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest import mock

from pydantic import ConfigDict, Field

from asktwice.assessor import Assessor
from asktwice.core.errors import AskTwiceError, InputError, ModelError, require_extra
from asktwice.core.records import Record
from asktwice.runs.cluster.dispatcher import Bundle, Dispatcher
from asktwice.runs.executors import Workers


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
        require_extra("ray", "ray", "pyarrow")
        if self.address and "://" in self.address:
            raise InputError(
                f"Ray Data cannot stream through {self.address}. "
                "Run this on a node of the cluster, and give --ray-address its head as HOST:PORT."
            )
        if not assessor.from_names:
            raise InputError(
                "Ray workers build their own models, so give the assessor names, such as "
                'model="openai:gpt-4o", and no model objects.'
            )
        bundle = Bundle.pack(assessor.settings, assessor.needs)
        # Workers that wait on a server need no core each, so a small machine may run more than it has.
        wanted = (self.workers or 1) * (self.cpus_per_worker or 1)
        with session(self.address, cpus=wanted if wanted > (os.cpu_count() or 1) else None):
            import ray

            try:
                yield self._probed(assessor, bundle)
            except ray.exceptions.RayError as error:
                last_line = str(error).strip().rpartition("\n")[2]
                raise ModelError(
                    f"Ray failed: {last_line} Check that every node is up and has this version of asktwice. "
                    "The same command resumes the run."
                ) from error

    def _probed(self, assessor: Assessor, bundle: Bundle) -> Workers:
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        from asktwice.runs.cluster.pipeline import Pipeline
        from asktwice.runs.cluster.worker import probe

        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        needs = assessor.needs
        is_local = needs.encoder or (needs.model and assessor.settings.model.startswith(("local:", "hf:")))
        workers, cpus = self.placement(nodes, is_local)
        resources = {"num_cpus": cpus, "num_gpus": self.gpus_per_worker}
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        dispatcher = ray.remote(Dispatcher).options(
            num_cpus=0, scheduling_strategy=here, max_concurrency=100_000
        )
        dispatcher = dispatcher.remote(ray.put(bundle), workers)
        # `max_calls=1` ends the probe's process, which frees its models' memory.
        probed = ray.get(ray.remote(max_calls=1, max_retries=1, **resources)(probe).remote(dispatcher))
        if isinstance(probed, AskTwiceError):
            raise probed
        resolved = assessor.on_same_models(probed.methods)
        return Pipeline(probed.setup, resolved, probed.capacity, dispatcher, workers, resources)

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


OBJECT_STORE_BYTES = 512 * 2**20
_LOOPBACK = re.compile(r"(localhost|127\.[\d.]+|\[::1\]):\d+")


@contextmanager
def private_ray(loopback: bool = True) -> Iterator[None]:
    """Settings for any Ray node that is started or joined inside the block."""
    variables = {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_DATA_USAGE_DISABLED": "1",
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

        quiet = {"logging_level": logging.ERROR, "log_to_driver": False}
        if ray.is_initialized():
            pass
        elif address is None:
            folder = stack.enter_context(
                tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True)
            )
            stack.callback(ray.shutdown)
            try:
                ray.init(
                    "local",
                    num_cpus=cpus,
                    object_store_memory=OBJECT_STORE_BYTES,
                    include_dashboard=False,
                    _temp_dir=folder,
                    **quiet,
                )
            # Ray raises a bare Exception if its node takes over 30 seconds to start.
            except Exception as error:
                raise ModelError(
                    f"Ray did not start: {error} Try again when the machine is less busy."
                ) from None
        else:
            stack.callback(ray.shutdown)
            try:
                ray.init(address, **quiet)
            except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
                raise InputError(
                    f"Could not join Ray at {address}: {error} "
                    "Run this on a node of the cluster, and give its head as HOST:PORT."
                ) from None
        yield
