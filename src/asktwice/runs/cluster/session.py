"""Starting or joining Ray, so that it reports to no one and, on one machine, listens on loopback alone."""

import logging
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest import mock

from asktwice.core.errors import InputError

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
            ray.init(
                "local",
                num_cpus=cpus,
                object_store_memory=OBJECT_STORE_BYTES,
                include_dashboard=False,
                _temp_dir=folder,
                **quiet,
            )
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
